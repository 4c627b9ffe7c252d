"""Transcripts in the clients' own record shapes, written a turn at a time."""

import json
import re
import sqlite3
import uuid
from contextlib import closing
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
        self.leaf = None  # the next message's parent

    def message(self, kind, content, **fields):
        common = {"uuid": str(uuid.uuid4()), "sessionId": self.id, "cwd": self.cwd, "isSidechain": self._sidechain}
        common["parentUuid"] = self.leaf
        self.leaf = common["uuid"]
        return self.record({"type": kind, "message": {"role": kind, "content": content}} | common | fields)

    def queue(self, operation, content=None, **fields):
        text = {"content": content} if content else {}
        return self.record({"type": "queue-operation", "operation": operation, "sessionId": self.id} | text | fields)

    def picker(self, question, answer, notes="", **fields):
        asked = {"question": question, "options": [{"label": "One"}, {"label": "Two"}]} | fields
        result = {"answers": {question: answer}, "annotations": {question: {"notes": notes}}}
        return self.tool("AskUserQuestion", {"questions": [asked]}, "Answered.", toolUseResult=result)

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
        fork.leaf = self.leaf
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

    def revert(self, base):
        """Go on in a new file. `base` is a file of this thread and an offset in it, or None for the thread's start."""
        meta = {"id": self.id, "cwd": self.cwd, "history_mode": "paginated"}
        if base:
            meta["history_base"] = {"thread_id": base[0].stem[-36:], "end_byte_offset": base[1]}
        self.path = self.path.with_name(f"rollout-{self.at:%Y-%m-%dT%H-%M-%S}-{self.id}_{uuid.uuid4()}.jsonl")
        return self.line("session_meta", meta)

    def subagent(self):
        meta = {"session_id": self.id, "parent_thread_id": self.id, "forked_from_id": self.id}
        copied = self.path.read_bytes()
        child = CodexTranscript(self._home, self.cwd, at=self.at, subagent_history_start_ordinal=1000, **meta)
        child._ordinal = 999
        return child.raw(copied)


class GeminiTranscript(Transcript):
    engine = "gemini"

    def __init__(self, home):
        project, session = home.path / ".gemini/tmp/shop", str(uuid.uuid4())
        super().__init__(project / f"chats/session-2026-03-04T09-00-{session[:8]}.jsonl", home.cwd, session, START)
        (project / ".project_root").write_text(self.cwd)
        self.line({"sessionId": session, "projectHash": "0" * 64, "kind": "main"})

    def line(self, record):
        return self.raw(json.dumps(record, separators=(",", ":")).encode() + b"\n")

    def message(self, kind, content, **fields):
        self.at += timedelta(seconds=1)
        self.last = {"id": str(uuid.uuid4()), "timestamp": self.at.isoformat(), "type": kind, "content": content}
        return self.amend(**fields)

    def amend(self, **fields):
        self.last |= fields
        return self.line(self.last)

    def user(self, text, context=""):
        escaped = context.replace("<", "&lt;").replace(">", "&gt;")
        added = [{"text": f"<hook_context>{escaped}</hook_context>"}] if context else []
        return self.message("user", [{"text": text}, *added])

    def assistant(self, text):
        return self.message("gemini", text, model="small")

    def tool(self, name, arguments, output, said=""):
        call = {"id": uuid.uuid4().hex, "name": name, "args": arguments}
        result = [{"functionResponse": {"id": call["id"], "name": name, "response": {"output": output}}}]
        self.assistant(said).amend(toolCalls=[call | {"status": "scheduled"}])
        return self.amend(toolCalls=[call | {"status": "success", "result": result}]).message("user", result)

    def command(self, command, output="", code=0):
        ending = f"Exit Code: {code}\n" * bool(code) + "Process Group PGID: 7\n"
        answer = f"<untrusted_context>\nOutput: {output}\n{ending}</untrusted_context>"
        return self.tool("run_shell_command", {"command": command}, answer)

    def edit(self, file, text="pass"):
        return self.tool("replace", {"file_path": file, "old_string": "old", "new_string": text}, "Modified.")


class OpenCodeTranscript:
    """Only the columns that lore reads."""

    engine = "opencode"

    def __init__(self, home, at=1_772_614_800_000, database="opencode.db"):
        self._home, self.id, self.at = home, f"ses_{uuid.uuid4().hex}", at
        self.path = home.path / ".local/share/opencode" / database
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.sql("PRAGMA journal_mode = WAL")
        self.sql("CREATE TABLE IF NOT EXISTS session (id, parent_id, directory, time_created, time_updated)")
        self.sql("CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, time_updated, data)")
        self.sql("CREATE TABLE IF NOT EXISTS part (id, message_id, data)")
        self.sql("INSERT INTO session VALUES (?, NULL, ?, ?, ?)", self.id, str(home.cwd), at, at)

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as db:
            db.execute("PRAGMA synchronous = OFF")
            return db.execute(statement, values).fetchall()

    def message(self, role, *parts, **fields):
        self.at += 1000
        self.last = f"msg_{self.at}{uuid.uuid4().hex}"
        data = json.dumps({"role": role, "time": {"completed": self.at}} | fields)
        self.sql("INSERT INTO message VALUES (?, ?, ?, ?, ?)", self.last, self.id, self.at, self.at, data)
        for number, part in enumerate(parts):
            self.sql("INSERT INTO part VALUES (?, ?, ?)", f"prt_{self.last}{number}", self.last, json.dumps(part))
        return self

    def user(self, text):
        return self.message("user", {"type": "text", "text": text})

    def assistant(self, text, **fields):
        return self.message("assistant", {"type": "text", "text": text}, **fields)

    def tool(self, name, arguments, output, **fields):
        state = {"status": "completed", "input": arguments, "output": output} | fields
        return self.message("assistant", {"type": "tool", "tool": name, "state": state})

    def command(self, command, output="", code=0):
        return self.tool("bash", {"command": command}, output, metadata={"exit": code})

    def edit(self, file, text="pass"):
        return self.tool("edit", {"filePath": f"{self._home.cwd}/{file}", "newString": text}, "Edit applied.")

    def fork(self):
        fork, suffix = OpenCodeTranscript(self._home, self.at + 3_600_000), uuid.uuid4().hex
        mine = "SELECT id FROM message WHERE session_id = ?2"
        copies = f"SELECT id || ?1, message_id || ?1, data FROM part WHERE message_id IN ({mine})"
        self.sql(f"INSERT INTO part {copies}", suffix, self.id)
        copies = f"SELECT id || ?1, ?3, time_created, time_updated, data FROM message WHERE id IN ({mine})"
        self.sql(f"INSERT INTO message {copies}", suffix, self.id, fork.id)
        return fork


class OpenCode2Transcript:
    """A conversation in the tables of OpenCode 2. `earlier` is one of OpenCode 1 that it goes on with."""

    engine = "opencode"
    sql = OpenCodeTranscript.sql

    def __init__(self, home, at=1_772_614_800_000, *, earlier=None, parent=None, forked_from=None):
        self.id = earlier.id if earlier else f"ses_{uuid.uuid4().hex}"
        self.at = at
        self.path = home.path / ".local/share/opencode/opencode.db"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        times = "time_created, time_updated"
        self.sql(f"CREATE TABLE IF NOT EXISTS session_v2 (id, parent_id, fork_session_id, directory, {times})")
        self.sql(f"CREATE TABLE IF NOT EXISTS session_message (id, session_id, type, seq, {times}, data)")
        self.sql("CREATE TABLE IF NOT EXISTS session_part (message_id, ordinal, type, data)")
        row = self.id, parent, forked_from, str(home.cwd), at, at
        self.sql("INSERT INTO session_v2 VALUES (?, ?, ?, ?, ?, ?)", *row)

    def message(self, kind, name=None, **data):
        self.at += 1000
        self.last = name or f"msg_{uuid.uuid4().hex}"
        row = self.last, self.id, kind, self.at, self.at, self.at, json.dumps({"time": {"completed": self.at}} | data)
        self.sql("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        return self

    def user(self, text, **fields):
        return self.message("user", text=text, **fields)

    def assistant(self, text, **fields):
        return self.message("assistant", content=[{"type": "text", "text": text}], **fields)

    def tool(self, name, arguments, *output, **fields):
        content = [{"type": "text", "text": text} for text in output]
        state = {"status": "completed", "input": arguments, "content": content} | fields
        return self.message("assistant", content=[{"type": "tool", "name": name, "state": state}])
