#!/usr/bin/env bash
# Usage: packages.sh BUILD_DIRECTORY
# Makes both packages, unpacks each somewhere else, and uses it as a newcomer would.
set -euo pipefail
build=$1
consumer=$(dirname "$(readlink -f "$0")")/consumer
scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; rm -rf "$scratch"' EXIT
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
cd "$scratch"

cpack --config "$build/CPackConfig.cmake" -B . >/dev/null
dpkg-deb --extract ./*.deb deb
mkdir moved
tar -xf ./*.tar.gz -C moved --strip-components=1
depends=$(dpkg-deb --field ./*.deb Depends)
for package in libc6 libdw1 libcpp-httplib libcapstone; do grep -q "$package" <<<"$depends"; done
[[ $(dpkg-deb --info ./*.deb triggers) == *ldconfig* ]] # So that LD_PRELOAD=libstacktap.so is found by name.
# Only glibc may come from outside the tarball.
outside=$(ldd moved/bin/stacktap moved/bin/stacktap-serve | grep '=>' | grep -v -e "$scratch/moved" -e 'lib[cm]\.so' || true)
[[ -z $outside ]]
compgen -G 'moved/lib/stacktap/libcapstone.so.*' >/dev/null # It is loaded by name, so ldd does not see it.

cp "$build/targets/spin" .
./spin 600 >/dev/null &
for prefix in "$scratch/deb/usr" "$scratch/moved"; do
  paths=$(readelf --dynamic "$prefix"/bin/stacktap* "$prefix/lib/libstacktap.so")
  [[ $paths != *"$build"* ]]
  [[ $("$prefix/bin/stacktap" --version) == 'stacktap '[0-9]* ]]
  [[ $("$prefix/bin/stacktap" -d 0.5 -o collapsed $!) == *';main;spin_heavy'[\ \;]* ]]
  [[ $("$prefix/bin/stacktap" serve --listen nowhere $! 2>&1) == *'is no address'* ]]
done

profiles_itself() { rm -f consumer.collapsed && "$1" && grep -q ';main' consumer.collapsed; }
cp -r "$consumer" project
cmake -S project -B project/build -DCMAKE_PREFIX_PATH="$scratch/moved" >/dev/null
cmake --build project/build >/dev/null
profiles_itself project/build/consumer
read -ra flags < <(PKG_CONFIG_PATH=$scratch/deb/usr/lib/pkgconfig pkg-config --cflags --libs stacktap)
c++ project/main.cpp "${flags[@]}" -o by-pkg-config
profiles_itself ./by-pkg-config
cc -std=c99 -pedantic -Werror -fsyntax-only moved/include/stacktap/stacktap.h

[[ $(zcat moved/share/man/man1/stacktap.1.gz) == *'\-\-interval'* ]]
completed() { bash -c '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _stacktap stacktap "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"' \
  moved/share/bash-completion/completions/stacktap stacktap "$@"; }
[[ $(completed dum) == dump* && $(completed run --int) == --interval && $(completed -e wa) == wall ]]
zsh -n moved/share/zsh/vendor-completions/_stacktap
