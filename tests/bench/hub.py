"""The hub under 200 clients at once, beside a bare starlette route. Run it with `./task bench hub`."""

import argparse
import asyncio
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from lore.base import remote_address
from lore.sync.transports.http import HttpRemote
from lore.wire import calls, envelope_header
from tests.support.servers import Hub, PostgreSQL, Server

KID, LANES, SIZE = b"k" * 8, [bytes([number]) * 16 for number in range(10)], 585
BARE = """
import json
from starlette.applications import Starlette
from starlette.responses import Response
from lore.wire import http_server

async def answer(request):
    await request.body()
    return Response(b"")

app = Starlette(routes=[http_server.route(answer)])
http_server.serve(app, "127.0.0.1", 0, lambda url: print(json.dumps({"url": url}), flush=True))
"""


def envelope(lane):
    return envelope_header.VERSION + KID + lane + os.urandom(SIZE - envelope_header.TAG_AT)


def script(rng):
    """Of every five syncs, three have nothing to do, one sends an op and one fetches it."""
    digests = os.urandom(calls.BUCKETS * calls.BUCKET_DIGEST)  # every bucket differs, which is the dearest answer
    while True:
        sealed = envelope(lane := rng.choice(LANES))
        yield from [calls.HelloCall()] * 3
        yield from (calls.HelloCall(), calls.DiffCall(lane, digests), calls.PutCall([sealed]))
        yield from (
            calls.HelloCall(),
            calls.DiffCall(lane, digests),
            calls.GetCall(lane, [envelope_header.name(sealed)]),
        )


async def client(port, token, rng, until, times, statuses):
    """One kept-alive connection with no pause and no retry. It speaks just enough HTTP to cost little itself."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    steps = script(rng)
    for _ in range(rng.randrange(9)):
        next(steps)
    while (began := time.perf_counter()) < until:
        body = calls.encode(call := next(steps))
        head = f"POST /v2/{call.verb()} HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer {token}\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        answer = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.search(rb"content-length: (\d+)", answer)[1]))
        times.append(time.perf_counter() - began)
        statuses[int(answer[9:12])] += 1
    writer.close()


async def load(port, tokens, seconds):
    times, statuses, began = [], Counter(), time.perf_counter()
    until = began + seconds
    await asyncio.gather(
        *(client(port, each, random.Random(n), until, times, statuses) for n, each in enumerate(tokens))
    )
    errors = len(times) - statuses[200]
    return len(times) / (time.perf_counter() - began), statistics.quantiles(times, n=100)[98], errors


def populate(hub, clients, envelopes):
    tokens = [hub.token(f"account{number}") for number in range(clients)]
    for token in tokens:
        with closing(HttpRemote(remote_address.parse(hub.url), token, 60)) as remote:
            for page in calls.paged((envelope(LANES[number % len(LANES)]) for number in range(envelopes)), len):
                remote.ask(calls.PutCall(page))
    return tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--envelopes", type=int, default=1000, help="in each client's account")
    parser.add_argument("--seconds", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, closing(PostgreSQL()) as postgres:
        folder, floor = Path(name), None
        for title, server in {
            "bare starlette route": Server([sys.executable, "-P", "-c", BARE], {}, folder / "bare.log"),
            "hub on SQLite": Hub(folder / "sqlite"),
            "hub on PostgreSQL": Hub(folder / "postgres", postgres.database()),
        }.items():
            server.start()
            try:
                tokens = populate(server, options.clients, options.envelopes) if floor else ["-"] * options.clients
                rate, p99, errors = asyncio.run(load(server.port, tokens, options.seconds))
            finally:
                server.stop()
            floor = floor or rate
            print(f"{title:<22} {rate:6.0f} requests/s ({rate / floor:.3f})  p99 {p99 * 1000:5.0f} ms  {errors} errors")


if __name__ == "__main__":
    main()
