#!/usr/bin/env bash
# Installs the browser tests' npm packages beside them, unless they are there already.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")"

command -v npm >/dev/null || ../../scripts/install-packages.sh npm
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --no-audit --no-fund
