#!/usr/bin/env bash
# Usage: soak.sh [MINUTES [MEMORY]]
# Runs full rounds of the corpus, and attaches, for MINUTES (60) beside programs that keep every core busy, hold MEMORY
# (90% of what is free, or a size such as 2G), and push files out of the page cache. Run scripts/test.sh first.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
end=$((SECONDS + ${1:-60} * 60))
corpus=build/tests/corpus/corpus_test attach=build/tests/attach/attach_test
if [[ ! -x $corpus || ! -x $attach ]]; then
  echo "The tests are not built. Build them with scripts/test.sh." >&2
  exit 2
fi
scripts/install-packages.sh stress-ng
export STACKTAP_CORPUS_ROUNDS=1 STACKTAP_ATTACHES=100

# A comma would end a test's name.
names() { { "$1" --list-test-names-only "$2" 2>/dev/null || true; } | sed 's/,/\\,/g'; }

# Usage: repeat PROGRAM NAME...   Runs the tests in turn until the time is up, and fails if any did.
repeat() {
  local program=$1 status=0 turn
  shift
  local tests=("$@")
  for ((turn = 0; SECONDS < end; ++turn)); do
    local name=${tests[turn % $#]} result
    result=$("$program" --reporter compact "$name" 2>&1) || status=1
    echo "$name: $result"
  done
  return "$status"
}

stress-ng --quiet --temp-path /var/tmp --cpu 0 --vm 1 --vm-bytes "${2:-90%}" --vm-keep --vm-hang 10 --hdd 1 --hdd-bytes 4G &
pressure=$!
trap 'kill "$pressure"' EXIT

# Cases spend much of their time asleep, so each core gets two runners, with a share of the tests each.
runners=() count=$((2 * $(nproc)))
for ((share = 1; share <= count; ++share)); do
  mapfile -t tests < <(names "$corpus" 'corpus*' | sed -n "$share~${count}p")
  ((${#tests[@]} > 0)) || break
  repeat "$corpus" "${tests[@]}" &
  runners+=($!)
done
repeat "$attach" 'attaching harms*' 'a helper that is killed*' 'a tracer that is killed*' 'a thread that is cancelled*' &
runners+=($!)

status=0
for runner in "${runners[@]}"; do wait "$runner" || status=1; done
((status != 0)) || echo "No trial failed in $((SECONDS / 60)) minutes."
exit "$status"
