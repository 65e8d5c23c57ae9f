#!/usr/bin/env bash
# Usage: versions.sh [BUILD DIRECTORY] [VERSION...]
# Runs the tests of Python with every version that stacktap knows, from conda-forge. scripts/test.sh makes the build.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
tests=$(readlink -f "${1:-$here/../../build}")/tests/python
versions=("${@:2}")
((${#versions[@]})) || versions=(3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t)

failed=0
for version in "${versions[@]}"; do
  "$here/programs/get_python.sh" "$version" "$tests"
  echo "Python $version"
  [[ -x $tests/$version/bin/python3 ]] && STACKTAP_PYTHON=$tests/$version/bin/python3 "$tests/python_tests" || failed=1
done
exit $failed
