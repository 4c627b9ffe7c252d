"""Globs and guards through the MCP tools."""

import json

import pytest

from tests.support import surfaces
from tests.support.transcripts import ClaudeTranscript

FORCE = {"kind": "deny-command", "pattern": "git push --force"}
TESTS = {"kind": "require", "pattern": "make test", "before": "git push"}
pytestmark = pytest.mark.usefixtures("own_server")


def patterns(shape):
    return [guard["pattern"] for guard in shape["guards"]]


def test_a_model_proposes_globs_and_guards_and_is_told_what_is_wrong_with_one(home, cleanup):
    pushing = home.add("Push with care", "--deny-command", "git push -f")
    home.add("Never commit secrets.")
    tools = cleanup.enter_context(surfaces.tools(home))
    assert "$ref" not in json.dumps([tool.input_schema for tool in tools.listed()])

    def refusal(**arguments):
        return tools.call("remember", text="A rule", fails=True, **arguments)

    assert "such as 'git push --force'" in refusal(guards=[FORCE | {"pattern": "make && make install"}])
    assert "guards.0.kind: Input should be 'deny-command'" in refusal(guards=[FORCE | {"kind": "ban"}])
    assert "guards.1.pattern: Field required" in refusal(guards=[FORCE, {"kind": "deny-edit"}])
    assert "go together" in refusal(guards=[TESTS | {"before": None}])
    assert "invalid_value" in refusal(paths=["*.{js,ts}"])
    assert "empty_text" in tools.call("replace", fact_id=pushing, fails=True)
    assert not home.pending()

    tools.call("remember", text="Use the logger", paths=["src/**"], guards=[{"kind": "deny-text", "pattern": "print("}])
    assert "It adds a guard that needs `make test`" in tools.call("replace", fact_id=pushing, guards=[FORCE, TESTS])
    tools.call("remember", text="never commit secrets", guards=[{"kind": "deny-edit", "pattern": ".env"}])

    assert {card["text"]: (card["paths"], patterns(card)) for card in home.pending()} == {
        "Use the logger": (["src/**"], ["print("]),
        "Push with care": ([], ["git push -f", "git push --force", "make test"]),
        "Never commit secrets.": ([], [".env"]),
    }
    assert [patterns(fact) for fact in home.json("guard", "list")["facts"]] == [["git push -f"]]

    listed = tools.call("memory_list")
    assert "Push with care  (deny-command `git push -f`)" in listed and "stops" not in listed


def test_a_form_shows_a_guard_with_its_replay_and_takes_the_fact_without_it(home, cleanup):
    ClaudeTranscript(home).user("Seed it").command("node seed.js").command("bun test")
    home.propose("Use Bun", "--deny-command", "node", "--path", "web/**")
    many = home.propose("Take care", *(f"--deny-command=tool{number}" for number in range(4)))
    tools = cleanup.enter_context(surfaces.tools(home))

    tools.answer = "approve text only"
    tools.call("review")

    assert tools.forms == ["+ Use Bun  (only for web/**)\n+ adds a guard that stops the command `node`"]
    assert "would have stopped 1 of 2 commands. Such as `node seed.js`" in tools.fields[0]["description"]
    assert home.json("guard", "list")["facts"] == []
    assert "Use Bun  (only for web/**)" in tools.call("memory_list")
    assert "too much for a form" in tools.call("review", proposal_id=many, fails=True)
