"""No guard is switched on, changed or dropped unseen, and a card shows what a new one would have stopped."""

import pytest

from lore.core.find_by_name import FactSelector
from lore.core.model.ops import Guard
from lore.errors import InvalidValue, Stale
from lore.guards import edit_guards
from lore.memory import history_and_undo, render_facts, render_undo
from lore.review import card_details, decide, guard_replays, queue_shapes, render_queue, review_queue
from lore.sync import render_sync, undo_machine
from tests.hook.test_delivery import ATTENDED
from tests.review.test_review import Review
from tests.support.machines import sync
from tests.support.transcripts import ClaudeTranscript

FORCE = Guard("deny-command", "git push -f")
RESET = Guard("deny-command", "git reset --hard")
STOPS_FORCE = "that stops the command `git push -f`"
STOPS_RESET = "that stops the command `git reset --hard`"


def cards(machine):
    return card_details.list_cards(machine.ctx, review_queue.pending(machine.ctx))


def only_card_lines(machine):
    [card] = cards(machine)
    return render_queue.card_lines(card)


def guards(home):
    return {fact["text"]: len(fact["guards"]) for fact in home.json("memory", "show")["facts"]}


def test_a_card_and_an_approval_by_id_show_the_replay(home):
    ClaudeTranscript(home).user("Ship it").command("git status").command("git push -f origin \x1b[2Jmain")
    pushing = home.propose("Never force-push", "--deny-command", "git push -f", "--path", "src/**")
    status = home.propose("Keep quiet", "--deny-command", "git status")

    listing = home.lore("pending").stdout
    [replay] = home.pending()[0]["replays"]
    approval = home.lore("approve", pushing).stdout
    without = home.json("approve", status, "--no-guard")

    assert "+ Never force-push  (only for src/**)" in listing and f"+ adds a guard {STOPS_FORCE}" in listing
    assert f"`lore approve {pushing} --no-guard`" in listing
    for shown in (listing, approval):
        assert "would have stopped 1 of 2 commands" in shown and "git push -f origin" in shown
        assert "\x1b" not in shown
    assert (replay["pattern"], replay["stopped"], replay["total"]) == ("git push -f", 1, 2)
    assert without["guards"] == []
    assert guards(home) == {"Never force-push": 1, "Keep quiet": 0}
    assert "Rules:   1 guard, 1 fact for a path" in home.lore("status").stdout
    assert "Never force-push  (only for src/**)" in home.lore("context", "force-push").stdout


def test_one_key_takes_a_fact_with_or_without_its_guard(home):
    home.propose("Use Bun", "--deny-command", "node")
    home.propose("Never force-push", "--deny-command", "git push -f")
    review = Review(home)

    card = review.press("w")
    review.press("y")
    review.finish()

    assert "adds a guard that stops the command `node`" in card and "approve without the guard" in card
    assert guards(home) == {"Use Bun": 0, "Never force-push": 1}


@pytest.mark.parametrize(("options", "count"), [([], 1), (["--no-guard"], 0)])
def test_approving_an_import_shows_its_guards(home, options, count):
    fact = home.add("Never force-push", "--deny-command", "git push -f")
    exported = home.path / "memory.md"
    exported.write_text(home.lore("export").stdout)
    home.json("memory", "remove", "--id", fact)
    home.json("import", exported)

    shown = home.lore("approve", "--import", home.pending()[0]["origin"]["session"], "--yes", *options).stdout

    assert f"+ adds a guard {STOPS_FORCE}" in shown
    assert guards(home) == {"Never force-push": count}


def test_a_change_of_only_guards_or_globs_reads_as_that(laptop):
    fact = laptop.add("Take care", guards=[FORCE], paths=["src/**"]).id
    seen = []
    for propose in (
        lambda: edit_guards.add(laptop.ctx, fact, [RESET]),
        lambda: edit_guards.remove(laptop.ctx, fact),
        lambda: laptop.replace("care", "Take care", paths=["lib/**"]),
    ):
        proposal = laptop.as_agent(propose).id
        seen.append([line.removeprefix(proposal[:8]).strip() for line in only_card_lines(laptop)[:4]])
        assert not render_queue.without_guards_label(laptop.pending()[0])
        laptop.reject(proposal)

    adding, dropping, moving = seen
    text = "Take care  (only for src/**)"
    assert adding == [
        "add a guard to a fact in project memory",
        text,
        f"keeps the guard {STOPS_FORCE}",
        f"+ adds a guard {STOPS_RESET}",
    ]
    assert dropping[:3] == ["drop a guard from a fact in project memory", text, f"- drops the guard {STOPS_FORCE}"]
    assert moving == [
        "change the paths of a fact in project memory",
        "Take care",
        "- only for src/**",
        "+ only for lib/**",
    ]


def test_wider_globs_show_as_a_wider_guard(laptop):
    laptop.add("Use the logger", guards=[Guard("deny-text", "print(")], paths=["src/**"])
    laptop.as_agent(laptop.replace, "logger", "Use the logger", paths=["*.py"])

    assert "  + adds a guard that stops adding `print(` to `*.py`" in only_card_lines(laptop)


def test_a_fact_that_is_given_up_shows_its_guard_before_and_after(laptop):
    old = laptop.add("Install with npm", guards=[Guard("deny-command", "pnpm")])
    proposal = laptop.propose("Install with pnpm")

    lines = only_card_lines(laptop)
    result = laptop.approve(proposal.id, swap=[old.id])

    assert any("fact 1: Install with npm  (stops the command `pnpm`)" in line for line in lines)
    assert "goes the guard that stops the command `pnpm`" in result.note


def test_a_conflict_of_guards_shows_what_the_other_version_changes(laptop, desktop):
    fact = laptop.add("Take care").id
    sync(laptop, desktop)
    edit_guards.add(laptop.ctx, fact, [FORCE])
    desktop.now = laptop.now + 1000
    edit_guards.add(desktop.ctx, fact, [RESET])
    sync(laptop, desktop)

    [card] = cards(laptop)
    shape = queue_shapes.card_json(card)
    [in_force], [[other]] = shape["was_guards"], shape["choice_guards"]

    assert {in_force["pattern"], other["pattern"]} == {FORCE.pattern, RESET.pattern}
    assert f"  - drops the guard that {in_force['description']}" in render_queue.card_lines(card)
    assert f"  + adds a guard that {other['description']}" in render_queue.card_lines(card)
    assert [replay["pattern"] for replay in shape["replays"]] == [other["pattern"]]


def test_a_fact_past_the_cap_shows_its_guard_and_cannot_seem_to_come_without_it(laptop):
    laptop.add("Be brief and be kind")
    laptop.add("Never force-push", guards=[FORCE])
    laptop.configure(memory_cap=25)

    assert f"  + adds a guard {STOPS_FORCE}" in only_card_lines(laptop)
    with pytest.raises(InvalidValue, match="approved with its guards"):
        laptop.approve(laptop.pending()[0].id, without_guards=True)


def test_a_removal_is_refused_if_the_fact_gained_a_guard_while_it_was_on_screen(laptop):
    fact = laptop.add("Take care").id
    proposal = laptop.as_agent(laptop.remove, "care").id
    [card] = cards(laptop)
    edit_guards.add(laptop.ctx, fact, [FORCE])

    with pytest.raises(Stale):
        decide.approve(laptop.ctx, [proposal], shown=card)
    assert f"  Dropped the guard {STOPS_FORCE}." in render_queue.decision_lines(laptop.approve(proposal))


def test_the_history_and_each_undo_show_a_guard(laptop, desktop):
    fact = laptop.add("Take care", guards=[FORCE]).id
    sync(laptop, desktop)
    desktop.now = laptop.now + 1000
    edit_guards.remove(desktop.ctx, fact)
    sync(laptop, desktop)

    [event] = history_and_undo.history(laptop.ctx, FactSelector(), 1)
    undo = render_undo.plan_lines(history_and_undo.plan_undo(desktop.ctx, FactSelector()))
    undone = undo_machine.undo(laptop.ctx, event.machine, "2020-01-01", apply=False)

    assert render_facts.event_lines(event)[1:] == ["    Take care", f"  - drops the guard {STOPS_FORCE}"]
    assert f"  + adds a guard {STOPS_FORCE}" in undo
    assert f"  undoing it adds a guard {STOPS_FORCE}" in render_sync.undo_lines(undone, applied=False)


def test_a_long_list_names_every_guard_and_replays_the_first(laptop):
    for number in range(guard_replays.MAX_REPLAYED + 2):
        laptop.propose(f"Rule {number}", guards=[Guard("deny-command", f"tool{number}")])

    page = card_details.card_page(laptop.ctx, review_queue.pending(laptop.ctx), everything=True)
    listing = "\n".join(render_queue.queue_lines(page))

    assert [card.replays is None for card in page.cards] == [False] * guard_replays.MAX_REPLAYED + [True] * 2
    assert listing.count("adds a guard") == len(page.cards) and "`lore guard replay ID`" in listing


def test_a_typed_approval_shows_the_replay_and_can_leave_the_guard_out(home):
    ClaudeTranscript(home).user("Seed it").command("node seed.js")
    bun = home.propose("Use Bun", "--deny-command", "node")
    pushing = home.propose("Never force-push", "--deny-command", "git push -f")

    def typed(prompt):
        return home.hook("UserPromptSubmit", prompt=prompt, env=ATTENDED)["reason"]

    assert "node seed.js" in typed("lore pending")
    assert typed(f"lore approve {bun} --no-guard").startswith("Approved.")
    assert "would have stopped 0 of 1 command" in typed(f"lore approve {pushing}")
    assert guards(home) == {"Use Bun": 0, "Never force-push": 1}
