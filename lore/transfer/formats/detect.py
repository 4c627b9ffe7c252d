"""Which reader a file or a folder is for."""

import itertools
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from lore.base import text_files
from lore.errors import BadFile, LoreError
from lore.transfer.formats import (
    agent_memory,
    chats,
    engram,
    foreign_sqlite,
    json_memories,
    lore_export,
    lore_v1_bundle,
    lore_v1_store,
    markdown,
)
from lore.transfer.formats.guess_project import Places
from lore.transfer.formats.records import Record, Source, Trouble
from lore.wire import bundle

OWN, OLD_STORE, OLD_BUNDLE = "lore export", "LORE store", "LORE bundle"
_HEAD = 1 << 16
_TEXT, _JSON = (".md", ".markdown", ".mdc", ".txt", ".log", ""), (".json", ".jsonl", ".ndjson")
_HINT = "docs/importing.md lists what can be imported. For a project's documents, use `lore docs add`."


def recognise(path: Path, env: Mapping[str, str], host: str, key: str) -> Source:
    """`host` is this machine's scope, and `key` the sync key as it was typed."""
    if path.is_dir():
        return _folder(path, env, host, key)
    if not path.is_file():
        raise BadFile(f"There is no file or folder {path}.")
    if path.name in (lore_v1_store.DATABASE, "USER.md") and (path.parent / lore_v1_store.DATABASE).is_file():
        return _folder(path.parent, env, host, key)
    with open(path, "rb") as file:
        start = file.read(16)
    if start.startswith((bundle.MAGIC, b'{"op":')):
        raise BadFile(f"{path.name} is a sync bundle.", hint="Run `lore sync import` on it.")
    if start == foreign_sqlite.MAGIC:
        with foreign_sqlite.opened(path) as db:
            if not foreign_sqlite.tables(db) >= engram.TABLES:
                raise BadFile(f"{path.name} is a database, but neither Engram's nor LORE's.", hint=_HINT)
        return Source("Engram", partial(engram.read, path, env))
    return _text(path, env, host, key)


def is_old_bundle(path: Path) -> bool:
    try:
        with text_files.opened(path) as file:
            return _names_format(file.read(_HEAD), lore_v1_bundle.FORMAT)
    except (LoreError, OSError):
        return False


def _names_format(head: str, name: str) -> bool:
    return head.lstrip().startswith("{") and bool(re.search(rf'(?<!\\)"format"\s*:\s*"{name}"', head))


def _text(path: Path, env: Mapping[str, str], host: str, key: str) -> Source:
    with text_files.opened(path) as file:
        head = file.read(_HEAD)
    if not head.strip():
        raise BadFile(f"{path} is empty.", hint="Check that it is the right file.")
    if _names_format(head, lore_export.FORMAT):
        return Source(OWN, partial(lore_export.read, path))
    if head.startswith(lore_export.TITLE):
        return Source("Markdown", partial(lore_export.read_markdown, path))
    if _names_format(head, lore_v1_bundle.FORMAT):
        return Source(OLD_BUNDLE, partial(lore_v1_bundle.read, path, env, key))
    if path.suffix.lower() in _JSON or re.match(r'\s*(?:\{\s*"|\[\s*[{"])', head):
        return Source(
            "kore-memory" if '"decay_score"' in head else "JSON",
            partial(json_memories.read, path, Places("json", env, host)),
        )
    if path.suffix.lower() not in _TEXT:
        raise BadFile(f"lore cannot import a {path.suffix} file.", hint=_HINT)
    if agent_memory.is_claude_memory(path.parent):
        notes = sorted(path.parent.glob("*.md")) if path.name == "MEMORY.md" else [path]
        return Source("Claude Code memory", partial(agent_memory.claude_memory, notes, env))
    if agent_memory.is_codex_memory(path.parent):
        return Source("Codex memory", partial(agent_memory.codex_memory, [path]))
    if chats.is_plain_log(head) and not agent_memory.scope_of(path, env):
        return Source("chat log", partial(chats.from_text, path))
    return Source("Markdown", partial(markdown.read, path, agent_memory.scope_of(path, env)))


def _folder(folder: Path, env: Mapping[str, str], host: str, key: str) -> Source:
    if lore_v1_store.is_one(folder):
        return Source(OLD_STORE, partial(lore_v1_store.read, folder, env, host))
    if (folder / "engram.db").is_file():
        return recognise(folder / "engram.db", env, host, key)
    memories = [folder, folder / "memory", *sorted([*folder.glob("projects/*/memory"), *folder.glob("*/memory")])]
    claude = [note for each in memories if agent_memory.is_claude_memory(each) for note in sorted(each.glob("*.md"))]
    codex = [
        note
        for each in (folder, folder / "memories")
        if agent_memory.is_codex_memory(each)
        for note in sorted(each.rglob("*.md"))
    ]
    if claude or codex or any((folder / each).is_file() for each in agent_memory.INSTRUCTIONS):
        parts = (
            partial(agent_memory.instructions, folder, env),
            partial(agent_memory.claude_memory, claude, env),
            partial(agent_memory.codex_memory, codex),
        )
        name = "Claude Code memory" if claude else "Codex memory" if codex else "Markdown"
        return Source(name, lambda: itertools.chain.from_iterable(each() for each in parts))
    loose = [
        each
        for each in sorted(folder.iterdir())
        if each.is_file() and each.suffix and each.suffix.lower() in _TEXT + _JSON
    ]
    if not loose or (folder / ".git").exists():
        raise BadFile(f"{folder} has no memory, and no CLAUDE.md or AGENTS.md.", hint=_HINT)
    return Source("folder", partial(_each_of, loose, env, host, key))


def _each_of(paths: list[Path], env: Mapping[str, str], host: str, key: str) -> Iterator[Record]:
    for path in paths:
        try:
            source = _text(path, env, host, key)
            if source.format == OWN:
                yield Trouble(path.name, "Import it by itself.", damaged=False)
            else:
                yield from source.records()
        except LoreError as error:
            yield Trouble(path.name, error.message)
