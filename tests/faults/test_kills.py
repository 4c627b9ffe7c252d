"""`kill -9` at ever later calls of SQLite, until the command gets to its end."""

import json
import signal
import sqlite3
from contextlib import closing

import pytest

from lore.base import files
from lore.core.store import database, facts_in_force


def killed(home, *words, start=1, growth=1.7, **options):
    """Yields after each kill. The next attempt starts from what that one left."""
    call = start
    while (done := home.lore(*words, kill_at=call, **options)).returncode == -signal.SIGKILL:
        yield
        call = int(call * growth) + 1
    assert call > start and "error" not in done.stderr, done.stderr


def assert_like_one_run(home, name, *words, **options):
    before = home.contents()
    home.save(name)
    home.json(*words)
    expected = home.contents()
    home.restore(name)

    for _ in killed(home, *words, **options):
        now = home.contents()
        assert set(before) <= set(now) <= set(expected)
        before = now

    assert home.contents() == expected and home.state_matches_log()
    return expected


def test_an_import(home):
    facts = [{"text": f"Service {number} listens on 80{number}"} for number in range(12)]
    said = [{"role": "user", "content": f"Question {number}"} for number in range(500)]  # past one transaction
    records = [*facts[:6], *said, *facts[6:], {"claim": "The cache is slow"}]
    (home.cwd / "all.jsonl").write_text("\n".join(map(json.dumps, records)))

    found = assert_like_one_run(home, "import", "import", "all.jsonl", start=40, growth=1.3)

    assert {"proposal: Service 11 listens on 8011", "said: Question 499", "belief: The cache is slow"} <= set(found)


def test_a_review(home):
    home.talk("Never push to main")
    home.talk("Always run the linter before a commit")

    found = assert_like_one_run(home, "review", "review", start=30, growth=1.3)

    assert {"proposal: Never push to main.", "proposal: Always run the linter before a commit."} <= set(found)
    assert {len(home.json("belief", "show", each["id"])["evidence"]) for each in home.beliefs()} == {1}


def test_an_approval_leaves_the_proposal_or_the_fact(home):
    def standing():
        return [each for each in home.contents() if each.endswith("Deploy from main")]

    for _ in killed(home, "approve", home.waiting, start=40, growth=1.2):
        if standing() != ["proposal: Deploy from main"]:
            break

    assert standing() == ["fact: Deploy from main"] and home.state_matches_log()


@pytest.mark.parametrize("version", [1, facts_in_force.VERSION - 1])
def test_a_migration(home, version):
    before, path = home.contents(), home.root / "lore.db"
    newest = path.rename(home.path / "newest.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("\n".join(["PRAGMA journal_mode = WAL; BEGIN;", *database.migrations()[:version], "COMMIT;"]))
        db.execute("ATTACH ? AS newest", (str(newest),))
        db.executescript(f"INSERT INTO ops SELECT * FROM newest.ops; PRAGMA user_version = {version}")

    for _ in killed(home, "memory", "show", growth=1.4):
        with closing(sqlite3.connect(path)) as db:
            now, facts = db.execute(
                "SELECT user_version, (SELECT count(*) FROM facts) FROM pragma_user_version"
            ).fetchone()
        assert (now, facts) in ((version, 0), (facts_in_force.VERSION, 2))

    assert home.contents() == before
    assert [each.name for each in home.root.glob("backups/lore-*")] == [f"lore-{version}.db"]


def test_a_rebuild(home):
    before = home.contents()
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.execute("DROP TABLE facts")

    assert list(killed(home, "doctor", start=10, growth=1.4))

    assert home.contents() == before


def test_forgetting(home):
    home.json("config", "set", "sync_classes", "memory,sessions")
    kept = home.contents()
    talk = home.talk("Never feed the quokka")
    home.json("review")
    home.save("forget")

    call = 100
    while home.lore("forget", talk.id, kill_at=call).returncode == -signal.SIGKILL:
        home.json("index")
        if talk.id in (files.read_text(home.root / "forgotten.json") or ""):
            assert b"quokka" not in home.bytes_on_disk(), call
            assert home.contents() == kept and home.state_matches_log()
        home.restore("forget")
        call = int(call * 1.4)

    assert call > 100 and home.contents() == kept
