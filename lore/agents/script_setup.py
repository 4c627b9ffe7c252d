"""The setup of an agent that has no table of hooks, and loads a JavaScript file that calls lore-hook instead.

That file is hook_client.js, followed by the agent's own setup.js.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from lore.agents import hook_commands
from lore.agents.agent_setup import AgentSetup, SetupStep
from lore.base import files

_OWNERSHIP_MARK = "// Part of lore"
_TOOL_EVENTS = ("PreToolUse", "PostToolUse")
_HOOK_LINE = re.compile(r"^const HOOK = (.*);\s*?$", re.MULTILINE)


class ScriptSetup(AgentSetup):
    template: ClassVar[Path]  # the agent's setup.js
    script_noun = "plugin"  # what the agent calls such a file
    script_file: Path

    def setup(self) -> Iterator[SetupStep]:
        yield self.script_step(install=True)
        yield self.server_step(install=True)
        yield self.skills_step(install=True)

    def teardown(self) -> Iterator[SetupStep]:
        yield self.script_step(install=False)
        yield self.server_step(install=False)
        yield self.skills_step(install=False)

    def script_step(self, *, install: bool) -> SetupStep:
        """Return the step that writes or removes the script. A file of that name that is not lore's is kept."""
        if self.has_foreign_script():
            note = f"{self.script_file} is not lore's, and is kept. Rename it to get memory."
            return SetupStep.remark(note if install else "")
        if not install:
            title = f"Remove the {self.script_noun} that setup installed"
            return SetupStep(title, {self.script_file: lambda _: None}, essential=True)
        text = self._script_text()
        title = f"Give memory to every conversation, and enforce your guards (lore's {self.script_noun})"
        return SetupStep(title, {self.script_file: lambda _: text}, essential=True)

    def installed_commands(self, event: str) -> list[str]:
        text = files.read_text(self.script_file) or ""
        hook_line = _HOOK_LINE.search(text)
        if not text.startswith(_OWNERSHIP_MARK) or not hook_line:
            return []
        if event in (*_TOOL_EVENTS, "Stop") and event not in text:  # an earlier lore wrote it
            return []
        try:
            return [hook_commands.join(json.loads(hook_line[1]), powershell=self.is_windows)]
        except (ValueError, TypeError):
            return []

    def has_foreign_script(self) -> bool:
        text = files.read_text(self.script_file)
        return bool(text and not text.startswith(_OWNERSHIP_MARK))

    def _script_text(self) -> str:
        command = [*self._hook_command, "--engine", self.name]
        client = Path(__file__).with_name("hook_client.js").read_text("utf-8")
        assert self.agent.hooks and self.agent.hooks.tool_calls
        for event in _TOOL_EVENTS:
            client = client.replace(f"{event}: /^$/", f"{event}: /{self.agent.hooks.tool_calls.matcher(event)}/")
        client = _HOOK_LINE.sub(lambda _: f"const HOOK = {json.dumps(command)};", client)
        return f"{client}\n{self.template.read_text('utf-8')}"
