#!/usr/bin/env bash
# Builds the tarball and the .deb for glibc 2.28 and later, in build-release/. It needs Debian 12 and micromamba.
# Then it builds the tarball for aarch64, against the glibc of Debian 12, in build-release-arm64/.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

if ! grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
  echo "A release is built on Debian 12, whose static libraries need nothing newer than glibc 2.28." >&2
  exit 1
fi
if ! command -v micromamba >/dev/null; then
  echo "micromamba is missing. It fetches glibc 2.28 from conda-forge: see docs/installing.md." >&2
  exit 1
fi
scripts/install-packages.sh build libbz2-dev

# glibc 2.28, GCC's runtime as built for it, and cpp-httplib as one header, which Debian has only as a shared library.
old=$PWD/build-release/conda
[[ -f $old/include/httplib.h ]] || micromamba create --yes --quiet --prefix "$old" --override-channels -c conda-forge \
  --no-deps sysroot_linux-64=2.28 libgcc-devel_linux-64=12.4.0 libstdcxx-devel_linux-64=12.4.0 cpp-httplib=0.18.7

cmake -S . -B build-release -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -Dhttplib_INCLUDE_DIR="$old/include" \
  -DSTACKTAP_SYSROOT="$old/x86_64-conda-linux-gnu/sysroot" -DSTACKTAP_GCC_RUNTIME="$old/lib/gcc/x86_64-conda-linux-gnu/12.4.0"
cmake --build build-release --parallel "$(nproc)"
(cd build-release && cpack >/dev/null)

scripts/cross-build.sh build-release-arm64 -DCMAKE_BUILD_TYPE=Release
(cd build-release-arm64 && cpack -G TGZ >/dev/null)
printf '%s\n' "$PWD"/build-release/stacktap*.{tar.gz,deb} "$PWD"/build-release-arm64/stacktap*.tar.gz
