"""Detecting the format of a file or a folder, and finding the memories on this machine that could be imported."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from lore.agents.claude.description import HOME as CLAUDE_HOME
from lore.agents.codex.description import HOME as CODEX_HOME
from lore.base import text_files
from lore.core.scope import Scope
from lore.errors import BadFile, LoreError
from lore.sync.bundle_export import starts_like_bundle
from lore.transfer.formats import (
    agent_memory,
    chats,
    engram,
    foreign_sqlite,
    instruction_files,
    json_memories,
    lore_export,
    lore_v1_bundle,
    lore_v1_store,
    markdown,
)
from lore.transfer.formats.find_project import ProjectFinder
from lore.transfer.formats.records import ImportProblem, ImportSource, Record

LORE_EXPORT = "lore export"
V1_STORE = "LORE store"
V1_BUNDLE = "LORE bundle"
_HEAD_CHARS = 1 << 16
_TEXT_SUFFIXES = (".md", ".markdown", ".mdc", ".txt", ".log", "")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*[{"])')
_HINT = "docs/importing.md lists what can be imported. For a project's documents, use `lore docs add`."


def recognise(path: Path, env: Mapping[str, str], machine_scope: str, key: str) -> ImportSource:
    """Return a path's format and its reader. `machine_scope` is this machine's, and `key` the sync key as typed."""
    if path.is_dir():
        return _recognise_folder(path, env, machine_scope, key)
    if not path.is_file():
        raise BadFile(f"There is no file or folder {path}.")
    is_beside_database = (path.parent / lore_v1_store.DATABASE).is_file()
    if path.name in (lore_v1_store.DATABASE, "USER.md") and is_beside_database:
        return _recognise_folder(path.parent, env, machine_scope, key)
    with open(path, "rb") as file:
        first_bytes = file.read(16)
    if starts_like_bundle(first_bytes):
        raise BadFile(f"{path.name} is a sync bundle.", hint="Run `lore sync import` on it.")
    if first_bytes == foreign_sqlite.MAGIC:
        with foreign_sqlite.open_read_only(path) as db:
            if not engram.TABLES.issubset(foreign_sqlite.table_names(db)):
                raise BadFile(f"{path.name} is a database, but neither Engram's nor LORE's.", hint=_HINT)
        return ImportSource("Engram", partial(engram.read, path, env))
    return _recognise_text(path, env, machine_scope, key)


def is_v1_bundle(path: Path) -> bool:
    """Return whether a file is a bundle of LORE, the tool before this one."""
    try:
        with text_files.open_text(path) as file:
            return _declares_format(file.read(_HEAD_CHARS), lore_v1_bundle.FORMAT)
    except (LoreError, OSError):
        return False


def find_on_this_machine(root: Path, env: Mapping[str, str]) -> list[tuple[str, Path]]:
    """Return the name and the path of each other tool's memory. LORE's default place is lore's too."""
    claude_home = Path(CLAUDE_HOME.path(env))
    codex_home = Path(CODEX_HOME.path(env))
    memories = []
    for folder in dict.fromkeys([root, claude_home / "lore"]):
        if lore_v1_store.is_store(folder):
            memories.append(("LORE's memory", folder))
    if any(claude_home.glob("projects/*/memory/*.md")):
        memories.append(("Claude Code's own notes", claude_home))
    if agent_memory.is_codex_memory(codex_home / "memories"):
        memories.append(("Codex's own notes", codex_home))
    return memories


def _declares_format(head: str, name: str) -> bool:
    return head.lstrip().startswith("{") and bool(re.search(rf'(?<!\\)"format"\s*:\s*"{name}"', head))


def _recognise_text(path: Path, env: Mapping[str, str], machine_scope: str, key: str) -> ImportSource:
    with text_files.open_text(path) as file:
        head = file.read(_HEAD_CHARS)
    if not head.strip():
        raise BadFile(f"{path} is empty.", hint="Check that it is the right file.")
    if _declares_format(head, lore_export.FORMAT):
        return ImportSource(LORE_EXPORT, partial(lore_export.read, path))
    if head.startswith(lore_export.MARKDOWN_TITLE):
        return ImportSource("Markdown", partial(lore_export.read_markdown, path))
    if _declares_format(head, lore_v1_bundle.FORMAT):
        return ImportSource(V1_BUNDLE, partial(lore_v1_bundle.read, path, env, key))
    if path.suffix.lower() in _JSON_SUFFIXES or _JSON_START.match(head):
        name = "kore-memory" if '"decay_score"' in head else "JSON"
        projects = ProjectFinder("json", env, machine_scope)
        return ImportSource(name, partial(json_memories.read, path, projects))
    if path.suffix.lower() not in _TEXT_SUFFIXES:
        raise BadFile(f"lore cannot import a {path.suffix} file.", hint=_HINT)
    return _recognise_prose(path, head, env, machine_scope)


def _recognise_prose(path: Path, head: str, env: Mapping[str, str], machine_scope: str) -> ImportSource:
    if agent_memory.is_claude_memory(path.parent):
        notes = [path]
        if path.name == "MEMORY.md":  # it is an index of the notes beside it
            notes = sorted(path.parent.glob("*.md"))
        return ImportSource("Claude Code memory", partial(agent_memory.read_claude_memory, notes, env))
    if agent_memory.is_codex_memory(path.parent):
        return ImportSource("Codex memory", partial(agent_memory.read_codex_memory, [path]))
    instructions = instruction_files.find_from_file(path, env)
    if instructions:
        return ImportSource("Markdown", partial(instruction_files.read, instructions, Scope(machine_scope).name))
    if chats.is_plain_log(head):
        return ImportSource("chat log", partial(chats.read_plain_log, path))
    return ImportSource("Markdown", partial(markdown.read, path))


def _recognise_folder(folder: Path, env: Mapping[str, str], machine_scope: str, key: str) -> ImportSource:
    if lore_v1_store.is_store(folder):
        return ImportSource(V1_STORE, partial(lore_v1_store.read, folder, env, machine_scope))
    if (folder / "engram.db").is_file():
        return recognise(folder / "engram.db", env, machine_scope, key)

    claude_notes = _claude_notes(folder)
    codex_notes = _codex_notes(folder)
    instructions = instruction_files.find_in_folder(folder, env)

    def read_agent_files() -> Iterator[Record]:
        if instructions:
            yield from instruction_files.read(instructions, Scope(machine_scope).name)
        yield from agent_memory.read_claude_memory(claude_notes, env)
        yield from agent_memory.read_codex_memory(codex_notes)

    if claude_notes:
        return ImportSource("Claude Code memory", read_agent_files)
    if codex_notes:
        return ImportSource("Codex memory", read_agent_files)
    if instructions:
        return ImportSource("Markdown", read_agent_files)

    paths = [path for path in sorted(folder.iterdir()) if path.is_file() and _has_known_suffix(path)]
    if not paths or (folder / ".git").exists():
        raise BadFile(f"{folder} has no memory, and no CLAUDE.md or AGENTS.md.", hint=_HINT)
    return ImportSource("folder", partial(_read_each_file, paths, env, machine_scope, key))


def _claude_notes(folder: Path) -> list[Path]:
    deeper = sorted([*folder.glob("projects/*/memory"), *folder.glob("*/memory")])
    notes = []
    for candidate in (folder, folder / "memory", *deeper):
        if agent_memory.is_claude_memory(candidate):
            notes += sorted(candidate.glob("*.md"))
    return notes


def _codex_notes(folder: Path) -> list[Path]:
    notes = []
    for candidate in (folder, folder / "memories"):
        if agent_memory.is_codex_memory(candidate):
            notes += sorted(candidate.rglob("*.md"))
    return notes


def _has_known_suffix(path: Path) -> bool:
    return bool(path.suffix) and path.suffix.lower() in _TEXT_SUFFIXES + _JSON_SUFFIXES


def _read_each_file(paths: list[Path], env: Mapping[str, str], machine_scope: str, key: str) -> Iterator[Record]:
    for path in paths:
        try:
            source = _recognise_text(path, env, machine_scope, key)
            if source.format == LORE_EXPORT:
                yield ImportProblem(path.name, "Import it by itself.", damaged=False)
            else:
                yield from source.records()
        except LoreError as error:
            yield ImportProblem(path.name, error.message)
