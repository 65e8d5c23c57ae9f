#!/usr/bin/env bash
# Usage: corpus.sh [ROUNDS [BUILD_DIRECTORY]]
# Runs full rounds of the corpus (5 by default) under cpu, wall, alloc --live, lock and trace. Run scripts/test.sh
# first, to build it. docs/internals/corpus.md says what a round is.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

export STACKTAP_CORPUS_ROUNDS=${1:-5}
program=${2:-build}/tests/corpus/corpus_test
if [[ ! -x $program ]]; then
  echo "There is no $program. Build it with scripts/test.sh." >&2
  exit 2
fi

# Cases spend much of their time asleep, so there are two for each core. A comma would end a test's name.
{ "$program" --list-test-names-only 'corpus*' 2>/dev/null || true; } | sed 's/,/\\,/g' |
  xargs --delimiter='\n' --max-args=1 --max-procs=$((2 * $(nproc))) "$program" --reporter compact
echo "The corpus passed $STACKTAP_CORPUS_ROUNDS rounds under each event."
