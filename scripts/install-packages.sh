#!/usr/bin/env bash
# Usage: install-packages.sh LIST...
# Installs the missing Debian packages of each scripts/packages/LIST.txt.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/packages"

if (($# == 0)); then
  echo "usage: $0 LIST...   (the lists are in $PWD)" >&2
  exit 2
fi
names=$(sed 's/#.*//' "${@/%/.txt}" | sort -u | xargs)

if ! command -v apt-get >/dev/null; then
  echo "There is no apt here. Going on as if your system's equivalents of these were installed: $names" >&2
  exit 0
fi

missing=()
for name in $names; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || missing+=("$name")
done
((${#missing[@]} > 0)) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "Packages are missing, and there is no sudo. Run this as root: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  apt=(sudo "${apt[@]}")
fi
echo "Installing ${missing[*]}" >&2
"${apt[@]}" update
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
