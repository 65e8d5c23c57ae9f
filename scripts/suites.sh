#!/usr/bin/env bash
# Usage: suites.sh [STACKTAP]
# Runs parts of Python's and GLib's own test suites twice: alone, and under `stacktap run -e cpu,alloc,lock`. It fails if
# any test ends differently. STACKTAP is the command to try, build/bin/stacktap by default.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")/..
stacktap=$(readlink -e "${1:-$root/build/bin/stacktap}") || {
  echo "There is no ${1:-build/bin/stacktap}. Build it with scripts/quickstart.sh." >&2
  exit 2
}

python=/usr/bin/python3
python_tests=(test_signal test_threading test_subprocess test_os test_asyncio test_generators test_coroutines test_asyncgen)
glib_tests=(1bit-mutex 642026 asyncqueue atomic bitlock cancellable cond contexts environment fileutils gsubprocess
  io-channel mainloop mappedfile module-test-library module-test-plugin mutex once onceinit private rec-mutex rwlock
  slice spawn-multithreaded spawn-singlethread thread thread-pool timeout unix unix-streams)

version=$($python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
"$root/scripts/install-packages.sh" "libpython$version-testsuite" libglib2.0-tests

work=$(mktemp -d)
cd "$work"

# Each prints a line for every test, with its outcome. Arguments after the first go in front of the command.
run_python() {
  rm -f results.xml
  "${@:2}" $python -m test --junit-xml "$work/results.xml" "$1" >&2 || echo "$1 exits with $?"
  $python -c '
import sys, xml.etree.ElementTree as xml
for case in xml.parse("results.xml").iter("testcase"):
    print(case.get("name"), *[part.tag for part in case if not part.tag.startswith("system")] or ["ok"])'
}
run_glib() {
  { "${@:2}" "/usr/libexec/installed-tests/glib/$1" --tap || echo "not ok: $1 exits with $?"; } | grep -E '^(not )?ok'
}

differs=0
compare() {
  "$1" "$2" >"$2.alone" 2>"$2.alone.log" </dev/null || true
  "$1" "$2" "$stacktap" run -e cpu,alloc,lock -f "$work/$2.stacktap" -- >"$2.profiled" 2>"$2.profiled.log" </dev/null || true
  if [[ -s $2.alone && -s $2.stacktap ]] && diff "$2.alone" "$2.profiled"; then
    echo "$2: $(wc -l <"$2.alone") tests end the same"
  else
    echo "$2: DIFFERS, or did not run"
    differs=1
  fi
}

for name in "${python_tests[@]}"; do compare run_python "$name"; done
for name in "${glib_tests[@]}"; do compare run_glib "$name"; done

if ((differs)); then
  echo "The results and logs are in $work." >&2
  exit 1
fi
rm -r "$work"
