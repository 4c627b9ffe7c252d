"""lore session, timeline and fix"""

from datetime import timedelta

import pytest

from lore.recall import fixes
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
    assert "then:   $ pip install pyyaml" in home.lore("fix", "No module named yaml").stdout
    assert steps(home, NO_YAML.replace("yaml", "numpy")) == []


def test_an_error_that_was_never_mended_has_no_fix(home):
    talk = ClaudeTranscript(home).command("pytest", NO_YAML, 1).command("make docs").command("pytest | tail", NO_YAML)

    answer = home.json("fix", NO_YAML)

    assert (answer["fixes"], [each["session_id"] for each in answer["unfixed"]]) == ([], [talk.id])
    assert home.error("fix", " ")["code"] == "empty_text"


@pytest.mark.parametrize(
    ("failed", "later", "same"),
    [
        ("npm install", "npm install --legacy-peer-deps", True),
        ("python app.py", "DEBUG=1 python3 ./app.py", True),
        ("pytest tests/a.py", "cd x && uv run pytest -x tests/a.py 2>&1 | tail -5", True),
        ("make", "make clean && make", True),
        ("make", "make clean", False),
        ("pytest tests/a.py", "pytest tests/b.py", False),
        ("pytest", "pytest --version", False),
    ],
)
def test_what_counts_as_the_same_command(failed, later, same):
    assert fixes.is_retry(failed, later) is same
