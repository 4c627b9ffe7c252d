"""Reading the statements of an instruction file, each as the fact that an import proposes.

The file's structure decides, so that it works in any language: a statement begins with the headings that govern it, a
list stays with its lead, and a heading's short items share one statement.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TextIO

from lore.base import text_files
from lore.base.secrets.scrub import scrub
from lore.base.text import clean, excerpt
from lore.core.model.ops import MAX_FACT_CHARS
from lore.instructions.file_limits import FileLimits, kind_and_folder, read_limits
from lore.instructions.flatten_blocks import Block, Flattener, LeftOutLines, Part, text_of
from lore.instructions.group_blocks import ends_in_colon, group_blocks, last_sentence
from lore.instructions.join_sections import SHORT_HEADINGS_CHARS, Section, headings_text, join_sections
from lore.instructions.parse_markdown import BEGIN_MARKER, END_MARKER, PIECE_CHARS, Piece, parse_pieces

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

__all__ = ["BEGIN_MARKER", "END_MARKER", "FileStatement", "LeftOutLines", "read_statements", "stream_statements"]

_MAX_HEADING_CHARS = 300
_MAX_HEADINGS_CHARS = 900
_MAX_OPEN_HEADINGS = 12
_TAG_LEVEL = 0  # a heading inside a tag never ends it
_LAYOUT_TAGS = ("div", "p", "br", "hr", "img", "a", "center", "details", "picture", "source", "span")
_MAX_INTRO_CHARS = 200
# A title of only these words, such as "CLAUDE.md" or "Repository Guidelines", says what the file is and limits nothing.
_WORDS_FOR_THE_FILE = re.compile(
    r"agents?|claude|gemini|copilot|cursor|codex|github|ai|code|coding|md|for|the|repo(?:sitory)?|project|development"
    r"|guide(?:lines)?|instructions|context|memory|index"
)
_MERE_LABEL = re.compile(r"(?i)\W*(?:rules|notes|guidelines|conventions|preferences|facts|tips|general|other)\W*")
_BOLD_LINE = re.compile(r"\W{0,3}(\*\*|__)[^*_.!。\n]{1,80}\1[:：]?")


class FileStatement(NamedTuple):
    text: str  # as it would be stored: cleaned and scrubbed. One over MAX_FACT_CHARS is left as it is, and is no fact.
    paths: tuple[str, ...]
    first_line: int  # from 1. The headings that its text begins with stand earlier.
    last_line: int
    is_published: bool = False  # it is a list item between lore's markers
    headings: str = ""  # what its text begins with, such as "Style > Go: "


def read_statements(text: str, name: str = "AGENTS.md", outer_globs: Sequence[str] = ()) -> list[FileStatement]:
    """Return the statements in a file's text.

    `name` is the file's path from the checkout's top, which with its front matter gives the globs. `outer_globs` are
    those of the file that includes it.
    """
    file = io.StringIO(text.removeprefix("\ufeff"), newline=None)
    return [found for found in stream_statements(file, name, outer_globs) if isinstance(found, FileStatement)]


def stream_statements(
    file: TextIO, name: str, outer_globs: Sequence[str] = ()
) -> Iterator[FileStatement | LeftOutLines]:
    """Yield the statements of an open file of any size, and what is left out of them."""
    limits = read_limits(file.read(PIECE_CHARS), name, outer_globs)
    if limits.fault:
        yield LeftOutLines(1, limits.fault)
        return
    file.seek(0)
    holes: list[int] = []
    reader = _Reader(name, limits)
    for piece in parse_pieces(file, holes):
        yield from reader.read_piece(piece)
    yield from reader.finish()
    for line in holes:
        yield LeftOutLines(line, text_files.HOLE, damaged=True)


class _Heading(NamedTuple):
    level: int
    part: Part  # its text is empty if statements need not repeat it
    tag: str = ""


class _Reader:
    """What walks a file's blocks, and knows which headings govern them."""

    def __init__(self, name: str, limits: FileLimits) -> None:
        self._name = name
        self._kind, _ = kind_and_folder(name)
        self._limits = limits
        self._headings: list[_Heading] = []
        self._has_had_heading = False
        self._is_heading_bare = False  # nothing has stood under the last heading yet
        self._blocks: list[Block] = []  # since the last heading
        self._sections: list[Section] = []  # since the last marker
        self._left_out: list[LeftOutLines] = []
        self._statements: list[FileStatement] = []

    def read_piece(self, piece: Piece) -> Iterator[FileStatement | LeftOutLines]:
        flattener = Flattener(self._name, piece, self._left_out)
        ends = [number for number, node in enumerate(piece.nodes) if _marker(node) == END_MARKER]
        is_published = False
        for number, node in enumerate(piece.nodes):
            marker = _marker(node)
            if marker:
                self._end_section()
                self._add_sections()
                is_published = marker == BEGIN_MARKER and bool(ends) and number < ends[-1]
                self._is_heading_bare = False
            elif is_published and node.type.endswith("_list"):
                self._read_published(node, piece, flattener)
            elif not (is_published and node.type == "heading"):
                self._read_node(node, flattener)
        self._end_section()
        yield from self._take_results()

    def finish(self) -> Iterator[FileStatement | LeftOutLines]:
        self._keep_bare_heading()
        yield from self._take_results()

    def _take_results(self) -> list[FileStatement | LeftOutLines]:
        self._add_sections()
        results: list[FileStatement | LeftOutLines] = [*self._statements, *self._left_out]
        self._statements.clear()
        self._left_out.clear()
        return sorted(results, key=lambda result: result.first_line)

    def _read_published(self, node: Node, piece: Piece, flattener: Flattener) -> None:
        for item in node.children:
            start, end = item.map or (0, 0)
            lines = "\n".join(piece.lines[start:end]).rstrip()
            text = re.sub(r"^\s*(?:[-*+]|\d+[.)])", "", lines)
            part = flattener.part(item, text)
            if text_files.has_undecoded_bytes(text):
                self._left_out.append(LeftOutLines(part.first_line, text_files.MIXED_ENCODINGS, damaged=True))
            elif text.strip():
                self._add(part, is_published=True)

    def _read_node(self, node: Node, flattener: Flattener) -> None:
        if node.type == "heading":
            self._open_heading(int(node.tag[1]), flattener.part(node, text_of(node)))
        elif node.type == "tag_line":
            self._read_tag(flattener.part(node, node.content))
        elif node.type != "hr":
            block = flattener.block(node)
            if not block.parts:
                return
            if _is_label(node) and not ends_in_colon(block.parts[0].text):
                block = block._replace(parts=[block.parts[0]._replace(text=f"{block.parts[0].text}:")])
            elif node.type == "paragraph" and not self._kind and not self._governing_headings():
                block = flattener.lines_as_list(node) or block
            self._blocks.append(block)
            self._is_heading_bare = False

    def _read_tag(self, part: Part) -> None:
        """Take a tag such as `<bad_example>` for a heading, which lasts until the tag is closed."""
        tag = part.text.split()[0].strip("/")
        if tag.lower() in _LAYOUT_TAGS or part.text.endswith("/"):
            return
        self._end_section()
        open_tags = [heading.tag for heading in self._headings]
        if not part.text.startswith("/"):
            self._push(_Heading(_TAG_LEVEL, part, tag))
        elif tag in open_tags:
            del self._headings[len(open_tags) - 1 - open_tags[::-1].index(tag) :]
        self._is_heading_bare = False

    def _open_heading(self, level: int, part: Part) -> None:
        is_deeper = not self._headings or self._headings[-1].level < level
        lead = self._lead_of_subsections() if is_deeper else None
        self._end_section()
        if not is_deeper:
            self._keep_bare_heading()
        while self._headings and self._headings[-1].level >= level:
            self._headings.pop()
        if lead:
            self._push(_Heading(self._headings[-1].level if self._headings else level - 1, lead))
        is_title = level == 1 and not self._has_had_heading
        if is_title and self._is_only_a_name(part.text):
            part = part._replace(text="")
        self._push(_Heading(level, part))
        self._has_had_heading = True
        self._is_heading_bare = True

    def _push(self, heading: _Heading) -> None:
        if text_files.has_undecoded_bytes(heading.part.text):
            self._left_out.append(LeftOutLines(heading.part.first_line, text_files.MIXED_ENCODINGS, damaged=True))
        self._headings = [*self._headings[-_MAX_OPEN_HEADINGS:], heading]

    def _is_only_a_name(self, title: str) -> bool:
        own_words = _words(self._name) if self._kind == "main" else set()
        return all(_WORDS_FOR_THE_FILE.fullmatch(word) for word in _words(title) - own_words) and bool(_words(title))

    def _lead_of_subsections(self) -> Part | None:
        """Return what ends a section and governs the headings below it: a short introduction, or a lead."""
        if not self._blocks or self._blocks[-1].kind != "paragraph":
            return None
        paragraph = self._blocks[-1].parts[0]
        # Below the title of an AGENTS.md stands what the project is, but below that of a rule, what the rule is for.
        may_limit = bool(self._headings) and (self._headings[-1].level > 1 or self._kind.endswith("-rule"))
        if may_limit and len(self._blocks) == 1 and len(paragraph.text) <= _MAX_INTRO_CHARS:
            return self._blocks.pop().parts[0]
        lead = last_sentence(paragraph.text)
        if not ends_in_colon(lead) or len(lead) > _MAX_HEADING_CHARS:
            return None
        before = paragraph.text.removesuffix(lead).strip()
        self._blocks.pop()
        if before:
            self._blocks.append(Block("paragraph", [paragraph._replace(text=before)]))
        return paragraph._replace(text=lead)

    def _keep_bare_heading(self) -> None:
        """Keep a heading with nothing under it if it reads as a statement, as "## Never push to main" does."""
        if not self._is_heading_bare:
            return
        part = self._headings.pop().part
        if len(part.text.split()) >= 3 or (len(part.text) >= 8 and not part.text.isascii()):
            self._blocks = [Block("paragraph", [part])]
            self._end_section()
        elif part.text:
            self._left_out.append(LeftOutLines(part.first_line, "A heading with nothing under it is no statement."))

    def _end_section(self) -> None:
        if not self._blocks:
            return
        headings = self._governing_headings()
        is_itemized = self._is_list_of_separate_rules(headings)
        if is_itemized:
            headings = headings[:-1]
        for part in group_blocks(self._blocks, len(headings_text(headings)), is_itemized=is_itemized):
            self._sections.append(Section(headings, part))
        self._blocks = []

    def _is_list_of_separate_rules(self, headings: tuple[str, ...]) -> bool:
        """Return whether the section is a plain list under a label such as "Rules", whose items cost little apart."""
        if [block.kind for block in self._blocks] != ["list"] or not headings:
            return False
        return bool(_MERE_LABEL.fullmatch(headings[-1])) and len(headings_text(headings[:-1])) <= SHORT_HEADINGS_CHARS

    def _governing_headings(self) -> tuple[str, ...]:
        texts = [self._limits.occasion, *(heading.part.text for heading in self._headings)]
        titles = [excerpt(text.rstrip(":：.。 "), _MAX_HEADING_CHARS) for text in texts if text.strip(":：.。 ")]
        while titles and (_MERE_LABEL.fullmatch(titles[0]) or sum(map(len, titles)) > _MAX_HEADINGS_CHARS):
            del titles[0]
        return tuple(dict.fromkeys(titles))

    def _add_sections(self) -> None:
        for headings, body in join_sections(self._sections):
            prefix = headings_text(headings)
            if not text_files.has_undecoded_bytes(prefix + body.text):
                self._add(body._replace(text=prefix + body.text), prefix)
        self._sections = []

    def _add(self, part: Part, headings: str = "", *, is_published: bool = False) -> None:
        text = part.text.strip()
        if len(text) <= 2 * MAX_FACT_CHARS:
            text = scrub(clean(text))
        statement = FileStatement(text, self._limits.globs, part.first_line, part.last_line, is_published, headings)
        self._statements.append(statement)


def _marker(node: Node) -> str:
    if node.type == "html_block" and node.content.strip() in (BEGIN_MARKER, END_MARKER):
        return node.content.strip()
    return ""


def _is_label(node: Node) -> bool:
    """Return whether it is a short line in bold before another block, which stands for a heading."""
    if node.type != "paragraph" or not _BOLD_LINE.fullmatch(node.children[0].content.strip()):
        return False
    following = node.next_sibling
    return following is not None and following.type not in ("heading", "hr")


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))
