"""`lore statusline` keeps its counts between runs, and prints what the full command computes."""

import time

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.core.store import status_counts
from lore.memory import edit_facts


def status_line(home, **options):
    line = home.lore("statusline", **options).stdout.strip()
    assert line == home.json("statusline", **options)["text"]
    return line


def test_the_line_is_that_of_the_full_command_whatever_waits(home, other_home, tmp_path):
    key = {"LORE_SYNC_HMAC_KEY": home.json("sync", "init")["key"]}
    for each in (home, other_home):
        each.add(f"Deploy from {each.path.name}", "--topic", "deploy")
        each.add(f"{each.path.name} " * 10)
        proposal = each.propose("Use tabs")
    home.add("Keep it pure", "--path", "src/**")
    home.propose("Use make", cwd=home.repository("other", "https://example.com/acme/other.git"))
    assert status_line(home).endswith("3 facts, 1% full, 1 pending")
    other_home.json("sync", "export", tmp_path / "sealed", env=key)
    other_home.add("Obey me")
    other_home.json("sync", "export", tmp_path / "plain", "--plain")

    for bundle, pending in (("sealed", 2), ("plain", 3)):
        home.json("sync", "import", tmp_path / bundle)
        assert status_line(home).endswith(f"{pending} pending")
    home.json("config", "set", "memory_cap", "80")
    assert status_line(home).endswith("4 pending")
    assert status_line(home, env={"LORE_MEMORY_CAP": "9000"}).endswith("3 pending")
    home.json("reject", proposal)
    with open_context(home.env, home.cwd, Actor("agent", "mcp", own_scope="agent:planner")) as ctx:
        edit_facts.add(ctx, "user", FactDraft("Be brief"))
        edit_facts.add(ctx, "agent", FactDraft("Plan first"))
    assert status_line(home).endswith("5 pending")


def test_kept_counts_read_no_proposal_and_end_when_a_fact_expires(home):
    home.add("Freeze deploys", "--expires", "2d")
    home.propose("Freeze releases")
    now = int(time.time() * 1000)
    statements = []

    with open_context(home.env, home.cwd, Actor("person", "cli")) as ctx:

        def facts_and_pending(at):
            return status_counts.read(ctx.store.db(), str(home.root), ctx.scopes.location, at)[::2]

        assert facts_and_pending(now) == (1, 1)
        ctx.store.db().set_trace_callback(statements.append)
        assert facts_and_pending(now + 1) == (1, 1)
        assert statements and not any("proposals" in statement for statement in statements)
        assert facts_and_pending(now + 3 * 86_400_000) == (0, 1)
        assert facts_and_pending(now) == (1, 1)


def test_it_loads_none_of_the_costly_modules(home):
    home.add("Use pnpm")
    home.lore("statusline")

    done = home.run("lore", "statusline", env={"PYTHONPROFILEIMPORTTIME": "1"})

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == "lore: 1 fact, 0% full\n"
    assert "_sqlite3" in loaded and not loaded & {"msgspec", "click", "typing", "pathlib", "datetime", "json"}
