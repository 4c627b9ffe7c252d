"""What a sync costs, on the wire and beside a bare SQLite insert. Run it with `./task bench sync`."""

import argparse
import json
import os
import random
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.ops import ItemId, OpOrigin, Put, Value
from lore.core.store import facts_query
from lore.core.store.log import all_ops
from lore.wire import envelope, envelope_header
from lore.wire.keys import SyncKey
from tests.support.homes import PROGRAMS
from tests.support.machines import KEY
from tests.support.servers import Hub, Sshd
from tests.support.wires import Link

WORDS = "build cache deploy test branch schema index token queue worker always never before after prefer".split()  # noqa: SIM905
ROUTES = ("hub", "folder", "git", "ssh")
# A small process of its own starts lore, since a child's peak memory begins at its parent's.
MEASURED = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"


def write(env, count, items, seed):
    """Real ops, all in one stream, which is the worst case for a comparison. They edit `items` facts in turn."""
    rng = random.Random(seed)
    with open_context(env, Path(env["HOME"]), Actor("person", "cli")) as ctx:
        journal = ctx.store.journal()
        for start in range(0, count, 5000):
            with journal.transaction():
                for number in range(start, min(start + 5000, count)):
                    item = ItemId(
                        "memory", "project:example.com/acme/shop", random.Random(number % items).randbytes(16).hex()
                    )
                    value = Value(f"{number} {' '.join(rng.choices(WORDS, k=12))}.")
                    put = Put(
                        value=value,
                        rank=(number, item.key),
                        origin=OpOrigin("person", "cli"),
                        batch=journal.random_id(),
                    )
                    journal.write(item, put, facts_query.item_state(journal.db, item).seen_version_ids)


def sync(env):
    """Seconds for the whole process, its peak memory in MB, and its answer."""
    began = time.perf_counter()
    command = [sys.executable, "-c", MEASURED, PROGRAMS / "lore", "sync", "--json"]
    answer, peak = subprocess.run(command, env=env, cwd=env["HOME"], capture_output=True).stdout.splitlines()
    assert "error" not in json.loads(answer), answer
    return time.perf_counter() - began, int(peak) * 1024 / 1e6, json.loads(answer)


def bare_insert(rows, path):
    """As durable as lore's own store, and in the order in which the envelopes were written."""
    began = time.perf_counter()
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        db.execute("CREATE TABLE envelopes (name BLOB PRIMARY KEY, data BLOB)")
        for start in range(0, len(rows), 500):
            with db:
                db.executemany("INSERT INTO envelopes VALUES (?, ?)", rows[start : start + 500])
    elapsed = time.perf_counter() - began
    path.unlink()
    return elapsed


def measure(folder, count, items, runs):
    hub = Hub(folder / "hub").start()
    token = hub.token()

    def machine(name):
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir()
        own = {"HOME": str(folder / name), "LORE_DISABLE_SYNC": "1"}
        return own | {"LORE_SYNC_URL": hub.url, "LORE_SYNC_TOKEN": token, "LORE_SYNC_HMAC_KEY": KEY}

    try:
        first = machine("first")
        write(first, count, items, seed=1)
        upload, _, answer = sync(first)
        assert answer["pushed"] == count
        rows, bare, taken, peaks = hub.sql("SELECT name, data FROM envelopes ORDER BY rowid"), [], [], []
        for _ in range(runs):
            bare.append(bare_insert(rows, folder / "bare.db"))
            seconds, peak, answer = sync(second := machine("second"))
            assert answer["pulled"] == count
            taken.append(seconds)
            peaks.append(peak)
        taken, bare = statistics.median(taken), statistics.median(bare)
        print(f"{count:,} ops on {min(items, count):,} facts; the first upload took {upload:.1f} s")
        print(f"  new machine: {taken:.1f} s, {max(peaks):.0f} MB; bare insert {bare:.2f} s; ratio {taken / bare:.1f}")
        print("    target: a ratio of at most 10, and 200 MB")
        with Link(hub.port) as link:

            def on_the_wire(what, env, **expected):
                link.reset()
                seconds, _, answer = sync(env | {"LORE_SYNC_URL": link.url})
                assert answer.items() >= expected.items(), answer
                print(f"  {what}: {link.requests} requests, {link.bytes / 1000:.1f} KB, {seconds:.2f} s")

            on_the_wire("nothing to do", first, pulled=0, pushed=0)
            write(first, 10, items, seed=2)
            on_the_wire("sending ten ops", first, pushed=10)
            on_the_wire("receiving them", second, pulled=10)
    finally:
        hub.stop()
    return taken


def open_route(route, folder, cleanup):
    """The variables with which a machine reaches a new, empty remote of that kind."""
    remote = folder / "remote"
    remote.mkdir()
    if route == "folder":
        return {"LORE_SYNC_URL": str(remote)}
    if route == "git":
        subprocess.run(["git", "init", "--quiet", "--bare", remote], env={"PATH": os.environ["PATH"]}, check=True)
        return {"LORE_SYNC_URL": f"git+file://{remote}"}
    set_key = [PROGRAMS / "lore", "config", "set", "sync_hmac_key"]
    env = {"HOME": str(remote), "LORE_DISABLE_SYNC": "1", "LORE_WRITE_GATE": "off"}
    subprocess.run(set_key, input=KEY.encode(), env=env, cwd=remote, capture_output=True, check=True)
    sshd = cleanup.enter_context(closing(Sshd(folder / "sshd", SimpleNamespace(path=remote))))
    return {"LORE_SYNC_URL": f"{sshd.url}?program={PROGRAMS / 'lore'}", "LORE_SYNC_SSH": sshd.ssh}


def measure_route(route, folder, log, count):
    """Each step once, beside a bare insert of as many envelopes. `log` is a home that has never synced."""
    with ExitStack() as cleanup:
        shared = open_route(route, folder, cleanup)
        shared |= {"PATH": os.environ["PATH"], "LORE_DISABLE_SYNC": "1", "LORE_SYNC_HMAC_KEY": KEY}
        first = shared | {"HOME": str(shutil.copytree(log, folder / "first"))}
        second = shared | {"HOME": str(folder / "second")}
        (folder / "second").mkdir()
        rows = sealed_rows(first)
        bare = statistics.median(bare_insert(rows, folder / "bare.db") for _ in range(3))
        print(f"{route}, {count:,} ops on as many facts; bare insert {bare:.2f} s")

        def step(what, env, **expected):
            before = processor_seconds()
            seconds, peak, answer = sync(env)
            assert answer.items() >= expected.items(), answer
            cost = f"{seconds:.2f} s ({processor_seconds() - before:.2f} s of processor), {peak:.0f} MB"
            print(f"  {what}: {cost}; ratio {seconds / bare:.1f}", flush=True)

        step("first upload", first, pushed=count)
        step("new machine", second, pulled=count)
        write(first, 10, count, seed=2)
        step("sending ten ops", first, pushed=10)
        step("receiving them", second, pulled=10)


def processor_seconds():
    """Of the processes that have ended. That includes git, but not the other side of ssh."""
    times = os.times()
    return times.children_user + times.children_system


def sealed_rows(env):
    """A machine's envelopes, each after its name."""
    key = SyncKey(KEY)
    with open_context(env, Path(env["HOME"]), Actor("person", "cli")) as ctx:
        envelopes = [envelope.seal(op, key) for op in all_ops(ctx.store.db(), skip_damaged=False)]
    return [(envelope_header.name(sealed), sealed) for sealed in envelopes]


def measure_routes(routes, count):
    with tempfile.TemporaryDirectory() as log:
        write({"HOME": log, "LORE_DISABLE_SYNC": "1"}, count, count, seed=1)
        for route in routes:
            with tempfile.TemporaryDirectory() as folder:
                measure_route(route, Path(folder), log, count)


def measure_hub(counts, runs):
    for items in (400, max(counts)):
        seconds = []
        for count in counts:
            with tempfile.TemporaryDirectory() as folder:
                seconds.append(measure(Path(folder), count, items, runs))
        if len(counts) > 1:
            print(f"Ten times the ops took {seconds[1] / seconds[0]:.1f} times as long.\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="only a tenth of --ops, which is all but the hub gets")
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    options = parser.parse_args()
    print(f"SQLite {sqlite3.sqlite_version}, {os.cpu_count()} cores")
    small = options.ops // 10
    if "hub" in options.routes:
        measure_hub([small] if options.small else [small, options.ops], options.runs)
    other_routes = [route for route in options.routes if route != "hub"]
    if other_routes:
        measure_routes(other_routes, small)


if __name__ == "__main__":
    main()
