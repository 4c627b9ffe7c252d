"""The list between lore's markers in an instruction file: finding it, checking it and editing it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from lore.instructions.read_statements import BEGIN_MARKER, END_MARKER
from lore.publishing.exact_file import ExactFile, is_merge_marker
from lore.publishing.merge_friendly import choose_gap

if TYPE_CHECKING:
    from markdown_it.token import Token

# Without a heading of its own, the list would stand under the file's last one, which may be "Common mistakes".
HEADING = "## Project rules"
UNRESOLVED_MERGE = "A merge is not resolved here. If both sides added facts, keep the lines of both."
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])")
_LIKE_A_MARKER = re.compile(
    r"(?i)<!-*+\s*+lore\s*+:|(?<![\w-])lore\s*+[:_ -]\s*+(?:begin|end)\s*+-*+>|^lore:(?:begin|end)"
)
_CODE_OR_ESCAPED = re.compile(r"`[^`]*`|<\\!--.*")


class Problem(NamedTuple):
    """Something that is wrong in a file of the checkout."""

    file: str
    line: int  # from 1, or 0 for the whole file
    why: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.why}"


class ListItem(NamedTuple):
    start: int  # its first line, from 0
    end: int  # the line after its last
    text: str  # what follows the bullet


class Layout(NamedTuple):
    """Where a file's markers and list items are."""

    begin: int | None  # the markers' lines, from 0
    end: int | None
    published: list[ListItem]  # between the markers
    others: list[ListItem]
    problems: list[Problem]


def read_layout(file: ExactFile) -> Layout:
    """Find the markers and the outermost list items. A marker in a code block is only an example."""
    lines = file.bare_lines
    code_lines: set[int] = set()
    items = []
    for token in _parse("\n".join(lines)):
        start, end = token.map or (0, 0)
        if token.type == "fence":
            code_lines.update(range(start, end))
        elif token.type == "list_item_open" and token.level == 1:
            items.append(_list_item(lines, start, end))
    prose = [(number, line) for number, line in enumerate(lines) if number not in code_lines]
    for number, line in prose:
        if is_merge_marker(line):
            return Layout(None, None, [], items, [Problem(file.name, number + 1, UNRESOLVED_MERGE)])
    markers, problems = _find_markers(file.name, prose)
    if problems or not markers:
        return Layout(None, None, [], items, problems)
    begin, end = markers
    published = [item for item in items if begin < item.start < end]
    others = [item for item in items if not begin < item.start < end]
    return Layout(begin, end, published, others, [])


@lru_cache(8)
def _parse(text: str) -> "list[Token]":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline").parse(text.replace("\xa0", " "))


def _list_item(lines: list[str], start: int, end: int) -> ListItem:
    while end > start + 1 and lines[end - 1].strip() in ("", END_MARKER):
        end -= 1
    text = " ".join(lines[start:end])
    bullet = _BULLET.match(text)
    return ListItem(start, end, text[bullet.end() :] if bullet else text)


def _find_markers(name: str, prose: list[tuple[int, str]]) -> tuple[list[int], list[Problem]]:
    """Return the lines of the two markers, or the first thing that is wrong with them."""
    found: list[int] = []
    for number, line in prose:
        marker = line.strip()
        why = ""
        if marker not in (BEGIN_MARKER, END_MARKER):
            if _LIKE_A_MARKER.search(_CODE_OR_ESCAPED.sub("", marker)):
                why = f"This marker is damaged. It has to be `{BEGIN_MARKER}` or `{END_MARKER}`, alone on its line."
        elif len(found) == 2:
            why = "A file has one pair of markers. Move these lines into the first pair."
        elif marker == END_MARKER and not found:
            why = f"This marker has no `{BEGIN_MARKER}` before it."
        elif marker == BEGIN_MARKER and found:
            break
        else:
            found.append(number)
        if why:
            return [], [Problem(name, number + 1, why)]
    if len(found) == 1:
        return [], [Problem(name, found[0] + 1, f"This marker has no `{END_MARKER}` after it.")]
    return found, []


def add_items(file: ExactFile, texts: Sequence[str], other_branches: Sequence[ExactFile], *, is_too_long: bool) -> None:
    """Add list items, where they are least likely to meet those of another branch.

    The first ones add the markers: at the file's end or, if it `is_too_long` to be read that far, as its first section.
    """
    layout = read_layout(file)
    bullet = _bullet_of(file, layout)
    new_lines = [f"{bullet} {text}" for text in texts]
    if layout.begin is None or layout.end is None:
        block = [BEGIN_MARKER, "", HEADING, "", *new_lines, "", END_MARKER]
        first_section = _first_section(file) if is_too_long else None
        if first_section:
            file.insert(first_section, [*block, ""])
        elif file.lines:
            file.insert(len(file.lines), ["", *block])
        else:
            file.insert(0, block)
    elif layout.published:
        gaps = [item.start for item in layout.published] + [layout.published[-1].end]
        file.insert(choose_gap(file, gaps, new_lines, other_branches), new_lines)
    else:
        file.insert(layout.end, new_lines)


def _first_section(file: ExactFile) -> int | None:
    """Return the line of the first second-level heading that follows an empty line."""
    lines = file.bare_lines
    for token in _parse("\n".join(lines)):
        start = token.map[0] if token.map else 0
        if token.type == "heading_open" and token.markup == "##" and not token.level and start and not lines[start - 1]:
            return start
    return None


def _bullet_of(file: ExactFile, layout: Layout) -> str:
    """Return the bullet that the file uses, since linters ask for one throughout."""
    for item in (*layout.published, *layout.others):
        first = file.lines[item.start].lstrip()[:1]
        if first in "-*+":
            return first
    return "-"


def replace_item(file: ExactFile, item: ListItem, text: str) -> None:
    bullet = _BULLET.match(file.lines[item.start])
    file.insert(item.start, [f"{bullet[0] if bullet else '-'} {text}"])
    file.delete(item.start + 1, item.end + 1)


def remove_block_if_empty(file: ExactFile) -> None:
    """Take out the markers and the heading once nothing else is between them, which restores the file."""
    layout = read_layout(file)
    if layout.begin is None or layout.end is None:
        return
    lines = file.bare_lines
    if any(line.strip() not in ("", HEADING) for line in lines[layout.begin + 1 : layout.end]):
        return
    start = layout.begin
    is_followed_by_text = any(line.strip() for line in lines[layout.end + 1 : layout.end + 2])
    if start and not lines[start - 1] and not is_followed_by_text:
        start -= 1
    file.delete(start, layout.end + 1)
