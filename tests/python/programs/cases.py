"""cases.py CASE: runs the function of that name."""
import os
import sys
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))


def short():
    burn(0.1)


def request():
    burn(0.05)


def serving():
    for _ in range(4):
        time.sleep(0.05)
        request()
    time.sleep(0.05)


def endless():
    print("ready", flush=True)
    burn(600)


def in_forked_child():
    burn(0.15)


def in_worker():
    burn(0.15)


def forking():
    import multiprocessing

    if os.fork() == 0:
        in_forked_child()
        os._exit(0)
    os.wait()
    worker = multiprocessing.get_context("spawn").Process(target=in_worker)
    worker.start()
    worker.join()


def run_made(source, name):
    scope = {"burn": burn}
    exec(compile(source, "made", "exec"), scope)
    scope.pop(name)()


def of_even(number):
    run_made(f"def even{number}_():\n burn(0.0005)", f"even{number}_")


def of_odds(number):
    run_made(f"def odds{number}_():\n burn(0.0005)", f"odds{number}_")


def churning():
    """Each function is freed before the next is made, and all are of one size."""
    for number in range(1000, 1300):
        of_even(number)
        of_odds(number)


def recurse(depth):
    return recurse(depth - 1) if depth else burn(0.1)


def deep():
    sys.setrecursionlimit(5000)
    recurse(3000)


def scribbled():
    """Runs with a file name that points to no memory."""
    import ctypes

    def victim():
        burn(0.15)

    code = victim.__code__
    words = (ctypes.c_size_t * 24).from_address(id(code))
    index = list(words).index(id(code.co_filename))
    kept, words[index] = words[index], 0x10000000000
    victim()
    words[index] = kept
    print("survived")


def threads():
    """Two threads contend for the GIL, and one waits for a lock, until the process is ended."""
    import threading

    def contend():
        while True:
            sum(range(200))

    def blocked():
        lock.acquire()

    class Subclass(threading.Thread):
        pass

    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=blocked, name="a name too long for the kernel").start()
    threading.Thread(target=contend, name="contender-1").start()
    with_dict = Subclass(target=contend, name="contender-2")
    vars(with_dict)
    with_dict.start()
    print("ready", flush=True)
    time.sleep(600)


def allocate():
    return [bytes(1 << 20) for _ in range(50)]


def hold_up():
    import threading

    lock = threading.Lock()
    lock.acquire()
    lock.acquire(timeout=0.05)


def allocating_and_waiting():
    allocate()
    hold_up()


def asleep():
    def generator():
        print("ready", flush=True)
        yield time.sleep(600)

    sorted([1], key=lambda _: next(generator()))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
