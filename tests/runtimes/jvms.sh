#!/usr/bin/env bash
# Tries stacktap on HotSpot 11, 17, 21 and 25, which it gets from conda-forge unless they are in $JDKS already.
# Usage: jvms.sh BUILD_DIRECTORY tests              all Java tests, also those that CI leaves out
#        jvms.sh BUILD_DIRECTORY stress [SECONDS]   classes come and go in a small code cache, under G1 and under ZGC
#        jvms.sh BUILD_DIRECTORY javac SOURCES      javac on a tree of sources, beside Flight Recorder
#        jvms.sh BUILD_DIRECTORY jetty [SECONDS]    Debian's libjetty9-java under load, beside Flight Recorder
# VERSIONS="17 25" tries only those.
set -euo pipefail
build=$(realpath "$1")
trial=$2
here=$(dirname "$(realpath "$0")")
jdks=${JDKS:-$build/tests/runtimes}
status=0
for version in ${VERSIONS:-11 17 21 25}; do
  "$here/programs/get_jdk.sh" "$version" "$jdks/jdk$version"
  java=$jdks/jdk$version/bin/java
  echo "== $("$java" -version 2>&1 | head -1)"
  if [[ $trial == tests ]]; then
    STACKTAP_JAVA=$java "$build/tests/runtimes/java_tests" '~*newest*,[.]' || status=1
  else
    python3 "$here/jvms.py" "$build" "$java" "$trial" "${@:3}" || status=1
  fi
done
exit $status
