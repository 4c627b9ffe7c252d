"""In a long history a search checks only the transcripts that may be in use, and still finds what was just said."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lore.admin.open_context import open_context
from lore.core.caller import wall_clock
from lore.core.gate import Actor
from lore.core.model.conversations import Thread
from lore.history.db import entries, index_database, postings, thread_sets, threads
from lore.history.db.postings import PostingFilter
from lore.history.indexing import check_for_news, find_transcripts, update_index
from lore.history.search import search_index
from tests.support.transcripts import ClaudeTranscript, CodexTranscript, GeminiTranscript

MINUTE = 60_000


class History:
    """Old conversations of three agents, and enough later ones. Nothing is installed, and no worker runs."""

    def __init__(self, home, monkeypatch):
        self.home = home
        self.minutes_later = 0
        self.old = {kind.engine: kind(home).user("Hello") for kind in (ClaudeTranscript, CodexTranscript)}
        self.old["gemini"] = GeminiTranscript(home).user("Hello")
        for talk in self.old.values():
            os.utime(talk.path, (1, 1))
        for _ in range(check_for_news.LONG_HISTORY):
            self.latest = ClaudeTranscript(home).user("Hello")
        self.latest.user("The word okapi is known")
        os.utime(self.latest.path, (2**32, 2**32))
        self.open_in_claude = home.path / ".claude/sessions"
        self.open_in_codex = home.path / ".codex/thread-writer-locks"
        for folder in (self.open_in_claude, self.open_in_codex):
            folder.mkdir()
            os.utime(folder, (1, 1))
        for talk in self.old.values():
            os.utime(talk.path.parent, (1, 1))  # a folder that has just changed would be swept
        with self.context() as ctx:
            update_index.run(ctx)
        self.files_checked = []
        real = find_transcripts._file
        monkeypatch.setattr(find_transcripts, "_file", lambda *args: self.files_checked.append(args) or real(*args))

    def context(self):
        def clock():
            return wall_clock() + self.minutes_later * MINUTE

        return open_context(self.home.env, self.home.cwd, Actor("person", "cli"), clock=clock)

    def finds(self, talk, word="okapi", **filters):
        self.files_checked.clear()
        with self.context() as ctx:
            hits, remarks = search_index.search(ctx, word, search_index.SearchFilters(**filters), 20)
        assert remarks == []
        return talk.id in [hit.location.thread.session for hit in hits]

    def indexed_with(self, text):
        with index_database.reading(self.home.root) as db:
            found = [entries.get(db, entry_id) for entry_id in entries.ids_containing(db, text)]
            return {threads.get(db, entry.thread).session for entry in found}

    @property
    def was_quick(self):
        return len(self.files_checked) < check_for_news.LONG_HISTORY / 2


@pytest.fixture
def history(home, monkeypatch):
    return History(home, monkeypatch)


def test_a_quick_check_finds_new_conversations_and_subagents(history, home, monkeypatch):
    rows_read = []
    real = threads.by_ids
    monkeypatch.setattr(threads, "by_ids", lambda db, ids: rows_read.extend(ids) or real(db, ids))
    assert history.finds(history.latest) and history.was_quick
    assert len(rows_read) == 1

    for kind in (ClaudeTranscript, CodexTranscript):
        new = kind(home).user("Hello")
        assert not history.finds(new)
        assert history.finds(new.user("An okapi")) and history.was_quick
        parent = kind(home).user("Hello")
        subagent = parent.subagent().assistant("Hello")
        assert not history.finds(parent)
        subagent.assistant("An okapi")
        assert history.finds(parent) and history.was_quick
    assert history.finds(history.old["gemini"].user("An okapi")) and history.was_quick

    in_new_folder = ClaudeTranscript(home, home.cwd / "src").user("An okapi")
    assert history.finds(in_new_folder)


def test_an_old_conversation_is_found_once_its_client_has_opened_it(history):
    claude, codex = history.old["claude"], history.old["codex"]
    process = history.open_in_claude / "1.json"
    process.write_text(json.dumps({"sessionId": history.latest.id}))
    assert not history.finds(claude)

    process.write_text(json.dumps({"sessionId": claude.id}))  # as /resume does
    assert not history.finds(claude)
    claude.subagent().assistant("An okapi")
    assert history.finds(claude) and history.was_quick

    lock = history.open_in_codex / f"{codex.id}.lock"
    lock.touch()
    codex.user("An okapi")
    lock.unlink()
    assert history.finds(codex) and history.was_quick


def test_a_sweep_covers_what_the_search_could_show_and_leaves_the_rest_to_a_wider_one(history, home, tmp_path):
    (blog := tmp_path / "blog").mkdir()
    elsewhere = ClaudeTranscript(home, blog).user("Hello")
    silent = CodexTranscript(home)
    silent.raw(b"\n")
    here = history.old["codex"]
    for talk in (elsewhere, silent):
        os.utime(talk.path, (1, 1))
        os.utime(talk.path.parent, (1, 1))
    home.json("index")

    for talk in (here, elsewhere, silent):
        talk.user("An okapi")
    os.utime(history.open_in_codex)  # they were opened and closed again

    assert history.finds(here)
    assert history.was_quick and history.finds(silent)
    assert elsewhere.id not in history.indexed_with("An okapi")
    assert history.finds(elsewhere, everywhere=True) and history.was_quick


@pytest.mark.parametrize("is_open", [True, False])
def test_a_sweep_covers_a_subagent_whose_parent_is_in_another_project(history, home, tmp_path, is_open):
    (blog := tmp_path / "blog").mkdir()
    parent = ClaudeTranscript(home, blog).user("Hello")
    subagent = parent.subagent()
    subagent.cwd = str(home.cwd)
    if not is_open:
        subagent.assistant("Hello")
    for path in (*parent.path.parent.rglob("*"), parent.path.parent):
        os.utime(path, (1, 1))
    home.json("index")

    subagent.assistant("An okapi")
    if is_open:
        (history.open_in_claude / "1.json").write_text(json.dumps({"sessionId": parent.id}))
    else:
        parent.user("Thanks")
        os.utime(history.open_in_claude)

    assert history.finds(parent) and history.was_quick


def test_an_old_conversation_is_found_after_its_file_was_replaced(history):
    talk = history.old["claude"]
    path = talk.path
    talk.path = Path(shutil.copy(path, path.with_name(".arriving")))  # as a program that syncs folders does
    talk.user("An okapi")
    os.utime(talk.path, (2, 2))
    talk.path.replace(path)

    assert history.finds(talk) and history.was_quick


def test_what_no_client_shows_is_caught_up_by_a_search_alone(history):
    claude, codex = history.old["claude"], history.old["codex"]

    assert history.finds(claude.user("A new word, quagga"), "hello quagga") and history.was_quick

    assert not history.finds(codex.user("An okapi"))
    history.minutes_later = 60
    assert history.finds(codex)

    history.open_in_claude.rmdir()  # as with an older client
    assert not history.finds(claude)
    os.utime(claude.path, (1, 1))
    history.minutes_later = 65
    assert history.finds(claude.user("An okapi")) and not history.was_quick


def test_an_archived_conversation_keeps_its_place(history, home):
    talk = CodexTranscript(home).user("An okapi")
    assert history.finds(talk)

    (archive := home.path / ".codex/archived_sessions").mkdir()
    talk.path = talk.path.rename(archive / talk.path.name)

    assert history.finds(talk) and not history.was_quick
    assert home.entries(talk.id) == [("user", "An okapi")]


def test_an_index_of_the_first_format_is_read_as_it_is_and_migrated_by_the_next_writer(home):
    talk = ClaudeTranscript(home).user("An okapi")
    home.json("index")
    with closing(sqlite3.connect(home.root / index_database.FILE)) as db:
        for (trigger,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {trigger}")
        db.executescript("DROP INDEX threads_by_place; DROP INDEX bookmarks_gone")
        db.executescript("DROP TABLE thread_groups; PRAGMA user_version = 1")
        assert home.found("okapi") == [talk.id]
        assert "damaged" not in home.lore("doctor").stdout
        assert db.execute("PRAGMA user_version").fetchone() == (1,)

        talk.user("A zebra")

        assert home.found("okapi zebra") == [talk.id]
        assert db.execute("PRAGMA user_version").fetchone() == (index_database.VERSION,)
        assert [group.entry_count for group in thread_sets.groups(db)] == [2]


def test_the_totals_of_the_groups_follow_the_threads(tmp_path):
    def totals():
        return [(group.sample.project, group.entry_count, group.main_count) for group in thread_sets.groups(db)]

    with index_database.writing(tmp_path) as db:
        main = threads.create(db, Thread("claude", "s1", "", "shop", "", "", size=3))
        subagent = threads.create(db, Thread("claude", "s1", "a1", "shop", "", "", size=4))
        other = threads.create(db, Thread("claude", "s2", "", "blog", "", "", size=1))
        threads.update(db, main._replace(size=5))
        assert totals() == [("blog", 1, 1), ("shop", 9, 1)]

        threads.move_project(db, "shop", "blog")
        assert totals() == [("blog", 10, 2)]

        threads.delete(db, [main.id, other.id])
        assert totals() == [("blog", 4, 0)]
        threads.delete(db, [subagent.id])
        assert totals() == []


@pytest.mark.parametrize("match", ['"okapi"', '"okapi" OR "zebra"', '"an okapi"', '"oka"*'])
def test_seeking_a_few_threads_finds_the_same_postings_as_reading_all(home, match):
    for _ in range(4):
        ClaudeTranscript(home).user("An okapi").assistant("A zebra").assistant("The okapi")
    home.json("index")

    with index_database.reading(home.root) as db:
        for wanted in (PostingFilter({4, 2}), PostingFilter({4, 1, 2}), PostingFilter({2, 3}, ["user"], since=1)):
            by_reading_all = postings.find(db, match, wanted)
            assert by_reading_all and postings.find(db, match, wanted, total=10**9) == by_reading_all
