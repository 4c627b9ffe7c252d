"""Globs and guards through the MCP tools."""

import json

import pytest

from tests.support import surfaces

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
    tools.call("replace", fact_id=pushing, guards=[FORCE, TESTS])
    tools.call("remember", text="never commit secrets", guards=[{"kind": "deny-edit", "pattern": ".env"}])

    assert {card["text"]: (card["paths"], patterns(card)) for card in home.pending()} == {
        "Use the logger": (["src/**"], ["print("]),
        "Push with care": ([], ["git push -f", "git push --force", "make test"]),
        "Never commit secrets.": ([], [".env"]),
    }
    assert [patterns(fact) for fact in home.json("guard", "list")["facts"]] == [["git push -f"]]
