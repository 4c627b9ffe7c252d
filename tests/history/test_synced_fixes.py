"""lore fix on a machine that has the beliefs, but not the conversations"""

import pytest

from lore.admin.open_context import open_context
from lore.core.gate import Actor, ScopeGrant
from lore.history.fixes import find_fix
from lore.history.search.search_index import SearchFilters
from tests.support.homes import Home
from tests.support.transcripts import ClaudeTranscript, CodexTranscript

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"
SHOP = "example.com/acme/shop"


def mend(transcript, command="pytest", remedy="pip install pyyaml"):
    return transcript.user("Run the tests").command(command, NO_YAML, 1).command(remedy).command(command)


def send(laptop, desktop):
    laptop.json("backfill")
    bundle = laptop.path / "memory.lore"
    bundle.unlink(missing_ok=True)
    laptop.json("sync", "export", bundle)
    desktop.json("sync", "import", bundle)


@pytest.fixture
def desktop(home, tmp_path):
    """A second machine, to which `home` has sent one fix."""
    desktop = Home(tmp_path / "desktop")
    key = home.lore("sync", "init").stdout.strip()
    desktop.json("config", "set", "sync_hmac_key", tty=False, input=key)
    mend(ClaudeTranscript(home, session="on-the-laptop"))
    send(home, desktop)
    return desktop


def counts(machine, *args, error=NO_YAML, **options):
    """Return how many fixes come from conversations, and how many from beliefs."""
    answer = machine.json("fix", error, *args, **options)
    return len(answer["fixes"]), len(answer["beliefs"])


def test_a_fix_that_came_by_sync_is_shown(home, desktop):
    (belief,) = desktop.json("fix", f"collecting\nE   {NO_YAML}\nmake: *** [test] Error 1")["beliefs"]
    shown = desktop.lore("fix", "No module named yaml")

    assert (belief["session_id"], belief["project"], belief["error"]) == ("on-the-laptop", SHOP, NO_YAML)
    assert "after `pip install pyyaml`" in shown.stdout and f"lore belief show {belief['id']}" in shown.stdout
    assert shown.stderr == ""
    assert counts(desktop, error=NO_YAML.replace("yaml", "numpy")) == (0, 0)
    assert counts(desktop, error="pip install pyyaml") == (0, 0)


def test_no_fix_is_shown_twice(home, desktop):
    assert counts(home) == (1, 0)
    mend(ClaudeTranscript(home), "pytest -q")
    send(home, desktop)
    assert counts(desktop) == (0, 1)

    mend(CodexTranscript(desktop), "pytest -x")
    assert counts(desktop) == (1, 0)

    mend(ClaudeTranscript(home), remedy="uv sync")
    send(home, desktop)
    assert counts(desktop) == (1, 1) and counts(desktop, "--limit", 1) == (1, 0)


def test_the_filters_apply(desktop):
    blog = desktop.repository("blog")

    for args in (["--agent", "claude"], ["--since", "2026-01"], ["--until", "2026-06"]):
        assert counts(desktop, *args) == (0, 1)
    for args in (["--agent", "codex"], ["--since", "2026-06"], ["--until", "2026-01"], ["--project", blog]):
        assert counts(desktop, *args) == (0, 0)
    assert counts(desktop, cwd=blog) == (0, 0)
    assert counts(desktop, "--all", cwd=blog) == counts(desktop, "--project", "shop", cwd=blog) == (0, 1)


@pytest.mark.parametrize("setting", [("index_exclude", SHOP), ("index_retention_days", 1), ("disable_beliefs", 1)])
def test_what_is_kept_out_stays_out(desktop, setting):
    desktop.json("config", "set", *setting)

    assert counts(desktop, "--all") == (0, 0)


def test_a_belief_does_not_bring_back_a_conversation_in_an_excluded_folder(home, desktop):
    home.json("index", "exclude", home.cwd)

    assert counts(home, "--all") == (0, 0)


def test_a_retracted_or_forgotten_fix_is_gone(home, desktop):
    mend(ClaudeTranscript(home), remedy="uv sync")
    send(home, desktop)
    beliefs = desktop.json("fix", NO_YAML)["beliefs"]

    desktop.json("belief", "retract", next(belief["id"] for belief in beliefs if "uv sync" in belief["claim"]))
    assert counts(desktop) == (0, 1)
    desktop.json("forget", "on-the-laptop", "--yes")
    assert counts(desktop) == (0, 0)


@pytest.mark.parametrize(("scope", "count"), [(f"project:{SHOP}", 1), ("project:example.com/acme/blog", 0)])
def test_a_token_sees_only_what_it_is_granted(desktop, scope, count):
    actor = Actor("agent", "rest", grant=ScopeGrant(frozenset([scope])))

    with open_context(desktop.env, desktop.cwd, actor) as ctx:
        assert len(find_fix.find(ctx, NO_YAML, SearchFilters(everywhere=True), 3).beliefs) == count
