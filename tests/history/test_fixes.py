"""lore fix, from the conversations in the index"""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lore.base.language.shell_commands import programs
from lore.core.model.conversations import ThreadEntry
from lore.history.fixes import error_causes, repair_steps
from tests.support.transcripts import ClaudeTranscript

NO_YAML = "File \"/home/dev/shop/app.py\", line 3\nModuleNotFoundError: No module named 'yaml'"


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


def lint_log(*complaints):
    return "\n".join(["[lint] $ golangci-lint run", *complaints, "[lint] ERROR task failed"])


def test_failures_that_share_only_a_runners_last_line_are_not_the_same(home):
    talk = ClaudeTranscript(home).command("mise run lint", lint_log("cart.go:9:2: undefined: total"), 1)
    talk.edit("cart.go").command("mise run lint", "0 issues.")
    mended = [(["cart.go"], "mise run lint", 1)]

    assert steps(home, lint_log("tax.go:4:1: undefined: rate", "tax.go:7:5: undefined: total")) == mended
    for other in ("undefined: rate", "undefined: total.Sum", "declared and not used: total"):
        assert home.json("fix", lint_log(f"cart.go:9:2: {other}")) == {"fixes": [], "beliefs": [], "unfixed": []}
    for no_cause in (lint_log(), "[lint] ERROR task failed"):
        done = home.lore("fix", no_cause)
        assert done.stdout == "No fix is known.\n" and "No line of that names a cause" in done.stderr


def test_an_error_that_a_passing_test_logged_is_not_the_cause(home):
    logged = "fatal: no remote named origin\n--- FAIL: TestCart (0.01s)\n    cart_test.go:9: {}\nFAIL"
    talk = ClaudeTranscript(home).command("go test", logged.format("Total() = 3, want 4"), 1)
    talk.edit("cart.go").command("go test", "ok")

    assert steps(home, logged.format("Total() = 3, want 4")) == [(["cart.go"], "go test", 1)]
    assert steps(home, logged.format("the cart should be empty")) == []
    assert steps(home, "Fetching\nfatal: no remote named origin") == []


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
    sequel = [ThreadEntry("command", later, call=1), ThreadEntry("output", output, call=1, status=0)]

    assert (
        bool(
            repair_steps.find_repair(
                ThreadEntry("command", failed), ThreadEntry("error", "boom"), sequel, lambda _: False
            )
        )
        is worked
    )


@given(
    st.lists(st.sampled_from([*"ab ;|&\n()`<>\"'\\2-=$/", "<<", "EOF", "cd ", "lore", "--x"]), max_size=14).map("".join)
)
def test_any_text_can_be_read_as_a_command_and_as_an_error(text):
    sequel = [ThreadEntry("command", text, call=1), ThreadEntry("output", "", call=1, status=0)]

    repair_steps.find_repair(ThreadEntry("command", text), ThreadEntry("error", text), sequel, lambda _: False)

    assert all(each.words for each in programs(text))
    assert all(len(cause.terms) <= 12 and cause.matches_line(cause.line) for cause in error_causes.in_question(text))
