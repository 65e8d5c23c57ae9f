"""The trials of jvms.sh. Usage: jvms.py BUILD_DIRECTORY JAVA stress|javac|jetty [ARGUMENT]"""

import collections
import json
import pathlib
import re
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
BUILD, JAVA = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2])
STACKTAP = BUILD / "bin/stacktap"
LEAST_SHARE = 0.99
LANES = 7


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def stacks_in(recording: pathlib.Path) -> dict[str, int]:
    lines = output_of(STACKTAP, "report", "-o", "collapsed", recording).splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def check_health(recording: pathlib.Path, least_rooted: float = LEAST_SHARE) -> bool:
    health = json.loads(output_of(STACKTAP, "report", "-o", "json", recording))
    rooted, named = health["rooted_share"], health["named_share"]
    print(f"  {health['samples']} samples, {rooted:.2%} rooted, {named:.2%} named")
    return rooted >= least_rooted and named >= LEAST_SHARE


def is_wrong(stack: str) -> bool:
    """Whether it has a made class in another's lane, two such classes, or their methods in an impossible order."""
    frames = stack.split(";")
    own = " ".join(frame for frame in frames if frame.startswith("Churn$Made") and "<init>" not in frame)
    if not own:
        return False
    lane = re.search(r"Churn\.lane(\d);Churn\.use;Churn\$Made", stack)
    calls = re.fullmatch(r"Churn\$Made(\d+)\.applyAsLong( Churn\$Made\1\.inner\1)?", own)
    if frames[0] == "[truncated]":
        return len(set(re.findall(r"\d{7}", own))) > 1
    return not lane or not calls or int(calls[1]) % LANES != int(lane[1])


def stress(work: pathlib.Path, seconds: str = "600") -> bool:
    passed = True
    for collector in ("G1GC", "ZGC"):
        flags = ["-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{collector}", "-Xmx256m", "-XX:ReservedCodeCacheSize=3m"]
        log = work / f"{collector}.log"
        command = [JAVA, *flags, f"-Xlog:class+unload:file={log}::filecount=0", "-cp", BUILD / "tests/runtimes/work.jar"]
        with subprocess.Popen([*command, "Work", "churn"], stdout=subprocess.PIPE, cwd=work) as jvm:
            try:
                jvm.stdout.readline()
                recording = work / f"{collector}.stacktap"
                output_of(STACKTAP, "-d", seconds, "-i", "1ms", "-b", 1 << 22, "-f", recording, jvm.pid)
                lives = jvm.poll() is None
                # A JVM that hangs reaches no safepoint, and so cannot end in order.
                jvm.terminate()
                jvm.wait(timeout=60)
            finally:
                jvm.kill()
        stacks = stacks_in(recording)
        wrong = [stack for stack in stacks if is_wrong(stack)]
        seen = {number for stack in stacks for number in re.findall(r"Made(\d+)", stack)}
        unloaded = log.read_text().count("Made")
        print(f"{collector}: {len(seen)} classes seen, {unloaded} unloaded, {len(wrong)} wrong stacks", *wrong, sep="\n")
        passed &= check_health(recording, 0.95) and lives and bool(seen) and not wrong
    return passed


def flight_recorder_flags(work: pathlib.Path) -> list[str]:
    settings = work / "samples.jfc"
    settings.write_text(
        '<configuration version="2.0"><event name="jdk.ExecutionSample"><setting name="enabled">true</setting>'
        '<setting name="period">10 ms</setting></event></configuration>'
    )
    # Without these flags each profiler guesses, in its own way, which inlined method an instruction belongs to.
    exact = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
    return [*exact, f"-XX:StartFlightRecording=filename={work}/peer.jfr,settings={settings}"]


def compare_with_flight_recorder(work: pathlib.Path) -> bool:
    """By innermost method, of the samples in Java code, which are all that Flight Recorder takes."""
    text = output_of(JAVA.resolve().with_name("jfr"), "print", "--stack-depth", 1, work / "peer.jfr")
    theirs = collections.Counter(re.findall(r"stackTrace = \[\s+([^\s(]+)\(", text))
    ours: collections.Counter = collections.Counter()
    profile = json.loads(output_of(STACKTAP, "report", "-o", "json", work / "own.stacktap"))
    for function in profile["functions"]:
        if function.get("language") == "java" and "." in function["name"]:
            ours[function["name"]] += function["self"]
    agrees = True
    print(f"  stacktap  Flight Recorder ({theirs.total()} samples)")
    for name in dict(ours.most_common(10) + theirs.most_common(10)):
        own, peer = ours[name] / ours.total(), theirs[name] / theirs.total()
        margin = 0.02 + 4 * (max(own, peer) / theirs.total()) ** 0.5
        agrees &= abs(own - peer) <= margin
        print(f"  {own:8.1%}  {peer:6.1%}  {name}{'' if abs(own - peer) <= margin else '  DIFFERS'}")
    return agrees


def javac(work: pathlib.Path, sources: str) -> bool:
    (work / "files").write_text("\n".join(str(path) for path in pathlib.Path(sources).resolve().rglob("*.java")))
    flags = [f"-J{flag}" for flag in flight_recorder_flags(work)]
    command = [JAVA.resolve().with_name("javac"), *flags, "-nowarn", "-proc:none", "-d", work / "classes", f"@{work}/files"]
    output_of(STACKTAP, "run", "-f", work / "own.stacktap", "--", *command)
    return check_health(work / "own.stacktap") & compare_with_flight_recorder(work)


def jetty(work: pathlib.Path, seconds: str = "20") -> bool:
    parts = ("server", "http", "io", "util")
    path = ":".join([str(work), "/usr/share/java/servlet-api.jar", *(f"/usr/share/java/jetty9-{part}.jar" for part in parts)])
    output_of("javac", "--release", 11, "-cp", path, "-d", work, HERE / "programs/Site.java")
    command = [JAVA, *flight_recorder_flags(work), "-Xmx256m", "-cp", path, "Site"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as jvm:
        try:
            url = next(line for line in jvm.stdout if line.startswith("http")).strip()
            with subprocess.Popen([sys.executable, HERE / "servers.py", "load", seconds, url], stdout=subprocess.PIPE) as load:
                output_of(STACKTAP, "-d", seconds, "-f", work / "own.stacktap", jvm.pid)
                served, failed = map(int, load.stdout.read().split())
        finally:
            jvm.terminate()
    print(f"  {served} requests served, {failed} failed")
    return (served > 0 and failed == 0) & check_health(work / "own.stacktap") & compare_with_flight_recorder(work)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        trial = {"stress": stress, "javac": javac, "jetty": jetty}[sys.argv[3]]
        sys.exit(0 if trial(pathlib.Path(directory), *sys.argv[4:]) else 1)
