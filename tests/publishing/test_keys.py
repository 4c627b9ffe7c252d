"""The key that approves and publishes, in the terminal browser and on the page. tests/e2e has the one-key review's."""

from playwright.sync_api import expect

from tests.support import surfaces
from tests.support.repositories import tree, write
from tests.support.screens import Screen


def test_the_terminal_browser_publishes(home, cleanup, own_server):
    home.propose("Use pnpm")
    screen = Screen(home, ["lore", "tui"])
    cleanup.callback(screen.close)
    screen.wait_for("+ Use pnpm")

    screen.press("p")

    screen.wait_for("Published 1 fact")
    assert b"- Use pnpm\n" in tree(home)["AGENTS.md"]


def test_the_page_publishes_and_keeps_an_approval_that_it_cannot_publish(home, browser, served):
    with surfaces.page(browser, served) as page:
        key = page.get_by_role("button", name="Approve and publish")
        home.propose("Use pnpm")
        expect(key).to_be_visible(timeout=120_000)
        surfaces.press(page, "p")
        expect(page.locator("body")).to_contain_text("Published 1 fact in AGENTS.md", timeout=120_000)
        assert b"- Use pnpm\n" in tree(home)["AGENTS.md"]

        write(home, {"AGENTS.md": "<!-- lore:begin -->\n"})
        home.propose("Indent with tabs")
        expect(page.get_by_role("article")).to_contain_text("Indent with tabs", timeout=120_000)
        surfaces.press(page, "p")
        expect(page.locator("body")).to_contain_text("approved, but not published. AGENTS.md:1", timeout=120_000)

    assert home.facts() == ["Use pnpm", "Indent with tabs"]
