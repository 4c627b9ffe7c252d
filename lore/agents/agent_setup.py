"""The base of every agent's setup and teardown. Each step is a pure rewrite of some files."""

import os
import shutil
import sys
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from lore.agents import bundled_files, hook_commands, hook_tables
from lore.agents.config_files import edit_config
from lore.agents.config_files.edit_config import Data, Rewrite, ensure_member
from lore.agents.description import Agent
from lore.base import files
from lore.errors import BadFile

RECEIPT = "lore-setup.json"
_EMPTY_VALUES = "empty"  # in the receipt: for each file, the person's empty tables and lists that setup filled
# The MCP tools that an agent may call without asking.
TOOLS = (
    "lore_memory_list",
    "lore_filemap",
    "lore_runbook",
    "lore_remember",
    "lore_replace",
    "lore_remove",
    "lore_context",
    "lore_session_search",
    "lore_session_read",
    "lore_timeline",
    "lore_belief_search",
    "lore_belief_show",
    "lore_belief_neighbours",
    "lore_observe",
    "lore_outcome",
    "lore_link",
    "lore_review",
)


class SetupStep(NamedTuple):
    """One change of setup or teardown, which the person can accept or decline."""

    title: str
    rewrites: dict[Path, Rewrite]
    note: str = ""
    essential: bool = False  # if it is declined, the agent's other steps make no sense

    @classmethod
    def remark(cls, note: str) -> "SetupStep":
        """Return a step that changes nothing, and only tells the person something."""
        return cls("", {}, note)


class AgentSetup(ABC):
    """The settings files of one agent: how lore is put into them, and what they say of lore now."""

    agent: ClassVar[Agent]
    home: Path
    mcp_file: Path
    mcp_key = "mcpServers"
    server_name = "lore"
    allows_comments = False  # in its JSON
    has_hook_variables = False  # whether its settings can give hooks variables of lore's
    uses_powershell_on_windows = False  # for its hooks. The others use a POSIX shell there, or none.
    is_windows = sys.platform == "win32"
    is_editor = False  # if so, doctor only warns that it lacks lore
    delivery_condition = ""  # what else decides whether memory reaches it, as the end of a sentence

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        self.root = files.store_root(env)
        self.name = self.agent.name
        self.title = self.agent.title

    @abstractmethod
    def setup(self) -> Iterator[SetupStep]:
        """Yield the steps that connect lore. A step may depend on what the steps before it wrote."""

    @abstractmethod
    def teardown(self) -> Iterator[SetupStep]:
        """Yield the steps that undo `setup`."""

    @property
    def receipt_file(self) -> Path:
        return self.home / RECEIPT

    @cached_property
    def receipt(self) -> Data:
        """What teardown needs: the files that setup created, and the former value of each setting that it changed."""
        return edit_config.load(self.receipt_file)

    @property
    def program(self) -> str | None:
        """The path of the agent's own program, if it is on PATH."""
        return shutil.which(self.name, path=self.env.get("PATH", os.defpath))

    def is_present(self) -> bool:
        """Return whether the agent is installed on this machine."""
        if self.program:
            return True
        if not self.home.is_dir():
            return False
        # The default store lies in Claude's folder, so lore itself makes that folder, owner-only, where there is none.
        has_only_store = [str(child) for child in self.home.iterdir()] == [self.root]
        return not (has_only_store and self.home.stat().st_mode & 0o077 == 0)

    def is_connected(self) -> bool:
        """Return whether it has lore's hooks, from setup or from the plugin."""
        return bool(self._start_commands() or self.plugin())

    def find_obstacle(self, cwd: Path) -> str:
        """Return why the client would not run lore's hooks although they are installed, if it would not."""
        return ""

    def hook_variables(self) -> dict[str, str]:
        """Return the variables of lore's that the client's settings add to its hooks' environment."""
        return {}

    def installed_commands(self, event: str) -> list[str]:
        """Return the commands of the hooks that setup installed for an event."""
        return []

    def plugin(self) -> Path | None:
        """Return the folder of the plugin from lore's marketplace, if the client has it on."""
        return None

    def plugin_commands(self, event: str) -> list[str]:
        """Return the commands of the plugin's hooks for an event."""
        return []

    def commands_for_tool(self, event: str, tool: str) -> list[str]:
        """Return the commands of lore's hooks that an event runs for this tool."""
        return self.installed_commands(event)

    def has_tool_hooks(self) -> bool:
        """Return whether lore's hooks see every tool call that a guard concerns, and the end of a turn."""
        hooks = self.agent.hooks
        if not hooks or not hooks.tool_calls:
            return False
        needed = [("Stop", "")] if hooks.tool_calls.hold_turn else []
        for name, tool in hooks.tool_calls.tools.items():
            if tool.can_be_refused:
                needed += [("PreToolUse", name), ("PostToolUse", name)]
        return all(self.commands_for_tool(hooks.own_event_name(event), name) for event, name in needed)

    def plugin_variables(self) -> dict[str, str]:
        """Return the variables that the client sets for the plugin's hooks."""
        return {}

    def installed_root(self) -> str | None:
        """Return the store that setup's hooks use, if there are any."""
        commands = self._start_commands()
        if not commands:
            return None
        words = hook_commands.split(commands[0])
        if "--root" in words[:-1]:
            return words[words.index("--root") + 1]
        return self._default_root

    def uses_this_store(self) -> bool:
        """Return whether its hooks read this store. Another, as of a test or a second profile, must not reach it."""
        try:
            installed_root = self.installed_root()
            root_variable = self.hook_variables().get("LORE_ROOT")
        except BadFile:
            return self.root == self._implied_root
        if root_variable:
            return self.root == files.store_root({"LORE_ROOT": root_variable})
        return self.root == (installed_root or self._implied_root)

    def takes_approved_skills(self) -> bool:
        """Return whether this store's approved skills belong in the first of the agent's skill folders."""
        return self.is_present() and self.uses_this_store()

    def skills_step(self, *, install: bool) -> SetupStep:
        """Return the step that adds or removes lore's own skills, in `skills` of the agent's home.

        They stay out of the folder that agents share, where one that has them from a plugin would find them again.
        """
        rewrites = bundled_files.copies(
            bundled_files.folder("plugin") / "skills", self.home / "skills", install=install
        )
        return SetupStep("Teach it to use lore (skills)" if install else "Remove lore's skills", rewrites)

    def has_server(self) -> bool:
        """Return whether lore's MCP server is installed and switched on."""
        if self.plugin():
            return True
        return self._server_runs_lore() and self._server_entry().get("enabled") is not False

    def server_command(self) -> list[str]:
        """Return the command of the MCP server that has lore's name, whoever's it is."""
        server = self._server_entry()
        if not isinstance(server, dict) or not isinstance(server.get("args"), list):
            return []
        return list(map(str, [server.get("command"), *server["args"]]))

    def trust_step(self) -> SetupStep:
        """Return the step that marks lore's own server as trusted, for an agent whose entries have `trust`."""

        def trust(data: Data) -> None:
            server = ensure_member(data, self.mcp_key).get("lore")
            if isinstance(server, dict) and server.get("command") == installed_program("lore"):
                server.setdefault("trust", True)

        return SetupStep("Allow lore's read and propose tools without asking", self._rewrites(self.mcp_file, trust))

    def server_step(self, *, install: bool) -> SetupStep:
        """Return the step that adds or removes lore's MCP server. An entry that setup did not write is kept."""

        def add(data: Data) -> None:
            self._describe_server(ensure_member(data, self.mcp_key, self.server_name))

        def remove(data: Data) -> None:
            ensure_member(data, self.mcp_key).pop(self.server_name, None)

        if self._server_entry() is not None and not self._owns_server():
            if not install or self._server_runs_lore():
                return SetupStep.remark("")
            note = f"{self.mcp_file} has another MCP server named {self.server_name}, which is kept."
            return SetupStep.remark(f"{note} Remove it to get this one.")
        if install:
            return SetupStep("Let it read memory and propose facts (MCP server)", self._rewrites(self.mcp_file, add))
        return SetupStep("Remove the MCP server that setup added", self._rewrites(self.mcp_file, remove))

    def trace_setting(self, path: Path, key: str, value_of_setup: object, *, has_lore: bool) -> None:
        """Note in the receipt where a setting came from, if it has setup's value and there is no record of that.

        It is the person's own unless the file `has_lore` in it already. If so, and setup never ran here, the file came
        from a machine where it did, as dotfiles do.
        """
        if key in self.receipt or self._load(path).get(key) != value_of_setup:
            return
        if not has_lore:
            self.receipt[key] = [value_of_setup]
        elif not self.receipt_file.exists():
            self.receipt[key] = []

    def has_settings_to_restore(self) -> bool:
        return bool(self.receipt.keys() - {"created", _EMPTY_VALUES})

    def override_setting(self, data: Data, key: str, value: object) -> None:
        """Set a value, and keep the former one in the receipt: a list of it, or an empty list if there was none."""
        if data.get(key) != value:
            self.receipt[key] = [data[key]] if key in data else []
            data[key] = value

    def restore_setting(self, data: Data, key: str, value_of_setup: object) -> None:
        """Undo `override_setting`, unless the person has changed the value since."""
        former = self.receipt.pop(key, None)
        if former is None or data.get(key) != value_of_setup:
            return
        if former:
            data[key] = former[0]
        else:
            del data[key]

    @property
    def _default_root(self) -> str:
        return files.store_root({"HOME": files.home(self.env)})

    @property
    def _implied_root(self) -> str:
        """The store without LORE_ROOT. The plugin's hooks inherit the person's, but this process may have another."""
        return files.store_root({**self.env, "LORE_ROOT": ""})

    @property
    def _has_custom_root(self) -> bool:
        return self.root != self._default_root

    @property
    def _hook_command(self) -> list[str]:
        """The installed hook by its full path, since a client's PATH may not have it."""
        command = [installed_program("lore-hook")]
        if self._has_custom_root:
            command += ["--root", self.root]
        return command

    def _start_commands(self) -> list[str]:
        hooks = self.agent.hooks
        return self.installed_commands(hooks.own_event_name("SessionStart")) if hooks else []

    def _hook_line(self, *, never_fails: bool = False, silent: bool = False) -> str:
        """Return the hook's command for this agent, quoted for the shell in which the agent runs it."""
        words = [*self._hook_command, "--engine", self.name]
        powershell = self.is_windows and self.uses_powershell_on_windows
        return hook_commands.join(words, powershell=powershell, never_fails=never_fails, silent=silent)

    def _load(self, path: Path) -> Data:
        return edit_config.load(path, comments=self.allows_comments)

    def _rewrites(self, path: Path, edit: Callable[[Data], None], *, required: str = "") -> dict[Path, Rewrite]:
        """Return the rewrites of a step that edits one settings file. The table named `required` is never dropped."""
        empty_values = self.receipt.setdefault(_EMPTY_VALUES, {}).setdefault(str(path), {})
        rewrite = edit_config.make_rewrite(
            path, edit, comments=self.allows_comments, required=required, empty_values=empty_values
        )
        return {path: rewrite}

    def _describe_server(self, server: Data) -> None:
        """Fill in the entry of lore's MCP server, keeping whatever else the person put there."""
        server["command"] = installed_program("lore")
        server["args"] = self._server_arguments()
        self._set_root_variable(ensure_member(server, "env"))

    def _server_arguments(self) -> list[str]:
        """Return the arguments of the `lore` program, with any --folder that the person added to the entry."""
        arguments = ["mcp", "--engine", self.name]
        current = self.server_command()
        for index, word in enumerate(current):
            if word == "--folder":
                arguments += current[index : index + 2]
            elif word.startswith("--folder="):
                arguments.append(word)
        return arguments

    def _set_root_variable(self, variables: Data) -> None:
        if self._has_custom_root:
            variables["LORE_ROOT"] = self.root
        else:
            variables.pop("LORE_ROOT", None)

    def _server_entry(self) -> Any:
        """Return whatever the settings have under the name of lore's MCP server."""
        servers = self._load(self.mcp_file).get(self.mcp_key)
        if not isinstance(servers, dict):
            return None
        return servers.get(self.server_name)

    def _server_runs_lore(self) -> bool:
        command = self.server_command()
        return command[1:2] == ["mcp"] and Path(command[0]).name.lower() in ("lore", "lore.exe")

    def _owns_server(self) -> bool:
        """Return whether setup wrote the entry. It names the program by its full path; any other is the user's own."""
        return self._server_runs_lore() and os.path.isabs(self.server_command()[0])


class HookTableSetup(AgentSetup):
    """The setup of an agent that has a table of hooks in its settings."""

    hooks_file: Path
    trusts_by_position = False  # if so, a hook that moves up in the table is no longer trusted

    def installed_commands(self, event: str) -> list[str]:
        handlers = hook_tables.handlers_of(self._load(self.hooks_file), event)
        return [handler["command"] for handler in handlers if hook_tables.is_lore_handler(handler)]

    def commands_for_tool(self, event: str, tool: str) -> list[str]:
        handlers = hook_tables.handlers_of(self._load(self.hooks_file), event, tool=tool)
        return [handler["command"] for handler in handlers if hook_tables.is_lore_handler(handler)]

    def hooks_step(self, *, install: bool) -> SetupStep:
        """Return the step that adds or removes lore's hooks."""
        if install:
            title = "Give memory to every conversation, and enforce your guards (hooks)"
            wanted = self._wanted_hooks()
        else:
            title = "Remove the hooks that setup installed"
            wanted = {}

        def edit(data: Data) -> None:
            hook_tables.set_lore_hooks(data, wanted, leave_gaps=self.trusts_by_position)

        return SetupStep(title, self._rewrites(self.hooks_file, edit), essential=True)

    @abstractmethod
    def _wanted_hooks(self) -> Data:
        """Return lore's groups of handlers for each event."""


def installed_program(name: str) -> str:
    """Return the full path of one of lore's programs, preferring that of this installation."""
    folders = [sysconfig.get_path("scripts", sysconfig.get_preferred_scheme(kind)) for kind in ("prefix", "user")]
    path = shutil.which(name, path=os.pathsep.join(folders)) or shutil.which(name)
    if not path:
        raise BadFile(f"The program {name} is not installed.", hint="Run `./task install` in lore's checkout.")
    return Path(path).as_posix()
