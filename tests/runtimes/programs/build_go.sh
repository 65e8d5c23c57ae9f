#!/usr/bin/env bash
# Builds the Go program in each of the ways that Go links, with the installed Go or the newest on conda-forge.
# Usage: build_go.sh installed|newest DIRECTORY
set -euo pipefail
prefix=$2/$1 go=go
if [[ $1 == newest ]]; then
  go=$2/newest/bin/go
  if [[ ! -x $go ]] && ! micromamba create -y -q -p "$2/newest" -c conda-forge go-nocgo; then
    echo "micromamba could not get Go, so the tests of the newest Go will be skipped." >&2
    exit 0
  fi
fi
export GOCACHE=$2/go-cache GOPATH=$2/go-path XDG_CONFIG_HOME=$2/go-config GOTOOLCHAIN=local GOPROXY=off
export GOFLAGS=-buildvcs=false CC=gcc
cd "$(dirname "$0")/go"

CGO_ENABLED=0 "$go" build -ldflags='-s -w' -o "${prefix}_stripped"
CGO_ENABLED=0 "$go" build -ldflags='-s -w' -buildmode=pie -o "${prefix}_pie"
export CGO_ENABLED=1
"$go" build -o "${prefix}_cgo"
"$go" build -ldflags=-w -buildmode=c-shared -o "${prefix}_library.so"
"$go" build -ldflags='-w -extldflags=-fuse-ld=lld' -buildmode=pie -o "${prefix}_lld"
