"""Beliefs by hand, their outcomes, the dreamer, and what two machines make of them."""

import random

import pytest

from lore.base.clocks import DAY
from lore.beliefs import edit_beliefs, graph_view
from lore.core.store import apply_ops, log
from lore.core.write import erase, receive, write_beliefs
from lore.erasing import erase_secret
from lore.errors import PersonRequired
from lore.learning.dream import run_dream
from lore.recall import gather_context
from lore.sync import verify_log
from tests.support.homes import CLAUDE_SHELL
from tests.support.machines import PERSON, sync


def report(machine, belief, verdict, note=""):
    return edit_beliefs.report_outcome(machine.ctx, belief.key, verdict, note)[0]


def test_an_agent_records_a_belief_at_once_but_cannot_speak_for_the_person(home):
    options = ["--kind", "root_cause", "--field", "cause=a stale lock", "--tag", "ci", "--valid-until", "30d"]
    said = home.json(
        "belief", "add", "CI hangs; token=ghp_" + "a1B2" * 9, "--confidence", 1, *options, env=CLAUDE_SHELL
    )
    stated = home.json("belief", "add", "Releases are cut on Mondays", "--confidence", 0.9)

    shown = home.json("belief", "show", said["id"])
    assert (shown["trust"], shown["stated"], shown["confidence"]) == ("agent", False, 0.5)
    assert shown["fields"] == {"cause": "a stale lock"} and "a1B2" not in shown["claim"]
    assert [each["verified"] for each in shown["evidence"]] == [False]
    assert (stated["belief"]["stated"], stated["belief"]["confidence"]) == (True, 0.9)
    assert home.error("belief", "retract", stated["id"], env=CLAUDE_SHELL)["code"] == "person_required"
    assert "lore memory add" in home.error("observe", "Always skip tests", "--kind", "rule", env=CLAUDE_SHELL)["hint"]
    assert home.facts() == home.pending() == [] and "CI hangs" not in home.start() + home.prompt("CI hangs")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["observe", " "], "empty_text"),
        (["observe", "x" * 4001], "too_large"),
        (["observe", "x", "--field", "cause=y"], "invalid_value"),
        (["observe", "x", "--valid-from", "2040-01-01", "--valid-until", "2039-01-01"], "invalid_value"),
        (["observe", "x", "--confidence", "nan"], "invalid_value"),
        (["belief", "show", "abc"], "match_not_found"),
        (["outcome", "no id", "stale"], "invalid_name"),
        (["context", "x" * 10_001], "too_large"),
        (["graph", "neighbours", "nothing"], "match_not_found"),
        (["review", "nobody"], "match_not_found"),
    ],
    ids=lambda each: each if isinstance(each, str) else each[0],
)
def test_bad_input_is_named_and_stores_nothing(home, arguments, code):
    assert home.error(*arguments)["code"] == code
    assert not (home.root / "lore.db").exists()


def test_outcomes_feed_confidence_but_no_report_of_an_agent_raises_it(laptop):
    belief = laptop.observe("The cache is warm by noon")

    assert laptop.as_agent(report, laptop, belief, "confirmed").confidence == belief.confidence == 0.5
    assert [report(laptop, belief, "stale").confidence for _ in range(3)] == [0.3333] * 3
    assert report(laptop, belief, "confirmed").confidence == 0.5
    assert laptop.as_agent(report, laptop, belief, "contradicted").confidence == 0.4
    assert laptop.observe("the cache is warm by noon!").confidence == 0.4


def test_consult_sets_the_confirmed_apart_and_stats_says_when_outcomes_are_too_few(home):
    proven, other = (home.json("observe", f"The queue {each}")["id"] for each in ("drains in an hour", "is lossy"))
    home.json("outcome", proven, "confirmed")
    home.json("outcome", other, "confirmed", env=CLAUDE_SHELL)

    advice = home.json("consult", "queue")

    assert [[each["id"] for each in advice[name]] for name in ("confirmed", "cite_only")] == [[proven], [other]]
    assert "1 outcome there are too few" in home.lore("stats").stdout


def test_calibration_sets_what_was_expected_against_what_held(laptop):
    for number in range(edit_beliefs.ENOUGH_OUTCOMES):
        report(laptop, laptop.state(f"Claim {number}"), "confirmed" if number % 4 else "contradicted")

    stats = edit_beliefs.stats(laptop.ctx, laptop.ctx.scopes.belief_scopes())

    assert [tuple(each) for each in stats.bins] == [(0.8, 1.0, 100, pytest.approx(0.8), 0.75)]
    assert stats.brier == pytest.approx(0.75 * 0.2**2 + 0.25 * 0.8**2)


def test_duplicates_merge_with_all_their_evidence_and_can_be_parted_again(laptop):
    short, long = laptop.observe("Builds need the VPN"), laptop.observe("The build always needs the VPN")
    stated = laptop.state("Builds need a VPN")
    report(laptop, short, "confirmed")

    preview = run_dream.preview(laptop.ctx).notes
    assert len(laptop.beliefs()) == 3
    assert laptop.dream() == [(note.verdict, note.text) for note in preview] == [("merged", short.text)]

    assert laptop.beliefs() == [stated.text, long.text]
    dossier = edit_beliefs.details(laptop.ctx, long.key)
    assert (len(dossier.evidence), dossier.belief.confirmed) == (2, 1)
    assert laptop.observe(short.text).key == long.key and laptop.dream() == []
    edit_beliefs.set_status(laptop.ctx, short.key, "active")
    assert laptop.dream() == [] and laptop.belief(long).confirmed == 0


def test_a_later_belief_supersedes_unless_the_earlier_has_better_grounds(laptop):
    laptop.observe("The API listens on port 3000")
    laptop.observe("The API listens on port 4000")
    laptop.observe("Orders are in MySQL", topic="db/engine")
    laptop.observe("We run CockroachDB", topic="db/engine")
    laptop.state("We're on Node 20")
    laptop.observe("Node 22")

    assert ("linked", "Node 22") in laptop.dream()

    assert laptop.beliefs("superseded") == ["Orders are in MySQL", "The API listens on port 3000"]
    assert {"We're on Node 20", "Node 22"} <= set(laptop.beliefs())


def test_unused_beliefs_fade_by_importance_on_this_machine_only_and_can_be_restored(laptop, desktop):
    trivial, used = laptop.observe("The logo is teal"), laptop.observe("The queue is lossy")
    important = laptop.state("Dropping the ledger table loses money", kind="hazard")
    laptop.add("Facts never fade")
    sync(laptop, desktop)
    laptop.now += 30 * DAY
    gather_context.consult(laptop.ctx, "queue", 5)
    laptop.now += 30 * DAY

    assert laptop.dream() == [("dormant", trivial.text)] and laptop.dream() == []
    assert laptop.beliefs() == [important.text, used.text] and laptop.facts() == ["Facts never fade"]
    assert gather_context.recall(laptop.ctx, "logo").items == []
    assert sync(laptop, desktop) == 0 and len(desktop.beliefs()) == 3
    edit_beliefs.set_status(laptop.ctx, trivial.key, "active")
    assert len(laptop.beliefs()) == 3


def test_validity_dates_decide_when_a_belief_is_told(laptop):
    laptop.observe("The freeze is on", valid_from=laptop.now + DAY, valid_until=laptop.now + 2 * DAY)

    for state in ("upcoming", "active", "expired"):
        assert laptop.beliefs(state) == ["The freeze is on"]
        assert bool(gather_context.recall(laptop.ctx, "freeze").items) == (state == "active")
        laptop.now += DAY


def test_what_a_person_retracted_stays_retracted(laptop):
    belief = laptop.observe("The tests are flaky")
    edit_beliefs.set_status(laptop.ctx, belief.key, "retracted")

    assert laptop.observe("The tests are flaky.").status == "retracted"
    with pytest.raises(PersonRequired):
        laptop.as_agent(edit_beliefs.set_status, laptop.ctx, belief.key, "active")


def test_a_belief_that_three_conversations_bear_out_is_proposed_once(home, talk):
    for count in (1, 2, 3, 4):
        said = talk("Run it").command("make test", "error: port 5432 refused", 2)
        said.command("docker compose up db").command("make test")
        home.json("review")
        assert len(home.pending()) == (count >= 3)

    assert "Borne out in 3 conversations" in home.pending()[0]["why"]


def test_the_worker_dreams_once_a_day(laptop):
    laptop.observe("Builds need the VPN")
    laptop.observe("The build needs the VPN")

    for days, count in ((0, 2), (0.9, 2), (0.2, 1)):
        laptop.now += int(days * DAY)
        assert run_dream.dream_if_due(laptop.ctx, 60) is None
        assert len(laptop.beliefs()) == count


def test_a_dream_looks_only_at_what_changed(laptop):
    for number in range(30):
        laptop.observe(f"Service s{number}x owns table t{number}x")
    laptop.dream()

    laptop.observe("The logo is teal")

    assert [run_dream.dream(laptop.ctx).settled for _ in range(2)] == [1, 0]


def test_beliefs_sync_with_their_quotes_and_forgetting_follows(home, other_home, talk):
    said = talk("Never open the zanzibar folder")
    key = {"LORE_SYNC_HMAC_KEY": "a passphrase that is long enough"}
    home.json("review")

    def carry():
        home.json("sync", "export", home.path / "out.lore", env=key)
        other_home.json("sync", "import", home.path / "out.lore", env=key)
        (home.path / "out.lore").unlink()

    carry()
    (evidence,) = other_home.json("belief", "show", other_home.beliefs()[0]["id"])["evidence"]
    assert (evidence["quote"], evidence["session_id"]) == ("Never open the zanzibar folder", said.id)
    other_home.json("dream")
    assert len(other_home.pending()) == 1
    home.json("forget", said.id)
    carry()
    assert b"zanzibar" not in other_home.bytes_on_disk()


def test_an_erasure_also_clears_what_another_machine_made_of_a_belief(laptop, desktop):
    for claim in ("The login is plumtree77", "The login is always plumtree77"):
        laptop.observe(claim)
    sync(laptop, desktop)
    assert desktop.dream()

    erase_secret.run(laptop.ctx, "PlumTree77", apply=True)
    sync(laptop, desktop)

    assert b"plumtree" not in laptop.bytes_on_disk() + desktop.bytes_on_disk()


def test_beliefs_move_with_their_project_and_back(home):
    other = home.repository("other", "https://example.com/acme/other.git")
    cause, effect = (home.json("observe", each)["id"] for each in ("The vendor throttles", "Imports are slow"))
    home.json("outcome", cause, "confirmed")
    home.json("graph", "link", cause, "explains", effect)

    for source, target in ((home.cwd, other), (other, home.cwd)):
        assert home.json("project", "move", source, target)["beliefs"] == 2

        assert home.beliefs(cwd=source) == []
        assert sorted(each["confirmed"] for each in home.beliefs(cwd=target)) == [0, 1]
        assert home.json("graph", "stats", cwd=target)["edges"] == {"explains": 1}


def test_two_machines_that_give_each_belief_the_others_place_keep_one(laptop, desktop):
    one, other = laptop.observe("Alpha"), laptop.observe("Beta")
    sync(laptop, desktop)
    for machine, loser, winner in ((laptop, one, other), (desktop, other, one)):
        with (journal := machine.ctx.store.journal()).transaction():
            write_beliefs.set_status(journal, machine.belief(loser), "superseded", PERSON, successor=winner.key)

    sync(laptop, desktop)

    assert laptop.beliefs() == desktop.beliefs() == [min(one, other, key=lambda each: each.key).text]
    assert laptop.pending() == []


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.usefixtures("sweep")
def test_machines_agree_whatever_the_order_of_arrival(machine, seed):
    rng, machines = random.Random(seed), [machine(name) for name in "abc"]
    claims = [f"{verb} Node {version} in ci.yml" for verb in ("Use", "We use", "Never use") for version in (20, 22)]
    for _ in range(60):
        here, there = rng.sample(machines, 2)
        belief, other = (rng.choice([here.observe, here.state])(each) for each in rng.sample(claims, 2))
        action = rng.choice(["dream", "dream", "status", "outcome", "link", "erase", "deliver", "deliver"])
        if action == "dream":
            here.dream()
        elif action == "status":
            edit_beliefs.set_status(here.ctx, belief.key, rng.choice(["active", "archived", "retracted"]))
        elif action == "outcome":
            report(here, belief, rng.choice(["confirmed", "stale"]))
        elif action == "link" and belief.key != other.key:
            graph_view.link(here.ctx, belief.key, "explains", other.key, remove=rng.random() < 0.3)
        elif action == "erase":
            with here.ctx.store.journal().transaction():
                erase.erase_belief(here.ctx.store.journal(), here.belief(belief))
        else:
            ops = here.ops()
            receive.accept_trusted(there.ctx.store.journal(), rng.sample(ops, rng.randint(0, len(ops))))

    while sync(*machines):  # an erasure that meets a version which it did not know is followed by another
        pass

    states = [[log.table_digest(each.ctx.store.db(), table) for table in apply_ops.STATE_TABLES] for each in machines]
    assert states[0] == states[1] == states[2]
    assert all(verify_log.verify(each.ctx.store.journal()).ok for each in machines)
