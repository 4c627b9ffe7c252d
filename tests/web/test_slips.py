"""The page after a slip: a double tap, a change just before a tap, an overtaken edit or a failed request."""

import pytest
from playwright.sync_api import expect

from tests.support import recipes, surfaces

expect.set_options(timeout=120_000)


@pytest.fixture
def page(browser, served):
    with surfaces.page(browser, served, viewport={"width": 390, "height": 844}, has_touch=True) as opened:
        yield opened


def visit(page, view):
    """Load the page anew, so that no earlier change is still on its way."""
    page.evaluate("view => { location.hash = `#/${view}` }", view)
    page.reload()
    expect(page.locator("#live")).to_have_text("Live")
    expect(page.locator("h1")).to_have_text(view.partition("?")[0].title())
    return page.locator("main")


def stop_time(page):
    """From now on every tap comes in the same instant, however slow the machine is."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)


def centre(button):
    box = surfaces.box_of(button)
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_button_that_has_just_moved_under_the_finger_takes_no_tap(home, page):
    first = home.add("Use npm")
    for text in ("Use tabs", "Use `make`", "Use Go"):
        home.add(text)
    project = visit(page, "memory").get_by_role("region", name="This project")
    stop_time(page)
    place = centre(project.get_by_role("button", name="Remove").first)

    home.json("memory", "remove", "--id", first)
    expect(project).not_to_contain_text("Use npm")
    page.touchscreen.tap(*place)
    page.clock.run_for(1000)
    project.locator(".row", has_text="make").get_by_role("button", name="Remove").tap()
    page.clock.resume()

    expect(page.locator("#toast")).to_have_text("Removed, and kept in the history: Use `make`")
    assert home.facts() == ["Use tabs", "Use Go"]


def test_a_double_tap_says_once_that_a_belief_held(home, page):
    home.json("observe", "Invoices are sent on Fridays")
    place = centre(visit(page, "beliefs").get_by_role("button", name="It held"))
    stop_time(page)
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))

    page.touchscreen.tap(*place)
    page.touchscreen.tap(*place)

    expect(page.locator("#toast")).to_contain_text("Recorded")
    assert len(posts) == 1


def test_an_edit_that_was_overtaken_can_still_be_saved(home, page):
    fact = home.add("Use npm")
    visit(page, "memory").get_by_role("button", name="Edit").tap()
    dialog = page.get_by_role("dialog")
    save = dialog.get_by_role("button", name="Save")

    home.json("memory", "replace", "Use yarn", "--id", fact)
    dialog.get_by_label("Fact").fill("Use pnpm")
    save.tap()
    expect(dialog.get_by_role("alert")).to_contain_text('now reads "Use yarn"')
    save.tap()
    expect(dialog).to_be_hidden()
    assert home.facts() == ["Use pnpm"]


def test_a_query_outlasts_a_change_and_a_failure_and_can_be_asked_again(home, page):
    main = visit(page, "beliefs")
    field = main.get_by_role("searchbox")
    field.fill("half a wo")
    field.blur()
    home.json("observe", "Invoices are sent on Fridays")
    expect(main).to_contain_text("Invoices")
    expect(field).to_have_value("half a wo")

    visit(page, "search")
    page.route("**/page/search?*", lambda route: route.abort(), times=1)
    field.fill("deploy")
    field.press("Enter")
    expect(main).to_contain_text("lore does not answer")
    expect(field).to_have_value("deploy")
    main.get_by_role("button", name="Try again").tap()
    expect(main).to_contain_text("Nothing found")

    home.add("Deploy from a tag")
    field.press("Enter")
    expect(main).to_contain_text("Deploy from a tag")


def test_a_skills_record_leads_to_its_oldest_use(home, page):
    recipes.approve(home)
    for _ in range(21):
        recipes.load(home).command(recipes.STEPS[0], "ok")
    home.json("backfill")
    main = visit(page, "skills")
    main.get_by_text("Record").tap()
    expect(main.get_by_text("1 more")).to_be_visible()
    home.dismiss_worker()


def test_a_double_tap_on_cancel_does_not_decide_the_card_behind_the_dialog(home, page):
    home.propose("Use pnpm")
    card = visit(page, "review").get_by_role("article")
    stop_time(page)
    card.get_by_role("button", name="Edit").tap()
    page.get_by_role("button", name="Cancel").tap()
    expect(page.locator("dialog")).to_have_count(0)

    card.get_by_role("button", name="Approve", exact=True).tap()
    page.clock.run_for(1000)
    card.get_by_role("button", name="Reject", exact=True).tap()

    expect(page.locator("#toast p")).to_have_text("Rejected: Use pnpm")
    assert home.facts() == []
