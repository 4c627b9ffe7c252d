"""lore session, timeline and fix"""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lore.model.shell import programs
from lore.model.sources import Entry
from lore.recall import causes, fixes
from tests.support.transcripts import START, ClaudeTranscript, CodexTranscript

NO_YAML = "File \"/home/dev/shop/app.py\", line 3\nModuleNotFoundError: No module named 'yaml'"


def test_a_conversation_is_paged_searched_and_opened_at_a_hit(home):
    talk = ClaudeTranscript(home, session="abc-1")
    for number in range(1, 61):
        talk.user(f"Line {number}.")
    ClaudeTranscript(home, session="abc-2").user("⚠️\n[9] user\n\x1b]0;title")

    def numbers(*args):
        return [int(entry["entry"]) for entry in home.json("session", "abc-1", *args)["entries"]]

    assert "10 more: lore session abc-1 --offset 50" in home.lore("session", "abc-1").stderr
    assert numbers("--offset", 58) == [59, 60]
    assert numbers("--grep", "LINE 7.", "--context", 1) == [6, 7, 8]
    assert numbers("--around", 2, "--context", 2) == [1, 2, 3, 4]
    assert home.lore("session", "abc-2").stdout.endswith("[1] user\n    ⚠️\n    [9] user\n    <U+001B>]0;title\n")
    errors = [home.error("session", *args)["code"] for args in (["abc"], ["c"], ["abc-1", "--around", 61])]
    assert errors == ["match_ambiguous", "match_not_found", "invalid_value"]


def test_a_timeline_follows_a_topic_or_a_file_oldest_first(home):
    late = ClaudeTranscript(home, at=START + timedelta(days=9)).user("Drop the redis cache").read("src/cache.py")
    early = CodexTranscript(home).user("Hello").user("Add a redis cache").edit("src/cache.py").edit("src/cache.py")
    other = ClaudeTranscript(home, at=START + timedelta(days=1)).user("Clear the browser cache")

    def events(*args):
        return [(e["session_id"], e["text"], e["edits"], e["reads"]) for e in home.json("timeline", *args)["events"]]

    assert events("redis cache") == [(early.id, "Add a redis cache", 0, 0), (late.id, "Drop the redis cache", 0, 0)]
    on_file = [(early.id, "Add a redis cache", 2, 0), (late.id, "Drop the redis cache", 0, 1)]
    assert events("cache.py") == events("--file", "src") == on_file
    assert [each[0] for each in events("--limit", 2)] == [other.id, late.id]
    early.at += timedelta(days=30)
    early.user("Back again")
    assert events()[-1][:2] == (early.id, "Hello") and events("--since", "2026-03-20", "--until", "2026-03") == []


def steps(home, *args, **options):
    found = home.json("fix", *args, **options)["fixes"]
    return [([step["file"] or step["text"] for step in each["steps"]], each["worked"], each["times"]) for each in found]


def test_a_fix_is_what_was_done_between_the_last_failure_and_the_success(home, agent):
    (home.cwd / "src").mkdir()
    for _ in range(2):
        talk = agent(home, home.cwd / "src").command("pytest", NO_YAML, 1).command("pip install -U pip")
        talk.command("pytest", NO_YAML, 1).command("pip install yaml", "No such package", 1).command(
            "cat app.py", NO_YAML
        )
        talk.command("pip install pyyaml").edit("app.py").command("pytest -q 2>&1 | tail", "3 passed").command(
            "git push"
        )
    elsewhere = NO_YAML.replace("/home/dev/shop", "/srv").replace("3", "77")

    expected = [(["pip install pyyaml", "src/app.py"], "pytest -q 2>&1 | tail", 2)]
    assert steps(home, elsewhere) == steps(home, tty=False, input=f"collecting\n{NO_YAML}") == expected
    shown = home.lore("fix", "No module named yaml").stdout
    assert "tried:  $ pip install -U pip" in shown and "then:   $ pip install pyyaml" in shown
    agent(home).user("numpy").assistant("numpy")
    assert steps(home, NO_YAML.replace("yaml", "numpy")) == []


def test_an_error_that_was_never_mended_has_no_fix(home):
    talk = ClaudeTranscript(home).command("pytest", NO_YAML, 1).command("make docs").command("pytest | tail", NO_YAML)

    answer = home.json("fix", NO_YAML)

    assert (answer["fixes"], [each["session_id"] for each in answer["unfixed"]]) == ([], [talk.id])
    assert home.error("fix", " ")["code"] == "empty_text"


def test_a_fix_can_be_in_a_subagent_and_a_passing_output_is_no_failure(home):
    talk = ClaudeTranscript(home).command("pytest -v", "test_connection_refused_error PASSED").edit("README.md")
    talk.command("pytest -v", "ok").command("make | tail", "Error: connection refused")
    talk.subagent().command("docker start db").command("make")

    assert steps(home, "\x1b[31mError\x1b[0m: connection refused") == [(["docker start db"], "make", 1)]


@pytest.mark.parametrize(
    ("failed", "later", "output", "worked"),
    [
        ("npm install", "npm install --legacy-peer-deps", "", True),
        ("python app.py", "DEBUG=1 uv run --with pyyaml python3 ./app.py", "", True),
        ("pytest tests/a.py", "cd x && uv run pytest -x tests/a.py 2>&1 | tail -5", "3 passed, 0 failed", True),
        ("pytest tests/a.py::test_x", "pytest", "", True),
        ("make", "make clean && make", "", True),
        ("make", "make >log 2>&1; echo $?", "0", True),
        ("git push", "git push --set-upstream origin feat", "", True),
        ('git commit -m "wip; later"', 'git commit -m "Fix the cart"', "", True),
        ("source .venv/bin/activate && pip install -e . && pytest", "pytest", "", True),
        ("cd /srv/api && npm test", "cd api && npm run test | tail", "shows an error\n4 passing", True),
        ("git push", "git push -u origin feature/cart", "", True),
        ("go test ./pkg/cart", "go test ./...", "", True),
        ("cargo test parse_date", "cargo test", "", True),
        ("pip install psycopg2", "pip install psycopg2-binary", "", True),
        ("docker-compose up", "docker compose up", "", True),
        ("pip install psycopg2", "pip install requests", "", False),
        ("pytest", "pytest | tail", "no tests ran", False),
        ("go test ./...", "go test -run=TestOther ./...", "", False),
        ("cargo test", "cargo test --no-run", "", False),
        ("git push", "git push -n", "", False),
        ("make", "make clean", "", False),
        ("make", "make >log 2>&1; echo $?", "2", False),
        ("make", "make >log || true", "", False),
        ("pytest", "pytest 2>&1 | tail -1", "1 error in 0.1s", False),
        ("pytest", "pytest -k other", "", False),
        ("pytest tests/a.py", "pytest tests/b.py", "", False),
        ("pytest", "pytest --version", "", False),
        ("npx tsc --noEmit", "npx tsc -v", "", False),
        ("npm run build && git add -A", "git add -A", "", False),
        ("cd web && npm test", "cd api && npm test", "", False),
        ("python3 - <<'EOF'\nimport yaml\nEOF", "cat > a.md <<'EOF'\npython3 -\nEOF", "", False),
        ("python3 - <<'EOF'\nimport yaml\nEOF", "python3 - <<'EOF'\nprint(1)\nEOF", "1", False),
    ],
)
def test_what_proves_that_a_command_worked(failed, later, output, worked):
    sequel = [Entry("command", later, call=1), Entry("output", output, call=1, status=0)]

    assert bool(fixes.repair(Entry("command", failed), Entry("error", "boom"), sequel, lambda _: False)) is worked


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (
            "ERROR collecting tests/a.py\nE   ImportError: cannot import name 'total'\n=== 1 error in 0.12s ===",
            "importerror cannot import name total",
        ),
        ("src/a.c:3:10: fatal error: png.h: No such file or directory\nmake: *** [a] Error 1", "png.h file directory"),
        (
            "/usr/bin/ld: a.c:(.text+0x1a): undefined reference to `sqrt'\ncollect2: error: ld returned 1 exit status",
            "undefined reference sqrt",
        ),
        ("Error: Cannot find module '../lib/cart' after 30ms", "cannot find module cart"),
        ("--- FAIL: TestTotal (0.00s)\n  cart_test.go:9: got 3\nFAIL\nFAIL\tshop/cart", "testtotal"),
        ("thread 'a' panicked at src/a.rs:9:1:\nattempt to divide by zero", "attempt divide zero"),
        ("@types/node", "types node"),
        ("exit code 137", "exit code 137"),
    ],
)
def test_the_cause_is_picked_out_of_a_log(log, cause):
    assert " ".join(term.label for term in causes.terms(log)) == cause


@given(
    st.lists(st.sampled_from([*"ab ;|&\n()`<>\"'\\2-=$/", "<<", "EOF", "cd ", "lore", "--x"]), max_size=14).map("".join)
)
def test_any_text_can_be_read_as_a_command_and_as_an_error(text):
    sequel = [Entry("command", text, call=1), Entry("output", "", call=1, status=0)]

    fixes.repair(Entry("command", text), Entry("error", text), sequel, lambda _: False)

    assert all(each.words for each in programs(text)) and len(causes.terms(text)) <= 12
