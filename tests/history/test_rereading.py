"""An index that earlier readers wrote catches up by itself, and loses nothing."""

import pytest

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.history.db import index_database, postings
from lore.history.indexing import update_index
from tests.history.test_control import SECRET, erase, pair  # noqa: F401
from tests.support.transcripts import ClaudeTranscript, CodexTranscript

MISSED = "use pnpm"
PLAN = "Implement the following plan:\n\nNever use floats."
NOTICE = "Operation stopped by hook: Commit first."


def conversation(home, cwd=None):
    talk = ClaudeTranscript(home, cwd).user(PLAN).command("make", "built")
    return talk.queue("enqueue", MISSED).queue("remove").assistant("ok").user("thanks")


def index_as_before(home, texts=None):
    """Index, and leave what the first readers would have. `texts` maps a prompt to what they stored for it."""
    home.json("index")
    with index_database.writing(home.root) as db:
        db.execute("DELETE FROM entries WHERE text = ?", (MISSED,))
        db.execute("UPDATE entries SET role = 'user' WHERE text = ?", (PLAN,))
        db.execute("UPDATE entries SET call = 0 WHERE role = 'user'")
        for text, stored in (texts or {}).items():
            db.execute("UPDATE entries SET text = ?, key = ~key WHERE text = ?", (stored, text))
        db.execute("UPDATE bookmarks SET state = json_remove(state, '$.read_by', '$.turns', '$.headless')")
        postings.rebuild(db)


def rows(home, columns="role, text, call, key"):
    with index_database.reading(home.root) as db:
        return db.execute(f"SELECT {columns} FROM entries ORDER BY at, id").fetchall()


def test_what_is_read_again_equals_a_new_index(home, other_home):
    talk = conversation(home).user("add a type").assistant("done")
    before = talk.leaf
    talk.user("rewound").user("instead", parentUuid=before)
    talk.fork().user("in the fork")
    index_as_before(home, {"add a type": "<ide_selection>x</ide_selection>\nadd a type"})
    talk.user("since the upgrade")

    home.json("index")

    other_home.json("index", env={"LORE_PROJECTS_DIR": str(home.path / ".claude/projects")})
    assert rows(home) == rows(other_home)
    assert home.found("pnpm", "--role", "user") == [talk.id]
    assert home.json("index")["files"] == 0


def test_a_thread_that_is_right_already_stays_as_it_is(home):
    CodexTranscript(home).user("hello").command("make", "built")
    index_as_before(home)
    before = rows(home, "*")

    assert home.json("index")["files"] == 1
    assert rows(home, "*") == before


def test_without_its_transcript_a_conversation_keeps_its_text_and_keys_in_the_right_roles(home):
    claude = ClaudeTranscript(home).user(PLAN).user("notice").user("plan " * 5000).user("thanks")
    codex = CodexTranscript(home, at=claude.at).user("rule")
    request = "# Context from my IDE setup:\n\n## Active file: a.py\n\n## My request for Codex:\nNever use floats."
    first_piece = ("plan " * 3200).strip()
    index_as_before(home, {"notice": NOTICE, "rule": request, first_piece: f"{PLAN} {first_piece[100:]}"})
    keys = rows(home, "key")
    claude.path.unlink()
    codex.path.unlink()

    home.json("index")

    assert [role for role, _ in home.entries(claude.id)] == ["assistant", "tool", "assistant", "assistant", "user"]
    assert home.entries(codex.id) == [("user", "Never use floats.")]
    assert rows(home, "key") == keys and home.found("commit") == [claude.id]


@pytest.mark.parametrize("lines", [slice(0, 0), slice(0, 2), slice(3, 6)], ids=["emptied", "head", "middle"])
def test_a_shortened_transcript_costs_nothing(home, lines):
    talk = conversation(home)
    index_as_before(home)
    talk.path.write_bytes(b"".join(talk.path.read_bytes().splitlines(keepends=True)[lines]))

    home.json("index")

    found = [("user", MISSED)] if lines.start else []
    start = [("assistant", PLAN), ("command", "make"), ("output", "built")]
    assert home.entries(talk.id) == [*start, *found, ("assistant", "ok"), ("user", "thanks")]


def test_a_transcript_that_comes_back_is_read_again(home):
    talk = conversation(home)
    index_as_before(home)
    aside = talk.path.rename(home.path / "aside")
    home.json("index")

    aside.rename(talk.path)
    home.json("index")

    assert home.found("pnpm") == [talk.id]


def test_what_was_forgotten_or_erased_stays_out(home):
    doomed = conversation(home)
    fork = doomed.fork().user("okapi")
    leaky = ClaudeTranscript(home).user(f"{SECRET} is the code").assistant(f"{SECRET}, yes")
    home.json("index")
    with index_database.writing(home.root) as db:
        db.execute("DELETE FROM entries WHERE text = ?", (MISSED,))
    home.json("forget", doomed.id)
    erase(home, SECRET, "--apply")
    index_as_before(home)
    doomed.path.unlink()
    before = rows(home)

    home.json("index")
    assert rows(home) == before and len(home.entries(leaky.id)) == 2
    home.json("index", "--rebuild")
    assert home.entries(fork.id) == [("user", "okapi")]
    assert b"pnpm" not in home.bytes_on_disk() and b"lberry" not in home.bytes_on_disk()


def test_what_is_excluded_is_neither_read_nor_deleted_until_it_is_included(home):
    talk = conversation(home)
    index_as_before(home)
    home.json("index", "exclude")

    home.json("index")
    assert (MISSED,) not in rows(home, "text") and len(rows(home)) == 5

    home.json("index", "include")
    home.json("index")
    assert home.found("pnpm") == [talk.id]


def test_the_other_machine_gets_the_corrected_conversation(home, other_home, pair):  # noqa: F811
    talk = conversation(home)
    index_as_before(home)
    with index_database.writing(home.root) as db:
        db.execute("UPDATE bookmarks SET state = json_set(state, '$.checked_by', 2)")
    home.env["LORE_SYNC_CLASSES"] = "memory,sessions"
    home.json("sync", "seed", "--apply")
    pair()
    assert other_home.entries(talk.id)[0] == ("user", PLAN)
    with index_database.writing(home.root) as db:
        db.execute("UPDATE bookmarks SET state = json_remove(state, '$.checked_by')")

    pair()

    assert ("user", MISSED) in other_home.entries(talk.id)
    assert other_home.entries(talk.id) == home.entries(talk.id)
    assert home.json("sync")["pushed"] == 0


@pytest.mark.usefixtures("sweep")
def test_a_search_leaves_a_large_transcript_to_the_worker_and_a_run_is_complete_only_after_it(home):
    talk = conversation(home).user("zebra", padding="x" * 9_000_000)
    index_as_before(home)

    searched = home.lore("search", "zebra", env={"CODEX_SANDBOX_NETWORK_DISABLED": "1"})  # so that no worker starts
    assert talk.id in searched.stdout and "Indexing is under way" in searched.stderr

    with open_context(home.env, home.cwd, Actor("job", "worker")) as ctx:
        assert not update_index.run_for(ctx, 0).complete
        assert update_index.run_for(ctx, 1000).complete
    assert home.found("pnpm") == [talk.id]
