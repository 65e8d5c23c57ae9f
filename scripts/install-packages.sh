#!/usr/bin/env bash
# Usage: install-packages.sh LIST|PACKAGE...
# Installs the Debian packages that are missing, of each scripts/packages/LIST.txt and of those that are named.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/packages"

if (($# == 0)); then
  echo "usage: $0 LIST|PACKAGE...   (the lists are in $PWD)" >&2
  exit 2
fi
# A package a line, with its comment.
wanted=$(for name in "$@"; do if [[ -f $name.txt ]]; then grep '^[^#]' "$name.txt"; else echo "$name"; fi; done)
describe() { sed -E 's/^([^ ]+) +# (.*)/\2 (Debian: \1)/; s/^/  /'; }

if ! command -v apt-get >/dev/null; then
  echo "There is no apt here. Install these with your system's package manager, the libraries with their headers:" >&2
  describe <<<"$wanted" >&2
  echo "Going on as if they were there. CMake will name each library that is not." >&2
  exit 0
fi

missing=()
while read -r name _; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || missing+=("$name")
done <<<"$wanted"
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
# The update fails if any source does, also one that has none of our packages.
"${apt[@]}" update || echo "Going on with the package lists that apt has." >&2
if ! "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null; then
  echo "apt could not install these. The names are those of Debian 12 and 13; docs/installing.md covers other systems." >&2
  for name in "${missing[@]}"; do awk -v name="$name" '$1 == name' <<<"$wanted"; done | describe >&2
  exit 1
fi
