"""Markdown, as in a CLAUDE.md: a statement for each list item, table row or sentence, and none for a heading."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from lore.base import text_files
from lore.base.front_matter import leading_block
from lore.base.text import without_escapes
from lore.core.model.facts import FactDraft
from lore.core.model.ops import MAX_FACT_CHARS
from lore.transfer.formats.records import ImportProblem, Record, Statement

_PARSER = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])
_PIECE_CHARS = 1 << 15
_MAX_PIECE_CHARS = 32 * _PIECE_CHARS  # then it is cut even inside a block
_MAX_LINE_CHARS = 1 << 16
_CODE_NODES = ("fence", "code_block")
# Bullets that word processors and chats leave, and Markdown does not know.
_BULLET = re.compile(r"^(\s*)(?:[•◦▪▫‣⁃·●○■□➤►→✓✔☐☑\uf0b7\uf0a7]\s*|[–—−]\s+|\(\d+\)\s+|[-*+]\xa0\s*|-(?=[A-Z][a-z]))")
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-ZÀ-Þ*`])")
_ORDER_ON_A_LINE = re.compile(r"(?<![,:;])\n(?=(?:Always|Never|Use|Do|Don['’]t|Prefer|Avoid|Run) )")
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e|vs|etc|cf|approx|incl|Dr|Mrs?|Ms|Prof|St|No|z\.B|[A-Z])\.$")
# A sentence that begins so makes no sense without the one before.
_REFERS_BACK = re.compile(
    r"[*_]*(?:It|This|That|They|These|Those|Otherwise|Because|So|But|Then|Instead|Why|How to apply|Reason)\b"
)
_FORBIDS = re.compile(
    r"(?i)\b(?:never|don['’]?ts?|not|avoid|forbidden|prohibited|banned|deprecated|disallowed|anti-?patterns?)\b"
)
_DOS_AND_DONTS = re.compile(r"(?i)\bdo['’]?s? ?(?:and|&|/) ?(?:don|do not)")
_MERE_LABEL = re.compile(r"(?i)\W*(?:rules|notes|guidelines|conventions|preferences|facts|tips|general|other)\W*")
_GIVES_AN_ORDER = re.compile(r"(?i)\b(?:always|never|must|not|don['’]t|use|run|avoid|only|important)\b")
_PRIVATE_KEY_START = re.compile(r"[ >]*-----BEGIN[A-Z ]+PRIVATE KEY[A-Z ]*-----\s*")
_PRIVATE_KEY_LINE = re.compile(r"[ >]*+(?:[\w+/=]*|(?:Proc-Type|DEK-Info|Version|Comment): .*|-----END.*)\s*")
_IS_NEGATIVE = re.compile(r"(?i)\W*(?:never|don['’]?t|do not|avoid|no)\b")
_POINTS_AHEAD = re.compile(r"(?i)\b(?:following|these)\b")
_HAS_LIST_OR_CODE = re.compile(r"(?m)^\s*(?:[-*+•] |```)")
_ITEM_OR_HEADING = re.compile(r"[-*+#] |\d+[.)] ")
_CODE_OR_BOLD = re.compile(r"(`[^`]*`)|\*\*(\w(?:[^*`]|`[^`]*`)*+)\*\*")
_MAX_CODE_LINES = 10


def read(path: Path, scope: str = "") -> Iterator[Record]:
    """Yield the statements of a file. It is parsed a piece at a time, since it may be very large."""
    reader = _Reader(path, scope)
    holes: list[int] = []
    with text_files.open_text(path) as file:
        for lines_before, piece in _split_into_pieces(file, holes):
            yield from reader.read_piece(lines_before, piece)
    for number in holes:
        yield ImportProblem(f"{path.name}, line {number:,}", text_files.HOLE)


def read_note(path: Path, scope: str) -> Iterator[Record]:
    """Yield a note with front matter as one fact, unless it is a list or too long for one."""
    with text_files.open_text(path) as file:
        text = file.read(_PIECE_CHARS)
    header = leading_block(text)
    body = text.removeprefix(header)
    without_headings = re.sub(r"(?m)^#+ .*", "", body)
    fact = _without_bold(_flatten(without_headings))
    is_one_fact = 0 < len(fact) <= MAX_FACT_CHARS and not _HAS_LIST_OR_CODE.search(body)
    if header and is_one_fact and not text_files.has_undecoded_bytes(fact):
        yield Statement(path.name, scope, FactDraft(fact))
    else:
        yield from read(path, scope)


def _split_into_pieces(file: TextIO, holes: list[int]) -> Iterator[tuple[int, str]]:
    """Yield the text after the front matter, cut where a block begins. Each piece has the number of lines before it."""
    header = leading_block(file.read(_PIECE_CHARS))
    file.seek(0)
    file.read(len(header))
    lines_before = header.count("\n")
    lines: list[str] = []
    size = 0
    is_in_fence = False
    for raw_line in _without_private_keys(
        text_files.lines_without_holes(file, _MAX_LINE_CHARS, holes, lines_before + 1)
    ):
        line = _BULLET.sub(r"\1- ", without_escapes(raw_line))
        may_cut_here = size > _PIECE_CHARS and not is_in_fence and _begins_block(line, previous=lines[-1])
        if may_cut_here or size > _MAX_PIECE_CHARS:
            yield lines_before, "".join(lines)
            lines_before += len(lines)
            lines = []
            size = 0
        if line.lstrip().startswith(("```", "~~~")):
            is_in_fence = not is_in_fence
        lines.append(line)
        size += len(line)
    yield lines_before, "".join(lines)


def _begins_block(line: str, previous: str) -> bool:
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


class _Reader:
    """What turns a file's blocks into statements. A lead is a text with a colon that introduces what follows."""

    def __init__(self, path: Path, scope: str) -> None:
        self._path = path
        self._scope = scope
        self._heading = ""
        self._lines_before = 0

    def read_piece(self, lines_before: int, text: str) -> Iterator[Record]:
        self._lines_before = lines_before
        yield from self._read_blocks(Node(_PARSER.parse(text)).children)

    def _where(self, node: Node) -> str:
        line = self._lines_before + 1
        if node.map:
            line += node.map[0]
        return f"{self._path.name}, line {line:,}"

    def _read_blocks(self, nodes: list[Node]) -> Iterator[Record]:
        sentences: list[tuple[Node, str]] = []  # held back, since the last may yet be added to
        for node in nodes:
            lead = ""
            if sentences and _ends_in_colon(sentences[-1][1]) and node.type != "heading":
                _, lead = sentences.pop()
            if node.type == "paragraph" and not _is_label(_text_of(node)):
                _add_sentences(sentences, node, lead)
            elif lead and _inline_code(node):
                sentences.append((node, f"{lead} {_inline_code(node)}"))
            else:
                yield from self._statements(sentences)
                sentences = []
                yield from self._read_block(node, lead)
        yield from self._statements(sentences)

    def _read_block(self, node: Node, lead: str) -> Iterator[Record]:
        """Read anything but a paragraph of prose. A paragraph that comes here is a label, and counts as a heading."""
        if node.type in ("heading", "paragraph"):
            self._heading = _text_of(node).strip("*_: ")
            yield from self._statement(node, lead)
        elif node.type.endswith("_list"):
            yield from self._read_list(node, lead)
        elif node.type == "blockquote":
            yield from self._read_blocks(node.children)
        elif node.type == "table":
            yield from self._read_table(node)
        elif node.type in _CODE_NODES and node.info.strip() in ("sh", "bash", "shell") and _inline_code(node):
            yield from self._statement(node, f"{self._heading or 'Commands'}: {_inline_code(node)}")
        elif node.type != "hr" and _flatten(node.content):
            why = f"{lead[:60]} A block of code or HTML is no statement.".strip()
            yield ImportProblem(self._where(node), why, damaged=False)

    def _read_table(self, table: Node) -> Iterator[Record]:
        all_rows = []
        for head_or_body in table.children:
            all_rows += head_or_body.children
        header, *rows = all_rows
        column_names = [_text_of(cell) for cell in header.children]
        for row in rows:
            values = [_text_of(cell) for cell in row.children]
            cells = zip(column_names, values, strict=False)
            parts = [f"{name}: {value}".lstrip(": ") for name, value in cells if value]
            yield from self._statement(row, "; ".join(parts))

    def _read_list(self, node: Node, lead: str) -> Iterator[Record]:
        """Read each item. A lead such as "Never do these:" is part of each, but a mere "Rules:" is not."""
        if _MERE_LABEL.fullmatch(lead):
            lead = ""
        for item in node.children:
            text, nested_blocks = _split_item(item)
            nested_lead = lead
            if nested_blocks and _introduces(text):
                nested_lead = f"{lead} {text.strip('*_:. ')}:".strip()
            elif text and not self._is_index_line(text):
                yield from self._statement(item, f"{lead} {text}".strip())
            for block in nested_blocks:
                if block.type == "heading":  # in an item, it only ends the heading before it
                    self._heading = ""
                    yield from self._statement(block, nested_lead)
                else:
                    yield from self._read_block(block, nested_lead)

    def _is_index_line(self, text: str) -> bool:
        """Return whether it is a line of Claude Code's MEMORY.md, which only points to the files beside it."""
        return self._path.name == "MEMORY.md" and bool(re.match(r"\[[^\]]*\]\([^)/]+\.md\)", text))

    def _statements(self, sentences: list[tuple[Node, str]]) -> Iterator[Record]:
        for node, text in sentences:
            yield from self._statement(node, text)

    def _statement(self, node: Node, text: str) -> Iterator[Record]:
        if text_files.has_undecoded_bytes(text):
            yield ImportProblem(self._where(node), text_files.MIXED_ENCODINGS)
        elif re.fullmatch(r"(?:@\S+ ?)+", text):
            yield ImportProblem(self._where(node), "It includes another file. Import that one too.", damaged=False)
        elif re.search(r"\w", text):
            if node.type == "list_item" and self._needs_heading(text):
                text = f"{self._heading}: {text}"
            why = f"It stood under “{self._heading[:100]}”." if self._heading else ""
            yield Statement(self._where(node), self._scope, FactDraft(_without_bold(text)), why)

    def _needs_heading(self, item: str) -> bool:
        """Return whether an item would say the opposite without its heading, as under "Never"."""
        if not _FORBIDS.search(self._heading) or _DOS_AND_DONTS.search(self._heading):
            return False
        return not _IS_NEGATIVE.match(item)


def _add_sentences(sentences: list[tuple[Node, str]], paragraph: Node, lead: str) -> None:
    """Add a paragraph's sentences. One that refers back is joined to the one before it."""
    first, *rest = _split_sentences(paragraph.children[0].content)
    for sentence in (f"{lead} {first}".strip(), *rest):
        if sentences and _REFERS_BACK.match(sentence):
            node, previous = sentences[-1]
            sentences[-1] = (node, f"{previous} {sentence}")
        else:
            sentences.append((paragraph, sentence))


def _split_sentences(paragraph: str) -> list[str]:
    """Split a paragraph, but never inside a code span. A line that begins with an order is a sentence by itself."""
    sentences: list[str] = []
    without_comments = re.sub(r"(?s)<!--.*?-->", " ", paragraph)
    for line in _ORDER_ON_A_LINE.split(without_comments):
        for number, piece in enumerate(_SENTENCE_END.split(_flatten(line))):
            previous = sentences[-1] if sentences else ""
            is_in_code_span = previous.count("`") % 2 == 1
            if is_in_code_span or (number > 0 and _ABBREVIATION.search(previous[-10:])):
                sentences[-1] = f"{previous} {piece}"
            else:
                sentences.append(piece)
    return sentences


def _split_item(item: Node) -> tuple[str, list[Node]]:
    """Return a list item's text, with its short blocks of code, and the other blocks inside it."""
    parts = []
    nested_blocks = []
    for child in item.children:
        if child.type == "paragraph":
            parts.append(_text_of(child))
        elif _inline_code(child):
            parts.append(_inline_code(child))
        else:
            nested_blocks.append(child)
    return " ".join(part for part in parts if part), nested_blocks


def _inline_code(node: Node) -> str:
    """Return a short block of code as code spans on one line, and nothing for any other node."""
    if node.type not in _CODE_NODES:
        return ""
    lines = [_flatten(line) for line in node.content.split("\n")]
    spans = [f"`{line}`" for line in lines if line]
    if len(spans) > _MAX_CODE_LINES:
        return ""
    return "; ".join(spans)


def _text_of(node: Node) -> str:
    """Return the text of a paragraph, a heading or a table's cell."""
    return _flatten(node.children[0].content)


def _flatten(text: str) -> str:
    """Return text on one line, without comments, hard line breaks or a task's checkbox."""
    text = re.sub(r"<!--.*?-->|\\\n", " ", text, flags=re.DOTALL)
    text = " ".join(text.split())
    return re.sub(r"^\[[ xX]\] ", "", text)


def _without_bold(text: str) -> str:
    """Remove the marks of bold outside code spans, also so that the scrubber knows a label such as **Password:**."""
    return _CODE_OR_BOLD.sub(lambda match: match[1] or match[2], text)


def _ends_in_colon(text: str) -> bool:
    return text.rstrip("*_").endswith(":")


def _introduces(text: str) -> bool:
    return _ends_in_colon(text) or _is_label(text) or bool(_POINTS_AHEAD.search(text))


def _is_label(text: str) -> bool:
    """Return whether it is a short line in bold, which stands for a heading unless it gives an order."""
    if not re.fullmatch(r"(\*\*|__)[^*_.!]{1,60}\1", text):
        return False
    return len(text.split()) < 3 or _ends_in_colon(text) or not _GIVES_AN_ORDER.search(text)
