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
from contextlib import closing
from pathlib import Path

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.ops import ItemId, OpOrigin, Put, Value
from lore.core.store import facts_query
from tests.support.homes import PROGRAMS
from tests.support.machines import KEY
from tests.support.servers import Hub
from tests.support.wires import Link

WORDS = "build cache deploy test branch schema index token queue worker always never before after prefer".split()  # noqa: SIM905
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print(f"SQLite {sqlite3.sqlite_version}, {os.cpu_count()} cores")
    for items in (400, options.ops):
        seconds = []
        for count in (options.ops // 10, options.ops):
            with tempfile.TemporaryDirectory() as folder:
                seconds.append(measure(Path(folder), count, items, options.runs))
        print(f"Ten times the ops took {seconds[1] / seconds[0]:.1f} times as long.\n", flush=True)


if __name__ == "__main__":
    main()
