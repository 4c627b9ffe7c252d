"""The memory provider: memory in the system prompt, its changes with later prompts, and lore's tools."""

import json
import os
from collections.abc import Callable
from functools import cache
from typing import Any

from .programs import Message, ask_server, call_hook, context_of, is_persons


@cache
def _tool_schemas() -> list[Message]:
    tools = ask_server("tools/list", {})["tools"]
    return [
        {"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]} for tool in tools
    ]


class LoreProvider:
    """It says and does nothing in a conversation that is not the person's own."""

    name = "lore"

    def __init__(self) -> None:
        self._session = ""
        self._database = ""
        self._is_persons = False
        self._show: Callable[[str], None] | None = None

    def is_available(self) -> bool:
        return True  # so that the person is told if lore cannot be run

    def initialize(self, session_id: str, **details: Any) -> None:
        self._session = session_id
        self._database = os.path.join(details["hermes_home"], "state.db")
        self._is_persons = is_persons(details.get("platform"), details.get("user_id") or details.get("chat_id"))
        self._show = details.get("warning_callback")
        message = self._call("SessionStart", source="startup").get("systemMessage")
        if message and self._show:
            self._show(message)

    def system_prompt_block(self) -> str:
        return context_of(self._call("UserPromptSubmit", prompt="", transcript_path=None))

    def prefetch(self, query: str, *, session_id: str = "") -> str:
        """Return what has changed. A resumed conversation keeps its old system prompt, so lore looks into that."""
        transcript = os.path.join(self._database, self._session)
        return context_of(self._call("UserPromptSubmit", prompt=query, transcript_path=transcript))

    def on_session_switch(self, new_session_id: str, **details: Any) -> None:
        self._session = new_session_id

    def on_pre_compress(self, messages: list[Message]) -> str:
        self._call("PreCompact")
        return ""

    def on_session_end(self, messages: list[Message]) -> None:
        self._call("SessionEnd")

    def get_tool_schemas(self) -> list[Message]:
        # Hermes asks before `initialize` to route calls, and again after it for what to offer the model.
        if self._session and not self._is_persons:
            return []
        try:
            return _tool_schemas()
        except (OSError, ValueError):
            return []

    def handle_tool_call(self, tool_name: str, args: Message, **details: Any) -> str:
        if not self._is_persons:
            return json.dumps({"error": "lore is not available in this conversation."})
        call = {"name": tool_name, "arguments": args, "_meta": {"threadId": self._session}}
        try:
            result = ask_server("tools/call", call)
        except (OSError, ValueError) as error:
            return json.dumps({"error": f"lore could not answer: {error}. The user can run `lore doctor`."})
        text = "\n".join(part.get("text", "") for part in result["content"])
        label = "error" if result.get("isError") else "result"
        return json.dumps({label: text}, ensure_ascii=False)

    def _call(self, event: str, **fields: Any) -> Message:
        if not self._is_persons:
            return {}
        return call_hook(event, {"session_id": self._session, **fields})
