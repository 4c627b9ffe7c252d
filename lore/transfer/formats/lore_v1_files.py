"""The Markdown files in which LORE, the tool before this one, kept its facts. They are never changed."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from lore.base import files, text_files
from lore.core.model.facts import FactDraft
from lore.transfer.formats.records import ImportProblem, Statement


class FactFile(NamedTuple):
    path: Path
    name: str  # its path within the store
    kind: Literal["user", "project", "machine", "filemap"]
    owner: str  # the slug of a project or a host


def fact_files(root: Path) -> Iterator[FactFile]:
    """Yield the files of facts in a store of LORE."""
    for path in root.glob("USER.md"):
        yield FactFile(path, path.name, "user", "")
    for path in sorted(root.glob("projects/*/MEMORY.md")):
        yield FactFile(path, path.relative_to(root).as_posix(), "project", path.parent.name)
    for path in sorted(root.glob("machines/*.md")):
        yield FactFile(path, path.relative_to(root).as_posix(), "machine", path.stem)
    for path in sorted(root.glob("filemap/*.md")):
        yield FactFile(path, path.relative_to(root).as_posix(), "filemap", path.stem)


def read_facts(
    file: FactFile, scope_of: Callable[[FactFile], str], approved_hashes: Collection[str]
) -> Iterator[Statement | ImportProblem]:
    """Yield a file's facts as LORE reads them: one to a line, after a dash. Only a fact makes it ask for the scope."""
    with text_files.open_text(file.path) as stream:
        for number, line in text_files.numbered_lines(stream):
            where = f"{file.name}, line {number:,}"
            if line is None:
                yield ImportProblem(where, text_files.TOO_LONG)
                continue
            if not line.strip().startswith("- "):
                continue
            text = line.strip().removeprefix("- ")
            try:
                draft = _parse_entry(file, text)
            except ValueError as error:
                yield ImportProblem(where, str(error))
                continue
            why = "You approved it there." if entry_hash(text) in approved_hashes else ""
            yield Statement(where, scope_of(file), draft, why)


def read_approved_hashes(root: Path) -> set[str]:
    """Return the `entry_hash` of each fact that the person approved in LORE."""
    provenance = files.read_cache(root / "provenance.json")
    if not isinstance(provenance, dict) or not isinstance(provenance.get("entries"), dict):
        return set()
    hashes = set()
    for key, entry in provenance["entries"].items():
        if isinstance(entry, dict) and entry.get("via") == "approved":
            hashes.add(key.rpartition(":")[2])
    return hashes


def _parse_entry(file: FactFile, text: str) -> FactDraft:
    if text_files.has_undecoded_bytes(text):
        raise ValueError(text_files.MIXED_ENCODINGS)
    if file.kind == "filemap":
        return parse_filemap_row(text)
    return FactDraft(text)


def parse_filemap_row(text: str) -> FactDraft:
    path, dash, purpose = text.partition(" — ")
    if not dash:
        raise ValueError("A row of the file map has a path, then ' — ', then its purpose.")
    return FactDraft(purpose, path=path)


def entry_hash(text: str) -> str:
    """Return the hash by which LORE knows a fact."""
    normalized = " ".join(text.split()).lower()
    return hashlib.sha256(normalized.encode(errors="replace")).hexdigest()[:20]


def host_slug(name: str) -> str:
    """Return LORE's name for a host."""
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")


def folder_slug(folder: str) -> str:
    """Return LORE's and Claude Code's name for a folder. It cannot be reversed, and different folders can share one."""
    return re.sub("[^A-Za-z0-9]", "-", folder)
