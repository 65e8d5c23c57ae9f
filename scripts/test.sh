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

lists=()
for file in scripts/packages/*.txt; do
  list=$(basename "$file" .txt)
  [[ $list == bench || $list == fuzz || $list == lint ]] || lists+=("$list")
done
scripts/install-packages.sh "${lists[@]}"

CMAKE_GENERATOR=Ninja cmake --preset "$preset" --log-level=WARNING
cmake --build --preset "$preset" --parallel "$(nproc)"
ctest --preset "$preset" --parallel "$(nproc)" "$@"
