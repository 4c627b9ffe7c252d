"""What becomes of the cards that the release's weighted cues made."""

from lore.admin.open_context import open_context
from lore.base import sqlite
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.core.model.facts import FactDraft
from lore.core.model.ops import ZERO_KEY, Cite
from lore.core.store import learning_progress
from lore.core.write import write_beliefs
from lore.core.write.changes import Change
from tests.support.mock_api import card, cards

JUNK = "Don't change anything, just tell me."
KEPT = {
    "Never push to main.": "also, never push to main",
    "Never skip the hooks.": "From now on, never: … skip the hooks",
    "Work in the worktree.": "you edited the main checkout",  # a model's wording
}


def propose_as_the_release(home, text, quote, *, upgraded=False, session="s-1", at=0):
    by = Actor("job", "review", "claude", session)
    with open_context(home.env, home.cwd, by) as ctx, ctx.store.journal().transaction():
        space = ctx.scopes.resolve_group("project")
        claim = BeliefDraft(text, "rule").to_claim(stated=True, lasting=True)
        cite = Cite(ZERO_KEY, "user", at or ctx.clock(), quote, "user", "claude", session, "0" * 16)
        belief = write_beliefs.hold(ctx.store.journal(), space.scopes[0], claim, [cite], by).belief
        ctx.store.writer().stage(Change(space, FactDraft(text, "rule"), evidence=quote, belief=belief.key), by)
        if not upgraded:
            sqlite.set_meta(ctx.store.db(), learning_progress.UPGRADED, "")
    return belief.key


def test_those_that_would_not_be_made_now_are_withdrawn_and_not_rejected(home):
    for text, quote in KEPT.items():
        propose_as_the_release(home, text, quote)
    propose_as_the_release(home, JUNK, JUNK.lower())

    assert home.proposed() == sorted(KEPT)
    home.json("dream")
    assert home.proposed() == sorted(KEPT) and JUNK in home.lore("review", "--log").stdout

    home.propose(JUNK)
    assert JUNK in home.proposed()


def test_one_that_a_model_wrote_in_the_persons_words_stays(home):
    key = propose_as_the_release(home, JUNK, JUNK, upgraded=True)
    with open_context(home.env, home.cwd, Actor("job", "review")) as ctx:
        learning_progress.log_run(
            ctx.store.db(),
            learning_progress.LoggedRun(
                1, "review", "claude", "s-1", "claude", [learning_progress.RunNote("kept", JUNK, "", key[:8])]
            ),
        )

    home.json("dream")

    assert home.proposed() == [JUNK]


def test_so_is_one_whose_words_turn_out_to_be_the_clients(home, talk, worker):
    said = talk("Operation stopped by hook: Always commit first.", "Never push to main")
    for text in ("Always commit first.", "Never push to main."):
        propose_as_the_release(home, text, text, session=said.id, at=int(said.at.timestamp() * 1000) - 2000)

    worker()

    assert home.proposed() == ["Never push to main."]


def test_so_is_one_from_a_machine_that_is_not_upgraded_and_a_model_can_bring_it_back(home, talk, api):
    propose_as_the_release(home, JUNK, JUNK, upgraded=True)
    home.json("dream")
    assert home.proposed() == []

    talk(JUNK)
    api.page_replies = [cards(card(JUNK, JUNK))]
    home.json("backfill")
    home.json("dream")

    assert home.proposed() == [JUNK]
