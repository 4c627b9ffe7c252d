"""Globs and guards are written, reviewed, merged, undone and erased with their facts."""

from functools import partial

import pytest

from lore.core.model.ops import Guard
from lore.erasing import erase_secret
from lore.errors import InvalidValue
from lore.guards import edit_guards
from lore.memory import edit_facts
from tests.support.homes import CLAUDE_SHELL
from tests.support.machines import sync

FORCE = Guard("deny-command", "git push --force")
SHORT = Guard("deny-command", "git push -f")


def guards_on(machine):
    return {fact.text: list(fact.value.guards) for fact in edit_guards.guarded_facts(machine.ctx)}


def patterns(home):
    return [guard["pattern"] for fact in home.json("guard", "list")["facts"] for guard in fact["guards"]]


def test_a_fact_shows_its_globs_and_each_kind_of_guard(home):
    home.add(
        "Keep the source clean",
        *("--path", "src/**", "--path", "!src/vendor/**", "--path", "*.mk"),
        *("--deny-command", "git push -f", "--deny-edit", "db/**", "--deny-text", "console.log("),
        *("--require", "make test", "--before", "finish"),
    )

    (fact,) = home.json("memory", "show")["facts"]

    assert fact["paths"] == ["*.mk", "src/**", "!src/vendor/**"]
    assert [(guard["kind"], guard["pattern"], guard["before"]) for guard in fact["guards"]] == [
        ("deny-command", "git push -f", None),
        ("deny-edit", "db/**", None),
        ("deny-text", "console.log(", None),
        ("require", "make test", "finish"),
    ]
    assert "stops the command `git push -f`" in home.lore("guard", "list").stdout


@pytest.mark.parametrize(
    "glob", ["/", "../x", "~/x", "src/[a", "*.{js,ts}", "*.js, *.ts", "src\\lib", "a//b", "#x", "!src/**", "a\nb"]
)
def test_a_malformed_glob_is_refused(laptop, glob):
    with pytest.raises(InvalidValue):
        laptop.add("Use tabs", paths=[glob])
    with pytest.raises(InvalidValue):
        laptop.add("Use tabs", guards=[Guard("deny-edit", glob)])
    assert laptop.facts() == []


@pytest.mark.parametrize(
    "pattern",
    ["", "--force", "git push | cat", "a && b", "git 'push", "^git push", r"git\s+push", "*", "A=1 make", "a # b"],
)
def test_a_malformed_pattern_is_refused_with_an_example(laptop, pattern):
    with pytest.raises(InvalidValue) as refusal:
        laptop.add("Never force-push", guards=[Guard("deny-command", pattern)])
    assert "git push --force" in refusal.value.hint


def test_a_required_command_needs_what_it_comes_before(home):
    assert "--before 'git push'" in home.error("memory", "add", "Test first", "--require", "make test")["message"]


def test_each_set_of_globs_has_a_cap_of_its_own(home):
    home.env |= {"LORE_PATH_CAP": "40", "LORE_MEMORY_CAP": "40"}
    home.add("Use pnpm for every install here")
    home.add("Use tabs in all of the legacy code", "--path", "legacy/**")
    home.add("Use four spaces in the new code", "--path", "src/**")

    error = home.error("memory", "add", "Never rename anything in here", "--path", "legacy/**")

    assert "legacy/**" in error["message"] and len(home.facts()) == 3
    assert [(each["reason"], each["paths"]) for each in home.pending()] == [("over_cap", ["legacy/**"])]


def test_a_fact_for_a_path_is_not_in_the_snapshot_and_rules_come_first(home):
    home.add("The office is in Leeds")
    home.add("Use tabs", "--path", "legacy/**")
    home.add("Deploys wipe the cache", "--kind", "hazard")
    home.add("Never force-push", "--deny-command", "git push -f")

    text = home.start()

    assert "standing instructions" in text and "Use tabs" not in text
    assert "- Deploys wipe the cache\n- Never force-push [enforced]\n- The office is in Leeds" in text


def test_a_running_conversation_hears_of_a_guard_and_is_not_told_that_the_fact_is_gone(home):
    fact = home.add("Never force-push")
    home.start()

    home.json("guard", "add", fact, "--deny-command", "git push -f")
    change = home.prompt()

    assert "Never force-push [enforced]" in change and "no longer true" not in change
    assert home.prompt() == ""


def test_an_edit_keeps_the_guard_and_undo_takes_a_guard_back(home):
    fact = home.add("Never force-push", "--deny-command", "git push --force")
    home.json("memory", "replace", "--id", fact, "Never force-push, anywhere")
    home.json("guard", "add", fact, "--deny-command", "git push -f")
    assert patterns(home) == ["git push --force", "git push -f"]

    home.json("memory", "undo")
    assert patterns(home) == ["git push --force"]

    home.json("guard", "remove", fact)
    assert (patterns(home), home.facts()) == ([], ["Never force-push, anywhere"])


def test_a_first_glob_moves_the_fact_and_one_undo_brings_it_back(home):
    fact = home.add("Use tabs", "--deny-text", "expandtab")
    home.json("memory", "replace", "--id", fact, "Use tabs", "--path", "legacy/**")
    assert "Use tabs" not in home.start() and patterns(home) == ["expandtab"]

    home.json("memory", "undo")

    assert "Use tabs" in home.start(session="s-2") and home.facts() == ["Use tabs"]


@pytest.mark.parametrize("change", [["add", "--deny-command", "git push -f"], ["remove"]], ids=["add", "remove"])
def test_an_agents_change_of_a_guard_waits_for_a_person(home, change):
    fact = home.add("Never force-push", "--deny-command", "git push --force")

    result = home.json("guard", change[0], fact, *change[1:], env=CLAUDE_SHELL, tty=False)

    assert result["status"] == "staged" and patterns(home) == ["git push --force"]
    home.json("approve", result["id"])
    assert patterns(home) == (["git push --force", "git push -f"] if change[0] == "add" else [])


def test_a_proposal_is_taken_with_or_without_its_guard(laptop):
    laptop.approve(laptop.propose("Never force-push", guards=[FORCE]).id, without_guards=True)
    laptop.approve(laptop.propose("Push with care", guards=[SHORT]).id)

    assert laptop.facts() == ["Never force-push", "Push with care"]
    assert guards_on(laptop) == {"Push with care": [SHORT]}


def test_rejecting_a_guard_leaves_room_for_another(laptop):
    fact = laptop.add("Never force-push").id
    laptop.reject(laptop.as_agent(edit_guards.add, laptop.ctx, fact, [FORCE]).id)

    laptop.as_agent(edit_guards.add, laptop.ctx, fact, [FORCE])
    laptop.as_agent(edit_guards.add, laptop.ctx, fact, [SHORT])

    assert [entry.value.guards for entry in laptop.pending()] == [(SHORT,)]


def test_two_machines_that_give_different_guards_have_a_conflict(laptop, desktop):
    fact = laptop.add("Never force-push").id
    sync(laptop, desktop)
    edit_guards.add(laptop.ctx, fact, [FORCE])
    edit_guards.add(desktop.ctx, fact, [SHORT])

    sync(laptop, desktop)

    assert laptop.reasons() == desktop.reasons() == ["conflict"]
    assert guards_on(laptop) == guards_on(desktop) != {}


def test_an_unverified_change_of_a_guard_waits_and_does_not_act(laptop, machine):
    fact = laptop.add("Never force-push").id
    stranger = machine("stranger")
    sync(laptop, stranger)
    stranger.configure(sync_hmac_key="a key that the laptop has never seen")
    edit_guards.add(stranger.ctx, fact, [FORCE])

    laptop.take(stranger.export("out.jsonl", plain=True))

    assert guards_on(laptop) == {}
    assert [(entry.source, entry.value.guards) for entry in laptop.pending()] == [("unverified", (FORCE,))]


def test_erasing_a_secret_takes_it_out_of_globs_and_guards(laptop, desktop):
    laptop.add("Keep off that host", paths=["hosts/bluefin/**"], guards=[Guard("deny-command", "ssh bluefin"), FORCE])
    sync(laptop, desktop)

    erase_secret.run(laptop.ctx, "bluefin", apply=True)
    sync(laptop, desktop)

    for each in (laptop, desktop):
        (fact,) = [fact for listing in edit_facts.show(each.ctx, None) for fact in listing.facts]
        assert (fact.value.paths, fact.value.guards) == (("hosts/*/**",), (FORCE,))
        assert b"bluefin" not in each.bytes_on_disk()


@pytest.mark.parametrize("name", ["facts.md", "all.jsonl"])
def test_an_export_keeps_globs_and_guards(home, other_home, name):
    home.add("Log through the logger", "--path", "src/**", "--deny-text", "<!-- console.log( -->")
    options = ["--format", "markdown"] if name.endswith(".md") else []
    home.json("export", home.path / name, *options)

    other_home.json("import", home.path / name)

    (proposal,) = other_home.pending()
    assert (proposal["paths"], proposal["guards"][0]["pattern"]) == (["src/**"], "<!-- console.log( -->")
    assert patterns(other_home) == []


def test_adding_a_fact_again_adds_its_guard_and_drops_none(laptop):
    laptop.add("Never force-push", guards=[FORCE])
    laptop.add("Never force-push", guards=[SHORT])

    assert guards_on(laptop) == {"Never force-push": [FORCE, SHORT]}


def test_a_new_guard_for_known_words_is_proposed_for_that_fact(laptop):
    laptop.add("Never force-push", guards=[FORCE])

    assert laptop.as_agent(laptop.add, "never force-push.", guards=[FORCE]).status == "unchanged"
    laptop.approve(laptop.as_agent(laptop.add, "never force-push.", guards=[SHORT]).id)

    assert guards_on(laptop) == {"Never force-push": [FORCE, SHORT]}


@pytest.mark.parametrize("chosen", [0, 1, 2])
def test_proposals_that_share_a_card_are_each_approved_by_their_own_id(laptop, chosen):
    offers = [[], [FORCE], [SHORT]]
    ids = [laptop.as_agent(laptop.add, "Never force-push", guards=guards).id for guards in offers]

    laptop.approve(ids[chosen])

    assert guards_on(laptop).get("Never force-push", []) == offers[chosen]
    assert laptop.pending() == []


@pytest.fixture
def twins(laptop, desktop):
    """The ids of one text that two machines added, each with another guard."""
    ids = laptop.add("Never force-push", guards=[FORCE]).id, desktop.add("Never force-push", guards=[SHORT]).id
    sync(laptop, desktop)
    return ids


def all_guards(machine):
    return {guard for fact in edit_guards.guarded_facts(machine.ctx) for guard in fact.value.guards}


def test_the_guard_of_a_twin_is_listed_and_outlasts_a_change_of_the_other(laptop, twins):
    assert all_guards(laptop) == {FORCE, SHORT}

    result = edit_guards.remove(laptop.ctx, twins[0])

    assert all_guards(laptop) == {SHORT}
    assert twins[1][:8] in result.note


def test_twins_that_move_together_keep_the_guards_of_both(laptop, twins):
    group = laptop.ctx.scopes.resolve_group("project")
    facts = [(group, fact) for fact in edit_guards.guarded_facts(laptop.ctx)]
    plan = partial(edit_facts.plan_move, laptop.ctx, facts, laptop.ctx.scopes.resolve_group("user"))

    laptop.ctx.store.writer().submit(plan, laptop.ctx.actor)

    (fact,) = edit_guards.guarded_facts(laptop.ctx)
    assert (fact.item.scope, set(fact.value.guards)) == ("user", {FORCE, SHORT})


@pytest.mark.parametrize("option", ["--path", "--deny-edit"])
def test_an_absolute_path_is_refused_with_the_glob_that_is_meant(home, option):
    assert "'/src/**'" in home.error("memory", "add", "Frozen", option, home.cwd / "src/**")["hint"]
