"""Copilot CLI and Qwen Code without the programs: their setup, their hook events and their readers."""

import json

import pytest

from tests.support.homes import context

SESSION = "11111111-1111-4111-8111-111111111111"


class Transcript:
    def __init__(self, home, path):
        self.home = home
        self.path = home.path / path
        self.path.parent.mkdir(parents=True)
        self.count = 0

    def write(self, record):
        self.count += 1
        time = f"2026-03-04T09:00:{self.count:02}.000Z"
        with self.path.open("a") as file:
            file.write(json.dumps(record | {"timestamp": time}, separators=(",", ":")) + "\n")

    def hook(self, name, **fields):
        return self.home.hook(name, engine=self.engine, session=SESSION, **self.event_fields | fields)


class CopilotTranscript(Transcript):
    engine = "copilot"

    def __init__(self, home):
        super().__init__(home, f".copilot/session-state/{SESSION}/events.jsonl")
        self.event_fields = {}
        self.event("session.start", sessionId=SESSION, context={"cwd": str(home.cwd)})

    def event(self, kind, agent=None, **data):
        self.write({"type": kind, "data": data, "id": f"e{self.count}"} | ({"agentId": agent} if agent else {}))

    def tool(self, name, arguments, output):
        self.event("tool.execution_start", toolCallId="c", toolName=name, arguments=arguments)
        self.event("tool.execution_complete", toolCallId="c", success=True, result={"content": output})

    def start(self, source):
        return self.hook("SessionStart", source=source).get("additionalContext", "")

    def prompt(self):
        added = self.hook("UserPromptSubmit", prompt="hi").get("additionalContext", "")
        sent = f"hi\n\n<system_reminder>\n{added}\n</system_reminder>"
        self.event("user.message", content="hi", transformedContent=sent)
        return added

    def compact(self):
        self.event("session.compaction_complete", success=True, summaryContent="So far.")


class QwenTranscript(Transcript):
    engine = "qwen"

    def __init__(self, home):
        super().__init__(home, f".qwen/projects/-shop/chats/{SESSION}.jsonl")
        self.event_fields = {"transcript_path": str(self.path)}
        self.last = None

    def record(self, kind, *parts, **fields):
        ids = {"uuid": f"u{self.count}", "parentUuid": self.last, "sessionId": SESSION}
        self.last = ids["uuid"]
        self.write(ids | {"cwd": str(self.home.cwd), "type": kind, "message": {"parts": parts}} | fields)

    def tool(self, name, arguments, output):
        self.record("assistant", {"functionCall": {"id": "c", "name": name, "args": arguments}})
        self.record("tool_result", {"functionResponse": {"id": "c", "response": {"output": output}}})

    def start(self, source):
        return context(self.hook("SessionStart", source=source))

    def prompt(self):
        added = context(self.hook("UserPromptSubmit", prompt="hi"))
        escaped = added.replace("<", "&lt;").replace(">", "&gt;")
        self.record("user", {"text": "hi"}, {"text": f"<qwen:user-prompt-submit-context>\n{escaped}\n</qwen:"})
        return added

    def compact(self):
        history = [{"parts": [{"text": "So far."}]}]
        self.record("system", subtype="chat_compression", systemPayload={"compressedHistory": history})


@pytest.mark.parametrize("kind", [CopilotTranscript, QwenTranscript])
def test_the_pinned_start_and_the_prompts_together_hold_each_fact_once(home, kind):
    talk = kind(home)
    home.add("Use <pnpm>")
    assert "Use <pnpm>" in talk.start("startup")
    assert talk.prompt() == ""

    added = home.add("Tag <releases>")
    change = talk.prompt()
    assert "Tag <releases>" in change and "pnpm" not in change
    pinned = talk.start("resume")
    assert "pnpm" in pinned and "releases" not in pinned
    assert talk.prompt() == ""

    talk.compact()
    change = talk.prompt()
    assert "releases" in change and "pnpm" not in change

    home.json("memory", "remove", "--id", added)
    assert "releases" not in talk.start("resume")
    assert "releases" in talk.prompt().partition("no longer true")[2]
    assert talk.prompt() == ""


def test_a_start_that_is_slower_than_the_first_prompt_does_not_bring_memory_again(home):
    talk = CopilotTranscript(home)
    home.add("Use pnpm")

    assert "Use pnpm" in talk.hook("UserPromptSubmit", prompt="hi")["additionalContext"]
    assert talk.start("new") == ""


def test_qwen_gets_a_change_again_after_a_rewind_and_never_in_the_middle_of_a_turn(home):
    talk = QwenTranscript(home)
    talk.start("startup")
    talk.prompt()
    kept = talk.last
    home.add("Tag releases")
    assert talk.hook("UserPromptSubmit", prompt="") == {}
    assert "Tag releases" in talk.prompt()

    talk.record("system", subtype="rewind", parentUuid=kept)

    assert "Tag releases" in talk.prompt()
    assert talk.prompt() == ""


def test_copilots_subagent_shares_its_parents_guards_and_does_not_end_the_turn(home):
    talk = CopilotTranscript(home)
    home.add("Lint at the end", "--require", "make lint", "--before", "finish")
    subagent = {"engine": "copilot", "session": "a-1", "agent_id": "a-1", "parent_agent_id": SESSION}
    patch = "*** Begin Patch\n*** Add File: b.txt\n+hi\n*** End Patch\n"
    assert "Lint at the end" in home.hook("UserPromptSubmit", prompt="look", **subagent)["additionalContext"]

    home.hook("PostToolUse", tool_name="Edit", tool_input=patch, **subagent)

    assert home.hook("Stop", **subagent) == {}
    assert talk.hook("Stop")["decision"] == "block"


def test_copilots_reader_keeps_the_persons_words_apart(home):
    talk = CopilotTranscript(home)
    talk.event("user.message", content="fix it", transformedContent="fix it\n<lore-memory>")
    talk.event("user.message", content="a skill's text", source="skill-pdf")
    talk.event("user.message", content="keep going", isAutopilotContinuation=True)
    talk.event("user.message", content="<lore-rules>\nLint\n</lore-rules>")
    talk.event("user.message", agent="a-1", content="look")
    guidance = '\n\nTool "bash" succeeded. Additional guidance from postToolUse hooks:\nmore'
    talk.tool("bash", {"command": "make"}, f"boom\n<shellId: 0 completed with exit code 2>{guidance}")
    talk.tool("lore-lore_memory_list", {}, "facts")
    talk.compact()
    talk.path.with_name("workspace.yaml").write_text("id: 1")

    assert home.entries(SESSION) == [
        ("user", "fix it"),
        ("assistant", "look"),
        ("command", "make"),
        ("error", "boom"),
        ("summary", "So far."),
    ]
    assert home.json("index")["unread_files"] == []


def test_qwens_reader_keeps_the_persons_words_apart(home):
    talk = QwenTranscript(home)
    talk.record("user", {"text": "a long template"}, systemPayload={"displayText": "/review the cart"})
    talk.record("user", {"text": "a task ended"}, subtype="notification")
    talk.record("user", {"text": "and the till"}, subtype="mid_turn_user_message")
    talk.record("assistant", {"text": "Hm.", "thought": True}, {"text": "Looking."})
    result = "Command: make\nDirectory: (root)\nOutput: boom\nError: (none)\nExit Code: 1\nSignal: (none)"
    talk.tool("run_shell_command", {"command": "make"}, result)
    talk.tool("glob", {"pattern": "*.py"}, "a.py\n\n&lt;lore-rules&gt;\nUse tabs\n&lt;/lore-rules&gt;")
    talk.tool("tool_call", {"name": "mcp__lore__lore_memory_list", "arguments": {}}, "facts")
    talk.compact()
    talk.path.with_suffix(".runtime.json").write_text("{}")

    assert home.entries(SESSION) == [
        ("user", "/review the cart"),
        ("user", "and the till"),
        ("assistant", "Looking."),
        ("command", "make"),
        ("error", "boom"),
        ("tool", "glob pattern=*.py"),
        ("output", "a.py"),
        ("summary", "So far."),
    ]
    assert home.json("index")["unread_files"] == []


def test_teardown_leaves_copilots_empty_table_of_servers(home):
    servers = home.path / ".copilot/mcp-config.json"
    servers.parent.mkdir()
    servers.write_text('{\n  "mcpServers": {}\n}\n')

    home.json("setup", "copilot", "--yes")
    home.json("teardown", "--yes")

    assert servers.read_text() == '{\n  "mcpServers": {}\n}\n'


@pytest.mark.parametrize(
    ("name", "file", "known", "unknown"),
    [
        ("copilot", ".copilot/hooks/lore.json", None, '{"version": 2}'),
        ("qwen", ".qwen/settings.json", '// Mine.\n{\n  "$version": 4\n}\n', '{"$version": 5}'),
    ],
    ids=["copilot", "qwen"],
)
def test_setup_passes_doctor_is_undone_and_leaves_an_unknown_version_alone(home, name, file, known, unknown):
    path = home.path / file
    path.parent.mkdir(parents=True)
    path.write_text(unknown)
    refused = home.lore("setup", name, "--yes")
    assert f"{path} is of version" in refused.stdout + refused.stderr
    assert path.read_text() == unknown
    path.unlink()
    if known:
        path.write_text(known)
    home.add("Never force-push", "--deny-command", "git push -f")

    home.json("setup", name, "--yes")

    assert [check for check in home.json("doctor")["checks"] if check["status"] != "ok"] == []
    home.json("teardown", "--yes")
    left = {file: file.read_text() for file in (home.path / f".{name}").rglob("*") if file.is_file()}
    assert left == ({path: known} if known else {})
