"""An import writes many beliefs at once, and the store is what writing them one by one gives."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

from lore.base import turns
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.core.model.ops import ZERO_KEY, Cite
from lore.core.store import backups
from lore.core.write import receive, write_beliefs
from lore.transfer import run_import
from lore.transfer.run_import import ImportOptions
from lore.transfer.write_in_batches import BatchWriter

AT = 1_600_000_000_000
TOKEN = "ghp_" + "a1B2" * 9
MANY = [f"Job {number} is in src/job{number}.py" for number in range(20)]  # a few are not written in bulk
QUERIES = (
    "SELECT number, key, text, kind, status, trust, witnesses, confidence, importance, said, half_life FROM beliefs",
    "SELECT key, belief, trust, engine, session, at FROM evidence",
    "SELECT rowid, text FROM belief_words",
    "SELECT * FROM mentions",
    "SELECT * FROM unsettled",
    "SELECT key, verb, applied, live FROM placed",
    "SELECT stream, scope FROM heads",
)


def tables(machine):
    return [sorted(machine.ctx.store.db().execute(query)) for query in QUERIES]


def import_claims(machine, claims):
    path = machine.path / "claims.json"
    path.write_text(json.dumps([{"claim": claim, "created_at": AT} for claim in claims]))
    return run_import.run(machine.ctx, path, ImportOptions("user"), lambda _: None)


def test_a_batch_gives_the_rows_that_single_writes_do(laptop, desktop):
    claims = ["parseHeader is in src/http.py", f"CI uses {TOKEN}", "PARSEHEADER is in src/http.py!", "缓存很慢"]
    claims += MANY
    claims += [f"Queue {number} is in src/queue{number}.py" for number in range(40)]  # more than one statement holds

    report = import_claims(laptop, claims)

    journal = desktop.ctx.store.journal()
    with journal.transaction():
        for claim in claims:
            cite = Cite(ZERO_KEY, "agent", AT, engine=report.format)
            write_beliefs.hold(journal, "user", BeliefDraft(claim).to_claim(), [cite], Actor("job", "import"))
    assert (report.counts["beliefs"], report.counts["known"]) == (63, 1)
    assert tables(laptop) == tables(desktop)
    assert not any(TOKEN.encode() in op.data for op in laptop.ops())


def test_a_page_that_parts_a_belief_from_its_evidence_gives_the_same_rows(laptop, desktop):
    import_claims(laptop, MANY)
    ops = laptop.ops()

    for page in (ops[:21], ops[21:]):
        receive.accept_trusted(desktop.ctx.store.journal(), page)

    assert tables(desktop) == tables(laptop)


def test_an_import_makes_no_query_for_each_belief(laptop):
    statements = []
    laptop.ctx.store.journal().db.set_trace_callback(statements.append)

    report = import_claims(laptop, [f"Service {number} is slow" for number in range(400)])

    assert report.counts["beliefs"] == 400
    assert 0 < sum(statement.startswith(("SELECT", "UPDATE", "DELETE")) for statement in statements) < 60


def test_each_batch_is_in_the_main_file_when_the_import_ends(laptop):
    import_claims(laptop, [f"Service {number} is slow" for number in range(600)])

    without_wal = f"{(laptop.ctx.root / 'lore.db').as_uri()}?immutable=1"
    with closing(sqlite3.connect(without_wal, uri=True)) as db:
        assert db.execute("SELECT count(*) FROM beliefs").fetchone() == (600,)
    assert (laptop.ctx.root / "lore.db-wal").stat().st_size < 50_000


def test_the_backup_gains_each_batch_at_once_so_that_closing_has_nothing_to_copy(laptop):
    laptop.add("Deploy from main")
    laptop.configure()  # closing makes the backup

    import_claims(laptop, ["The cache is slow"])

    with closing(backups.connect(backups.list_backups(laptop.ctx.root)[0])) as backup:
        assert backup.execute("SELECT count(*) FROM ops").fetchone() == (3,)


def test_the_backup_keeps_up_with_a_long_import(laptop):
    laptop.add("Deploy from main")
    laptop.configure()
    in_backup = []

    def write(batch):
        with closing(backups.connect(backups.list_backups(laptop.ctx.root)[0])) as backup:
            in_backup.append(backup.execute("SELECT count(*) FROM ops").fetchone()[0])
        laptop.add(batch[0])

    writer = BatchWriter(laptop.ctx, write, takes_lock=True)
    for number in range(6):
        writer.add(f"Fact {number}", weight=10**6)
    writer.flush()

    assert in_backup == [1, 1, 1, 1, 5, 5]


def test_two_writers_of_one_import_leave_the_lock_free_between_their_batches(laptop, monkeypatch):
    events = []
    still_clock = SimpleNamespace(monotonic=lambda: 0.0, sleep=events.append)
    monkeypatch.setattr(turns, "time", still_clock)
    first, second = (BatchWriter(laptop.ctx, events.extend, takes_lock=True) for _ in range(2))

    first.add("a belief", weight=10**6)
    second.add("a statement", weight=10**6)

    assert events[-3:] == ["a belief", turns.PAUSE_SECONDS, "a statement"]
