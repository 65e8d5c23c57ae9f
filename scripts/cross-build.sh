#!/usr/bin/env bash
# Usage: cross-build.sh DIRECTORY [CMAKE_ARGUMENT...]
# Builds for aarch64 on an x86-64 Debian 12, in DIRECTORY of this tree. scripts/vm.sh runs the result.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
directory=${1:?usage: $0 DIRECTORY [CMAKE_ARGUMENT...]}
shift

scripts/install-packages.sh cmake ninja-build pkgconf g++-aarch64-linux-gnu qemu-user-static
root=$(scripts/foreign-root.sh arm64 bookworm)
cmake -S . -B "$directory" -G Ninja --log-level=WARNING --toolchain cmake/cross-aarch64.cmake -DSTACKTAP_CROSS_ROOT="$root" "$@"
cmake --build "$directory" --parallel "$(nproc)"
