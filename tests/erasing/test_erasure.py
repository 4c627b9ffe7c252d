"""An erasure takes the secret and nothing else, and the secret stays out."""

import hashlib
import json
from itertools import permutations

import pytest

from lore.beliefs import edit_beliefs, graph_view
from lore.core.find_by_name import FactSelector
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.core.model.conversations import ProjectFilter
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.model.ops import SECRET_NOTICES_ITEM, ZERO_KEY, Cite, Value
from lore.core.store import beliefs_query, erased_and_forgotten
from lore.core.write import receive, write_beliefs
from lore.erasing import erase_secret, forget_conversations
from lore.erasing.jobs import ForgetPlan
from lore.errors import InvalidValue, MatchNotFound
from lore.history.indexing import index_news
from lore.memory import history_and_undo
from lore.sync import repair_log, sync_remotes, verify_log
from lore.sync.exchange import SyncCounts
from tests.support.machines import sync

SECRET = "Quince-4711-tart"
LEAKY, BLANKED, CLEAN = f"Log in with {SECRET}", "Log in with [REDACTED]", "Log in through the vault"
TALK = ("claude", "session-0001")


@pytest.fixture
def shared(laptop, desktop):
    laptop.add(LEAKY)
    sync(laptop, desktop)


def erase(machine, secret=SECRET):
    return erase_secret.run(machine.ctx, secret, apply=True)


def settled(*machines):
    """Sync, check that all agree and that none has the secret, and return the facts and the pending texts."""
    while sync(*machines):
        pass
    for machine in machines:
        assert (machine.facts(), machine.pending()) == (machines[0].facts(), machines[0].pending())
        assert SECRET.lower().encode() not in machine.bytes_on_disk().lower()
        assert verify_log.verify(machine.ctx.store.journal()).ok
    return machines[0].facts(), [entry.text for entry in machines[0].pending()]


def propose_replacement(machine, text=CLEAN):
    return machine.as_agent(machine.replace, "Log in", text).id


def card(machine, text, quote, conversation=TALK):
    """Write what a review learns from a prompt: a stated belief with a quote."""
    cite = Cite(ZERO_KEY, "user", machine.now, quote, "user", *conversation, f"{machine.now:016x}")
    claim = BeliefDraft(text, "rule").to_claim(stated=True, lasting=True)
    with (journal := machine.ctx.store.journal()).transaction():
        return write_beliefs.hold(
            journal, machine.ctx.scopes.belief_scopes()[0], claim, [cite], Actor("job", "history")
        ).belief


def forget(machine):
    forget_conversations.forget(machine.ctx, ForgetPlan({TALK}, None, machine.now), index_news.ignore_progress)


def test_a_clean_replacement_that_the_eraser_was_one_sync_behind_is_the_fact(shared, laptop, desktop, tmp_path):
    for machine in (laptop, desktop):
        machine.configure(sync_url=tmp_path / "shelf")
        machine.sync()
    desktop.approve(propose_replacement(desktop))
    desktop.sync()
    laptop.now += 60_000

    found, _ = erase_secret.everywhere(laptop.ctx, SECRET, sync_remotes.no_progress)
    desktop.sync()

    assert laptop.facts() == desktop.facts() == [CLEAN]
    assert [(holder.op_count, holder.kept.text) for holder in found.affected_items] == [(2, CLEAN)]
    assert (laptop.sync(), desktop.sync()) == (SyncCounts(), SyncCounts())
    assert len(list(tmp_path.glob("shelf/*/*/*"))) == len(laptop.ids())
    assert settled(laptop, desktop) == ([CLEAN], [])


@pytest.mark.usefixtures("sweep")
def test_the_clean_replacement_wins_in_whatever_order_the_ops_arrive(shared, laptop, desktop, machine):
    before = laptop.ops()
    desktop.replace("Log in", CLEAN)
    erase(laptop)
    news = [op for op in laptop.ops() + desktop.ops() if op not in before and op.item != SECRET_NOTICES_ITEM]

    for number, order in enumerate(permutations(news)):
        reader = machine(f"reader{number}")
        for op in (*before, *order):
            receive.accept_trusted(reader.ctx.store.journal(), [op])
        assert (reader.facts(), reader.pending()) == ([CLEAN], [])
    assert len(news) == 4


@pytest.mark.parametrize(("decision", "outcome"), [("approve", CLEAN), ("reject", BLANKED)])
def test_a_proposal_made_meanwhile_loses_the_secret_and_can_still_be_decided(
    shared, laptop, desktop, decision, outcome
):
    propose_replacement(desktop)
    erase(laptop)
    assert settled(laptop, desktop) == ([BLANKED], [CLEAN])

    getattr(desktop, decision)(desktop.pending()[0].id)

    assert settled(laptop, desktop) == ([outcome], [])


def test_a_proposal_that_was_rejected_meanwhile_stays_rejected(shared, laptop, desktop):
    propose_replacement(desktop)
    sync(laptop, desktop)
    desktop.reject(desktop.pending()[0].id)
    erase(laptop)

    assert settled(laptop, desktop) == ([BLANKED], [])


def test_a_rejection_holds_against_the_blanked_text_and_keeps_no_hash_of_the_secret(laptop):
    laptop.reject(laptop.propose(LEAKY).id)

    erase(laptop)

    assert change_mark(Value(LEAKY)).encode() not in laptop.bytes_on_disk()
    assert laptop.propose(LEAKY).status == "rejected"


def test_a_removal_made_meanwhile_holds(shared, laptop, desktop):
    desktop.remove("Log in")
    erase(laptop)

    assert settled(laptop, desktop) == ([], [])


def test_the_clean_side_of_a_conflict_and_the_clean_history_stay(laptop, desktop):
    laptop.add("Log in by asking Ana")
    sync(laptop, desktop)
    desktop.replace("Log in", CLEAN)
    laptop.now += 1000
    laptop.replace("Log in", LEAKY)
    sync(laptop, desktop)

    erase(laptop)

    assert settled(laptop, desktop) == ([BLANKED], [CLEAN])
    texts = {event.value.text for event in history_and_undo.history(desktop.ctx, FactSelector(), 20) if event.value}
    assert texts == {"Log in by asking Ana", CLEAN, BLANKED}


def test_undo_does_not_remove_a_replacement_of_an_erased_version(shared, laptop, desktop):
    fact = desktop.replace("Log in", CLEAN)
    erase(laptop)
    settled(laptop, desktop)

    with pytest.raises(MatchNotFound):
        history_and_undo.undo(laptop.ctx, FactSelector(id=fact.id))


def test_two_machines_that_erase_two_secrets_of_one_fact_leave_one_fact(laptop, desktop):
    laptop.add(f"{LEAKY} or marmalade-0815")
    sync(laptop, desktop)
    erase(laptop)
    erase(desktop, "marmalade-0815")

    assert settled(laptop, desktop) == ([f"{BLANKED} or [REDACTED]"], [])


def test_what_another_machine_wrote_meanwhile_loses_it_there_before_it_is_sent(laptop, desktop):
    desktop.add(LEAKY)
    desktop.observe(f"The login is {SECRET.lower()}")
    kept = card(desktop, "Never commit the login", f"never commit {SECRET}")
    desktop.dream()
    erase(laptop)

    desktop.take(laptop.export())

    assert SECRET.encode() not in desktop.bytes_on_disk()
    assert settled(laptop, desktop) == ([BLANKED], ["Never commit the login"])
    assert laptop.beliefs() == ["Never commit the login"]
    assert [cite.quote for cite in beliefs_query.evidence(laptop.ctx.store.db(), kept)] == ["never commit [REDACTED]"]


def test_a_belief_that_was_merged_meanwhile_into_an_erased_one_is_active_again(laptop, desktop):
    leaky = laptop.observe(LEAKY)
    sync(laptop, desktop)
    clean = desktop.observe(CLEAN)
    with (journal := desktop.ctx.store.journal()).transaction():
        write_beliefs.set_status(journal, clean, "merged", Actor("job", "dream"), successor=leaky.key)
    erase(laptop)

    settled(laptop, desktop)

    assert laptop.beliefs() == desktop.beliefs() == [CLEAN]


def test_no_write_brings_it_back_on_any_machine(laptop, desktop):
    erase(laptop)
    sync(laptop, desktop)

    for machine in (laptop, desktop):
        added = machine.add(LEAKY, topic=SECRET, tags=[SECRET, "auth"])
        machine.propose(f"Also {SECRET}")
        belief = machine.observe(f"It is {SECRET.upper()}")
        edit_beliefs.add(machine.ctx, "project", BeliefDraft("Logins fail"), f"with {SECRET}")
        graph_view.link(machine.ctx, belief.key, "explains", f"file:{SECRET}.txt", remove=False)
        assert (added.value, belief.text) == (Value(BLANKED, tags=("auth",)), "It is [REDACTED]")
        assert "replaced with [REDACTED]" in added.note
        assert SECRET.lower().encode() not in machine.bytes_on_disk().lower()


def test_unverified_input_does_not_bring_it_back(laptop, machine):
    stranger = machine("stranger", sync_hmac_key="")
    stranger.add(LEAKY)
    stranger.add(CLEAN)
    erase(laptop)

    laptop.take(stranger.export(plain=True))

    assert settled(laptop) == ([], [CLEAN])


def test_a_machine_that_joins_after_the_key_changed_hears_of_it(laptop, machine):
    laptop.add(LEAKY)
    erase(laptop)
    key = "another passphrase that is long enough"
    laptop.configure(sync_hmac_key=key)
    late = machine("late", sync_hmac_key=key)

    sync(laptop, late)

    assert late.add(f"Again {SECRET}").text == "Again [REDACTED]"


def test_a_plain_bundle_has_nothing_that_tells_the_secret_and_no_gap(shared, laptop, desktop):
    erase(laptop)
    laptop.add(CLEAN)
    ((_, _, salt, digest),) = json.loads((laptop.ctx.root / erased_and_forgotten.FILE).read_text())["secrets"]

    plain = laptop.export(plain=True)
    desktop.take(plain)

    assert not any(part in plain.read_text() for part in (salt, digest, "secrets"))
    assert not any(salt.encode() in op.data for op in laptop.ops())
    assert desktop.facts() == [BLANKED, CLEAN] and repair_log.verify(desktop.ctx).ok


def test_what_the_release_erased_holds_for_the_log_and_the_other_machines_after_an_upgrade(shared, laptop, desktop):
    digest = hashlib.blake2b(f"salt{SECRET}".encode(), digest_size=16).hexdigest()
    saved = {"format": 1, "conversations": [], "projects": [], "secrets": [[SECRET[:2], len(SECRET), "salt", digest]]}
    laptop.close()
    (laptop.ctx.root / erased_and_forgotten.FILE).write_text(json.dumps(saved))

    assert laptop.facts() == [BLANKED]
    assert settled(laptop, desktop) == ([BLANKED], [])
    assert desktop.add(f"Again {SECRET}").text == "Again [REDACTED]"


def test_what_another_machine_made_of_a_forgotten_conversation_goes_too(laptop, desktop):
    card(laptop, "Never open that folder", "keep out of zanzibar")
    sync(laptop, desktop)
    desktop.dream()
    card(desktop, "Never list that folder", "do not list zanzibar")
    assert desktop.pending()
    forget(laptop)

    assert settled(laptop, desktop) == ([], [])
    for machine in (laptop, desktop):
        assert b"zanzibar" not in machine.bytes_on_disk() and machine.beliefs() == []
        with pytest.raises(InvalidValue, match="was forgotten"):
            card(machine, "Never open that folder", "keep out of zanzibar")


@pytest.mark.parametrize(("clock_error", "left"), [(0, ["Said after"]), (10**11, ["Said after", "Said before"])])
def test_a_forgotten_project_covers_what_arrives_late_unless_the_clock_was_ahead(laptop, desktop, clock_error, left):
    card(desktop, "Said before", "before")
    laptop.now = desktop.now + 1000
    plan = ForgetPlan(set(), ProjectFilter([laptop.ctx.scopes.location.project]), laptop.now + clock_error)
    forget_conversations.forget(laptop.ctx, plan, index_news.ignore_progress)
    desktop.now += 5000
    card(desktop, "Said after", "after", ("claude", "session-0002"))

    settled(laptop, desktop)

    assert laptop.beliefs() == desktop.beliefs() == left


def test_forgetting_takes_the_quote_and_leaves_a_fact_that_was_approved_meanwhile(laptop, desktop):
    card(laptop, "Never open that folder", "keep out of zanzibar")
    laptop.dream()
    sync(laptop, desktop)
    desktop.approve(desktop.pending()[0].id)
    forget(laptop)

    assert settled(laptop, desktop) == (["Never open that folder"], [])
    assert b"zanzibar" not in laptop.bytes_on_disk() + desktop.bytes_on_disk()
