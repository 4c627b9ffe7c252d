import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from lore import Lore, LoreError, api
from lore.web.rest import OPERATIONS
from tests.support import shop
from tests.support.homes import CLAUDE_SHELL, REPOSITORY
from tests.support.transcripts import ClaudeTranscript

pytestmark = pytest.mark.usefixtures("own_environment")
MANUAL = (REPOSITORY / "docs/api.md").read_text("utf-8")


def code(call, *args, **options):
    with pytest.raises(LoreError) as caught:
        call(*args, **options)
    return caught.value.code


def test_the_manuals_example_runs_and_is_well_typed(home, installation):
    shop.fill(home)
    (script := home.path / "example.py").write_text(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    done = home.run("python", script)
    assert "Stripe calls go through" in done.stdout and "staged" in done.stdout, done.stderr
    checked = home.run("mypy", "--strict", script, cwd=REPOSITORY)
    assert checked.returncode == 0, checked.stdout


def test_every_method_is_a_route_and_in_the_manual():
    methods = [name for name in vars(Lore) if not name.startswith("_")]
    assert sorted(methods) == sorted(each.function.__name__ for each in OPERATIONS)
    for each in OPERATIONS:
        assert re.search(rf"\| `{each.function.__name__}\(.*`{each.method} {re.escape(each.path)}`", MANUAL)
    assert all(f"`{name}`" in MANUAL and getattr(api, name).__doc__ for name in api.__all__ if name != "LoreError")


def test_each_method_gives_its_result(home):
    shop.fill(home)
    lore = Lore(person=True)
    [fact] = lore.facts("pnpm")
    assert lore.replace(fact.id, "Use yarn").status == "applied" and lore.remove(fact.id).text == "Use yarn"
    lore.remember("The cart's totals", path="cart.py")
    assert [each.path for each in lore.facts(scope="filemap")] == ["cart.py"]
    assert "! deletes containers" in lore.pending()[0].skill.diff and len(lore.pending(limit=2, offset=3)) == 1
    [hit] = lore.search("redis")
    assert lore.conversation(hit.session_id, around=hit.entry, limit=1).entries[0].text == hit.text
    assert [each.engine for each in lore.timeline()] == ["codex", "claude"]
    assert lore.context("stripe").items[0].type == "fact"
    seen, [known, *_] = lore.observe("A refund takes two days"), lore.beliefs("refunds billing")
    assert lore.link(seen.id, "explains", known.id) in lore.belief(seen.id).edges
    assert known.id in [each.id for each in lore.neighbours(seen.id)]
    assert lore.outcome(seen.id, "confirmed").status == "applied"
    assert [each.name for each in lore.skills("rebuild the database")] == ["reset-db"]


def test_bad_calls_get_the_command_lines_codes(home):
    lore = Lore()
    assert code(lore.remember, " ") == "empty_text"
    assert code(lore.remember, "x" * 2001) == "too_large"
    assert (
        code(lore.remember, "x", scope="team") == code(lore.remember, "x", tags="ab") == code(lore.search, 5) == "usage"
    )
    assert code(lore.remove, "abcd") == "match_not_found"
    assert code(Lore, agent="../x") == "invalid_name" and code(Lore, home.path / "none") == "bad_file"
    assert lore.facts() == [] and lore.beliefs() == []
    assert code(Lore(root=home.cwd / ".git" / "HEAD").remember, "x") == "bad_file"


def test_a_script_in_an_agents_shell_cannot_be_the_person(home, monkeypatch):
    for name, value in CLAUDE_SHELL.items():
        monkeypatch.setenv(name, value)
    assert code(Lore, person=True) == "person_required"


def test_threads_share_one_and_lose_nothing(home):
    lore = Lore(agent="planner")
    with ThreadPoolExecutor(8) as pool:
        written = list(pool.map(lambda number: lore.observe(f"Job {number} is slow", scope="agent").id, range(40)))
    assert sorted(written) == sorted(each.id for each in lore.beliefs()) and Lore().beliefs() == []


def test_python_and_rest_give_the_remarks_that_the_command_line_prints(home, served):
    ClaudeTranscript(home).user("the pool is full")
    ClaudeTranscript(home, home.repository("blog", "https://example.com/acme/blog.git")).user("an okapi")
    query = 'relation "users" pool is full'
    printed = home.lore("search", query).stderr.splitlines()
    assert len(printed) == 1
    assert Lore().search(query).remarks == served.json("GET", "/v1/search", query=query)["remarks"] == printed
    elsewhere = ["Only this project was searched. all_projects searches every one."]
    assert Lore().search("okapi") == [] and Lore().search("okapi").remarks == elsewhere
    assert Lore().timeline("okapi").remarks == served.json("GET", "/v1/timeline", topic="okapi")["remarks"] == elsewhere
    home.json("config", "set", "embedding_model", str(home.path))  # which holds no model
    printed = home.lore("context", "pool").stderr.splitlines()
    assert len(printed) == 1
    assert Lore().context("pool").remarks == served.json("GET", "/v1/context", task="pool")["remarks"] == printed
