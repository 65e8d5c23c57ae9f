#!/usr/bin/env bash
# Usage: foreign-root.sh ARCH RELEASE [PACKAGE...]
# Unpacks Debian's packages for ARCH (arm64 or amd64) into a root of their own, and prints its path. It runs none of
# their code. Without PACKAGE, the root has a kernel, scripts/packages/vm.txt, and the libraries to build against.
# Roots are kept in $STACKTAP_ROOTS, or else /var/tmp/stacktap-roots.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")"
(($# >= 2)) || { sed -n '2,5s/^# //p' "$(basename "$0")" >&2 && exit 2; }
arch=$1 release=$2
shift 2
root=${STACKTAP_ROOTS:-/var/tmp/stacktap-roots}/$release-$arch${1:+-$1}

if [[ ! -e $root/.complete ]]; then
  ((EUID == 0)) || exec sudo --preserve-env=STACKTAP_ROOTS ./foreign-root.sh "$arch" "$release" "$@"
  packages=("$@")
  (($# > 0)) || mapfile -t packages < <(echo "linux-image-$arch" &&
    grep -hE '^(lib|nlohmann|zlib|catch2)' packages/{build,test}.txt | cut -d' ' -f1 && grep '^[^#]' packages/vm.txt)
  ./install-packages.sh mmdebstrap
  echo "Unpacking Debian $release for $arch in $root" >&2
  mkdir -p "$root"
  # shellcheck disable=SC2016  # mmdebstrap gives the hook the root.
  mmdebstrap --quiet --variant=extract --arch="$arch" --skip=check/qemu,check/empty --include="${packages[*]}" \
    --setup-hook='for d in bin sbin lib lib64; do mkdir -p "$1/usr/$d" && ln -sfn "usr/$d" "$1/$d"; done' \
    "$release" "$root" http://deb.debian.org/debian >&2
  # A linker would follow an absolute link out of the root.
  find "$root/usr" -type l -lname '/*' -printf '%l\0%p\0' | while IFS= read -rd '' target && IFS= read -rd '' link; do
    ln -sfnr "$root$target" "$link"
  done
  touch "$root/.complete"
fi
echo "$root"
