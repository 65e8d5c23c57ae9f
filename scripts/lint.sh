#!/usr/bin/env bash
# Usage: lint.sh [FILE...]
# Checks the layers, C and C++ with clang-format and clang-tidy, scripts with shellcheck, and the page's types with tsc:
# the given files, or all of them.
# It reads the compile commands that scripts/test.sh leaves in build/.
set -euo pipefail
files=()
for file in "$@"; do files+=("$(realpath -e "$file")"); done
cd "$(dirname "$(readlink -f "$0")")/.."

scripts/install-packages.sh lint
if ! grep -qs 'tests/main.cpp' build/compile_commands.json; then
  echo "build/ is not configured with the tests. Run scripts/test.sh first." >&2
  exit 1
fi
if ((${#files[@]} == 0)); then
  mapfile -t files < <(find "$PWD"/{.ci,agent,attach,core,include,record,report,scripts,tests} -name node_modules -prune -o -type f -print | sort)
fi

matching() { printf '%s\n' "${files[@]}" | grep -E "$1" || true; }
on_each() { xargs --no-run-if-empty --delimiter='\n' "$@"; }
# The compiled units that are, or include, the sources on stdin. A source that this machine does not build has none.
units_of() {
  local sources unit
  sources=$(cat)
  [[ -n $sources ]] || return 0
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/compile_commands.json | sort -u | while read -r unit; do
    if grep -qFx "$unit" <<<"$sources" || { [[ $unit == */Unity/* ]] && grep -qF "$sources" "$unit"; }; then echo "$unit"; fi
  done
}

# Prints clang-tidy's arguments for the units on stdin, a run on each line. Most of a run goes to library headers, so where
# the build compiles a folder's files singly, one run includes them all. There, only the compiler checks for shadowing.
runs_of() {
  awk -v singly="^$PWD/(agent|core|tests/corpus/cases)/" '
    { folder = $0; sub(/\/[^\/]*$/, "", folder); run = $0 ~ singly ? folder : $0; gsub(/[ \t"\047\\]/, "\\\\&") }
    run in arguments { $0 = arguments[run] " --extra-arg=-Wno-shadow --extra-arg=-include" $0 }
    { arguments[run] = $0 }
    END { for (run in arguments) print arguments[run] }'
}

# The headers and sources of aarch64, as one unit. It needs only that architecture's standard headers.
tidy_aarch64() {
  local links=build/lint-aarch64 folder
  for folder in core/arch attach/inject; do mkdir -p "$links/$folder" && ln -sfn "$PWD/$folder/aarch64" "$links/$folder/native"; done
  printf '#include "%s"\n' core/arch/aarch64/*.h attach/inject/aarch64/*.cpp tests/agent/*aarch64*.cpp >"$links/unit.cpp"
  clang-tidy --config-file=.clang-tidy --quiet "$links/unit.cpp" -- --target=aarch64-linux-gnu -std=c++20 -Wall -Wextra \
    -Wno-missing-field-initializers -Werror -I"$PWD" -I"$PWD/include" -I"$PWD/$links" -idirafter /usr/include
}
without_counts() { sed '/^[0-9]* warnings\? generated\.$/d'; }

status=0
scripts/check-layers.sh || status=1
matching '\.(c|cpp|h|hpp)$' | on_each clang-format --dry-run --Werror || status=1
matching '\.sh$|/\.ci/run$' | on_each shellcheck || status=1
[[ -z $(matching '/report/page/(web/|tsconfig)') ]] || tsc --project report/page || status=1
matching '\.(c|cpp)$' | units_of | runs_of |
  xargs --no-run-if-empty --max-procs="$(nproc)" -L1 clang-tidy -p build --config-file=.clang-tidy --quiet 2>&1 |
  without_counts || status=1
[[ -z $(matching aarch64) ]] || tidy_aarch64 2>&1 | without_counts || status=1
((status == 0)) && echo "lint: no findings in ${#files[@]} files"
exit "$status"
