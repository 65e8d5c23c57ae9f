"""split.py [SECONDS]: spends its CPU time in each way of running Python code.

Prints a line for each: the function that does the work, the seconds that it took, and the line of its loop.
"""
import ctypes
import sys
import time

clock = time.thread_time
libc = ctypes.CDLL(None)


def small(number):
    return number + 1


def numbers():
    yield from range(500)


def failing():
    raise KeyError


def catching():
    try:
        failing()
    except KeyError:
        pass


def looping(end):
    while clock() < end: sum([number * number for number in range(2000)])


class Shop:
    def __init__(self, end=0):
        self.end = end

    def calling(self):
        while clock() < self.end: [small(small(Shop().end)) for _ in range(500)]


def generating(end):
    while clock() < end: yield sum(numbers())


async def awaiting(end):
    while clock() < end: [catching() for _ in range(200)]


async def task(end):
    await awaiting(end)


def run_task(end):
    try:
        task(end).send(None)
    except StopIteration:
        pass


def größe(end):
    while clock() < end: sorted(range(500), key=small)


def through_c(end):
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda a, b: größe(end) or 0)
    libc.qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), compare)


def main():
    seconds = float(sys.argv[1])
    parts = [
        (looping, 0.3, looping),
        (Shop.calling, 0.25, lambda end: Shop(end).calling()),
        (generating, 0.2, lambda end: max(generating(end))),
        (awaiting, 0.15, run_task),
        (größe, 0.1, through_c),
    ]
    for function, share, start in parts:
        began = clock()
        start(began + share * seconds)
        name = function.__qualname__ if sys.version_info >= (3, 11) else function.__name__
        print(name, clock() - began, function.__code__.co_firstlineno + 1)


main()
