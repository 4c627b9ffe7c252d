"""Parsing Markdown as people write it, a piece at a time, since a file may be very large."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, TextIO

from lore.base import text_files
from lore.base.front_matter import leading_block
from lore.base.text import without_escapes

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock
    from markdown_it.tree import SyntaxTreeNode as Node

BEGIN_MARKER = "<!-- lore:begin -->"
END_MARKER = "<!-- lore:end -->"
PIECE_CHARS = 1 << 15
_MAX_PIECE_CHARS = 32 * PIECE_CHARS  # then it is cut even inside a block
_MAX_LINE_CHARS = 1 << 16
# Bullets that word processors and chats leave, and Markdown does not know.
_BULLET = re.compile(
    r"^(\s*)(?:[•◦▪▫‣⁃·・●○■□➤►→✓✔☐☑\uf0b7\uf0a7]\s*|[–—−]\s+|\(\d+\)\s+|[-*+]\xa0\s*|-(?=[A-Z][a-z]))"
)
_PRIVATE_KEY_START = re.compile(r"[ >]*-----BEGIN[A-Z ]+PRIVATE KEY[A-Z ]*-----\s*")
_PRIVATE_KEY_LINE = re.compile(r"[ >]*+(?:[\w+/=]*|(?:Proc-Type|DEK-Info|Version|Comment): .*|-----END.*)\s*")
_ITEM_OR_HEADING = re.compile(r"[-*+] |#+ |\d+[.)] ")
_TAG_LINE = re.compile(r"<(?!/?(?:script|style|pre|table)\b)(/?[^\W\d][\w-]*+(?:\s[^<>]*+)?/?)>\s*")


class Piece(NamedTuple):
    lines_before: int
    lines: list[str]
    nodes: list[Node]


def _tag_line(state: StateBlock, line: int, _last_line: int, silent: bool) -> bool:
    """Take a line such as `<important>` as a block of its own, so that the Markdown after it is still read."""
    match = _TAG_LINE.fullmatch(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line])
    if not match or state.is_code_block(line):
        return False
    if not silent:
        token = state.push("tag_line", "", 0)
        token.content = match[1]
        token.map = [line, line + 1]
        state.line = line + 1
    return True


def parse_pieces(file: TextIO, holes: list[int]) -> Iterator[Piece]:
    """Yield the blocks after the front matter. `holes` gains the number of each line with a run of zero bytes."""
    # It is slow to import, and most commands that come this way have no file to read.
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    parser = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", "reference"])
    parser.block.ruler.before("html_block", "tag_line", _tag_line, {"alt": ["paragraph", "blockquote"]})
    for lines_before, text in _split_into_pieces(file, holes):
        yield Piece(lines_before, text.split("\n"), SyntaxTreeNode(parser.parse(text)).children)


def _split_into_pieces(file: TextIO, holes: list[int]) -> Iterator[tuple[int, str]]:
    """Yield the text after the front matter, cut where a block begins. Each piece has the number of lines before it."""
    header = leading_block(file.read(PIECE_CHARS))
    file.seek(0)
    file.read(len(header))
    lines_before = header.count("\n")
    lines: list[str] = []
    size = 0
    is_in_fence = False
    is_published = False
    raw_lines = text_files.lines_without_holes(file, _MAX_LINE_CHARS, holes, lines_before + 1)
    for raw_line in _without_private_keys(raw_lines):
        line = without_escapes(raw_line)
        if not is_in_fence:
            line = _BULLET.sub(r"\1- ", line)
        may_cut_here = size > PIECE_CHARS and not is_in_fence and not is_published
        if (may_cut_here and _begins_block(line, lines[-1], size)) or size > _MAX_PIECE_CHARS:
            text = "".join(lines)
            yield lines_before, text
            lines_before += text.count("\n")
            lines = []
            size = 0
        if line.lstrip().startswith(("```", "~~~")) and line.count("```") < 2:
            is_in_fence = not is_in_fence
        if line.strip() in (BEGIN_MARKER, END_MARKER):
            is_published = line.strip() == BEGIN_MARKER
        lines.append(line)
        size += len(line)
    yield lines_before, "".join(lines)


def _begins_block(line: str, previous: str, size: int) -> bool:
    """Return whether a piece may end before a line. A heading is waited for, so that a list stays with its lead."""
    if size < 2 * PIECE_CHARS:
        return line.startswith("#")
    begins_paragraph = line[:1].isalnum() and previous == "\n"
    return begins_paragraph or bool(_ITEM_OR_HEADING.match(line))


def _without_private_keys(lines: Iterator[str]) -> Iterator[str]:
    """Blank the lines of a private key. Once cut into statements, they could no longer be told for what they are."""
    is_in_key = False
    for line in lines:
        if _PRIVATE_KEY_START.fullmatch(line) or (is_in_key and _PRIVATE_KEY_LINE.fullmatch(line)):
            is_in_key = "-----END" not in line
            yield "\n"
        else:
            is_in_key = False
            yield line
