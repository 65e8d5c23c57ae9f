"""The programs of services.sh: a Flask app, an asyncio server and a numpy job; their load; and the comparison."""
import collections
import json
import re
import sys
import time


def make_app():
    import flask

    app = flask.Flask("shop")
    page = app.jinja_env.from_string("{% for item in items %}<li>{{ item.name|title }}: {{ item.price }}</li>{% endfor %}")

    def price_of(number):
        total = 0
        for step in range(40):
            total += (number * step) % 7
        return total

    @app.route("/")
    def catalogue():
        items = [{"name": f"item number {number}", "price": price_of(number)} for number in range(60)]
        return page.render(items=items) + json.dumps(items)

    return app


def serve(port):
    import asyncio
    import email.parser

    async def rows():
        for number in range(200):
            yield {"id": number, "tags": re.findall(r"\w+", f"row {number} of many")}

    async def answer(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")[2]
        headers = email.parser.BytesParser().parsebytes(head)
        body = json.dumps({"host": headers["Host"], "rows": [row async for row in rows()]}).encode()
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        await writer.drain()
        writer.close()

    async def listen():
        await (await asyncio.start_server(answer, "127.0.0.1", int(port))).serve_forever()

    asyncio.run(listen())


def compute():
    import numpy

    def standardize(data):
        return (data - data.mean(axis=0)) / data.std(axis=0)

    def components(data):
        return numpy.linalg.eigh(data.T @ data)

    def spectrum(data):
        return numpy.abs(numpy.fft.rfft(data, axis=0))

    def spread(data):
        return numpy.percentile(data, [5, 95], axis=0), numpy.sort(data, axis=1)

    random = numpy.random.default_rng(1)
    while True:
        data = standardize(random.normal(size=(2048, 128)))
        components(data), spectrum(data), spread(data)


def load(port, seconds):
    import http.client

    answered = 0
    end = time.monotonic() + float(seconds)
    while time.monotonic() < end:
        connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=30)
        connection.request("GET", "/")
        response = connection.getresponse()
        if response.status != 200 or not response.read():
            sys.exit(f"a request failed with {response.status}")
        connection.close()
        answered += 1
    print(answered, "requests, and none failed")


def innermost_shares(file, frame):
    """By innermost Python function, as its file and plain name. The frame's pattern has those two groups."""
    weights = collections.Counter()
    with open(file, encoding="utf-8") as stacks:
        for line in stacks:
            stack, weight = line.rsplit(" ", 1)
            frames = [found for part in stack.split(";") if (found := re.fullmatch(frame, part))]
            if frames:
                weights[frames[-1]["file"].split("/")[-1] + ":" + frames[-1]["name"].split(".")[-1]] += float(weight)
    return collections.Counter({name: weight / weights.total() for name, weight in weights.items()})


def judge(ours, theirs):
    ours = innermost_shares(ours, r"\[python\]`(?P<name>.+?)( \(.*\))? (?P<file>\S+|<.*>):\d+")
    theirs = innermost_shares(theirs, r"(?P<name>.+) \((?P<file>.+?)(:\d+)?\)")
    print(f"{'stacktap':>9}{'py-spy':>9}")
    top = dict(ours.most_common(10)) | dict(theirs.most_common(10))
    for name in top:
        print(f"{ours[name]:9.1%}{theirs[name]:9.1%}  {name}")
    if not top or any(abs(ours[name] - theirs[name]) > 0.05 for name in top):
        sys.exit("a share differs by more than 5 points")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
