"""Computes, allocates, sleeps and contends for a lock, for as many seconds as its argument says."""
import sys
import threading
import time

lock = threading.Lock()


def compute():
    bytearray(8 << 20)
    return sum(range(20_000))


def doze():
    while True:
        time.sleep(0.2)


def contend():
    while True:
        with lock:
            time.sleep(0.03)
        time.sleep(0.001)


for work in (doze, contend, contend):
    threading.Thread(target=work, daemon=True).start()
print("ready", flush=True)
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    compute()
