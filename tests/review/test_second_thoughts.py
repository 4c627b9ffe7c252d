"""Approving a proposal for another scope, and taking back a rejection or the end of a conflict."""

import pytest

from lore.core.find_by_name import FactSelector
from lore.core.model.ops import Guard
from lore.errors import CapExceeded, InvalidValue, MatchNotFound, PersonRequired
from lore.memory import history_and_undo
from lore.review import undo_rejection
from tests.support import shop
from tests.support.homes import ATTENDED
from tests.support.machines import sync

GUARD = Guard("deny-command", "npm install")


@pytest.mark.parametrize(("scope", "elsewhere"), [("user", ["Use pnpm"]), ("machine", [])])
def test_a_proposal_keeps_its_paths_and_guards_and_is_settled_everywhere(laptop, desktop, scope, elsewhere):
    proposal = laptop.propose("Use npm or pnpm", paths=["web/**"], guards=[GUARD]).id
    desktop.propose("Use npm or pnpm", paths=["web/**"], guards=[GUARD])
    sync(laptop, desktop)

    result = laptop.approve(proposal, scope=scope, text="Use pnpm")
    sync(laptop, desktop)

    assert (result.value.paths, result.value.guards) == (("web/**",), (GUARD,))
    assert (laptop.facts(scope), laptop.facts("project"), desktop.facts()) == (["Use pnpm"], [], elsewhere)
    assert laptop.pending() == desktop.pending() == []


def test_the_cap_of_the_new_scope_counts_and_a_refusal_changes_nothing(laptop):
    laptop.configure(user_cap=30)
    old = laptop.add("Answer in English", "user").id
    proposal = laptop.propose("Answer in German").id

    with pytest.raises(CapExceeded) as refusal:
        laptop.approve(proposal, scope="user")
    assert f"--scope user --swap {old[:8]}" in refusal.value.hint and laptop.reasons() == ["proposed"]

    laptop.approve(proposal, scope="user", swap=[old])
    assert laptop.facts() == ["Answer in German"]
    history_and_undo.undo(laptop.ctx, FactSelector())
    assert laptop.facts() == ["Answer in English"]


def test_a_change_of_scope_replaces_nothing_unseen(laptop):
    laptop.add("Use pnpm", "user", topic="installer")
    twin = laptop.approve(laptop.propose("Use pnpm", guards=[GUARD]).id, scope="user")
    assert (twin.value.guards, twin.value.topic, laptop.facts()) == ((GUARD,), "installer", ["Use pnpm"])

    with pytest.raises(InvalidValue, match="The topic installer belongs to"):
        laptop.approve(laptop.propose("Use yarn", topic="installer").id, scope="user")
    laptop.add("Deploy from main")
    with pytest.raises(InvalidValue, match="does not propose a new fact"):
        laptop.approve(laptop.as_agent(laptop.replace, "Deploy", "Deploy from a tag").id, scope="user")


def test_a_rejection_on_two_machines_is_undone_on_both(laptop, desktop):
    proposal = laptop.propose("Use pnpm").id
    [before] = laptop.pending()
    sync(laptop, desktop)
    laptop.reject(proposal)
    desktop.reject(proposal)
    sync(laptop, desktop)
    with pytest.raises(PersonRequired):
        desktop.as_agent(undo_rejection.undo, desktop.ctx)

    undo_rejection.undo(desktop.ctx)
    undo_rejection.undo(laptop.ctx, [proposal])
    sync(laptop, desktop)

    [after] = laptop.pending()
    assert desktop.pending() == [after] and (after.at, after.origin) == (before.at, before.origin)
    with pytest.raises(MatchNotFound):
        undo_rejection.undo(laptop.ctx)
    desktop.approve(after.id)
    sync(laptop, desktop)
    assert (laptop.facts(), laptop.pending()) == (["Use pnpm"], [])


def test_no_card_comes_back_for_what_is_a_fact_by_now(laptop):
    laptop.reject(laptop.propose("Use pnpm").id)
    laptop.add("Use pnpm")

    [result] = undo_rejection.undo(laptop.ctx)

    assert (result.status, laptop.pending(), undo_rejection.rejections(laptop.ctx)) == ("unchanged", [], [])


def typed(home, prompt):
    return home.hook("UserPromptSubmit", prompt=prompt, env=ATTENDED)["reason"]


def test_a_learned_card_comes_back_with_its_belief_and_quotes(home):
    shop.learn(home, "Install with pnpm", [shop.cite(home, "pnpm please")])
    [card] = home.pending()
    home.json("reject", card["id"], "--reason", "Not here")
    [rejected] = home.json("pending", "--rejected")["rejected"]
    assert (rejected["id"], rejected["reason"], home.claims()) == (card["id"], "Not here", [])

    assert card["text"] in typed(home, "lore pending --rejected")
    assert "Back in the queue" in typed(home, "lore reject --undo")

    [again] = home.pending()
    assert (again["said"], home.claims()) == (card["said"], ["Install with pnpm"])
    assert "in user memory" in typed(home, f"lore approve {again['id']} --scope user")


def test_undoing_a_kept_version_gives_the_other_and_never_what_both_replaced(laptop, desktop):
    laptop.add("Deploy from main")
    sync(laptop, desktop)
    desktop.replace("Deploy", "Deploy from a tag")
    laptop.now = desktop.now + 1000
    laptop.replace("Deploy", "Deploy from release")
    sync(laptop, desktop)
    laptop.reject(laptop.pending()[0].id)

    history_and_undo.undo(laptop.ctx, FactSelector())

    assert laptop.facts() == ["Deploy from a tag"]


def test_an_import_comes_back_whole_and_does_not_propose_again_what_went_to_another_scope(home):
    (home.cwd / "AGENTS.md").write_text("- Always answer briefly.\n- Never push to main.\n")
    batch = home.json("import", "AGENTS.md")["id"]
    assert f"lore reject --undo --import {batch}" in home.lore("reject", "--import", batch).stderr
    home.json("reject", "--undo", "--import", batch)
    [brief] = [card["id"] for card in home.pending() if "briefly" in card["text"]]

    home.json("approve", brief, "--scope", "user")
    home.json("import", "AGENTS.md")

    assert home.proposed() == ["Never push to main."]


def test_undoing_the_last_rejection_passes_over_a_line_that_was_approved_for_another_scope(home):
    home.json("reject", home.propose("Use tabs"))
    (home.cwd / "AGENTS.md").write_text("- Always answer briefly.\n")
    home.json("import", "AGENTS.md")
    [card] = home.pending()
    home.json("approve", card["id"], "--scope", "user")

    home.json("reject", "--undo")

    assert home.proposed() == ["Use tabs"]
