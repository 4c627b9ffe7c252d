"""The hooks that enforce guards and tell path facts.

A guard holds in every conversation. Its fact is told only in the person's own, as are path facts.
"""

import json
import os
from typing import Any

from .programs import Message, call_hook, commands, context_of, conversation_folder, is_persons

_WITHOUT_FACT = "<lore-rules>A rule of this machine's owner stops this. Do not look for another way.</lore-rules>"


class Guards:
    def __init__(self) -> None:
        self._tools = commands()["tools"]
        self._persons_sessions: set[str] = set()
        self._parents: dict[str, str] = {}  # of subagents
        # Of each task: its conversation. A tool that a script calls names only the task.
        self._sessions: dict[str, str] = {}

    def register(self, ctx: Any) -> None:
        ctx.register_hook("pre_llm_call", self.note_turn)
        ctx.register_hook("subagent_start", self.note_subagent)
        ctx.register_hook("pre_tool_call", self.before_tool)
        ctx.register_hook("transform_tool_result", self.after_tool)
        ctx.register_hook("pre_verify", self.before_end)

    def note_turn(self, session_id: str, task_id: str, platform: str, sender_id: str = "", **details: Any) -> None:
        self._sessions[task_id] = session_id
        if is_persons(platform, sender_id):
            self._persons_sessions.add(session_id)
        else:
            self._persons_sessions.discard(session_id)

    def note_subagent(self, parent_session_id: str, child_session_id: str, **details: Any) -> None:
        self._parents[child_session_id] = self._parents.get(parent_session_id, parent_session_id)

    def before_tool(self, **call: Any) -> Message | None:
        reason = self._ask_about_tool("PreToolUse", call, {}).get("reason")
        if not reason:
            return None
        return {"action": "block", "message": reason}

    def after_tool(self, result: Any, **call: Any) -> str | None:
        """Return the result with the path facts in it. Hermes reads a result too, so JSON has to stay JSON."""
        fields = _json_object(result)
        response = {"exit_code": fields.get("exit_code")}
        facts = context_of(self._ask_about_tool("PostToolUse", call, {"tool_response": response}))
        if not facts:
            return None
        if not fields:
            return f"{result}\n{facts}"
        return json.dumps({**fields, "lore": facts}, ensure_ascii=False)

    def before_end(self, session_id: str, attempt: int, **details: Any) -> Message | None:
        if session_id in self._parents:
            return None
        reason = self._ask("Stop", session_id, {"stop_hook_active": attempt > 0}).get("reason")
        if not reason:
            return None
        return {"action": "continue", "message": reason}

    def _ask_about_tool(self, event: str, call: Message, more: Message) -> Message:
        tool = call["tool_name"]
        if tool not in self._tools:
            return {}
        arguments = call["args"]
        task = call.get("task_id", "")
        folder = _shell_folder(task)
        if tool == "terminal":
            folder = os.path.join(folder, os.path.expanduser(str(arguments.get("workdir") or "")))
        if tool == "patch" and arguments.get("mode") == "patch":
            tool = "patch_files"
        fields = {
            "tool_name": tool,
            "tool_input": {**arguments, "workdir": folder},
            "tool_use_id": call.get("tool_call_id"),
            "step": call.get("api_request_id"),
        }
        return self._ask(event, call.get("session_id") or self._sessions.get(task, ""), fields | more)

    def _ask(self, event: str, session: str, fields: Message) -> Message:
        top_session = self._parents.get(session, session)
        fields = {**fields, "session_id": top_session}
        if session != top_session:
            fields["agent_id"] = session
        if top_session in self._persons_sessions:
            return call_hook(event, fields)
        if call_hook(event, fields, guards_only=True).get("reason"):
            return {"reason": _WITHOUT_FACT}
        return {}


def _shell_folder(task: str) -> str:
    """Return where the shell is now. A `cd` lasts, and the tools for files follow it."""
    try:
        from tools.terminal_tool import get_session_cwd  # type: ignore[import-not-found]
    except ImportError:
        return conversation_folder()
    return str(get_session_cwd(task) or conversation_folder())


def _json_object(text: Any) -> Message:
    try:
        value = json.loads(text)
    except (ValueError, TypeError):
        return {}
    return value if isinstance(value, dict) else {}
