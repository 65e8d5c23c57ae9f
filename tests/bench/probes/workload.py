"""Uses three seconds of CPU in the interpreter, in its extension modules and in the libraries behind them."""
import decimal
import hashlib
import json
import re
import sqlite3
import time
import zlib


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


database = sqlite3.connect(":memory:")
database.execute("create table words (word text)")
while time.process_time() < 3:
    fibonacci(22)
    text = json.dumps([{"name": f"item {i}", "root": str(decimal.Decimal(i).sqrt())} for i in range(1000)])
    words = sorted(re.findall(r"\w+", text))
    database.executemany("insert into words values (?)", zip(words[:1000]))
    packed = zlib.compress(repr(json.loads(text)).encode())
    hashlib.sha512(packed * 50).digest()
