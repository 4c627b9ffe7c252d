"""Cards through the APIs, where a token sees only what it is granted."""

from datetime import UTC, datetime

from lore import Lore
from lore.api import Guard
from tests.support.shop import cite, learn
from tests.support.transcripts import ClaudeTranscript


def test_python_gives_the_quotes_and_replaces_a_related_fact(home, own_environment):
    home.add("Install with npm", "--scope", "user")
    learn(home, "Install with pnpm", [cite(home, "pnpm please")])
    lore = Lore(person=True)

    [card] = lore.pending()
    lore.approve(card.id, swap=[card.related[0].id])

    assert (card.said.times, card.said.quotes[0].quote, card.evidence_check) == (1, "pnpm please", None)
    assert home.facts() == ["Install with pnpm"]


def test_a_token_learns_nothing_of_conversations_that_it_may_not_read(home, served):
    ClaudeTranscript(home, at=datetime.now(UTC)).user("The merger is on Monday.")
    token = served.token("claude")
    for guess in ("Monday", "Tuesday"):
        served.json("POST", "/v1/facts", {"text": guess, "evidence": f"The merger is on {guess}"}, token=token)

    right, wrong = (card["evidence_check"] for card in served.json("GET", "/v1/proposals", token=token)["proposals"])

    assert right == wrong and right["result"] == "unchecked"
    assert [card["evidence_check"]["result"] for card in home.pending()] == ["own_words", "not_found"]


def test_a_token_sees_and_replaces_nothing_of_a_scope_that_it_lacks(home, served):
    fact = home.add("Install with npm")
    learn(home, "Install with pnpm", [cite(home, "pnpm please"), cite(home, "pnpm for acme")], proposed_in="user")
    token = served.token("phone", "review", "user")

    [card] = served.json("GET", "/v1/proposals", token=token)["proposals"]

    assert (card["related"], card["said"]) == ([], {"times": 0, "conversations": 0, "quotes": []})
    refused = served.error("POST", f"/v1/proposals/{card['id']}/approve", {"swap": [fact]}, token=token)
    assert refused == (404, "match_not_found")
    assert (home.pending()[0]["said"]["times"], len(home.pending()[0]["related"])) == (2, 1)


def test_python_writes_reviews_and_reports_guards(home, own_environment):
    agent = Lore(agent="planner")
    person = Lore(person=True)
    guard = Guard("deny-command", "git push -f")
    proposal = agent.remember("Take care", paths=["src/**"], guards=[guard])
    [card] = agent.pending()
    assert (card.paths, card.guards[0].description) == (("src/**",), "stops the command `git push -f`")

    fact_id = person.approve(proposal.id, no_guard=True).id
    assert agent.facts()[0].guards == ()
    person.replace(fact_id, "Take care", guards=card.guards)
    person.replace(fact_id, "Take great care")

    [fact] = agent.facts()
    assert (fact.paths, fact.guards) == (card.paths, card.guards)
    assert [(record.id, record.stopped) for record in agent.report()] == [(fact_id, 0)]


def test_a_replay_has_only_the_history_that_a_token_may_read(home, served):
    ClaudeTranscript(home).user("Ship it").command("git push -f origin merger")
    token = served.token("bot", "propose", "user")
    body = {"text": "Take care", "scope": "user", "guards": [{"kind": "deny-command", "pattern": "git push"}]}
    served.json("POST", "/v1/facts", body, token=token)

    [own] = served.json("GET", "/v1/proposals")["proposals"][0]["replays"]
    [withheld] = served.json("GET", "/v1/proposals", token=token)["proposals"][0]["replays"]

    assert own["examples"][0]["text"] == "git push -f origin merger"
    assert (withheld["total"], withheld["examples"]) == (0, [])
    body["guards"][0]["pattern"] = "a | b"
    assert served.error("POST", "/v1/facts", body, token=token)[1] == "invalid_value"
