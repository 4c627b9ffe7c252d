"""The page's Memory view, in real Chromium."""

import pytest
from playwright.sync_api import expect

from lore.admin.open_context import open_context
from lore.core.model.facts import FactDraft
from lore.memory import edit_facts
from tests.support import surfaces
from tests.support.machines import PERSON

expect.set_options(timeout=120_000)


@pytest.fixture
def page(browser, served):
    with surfaces.page(browser, served) as opened:
        yield opened


def visit(page, view):
    page.evaluate("view => { location.hash = `#/${view}` }", view)
    expect(page.locator("h1")).to_have_text(view.title())
    return page.locator("main")


def test_the_history_goes_on_past_its_first_page_and_a_fact_is_undone_step_by_step(home, page):
    fact = home.add("Use npm")
    for text in ("Use yarn", "Use pnpm"):
        home.json("memory", "replace", text, "--id", fact)
    with open_context(home.env, home.cwd, PERSON) as ctx:
        for number in range(30):
            edit_facts.add(ctx, "user", FactDraft(f"Habit {number}"))
    main = visit(page, "memory")
    history = main.get_by_role("region", name="History")
    project = main.get_by_role("region", name="This project")

    expect(history).to_contain_text("The latest 30 changes")
    history.get_by_role("button", name="Show older changes").click()
    expect(history).to_contain_text("Use npm")
    expect(history.get_by_role("button", name="Show older changes")).to_have_count(0)

    changes = history.locator(".rows > *", has_not_text="Habit")
    changes.get_by_role("button", name="Undo").click()
    expect(project).to_contain_text("Use yarn")
    for text in ("Use npm", "Nothing yet"):
        changes.get_by_role("button", name="Undo more").click()
        page.get_by_role("button", name="Take it back").click()
        expect(project).to_contain_text(text)
    changes.get_by_role("button", name="Redo").click()
    expect(project).to_contain_text("Use npm")
    changes.get_by_role("button", name="Redo").click()
    page.get_by_role("button", name="Take it back").click()
    expect(project).to_contain_text("Use yarn")
    assert home.facts()[-1] == "Use yarn"


def test_a_machine_that_has_never_fetched_says_so(home, page):
    home.json("config", "set", "sync_url", home.path / "unmounted")

    for view in ("memory", "report"):
        expect(visit(page, view)).to_contain_text("has not fetched")
        expect(page.locator("main")).not_to_contain_text("No facts yet")
