#!/usr/bin/env bash
# Installs a JDK from conda-forge, unless it is there already. Usage: get_jdk.sh VERSION DIRECTORY
set -euo pipefail
if [[ ! -x $2/bin/java ]] && ! micromamba create -y -q -p "$2" -c conda-forge "openjdk=$1"; then
  echo "micromamba could not get JDK $1, so its tests will be skipped." >&2
fi
