"""One call of the hook: which agent made it, for which event, and in which folder. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.agents.description import IN_SYSTEM_PROMPT
from lore.base import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.agents.description import Agent


def is_silenced(env: dict[str, str]) -> bool:
    """Return whether LORE_SKIP is set, so that the hook does nothing but enforce guards."""
    return env.get("LORE_SKIP", "").strip().lower() not in ("", "0", "false", "no", "off")


class HookCall:
    """An event from an agent that has hooks.

    `part` is the part of memory that this handler carries at a start. If it is None, one handler carries everything.
    `installed_root` is the store that the hook was installed for, whatever the environment says.
    """

    def __init__(
        self,
        agent: Agent,
        event: dict[str, Any],
        part: int | None,
        env: dict[str, str],
        *,
        installed_root: str,
        is_from_plugin: bool,
    ) -> None:
        assert agent.hooks
        self.agent = agent
        self.hooks = agent.hooks
        self.event = event
        self.part = part
        self.env = env
        self.root = files.store_root(env)
        # A project can set LORE_ROOT or LORE_SKIP for its agent. Neither takes a guard away.
        self.guard_roots = list(dict.fromkeys([self.root, installed_root]))
        self.is_silenced = is_silenced(env)
        self.is_from_plugin = is_from_plugin
        self.event_name = agent.hooks.common_event_name(event["hook_event_name"])
        self.is_prompt = self.event_name == "UserPromptSubmit"
        self.is_first_part = part in (None, 1)
        # Whether the other handlers of a start leave it all to this one. Read at once, as they do: a sync, or a link
        # that opening the store adds, may withdraw the mark when they have already left.
        self.is_only_handler = part == 1 and files.has_small_memory_mark(self.root)
        # Of all the handlers of a start, one speaks to the person.
        self.shows_notices = self.event_name == "SessionStart" and self.is_first_part
        # Where a prompt's context replaces the one before, a change of path facts has to come with a tool call.
        self.tells_path_changes_at_tools = agent.hooks.delivery == IN_SYSTEM_PROMPT
        self.is_subagent = "agent_id" in event
        self.source: object = event.get("source")  # of a start: startup, resume, fork, compact or clear
        self.transcript_path: object = event.get("transcript_path")
        self._step: str | None = None

    @property
    def conversation(self) -> str:
        """The id of the history that this event is about. A subagent has its own."""
        return str(self.event.get("agent_id") or self.event.get("session_id") or "")

    @property
    def session(self) -> str:
        """The id of the whole conversation, which its subagents share."""
        return str(self.event.get("session_id") or "")

    @property
    def typed_text(self) -> str:
        """The event's prompt, without what the client put before the person's words."""
        prompt = self.event.get("prompt")
        if not isinstance(prompt, str):
            return ""
        if self.hooks.typed_part:
            return self.hooks.typed_part(prompt)
        return prompt

    @property
    def is_in_app(self) -> bool:
        """Whether the conversation is in the agent's editor extension or app, where typed commands do not count."""
        return bool(self.hooks.is_in_app and self.hooks.is_in_app(self.event))

    @property
    def takes_typed_commands(self) -> bool:
        """Whether the person can be told to type a command as a prompt."""
        return bool(self.hooks.is_attended) and not self.is_in_app

    def step(self) -> str:
        """Return what a tool call shares with those that the model sent together with it. It may be empty."""
        if self._step is None:
            support = self.hooks.tool_calls
            self._step = ""
            if support and support.step_of and "tool_name" in self.event:
                self._step = support.step_of(self.event)
        return self._step

    def tool_call_id(self, command: str) -> str:
        """Return what the events before and after this command have in common."""
        return str(self.event.get("tool_use_id") or command)

    @property
    def cwd(self) -> str:
        """The folder that the agent is in now."""
        return str(self.event.get("cwd") or os.getcwd())

    @property
    def hooks_file(self) -> str:
        """The file in which setup puts this agent's hooks. It is empty if that is not known."""
        if not self.agent.home or not self.hooks.settings_file:
            return ""
        return os.path.join(self.agent.home.path(self.env), self.hooks.settings_file)

    @property
    def is_recorded(self) -> bool:
        """Whether the client keeps this conversation, so that it can be indexed and reviewed."""
        return bool(self.transcript_path) or not self.hooks.names_transcript

    @property
    def folder(self) -> str:
        """The conversation's folder. It has one project, as its MCP server does, even while it is in a subfolder."""
        cwd = self.cwd
        launch_folder = self.env.get(self.hooks.launch_folder_variable)
        if launch_folder and cwd.startswith(launch_folder + os.sep):
            return launch_folder
        return cwd
