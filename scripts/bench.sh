#!/usr/bin/env bash
# Usage: bench.sh [SECTION...]
# Installs the benchmark's packages, builds it, and runs the named sections, or all but the slow ones.
# docs/performance.md explains the figures. The exit status is 1 if a target is missed or a section fails.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

scripts/install-packages.sh build test bench libbz2-dev
CMAKE_GENERATOR=Ninja cmake --preset release --log-level=WARNING >&2
cmake --build --preset release --parallel "$(nproc)" --target bench >&2

printf '%s, %s cores, Linux %s, %s; load %s\n\n' "$(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo)" "$(nproc)" \
  "$(uname -r)" "$(getconf GNU_LIBC_VERSION)" "$(cut -d' ' -f1 /proc/loadavg)"
exec build/tests/bench/bench "$@"
