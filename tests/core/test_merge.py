"""The table of concurrent writes in protocol/README.md, row by row."""

import pytest

from lore.core.store import facts_query
from lore.core.write import erase, receive
from lore.errors import InvalidValue, MatchNotFound
from lore.sync import repair_log, sync_status
from tests.support.machines import sync

MAIN, RELEASE, TAG = "Deploy from main", "Deploy from release", "Deploy from a tag"


@pytest.fixture
def shared(laptop, desktop):
    laptop.add(MAIN)
    sync(laptop, desktop)


def settled(*machines):
    sync(*machines)
    assert all((each.facts(), each.pending()) == (machines[0].facts(), machines[0].pending()) for each in machines)
    return machines[0].facts(), machines[0].reasons()


@pytest.mark.parametrize(("decision", "outcome"), [("approve", RELEASE), ("reject", TAG)])
def test_of_two_edits_the_later_is_in_force_until_a_person_decides(shared, laptop, desktop, decision, outcome):
    laptop.replace(MAIN, RELEASE)
    desktop.now += 1000
    desktop.replace(MAIN, TAG)
    assert settled(laptop, desktop) == ([TAG], ["conflict"])

    getattr(laptop, decision)(laptop.pending()[0].id)

    assert settled(laptop, desktop) == ([outcome], [])


def test_two_edits_in_the_same_millisecond_have_the_same_winner_everywhere(shared, laptop, desktop):
    for each, text in ((laptop, RELEASE), (desktop, TAG)):
        each.now = 1_900_000_000_000
        each.replace(MAIN, text)

    assert laptop.ops()[-1].frame.at == desktop.ops()[-1].frame.at
    assert settled(laptop, desktop)[1] == ["conflict"]


def test_an_edit_against_a_removal_shows_nothing_until_a_person_decides(shared, laptop, desktop):
    laptop.remove(MAIN)
    desktop.replace(MAIN, TAG)
    assert settled(laptop, desktop) == ([], ["conflict"])

    laptop.approve(laptop.pending()[0].id)

    assert settled(laptop, desktop) == ([TAG], [])


def test_an_edit_beats_what_it_saw_although_its_clock_is_a_day_behind(shared, laptop, desktop):
    desktop.now -= 86_400_000
    desktop.replace(MAIN, TAG)

    assert settled(laptop, desktop) == ([TAG], [])
    assert [op.frame.at for op in laptop.ops()] == sorted(op.frame.at for op in laptop.ops())


def test_the_same_fact_added_twice_shows_once_and_one_removal_covers_both(laptop, desktop):
    laptop.add(MAIN)
    desktop.add(MAIN)
    assert settled(laptop, desktop) == ([MAIN], [])

    desktop.remove(MAIN)

    assert settled(laptop, desktop) == ([], [])


@pytest.mark.parametrize("labels", [{"topic": "deploy"}, {"scope": "filemap", "path": "ship.sh"}])
def test_one_topic_or_path_added_twice_is_a_conflict(laptop, desktop, labels):
    laptop.add(MAIN, **labels)
    desktop.add(TAG, **labels)

    assert settled(laptop, desktop)[1] == ["conflict"]


@pytest.mark.parametrize(("decision", "facts"), [("approve", [MAIN]), ("reject", [])])
def test_the_same_decision_on_both_machines_is_one_result(laptop, desktop, decision, facts):
    proposal = laptop.propose(MAIN).id
    sync(laptop, desktop)
    for each in (laptop, desktop):
        getattr(each, decision)(proposal)

    assert settled(laptop, desktop) == (facts, [])


@pytest.mark.parametrize(("decision", "outcome"), [("approve", TAG), ("reject", MAIN)])
def test_an_approval_against_a_rejection_is_disputed(shared, laptop, desktop, decision, outcome):
    proposal = laptop.as_agent(laptop.replace, MAIN, TAG).id
    sync(laptop, desktop)
    laptop.approve(proposal)
    desktop.reject(proposal)
    assert settled(laptop, desktop) == ([TAG], ["conflict"])
    assert laptop.pending()[0].disputed

    getattr(desktop, decision)(desktop.pending()[0].id)

    assert settled(laptop, desktop) == ([outcome], [])


def test_undoing_a_disputed_swap_brings_back_what_was_given_up(shared, laptop, desktop):
    proposal = laptop.propose(TAG).id
    sync(laptop, desktop)
    laptop.approve(proposal, swap=[laptop.ops()[0].item.key])
    desktop.reject(proposal)
    sync(laptop, desktop)

    desktop.reject(desktop.pending()[0].id)

    assert settled(laptop, desktop) == ([MAIN], [])


def test_a_conflict_cannot_be_settled_unseen(shared, laptop, desktop, machine):
    third = machine("third")
    sync(laptop, third)
    for each, text in ((laptop, RELEASE), (desktop, TAG), (third, "Never deploy")):
        each.replace(MAIN, text)
    sync(laptop, desktop)
    seen = laptop.pending()[0].id
    sync(laptop, desktop, third)

    with pytest.raises(MatchNotFound):
        laptop.approve(seen)
    with pytest.raises(InvalidValue, match="--pick"):
        laptop.approve(laptop.pending()[0].id)
    laptop.replace(laptop.facts()[0], "Deploy on Fridays")
    assert len(laptop.pending()[0].choices) == 2


def test_two_different_resolutions_make_a_new_conflict(shared, laptop, desktop):
    laptop.replace(MAIN, RELEASE)
    desktop.replace(MAIN, TAG)
    sync(laptop, desktop)
    first = laptop.pending()[0].id
    laptop.approve(first)
    desktop.reject(first)

    assert settled(laptop, desktop)[1] == ["conflict"]
    assert laptop.pending()[0].id != first


def test_a_rejection_holds_on_another_machine_whichever_came_first(laptop, desktop):
    desktop.propose("deploy from MAIN!")
    laptop.reject(laptop.propose(MAIN).id)

    assert settled(laptop, desktop) == ([], [])
    assert desktop.propose("Deploy, from main.").status == "rejected"


def test_a_proposal_made_on_two_machines_is_reviewed_once_and_never_comes_back(laptop, desktop):
    laptop.propose(MAIN)
    desktop.propose(MAIN)
    assert settled(laptop, desktop) == ([], ["proposed"])

    laptop.approve(laptop.pending()[0].id)
    laptop.remove(MAIN)

    assert settled(laptop, desktop) == ([], [])


def test_a_merge_over_the_cap_waits_and_can_be_swapped_in(machine):
    laptop, desktop = machine("laptop", memory_cap=30), machine("desktop", memory_cap=30)
    first = laptop.add(MAIN)
    desktop.now += 1000
    desktop.add(TAG)
    assert settled(laptop, desktop) == ([MAIN], ["over_cap"])

    desktop.approve(desktop.pending()[0].id, swap=[first.id])

    assert settled(laptop, desktop) == ([TAG], [])


def test_an_op_waits_for_a_missing_one_and_applies_once_that_is_skipped(laptop, desktop):
    for text in (MAIN, RELEASE, TAG):
        laptop.add(text)
    first, lost, last = laptop.ops()
    receive.accept_trusted(desktop.ctx.store.journal(), [last, first])
    assert (desktop.facts(), sync_status.status(desktop.ctx).missing) == ([MAIN], [lost.id])

    repair_log.skip_gaps(desktop.ctx, apply=True)
    assert desktop.facts() == [MAIN, TAG]

    assert settled(laptop, desktop) == ([MAIN, RELEASE, TAG], [])


@pytest.mark.usefixtures("sweep")
def test_a_long_quarantine_is_released_whole(machine):
    laptop, desktop = machine("laptop"), machine("desktop")
    laptop.ctx.store.journal().db.execute("PRAGMA synchronous = OFF")
    for number in range(1100):
        laptop.add(f"Build number {number}", topic="build")

    receive.accept_trusted(desktop.ctx.store.journal(), reversed(laptop.ops()))

    assert (desktop.facts(), sync_status.count_quarantined(desktop.ctx)) == (["Build number 1099"], 0)


def _erase(machine, text):
    journal = machine.ctx.store.journal()
    (item,) = {
        fact.item
        for fact in facts_query.in_group(journal.db, machine.ctx.scopes.cap_groups()["project"])
        if fact.text == text
    }
    with journal.transaction():
        erase.erase_item(journal, item)


def test_an_erased_text_is_in_no_file_on_any_machine_and_an_old_bundle_cannot_bring_it_back(laptop, desktop):
    laptop.approve(laptop.propose("The door code is zebra-canyon").id)
    laptop.replace("door code", MAIN)
    laptop.add(TAG)
    sync(laptop, desktop)
    old = laptop.export("old.lore")
    assert b"zebra-canyon" in desktop.bytes_on_disk()

    _erase(laptop, MAIN)
    sync(laptop, desktop)
    desktop.take(old)

    assert settled(laptop, desktop) == ([TAG], [])
    assert b"zebra-canyon" not in laptop.bytes_on_disk() + desktop.bytes_on_disk()


def test_a_version_that_the_eraser_never_held_is_a_conflict_and_rejecting_erases_it(shared, laptop, desktop):
    desktop.replace(MAIN, "The door code is zebra-canyon")
    _erase(laptop, MAIN)
    assert settled(laptop, desktop) == ([], ["conflict"])

    laptop.reject(laptop.pending()[0].id)

    assert settled(laptop, desktop) == ([], [])
    assert b"zebra-canyon" not in laptop.bytes_on_disk() + desktop.bytes_on_disk()


@pytest.mark.usefixtures("sweep")
def test_a_history_too_long_for_one_op_is_erased_by_several(laptop):
    laptop.ctx.store.journal().db.execute("PRAGMA synchronous = OFF")
    for number in range(1100):
        laptop.add(f"zebra {number}", topic="build")

    _erase(laptop, "zebra 1099")

    assert [op.frame.verb for op in laptop.ops()] == ["erase", "erase"]
    assert repair_log.verify(laptop.ctx).ok and b"zebra" not in laptop.bytes_on_disk()
