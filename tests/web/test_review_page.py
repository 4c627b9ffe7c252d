"""The page's review, dialogs and toasts, in real Chromium at a phone's size."""

import pytest
from playwright.sync_api import expect

from tests.skills.test_installing import carry
from tests.support import recipes, surfaces
from tests.support.homes import CLAUDE_SHELL

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True}
expect.set_options(timeout=120_000)


@pytest.fixture
def page(browser, served):
    with surfaces.page(browser, served, **PHONE) as opened:
        yield opened


def test_a_dialog_keeps_what_was_typed_when_it_is_cancelled_or_saving_fails(home, page):
    home.add("Use pnpm")
    page.get_by_role("link", name="Memory").click()
    add = page.get_by_role("region", name="This project").get_by_role("button", name="Add")
    dialog = page.get_by_role("dialog")
    field = dialog.get_by_label("Fact")
    add.click()
    field.fill("Use pnpm")
    page.keyboard.press("Escape")
    add.click()
    expect(field).to_have_value("Use pnpm")

    page.route("**/v1/facts?*", lambda route: route.abort(), times=1)
    dialog.get_by_role("button", name="Save").click()
    expect(dialog.get_by_role("alert").locator("code")).to_have_text("lore serve")
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator("#toast")).to_have_text("Nothing changed. It is there already: Use pnpm")

    add.click()
    expect(field).to_have_value("")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog.get_by_role("alert")).to_have_text("The text is empty. Type it first.")


def tap(page, name):
    """Once the card has been there for long enough to take a tap."""
    button = page.get_by_role("article").get_by_role("button", name=name, exact=True)
    button.wait_for()
    page.wait_for_timeout(500)
    button.tap()


def test_the_toast_covers_no_button_and_undoes_a_rejection(home, page):
    long_reason = "It was said often. " * 60
    for text in ("Use pnpm", "Be brief"):
        home.propose(text, "--why", long_reason)
    home.propose("Use Hugo", cwd=home.repository("blog"))
    card = page.get_by_role("article")
    toast = page.locator("#toast")
    expect(page.get_by_role("link", name="Also show 1 proposal of other projects")).to_be_attached()
    expect(page).to_have_title("(2) lore")

    tap(page, "Reject")
    expect(card).to_contain_text("Be brief")
    box = surfaces.box_of(toast)
    assert box["y"] + box["height"] < surfaces.box_of(card.locator(".actions"))["y"]
    toast.get_by_role("button", name="Undo").tap()
    expect(card).to_contain_text("Use pnpm")

    tap(page, "Change scope")
    page.get_by_label("You, in every project").tap()
    page.get_by_role("button", name="Show it there").tap()
    expect(card).to_contain_text("Add to user memory")
    tap(page, "Approve")
    expect(toast).to_have_text("Added to user memory: Use pnpm")
    toast.tap()
    expect(toast).to_be_hidden()
    assert home.proposed() == ["Be brief"]


def test_making_room_keeps_the_persons_ticks_and_adds_them_up(home, page):
    for text in ("Deploy from a release tag", "Use tabs", "Use pnpm, not npm"):
        home.add(text)
    home.json("config", "set", "memory_cap", 60)
    home.propose("Never push to main")
    tap(page, "Swap in")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("release tag").uncheck()
    dialog.get_by_label("Use tabs").check()
    expect(dialog.get_by_role("status")).to_have_text("This frees 11 characters, and 20 must go. Tick 9 more.")

    dialog.get_by_role("button", name="Give these up").tap()
    expect(dialog.get_by_role("alert")).to_contain_text("Tick more facts")
    expect(dialog.get_by_label("release tag")).not_to_be_checked()
    dialog.get_by_label("Use pnpm").check()
    dialog.get_by_role("button", name="Give these up").tap()

    expect(dialog).to_be_hidden()
    assert sorted(home.facts()) == ["Deploy from a release tag", "Never push to main"]


def test_a_conflicts_differences_are_on_one_screen_with_their_machines(home, other_home, page):
    filler = "Run the smoke tests, and wait for the checks. " * 12
    home.add("Deploy from main")
    carry(home, other_home)
    home.json("memory", "replace", f"{filler}Deploy from a tag.", "--match", "Deploy")
    other_home.json("memory", "replace", f"{filler}Deploy from release.", "--match", "Deploy")
    carry(other_home, home)
    [conflict] = home.pending()

    for word in ("release.", "tag."):
        expect(page.locator("mark", has_text=word).first).to_be_in_viewport()
    expect(page.locator(".sides strong")).to_have_text([f"From {conflict['origin']['machine']}"] * 2)


def test_a_toast_says_what_was_removed_or_retired(home, page):
    recipes.approve(home)
    home.json("memory", "remove", "--id", home.add("Use npm"), env=CLAUDE_SHELL)
    tap(page, "Approve")
    expect(page.locator("#toast")).to_have_text("Removed from project memory: Use npm")

    installed = next(home.path.rglob("skills/reset-db/SKILL.md"))
    installed.write_text(recipes.text(steps=["make mine"]))
    page.evaluate("location.hash = '#/skills'")
    page.get_by_role("button", name="Retire").tap()
    expect(page.locator("#toast")).to_contain_text("It is removed, and the edit is kept as proposal")
    assert not installed.exists()
