"""Ruling out agents without loading their descriptions, which for all of them takes a twentieth of a search.

An agent that has no row here is never ruled out. A test holds each row to the agent's description.
"""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from lore.agents import application_folders, registry
from lore.agents.description import Agent, is_missing
from lore.base import files

if TYPE_CHECKING:
    from lore.agents.transcript_reader import TranscriptReader
    from lore.base.settings import Settings


class Signs(NamedTuple):
    """What there has to be for an agent to call lore, or to have conversations."""

    variables: tuple[str, ...] = ()  # how its variables' names begin
    in_home: tuple[str, ...] = ()  # its conversations are in or below one of these
    in_applications: tuple[str, ...] = ()  # likewise, where desktop programs keep their settings
    in_project: tuple[str, ...] = ()


_CLINE_IN_EDITORS = tuple(
    f"{editor}/User/globalStorage/saoudrizwan.claude-dev"
    for editor in ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
)
SIGNS = {
    "gemini": Signs(("GEMINI_",), (".gemini", ".cache/.gemini")),
    "opencode": Signs(("OPENCODE", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), (".local/share/opencode",)),
    "pi": Signs(("PI_",), (".pi",)),
    "cursor": Signs(("CURSOR_",), (".cursor",), in_applications=("Cursor",)),
    "vscode": Signs(("COPILOT_",)),
    "windsurf": Signs(("WINDSURF_",)),
    "claude-desktop": Signs(),
    "copilot": Signs(("COPILOT_",), (".copilot",)),
    "qwen": Signs(("QWEN_",), (".qwen",)),
    "openclaw": Signs(("OPENCLAW_",), (".openclaw",)),
    "hermes": Signs(("HERMES_",), (".hermes",)),
    "goose": Signs(("GOOSE_", "AGENT")),
    "cline": Signs(("CLINE_",), (".cline",), in_applications=_CLINE_IN_EDITORS),
    "amp": Signs(("AMP_", "AGENT")),
    "aider": Signs(("OR_APP_NAME",), in_project=(".aider.chat.history.md",)),
    "specstory": Signs(in_project=(".specstory",)),
}
_ALL_VARIABLES = tuple(start for signs in SIGNS.values() for start in signs.variables)


def among_variables(names: Iterable[str]) -> list[Agent]:
    """Return the agents to which one of these variables may belong."""
    return registry.all_agents(but=_without_variables(names))


def readers_in_use(settings: "Settings", env: Mapping[str, str]) -> "list[type[TranscriptReader]]":
    """Return the transcript readers that may find something on this machine, outside projects. No other is loaded."""
    in_use = []
    for agent in on_machine(env):
        support = agent.transcripts
        if support and (support.may_exist(env) or (support.setting and settings.folder(support.setting))):
            in_use.append(support)
    return registry.load_readers(in_use)


def on_machine(env: Mapping[str, str]) -> list[Agent]:
    """Return the agents that may have conversations outside projects."""
    home = files.home(env)
    applications = str(application_folders.application_settings(env))
    ruled_out = []
    for name in _without_variables(env):
        signs = SIGNS[name]
        if not _has_any(home, signs.in_home) and not _has_any(applications, signs.in_applications):
            ruled_out.append(name)
    return registry.all_agents(but=ruled_out)


def in_project(folder: str) -> list[Agent]:
    """Return the agents that may keep conversations in a project's folder."""
    ruled_out = [name for name, signs in SIGNS.items() if not _has_any(folder, signs.in_project)]
    return registry.all_agents(but=ruled_out)


def _without_variables(variables: Iterable[str]) -> list[str]:
    """Return the names of the agents to which none of these variables belongs."""
    of_any_agent = [variable for variable in variables if variable.startswith(_ALL_VARIABLES)]
    names = []
    for name, signs in SIGNS.items():
        if not any(variable.startswith(signs.variables) for variable in of_any_agent):
            names.append(name)
    return names


def _has_any(folder: str, paths: tuple[str, ...]) -> bool:
    return not all(is_missing(os.path.join(folder, path)) for path in paths)
