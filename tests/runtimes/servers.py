"""The load and the verdict of servers.sh. Usage: servers.py load SECONDS URL [BODY] | servers.py judge NAME"""

import collections
import concurrent.futures
import http.client
import json
import pathlib
import sys
import time
import urllib.parse

CLIENTS = 4
LEAST_SHARE = 0.99


def load(seconds: str, url: str, body: str | None = None) -> None:
    place = urllib.parse.urlsplit(url)
    end = time.monotonic() + float(seconds)

    def client(_: int) -> collections.Counter:
        statuses: collections.Counter = collections.Counter()
        connection = http.client.HTTPConnection(place.netloc, timeout=60)
        while time.monotonic() < end:
            connection.request("POST" if body else "GET", place.path, body)
            response = connection.getresponse()
            response.read()
            statuses[response.status] += 1
        return statuses

    with concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
        statuses = sum(pool.map(client, range(CLIENTS)), collections.Counter())
    print(statuses[200], statuses.total() - statuses[200])


def shares_by_go(path: pathlib.Path) -> dict[str, float]:
    rows = [line.split(None, 5) for line in path.read_text().partition("cum%\n")[2].splitlines()]
    shares: dict[str, float] = collections.defaultdict(float)
    for row in rows:
        shares[row[5].removesuffix(" (inline)").removesuffix(" (partial-inline)")] += float(row[1].rstrip("%")) / 100
    return shares


def compare(report: dict, go_top: pathlib.Path) -> bool:
    """Prints the top ten of each profile by self time. Go charges the kernel's time to the function that made the system call,
    and we have samples there only with --kernel, so shares are of the time outside those functions."""
    ours: dict[str, float] = collections.defaultdict(float)
    for function in report["functions"]:
        ours[function.get("full_name", function["name"])] += function["self"]
    in_kernel = ("Syscall6", "runtime.futex", "runtime.usleep", "runtime.epollwait", "runtime.write1", "runtime.madvise", "]")

    def in_user_code(weights: dict[str, float]) -> dict[str, float]:
        kept = {name: weight for name, weight in weights.items() if not name.endswith(in_kernel)}
        return {name: weight / sum(kept.values()) for name, weight in kept.items()}

    ours, theirs = in_user_code(ours), in_user_code(shares_by_go(go_top))
    tops = [sorted(shares, key=shares.get, reverse=True)[:10] for shares in (ours, theirs)]
    names = list(dict.fromkeys(tops[0] + tops[1]))
    for name in names:
        print(f"  {ours.get(name, 0):6.1%} stacktap {theirs.get(name, 0):6.1%} Go  {name}")
    gap = max(abs(ours.get(name, 0) - theirs.get(name, 0)) for name in names)
    print(f"  {20 - len(names)} of the top ten are the same, and shares differ by {100 * gap:.1f} points at most")
    return gap <= 0.03


def judge(name: str) -> None:
    report = json.loads(pathlib.Path(f"{name}.json").read_text())
    answered, failed = map(int, pathlib.Path(f"{name}.load").read_text().split())
    print(f"{name}: {answered} requests, {failed} failed; {report['samples']} samples, "
          f"{report['rooted_share']:.2%} rooted, {report['named_share']:.2%} named")
    is_good = answered > 0 and failed == 0 and report["rooted_share"] >= LEAST_SHARE
    if (go_top := pathlib.Path(f"{name}.top")).exists():
        is_good = compare(report, go_top) and is_good and report["named_share"] >= LEAST_SHARE
    sys.exit(0 if is_good else 1)


if __name__ == "__main__":
    {"load": load, "judge": judge}[sys.argv[1]](*sys.argv[2:])
