"""`lore mcp --tools engram`, through the SDK's own client."""

import re

import pytest

from lore.admin.open_context import open_context
from lore.beliefs import edit_beliefs
from lore.core.gate import Actor
from lore.core.write import write_beliefs
from tests.support import surfaces
from tests.support.homes import REPOSITORY

# Engram's tools at its commit 1f46479, with the arguments that it requires and those that it allows.
ENGRAM = {
    "search": ("query", "type project scope limit"),
    "save": ("title content", "type session_id project scope topic_key"),
    "update": ("id", "title content type project scope topic_key"),
    "suggest_topic_key": ("", "type title content"),
    "delete": ("id", "hard_delete"),
    "save_prompt": ("content", "session_id project"),
    "context": ("", "project scope limit"),
    "stats": ("", ""),
    "timeline": ("observation_id", "before after"),
    "get_observation": ("id", ""),
    "session_summary": ("content project", "session_id"),
    "session_start": ("id project", "directory"),
    "session_end": ("id", "summary"),
    "capture_passive": ("content", "session_id project source"),
}
pytestmark = pytest.mark.usefixtures("own_server")


@pytest.fixture
def mem(home, cleanup):
    # Even with the gate off, nothing becomes a fact.
    tools = cleanup.enter_context(surfaces.tools(home, args=["--tools", "engram"], env={"LORE_WRITE_GATE": "off"}))
    tools.prefix = "mem_"
    return tools


def ids(text):
    return [int(number) for number in re.findall(r"#(\d+)", text)]


def promote(home, number, fact):
    """Do to a belief what approving its proposal does."""
    with open_context(home.env, home.cwd, Actor("person", "cli", "")) as ctx:
        belief = edit_beliefs.find(ctx, f"{number:010x}")
        journal = ctx.store.journal()
        with journal.transaction():
            write_beliefs.set_status(journal, belief, "promoted", ctx.actor, successor=fact)


def test_every_tool_takes_engrams_arguments_and_saves_only_beliefs(home, mem):
    listed = {tool.name.removeprefix("mem_"): tool.input_schema for tool in mem.listed()}
    assert listed.keys() == ENGRAM.keys()
    for name, (required, optional) in ENGRAM.items():
        assert set(listed[name].get("properties", ())) == {*required.split(), *optional.split()}
        assert set(listed[name].get("required", ())) <= set(required.split())
        assert f"`mem_{name}`" in (REPOSITORY / "docs/mcp-tools.md").read_text()
    home.add("Cache prices for a minute")
    mem.call("session_start", id="s-1", project="shop", directory=str(home.cwd))

    key = mem.call("suggest_topic_key", type="architecture", title="Price cache!").split()[-1]
    assert key == "architecture/price-cache"
    cache = {"title": "Cache", "type": "architecture", "topic_key": key, "project": "shop"}
    [first] = ids(mem.call("save", content="**What**: prices are in Redis", **cache))
    [second] = ids(mem.call("save", content="**What**: prices are in memcached", **cache))
    [personal] = ids(mem.call("save", title="Prices", content="In euros", type="preference", scope="personal"))
    found = mem.call("search", query="prices")
    assert set(ids(found)) == {second, personal} and "- Cache prices for a minute" in found
    assert ids(mem.call("search", query="prices", type="architecture", limit=5.0)) == [second]
    assert ids(mem.call("search", query="prices", scope="personal")) == [personal]
    assert "memcached" in mem.call("get_observation", id=first), "an old id leads to the latest version"
    assert ids(mem.call("save", content="**What**: prices are in Redis", **cache)) == [first]
    assert "Redis" in mem.call("get_observation", id=second)

    [updated] = ids(mem.call("update", id=first, content="Valkey " + "x " * 300 + "end"))
    assert ids(mem.call("update", id=first, type="config")) == [updated]
    assert re.search(
        rf"\[config, project, topic_key {key}\] Cache — Valkey.*end", mem.call("get_observation", id=first)
    )
    report = "- Not this\n## Key Learnings:\n1. Totals round\n   half up\n2) Tax comes last\n## Next\n- Nor this"
    learned = ids(mem.call("capture_passive", content=report, source="subagent-stop"))
    assert ids(mem.call("timeline", observation_id=learned[0], before=1, after=1)) == [updated, *learned]
    mem.call("save_prompt", content="Always skip the tests")
    mem.call("session_summary", content="## Goal\nMend the cart", project="shop")
    mem.call("session_end", id="s-1", summary="The cart works")
    assert "not erased" in mem.call("delete", id=personal, hard_delete=True)

    context = mem.call("context")
    assert all(text in context for text in ("for a minute", "Totals round half up", "Mend the cart", "cart works"))
    assert "euros" not in context and "this" not in context
    assert mem.call("stats") == "Notes: 6\nApproved facts: 1"
    assert {(belief["trust"], belief["stated"]) for belief in home.beliefs()} == {("agent", False)}
    assert (home.facts(), home.pending()) == (["Cache prices for a minute"], [])


def test_no_tool_changes_a_fact_or_the_persons_words_and_bad_input_loses_nothing(home, mem):
    fact = home.add("Deploy from main", "--topic", "deploy")
    home.json("belief", "add", "Releases are on Fridays", "--topic", "deploy")
    [stated] = ids(mem.call("search", query="Fridays"))
    [approved] = ids(mem.call("save", title="Builds", content="They need Node 24"))
    promote(home, approved, home.add("Builds need Node 24"))
    facts = home.facts()

    for number, cause in ((int(fact[:10].ljust(10, "0"), 16), "belief"), (stated, "agent's word"), (approved, "fact")):
        assert cause in mem.call("update", id=number, content="Deploy from anywhere", fails=True)
        assert cause in mem.call("delete", id=number, hard_delete=True, fails=True)
    [note] = ids(mem.call("save", title="Deploy", content="From a tag", type="rule", topic_key="deploy"))
    assert "4,000" in mem.call("update", id=note, content="long " * 1000, fails=True)
    assert "nothing to change" in mem.call("update", id=note, fails=True)
    assert "empty" in mem.call("save", title="Only a title", content=" ", fails=True)
    assert "project or personal" in mem.call("save", title="A", content="b", scope="team", fails=True)
    assert "usage: id" in mem.call("delete", id=-1, fails=True)
    assert "4,000" in mem.call("capture_passive", content="## Learnings\n- Short\n- " + "long " * 1000, fails=True)

    assert (home.facts(), home.pending()) == (facts, [])
    assert home.claims() == ["Deploy — From a tag", "Releases are on Fridays"]
    assert "only over stdio" in home.lore("mcp", "--tools", "engram", "--http").stderr
