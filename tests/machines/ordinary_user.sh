#!/usr/bin/env bash
# Usage: ordinary_user.sh RELEASE [YAMA:PARANOID...]
# Tries build/bin/stacktap as an ordinary user on the kernel of a Debian release (bookworm or bullseye), in an emulated
# machine, and prints the table of docs/permissions.md. It fails if `doctor` or `list` foretold another result, if a
# way out that a refusal names does not work, or if a program is harmed. Each pair of settings takes some minutes.
# STACKTAP_TRIES is a regex that chooses rows.
set -uo pipefail
tree=$(readlink -f "$(dirname "$0")/../..")

if [[ ${1:-} != --inside ]]; then
  (($# > 0)) || { sed -n '2,6s/^# //p' "$0" >&2 && exit 2; }
  kernel=()
  [[ $1 == bookworm ]] || kernel=(--kernel "$1")
  # This model has no XSAVE, like the default of some hypervisors, and is quick to emulate.
  exec "$tree/scripts/vm.sh" --cpus 1 --cpu Nehalem "${kernel[@]}" amd64 tests/machines/ordinary_user.sh --inside "${STACKTAP_TRIES:-.}" "${@:2}"
fi
grep -q "^tree $tree 9p " /proc/mounts || { echo "--inside is for the emulated machine only" >&2 && exit 2; }
chosen=$2
shift 2
(($# > 0)) || set -- 0:3 1:3 2:3 0:2 1:2

mkdir -m 777 /tmp/tries && cd /tmp/tries || exit 1
(cd "$tree/build" && cp --parents bin/stacktap lib/libstacktap.so "$OLDPWD")
cp "$tree/tests/machines/workload.py" .
rm -rf /usr/lib/debug # Few users have it, and it is slow to read.
python3 -S workload.py 0 >/dev/null # Only root can save the compiled modules.
library=$PWD/lib/libstacktap.so
PATH=$PWD/bin:$PATH
user=(setpriv --reuid=tester --regid=tester --init-groups)
as=("${user[@]}") # Who runs stacktap.
faults=0 rows=()
declare -A cells followed

fault() {
  echo "FAULT at $yama:$paranoid: $*"
  sed 's/^/  | /' said
  ((++faults))
}

set_kernel() { sysctl -qw "kernel.yama.ptrace_scope=$1" "kernel.perf_event_paranoid=$2"; }

# Sets `command` to one that ends soon, or else to one that goes on.
choose_command() {
  local redis=(redis-server --port 0 --unixsocket redis.sock --save '' --hz 500)
  case $1:$2 in
    python:ends) command=(python3 -S workload.py 1) ;;
    python:*) command=(python3 -S workload.py 600) ;;
    gzip:*) command=(gzip -9c /usr/bin/grep) ;;
    static:ends) command=(busybox gzip -9c /usr/bin/grep) ;;
    static:*) command=(busybox sh -c 'echo ready; while :; do :; done') ;;
    redis:ends) command=(bash -c '(sleep 10 && kill $$) & exec "$@"' - "${redis[@]}") ;;
    redis:*) command=("${redis[@]}") ;;
  esac
}

# It is the user's own process, and no descendant of stacktap.
start_target() {
  local preload=
  [[ $1 == idle ]] && preload=$library
  choose_command "$2" lasts
  : >ready
  "${user[@]}" env LD_PRELOAD="$preload" "${command[@]}" >ready 2>&1 &
  pid=$!
  until grep -qi ready ready || [[ ! -e /proc/$pid ]]; do sleep 0.1; done
}

end_target() {
  kill -KILL "$pid"
  wait "$pid" 2>/dev/null
  (($? == 128 + 9)) || fault "the target had ended by itself"
}

# profile WAY PROGRAM [OPTION...] leaves what stacktap said in `said`, and the profile in out.json.
profile() {
  local way=$1 program=$2 status
  shift 2
  rm -f out.json
  choose_command "$program" ends
  case $way in
    run) "${as[@]}" stacktap run -f out.json "$@" -- "${command[@]}" >/dev/null 2>said ;;
    variable)
      "${as[@]}" env "STACKTAP=$(IFS=, && echo "file=out.json${*:+,}${*#--}")" LD_PRELOAD="$library" "${command[@]}" \
        >/dev/null 2>said
      ;;
    *)
      start_target "$way" "$program"
      if [[ ${1:-} == stacks ]]; then
        "${as[@]}" stacktap stacks -f out.json "$pid"
      elif [[ $way == idle ]]; then
        "${as[@]}" stacktap start "$@" "$pid" && sleep 1 && "${as[@]}" stacktap stop -f out.json "$pid"
      else
        "${as[@]}" stacktap -d 1 -f out.json "$@" "$pid"
      fi >said 2>&1
      status=$?
      end_target
      return "$status"
      ;;
  esac
}

# Sets `result` to ok, part (it lacks something, and says so), no (refused) or wrong.
judge() {
  if ! profile "$@"; then
    result=wrong
    grep -q '^stacktap: ' said && [[ ! -s out.json ]] && result=no
  elif ! grep -qsE "$proof" out.json; then
    result=wrong
    grep -sE -A4 '"(samples|notes|hints)"' out.json | head -30 >>said
  elif grep -qE 'could not be read|may not be read|fell back|Breakpoints cannot time' out.json; then
    result=part
  else
    result=ok
  fi
}

must_work() {
  local result way_out=$1
  shift
  judge "$@"
  [[ $result == ok || $result == part ]] || fault "$name: the way out '$way_out' gave '$result'"
  echo "  way out: $way_out: $result"
}

# Does all that the refusal advises, once for each wording.
follow_ways_out() {
  local way=$1 program=$2 refusal
  shift 2
  refusal=$(tr '\n' ' ' <said | sed -E 's/process [0-9]+/process/')
  [[ -z ${followed[$way$refusal]:-} ]] || return 0
  followed[$way$refusal]=1
  echo "  $refusal"
  [[ $refusal =~ root|--outside|Launch ]] || fault "$name: the refusal names no way out"
  [[ $refusal == *'only with --outside'* ]] && set -- "$@" --outside
  [[ $refusal == *'only with --outside.'* ]] && must_work --outside "$way" "$program" "$@"
  if [[ $refusal =~ (as|needs)\ root ]]; then
    as=(env) && must_work root "$way" "$program" "$@"
    as=("${user[@]}")
  fi
  if [[ $refusal =~ ptrace_scope=0|set\ that\ to\ 0 ]]; then
    set_kernel 0 "$paranoid" && must_work ptrace_scope "$way" "$program" "$@"
  fi
  if [[ $refusal =~ perf_event_paranoid\ at\ ([0-9]) ]]; then
    set_kernel "$yama" "${BASH_REMATCH[1]}" && must_work perf_event_paranoid "$way" "$program" "$@"
  fi
  set_kernel "$yama" "$paranoid"
  [[ $refusal == *'run -- COMMAND'* ]] && must_work run run "$program" "$@"
  [[ $refusal == *LD_PRELOAD* ]] && must_work LD_PRELOAD idle "$program" "$@"
  [[ $refusal == *'run --outside=stops'* ]] && must_work 'run with stops' run "$program" "$@" --outside=stops
  [[ $refusal == *'. --outside=stops'* ]] && must_work stops "$way" "$program" "$@" --outside=stops
}

# Keeps what `doctor` and `list` say of the machine, or of a process of that kind.
ask_doctor() {
  local pid=
  [[ $1 == run || $1 == variable ]] || start_target "$1" "$2"
  { "${user[@]}" stacktap doctor ${pid:+"$pid"}; "${user[@]}" stacktap list ${pid:+"$pid"}; } >"$3" 2>&1
  [[ -z $pid ]] || end_target
}

# try NAME SUBJECTS PROOF WAY PROGRAM [OPTION...]. The forecast is the worst verdict on the SUBJECTS, a regex.
try() {
  local name=$1 subjects=$2 proof=$3 forecast result file
  shift 3
  [[ $name =~ $chosen ]] || return 0
  file=forecast-$yama-$paranoid-$1-$2
  [[ $1 == run || $1 == variable ]] && file=forecast-$yama-$paranoid
  [[ -e $file ]] || ask_doctor "$1" "$2" "$file"
  for forecast in no part ok none; do grep -qE "^$forecast +($subjects)  " "$file" && break; done
  [[ $subjects == 'higher rates' && $forecast == no ]] && forecast=part
  judge "$@"
  echo "$yama:$paranoid $name: $result (at $SECONDS s)"
  [[ -n ${cells[$name]:-} ]] || rows+=("$name")
  cells[$name]+=" ${result/ok/yes} |"
  if [[ $result != "$forecast" ]]; then
    grep -E "^[a-z]+ +($subjects)  " "$file" >>said
    fault "$name: '$forecast' was foretold, and the result is '$result'"
  fi
  [[ $result != no ]] || follow_ways_out "$@"
}

# shellcheck disable=SC2016  # The backticks are Markdown.
try_all() {
  local python='"compute"' sleeper='"doze"' some='^  "samples": [1-9]'
  try '`run`' 'launching|cpu' __libc_start_main run gzip
  try '`run`, Python frames' 'launching|cpu' "$python" run python
  try '`run -e wall`' wall "$python" run python -e wall
  try '`run -e alloc --live`' alloc '"median_age"' run python -e alloc --live
  try '`run -e lock`' lock '"contend"' run python -e lock
  try '`run -e trace`' trace "$some" run gzip -e trace
  try '`run -e page-faults`' page-faults "$some" run python -e page-faults
  try '`run -e context-switches`' context-switches "$some" run python -e context-switches
  try '`run -i 1ms`' 'higher rates' __libc_start_main run gzip -i 1ms
  try '`run --span`' '--span|wall' '"p50"' run python --span clock_nanosleep
  try '`run --outside`' --outside __libc_start_main run gzip --outside
  try '`run --outside=stops`' --outside=stops __libc_start_main run gzip --outside=stops
  try '`run --kernel`' --kernel '"language": "kernel"' run gzip --kernel
  try '`run`, a static program' --outside "$some" run static
  try '`STACKTAP=`' 'launching|cpu' "$python" variable python
  try '`STACKTAP=event=wall`' wall "$python" variable python --event=wall
  try '`STACKTAP=event=lock`' lock '"contend"' variable python --event=lock
  try 'Preloaded, `start` and `stop`' 'process|cpu' "$python" idle python
  try 'Preloaded, `-e wall`' wall "$python" idle python -e wall
  try 'Preloaded, `-e lock`' lock '"contend"' idle python -e lock
  try 'Preloaded, `stacks`' stacks "$sleeper" idle python stacks
  try 'Attach' 'process|cpu' aeMain attach redis
  try 'Attach, `-e wall`' wall "$some" attach python -e wall
  try 'Attach, `-e alloc`' alloc "$python" attach python -e alloc
  try 'Attach, `-e lock`' lock '"contend"' attach python -e lock
  try 'Attach, `--outside`' --outside aeMain attach redis --outside
  try 'Attach, `--outside=stops`' --outside=stops "$some" attach python --outside=stops
  try 'Attach, a static program' process "$some" attach static
  try '`stacks`' stacks "$sleeper" attach python stacks
}

echo "Linux $(uname -r) boots with $(sysctl kernel.yama.ptrace_scope kernel.perf_event_paranoid | xargs)"
heading='| Yama, perf |' rule='|---|'
for pair in "$@"; do
  yama=${pair%:*} paranoid=${pair#*:}
  set_kernel "$yama" "$paranoid"
  heading+=" $yama, $paranoid |" rule+='---|'
  try_all
done
printf '%s\n' '' "$heading" "$rule"
for name in "${rows[@]}"; do echo "| $name |${cells[$name]}"; done
echo "$faults faults"
((faults == 0))
