"""A project's documents: which files they are, and each one's sections."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from pathspec import GitIgnoreSpec

from lore.base import front_matter, text_files
from lore.errors import LoreError, TooLarge

SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt")
MAX_BYTES = 2 << 20
MAX_FILES = 5000
_MAX_PATTERNS = 10_000  # in one .gitignore
_MAX_PATTERN_CHARS = 4096
_SECTION_CHARS = 6000  # past which a section is cut between paragraphs
_PARSER = MarkdownIt("commonmark").disable(["inline", "text_join"])

IgnoreRules = list[tuple[Path, GitIgnoreSpec]]  # each with the folder that it applies to, the outermost first


class DocumentListing(NamedTuple):
    files: list[Path]
    folders: list[Path]  # in which a change can matter


class Section(NamedTuple):
    line: int
    text: str  # after the headings that it stands under


def list_documents(path: Path, top: Path) -> DocumentListing:
    """Return the documents at or below a path that git does not ignore.

    `top` is the top of its repository. No link is followed, so nothing outside it is read.
    """
    if not path.is_dir():
        return _list_one_file(path)
    parents = [parent for parent in reversed(path.parents) if parent.is_relative_to(top)]
    rules = _read_rules(top, top / ".git" / "info" / "exclude")
    for parent in parents:
        rules += _read_rules(parent, parent / ".gitignore")
    documents = []
    folders = list(parents)
    to_visit = [(path, rules)]
    while to_visit:
        folder, outer_rules = to_visit.pop()
        folders.append(folder)
        rules = outer_rules + _read_rules(folder, folder / ".gitignore")
        for child, is_folder in _children(folder, rules):
            if is_folder:
                to_visit.append((child, rules))
            else:
                documents.append(child)
        if len(documents) > MAX_FILES:
            raise TooLarge(f"{path} has more than {MAX_FILES:,} documents.", hint="Add only the folders that matter.")
    return DocumentListing(documents, folders)


def _list_one_file(path: Path) -> DocumentListing:
    result = DocumentListing([], [])
    if path.is_file():
        result.files.append(path)
    if path.parent.is_dir():
        result.folders.append(path.parent)
    return result


def _children(folder: Path, rules: IgnoreRules) -> Iterator[tuple[Path, bool]]:
    """Yield the documents and the folders in a folder that are not ignored, each with whether it is a folder."""
    with suppress(OSError), os.scandir(folder) as children:
        for child in children:
            is_folder = child.is_dir(follow_symlinks=False)
            is_document = child.is_file(follow_symlinks=False) and child.name.lower().endswith(SUFFIXES)
            if not is_folder and not is_document:
                continue
            if child.name.startswith(".") or child.name == "node_modules" or not child.name.isprintable():
                continue
            path = Path(child.path)
            if not _is_ignored(path, is_folder, rules):
                yield path, is_folder


def _read_rules(folder: Path, ignore_file: Path) -> IgnoreRules:
    with suppress(OSError, ValueError, LoreError), text_files.open_text(ignore_file) as file:
        lines = file.read(MAX_BYTES).split("\n")[:_MAX_PATTERNS]
        patterns = [line for line in lines if len(line) <= _MAX_PATTERN_CHARS]
        return [(folder, GitIgnoreSpec.from_lines(patterns))]
    return []


def _is_ignored(path: Path, is_folder: bool, rules: IgnoreRules) -> bool:
    """Return whether git ignores a path. The nearest file that has a pattern for it decides."""
    for folder, spec in reversed(rules):
        name = path.relative_to(folder).as_posix()
        if is_folder:
            name += "/"
        is_ignored = spec.check_file(name).include
        if is_ignored is not None:
            return is_ignored
    return False


def read_sections(path: Path) -> Iterator[Section]:
    """Yield the text under each of a document's headings."""
    lines = _markdown_lines(path)
    tokens = _PARSER.parse("\n".join(lines))
    titles: dict[int, str] = {}  # of the current section and of those around it, by level
    heading_line = 0
    body_line = 0
    for index, token in enumerate(tokens):
        if token.type != "heading_open" or token.level != 0 or not token.map:
            continue
        level = int(token.tag[1])
        is_subsection = level > max(titles, default=0)
        body = lines[body_line : token.map[0]]
        yield from _cut(titles, heading_line, body_line, body, has_subsections=is_subsection)
        heading_line, body_line = token.map
        titles = {outer_level: title for outer_level, title in titles.items() if outer_level < level}
        titles[level] = tokens[index + 1].content
    yield from _cut(titles, heading_line, body_line, lines[body_line:], has_subsections=False)


def _markdown_lines(path: Path) -> list[str]:
    """Return a document's lines, with empty ones in the place of its front matter."""
    if path.stat().st_size > MAX_BYTES:
        raise TooLarge(f"It is larger than {MAX_BYTES >> 20} MiB.")
    with text_files.open_text(path) as file:
        text = file.read()
    if path.suffix.lower() == ".rst":  # to Markdown, a line of tildes would open a block of code
        text = re.sub(r"(?m)^([~^`\"'+*#])\1{2,}[ \t]*$", "---", text)
    front = front_matter.leading_block(text)
    text = "\n" * front.count("\n") + text[len(front) :]
    return text.split("\n")


def _cut(
    titles: dict[int, str], heading_line: int, body_line: int, body: list[str], *, has_subsections: bool
) -> Iterator[Section]:
    """Yield one section, or several if its body is long. The lines that are given count from 0."""
    title = " › ".join(titles.values())
    is_empty = not any(map(str.strip, body))
    if title and is_empty and not has_subsections:
        yield Section(heading_line + 1, title)
    first_line = heading_line
    kept: list[str] = []
    size = 0
    for number, line in enumerate([*body, None], body_line):
        if line is None or (size > _SECTION_CHARS and not line.strip()):
            text = "\n".join(kept).strip()
            if text:
                yield Section(first_line + 1, f"{title}\n{text}".strip())
            first_line = number + 1
            kept = []
            size = 0
        else:
            kept.append(line)
            size += len(line)
