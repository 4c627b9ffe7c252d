"""What forgetting costs, and how long other writers wait for it. Run it with `./task bench forget [--mb 20 200]`."""

import argparse
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.core.model.ops import ZERO_KEY, Cite
from lore.core.write import write_beliefs
from lore.history.db import index_database
from tests.bench.beliefs import Language
from tests.bench.search import generate, timed
from tests.support.homes import Home

BELIEFS_PER_CONVERSATION = 5
SECONDS_BETWEEN_WRITES = 0.05


class Timing(NamedTuple):
    seconds: float
    processor_seconds: float
    store_wait: float
    index_wait: float
    slowest_proposal: float


def learn(home, sessions):
    """Store a belief with one quote for each of these conversations, through the real write path."""
    language = Language()
    with closing(open_context(home.env, home.cwd, Actor("job", "review"))) as ctx:
        journal = ctx.store.journal()
        scope = ctx.scopes.belief_scopes()[0]
        with journal.transaction():
            for session in sessions:
                claim = language.claim()
                entry = journal.random_id()[:16]
                cite = Cite(ZERO_KEY, "tool", ctx.clock(), claim, "output", "claude", session, entry)
                write_beliefs.hold(journal, scope, BeliefDraft(claim).to_claim(), [cite], ctx.actor)


def prepare(home, needles, *, syncs, other_ops=0):
    """Make a new store from the transcripts. One that `syncs` has their pages, and beliefs, in its log."""
    shutil.rmtree(home.root, ignore_errors=True)
    home.add("Deploy from main")
    if syncs:
        home.json("config", "set", "sync_classes", "memory,beliefs,sessions")
        learned = [needle["session_id"] for needle in needles] * BELIEFS_PER_CONVERSATION
        learn(home, learned + [f"other-{number // 10}" for number in range(other_ops // 2)])
    timed(home, "lore", "index")


def longest_wait(process, write):
    """Write again and again while a process runs, and return the longest that one write took."""
    longest = 0.0
    while process.poll() is None:
        start = time.perf_counter()
        write()
        longest = max(longest, time.perf_counter() - start)
        time.sleep(SECONDS_BETWEEN_WRITES)
    return longest


def beside_writers(home, *words):
    """Run lore beside a writer of each database and an agent that proposes. Return the longest time of each."""
    proposed = []

    def lock_store():
        with closing(sqlite3.connect(home.root / "lore.db", timeout=600, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")

    def lock_index():
        with index_database.writing(home.root):
            pass

    def propose():
        text = f"Service {len(proposed)} listens on port {time.time_ns()}"
        proposed.append(home.propose(text))

    with (
        subprocess.Popen(["lore", *words], env=home.env, cwd=home.cwd, stdout=DEVNULL, stderr=DEVNULL) as process,
        ThreadPoolExecutor() as pool,
    ):
        waits = list(pool.map(lambda write: longest_wait(process, write), (lock_store, lock_index, propose)))
    assert process.returncode == 0
    assert set(proposed) <= {proposal["id"] for proposal in home.pending()}, "a proposal was lost"
    return waits


def measure(home, gone, *words):
    """Time a command alone, and then run it beside writers. Each run starts from the same store."""
    saved = shutil.copytree(home.root, home.path / "saved")

    def check_and_restore():
        home.dismiss_worker()
        assert gone.encode() not in home.bytes_on_disk()
        shutil.rmtree(home.root)
        shutil.copytree(saved, home.root)

    seconds, processor_seconds, _ = timed(home, "lore", *words)
    check_and_restore()
    waits = beside_writers(home, *words)
    check_and_restore()
    shutil.rmtree(saved)
    return Timing(seconds, processor_seconds, *waits)


def measure_store(home, needles):
    """Return the timing of each command on the store as it is."""
    largest_project = statistics.mode(needle["project"] for needle in needles)  # about a quarter of them
    needle = next(needle for needle in needles if needle["project"] == largest_project)
    return {
        "one conversation": measure(home, needle["text"], "forget", "--yes", needle["session_id"]),
        "a project": measure(home, needle["text"], "forget", "--yes", "--project", largest_project.replace("-", "/")),
    }


def print_row(name, timing, smaller=None):
    row = f"  {name:<18} {timing.seconds:6.2f} s"
    if smaller:
        clock_ratio = timing.seconds / smaller.seconds
        processor_ratio = timing.processor_seconds / smaller.processor_seconds
        row += f", {clock_ratio:4.1f} times the smaller (target 12; processor {processor_ratio:.1f})"
    row += f"; longest wait for lore.db {timing.store_wait:.2f} s, for index.db {timing.index_wait:.2f} s (target 1)"
    print(f"{row}; slowest whole proposal {timing.slowest_proposal:.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=int, nargs=2, default=[20, 200], help="two sizes of the transcripts")
    parser.add_argument("--ops", type=int, default=100_000, help="ops of other beliefs in the large log; 0 skips it")
    options = parser.parse_args()
    smaller = {}
    for megabytes in options.mb:
        with tempfile.TemporaryDirectory() as folder:
            home = Home(folder)
            needles = generate(Path(folder, ".claude"), "--mb", megabytes, "--seed", 1, "--session-mb", 0.2)
            stores = {"only indexed": (False, 0), "synced, with beliefs": (True, 0)}
            if options.ops:
                stores["synced, in a large log"] = (True, options.ops * megabytes // max(options.mb))
            for store, (syncs, other_ops) in stores.items():
                prepare(home, needles, syncs=syncs, other_ops=other_ops)
                sizes = [f"{path.name} {path.stat().st_size / 1e6:.0f} MB" for path in sorted(home.root.glob("*.db"))]
                print(f"{len(needles):,} conversations in {megabytes:,} MB, {store} ({', '.join(sizes)})", flush=True)
                for name, timing in measure_store(home, needles).items():
                    print_row(name, timing, smaller.get((store, name)))
                    smaller.setdefault((store, name), timing)


if __name__ == "__main__":
    main()
