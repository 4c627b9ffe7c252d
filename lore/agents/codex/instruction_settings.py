"""The settings that change which instruction files Codex loads. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.agents.codex.description import HOME
from lore.agents.settings_reader import UnsureWhatLoads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.agents.description import InstructionSupport
    from lore.agents.settings_reader import SettingsReader

_SYSTEM_FILES = ("/etc/codex/config.toml", "/etc/codex/managed_config.toml")


def apply(support: InstructionSupport, reader: SettingsReader) -> InstructionSupport:
    user_settings = reader.read_settings(reader.locate(HOME.child("config.toml")))
    if _is_untrusted(user_settings, reader):
        return support.changed(names=())
    paths = [*_SYSTEM_FILES, *(os.path.join(folder, ".codex", "config.toml") for folder in reader.folders())]
    other_layers = [reader.read_settings(path) for path in paths]
    for layer in (user_settings, *other_layers):
        if layer.get("project_root_markers", [".git"]) != [".git"]:
            raise UnsureWhatLoads("project_root_markers is set")

    # Which layer wins depends on trust, so the lowest limit counts.
    limits: list[Any] = [user_settings.get("project_doc_max_bytes", support.max_bytes)]
    limits += [layer["project_doc_max_bytes"] for layer in other_layers if "project_doc_max_bytes" in layer]
    fallbacks = user_settings.get("project_doc_fallback_filenames", [])
    if not all(isinstance(limit, int) for limit in limits) or not isinstance(fallbacks, list):
        raise UnsureWhatLoads("a project_doc setting is not valid")
    if any("project_doc_fallback_filenames" in layer for layer in other_layers):
        raise UnsureWhatLoads("project_doc_fallback_filenames is set outside your own config.toml")
    names = support.names + tuple((str(name),) for name in fallbacks)
    return support.changed(names=names, max_bytes=max(min(limits), 0))


def _is_untrusted(settings: dict[str, Any], reader: SettingsReader) -> bool:
    projects = settings.get("projects")
    if not isinstance(projects, dict):
        return False
    untrusted = set()
    for folder, project in projects.items():
        if isinstance(project, dict) and project.get("trust_level") == "untrusted":
            untrusted.add(os.path.realpath(folder))
    return not untrusted.isdisjoint([reader.cwd, reader.top, _main_checkout(reader.top)])


def _main_checkout(top: str) -> str:
    """Return the checkout that a worktree belongs to, whose trust it shares."""
    try:
        with open(os.path.join(top, ".git"), errors="replace") as file:
            git_folder = file.readline(4096).removeprefix("gitdir:").strip()
    except OSError:
        return top
    return os.path.realpath(os.path.join(top, git_folder.rpartition("/.git/worktrees/")[0]))
