#!/usr/bin/env bash
# Profiles a Flask app under gunicorn, an asyncio server and a numpy job, on the loopback address, and compares their top ten
# functions with those that py-spy finds next. Usage: services.sh STACKTAP [flask|asyncio|numpy]...
# PATH must lead to curl, py-spy, gunicorn and a python3 with flask and numpy. All are on conda-forge.
set -euo pipefail
stacktap=$(realpath "$1")
shift
programs=$(dirname "$(realpath "$0")")/programs
seconds=${SECONDS_EACH:-20}
work=$(mktemp -d)
cd "$work"
system_calls='^(__libc_|__)?(accept4|close|epoll_(ctl|wait)|ioctl|poll|recv|select|send|setsockopt|utimensat|futimens)$'
subject=
trap '[[ -z $subject ]] || kill "$subject"; wait; rm -rf "$work"' EXIT
export PYTHONDONTWRITEBYTECODE=1 OPENBLAS_NUM_THREADS=1

# under_load COMMAND...: with requests to `port`, if it is set.
under_load() {
  local client=
  if [[ -n $port ]]; then
    python3 "$programs/services.py" load "$port" $((seconds + 1)) &
    client=$!
  fi
  "$@"
  [[ -z $client ]] || wait "$client"
}

(($# > 0)) || set -- flask asyncio numpy
failed=0
for name in "$@"; do
  port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  case $name in
    flask) gunicorn --workers 3 --bind "127.0.0.1:$port" --log-level error --pythonpath "$programs" 'services:make_app()' & ;;
    asyncio) python3 "$programs/services.py" serve "$port" & ;;
    *)
      port=
      python3 "$programs/services.py" compute &
      ;;
  esac
  subject=$!
  [[ -z $port ]] || curl --noproxy '*' -fs -o /dev/null --retry 60 --retry-delay 1 --retry-all-errors "http://127.0.0.1:$port"
  sleep 3 # For the imports of every worker.

  under_load "$stacktap" -d "$seconds" -i 1ms -f ours.stacktap "$subject"
  # py-spy also counts a thread that waits for a CPU at the end of a system call. So for a server, both leave those calls out.
  under_load py-spy record ${port:+--gil} --duration "$seconds" --rate 250 --subprocesses --format raw --output theirs --pid "$subject" >/dev/null
  kill "$subject"
  wait "$subject" || true
  subject=
  "$stacktap" report ours.stacktap
  "$stacktap" report -o collapsed --total --modules --lines ${port:+--ignore "$system_calls"} ours.stacktap >ours
  python3 "$programs/services.py" judge ours theirs || failed=1
done
exit $failed
