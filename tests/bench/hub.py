"""An idle sync at two sizes, and the hub under 200 clients at once. Run it with `./task bench hub`."""

import argparse
import asyncio
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from lore.base import remote_address
from lore.sync.transports.http import HttpRemote
from lore.wire import calls, envelope_header
from tests.support.homes import PROGRAMS
from tests.support.machines import Machine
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


def compare_sizes(title, works, runs, target="target 1.2"):
    """Print the median time of the same work at a small size and at a large one, run in turns."""
    times = [[], []]
    for _ in range(runs + 1):
        for work, taken in zip(works, times, strict=True):
            began = time.perf_counter()
            work()
            taken.append((time.perf_counter() - began) * 1000)
    small, large = (statistics.median(taken[1:]) for taken in times)
    first = f"the first took {times[1][0]:.0f} ms"
    print(f"  {title:<32} {small:7.1f} ms {large:7.1f} ms  ratio {large / small:4.2f} ({target}); {first}", flush=True)


def start(stack, server):
    stack.callback(server.start().stop)
    return server


def idle_hello(folder, postgres, size):
    print(f"`hello` with nothing new, at {size // 10:,} and {size:,} envelopes")
    for title, new_database in (("hub on SQLite", lambda: None), ("hub on PostgreSQL", postgres.database)):
        with ExitStack() as stack:
            works = []
            for count in (size // 10, size):
                hub = start(stack, Hub(folder / f"{title} {count}", new_database()))
                (token,) = populate(hub, 1, count)
                remote = stack.enter_context(closing(HttpRemote(remote_address.parse(hub.url), token, 60)))
                works.append(partial(remote.ask, calls.HelloCall()))
            compare_sizes(title, works, 100)


def idle_sync(folder, size):
    def sync(env):
        done = subprocess.run([PROGRAMS / "lore", "sync", "--json"], env=env, cwd=folder, capture_output=True)
        answer = json.loads(done.stdout)
        assert (done.returncode, answer["pulled"], answer["pushed"]) == (0, 0, 0), answer

    print(f"A whole `lore sync` with nothing to do, at {size // 10:,} and {size:,} ops")
    works = {"hub": [], "peer": [], "git": [], "folder": []}
    with ExitStack() as stack:
        for count in (size // 10, size):
            here = folder / f"{count} ops"
            machine = stack.enter_context(closing(Machine(here / "laptop")))
            machine.fill(count)
            hub = start(stack, Hub(here / "hub"))
            subprocess.run(["git", "init", "-q", "--bare", here / "memory.git"], check=True)
            urls = {"hub": hub.url, "git": f"git+{here / 'memory.git'}", "folder": here / "shared"}
            for route, url in urls.items():
                machine.configure(sync_url=url, sync_token=hub.token() if route == "hub" else "")
                machine.sync()
                works[route].append(partial(sync, dict(machine.env)))
            machine.close()
            shutil.copytree(machine.path, here / "peer")
            peer_env = machine.env | {"HOME": str(here / "peer")}
            peer = start(stack, Server([PROGRAMS / "lore", "sync", "serve"], peer_env, here / "peer.log"))
            works["peer"].append(partial(sync, machine.env | {"LORE_SYNC_URL": peer.url}))
        for route, pair in works.items():
            compare_sizes(route, pair, 5, "it lists every file" if route == "folder" else "target 1.2")


def under_load(folder, postgres, options):
    floor = None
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["hello", "sync", "load"], action="append", help="run only these rows")
    parser.add_argument("--hello-envelopes", type=int, default=100_000, help="in the larger account")
    parser.add_argument("--ops", type=int, default=20_000, help="in the larger log")
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--envelopes", type=int, default=1000, help="in each client's account")
    parser.add_argument("--seconds", type=int, default=20)
    options = parser.parse_args()
    rows = options.only or ["hello", "sync", "load"]
    with tempfile.TemporaryDirectory() as name, closing(PostgreSQL()) as postgres:
        if "hello" in rows:
            idle_hello(Path(name), postgres, options.hello_envelopes)
        if "sync" in rows:
            idle_sync(Path(name), options.ops)
        if "load" in rows:
            under_load(Path(name), postgres, options)


if __name__ == "__main__":
    main()
