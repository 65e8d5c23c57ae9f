#!/usr/bin/env bash
# Usage: test.sh [PRESET] [CTEST OPTION...]
# Installs the tests' packages, builds a preset of CMakePresets.json (release by default), and runs its tests.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

preset=release
if (($# > 0)) && [[ $1 != -* ]]; then
  preset=$1
  shift
fi

scripts/install-packages.sh build test libbz2-dev
CMAKE_GENERATOR=Ninja cmake --preset "$preset" --log-level=WARNING
cmake --build --preset "$preset" --parallel "$(nproc)"
ctest --preset "$preset" --parallel "$(nproc)" "$@"
