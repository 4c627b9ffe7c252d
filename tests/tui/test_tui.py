"""`lore tui`, in a real terminal."""

import pytest

from tests.support import recipes, shop
from tests.support.homes import CLAUDE_SHELL
from tests.support.screens import Screen


@pytest.fixture
def launch(home, cleanup, own_server):
    def started():
        cleanup.callback((screen := Screen(home, ["lore", "tui"])).close)
        return screen

    return started


def test_it_edits_swaps_and_browses(home, launch):
    shop.fill(home)
    home.json("config", "set", "memory_cap", 175)
    screen = launch()
    screen.wait_for("! deletes containers")
    screen.press("j")
    screen.wait_for("- Deploy from the main branch")
    screen.press("e")
    screen.wait_for("in your own words")
    screen.press("End", "BSpace", "!", "C-s")
    screen.wait_for("+ Migrations must be reversible")
    screen.press("y")
    screen.wait_for("Space ticks")
    screen.press("C-s")
    screen.wait_for("+ Answer briefly, and in American")
    assert {"Deploy from a release tag, on weekdays only!", "Migrations must be reversible."} <= set(home.facts())

    screen.press("Right")
    screen.wait_for("proposed by claude, approved")
    screen.press("Right", "/", "refunds", "Enter")
    screen.wait_for("depends_on")


def test_a_digit_replaces_a_fact_of_another_scope_even_when_room_has_to_be_made(home, launch):
    home.add("Install with npm", "--scope", "user")
    home.add("Never push to main")
    home.json("config", "set", "memory_cap", 25)
    shop.learn(home, "Install with pnpm", [shop.cite(home, "pnpm please"), shop.cite(home, "I said pnpm")])
    screen = launch()
    for text in ("said 2 times in 2 conversations:", "contradicts fact 1: Install with npm", "Replace fact 1"):
        screen.wait_for(text)
    screen.press("2", "1")
    screen.wait_for("This frees 21 characters, and 16 must go")
    screen.press("C-s")
    screen.wait_for("Nothing awaits review")
    assert home.facts() == ["Install with pnpm"]


def test_it_undoes_a_rejection_changes_a_scope_and_keeps_other_projects_apart(home, launch):
    home.propose("Be brief")
    home.propose("Use Hugo", cwd=home.repository("blog", "https://example.com/acme/blog.git"))
    screen = launch()
    screen.wait_for("for this project: example.com/acme/shop")
    screen.press("n")
    screen.wait_for("Press a to list them too")
    screen.press("u")
    screen.wait_for("+ Be brief")
    screen.press("m")
    screen.wait_for("Where does it hold?")
    screen.press("u")
    screen.wait_for("for you, in every project")
    screen.press("y")
    screen.wait_for("Press a to list them too")
    screen.press("a")
    screen.wait_for("for another project: example.com/acme/blog")
    assert [fact["scope"] for fact in home.json("memory", "show")["facts"]] == ["user"]


def test_a_long_card_is_paged_before_it_is_approved(home, launch):
    recipes.propose(home, recipes.text(steps=[*(f"make step-{number}" for number in range(70)), "rm -rf data"]))
    screen = launch()
    screen.wait_for("make step-1")
    screen.press("y")
    screen.wait_for("! deletes files")
    assert home.pending()
    screen.press("y")
    screen.wait_for("Nothing awaits review")


def test_text_stays_text_and_an_agent_cannot_approve(home, launch):
    home.propose("Use [bold red]pnpm[/] \u202e")
    home.env |= CLAUDE_SHELL
    screen = launch()
    screen.wait_for("+ Use [bold red]pnpm[/]")
    screen.press("y")
    screen.wait_for("Only a person can approve")
    assert home.facts() == [] and "\u202e" not in screen.text()


def test_it_takes_a_fact_without_its_guard_and_removes_another(home, launch):
    home.add("Never force-push", "--deny-command", "git push -f", "--scope", "user")
    home.propose("Use Bun", "--deny-command", "node", "--path", "web/**")
    screen = launch()
    screen.wait_for("+ adds a guard that stops the command `node`")
    screen.press("w")
    screen.wait_for("Nothing awaits review")
    screen.press("Right")
    screen.wait_for("Guard: stops the command `git push -f`")
    screen.wait_for("project memory, only for web/**")
    screen.press("g")
    screen.wait_for("guards to remove")
    screen.press("C-s")
    screen.wait_for("- drops the guard")
    assert sorted(home.facts()) == ["Never force-push", "Use Bun"]
    assert home.json("guard", "list")["facts"] == []
