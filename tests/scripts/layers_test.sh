#!/usr/bin/env bash
# Runs scripts/check-layers.sh on a small tree that is in order, and then with one fault at a time.
set -euo pipefail
check=$(dirname "$(readlink -f "$0")")/../../scripts/check-layers.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir -p "$scratch"/good/{agent/sample,attach,cmake,core/store,include,record/new,report/{model,views/a,views/b}}
cd "$scratch/good"
cat >cmake/layers.txt <<END
core/store
agent/sample core/store
report/model core/store fmt
report/views report/model
report       report/views
END
echo '#include "core/store/store.h"' >report/views/flat.cpp
echo '#include "report/views/b/b.h"' >report/views/a/a.h
echo '#include "report/views/flat.h"' >report/views/b/b.h
"$check" .

# rejects FILE LINE MESSAGE
rejects() {
  rm -rf ../bad && cp -r . ../bad
  echo "$2" >>"../bad/$1"
  if said=$("$check" ../bad 2>&1) || ! grep -qE "$3" <<<"$said"; then
    echo "With '$2' in $1, the check should fail with '$3'. It said: $said" >&2
    exit 1
  fi
}
rejects report/model/run.h '#include "report/views/flat.h"' 'run.h:1: report/model may not include report/views/flat.h'
rejects report/model/run.h '#  include <agent/sample/handler.h>' 'may not include agent/sample/handler.h'
rejects agent/sample/entry.S '#include "report/model/run.h"' 'agent/sample may not include'
rejects report/views/flat.cpp '#include "tests/support/skip.h"' 'may not include tests/support'
rejects report/model/run.h '#include "../views/flat.h"' 'by its path from the top'
rejects record/new/new.cpp '#include "core/store/store.h"' 'record/new has no line'
rejects report/views/b/b.h '#include "report/views/a/a.h"' 'include each other:( report/views/[ab]){2}$'
rejects report/views/flat.cpp '#include "report/views/a/a.h"' 'include each other:( report/views(/[ab])?){3}$'
rejects cmake/layers.txt 'record/new attach' 'record/new uses attach, which has no line above it'
