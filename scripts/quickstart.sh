#!/usr/bin/env bash
# Usage: quickstart.sh [CMAKE OPTION...]
# Installs the build's packages, builds stacktap in build/, and profiles a small program.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

scripts/install-packages.sh build libbz2-dev
CMAKE_GENERATOR=Ninja cmake -S . -B build --log-level=WARNING "$@"
cmake --build build --parallel "$(nproc)" --target stacktap demo

cd build
printf '\n$ cd build && bin/stacktap run -- ./demo\n'
bin/stacktap run -- ./demo 2>&1
printf '\nNow try a program of your own: %s run -- COMMAND\n' "$PWD/bin/stacktap"
