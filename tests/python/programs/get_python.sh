#!/usr/bin/env bash
# Installs a Python from conda-forge as DIRECTORY/VERSION/bin/python3. A version that ends in t is free-threaded.
# Usage: get_python.sh VERSION DIRECTORY
set -euo pipefail
packages=("python=${1%t}")
if [[ $1 == *t ]]; then packages+=(python-freethreading); fi
if [[ ! -x $2/$1/bin/python3 ]] && ! micromamba create -y -q --no-pyc -p "$2/$1" -c conda-forge "${packages[@]}"; then
  echo "micromamba could not get Python $1, so its tests will be skipped." >&2
fi
