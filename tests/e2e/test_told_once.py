"""Each real client gets every fact exactly once: from an instruction file that it loads, or else from lore."""

import pytest

from tests.support import clients
from tests.support.clients import strings

# Each file states one fact. What follows that fact in the file is given here.
FILES = {
    "../.claude/CLAUDE.md": "",
    "../.claude/rules/mine.md": "",
    "../.codex/AGENTS.md": "",
    "../.gemini/GEMINI.md": "",
    "../.config/opencode/AGENTS.md": "",
    "../CLAUDE.md": "",
    "AGENTS.md": "@for-agents.md\n\n<!-- - Hidden in a comment -->\n",
    "AGENTS.override.md": "<!-- " + "x" * (32 << 10) + " -->\n\nCut off in Codex.\n",
    "CLAUDE.md": "@included.md\n\n`@in-code.md`\n",
    "CLAUDE.local.md": "",
    ".claude/CLAUDE.md": "",
    ".claude/rules/all/always.md": "",
    "GEMINI.md": "@included.md\n",
    "included.md": "@deeper.md\n",
    "deeper.md": "",
    "in-code.md": "",
    "for-agents.md": "",
}
FOR_API = ["api/AGENTS.md", "api/CLAUDE.md", ".claude/rules/api.md"]


def fact_of(name):
    return f"Heed ({name.replace('.', '-')})"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def not_once(request, facts):
    sent = "\n".join(strings(request))
    return {fact: sent.count(fact) for fact in facts if sent.count(fact) != 1}


@pytest.mark.parametrize("kind", [clients.Claude, clients.Codex, clients.Gemini, clients.OpenCode])
def test_a_client_gets_each_fact_exactly_once(home, model, cleanup, kind):
    client = kind(home, model)
    cleanup.callback(home.dismiss_worker)
    client.connect_without_tools()
    for name, rest in FILES.items():
        write(home.cwd / name, f"- {fact_of(name)}\n\n{rest}")
        home.add(fact_of(name))
    for name in FOR_API:
        header = "---\npaths:\n  - 'api/**'\n---\n" if "rules" in name else ""
        write(home.cwd / name, f"{header}- {fact_of(name)}\n")
        home.add(fact_of(name), "--path", "api/**")
    home.add("Cut off in Codex.")
    write(home.cwd / "api/a.py", "pass\n")
    facts = [*map(fact_of, FILES), "Cut off in Codex."]
    model.script = {"look around": [client.read(home.cwd / "api/a.py")]}
    if kind is clients.Claude:
        explore = client.subagent("explore this")
        explore[0]["input"]["subagent_type"] = "Explore"
        model.script["look around"] += [*client.subagent("work on this"), *explore]

    client.ask("look around")

    assert not_once(model.requests[1], map(fact_of, FOR_API)) == {}
    assert len(model.requests) >= (6 if kind is clients.Claude else 2)
    for request in model.requests:  # with those of subagents
        assert not_once(request, facts) == {}
    left_out = home.json("snapshot", "--agent", client.name)["left_out"]
    assert len(left_out) == {"claude": 9, "codex": 2, "gemini": 4, "opencode": 2}[client.name]
    if kind is clients.Claude:
        assert not_once(client.ask("hello", "--setting-sources", "user"), facts[2:]) == {}
        assert "lore leaves out 9 facts that Claude Code loads from" in home.lore("doctor").stdout
    if kind is clients.Codex:
        model.script = {}
        for go_on in (client.resume, client.fork, client.compact):
            assert not_once(go_on("hello"), facts) == {}, go_on
