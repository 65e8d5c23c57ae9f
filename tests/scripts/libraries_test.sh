#!/usr/bin/env bash
# Configures with no library in reach. CMake must ask for just the libraries of the build list, each by both its names.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if said=$(cmake -S . -B "$scratch" -DCMAKE_FIND_ROOT_PATH="$scratch" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY 2>&1); then
  echo "CMake found its libraries in an empty directory" >&2
  exit 1
fi
diff <(sed -nE 's/^([^ #]+-dev) +# (.*)/\2 (Debian: \1)/p' scripts/packages/build.txt | sort) \
  <(sed -n 's/^ *\(.*(Debian: .*\)/\1/p' <<<"$said" | sort)
