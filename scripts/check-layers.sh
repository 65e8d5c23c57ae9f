#!/usr/bin/env bash
# Usage: check-layers.sh [TREE]
# Fails if an include goes against cmake/layers.txt, or if folders include each other, directly or in a longer circle.
set -euo pipefail
cd "${1:-$(dirname "$(readlink -f "$0")")/..}"

# FILE:LINE:INCLUDED, of the project's own headers and of any path that could lead to one.
includes=$(grep -rnE --include='*.'{c,cpp,h,hpp,S,inc} '^\s*#\s*include\s*("|<(agent|attach|core|record|report|tests)/)' \
  agent attach core include record report | sed -E 's/\s*#\s*include\s*["<]([^">]*).*/\1/')

# Prints each pair of folders of which the first includes the second, and complains of the includes that are wrong.
pairs_of_folders() {
  awk '
    function complain(message) { print message >"/dev/stderr"; failed = 1 }
    function folder_of(path) { return sub(/\/[^\/]*$/, "", path) ? path : "" }
    function layer_of(folder) {
      while (!(folder in line_of) && folder ~ /\/.*\//) folder = folder_of(folder)
      return folder
    }
    FILENAME == ARGV[1] {
      if (!/^[a-z]/) next
      line_of[$1] = FNR
      may_use[$1, $1] = 1
      for (i = 2; i <= NF; i++) {
        if ($i ~ /^(agent|attach|core|record|report)(\/|$)/ && !($i in line_of))
          complain(FILENAME ":" FNR ": " $1 " uses " $i ", which has no line above it")
        for (lower in line_of) if (($i, lower) in may_use) may_use[$1, lower] = 1
      }
      next
    }
    {
      split($0, field, ":")
      place = field[1] ":" field[2] ": "
      from = folder_of(field[1])
      to = folder_of(field[3])
      if (to == "stacktap" || field[3] ~ /^[a-z_]+\.inc$/) next  # The public API, and generated tables.
      if (to == "" || to ~ /\.\./) complain(place "name " field[3] " by its path from the top of the tree")
      else if (to ~ /\/(x86_64|aarch64)$/) complain(place "name the folder of " field[3] " as native")
      else if (!(layer_of(from) in line_of)) complain(place layer_of(from) " has no line in " ARGV[1])
      else if (!((layer_of(from), layer_of(to)) in may_use)) complain(place layer_of(from) " may not include " field[3])
      if (from != to && to != "") print from, to
    }
    END { exit failed }
  ' cmake/layers.txt - <<<"$includes"
}

status=0
pairs=$(pairs_of_folders) || status=1
if ! circle=$(sort -u <<<"$pairs" | LC_ALL=C tsort 2>&1 >/dev/null); then
  echo "These folders include each other:$(sed -E 's/.*loop:$/;/; s/^tsort: / /' <<<"$circle" | tr -d '\n' | cut -c2-)" >&2
  status=1
fi
exit "$status"
