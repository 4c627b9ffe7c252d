"""A write changes the facts that it names, and no others."""

import pytest

from lore.core.find_by_name import FactSelector
from lore.core.model.ops import Value
from lore.core.write.changes import Change
from lore.errors import InvalidValue, MatchNotFound, Stale
from lore.memory import edit_facts, history_and_undo


def undo(machine, **selector):
    history_and_undo.undo(machine.ctx, FactSelector(**selector))
    return machine.facts()


def move(machine, match, to):
    return edit_facts.move(machine.ctx, FactSelector("project", match=match), to_scope=to)[-1]


def test_undoing_an_edit_that_made_a_twin_keeps_the_twin(laptop):
    laptop.add("Use npm")
    laptop.add("Use pnpm")
    laptop.replace("Use npm", "Use pnpm")

    assert undo(laptop) == ["Use npm", "Use pnpm"]


def test_undo_by_id_takes_back_a_whole_move_and_a_later_undo_goes_on_from_there(laptop):
    laptop.add("Be brief")
    laptop.add("Use tabs")
    moved = move(laptop, "tabs", "user")

    assert undo(laptop, id=moved.id) == laptop.facts("project") == ["Be brief", "Use tabs"]
    assert undo(laptop) == ["Be brief"]


def test_undo_by_id_walks_back_through_one_facts_history(laptop):
    fact = [laptop.add(text, topic="node").id for text in ("Node 18", "Node 20", "Node 22")][-1]

    assert [undo(laptop, id=fact) for _ in range(3)] == [["Node 20"], ["Node 18"], []]
    with pytest.raises(MatchNotFound):
        undo(laptop, id=fact)


def test_a_move_onto_a_taken_topic_is_refused_and_so_is_an_edit(laptop):
    laptop.add("Default to SQLite", "user", topic="db")
    laptop.add("Use Postgres", topic="db")
    laptop.add("Use Redis")

    with pytest.raises(InvalidValue, match="Default to SQLite"):
        move(laptop, "Postgres", "user")
    with pytest.raises(InvalidValue, match="Use Postgres"):
        laptop.replace("Redis", "Use Redis", topic="db")
    assert laptop.facts() == ["Default to SQLite", "Use Postgres", "Use Redis"]


def test_neither_an_approval_nor_an_undo_puts_two_facts_under_one_topic(laptop):
    laptop.add("Use Postgres")
    proposal = laptop.propose("Use MySQL", topic="db").id
    laptop.replace("Postgres", "Use Postgres 16", topic="db")

    with pytest.raises(InvalidValue, match="Postgres 16"):
        laptop.approve(proposal)
    laptop.remove("Postgres")
    laptop.approve(proposal)
    with pytest.raises(InvalidValue, match="MySQL"):
        undo(laptop, match="Postgres 16")
    assert laptop.facts() == ["Use MySQL"]


def test_a_move_leaves_the_same_text_at_its_destination_as_it_is(laptop):
    laptop.add("Freeze deploys", "user")
    laptop.add("Freeze deploys", expires=laptop.now + 100)
    move(laptop, "Freeze", "user")
    laptop.now += 1000

    assert laptop.facts() == ["Freeze deploys"]


def test_a_new_text_does_not_take_on_an_expiry_that_was_not_meant_for_it(laptop):
    laptop.add("Freeze until Monday", expires=laptop.now + 100)
    laptop.add("Use the test database", topic="db", expires=laptop.now + 5000)
    laptop.now += 1000

    laptop.replace("Freeze", "No freeze")
    laptop.add("Use Postgres", topic="db")
    laptop.now += 10_000

    assert laptop.facts() == ["No freeze", "Use Postgres"]


def test_a_proposal_past_its_expiry_is_stale_and_clearing_it_does_not_ban_its_text(laptop):
    proposal = laptop.propose("Code freeze", expires=laptop.now + 100).id
    laptop.now += 1000

    with pytest.raises(Stale):
        laptop.approve(proposal)
    laptop.reject(proposal)

    assert laptop.propose("Code freeze").status == "staged"
    assert laptop.reasons() == ["proposed"]


def test_a_project_can_read_more_links_than_sqlite_has_union_terms(laptop):
    laptop.add("Use pnpm")
    links = laptop.ctx.scopes.cap_groups()["links"]
    laptop.ctx.store.writer().submit(
        lambda: [Change(links, Value(f"p{number}")) for number in range(501)], laptop.ctx.actor
    )

    assert (laptop.facts(), laptop.pending()) == (["Use pnpm"], [])
