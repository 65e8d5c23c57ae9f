#!/usr/bin/env bash
# Usage: fuzz.sh [SECONDS] [SEED FILE...]
# Fuzzes the readers of every format with libFuzzer, under the address and undefined-behaviour sanitizers.
set -euo pipefail
seconds=${1:-300}
seeds=()
for file in "${@:2}"; do seeds+=("$(realpath -e "$file")"); done
cd "$(dirname "$(readlink -f "$0")")/.."

scripts/install-packages.sh build test libclang-rt-dev
CC=clang CXX=clang++ cmake -S . -B build-fuzz -G Ninja --log-level=WARNING -DSTACKTAP_BUILD_TESTS=ON \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG='-O1 -gline-tables-only' -DSTACKTAP_SANITIZER=fuzzer-no-link,address,undefined
cmake --build build-fuzz --parallel "$(nproc)" --target fuzz_readers

cd build-fuzz
mkdir -p corpus
# A changed byte would only fail gzip's checksum, so recordings go in unpacked.
for seed in ../tests/formats/samples/* ../tests/report/*.stacktap "${seeds[@]}"; do
  gzip -cdf "$seed" >"corpus/$(basename "$seed")"
done
tests/formats/fuzz_readers -max_total_time="$seconds" -max_len=16384 -timeout=10 corpus
