#!/bin/sh
# stacktap for people and scripts that are used to async-profiler's script of this name.
set -eu

usage() {
  cat <<END
Usage: $0 [ACTION] [OPTIONS] PID|jps

Actions:
  collect      profile for -d seconds, and report (the default)
  start        profile in the background
  stop         end the profile, and report
  status       say whether the process is being profiled
  list         list the events that work
Options:
  -e EVENT     what to sample (default cpu)
  -d SECONDS   how long to collect (default 60)
  -f FILE      write the report here; if given to start, it is written at stop
  -i NANOS     the interval between samples
  -b FRAMES    the capacity of the stack table
  -t           keep threads apart
  -o VIEWS     a comma list of summary, traces[=N], flat[=N] and collapsed (default $default_views)

jps stands for the one JVM that is running.
END
}

fail() {
  echo "${0##*/}: $2" >&2
  exit "$1"
}

find_stacktap() {
  here=$(dirname "$(readlink -f "$0")")
  for candidate in "$here/stacktap" "$here/../build/bin/stacktap"; do
    if [ -x "$candidate" ]; then echo "$candidate" && return; fi
  done
  command -v stacktap || fail 1 "stacktap is neither beside this script nor on the PATH. Build or install it first"
}

# By the library that every JVM maps, so that it works with a bare runtime, which has no jps.
find_jvm() {
  jvms=$(grep -ls '/libjvm\.so' /proc/[0-9]*/maps | cut -d/ -f3 | xargs)
  case $jvms in
    '') fail 1 "no JVM of this user is running. Give a PID" ;;
    *' '*) fail 1 "several JVMs are running: $jvms. Give one PID" ;;
  esac
  echo "$jvms"
}

default_views=summary,traces=200,flat=200
action=collect duration=60 event='' file='' interval='' frames='' threads='' views='' target=''
while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) usage && exit ;;
    collect | start | stop | status | list) action=$1 ;;
    -t) threads=yes ;;
    -[edfibo])
      [ $# -gt 1 ] || fail 2 "$1 needs a value. See: $0 --help"
      case $1 in
        -e) event=$2 ;;
        -d) duration=$2 ;;
        -f) file=$2 ;;
        -i) interval=$2 ;;
        -b) frames=$2 ;;
        -o) views=$2 ;;
      esac
      shift
      ;;
    -*) fail 2 "$1 is no option. See: $0 --help" ;;
    *)
      [ -z "$target" ] || fail 2 "'$target' and '$1' cannot both be the process. See: $0 --help"
      target=$1
      ;;
  esac
  shift
done
if [ -z "$target" ] && [ "$action" != list ]; then usage >&2 && exit 2; fi

stacktap=$(find_stacktap)
if [ "$target" = jps ]; then target=$(find_jvm); fi

# The default views give way to a file whose name asks for another format, and to a file that was named at start.
case $file in
  *.collapsed | *.folded | *.json | *.csv | *.html | *.svg | *.pb.gz | *.pprof | *.speedscope | *.stacktap) default_views='' ;;
  '') if [ "$action" = stop ] && "$stacktap" status -o json "$target" 2>/dev/null | grep -q '"file":"[^"]'; then
    default_views=''
  fi ;;
esac
views=${views:-$default_views}

set -- "$action"
case $action in collect) set -- "$@" -d "$duration" ;; esac
case $action in collect | start) set -- "$@" ${event:+-e "$event"} ${interval:+-i "$interval"} ${frames:+-b "$frames"} ;; esac
case $action in collect | start | stop) set -- "$@" ${file:+-f "$file"} ${views:+-o "$views"} ${threads:+-t} ;; esac
exec "$stacktap" "$@" ${target:+"$target"}
