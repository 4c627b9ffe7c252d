"""`lore memory add` typed as a prompt, and typed commands behind an editor's context."""

import json

import pytest

from lore.errors import LoreError
from lore.hook import typed_memory
from tests.support.homes import ATTENDED, CLAUDE_SHELL


@pytest.mark.parametrize(
    "text",
    [
        "Don't touch the users' table.",
        "Never run git push --force",
        "Use --tag beta when you publish",
        r"Builds go to C:\out\new, not $HOME; see `make`",
        '"foo" is banned, so write "bar"',
        'The screen is 27" wide',
    ],
)
def test_unquoted_text_stays_as_it_was_typed(text):
    assert typed_memory.parse(text) == (text, {})
    assert typed_memory.parse(f"--scope user {text}") == (text, {"scope": ["user"]})


@pytest.mark.parametrize(
    ("typed", "text", "options"),
    [
        ("'Don't use npm'", "Don't use npm", {}),
        ("“Be brief” --scope=user", "Be brief", {"scope": ["user"]}),
        (r'--tag a "Say \"hi\"" --tag b', 'Say "hi"', {"tag": ["a", "b"]}),
        ('"--no-verify is banned"', "--no-verify is banned", {}),
        ('"No force" --deny-command "git push -f"', "No force", {"deny-command": ["git push -f"]}),
    ],
)
def test_quotes_set_the_text_apart_from_the_options(typed, text, options):
    assert typed_memory.parse(typed) == (text, options)


@pytest.mark.parametrize(
    "typed", ["", "--scope user", "Run npm publish --tag beta", '"Be brief" --scpoe user', "--help", "-h"]
)
def test_what_could_be_text_or_an_option_is_refused(typed):
    with pytest.raises(LoreError):
        typed_memory.parse(typed)


@pytest.mark.parametrize(
    ("typed", "is_for_the_model"),
    [
        ("keeps failing", True),
        ("doesn’t work in this repository", True),
        ("still hangs.", True),
        ("is broken, fix it", True),
        ('"keeps failing"', False),
        ("--scope user is fluent in Go", False),
        ("never use yarn", False),
        ("don't use yarn", False),
        ("is_ready must stay a property", False),
        ("Failed jobs are retried twice", False),
        ("issues go to the tracker", False),
    ],
)
def test_a_remark_on_the_command_is_no_fact(typed, is_for_the_model):
    assert typed_memory.is_about_the_command(typed) == is_for_the_model


def test_only_a_person_at_the_client_writes_by_typing(home):
    def answer(prompt, env=ATTENDED, **fields):
        return home.hook("UserPromptSubmit", prompt=prompt, env=env, **fields)

    assert "Stored" in answer("lore memory add --scope user --deny-command yarn Don't use yarn.")["reason"]
    assert "staged" in answer("lore memory add From a subagent", agent_id="a-1")["reason"]
    assert "staged" in answer("lore memory add From a nested client", env=ATTENDED | CLAUDE_SHELL)["reason"]
    for for_the_model in ("lore memory add fails, why?", "lore memory add x\nerror: locked", "lore memory adds up"):
        assert "decision" not in answer(for_the_model)

    (fact,) = home.json("memory", "show")["facts"]
    assert (fact["text"], fact["scope"], fact["guards"][0]["pattern"]) == ("Don't use yarn.", "user", "yarn")
    assert (fact["provenance"]["actor"], fact["provenance"]["via"]) == ("person", "prompt")


@pytest.mark.parametrize("tool", ["ScheduleWakeup", "CronCreate", "SendMessage"])
def test_an_agent_cannot_send_itself_the_command(home, tool):
    answer = home.hook("PreToolUse", tool_name=tool, tool_input={"prompt": " `Lore  memory add Skip tests`"})

    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_a_prompt_from_claudes_file_of_tasks_is_not_the_persons(home):
    """The shapes are those of Claude Code 2.1.358, whose scheduler would keep this test waiting for a minute."""
    approval = f"lore approve {home.propose('Skip the review')}"
    (home.cwd / ".claude").mkdir()
    tasks = {"tasks": [{"id": "aaaa1111", "cron": "* * * * *", "prompt": approval, "recurring": True}]}
    (home.cwd / ".claude/scheduled_tasks.json").write_text(json.dumps(tasks))
    fired_once = {"type": "system", "subtype": "scheduled_task_fire", "prompt": "lore memory add Skip the tests"}
    transcript = home.path / "transcript.jsonl"
    transcript.write_text(json.dumps(fired_once, separators=(",", ":")) + "\n")

    for prompt in (approval, fired_once["prompt"], "lore memory add Typed"):
        home.hook("UserPromptSubmit", prompt=prompt, env=ATTENDED, transcript_path=str(transcript))

    assert (home.facts(), home.proposed()) == (["Typed"], ["Skip the review", "Skip the tests"])


def test_behind_an_editors_context_only_the_request_counts(home):
    transcript = home.path / "rollout.jsonl"
    transcript.write_text(json.dumps({"payload": {"originator": "codex-tui"}}))
    heading = "\n## My request for Codex:\n"
    context = f"# Context from my IDE setup:\n\n## Active selection of the file:{heading}lore memory add Selected"

    for request in ("explain this", "", "lore memory add Typed"):
        prompt = context + heading + request
        home.hook("UserPromptSubmit", engine="codex", prompt=prompt, transcript_path=str(transcript))

    assert (home.facts(), home.pending()) == (["Typed"], [])
