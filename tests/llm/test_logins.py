"""What each agent's own login is shown, and how their cards meet."""

import json
import os
import sys

import pytest

from lore.review import compare_with_facts
from tests.support.transcripts import CodexTranscript

# Stands in for both programs: it keeps what it was sent, and answers with the file of its name.
PROGRAM = f"""#!{sys.executable}
import json, pathlib, sys
name, home = pathlib.Path(sys.argv[0]).name, pathlib.Path.home()
if sys.argv[1] in ("features", "mcp"):
    sys.exit(print("[]"))
(home / f"{{name}}.sent").write_text(sys.stdin.read())
answer = (home / f"{{name}}.answer").read_text()
if name == "codex":
    pathlib.Path(sys.argv[sys.argv.index("-o") + 1]).write_text(answer)
print(json.dumps({{"result": answer}}))
"""
FROM_CLAUDE = "Make all changes in the session worktree, never in the main checkout."
FROM_CODEX = "Make changes in the session worktree and not in the main checkout, using its absolute path."


@pytest.fixture
def logins(home):
    """Sets each login's answer, reviews, and returns what each was sent."""
    (folder := home.path / "bin").mkdir()
    for name in ("claude", "codex"):
        (folder / name).write_text(PROGRAM)
        (folder / name).chmod(0o755)
    home.env |= {"PATH": f"{folder}{os.pathsep}{home.env['PATH']}", "LORE_DERIVER_MODEL": "claude,codex"}

    def review(**answers):
        for name, (quote, fields) in answers.items():
            written = {"quotes": [{"n": 1, "quote": quote}]} | fields
            (home.path / f"{name}.answer").write_text(json.dumps({"cards": [written]}))
        home.json("backfill")
        return {name: json.loads((home.path / f"{name}.sent").read_text()) for name in answers}

    return review


def test_each_sees_only_its_own_prompts_and_cards_and_a_repeat_across_them_is_one_card(home, talk, logins):
    talk("you edited the main checkout")
    talk("work in the worktree by its absolute path", agent=CodexTranscript)

    first = logins(
        claude=("edited the main checkout", {"text": FROM_CLAUDE}), codex=("work in the worktree", {"text": FROM_CODEX})
    )
    talk("wrong folder again")
    talk("not there, I said", agent=CodexTranscript)
    second = logins(claude=("wrong folder again", {"repeats": "c1"}), codex=("not there, I said", {"repeats": "c1"}))

    assert "absolute" not in str(first["claude"]) and "edited" not in str(first["codex"])
    assert (second["claude"]["known"], second["codex"]["known"]) == ({"c1": FROM_CLAUDE}, {"c1": FROM_CODEX})
    assert len(home.pending()) == 1 and [each["conversations"] for each in home.beliefs()] == [4]

    home.json("reject", home.pending()[0]["id"])
    talk("wrong folder once more")
    talk("still not there", agent=CodexTranscript)
    third = logins(claude=("wrong folder", {"repeats": "r1"}), codex=("still not there", {"repeats": "r1"}))

    assert (third["claude"]["known"], third["codex"]["known"]) == ({"r1": FROM_CLAUDE}, {"r1": FROM_CODEX})
    assert home.pending() == []


def test_the_rules_still_read_what_no_login_may(home, talk, logins):
    home.env["LORE_DERIVER_MODEL"] = "claude"
    talk("Never push to main", agent=CodexTranscript)

    logins()

    assert home.proposed() == ["Never push to main."] and not list(home.path.glob("*.sent"))


@pytest.mark.parametrize(
    ("card", "other", "said_alike", "expected"),
    [
        ("Format the markdown of a PR description.", "Check a PR description's markdown format.", False, True),
        ("Edit files in the worktree.", "Keep all edits inside the task's worktree folder.", False, False),
        ("Edit files in the worktree.", "Keep all edits inside the task's worktree folder.", True, True),
        ("Edit files in the worktree.", "Write short commit messages.", True, False),
        ("Create branches from the main checkout.", "Never create branches from the main checkout.", True, False),
        ("Install the project's packages with pnpm.", "Install the project's packages with yarn.", True, False),
        ("Wrap lines of code at 100 columns.", "Wrap lines of code at 120 columns.", True, False),
    ],
)
def test_two_wordings_are_one_rule_only_if_nothing_speaks_against_it(card, other, said_alike, expected):
    assert compare_with_facts.is_one_rule(card, other, said_alike=said_alike) == expected
