"""deep.py signals LIBRARY | gaps FILE: measures a profiler from 30 Python frames deep, each another function.

signals runs the probe of that name, built as a library. gaps reads the clock in a loop, and writes the share of its
time that went to gaps, for the median slice of the run. That counts time in which it was stopped.
"""
import ctypes
import statistics
import sys
from time import perf_counter_ns

DEPTH = 30


def signals(library):
    ctypes.CDLL(library).main(1, None)


def gaps(file):
    lost = []
    for _ in range(25):
        spun = 0
        start = last = perf_counter_ns()
        while spun < 40_000_000:
            now = perf_counter_ns()
            if now - last < 2000:
                spun += now - last
            last = now
        lost.append(1 - spun / (last - start))
    with open(file, "w", encoding="ascii") as out:
        print(statistics.median(lost), file=out)


levels = [f"handle_level_{level}" for level in range(DEPTH - 2)] + [sys.argv[1]]
exec(compile("".join(f"def {caller}(value):\n    {callee}(value)\n" for caller, callee in zip(levels, levels[1:])),
             __file__ + ".levels", "exec"))
globals()[levels[0]](sys.argv[2])
