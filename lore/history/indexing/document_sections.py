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
MAX_BYTES, MAX_FILES = 2 << 20, 5000
_MAX_PATTERNS, _LONGEST_PATH = 10_000, 4096  # in one .gitignore
_SECTION = 6000  # characters, past which one is cut between paragraphs
_PARSER = MarkdownIt("commonmark").disable(["inline", "text_join"])
Rules = list[tuple[Path, GitIgnoreSpec]]


class Listing(NamedTuple):
    files: list[Path]
    folders: list[Path]  # in which a change can matter


class Section(NamedTuple):
    line: int
    text: str  # after the headings that it stands under


def listing(path: Path, top: Path) -> Listing:
    """`top` is its repository's. No link is followed, so nothing outside it is read."""
    if not path.is_dir():
        return Listing([path] if path.is_file() else [], [path.parent] if path.parent.is_dir() else [])
    above = [each for each in reversed(path.parents) if each.is_relative_to(top)]
    rules = _rules(top, top / ".git" / "info" / "exclude") + [rule for each in above for rule in _rules(each)]
    found, waiting = Listing([], above), [(path, rules)]
    while waiting:
        folder, rules = waiting.pop()
        found.folders.append(folder)
        rules = rules + _rules(folder)
        with suppress(OSError), os.scandir(folder) as children:
            for child in children:
                is_folder = child.is_dir(follow_symlinks=False)
                is_document = child.is_file(follow_symlinks=False) and child.name.lower().endswith(SUFFIXES)
                is_own = not child.name.startswith(".") and child.name != "node_modules" and child.name.isprintable()
                if not (is_folder or is_document) or not is_own or _is_ignored(Path(child.path), is_folder, rules):
                    continue
                if is_folder:
                    waiting.append((Path(child.path), rules))
                else:
                    found.files.append(Path(child.path))
        if len(found.files) > MAX_FILES:
            raise TooLarge(f"{path} has more than {MAX_FILES:,} documents.", hint="Add only the folders that matter.")
    return found


def _rules(folder: Path, file: Path | None = None) -> Rules:
    with suppress(OSError, ValueError, LoreError), text_files.opened(file or folder / ".gitignore") as lines:
        patterns = lines.read(MAX_BYTES).split("\n")[:_MAX_PATTERNS]
        return [(folder, GitIgnoreSpec.from_lines(each for each in patterns if len(each) <= _LONGEST_PATH))]
    return []


def _is_ignored(path: Path, is_folder: bool, rules: Rules) -> bool:
    """The nearest file that has a say decides."""
    says = (
        spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
        for folder, spec in reversed(rules)
    )
    return next((each for each in says if each is not None), False)


def sections(path: Path) -> Iterator[Section]:
    if path.stat().st_size > MAX_BYTES:
        raise TooLarge(f"It is larger than {MAX_BYTES >> 20} MiB.")
    with text_files.opened(path) as file:
        text = file.read()
    if path.suffix.lower() == ".rst":  # to Markdown, a line of tildes would open a block of code
        text = re.sub(r"(?m)^([~^`\"'+*#])\1{2,}[ \t]*$", "---", text)
    front = front_matter.front_matter(text)
    lines = ("\n" * front.count("\n") + text[len(front) :]).split("\n")
    tokens, trail, start, body = _PARSER.parse("\n".join(lines)), dict[int, str](), 0, 0
    for number, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            is_part = int(token.tag[1]) > max(trail, default=0)
            yield from _cut(" › ".join(trail.values()), start, body, lines[body : token.map[0]], has_parts=is_part)
            depth, (start, body) = int(token.tag[1]), token.map
            trail = {level: title for level, title in trail.items() if level < depth}
            trail[depth] = tokens[number + 1].content
    yield from _cut(" › ".join(trail.values()), start, body, lines[body:], has_parts=False)


def _cut(title: str, start: int, body: int, lines: list[str], *, has_parts: bool) -> Iterator[Section]:
    if title and not has_parts and not any(map(str.strip, lines)):
        yield Section(start + 1, title)
    kept, size = list[str](), 0
    for number, line in enumerate([*lines, None], body):
        if line is None or (size > _SECTION and not line.strip()):
            if text := "\n".join(kept).strip():
                yield Section(start + 1, f"{title}\n{text}".strip())
            kept, size, start = [], 0, number + 1
        else:
            kept.append(line)
            size += len(line)
