"""One call of the hook: which agent made it, for which event, and in which folder. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.base import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.agents.description import Agent


class HookCall:
    """An event from an agent that has hooks.

    `part` is the part of memory that this handler carries at a start. If it is None, one handler carries everything.
    """

    def __init__(self, agent: Agent, event: dict[str, Any], part: int | None, env: dict[str, str]) -> None:
        assert agent.hooks
        self.agent = agent
        self.hooks = agent.hooks
        self.event = event
        self.part = part
        self.env = env
        self.root = files.store_root(env)
        self.event_name = agent.hooks.common_event_name(event["hook_event_name"])
        self.is_prompt = self.event_name == "UserPromptSubmit"
        self.is_first_part = part in (None, 1)
        # Of all the handlers of a start, one speaks to the person.
        self.shows_notices = self.event_name == "SessionStart" and self.is_first_part
        self.is_subagent = "agent_id" in event
        self.source: object = event.get("source")  # of a start: startup, resume, fork, compact or clear
        self.transcript_path: object = event.get("transcript_path")

    @property
    def conversation(self) -> str:
        """The id of the history that this event is about. A subagent has its own."""
        return str(self.event.get("agent_id") or self.event.get("session_id") or "")

    @property
    def is_recorded(self) -> bool:
        """Whether the client keeps this conversation, so that it can be indexed and reviewed."""
        return bool(self.transcript_path) or not self.hooks.names_transcript

    @property
    def folder(self) -> str:
        """The conversation's folder. It has one project, as its MCP server does, even while it is in a subfolder."""
        cwd = str(self.event.get("cwd") or os.getcwd())
        launch_folder = self.env.get(self.hooks.launch_folder_variable)
        if launch_folder and cwd.startswith(launch_folder + os.sep):
            return launch_folder
        return cwd
