"""Forgetting much takes many short transactions, and others go on writing between them."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from lore.admin.open_context import open_context
from lore.base import sqlite, turns
from lore.base.clocks import DAY
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.core.model.ops import ZERO_KEY, Cite
from lore.core.store import erase_lock, log
from lore.core.store.erased_and_forgotten import ErasedAndForgotten
from lore.core.write import receive, write_beliefs
from lore.erasing import erase_secret, forget_conversations, forget_learned, in_index
from lore.errors import Locked
from lore.history.db import index_database, purge_index, threads
from lore.history.indexing import index_news, update_index
from tests.support.transcripts import ClaudeTranscript

SESSION = "a-long-conversation"


def opened(home):
    return open_context(home.env, home.cwd, Actor("person", "cli"))


def learn(ctx, count):
    journal = ctx.store.journal()
    with journal.transaction():
        for number in range(count):
            claim = f"The quokka-7731 service has shard {number}"
            cite = Cite(ZERO_KEY, "tool", ctx.clock(), claim, "output", "claude", SESSION, f"{number:016x}")
            write_beliefs.hold(journal, ctx.scopes.belief_scopes()[0], BeliefDraft(claim).to_claim(), [cite], ctx.actor)


def forget(ctx, session=SESSION):
    plan = forget_conversations.plan(ctx, [session], None, index_news.ignore_progress)
    forget_conversations.forget(ctx, plan, index_news.ignore_progress)


def erase(ctx):
    erase_secret.run(ctx, "quokka-7731", apply=True)


def most_in_one_transaction(statements, start):
    """Count different statements only, since SQLite reports one again for each trigger."""
    transactions = "\n".join(statements).split("BEGIN IMMEDIATE")
    return max(len({line for line in text.splitlines() if line.startswith(start)}) for text in transactions)


@pytest.mark.parametrize("destroy", [forget, erase])
def test_no_transaction_grows_with_what_is_destroyed_and_one_purge_follows(home, monkeypatch, destroy):
    monkeypatch.setattr(turns, "MAX_STEPS", 10)
    statements = []
    with opened(home) as ctx:
        learn(ctx, 30)
        ctx.store.db().set_trace_callback(statements.append)
        destroy(ctx)
        assert not ctx.store.db().execute("SELECT * FROM beliefs").fetchall()

    assert 0 < most_in_one_transaction(statements, "DELETE FROM ops ") <= 20  # a belief and its quote are one step
    assert statements.count("VACUUM") == 1
    assert b"quokka" not in home.bytes_on_disk()


def test_erasures_from_another_machine_take_turns_too(home, monkeypatch, tmp_path):
    monkeypatch.setattr(turns, "MAX_STEPS", 10)
    statements = []
    with opened(home) as ctx:
        learn(ctx, 30)
        before = log.last_seq(ctx.store.db())
    shutil.copytree(home.root, tmp_path / "before")
    with opened(home) as ctx:
        forget(ctx)
        erasures = list(log.all_ops(ctx.store.db(), skip_damaged=False, after=before))
    shutil.rmtree(home.root)
    shutil.move(tmp_path / "before", home.root)

    with opened(home) as ctx:
        ctx.store.db().set_trace_callback(statements.append)
        assert receive.accept_trusted(ctx.store.journal(), erasures) == len(erasures)
        assert list(log.all_ops(ctx.store.db(), skip_damaged=False)) == erasures

    assert 0 < most_in_one_transaction(statements, "DELETE FROM ops ") <= 10
    assert statements.count("VACUUM") == 1
    assert b"quokka" not in home.bytes_on_disk()


def test_expired_conversations_leave_the_index_in_turns(home, monkeypatch):
    for number in range(3):
        ClaudeTranscript(home).user(f"Where is quokka {number}?")
    home.json("index")
    home.json("config", "set", "index_retention_days", "1")
    monkeypatch.setattr(turns, "MAX_STEPS", 1)
    seen_by_others = []
    expire_one = threads.expire_one

    def look_and_expire(*arguments):
        with index_database.reading(home.root) as index:
            seen_by_others.append(len(threads.without_documents(index)))
        expire_one(*arguments)

    monkeypatch.setattr(threads, "expire_one", look_and_expire)
    with opened(home) as ctx:
        later = ctx.clock() + 2 * DAY
        monkeypatch.setattr(ctx, "clock", lambda: later)
        update_index.run(ctx)

    assert seen_by_others == [3, 2, 1]
    assert b"quokka" not in home.bytes_on_disk()


@pytest.mark.parametrize("module, step", [(forget_learned, "forget"), (in_index, "purge_now")])
def test_an_interrupted_forget_can_be_given_again(home, monkeypatch, module, step):
    talk = ClaudeTranscript(home).user("Where is the quokka?")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(module, step, interrupt)
    with opened(home) as ctx, pytest.raises(KeyboardInterrupt):
        forget(ctx, talk.id)
    assert b"quokka" in home.bytes_on_disk()

    home.json("forget", talk.id, "--yes")

    assert b"quokka" not in home.bytes_on_disk()


def test_forget_does_not_claim_success_while_a_reader_keeps_the_text_in_the_file(home):
    with opened(home) as ctx:
        learn(ctx, 1)
        ctx.store.db().execute("PRAGMA busy_timeout = 10")
        with closing(sqlite3.connect(home.root / "lore.db")) as reader, pytest.raises(Locked, match="not yet out"):
            reader.executescript("BEGIN; SELECT count(*) FROM ops")
            forget(ctx)

        forget(ctx)

    assert b"quokka" not in home.bytes_on_disk()


def test_a_proposal_leaves_the_work_to_the_process_that_is_forgetting(home):
    with opened(home) as ctx:
        learn(ctx, 1)
        with erase_lock.acquire(home.root):
            ErasedAndForgotten(home.root).add_conversations([("claude", SESSION)])
            sqlite.set_meta(ctx.store.db(), log.PURGE_DUE, "1")
            home.propose("Deploy from main")
            assert ctx.store.db().execute("SELECT * FROM beliefs").fetchall()
            assert sqlite.get_meta(ctx.store.db(), log.PURGE_DUE) == "1"

    assert home.proposed() == ["Deploy from main"]  # and with the lock free, this command finishes the work
    assert b"quokka" not in home.bytes_on_disk()


def test_what_is_indexed_or_deleted_during_a_purge_is_not_missed(home, monkeypatch):
    early = ClaudeTranscript(home).user("Where is the okapi?")
    doomed = ClaudeTranscript(home).user("Where is the quokka?")
    home.json("index")
    with index_database.writing(home.root) as index:
        sqlite.set_meta(index, index_database.PURGE_DUE, "1")
    fill_new_words = purge_index._fill_new_words

    def fill_and_let_others_write(*arguments):
        fill_new_words(*arguments)
        early.user("And the wombat?")
        assert home.found("wombat") == [early.id]
        with index_database.writing(home.root) as index:
            threads.delete(index, [thread.id for thread in threads.of_conversation(index, ("claude", doomed.id))])

    monkeypatch.setattr(purge_index, "_fill_new_words", fill_and_let_others_write)
    assert purge_index.run(home.root, 1, lambda: None)

    assert home.found("wombat") == home.found("okapi") == [early.id]
    home.json("index")
    assert b"quokka" not in home.bytes_on_disk()


def test_vectors_are_pruned_only_once_a_later_deletion_would_leave_the_purge_due(home):
    ClaudeTranscript(home).user("Where is the quokka?")
    home.json("index")

    def note_deletion():
        with index_database.writing(home.root) as index:
            sqlite.set_meta(index, index_database.PURGE_DUE, "1")

    note_deletion()
    assert purge_index.run(home.root, 1, prune_vectors=note_deletion)

    with index_database.reading(home.root) as index:
        assert sqlite.get_meta(index, index_database.PURGE_DUE)
