"""Which fixes become beliefs"""

import pytest

from lore.core.model.conversations import Thread, ThreadEntry
from lore.learning.by_rules import fixed_errors
from lore.learning.conversation_part import ConversationPart

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"
FAILS = ("pytest", NO_YAML)
FAILED = f"`pytest` failed with “{NO_YAML}”"


def edit(file, text="x = 1"):
    return ThreadEntry("edit", text, file)


def part_of(*story, reviewed=0):
    """In a story, a string is a command that passes, and a pair is one that fails, with its output."""
    entries = []
    for call, step in enumerate(story, 1):
        if isinstance(step, ThreadEntry):
            entries.append(step._replace(call=call))
        elif isinstance(step, str):
            entries += [ThreadEntry("command", step, call=call), ThreadEntry("output", "ok", call=call, status=0)]
        else:
            entries += [ThreadEntry("command", step[0], call=call), ThreadEntry("error", step[1], call=call, status=1)]
    entries = [entry._replace(id=number, key=number) for number, entry in enumerate(entries, 1)]
    thread = Thread("claude", "s-1", "", "shop", "/shop", "/shop")
    return ConversationPart(thread, entries[reviewed:], entries[:reviewed], headless=False)


@pytest.mark.parametrize(
    ("story", "claim"),
    [
        (
            [FAILS, "pip install pyyaml", "make lint", "git add -A", "pytest"],
            f"{FAILED}; it passed after `pip install pyyaml`.",
        ),
        (
            [FAILS, edit("requirements.txt", "pyyaml"), "make deps", "pytest"],
            f"{FAILED}; it passed after editing requirements.txt (“pyyaml”), `make deps`.",
        ),
        (
            [FAILS, edit(".env", "PYTHONPATH=/opt/private"), "pytest"],
            f"{FAILED}; it passed after editing .env (“PYTHONPATH=…”).",
        ),
        ([FAILS, "uv run pytest"], f"{FAILED}; `uv run pytest` passed."),
        (
            [("git show --no-stat", "fatal: unrecognized argument: --no-stat"), "git show"],
            "`git show --no-stat` failed with “fatal: unrecognized argument: --no-stat”; `git show` passed.",
        ),
        (
            [("gh pr diff --stat", "unknown flag: --stat"), "gh pr diff --name-only"],
            "`gh pr diff --stat` failed with “unknown flag: --stat”; `gh pr diff --name-only` passed.",
        ),
        (
            [("go vet", "go: an update is needed\n\tgo mod tidy"), edit("a.go"), "go mod tidy", "go vet"],
            "`go vet` failed with “go: an update is needed”; it passed after `go mod tidy`.",
        ),
        ([FAILS, edit("app.py"), "pytest"], None),
        ([FAILS, "sed -i s/yaml/json/ app.py", "pytest"], None),
        ([FAILS, edit("app.py"), "make docs", "pytest"], None),
        ([FAILS, "make a", "make b", "make c", "make d", "pytest"], None),
        ([FAILS, "kill 4821", "pytest"], None),
        ([("mise run ci", "[ci] ERROR task failed"), "make deps", "mise run ci"], None),
    ],
)
def test_a_fix_is_a_belief_only_if_it_would_help_next_time(story, claim):
    part = part_of(*story)

    assert [finding.claim.text for finding in fixed_errors.findings(part)] == ([claim] if claim else [])
    assert fixed_errors.has_fixed_failure(part)


@pytest.mark.parametrize(
    "story",
    [
        ["pytest", edit("app.py"), "pytest"],
        [FAILS, edit("app.py"), FAILS],
        [FAILS, "pytest"],
        [FAILS, "cat app.py", "make lint", "pytest 2>&1 | tail -5"],
    ],
    ids=["no failure", "never passed", "a retry", "only looking"],
)
def test_a_failure_is_not_fixed_without_a_change_and_a_pass(story):
    part = part_of(*story)

    assert not fixed_errors.has_fixed_failure(part) and list(fixed_errors.findings(part)) == []


def test_a_fix_belongs_to_the_part_in_which_the_command_passed():
    story = [FAILS, edit("app.py"), "pytest", "ls"]

    assert fixed_errors.has_fixed_failure(part_of(*story, reviewed=3))
    assert not fixed_errors.has_fixed_failure(part_of(*story, reviewed=5))
    assert not fixed_errors.has_fixed_failure(part_of(*story, reviewed=7))
