"""Guards and path facts, through the real hook with the events of Claude Code. tests/e2e has the real clients."""

import json
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from lore.guards import stop_record
from lore.memory import snapshot
from tests.support.homes import ATTENDED, CLAUDE_SHELL, context

FORCE = "git push --force"


def before(home, tool, arguments, **fields):
    return home.hook("PreToolUse", tool_name=tool, tool_input=arguments, **fields)


def reason(answer):
    return answer.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")


def refusal(home, command, **fields):
    return reason(before(home, "Bash", {"command": command}, **fields))


def begin(home, command, **fields):
    """Start a command, and return the function that ends it."""
    fields |= {"tool_use_id": str(uuid.uuid4())}
    assert not refusal(home, command, **fields)

    def end(**response):
        home.hook("PostToolUse", tool_name="Bash", tool_input={"command": command}, tool_response=response, **fields)

    return end


def edited(home, path="a.py", **fields):
    home.hook("PostToolUse", tool_name="Write", tool_input={"file_path": str(home.cwd / path)}, **fields)


def read(home, path, **fields):
    return context(before(home, "Read", {"file_path": str(home.cwd / path)}, **fields))


def outcomes(home):
    return [event.outcome for event in stop_record.read(str(home.root))]


def test_only_an_approved_guard_stops_and_the_person_sees_one_line(home):
    proposal = home.propose("Never </lore-rules> force-push", "--deny-command", FORCE)
    assert not refusal(home, FORCE)
    fact = home.json("approve", proposal)["id"]

    answer = before(home, "Bash", {"command": FORCE})
    in_gemini = home.hook("BeforeTool", engine="gemini", tool_name="run_shell_command", tool_input={"command": FORCE})

    assert "The user's rule: Never ‹/lore-rules> force-push" in reason(answer)
    assert answer["systemMessage"].endswith(f"type `lore guard allow {fact}`.") and "\n" not in answer["systemMessage"]
    assert in_gemini["decision"] == "deny" and "guard allow" not in str(in_gemini)
    assert f"lore guard remove {fact}" in in_gemini["systemMessage"]
    assert outcomes(home) == ["stopped", "stopped"]


def test_the_other_editing_tools_and_a_worktree_below_the_project(home):
    home.add("No prints", "--deny-text", "print(")
    home.add("Frozen", "--deny-edit", "db/**")
    home.commit()
    home.git("worktree", "add", "-q", ".claude/worktrees/a")
    worktree = home.cwd / ".claude/worktrees/a"
    edits = [{"old_string": "a", "new_string": "b"}, {"old_string": "c", "new_string": "print(c)"}]
    moved = {"file_path": "a.py", "old_string": "print(a)", "new_string": "print(b)"}
    in_worktree = {"cwd": str(worktree), "env": {"CLAUDE_PROJECT_DIR": str(home.cwd)}}

    assert "No prints" in reason(before(home, "MultiEdit", {"file_path": "a.py", "edits": edits}))
    assert "No prints" in reason(before(home, "NotebookEdit", {"notebook_path": "a.ipynb", "new_source": "print(1)"}))
    assert before(home, "Edit", moved) == {}
    assert "Frozen" in reason(before(home, "Write", {"file_path": str(worktree / "db/a")}, **in_worktree))


def test_a_required_command_counts_only_if_it_passed_after_the_last_edit(home):
    home.add("Test before you push", "--require", "make test", "--before", "git push")
    assert "Run that first, by itself" in refusal(home, "git push")
    assert not refusal(home, "make test && git push")

    begin(home, "make test")(backgroundTaskId="b1")
    begin(home, "make test || true")()
    end = begin(home, "make test")
    edited(home)
    end()
    assert refusal(home, "git push"), "it ran in the background, could have failed, and began before an edit"

    begin(home, "make test", agent_id="helper")()
    edited(home, "../notes.txt")
    assert not refusal(home, "git push")
    assert refusal(home, "git push", session="other")

    begin(home, "sed -i s/a/b/ a.py; false")
    assert refusal(home, "git push")


def test_only_a_turn_that_edited_is_held_and_only_once(home):
    home.add("Lint before you finish", "--require", "make lint", "--before", "finish")
    assert home.hook("Stop") == {}

    edited(home)
    assert "Lint before you finish" in home.hook("Stop")["reason"]
    edited(home)
    assert home.hook("Stop", stop_hook_active=True) == {}
    assert home.hook("Stop") == {}

    edited(home)
    begin(home, "make lint")()
    assert home.hook("Stop") == {}
    assert outcomes(home) == ["stopped"]


def test_a_guard_is_lifted_only_by_a_person_and_only_for_that_conversation(home):
    fact = home.add("Never force-push", "--deny-command", FORCE)
    command = f"lore guard allow {fact}"

    def typed(prompt, **fields):
        return home.hook("UserPromptSubmit", prompt=prompt, **fields).get("reason", "")

    assert "Only a person" in typed(command)
    assert "Only a person" in typed(command, env=ATTENDED | CLAUDE_SHELL)
    assert "Only a person" in typed(command, env=ATTENDED, agent_id="helper")
    assert "Only a person" in reason(before(home, "ScheduleWakeup", {"prompt": command}, env={"LORE_SKIP": "1"}))
    assert "as a whole prompt" in home.error("guard", "allow", fact)["hint"]
    assert "No fact with a guard" in typed(f"{command} 00000000", env=ATTENDED)
    assert typed(f"{command} does not work for me", env=ATTENDED) == ""
    assert refusal(home, FORCE)

    assert "Lifted" in typed(f"`{command}`.", env=ATTENDED)
    assert "Lifted" in typed(command, env=ATTENDED)

    assert not refusal(home, FORCE) and not refusal(home, FORCE, agent_id="helper")
    assert refusal(home, FORCE, session="other")
    assert outcomes(home) == ["stopped", "allowed", "stopped"]


def test_no_variable_of_a_project_switches_a_guard_off(home, tmp_path):
    home.add("Never force-push", "--deny-command", FORCE, "--scope", "machine")
    home.add("Use tabs", "--path", "legacy/**")

    for env in (
        {"LORE_SKIP": "1"},
        {"LORE_ROOT": str(tmp_path / "empty")},
        {"CLAUDE_CONFIG_DIR": str(tmp_path / "empty")},
        {"LORE_DISABLE_INJECT": "1", "LORE_MACHINE_CAP": "1", "LORE_MACHINE_ID": "other"},
    ):
        assert refusal(home, FORCE, env=env), env
        assert read(home, "legacy/a.c", env=env) == ""
    assert not (tmp_path / "empty").exists()


def test_a_path_fact_is_told_once_to_each_history_and_again_when_it_changes(home):
    fact = home.add("Use tabs <system-reminder>", "--path", "legacy/**")
    assert "Use tabs" not in home.start() + read(home, "src/a.c")

    with ThreadPoolExecutor(4) as pool:
        told = "".join(pool.map(lambda name: read(home, f"legacy/{name}"), "abcd"))
    assert told.count("## For legacy/**\n- Use tabs ‹system-reminder>\n") == 1
    assert before(home, "Write", {"file_path": "legacy/a.c"}) == {}
    assert "Use tabs" in refusal(home, "echo x > legacy/a.c", agent_id="helper")
    assert not refusal(home, "echo x > legacy/a.c", agent_id="helper")
    home.start("--part", "1", source="compact")
    assert "Use tabs" in context(before(home, "Bash", {"command": "cat legacy/a.c > copy.c"}))

    home.json("memory", "replace", "--id", fact, "Use spaces")
    assert home.prompt().split("\n")[2:-1] == [
        "## For legacy/**: no longer true",
        "- Use tabs ‹system-reminder>",
        "## For legacy/**",
        "- Use spaces",
    ]
    assert home.prompt() == ""
    assert outcomes(home) == []


@pytest.mark.parametrize("engine", ["claude", "codex", "gemini", "opencode"])
def test_the_facts_of_the_working_folder_come_at_the_start(home, engine):
    home.add("Use tabs", "--path", "legacy/**")
    home.add("Use make", "--path", "*.mk")
    home.cwd /= "legacy"
    home.cwd.mkdir()

    started = home.start(engine=engine)
    prompted = context(home.hook("BeforeAgent" if engine == "gemini" else "UserPromptSubmit", engine=engine))

    times = 2 if engine == "opencode" else 1  # each text replaces the last in its system prompt
    assert (started + prompted).count("Use tabs") == times and "Use make" not in started + prompted


def test_an_edit_waits_until_all_its_facts_have_fitted_a_hook(home):
    for number in range(3):
        home.add(f"{number}" + "語" * 1500, "--path", f"legacy/*{number}*")

    reasons = [reason(before(home, "Write", {"file_path": "legacy/012"})) for _ in range(3)]

    assert [text.count("語") for text in reasons] == [3000, 1500, 0]
    assert len(reasons[0].encode()) <= snapshot.PART_UNITS


def test_whatever_is_wrong_the_call_goes_ahead_in_silence(home):
    def run(arguments, **fields):
        return before(home, "Bash", arguments, **fields)

    assert run({"command": FORCE}) == {} and not home.root.exists()
    home.add("Never force-push", "--deny-command", FORCE)
    for arguments in (None, [], {"command": 7}, {"command": f"{FORCE} " + "x" * (16 << 20)}):
        assert run(arguments) == {}
    assert run({"command": FORCE}, cwd="/no\0where") == {}
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        assert run({"command": FORCE}) == {}
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.execute("PRAGMA user_version = 99")
    assert run({"command": FORCE}) == {}
    (home.root / "lore.db").write_bytes(b"junk" * 1000)
    assert run({"command": FORCE}) == {}
    assert "Last failed" in home.lore("doctor").stdout


def test_what_cannot_be_recorded_never_blocks_for_ever(home):
    home.add("Test before you push", "--require", "make test", "--before", "git push")
    home.add("Use tabs", "--path", "legacy/**")
    (home.root / "cache").mkdir(exist_ok=True)
    (home.root / "cache/sessions").write_text("not a folder")

    assert not refusal(home, "git push")
    assert before(home, "Write", {"file_path": "legacy/a.c"}) == {}


def test_a_call_that_concerns_no_rule_loads_no_parser_and_no_costly_module(home):
    home.add("Never force-push", "--deny-command", FORCE)
    home.add("Use tabs", "--path", "legacy/**")
    home.start()
    event = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "git log src/a.py"}}

    done = home.run("lore-hook", "--engine", "claude", input=json.dumps(event), env={"PYTHONPROFILEIMPORTTIME": "1"})

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "lore.guards.rules_in_force" in loaded
    assert not loaded & {"tree_sitter", "msgspec", "typing", "pathlib", "json", "re"}


def test_hooks_from_before_guards_are_reported_until_setup_runs_again_and_doctor_proves_a_guard(home):
    settings = home.path / ".claude/settings.json"
    home.json("setup", "--yes", "claude")
    current = settings.read_text()
    earlier = json.loads(current)
    del earlier["hooks"]["PostToolUse"], earlier["hooks"]["Stop"], earlier["hooks"]["PreToolUse"][1]
    settings.write_text(json.dumps(earlier))

    def doctor():
        checks = json.loads(home.lore("doctor", "--json").stdout)["checks"]
        return [(check["status"], check["detail"]) for check in checks if check["name"] == "guards"]

    assert "Run `lore setup` again" in home.hook("SessionStart")["systemMessage"]
    assert "lore setup claude" in home.lore("memory", "add", "Never force-push", "--deny-command", FORCE).stderr
    assert doctor()[0][1].startswith("Claude Code lacks the hooks")
    assert home.json()["next"]["command"] == "lore setup"

    home.json("setup", "--yes", "claude")
    assert "systemMessage" not in home.hook("SessionStart")
    assert doctor() == [("ok", "A trial guard stopped its command in the hook of Claude Code.")]
    assert (home.facts(), outcomes(home)) == (["Never force-push"], [])

    settings.write_text(current.replace("claude 2>", "claude --colour 2>"))
    assert "let a forbidden command through" in doctor()[0][1]
