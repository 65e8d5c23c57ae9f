#!/usr/bin/env bash
# Profiles etcd, traefik and a static busybox under load, on the loopback address, and compares the Go servers' profiles with
# those that they take of themselves meanwhile. Usage: servers.sh STACKTAP [etcd|traefik|busybox]...
# etcd, traefik (both are on conda-forge), busybox, go, curl and python3 must be in PATH.
set -euo pipefail
stacktap=$(realpath "$1")
shift
here=$(dirname "$(realpath "$0")")
seconds=${SECONDS_EACH:-20}
work=$(mktemp -d)
cd "$work"
started=()
trap 'kill "${started[@]}" 2>/dev/null; wait; rm -rf "$work"' EXIT

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }
start() {
  "$@" >>log 2>&1 &
  started+=($!)
}
await() { curl --noproxy '*' -fsS -o /dev/null --retry 60 --retry-delay 1 --retry-all-errors "$1" 2>/dev/null; }

# measure NAME PPROF_URL URL [BODY]: profiles the server that was started last. PPROF_URL may be empty.
measure() {
  local name=$1 pprof=$2 pid=${started[-1]} helpers=()
  shift 2
  python3 "$here/servers.py" load $((seconds + 2)) "$@" >"$name.load" &
  helpers+=($!)
  if [[ -n $pprof ]]; then
    curl --noproxy '*' -fsS -o "$name.pprof" "$pprof/debug/pprof/profile?seconds=$seconds" &
    helpers+=($!)
  fi
  "$stacktap" -d "$seconds" -o json -f "$name.json" "$pid"
  for helper in "${helpers[@]}"; do wait "$helper"; done
  [[ -z $pprof ]] || go tool pprof -top -nodefraction=0 -unit=ms -symbolize=none "$name.pprof" >"$name.top"
  python3 "$here/servers.py" judge "$name"
}

try_etcd() {
  local client peer
  client=http://127.0.0.1:$(free_port) peer=http://127.0.0.1:$(free_port)
  start etcd --data-dir data --enable-pprof --unsafe-no-fsync --listen-client-urls "$client" --advertise-client-urls "$client" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
  await "$client/health"
  measure etcd "$client" "$client/v3/kv/put" '{"key": "a2V5", "value": "dmFsdWU="}'
}

try_traefik() {
  local address
  address=127.0.0.1:$(free_port)
  start traefik --global.checknewversion=false --global.sendanonymoususage=false --entrypoints.traefik.address="$address" \
    --api.insecure --api.debug --api.dashboard=false --ping --accesslog --accesslog.format=json --accesslog.filepath=access.log
  await "http://$address/ping"
  measure traefik "http://$address" "http://$address/api/rawdata"
}

try_busybox() {
  local address
  address=127.0.0.1:$(free_port)
  mkdir -p site/cgi-bin
  printf '#!%s sh\necho; busybox seq 30000 | busybox sort -r | busybox gzip | busybox sha256sum\n' "$(command -v busybox)" >site/cgi-bin/work
  chmod +x site/cgi-bin/work
  start busybox httpd -f -p "$address" -h site
  await "http://$address/cgi-bin/work"
  measure busybox "" "http://$address/cgi-bin/work"
}

(($# > 0)) || set -- etcd traefik busybox
for server in "$@"; do "try_$server"; done
