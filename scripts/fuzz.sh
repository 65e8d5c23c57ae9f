#!/usr/bin/env bash
# Usage: fuzz.sh [SECONDS [TARGET...]]
# Fuzzes each target of tests/fuzz for SECONDS with libFuzzer, under the address and undefined-behaviour sanitizers.
# Its corpus stays in build-fuzz/corpus/TARGET, where more seeds can be put, and a finding in build-fuzz/TARGET-*.
set -euo pipefail
seconds=${1:-60}
targets=("${@:2}")
cd "$(dirname "$(readlink -f "$0")")/.."

scripts/install-packages.sh build test libclang-rt-dev
CC=clang CXX=clang++ cmake -S . -B build-fuzz -G Ninja --log-level=WARNING -DSTACKTAP_BUILD_TESTS=ON \
  -DCMAKE_BUILD_TYPE=Debug -DSTACKTAP_SANITIZER=fuzzer-no-link,address,undefined \
  -DCMAKE_CXX_FLAGS_DEBUG='-O1 -gline-tables-only -fno-sanitize-coverage=stack-depth'
cmake --build build-fuzz --parallel "$(nproc)" --target fuzz

cd build-fuzz
((${#targets[@]} > 0)) || mapfile -t targets < <(tests/fuzz/fuzz)
# An input can name any process, socket or build id. In namespaces of its own it reaches none.
isolated=(unshare --pid --fork --kill-child --mount-proc --net)
((EUID == 0)) || isolated+=(--map-root-user)
# libFuzzer's default schedule takes time in the square of an input's features: with it, a run is ten times slower.
status=0
for target in "${targets[@]}"; do
  mkdir -p "corpus/$target"
  if FUZZ_TARGET=$target FUZZ_CORPUS=corpus/$target DEBUGINFOD_URLS='' \
    ASAN_OPTIONS=${ASAN_OPTIONS:-malloc_context_size=0:quarantine_size_mb=16} "${isolated[@]}" tests/fuzz/fuzz \
    -max_total_time="$seconds" -max_len=4096 -entropic=0 -timeout=10 -print_final_stats=1 -artifact_prefix="$target-" \
    "corpus/$target" >"$target.log" 2>&1; then
    echo "$target: $(sed -n 's/^stat::average_exec_per_sec: *//p' "$target.log") inputs a second, no finding"
  else
    echo "$target: a finding, see build-fuzz/$target.log"
    status=1
  fi
done
exit "$status"
