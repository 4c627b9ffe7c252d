"""Forgetting much takes many short transactions, and others go on writing between them."""

import pytest

from lore.admin.open_context import open_context
from lore.base import sqlite, turns
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.core.model.ops import ZERO_KEY, Cite
from lore.core.store import erase_lock, log
from lore.core.store.erased_and_forgotten import ErasedAndForgotten
from lore.core.write import write_beliefs
from lore.erasing import erase_secret, forget_conversations
from lore.history.db import index_database, purge_index, threads
from lore.history.indexing import update_index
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


def forget(ctx):
    plan = forget_conversations.plan(ctx, [SESSION], None, update_index.ignore_progress)
    forget_conversations.forget(ctx, plan, update_index.ignore_progress)


def erase(ctx):
    erase_secret.run(ctx, "quokka-7731", apply=True)


@pytest.mark.parametrize("destroy", [forget, erase])
def test_no_transaction_grows_with_what_is_destroyed_and_one_purge_follows(home, destroy):
    statements = []
    with opened(home) as ctx:
        learn(ctx, turns.MAX_STEPS + 20)
        ctx.store.db().set_trace_callback(statements.append)
        destroy(ctx)
        assert not ctx.store.db().execute("SELECT * FROM beliefs").fetchall()

    transactions = "\n".join(statements).split("BEGIN IMMEDIATE")
    deleted_beliefs = [transaction.count("DELETE FROM beliefs ") for transaction in transactions]
    assert 0 < max(deleted_beliefs) <= turns.MAX_STEPS
    assert statements.count("VACUUM") == 1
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
    assert purge_index.run(home.root, now=1)

    assert home.found("wombat") == home.found("okapi") == [early.id]
    home.json("index")
    assert b"quokka" not in home.bytes_on_disk()
