"""What wiring lore into any coding agent consists of. Each step is a pure rewrite of some files."""

import os
import shlex
import shutil
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from lore.agents.config_files import edit_config
from lore.agents.config_files.edit_config import Data, Rewrite, ensure_member
from lore.agents.hook_tables import handlers_of, is_ours, set_ours
from lore.base import files
from lore.errors import BadFile

RECEIPT = "lore-setup.json"
TOOLS = (
    *("lore_memory_list", "lore_filemap", "lore_runbook", "lore_remember", "lore_replace", "lore_remove"),
    *("lore_context", "lore_session_search", "lore_session_read", "lore_timeline", "lore_belief_search"),
    *("lore_belief_show", "lore_belief_neighbours", "lore_observe", "lore_outcome", "lore_link", "lore_review"),
)


class SetupStep(NamedTuple):
    title: str
    rewrites: dict[Path, Rewrite]
    note: str = ""
    essential: bool = False  # if it is declined, the agent's other steps make no sense

    @classmethod
    def remark(cls, note: str) -> "SetupStep":
        return cls("", {}, note)


class Events(NamedTuple):
    memory: str
    prompt: str
    end: str


class AgentSetup(ABC):
    name: str
    title: str
    home: Path
    mcp_file: Path
    mcp_key = "mcpServers"
    server_name = "lore"
    comments = False  # whether its JSON may have them
    # Its names for the events that bring memory first, a prompt and the end. None if it runs no hooks.
    events: Events | None = Events("SessionStart", "UserPromptSubmit", "SessionEnd")
    proviso = ""  # what else decides whether memory reaches it

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        self.root = files.store_root(env)

    @property
    def receipt_file(self) -> Path:
        return self.home / RECEIPT

    @cached_property
    def receipt(self) -> Data:
        """What teardown needs: the files that setup created, and the former value of each setting that it changed."""
        return edit_config.load(self.receipt_file)

    def variables(self) -> dict[str, str]:
        """What the client adds to its hooks' environment."""
        return {}

    @abstractmethod
    def setup(self) -> Iterator[SetupStep]:
        """Lazy: a step may depend on what the steps before it wrote."""

    @abstractmethod
    def teardown(self) -> Iterator[SetupStep]: ...

    @property
    def program(self) -> str | None:
        return shutil.which(self.name, path=self.env.get("PATH", os.defpath))

    def is_present(self) -> bool:
        if self.program or not self.home.is_dir():
            return bool(self.program)
        # The default store lies in Claude's folder, so lore itself makes that folder, owner-only, where there is none.
        only_store = [str(each) for each in self.home.iterdir()] == [self.root]
        return not (only_store and self.home.stat().st_mode & 0o077 == 0)

    def obstacle(self, cwd: Path) -> str:
        """Why the client would not run lore's hooks although they are installed, if it would not."""
        return ""

    def plugin(self) -> Path | None:
        """The plugin from lore's marketplace, if the client has it on."""
        return None

    def plugin_commands(self, event: str) -> list[str]:
        return []

    def own_commands(self, event: str) -> list[str]:
        """The hooks that setup installed."""
        return []

    def is_connected(self) -> bool:
        return bool(self.own_commands("SessionStart") or self.plugin())

    def installed_root(self) -> str | None:
        """The store that setup's hooks use, if there are any."""
        for words in map(shlex.split, self.own_commands("SessionStart")):
            return words[words.index("--root") + 1] if "--root" in words[:-1] else self._default_root
        return None

    def has_server(self) -> bool:
        return bool(self.plugin()) or (self._runs_lore() and self._server().get("enabled") is not False)

    def server_command(self) -> list[str]:
        """Return the command of the MCP server that has lore's name, whoever's it is."""
        server = self._server()
        is_sound = isinstance(server, dict) and isinstance(server.get("args"), list)
        return list(map(str, [server.get("command"), *server["args"]])) if is_sound else []

    def uses_this_store(self) -> bool:
        """A store that it was not connected to, as for a test or a second profile, must not reach it."""
        try:
            root = self.installed_root()
            told = self.variables().get("LORE_ROOT")
        except BadFile:
            root = told = None
        return self.root == ((told and files.store_root({"LORE_ROOT": told})) or root or self._implied_root)

    def server_step(self, *, install: bool) -> SetupStep:
        def edit(data: Data) -> None:
            servers = ensure_member(data, self.mcp_key)
            if install:
                self._describe_server(ensure_member(servers, self.server_name))
            else:
                servers.pop(self.server_name, None)

        if self._server() is not None and not self._owns_server():
            note = f"{self.mcp_file} has another MCP server named {self.server_name}, which is kept."
            note += " Remove it to get this one."
            return SetupStep.remark(note if install and not self._runs_lore() else "")
        title = (
            "Let it read memory and propose facts (MCP server)" if install else "Remove the MCP server that setup added"
        )
        return SetupStep(title, self._editing(self.mcp_file, edit))

    def override(self, data: Data, key: str, value: object) -> None:
        if data.get(key) != value:
            self.receipt[key] = [data[key]] if key in data else []
            data[key] = value

    def restore(self, data: Data, key: str, ours: object) -> None:
        before = self.receipt.pop(key, None)
        if before is not None and data.get(key) == ours:
            data.update({key: before[0]}) if before else data.pop(key)

    @property
    def _default_root(self) -> str:
        return files.store_root({"HOME": files.home(self.env)})

    @property
    def _implied_root(self) -> str:
        """The plugin's hooks inherit the person's LORE_ROOT, but nothing says that this process has that one."""
        return files.store_root({**self.env, "LORE_ROOT": ""})

    @property
    def _custom_root(self) -> bool:
        return self.root != self._default_root

    @property
    def _hook_call(self) -> list[str]:
        """The installed program by its full path: a client's PATH may not have it."""
        return [installed_program("lore-hook"), *(["--root", self.root] if self._custom_root else [])]

    def _load(self, path: Path) -> Data:
        return edit_config.load(path, comments=self.comments)

    def _editing(self, path: Path, edit: Callable[[Data], None]) -> dict[Path, Rewrite]:
        return {path: edit_config.make_rewrite(path, edit, comments=self.comments)}

    def _describe_server(self, server: Data) -> None:
        server |= {"command": installed_program("lore"), "args": self._server_arguments()}
        self._name_store(ensure_member(server, "env"))

    def _server_arguments(self) -> list[str]:
        """Return the arguments of the `lore` program, with any --folder that the person added to the entry."""
        arguments = ["mcp", "--engine", self.name]
        present = self.server_command()
        for place, word in enumerate(present):
            if word == "--folder":
                arguments += present[place : place + 2]
            elif word.startswith("--folder="):
                arguments.append(word)
        return arguments

    def _name_store(self, variables: Data) -> None:
        if self._custom_root:
            variables["LORE_ROOT"] = self.root
        else:
            variables.pop("LORE_ROOT", None)

    def _server(self) -> Any:
        servers = self._load(self.mcp_file).get(self.mcp_key)
        return servers.get(self.server_name) if isinstance(servers, dict) else None

    def _runs_lore(self) -> bool:
        command = self.server_command()
        return command[1:2] == ["mcp"] and Path(command[0]).name in ("lore", "lore.exe")

    def _owns_server(self) -> bool:
        """Setup names the program by its full path, so any other entry is the user's own."""
        return self._runs_lore() and os.path.isabs(self.server_command()[0])


class HookTableSetup(AgentSetup):
    """One that has a table of hooks in its settings."""

    hooks_file: Path
    trusts_by_position = False

    def own_commands(self, event: str) -> list[str]:
        return [handler["command"] for handler in handlers_of(self._load(self.hooks_file), event) if is_ours(handler)]

    def hooks_step(self, *, install: bool) -> SetupStep:
        wanted = self._hooks() if install else {}
        title = "Give memory to every conversation (hooks)" if install else "Remove the hooks that setup installed"
        edit = self._editing(self.hooks_file, lambda data: set_ours(data, wanted, gaps=self.trusts_by_position))
        return SetupStep(title, edit, essential=True)

    @abstractmethod
    def _hooks(self) -> Data: ...


def installed_program(program: str) -> str:
    folders = [sysconfig.get_path("scripts", sysconfig.get_preferred_scheme(kind)) for kind in ("prefix", "user")]
    if path := shutil.which(program, path=os.pathsep.join(folders)) or shutil.which(program):
        return Path(path).as_posix()
    raise BadFile(f"The program {program} is not installed.", hint="Run `./task install` in lore's checkout.")
