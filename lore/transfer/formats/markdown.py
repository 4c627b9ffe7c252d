"""Markdown, as in a CLAUDE.md: a statement for each list item, table row or sentence, and none for a heading."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from lore.base import text_files
from lore.base.front_matter import front_matter
from lore.base.text import without_escapes
from lore.core.model.facts import Draft
from lore.core.model.ops import MAX_FACT_CHARS
from lore.transfer.formats.records import Record, Statement, Trouble

_PARSER = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])
_PIECE, _MAX_LINE = 1 << 15, 1 << 16  # characters
_BULLET = re.compile(r"^(\s*)(?:[•◦▪▫‣⁃·●○■□➤►→✓✔☐☑\uf0b7\uf0a7]\s*|[–—−]\s+|\(\d+\)\s+|[-*+]\xa0\s*|-(?=[A-Z][a-z]))")
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-ZÀ-Þ*`])")
_ORDER_ON_A_LINE = re.compile(r"(?<![,:;])\n(?=(?:Always|Never|Use|Do|Don['’]t|Prefer|Avoid|Run) )")
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e|vs|etc|cf|approx|incl|Dr|Mrs?|Ms|Prof|St|No|z\.B|[A-Z])\.$")
# It makes no sense without what came before.
_GOES_ON = re.compile(
    r"[*_]*(?:It|This|That|They|These|Those|Otherwise|Because|So|But|Then|Instead|Why|How to apply|Reason)\b"
)
_FORBIDS = re.compile(
    r"(?i)\b(?:never|don['’]?ts?|not|avoid|forbidden|prohibited|banned|deprecated|disallowed|anti-?patterns?)\b"
)
_BOTH_WAYS = re.compile(r"(?i)\bdo['’]?s? ?(?:and|&|/) ?(?:don|do not)")
_MERE_LABEL = re.compile(r"(?i)\W*(?:rules|notes|guidelines|conventions|preferences|facts|tips|general|other)\W*")
_COMMANDS = re.compile(r"(?i)\b(?:always|never|must|not|don['’]t|use|run|avoid|only|important)\b")
_KEY_BEGINS = re.compile(r"[ >]*-----BEGIN[A-Z ]+PRIVATE KEY[A-Z ]*-----\s*")
_KEY_GOES_ON = re.compile(r"[ >]*+(?:[\w+/=]*|(?:Proc-Type|DEK-Info|Version|Comment): .*|-----END.*)\s*")
_MAX_CODE_LINES = 10


def read(path: Path, scope: str = "") -> Iterator[Record]:
    reader = _Reader(path, scope)
    holes: list[int] = []
    with text_files.opened(path) as file:
        for start, piece in _pieces(file, holes):
            yield from reader.piece(start, piece)
    for number in holes:
        yield Trouble(f"{path.name}, line {number:,}", text_files.HOLE)


def _pieces(file: TextIO, holes: list[int]) -> Iterator[tuple[int, str]]:
    """Cut where a block begins, each with the number of lines before it."""
    front = front_matter(file.read(_PIECE))
    file.seek(0)
    file.read(len(front))
    start, lines, size, fenced = front.count("\n"), list[str](), 0, False
    for line in _without_keys(text_files.without_holes(file, _MAX_LINE, holes, start + 1)):
        line = _BULLET.sub(r"\1- ", without_escapes(line))
        begins = not fenced and (re.match(r"[-*+#] |\d+[.)] ", line) or (line[:1].isalnum() and lines[-1:] == ["\n"]))
        if size > (_PIECE if begins else 32 * _PIECE):
            yield start, "".join(lines)
            start, lines, size = start + len(lines), [], 0
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        lines.append(line)
        size += len(line)
    yield start, "".join(lines)


def _without_keys(lines: Iterator[str]) -> Iterator[str]:
    """Once cut into statements, a private key's lines could no longer be told for what they are."""
    is_inside = False
    for line in lines:
        is_inside = bool(_KEY_BEGINS.fullmatch(line) or (is_inside and _KEY_GOES_ON.fullmatch(line)))
        yield "\n" if is_inside else line
        is_inside &= "-----END" not in line


def whole(path: Path, scope: str) -> Iterator[Record]:
    """A note that is one fact, unless it is a list or too long for one."""
    with text_files.opened(path) as file:
        text = file.read(_PIECE)
    body = text.removeprefix(front := front_matter(text))
    said = _unbolded(_flat(re.sub(r"(?m)^#+ .*", "", body)))
    if (
        front
        and 0 < len(said) <= MAX_FACT_CHARS
        and not re.search(r"(?m)^\s*(?:[-*+•] |```)", body)
        and not text_files.is_mixed(said)
    ):
        return iter([Statement(path.name, scope, Draft(said))])
    return read(path, scope)


def _flat(text: str) -> str:
    return re.sub(r"^\[[ xX]\] ", "", " ".join(re.sub(r"<!--.*?-->|\\\n", " ", text, flags=re.DOTALL).split()))


def _unbolded(text: str) -> str:
    """Also so that the scrubber knows a label such as **Password:**."""
    return re.sub(r"(`[^`]*`)|\*\*(\w(?:[^*`]|`[^`]*`)*+)\*\*", lambda found: found[1] or found[2], text)


def _is_label(text: str) -> bool:
    """A short line in bold, which stands for a heading unless it gives an order."""
    is_bold = bool(re.fullmatch(r"(\*\*|__)[^*_.!]{1,60}\1", text))
    return is_bold and (len(text.split()) < 3 or text.rstrip("*_").endswith(":") or not _COMMANDS.search(text))


class _Reader:
    def __init__(self, path: Path, scope: str) -> None:
        self._path, self._scope = path, scope
        self._heading, self._start = "", 0

    def piece(self, start: int, text: str) -> Iterator[Record]:
        self._start = start
        yield from self._blocks(Node(_PARSER.parse(text)).children)

    def _where(self, node: Node) -> str:
        return f"{self._path.name}, line {self._start + (node.map[0] if node.map else 0) + 1:,}"

    def _blocks(self, nodes: list[Node]) -> Iterator[Record]:
        said: list[tuple[Node, str]] = []  # the last may yet be added to
        for node in nodes:
            lead = said.pop()[1] if said and said[-1][1].rstrip("*_").endswith(":") and node.type != "heading" else ""
            text = _flat(node.children[0].content) if node.type in ("paragraph", "heading") else ""
            if node.type == "paragraph" and not _is_label(text):
                first, *rest = _sentences(node.children[0].content)
                for sentence in (f"{lead} {first}".strip(), *rest):
                    is_more = said and _GOES_ON.match(sentence)
                    said.append((said[-1][0], f"{said.pop()[1]} {sentence}") if is_more else (node, sentence))
            elif node.type in ("fence", "code_block") and lead and (code := _code(node)):
                said.append((node, f"{lead} {code}"))
            else:
                yield from (record for each in said for record in self._statement(*each))
                said = []
                yield from self._block(node, text, lead)
        yield from (record for each in said for record in self._statement(*each))

    def _block(self, node: Node, text: str, lead: str) -> Iterator[Record]:
        if node.type in ("heading", "paragraph"):
            self._heading = text.strip("*_: ")
            yield from self._statement(node, lead)
        elif node.type.endswith("_list"):
            yield from self._items(node, lead)
        elif node.type == "blockquote":
            yield from self._blocks(node.children)
        elif node.type == "table":
            names, *rows = (row for part in node.children for row in part.children)
            for row in rows:
                cells = (
                    (_flat(a.children[0].content), _flat(b.children[0].content))
                    for a, b in zip(names.children, row.children, strict=False)
                )
                yield from self._statement(
                    row, "; ".join(f"{name}: {cell}".lstrip(": ") for name, cell in cells if cell)
                )
        elif node.type in ("fence", "code_block") and node.info.strip() in ("sh", "bash", "shell") and _code(node):
            yield from self._statement(node, f"{self._heading or 'Commands'}: {_code(node)}")
        elif node.type != "hr" and _flat(node.content):
            yield Trouble(
                self._where(node), f"{lead[:60]} A block of code or HTML is no statement.".strip(), damaged=False
            )

    def _items(self, node: Node, lead: str) -> Iterator[Record]:
        """A lead such as "Never do these:" is part of each. A mere "Rules:" is not."""
        lead = "" if _MERE_LABEL.fullmatch(lead) else lead
        for item in node.children:
            parts = [
                _flat(each.children[0].content) if each.type == "paragraph" else _code(each) for each in item.children
            ]
            text = " ".join(filter(None, parts))
            others = [
                each for each, part in zip(item.children, parts, strict=True) if not part and each.type != "paragraph"
            ]
            introduces = (
                text.rstrip("*_").endswith(":") or _is_label(text) or re.search(r"(?i)\b(?:following|these)\b", text)
            )
            is_label = bool(others and introduces)
            if text and not is_label and not self._is_index_line(text):
                yield from self._statement(item, f"{lead} {text}".strip())
            for each in others:
                yield from self._block(each, "", f"{lead} {text.strip('*_:. ')}:".strip() if is_label else lead)

    def _is_index_line(self, text: str) -> bool:
        """Claude Code's MEMORY.md only points to the files beside it."""
        return self._path.name == "MEMORY.md" and bool(re.match(r"\[[^\]]*\]\([^)/]+\.md\)", text))

    def _statement(self, node: Node, text: str) -> Iterator[Record]:
        if text_files.is_mixed(text):
            yield Trouble(self._where(node), text_files.MIXED)
        elif re.fullmatch(r"(?:@\S+ ?)+", text):
            yield Trouble(self._where(node), "It includes another file. Import that one too.", damaged=False)
        elif re.search(r"\w", text):
            text = f"{self._heading}: {text}" if node.type == "list_item" and self._is_forbidden(text) else text
            under = f"It stood under “{self._heading[:100]}”." if self._heading else ""
            yield Statement(self._where(node), self._scope, Draft(_unbolded(text)), under)

    def _is_forbidden(self, item: str) -> bool:
        """Without its heading it would say the opposite."""
        forbids = _FORBIDS.search(self._heading) and not _BOTH_WAYS.search(self._heading)
        return bool(forbids) and not re.match(r"(?i)\W*(?:never|don['’]?t|do not|avoid|no)\b", item)


def _sentences(paragraph: str) -> list[str]:
    """Never cut inside a code span. A line that begins with an order is one by itself."""
    found: list[str] = []
    for line in map(_flat, _ORDER_ON_A_LINE.split(re.sub(r"(?s)<!--.*?-->", " ", paragraph))):
        for number, piece in enumerate(_SENTENCE_END.split(line)):
            goes_on = found and (found[-1].count("`") % 2 or (number and _ABBREVIATION.search(found[-1][-10:])))
            found.append(f"{found.pop()} {piece}" if goes_on else piece)
    return found


def _code(node: Node) -> str:
    lines = (
        [each for each in map(_flat, node.content.split("\n")) if each] if node.type in ("fence", "code_block") else []
    )
    return "; ".join(f"`{each}`" for each in lines) if len(lines) <= _MAX_CODE_LINES else ""
