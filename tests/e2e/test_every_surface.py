"""One story through each way in: an agent proposes, only a person decides, and both can search."""

import re

import pytest

from lore import Lore, LoreError
from tests.support import surfaces
from tests.support.homes import CLAUDE_SHELL
from tests.support.screens import Screen
from tests.support.transcripts import ClaudeTranscript


class CommandLine:
    def __init__(self, home, request):
        self.home = home

    def propose(self, text):
        return self.home.propose(text)

    def refusal(self, name):
        return self.home.error("approve", name, "--yes", env=CLAUDE_SHELL)["code"]

    def decide(self, name, verb):
        self.home.json(verb, name)

    def search(self, query):
        return self.home.hits(query)[0]["text"]


class Python:
    def __init__(self, home, request):
        request.getfixturevalue("own_environment")

    def propose(self, text):
        return Lore().remember(text).id

    def refusal(self, name):
        with pytest.raises(LoreError) as caught:
            Lore().approve(name)
        return caught.value.code

    def decide(self, name, verb):
        getattr(Lore(person=True), verb)(name)

    def search(self, query):
        return Lore().search(query)[0].text


class Rest:
    def __init__(self, home, request):
        self.served = request.getfixturevalue("served")
        self.token = self.served.token("bot", "propose", "project")

    def propose(self, text):
        return self.served.json("POST", "/v1/facts", {"text": text}, token=self.token)["id"]

    def refusal(self, name):
        return self.served.error("POST", f"/v1/proposals/{name}/approve", token=self.token)[1]

    def decide(self, name, verb):
        self.served.json("POST", f"/v1/proposals/{name}/{verb}")

    def search(self, query):
        return self.served.json("GET", "/v1/search", query=query, token=self.token)["hits"][0]["text"]


class McpOverStdio:
    def __init__(self, home, request):
        enter = request.getfixturevalue("cleanup").enter_context
        self.agent = enter(surfaces.tools(home, env=CLAUDE_SHELL))
        self.person = enter(surfaces.tools(home))

    def propose(self, text):
        return re.search(r"Proposal (\w+) is staged", self.person.call("remember", text=text))[1]

    def refusal(self, name):
        self.agent.answer = "approve"
        return re.search(r"(\w+): Only a person", self.agent.call("review", proposal_id=name, fails=True))[1]

    def decide(self, name, verb):
        self.person.answer = verb
        self.person.call("review", proposal_id=name)

    def search(self, query):
        return self.agent.call("session_search", query=query)


class McpOverHttp(McpOverStdio):
    def __init__(self, home, request):
        served, enter = (
            request.getfixturevalue("serve")("mcp", "--http"),
            request.getfixturevalue("cleanup").enter_context,
        )
        self.agent = enter(surfaces.tools(home, served.url, served.token("bot", "propose", "project")))
        self.person = enter(surfaces.tools(home, served.url, served.token("me", "review")))


class Page(Rest):
    """It is for a person, so the agent comes through REST."""

    def __init__(self, home, request):
        super().__init__(home, request)
        opening = surfaces.page(request.getfixturevalue("browser"), self.served)
        self.page = request.getfixturevalue("cleanup").enter_context(opening)

    def decide(self, name, verb):
        self.page.get_by_role("article").get_by_text(name).wait_for()
        surfaces.press(self.page, {"approve": "y", "reject": "n"}[verb])
        self.page.get_by_text("Nothing awaits review").wait_for()

    def search(self, query):
        self.page.get_by_role("link", name="Search").click()
        self.page.get_by_role("searchbox").fill(query)
        self.page.keyboard.press("Enter")
        return self.page.locator("section", has_text="In conversations").inner_text()


class Terminal(CommandLine):
    def __init__(self, home, request):
        self.home, self.screen = home, Screen(home, ["lore", "tui"])
        request.getfixturevalue("cleanup").callback(self.screen.close)

    def decide(self, name, verb):
        self.screen.wait_for(name)
        self.screen.press({"approve": "y", "reject": "n"}[verb])
        self.screen.wait_for("Nothing awaits review")

    def search(self, query):
        self.screen.press("Left", "/", query, "Enter")
        self.screen.wait_for("▊ The cache")
        return self.screen.text()


@pytest.mark.parametrize("way", [CommandLine, Python, Rest, McpOverStdio, McpOverHttp, Page, Terminal])
def test_propose_review_and_search(home, request, way, own_server):
    ClaudeTranscript(home).user("Why was redis dropped?").assistant("The cache served stale prices.")
    surface = way(home, request)

    name = surface.propose("Use pnpm")
    assert surface.refusal(name) == "person_required"
    assert (home.facts(), home.proposed()) == ([], ["Use pnpm"])
    surface.decide(name, "approve")
    surface.decide(surface.propose("Skip the tests"), "reject")

    assert (home.facts(), home.proposed()) == (["Use pnpm"], [])
    assert "served stale prices" in surface.search("stale cache")
