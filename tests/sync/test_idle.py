"""A sync with nothing to do takes the same work however long the log is, and still misses no change."""

import sqlite3
from contextlib import closing

import pytest
from lore_hub import accounts
from lore_hub.relay import Relay
from lore_hub.sqlite import Sqlite

from lore.sync.exchange import SyncCounts
from lore.sync.local_envelopes import LocalEnvelopes
from lore.wire import calls, envelope_store
from tests.hub.test_contract import envelopes


def count_steps(db, work):
    """Return how many instructions SQLite runs for the work."""
    steps = []
    db.set_progress_handler(lambda: steps.append(1), 1)
    work()
    db.set_progress_handler(None, 1)
    assert steps
    return len(steps)


def test_the_store_does_the_same_work_at_ten_times_the_size(folder_remote, laptop, desktop):
    def steps_after_adding(count):
        laptop.fill(count)
        for each in (laptop, desktop, desktop):
            each.sync()
        return [count_steps(each.ctx.store.db(), each.sync) for each in (laptop, desktop)]

    for each in (laptop, desktop):
        each.configure(**folder_remote)
    assert steps_after_adding(10) == steps_after_adding(90)


def test_the_hub_does_the_same_work_at_ten_times_the_size(tmp_path, cleanup):
    def steps_after_adding(count):
        relay.ask(calls.PutCall(envelopes(count)))
        relay.ask(calls.HelloCall())
        with db._connection() as only_connection:
            pass
        return count_steps(only_connection, lambda: relay.ask(calls.HelloCall()))

    db = cleanup.enter_context(closing(Sqlite(tmp_path / "hub.db")))
    db.migrate()
    relay = Relay(db, accounts.authorize(db, accounts.create_token(db, "me")))
    assert steps_after_adding(50) == steps_after_adding(450)


def test_git_is_only_asked_for_its_tip(git_remote, laptop, tmp_path):
    laptop.configure(**git_remote)
    laptop.add("Use pnpm")
    assert (laptop.sync().pushed, laptop.sync()) == (1, SyncCounts())
    laptop.env["GIT_TRACE"] = str(tmp_path / "trace")
    laptop.configure()

    assert laptop.sync() == SyncCounts()

    trace = (tmp_path / "trace").read_text()
    assert "ls-remote" in trace and "ls-tree" not in trace and "cat-file" not in trace


@pytest.mark.parametrize("other_writer_commits", [True, False])
def test_a_summary_is_not_kept_if_another_process_writes_meanwhile(laptop, cleanup, other_writer_commits):
    class Interrupted(LocalEnvelopes):
        def index(self, lane=None, start=0):
            yield from super().index(lane, start)
            other.execute("DELETE FROM seals WHERE seq = (SELECT max(seq) FROM seals)")
            if other_writer_commits:
                other.commit()

    laptop.fill(3)
    other = cleanup.enter_context(closing(sqlite3.connect(laptop.ctx.root / "lore.db")))
    assert [lane.count for lane in Interrupted.of(laptop.ctx).summaries().values()] == [3]
    other.commit()

    local = LocalEnvelopes.of(laptop.ctx)
    assert local.summaries() == envelope_store.summarize_lanes(local.index())
    assert [lane.count for lane in local.summaries().values()] == [2]
