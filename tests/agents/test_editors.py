"""The hooks of Cursor and VS Code, as setup installs them, with events in the form that their makers document."""

import json

import pytest

from lore.agents.config_files import edit_config


class Editor:
    """Runs the installed commands of an event in a shell, outside the project."""

    def __init__(self, home):
        self.home = home
        (home.path / self.folder).mkdir(parents=True)
        home.env["LORE_DISABLE_INDEX"] = "1"

    def send(self, name, *, commands=None, **fields):
        if commands is None:
            commands = [each["command"] for each in edit_config.load(self.home.path / self.hooks_file)["hooks"][name]]
        event = json.dumps({"hook_event_name": name} | self.common_fields() | fields)
        answers = {}
        for command in commands:
            done = self.home.run("sh", "-c", command, input=event, cwd=self.home.path / self.folder)
            assert (done.returncode, done.stderr) == (0, "")
            answers |= json.loads(done.stdout or "{}")
        return answers


class Cursor(Editor):
    name, folder, hooks_file = "cursor", ".cursor", ".cursor/hooks.json"

    def common_fields(self):
        return {"conversation_id": "c-1", "cursor_version": "3.7.21", "workspace_roots": [str(self.home.cwd)]}

    def start(self, **options):
        return self.send("sessionStart", session_id="c-1", **options).get("additional_context", "")

    def refusal(self, tool, arguments, **options):
        answer = self.send("preToolUse", tool_name=tool, tool_input=arguments, tool_use_id="t", cwd="", **options)
        assert answer.get("permission", "deny") == "deny", "lore never grants a permission"
        return answer.get("agent_message", "")

    def shell(self, command, status=0, **options):
        arguments = {"command": command, "cwd": "", "timeout": 30000}
        output = json.dumps({"output": "", "exitCode": status})
        return self.refusal("Shell", arguments, **options) or self.after("Shell", arguments, output, **options)

    def write(self, path, text):
        arguments = {"file_path": str(path), "content": text}
        return self.refusal("Write", arguments) or self.after("Write", arguments, "{}")

    def read(self, path):
        return self.after("Read", {"file_path": str(path)}, "{}")

    def after(self, tool, arguments, output, **options):
        fields = {"tool_name": tool, "tool_input": arguments, "tool_use_id": "t", "tool_output": output}
        return self.send("postToolUse", **fields, **options).get("additional_context", "")

    def finish(self, *, again=False, status="completed"):
        return self.send("stop", status=status, loop_count=int(again)).get("followup_message", "")


class VSCode(Editor):
    name, folder, hooks_file = "vscode", ".config/Code/User", ".lore-vscode-hooks.json"

    def common_fields(self):
        return {"timestamp": "2026-02-09T10:30:00.000Z", "session_id": "v-1", "cwd": str(self.home.cwd)}

    def answer(self, name, key, **fields):
        specific = self.send(name, **fields).get("hookSpecificOutput", {"hookEventName": name})
        assert specific["hookEventName"] == name and specific.get("permissionDecision", "deny") == "deny"
        return specific.get(key, "")

    def start(self, **options):
        return self.answer("SessionStart", "additionalContext", source="new", **options)

    def call(self, tool, arguments, response="Done", **options):
        fields = {"tool_name": tool, "tool_input": arguments, "tool_use_id": "t"} | options
        refusal = self.answer("PreToolUse", "permissionDecisionReason", **fields)
        return refusal or self.answer("PostToolUse", "additionalContext", tool_response=response, **fields)

    def shell(self, command, status=0, **options):
        response = f"boom\n\nCommand exited with code {status}" if status else "Command produced no output"
        return self.call("run_in_terminal", {"command": command, "mode": "sync"}, response, **options)

    def write(self, path, text):
        replacements = [{"filePath": str(file), "oldString": "a", "newString": text} for file in ("README.md", path)]
        return self.call("multi_replace_string_in_file", {"replacements": replacements})

    def read(self, path):
        fields = {"tool_name": "read_file", "tool_input": {"filePath": str(path)}}
        return self.answer("PreToolUse", "additionalContext", **fields)

    def finish(self, *, again=False):
        return self.answer("Stop", "reason", stop_hook_active=again)


@pytest.fixture(params=[Cursor, VSCode], ids=["cursor", "vscode"])
def editor(request, home):
    return request.param(home)


def test_an_editor_gets_memory_guards_and_path_facts(home, editor):
    home.add("Never force-push", "--deny-command", "git push --force")
    home.add("Leave the lock file alone", "--deny-edit", "*.lock")
    home.add("Test before you finish", "--require", "make test", "--before", "finish")
    home.add("Migrations only add columns", "--path", "db/**")
    home.json("setup", editor.name, "--yes")

    memory = editor.start()
    assert memory.count("Never force-push") == 1 and "only add columns" not in memory
    assert "Never force-push" in editor.shell("git push --force")
    assert "Leave the lock file alone" in editor.write(home.cwd / "uv.lock", "b")
    assert "only add columns" in editor.read(home.cwd / "db/1.sql")
    assert editor.write(home.cwd / "db/1.sql", "b") == "" and editor.shell("make test", status=2) == ""
    assert "make test" in editor.finish() and editor.finish(again=True) == ""
    assert (editor.write(home.cwd / "a.py", "b"), editor.shell("make test"), editor.finish()) == ("", "", "")
    checks = {each["name"]: each for each in home.json("doctor")["checks"]}
    assert checks[editor.name]["status"] == "ok" and editor.name in checks["guards"]["detail"].lower().replace(" ", "")


def test_the_hooks_of_other_agents_are_silent_in_an_editor_and_a_deleted_lore_stops_nothing(home, editor):
    home.add("Never force-push", "--deny-command", "git push --force")
    home.json("setup", editor.name, "--yes")
    borrowed = ["lore-hook --engine claude", "lore-hook --engine claude --plugin"]
    if editor.name == "vscode":
        borrowed.append("lore-hook --engine copilot")
    call = {"tool_name": "Bash", "tool_input": {"command": "git push --force"}}

    assert editor.send("SessionStart", commands=borrowed) == editor.send("PreToolUse", commands=borrowed, **call) == {}

    hooks = home.path / editor.hooks_file
    hooks.write_text(hooks.read_text().replace("/lore-hook", "/gone/lore-hook"))
    assert editor.shell("git push --force") == ""


def test_cursor_has_the_guards_of_the_folder_that_holds_a_file_and_holds_no_turn_that_was_stopped(home):
    cursor = Cursor(home)
    home.add("Leave the lock file alone", "--deny-edit", "*.lock")
    home.add("Test before you finish", "--require", "make test", "--before", "finish")
    home.json("setup", "cursor", "--yes")
    blog = home.repository("blog", "https://example.com/acme/blog.git")
    both = {"workspace_roots": [str(blog), str(home.cwd)]}

    assert "lock file" in cursor.refusal("Delete", {"file_path": str(home.cwd / "uv.lock")}, **both)
    assert cursor.refusal("Delete", {"file_path": str(blog / "uv.lock")}, **both) == ""
    assert cursor.write(home.cwd / "a.py", "b") == "" and cursor.finish(status="aborted") == ""


def test_cursors_own_hooks_are_kept_and_a_file_of_another_version_is_left_alone(home):
    Cursor(home), VSCode(home)
    path = home.path / Cursor.hooks_file
    mine = json.dumps({"version": 1, "hooks": {"stop": [{"command": "./audit.sh"}]}}, indent=2)
    path.write_text(newer := mine.replace("1", "2"))

    [note] = home.json("setup", "--yes")["notes"]

    assert f"{path} is of version 2" in note and path.read_text() == newer
    assert list(path.parent.iterdir()) == [path] and (home.path / VSCode.hooks_file).exists()
    path.write_text(mine)
    home.json("setup", "--yes")
    first, second = edit_config.load(path)["hooks"]["stop"]
    assert first == {"command": "./audit.sh"} and "--engine cursor" in second["command"]
    home.json("teardown", "--yes")
    assert path.read_text() == mine


def test_doctor_says_when_vscode_does_not_load_the_hooks(home):
    VSCode(home)
    home.json("setup", "--yes")
    (home.path / VSCode.folder / "settings.json").write_text("{}")

    assert "chat.hookFilesLocations" in home.lore("doctor").stdout
