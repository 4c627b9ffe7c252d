"""Transcripts in the clients' own record shapes, written a turn at a time."""

import json
import re
import uuid
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 4, 9, tzinfo=UTC)


class Transcript:
    def __init__(self, path, cwd, session, at):
        self.path, self.cwd, self.id, self.at = path, str(cwd), session, at
        path.parent.mkdir(parents=True, exist_ok=True)

    def raw(self, data):
        with open(self.path, "ab") as file:
            file.write(data)
        return self

    def record(self, record):
        self.at += timedelta(seconds=1)
        stamp = self.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return self.raw(json.dumps({"timestamp": stamp} | record).encode() + b"\n")


class ClaudeTranscript(Transcript):
    engine = "claude"

    def __init__(self, home, cwd=None, *, session=None, at=START, subagent=None):
        cwd, session = cwd or home.cwd, session or str(uuid.uuid4())
        folder = home.path / ".claude/projects" / re.sub(r"\W", "-", str(cwd))
        name = f"{session}/subagents/agent-{subagent}.jsonl" if subagent else f"{session}.jsonl"
        super().__init__(folder / name, cwd, session, at)
        self._home, self._sidechain = home, bool(subagent)

    def message(self, kind, content, **fields):
        common = {"uuid": str(uuid.uuid4()), "sessionId": self.id, "cwd": self.cwd, "isSidechain": self._sidechain}
        return self.record({"type": kind, "message": {"role": kind, "content": content}} | common | fields)

    def user(self, text, **fields):
        return self.message("user", text, **fields)

    def assistant(self, text, **fields):
        return self.message("assistant", [{"type": "text", "text": text}], **fields)

    def tool(self, name, arguments, output, *, failed=False, **fields):
        call = f"toolu_{uuid.uuid4().hex}"
        self.message("assistant", [{"type": "tool_use", "id": call, "name": name, "input": arguments}])
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        return self.message("user", [result], **fields)

    def command(self, command, output="", code=0):
        return self.tool(
            "Bash", {"command": command}, f"Exit code {code}\n{output}" if code else output, failed=bool(code)
        )

    def edit(self, file, text="pass"):
        return self.tool("Edit", {"file_path": f"{self.cwd}/{file}", "old_string": "", "new_string": text}, "Updated.")

    def read(self, file, text="1\tpass"):
        return self.tool("Read", {"file_path": f"{self.cwd}/{file}"}, text)

    def subagent(self, name="a1"):
        return ClaudeTranscript(self._home, self.cwd, session=self.id, at=self.at, subagent=name)

    def fork(self):
        fork = ClaudeTranscript(self._home, self.cwd, at=self.at + timedelta(hours=1))
        fork.record({"type": "queue-operation", "sessionId": fork.id})
        return fork.raw(self.path.read_bytes().replace(self.id.encode(), fork.id.encode()))


class CodexTranscript(Transcript):
    engine = "codex"

    def __init__(self, home, cwd=None, *, at=START, **meta):
        session = str(uuid.uuid4())
        name = f"{at:%Y/%m/%d}/rollout-{at:%Y-%m-%dT%H-%M-%S}-{session}.jsonl"
        super().__init__(home.path / ".codex/sessions" / name, cwd or home.cwd, session, at)
        self._home, self._ordinal = home, -1
        self.line(
            "session_meta", {"id": session, "session_id": session, "cwd": self.cwd, "history_mode": "paginated"} | meta
        )

    def line(self, kind, payload):
        self._ordinal += 1
        return self.record({"ordinal": self._ordinal, "type": kind, "payload": payload})

    def item(self, kind, **fields):
        return self.line(
            "event_msg", {"type": "item_completed", "item": {"type": kind, "id": uuid.uuid4().hex} | fields}
        )

    def seen_by_model(self, role, text):
        return self.line(
            "response_item", {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
        )

    def user(self, text):
        return self.seen_by_model("user", text).item("UserMessage", content=[{"type": "text", "text": text}])

    def assistant(self, text):
        return self.item("AgentMessage", content=[{"type": "Text", "text": text}]).seen_by_model("assistant", text)

    def command(self, command, output="", code=0):
        words, status = ["/bin/bash", "-lc", command], "failed" if code else "completed"
        return self.item("CommandExecution", command=words, aggregated_output=output, exit_code=code, status=status)

    def edit(self, file, text="pass"):
        change = {"type": "update", "unified_diff": f"@@ -1 +1 @@\n-old\n+{text}\n"}
        return self.item("FileChange", changes={f"{self.cwd}/{file}": change}, status="completed")

    def subagent(self):
        meta = {"session_id": self.id, "parent_thread_id": self.id, "forked_from_id": self.id}
        copied = self.path.read_bytes()
        child = CodexTranscript(self._home, self.cwd, at=self.at, subagent_history_start_ordinal=1000, **meta)
        child._ordinal = 999
        return child.raw(copied)
