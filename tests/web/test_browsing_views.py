"""The web page's search, conversations, beliefs, activity and sync, in real Chromium."""

import shutil
from datetime import timedelta
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from lore.admin.open_context import open_context
from lore.beliefs import edit_beliefs, graph_view
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.core.store import learning_progress
from lore.core.store.learning_progress import LoggedRun
from lore.core.write import write_beliefs
from tests.support import surfaces
from tests.support.transcripts import START, ClaudeTranscript

expect.set_options(timeout=120_000)


@pytest.fixture
def page(browser, served):
    with surfaces.page(browser, served, viewport={"width": 390, "height": 844}) as opened:
        yield opened


def visit(page, view):
    page.evaluate("view => { location.hash = `#/${view}` }", view)
    expect(page.locator("h1")).to_have_text(view.partition("?")[0].title())
    return page.locator("main")


def as_person(home, cwd=None):
    return open_context(home.env, cwd or home.cwd, Actor("person", "cli"))


def believe(ctx, claim):
    return edit_beliefs.add(ctx, "project", BeliefDraft(claim)).belief


def test_the_open_belief_stays_open_and_a_dead_one_is_listed_but_not_counted(home, page):
    with as_person(home) as ctx:
        old = believe(ctx, "Staging runs on Heroku")
        new = believe(ctx, "The cart tests need the Stripe mock")
        with ctx.store.journal().transaction():
            write_beliefs.set_status(ctx.store.journal(), old, "superseded", ctx.actor, successor=new.key)
    main = visit(page, "beliefs")
    home.json("observe", "Invoices are sent on Fridays")
    expect(main.locator(".list")).to_contain_text("Invoices")
    main.get_by_role("button", name="It is wrong").click()
    expect(main.locator("article .tag").first).to_have_text("retracted")
    assert home.claims() == ["Invoices are sent on Fridays"]

    main.get_by_label("Inactive ones").check()
    expect(main.locator(".list .tag")).to_have_text(["retracted", "superseded"])
    expect(visit(page, "trends").locator(".figure").nth(1)).to_have_text("1")


def test_another_projects_graph_has_directions_and_leads_to_what_it_leaves_out(home, page):
    with as_person(home, home.repository("blog")) as ctx:
        claims = [f"src/feed.py calls render_part{number}" for number in range(30)]
        first, second, *_ = [believe(ctx, claim).key for claim in claims]
        graph_view.link(ctx, first, "depends_on", second, remove=False)
    main = visit(page, f"beliefs?everywhere=true&id={second[:8]}")
    links = main.get_by_role("region", name="Links")
    expect(links).to_contain_text(f"{claims[0]} depends on this belief")
    expect(main.locator("line:not(.mentions)")).to_have_attribute("marker-end", "url(#arrow)")
    expect(main).to_contain_text("Only the nearest 24 are drawn")

    links.get_by_role("link", name="src/feed.py", exact=True).click()
    expect(links).to_contain_text("Showing 24 of 30 links")
    links.get_by_role("button", name="Show more").click()
    expect(links.get_by_role("link")).to_have_count(30)


def test_a_list_that_is_cut_leads_to_the_rest_and_sync_and_activity_keep_up(home, page):
    for number in range(31):
        ClaudeTranscript(home, at=START + timedelta(days=number)).user(f"Tune the redis cache, round {number}")
    home.json("index")
    main = visit(page, "timeline")
    expect(main).to_contain_text("Showing the latest 30 conversations")
    main.get_by_role("button", name="Show more").click()
    expect(main.get_by_text("round 0")).to_be_in_viewport()
    expect(main.get_by_role("button", name="Show more")).to_have_count(0)
    visit(page, "search?query=redis").get_by_role("button", name="Show more").click()
    expect(main.locator("mark")).to_have_count(20)

    expect(visit(page, "activity")).to_contain_text("No runs yet")
    with as_person(home) as ctx, ctx.store.journal().transaction():
        for number in range(31):
            learning_progress.log_run(ctx.store.journal().db, LoggedRun(number, "dream", "", "", "", []))
    main.get_by_role("button", name="Show more").click()
    expect(main.get_by_role("heading", name="Dream", exact=True)).to_have_count(31)

    home.json("sync", "init", home.path / "shared")
    expect(visit(page, "sync")).to_contain_text("Last synced")
    expect(main.locator(".tag")).to_have_text("all sent")
    shutil.rmtree(home.path / "shared")
    (home.path / "shared").write_text("not a folder")
    assert home.lore("sync").returncode == 1
    expect(main.locator(".tag")).to_have_text("failing")
    home.dismiss_worker()


def test_a_hit_opens_where_it_is_and_says_whose_it_is(served, page):
    home = served.home
    filler = "Nothing to see on this line.\n" * 200
    talk = ClaudeTranscript(home).user("Read the log").assistant(f"{filler}The okapi escaped.\n{filler}")
    fork = talk.fork().user("Try the zebra instead")
    talk.subagent().user("Count the giraffes")
    (home.cwd / "guide.md").write_text("# Refunds\n\nA refund needs a manager.\n")
    home.json("docs", "add", "guide.md")

    def open_hit(word, label):
        main = visit(page, f"search?query={word}")
        expect(main.locator("section")).to_contain_text(label)
        main.locator("section a").click()
        expect(main.locator(".entry.chosen mark")).to_be_in_viewport()
        return main

    expect(open_hit("manager", "guide.md:1").locator("h1")).to_have_text("Document")
    assert served.json("GET", f"/v1/conversations/{quote(str(home.cwd / 'guide.md'), safe='')}")["total"] == 1
    expect(open_hit("giraffes", "subagent").get_by_role("heading", name="Subagent 1")).to_be_visible()
    expect(open_hit("okapi", "claude").get_by_role("link", name=fork.id[:8])).to_be_visible()
    open_hit("zebra", "fork").get_by_role("link", name=talk.id[:8]).click()
    expect(page.locator("main")).to_contain_text("Read the log")
    home.dismiss_worker()
