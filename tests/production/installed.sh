#!/usr/bin/env bash
# Usage: installed.sh TARBALL|DEB|PREFIX
# Installs a package, or takes what is under PREFIX, and uses it on this system's own programs: launch, preload, attach to
# Redis under load, and serve. It is meant for scripts/fresh-root.sh.
set -euo pipefail
given=$(realpath -e "$1")
tree=$(dirname "$(readlink -f "$0")")/../..
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
cd "$scratch"

case $given in
  *.tar.gz) tar -xf "$given" && prefix=$(realpath stacktap-*) ;;
  *.deb) apt-get -qq update && apt-get -qq install --yes --no-install-recommends "$given" >/dev/null && prefix=/usr ;;
  *) prefix=$given ;;
esac
stacktap=$prefix/bin/stacktap
echo "$("$stacktap" --version), $(getconf GNU_LIBC_VERSION), user $(id -un)"

work=(sh -c 'head -c 300M /dev/zero | gzip >/dev/null')
"$stacktap" run -f launched.stacktap -- "${work[@]}"
LD_PRELOAD=$prefix/lib/libstacktap.so STACKTAP=file=preloaded.stacktap "${work[@]}"
for _ in {1..100}; do [[ -e preloaded.stacktap ]] || sleep 0.1; done # It is written after the program has ended.
for way in launched preloaded; do
  [[ $("$stacktap" report -o collapsed $way.stacktap) == *__libc_start_main*gzip* ]]
  "$stacktap" report -o samples --fields comm,sym,insn $way.stacktap >samples.txt
  grep -m1 -E 'gzip.* insn: [0-9a-f]{2}' samples.txt # It takes Capstone to find an instruction's end.
done
[[ $("$stacktap" serve --listen nowhere $$ 2>&1) == *'is no address'* ]]

# Only now, so that their libraries cannot stand in for any that the package lacks.
"$tree/scripts/install-packages.sh" redis-server python3
"$tree/tests/attach/servers.sh" "$stacktap" redis | tee attached.txt
grep -qE 'none failed.* (99\.[0-9]|100\.0)% rooted' attached.txt
