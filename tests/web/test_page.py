"""The web page, in real Chromium."""

import pytest
from freezegun import freeze_time
from playwright.sync_api import expect

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.memory import edit_facts
from tests.skills.test_installing import carry
from tests.support import recipes, shop, surfaces
from tests.support.surfaces import press
from tests.support.transcripts import ClaudeTranscript

VIEWS = [
    "review",
    "memory",
    "report",
    "search?query=stripe+img",
    "beliefs",
    "timeline",
    "skills",
    "activity",
    "sync",
    "trends",
]
MARKUP = '<img src=x onerror="document.title=1"><b>stripe</b>'
OVERVIEW = "**/page/overview?*"  # every drawing begins with this request
expect.set_options(timeout=120_000)


@pytest.fixture
def page(browser, served):
    with surfaces.page(browser, served) as opened:
        yield opened


def visit(page, view):
    page.evaluate("view => { location.hash = `#/${view}` }", view)
    expect(page.locator("h1")).to_have_text(view.partition("?")[0].title())
    return page.locator("main")


def test_an_empty_store_says_what_to_do_and_a_stranger_is_asked_for_a_token(served, page):
    assert "token" not in page.url
    for view in VIEWS:
        expect(visit(page, view).locator(".empty, section .dim").first).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Token").fill(served.token("viewer", "read", "all"))
    page.keyboard.press("Enter")
    served.home.propose("Use pnpm")
    expect(visit(page, "review")).to_contain_text("This token cannot approve")


def token_field(page):
    """Asked for on the way to the memory view, with the event stream still open."""
    page.evaluate("() => { localStorage.token = 'wrong'; location.hash = '#/memory' }")
    return page.get_by_label("Token")


def propose_and_see_it_put_off(home, page):
    home.propose("Use pnpm")
    expect(page).to_have_title("(1) lore")
    with page.expect_request(OVERVIEW):
        pass  # it tries again


def enter_as_a_change_arrives(home, page, text):
    """The answer to Enter is held back, so that the change is heard of first."""
    held = []
    page.route(OVERVIEW, lambda route: held.append(route), times=1)
    with page.expect_request(OVERVIEW):
        page.keyboard.press("Enter")
    with page.expect_response(OVERVIEW):
        home.propose(text)
    held[0].continue_()


def test_a_change_that_arrives_meanwhile_does_not_swallow_a_search(home, page):
    home.add("Deploy from a tag")
    main = visit(page, "search")
    main.get_by_role("searchbox").fill("deploy")
    enter_as_a_change_arrives(home, page, "Use pnpm")
    expect(main).to_contain_text("Deploy from a tag")


def test_a_change_that_arrives_meanwhile_does_not_swallow_signing_in(served, page):
    token_field(page).fill(served.token("viewer", "read", "all"))
    enter_as_a_change_arrives(served.home, page, "Use pnpm")
    expect(page.locator("h1")).to_have_text("Memory")


def test_a_change_waits_for_a_person_who_is_typing(home, page):
    field = visit(page, "beliefs").get_by_role("searchbox")
    field.fill("half a wo")
    home.json("observe", "The cart tests need the Stripe mock")
    propose_and_see_it_put_off(home, page)
    expect(field).to_have_value("half a wo")
    field.fill("")
    expect(page.locator("main")).to_contain_text("The cart tests need the Stripe mock")


def test_a_change_waits_for_a_click_to_end(home, page):
    home.add("Use npm")
    visit(page, "memory").get_by_role("button", name="Remove").hover()
    page.mouse.down()
    propose_and_see_it_put_off(home, page)
    page.mouse.up()
    expect(page.get_by_role("region", name="This project")).not_to_contain_text("Use npm")


def test_a_change_leaves_the_cursor_in_its_field(home, page):
    field = token_field(page)
    field.focus()
    first = field.element_handle()
    home.propose("Use pnpm")
    first.wait_for_element_state("hidden")
    expect(field).to_be_focused()


def test_the_review_goes_by_keys_with_diff_evidence_and_cost(home, page):
    shop.fill(home)
    card = page.get_by_role("article")
    expect(page.locator(".list > a").first).to_contain_text("update the skill reset-db")  # the last to be proposed
    expect(page.locator(".list > a")).to_have_count(4)
    page.locator(".list > a").first.click()
    expect(card.locator(".warn")).to_contain_text("deletes containers")
    press(page, "j")
    expect(card.locator(".diff .bad mark")).to_have_text(["the", "main", "branch,"])
    expect(card.locator(".entry.chosen mark")).to_have_text("No, we deploy from a release tag now.")
    expect(card).to_contain_text("I will deploy from main.")
    expect(card).to_contain_text("found in your own words")
    expect(card).to_contain_text("169 of 8,800 used after")
    press(page, "e")
    page.get_by_label("Text").fill(" ")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("dialog")).to_contain_text("The text is empty")
    page.get_by_label("Text").fill("Deploy from a tag.")
    page.keyboard.press("Control+Enter")
    expect(card).to_contain_text("Migrations must be reversible")
    press(page, "r")
    page.get_by_label("Reason").fill("Not true here")
    page.keyboard.press("Control+Enter")
    expect(page).to_have_title("(2) lore")
    assert "Deploy from a tag." in home.facts() and b"Not true here" in home.bytes_on_disk()


def test_a_card_shows_what_was_said_and_one_button_replaces_the_fact(home, page):
    home.add("Install with npm", "--scope", "user")
    home.propose("Use tabs", "--evidence", "tabs, always")
    (home.cwd / "AGENTS.md").write_text("- Use spaces\n")
    quotes = ["pnpm please", "I said pnpm", "(pnpm) again", "why not pnpm?"]
    shop.learn(home, "Install with pnpm", [shop.cite(home, text, days_ago=age) for age, text in enumerate(quotes)])
    expect(page.locator(".list > a")).to_have_count(2)
    page.locator(".list > a").first.click()
    card = page.get_by_role("article")
    expect(card).to_contain_text("said 4 times in 4 conversations")
    expect(card.locator("blockquote")).to_have_text(quotes)
    card.locator(".saying a").nth(2).click()
    expect(page.locator(".entry.chosen mark")).to_have_text("(pnpm) again")

    expect(visit(page, "review").locator(".related")).to_contain_text("Install with npm")
    page.wait_for_timeout(500)  # a card takes no click in its first 400 ms, so waiting longer does no harm
    card.get_by_role("button", name="Replace this fact").click()
    expect(card).to_contain_text("The quote is not checked")
    expect(card.locator(".related")).to_contain_text("AGENTS.md:1")
    assert home.facts() == ["Install with pnpm"]


def test_a_conflict_is_side_by_side_and_a_full_scope_asks_for_a_swap(home, other_home, page):
    home.add("Deploy from main")
    carry(home, other_home)
    home.json("memory", "replace", "Deploy from a tag", "--match", "Deploy")
    other_home.json("memory", "replace", "Deploy from release", "--match", "Deploy")
    carry(other_home, home)
    sides = page.locator(".sides > .card")
    expect(sides).to_contain_text(["Deploy from release", "Deploy from a tag"])
    assert len({surfaces.box_of(each)["y"] for each in sides.all()}) == 1
    press(page, "1")
    expect(page.locator(".empty")).to_be_visible()
    assert home.facts() == ["Deploy from a tag"]

    home.json("config", "set", "memory_cap", 25)
    home.propose("Never push to main")
    expect(page.get_by_role("article")).to_contain_text("16 over the cap")
    press(page, "y")
    expect(page.get_by_role("checkbox", name="Deploy from a tag")).to_be_checked()
    page.get_by_role("button", name="Give these up").click()
    expect(page.locator(".empty")).to_be_visible()
    assert home.facts() == ["Never push to main"]


def test_memory_beliefs_skills_and_the_dream_can_be_worked_with(home, page):
    shop.fill(home)
    home.json("sync", "init", home.path / "shared")
    main = visit(page, "memory")
    project = main.get_by_role("region", name="This project")
    project.locator(".row", has_text="Use pnpm").get_by_role("button", name="Remove").click()
    expect(project).not_to_contain_text("Use pnpm")
    main.get_by_role("button", name="Undo").first.click()
    expect(project).to_contain_text("Use pnpm")
    expect(project.get_by_role("meter")).to_have_attribute("aria-valuenow", "171")

    visit(page, "search?query=redis").get_by_text("Score").click()
    expect(main).to_contain_text("whole conversation")
    main.locator("section a").click()
    expect(main.locator(".entry.chosen")).to_contain_text("Why did we drop the redis cache?")

    node = visit(page, "beliefs").locator("svg").get_by_role("link", name="billing/client.py retries")
    before = node.get_attribute("transform")
    node.locator("circle").drag_to(main.locator("svg"), target_position={"x": 90, "y": 60}, steps=6)
    assert node.get_attribute("transform") != before
    node.locator("circle").click()
    expect(main.locator("article h2")).to_contain_text("retries a failed charge")
    main.get_by_role("button", name="It is wrong").click()
    expect(main.locator("article .tag").first).to_have_text("retracted")

    visit(page, "skills").get_by_role("button", name="Retire").click()
    expect(main.get_by_role("button", name="Restore")).to_be_visible()
    home.json("observe", "Please, the cart tests need the Stripe mock from tests/stripe_mock.py")
    visit(page, "activity").get_by_role("button", name="Preview").click()
    expect(main.locator("section").first).to_contain_text("merged")
    assert home.json("stats")["beliefs"].get("merged") is None
    expect(visit(page, "sync")).to_contain_text("Last synced")
    expect(visit(page, "trends").locator(".figure")).to_have_text(["6", str(len(home.beliefs())), "70%"])
    home.dismiss_worker()


def test_stored_text_stays_text_on_a_phone_in_the_dark(home, served, browser):
    talk = ClaudeTranscript(home).user(f"Always use {MARKUP} " + "long" * 60)
    home.add(MARKUP)
    home.propose(f"{MARKUP} \u202e" + "long" * 60, "--why", MARKUP, "--evidence", MARKUP)
    home.json("observe", f"{MARKUP} is in src/{'long' * 20}.py")
    recipes.approve(home, recipes.text(when=f"Use for {MARKUP}", steps=[MARKUP]))
    home.json("review", talk.id)
    with surfaces.page(browser, served, viewport={"width": 360, "height": 700}, color_scheme="dark") as page:
        for view in VIEWS:
            main = visit(page, view)
            assert main.locator("img, b").count() == 0 and "\u202e" not in main.inner_text()
            assert view in ("activity", "sync", "trends") or "<img src=x" in main.inner_text()
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        expect(page.locator("body")).to_have_css("background-color", "rgb(19, 21, 25)")
        page.get_by_role("button", name="Theme").click()
        expect(page.locator("body")).to_have_css("background-color", "rgb(246, 246, 243)")
    assert "default-src 'none'; script-src 'self'" in served.http.get("/").headers["content-security-policy"]


def test_nothing_is_approved_or_undone_unseen(home, page):
    recipes.propose(home, recipes.text(steps=[*(f"make step-{number}" for number in range(50)), "rm -rf data"]))
    home.propose("Use pnpm")
    expect(page.locator(".list > a")).to_have_count(2)
    press(page, "y")
    expect(page.locator("#toast")).to_contain_text("It can be approved once")
    assert len(home.pending()) == 2
    page.get_by_text("deletes files").scroll_into_view_if_needed()
    page.mouse.wheel(0, 2000)
    press(page, "y")
    expect(page.get_by_role("article").get_by_text("Use pnpm")).to_be_in_viewport()

    home.json("memory", "replace", "Use yarn", "--id", home.add("Use npm"))
    expect(visit(page, "memory")).to_contain_text("Use yarn")
    page.get_by_role("button", name="Undo").dblclick()
    expect(page.get_by_role("region", name="This project")).to_contain_text("Use npm")
    assert home.facts() == ["Use npm"]


def test_an_expired_fact_stays_expired_when_it_is_edited_and_can_be_renewed(home, page):
    with freeze_time("2020-01-01"), open_context(home.env, home.cwd, Actor("person", "cli")) as ctx:
        edit_facts.add(ctx, "project", FactDraft("Code freeze", expires=ctx.clock() + 1000))
    project = visit(page, "memory").get_by_role("region", name="This project")
    project.get_by_text("1 expired").click()
    project.get_by_role("button", name="Edit").click()
    page.get_by_role("textbox", name="Fact").fill("Code freeze on main")
    page.get_by_role("button", name="Save").click()
    expect(project).to_contain_text("Code freeze on main")
    assert home.facts() == []

    project.get_by_role("button", name="Renew").click()
    page.get_by_role("dialog").get_by_role("button", name="Renew").click()

    expect(project).not_to_contain_text("1 expired")
    (fact,) = home.json("memory", "show")["facts"]
    assert fact["text"] == "Code freeze on main" and fact["expires"]


def test_an_undo_of_several_facts_asks_first_and_can_be_undone(home, page):
    home.json("memory", "move", "--id", home.add("Use tabs"), "--to", "user")
    main = visit(page, "memory")

    for step, region in [("Undo", "This project"), ("Redo", "You")]:
        main.get_by_role("button", name=step).first.click()
        expect(page.get_by_role("dialog")).to_contain_text("Use tabs")
        expect(main.get_by_role("region", name=region, include_hidden=True)).not_to_contain_text("Use tabs")
        page.get_by_role("button", name="Take it back").click()
        expect(main.get_by_role("region", name=region)).to_contain_text("Use tabs")


def test_a_guard_is_reviewed_kept_through_an_edit_dropped_and_reported(home, page):
    ClaudeTranscript(home).user("Seed it").command(f"node seed.js '{MARKUP}'").command("bun test")
    home.propose("Use Bun", "--deny-command", "node")
    card = page.get_by_role("article")
    expect(card.locator(".replay")).to_contain_text("Would have stopped 1 of 2 commands")
    expect(card.locator(".replay code")).to_have_text(f"node seed.js '{MARKUP}'")
    press(page, "w")
    expect(page.locator("main")).to_contain_text("Nothing awaits review")
    assert home.json("guard", "list")["facts"] == []

    home.add("Use the logger", "--path", "src/**", "--deny-text", "print(")
    section = visit(page, "memory").get_by_role("region", name="This project, only for src/**")
    expect(section).to_contain_text("of 4,400 characters")
    section.get_by_role("button", name="Edit").click()
    page.get_by_label("Fact").fill("Log through the logger")
    page.keyboard.press("Control+Enter")
    expect(section).to_contain_text("Log through the logger")
    expect(section).to_contain_text("stops adding `print(` to `src/**`")
    section.get_by_role("button", name="Drop guard").click()
    expect(page.locator(".diff").first).to_contain_text("drops the guard")
    page.get_by_role("button", name="Undo").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("adds a guard that stops adding")
    page.get_by_role("button", name="Take it back").click()
    expect(section).to_contain_text("stops adding")

    row = visit(page, "report").get_by_role("row", name="Log through the logger")
    expect(row.get_by_role("cell")).to_have_text(["Log through the logger", "0", "0", "0", "0"])
