"""Putting Markdown's blocks on one line, as a fact is, so that their structure can still be seen."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from lore.base import text_files
from lore.instructions.parse_markdown import Piece

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

BULLET = "• "
_SHELLS = ("sh", "bash", "shell", "zsh", "console", "fish", "powershell", "pwsh", "cmd", "bat", "shell-session")
_PLAIN_TEXTS = ("", "text", "txt", "plain", "plaintext", "markdown", "md", "gitcommit")
_MAX_CODE_LINES = 8  # of code that is not a list of commands
_MAX_CODE_CHARS = 600
_MAX_TEXT_CHARS = 1200  # of plain text in a block of code, such as a template or a checklist
_CODE_OR_BOLD = re.compile(r"(`[^`]*`)|(?<![/*])\*\*(?![\s/*.])((?:[^*`]|`[^`]*`|\*(?!\*))++)\*\*(?![/*])")
_CODE_OR_COMMENT = re.compile(r"(`[^`]*`)|<!--(?:(?!<!--|-->).)*+-->|\\\n", re.DOTALL)
_CODE_OR_SELF_LINK = re.compile(r"`[^`]*`|(?<!!)\[(`?([^\s\[\]`]++)`?)\]\((?:\./)?\2\)")
_SCRIPT_SYNTAX = re.compile(r"(?m)<<|[{(|]$|&&$|^[ \t]*(?:fi|done|esac)\b")
_COMMAND_OR_COMMENT = re.compile(r"#.*|(?:[$>] )?(?:\w+=\S*|[a-z./~$][^\s:(]*(?::\S+)?)(?:\s.*)?")
_NOTE_ON_A_LINE = re.compile(r"(?!(?:It|This|That|They|Otherwise|But|Then)\b)\w.*[^,:;：，、]")
_ONLY_INCLUDES = re.compile(r"(?:@\S*[./]\S* ?)++")


class Part(NamedTuple):
    """A text that is never cut, such as a paragraph, or a list item with all that is nested in it."""

    text: str
    first_line: int
    last_line: int


class Block(NamedTuple):
    kind: str  # paragraph, list, steps, table, code, or pointer for code that is left out
    parts: list[Part]
    header: str = ""  # a table's, which each of its rows needs


class LeftOutLines(NamedTuple):
    first_line: int
    why: str
    damaged: bool = False


class Flattener:
    """What turns the nodes of one piece of a file into blocks. `left_out` gains what they lack."""

    def __init__(self, file_name: str, piece: Piece, left_out: list[LeftOutLines]) -> None:
        self._file_name = file_name
        self._piece = piece
        self._left_out = left_out

    def part(self, node: Node, text: str) -> Part:
        start, end = node.map or (0, 1)
        while end > start + 1 and not self._piece.lines[end - 1].strip():
            end -= 1
        return Part(text, self._piece.lines_before + start + 1, self._piece.lines_before + end)

    def block(self, node: Node) -> Block:
        """Return a node as a block, which has no parts if nothing of it can be kept."""
        block = self._unchecked_block(node)
        parts = []
        for part in block.parts:
            if text_files.has_undecoded_bytes(part.text):
                self._left_out.append(LeftOutLines(part.first_line, text_files.MIXED_ENCODINGS, damaged=True))
            elif re.search(r"\w", part.text):
                parts.append(part)
        return block._replace(parts=parts)

    def _unchecked_block(self, node: Node) -> Block:
        if node.type in ("paragraph", "heading"):
            return self._paragraph(node, text_of(node))
        if node.type.endswith("_list"):
            return self._list(node)
        if node.type == "table":
            return self._table(node)
        if node.type in ("fence", "code_block"):
            return self._code(node)
        if node.type == "blockquote":
            return self._paragraph(node, self._contents(node))
        if node.type == "tag_line":
            return self._paragraph(node, f"<{node.content}>")
        return self._html(node)

    def _paragraph(self, node: Node, text: str) -> Block:
        if _ONLY_INCLUDES.fullmatch(text):  # those files are read by themselves
            text = ""
        return Block("paragraph", [self.part(node, text)])

    def lines_as_list(self, paragraph: Node) -> Block | None:
        """Return a paragraph as a list, if it is a note on each line as in a plain text file."""
        lines = [line.strip() for line in paragraph.children[0].content.split("\n")]
        if len(lines) < 2 or not all(map(_NOTE_ON_A_LINE.fullmatch, lines)):
            return None
        if any(line[0].islower() or text_files.has_undecoded_bytes(line) for line in lines):
            return None
        first_line = self.part(paragraph, "").first_line
        return Block("list", [Part(BULLET + flatten(line), at, at) for at, line in enumerate(lines, first_line)])

    def _html(self, node: Node) -> Block:
        text = flatten(node.content)
        summary = re.search(r"<summary>(.{1,300}?)</summary>", text)
        if summary:
            text = re.sub(r"</?(?:details|summary|b|strong)>", "", text.replace("</summary>", ":")).strip()
        if text.startswith("<"):
            self._leave_out(node, "A block of HTML is no statement.")
            text = ""
        return self._paragraph(node, text)

    def _list(self, node: Node) -> Block:
        is_ordered = node.type == "ordered_list"
        parts = []
        for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
            text = self._contents(item)
            if re.search(r"\w", text) and not self._is_index_line(text):
                marker = f"{number}) " if is_ordered else BULLET
                parts.append(self.part(item, marker + text))
        return Block("steps" if is_ordered else "list", parts)

    def _is_index_line(self, text: str) -> bool:
        """Return whether it is a line of Claude Code's MEMORY.md, which only points to the files beside it."""
        return self._file_name == "MEMORY.md" and bool(re.match(r"\[[^\]]*\]\([^)/]+\.md\)", text))

    def _contents(self, node: Node) -> str:
        """Return all that is in a list item or a quotation. A list in there stands in brackets."""
        texts = []
        for child in node.children:
            block = self.block(child)
            text = " ".join(part.text for part in block.parts)
            if text and block.kind in ("list", "steps", "table"):
                text = f"[{block.header}{text.removeprefix(BULLET)}]"
            texts.append(text)
        return " ".join(filter(None, texts))

    def _table(self, table: Node) -> Block:
        header, *rows = [row for head_or_body in table.children for row in head_or_body.children]
        parts = [self.part(row, BULLET + _row_text(row)) for row in rows]
        return Block("table", parts, f"({_row_text(header)}) ")

    def _code(self, node: Node) -> Block:
        code = re.sub(r"\\\n[ \t]*", " ", node.content)
        lines = [line.rstrip() for line in code.split("\n") if line.strip()]
        language = node.info.strip().partition(" ")[0].lower()
        is_indented = len(set(_indents(lines))) > 1
        is_flat = not is_indented and not _SCRIPT_SYNTAX.search(code) and "──" not in code
        commands = _join_quoted_lines(code)
        if is_flat and _are_commands(commands, language):
            return Block("code", [self.part(node, text) for text in _commands(commands)])
        is_text = language in (*_SHELLS, *_PLAIN_TEXTS)  # where an empty line matters, as in a commit message
        kept_lines = code.strip().split("\n") if is_text else lines
        text = " ".join(" ⏎ ".join(kept_lines).split())
        fits = len(lines) <= _MAX_CODE_LINES and len(text) <= _MAX_CODE_CHARS
        if is_text and is_flat:
            fits = len(text) <= _MAX_TEXT_CHARS
        if fits and not _needs_indents(lines, code):
            return Block("code", [self.part(node, _code_span(text))])
        self._leave_out(node, "A long block of code does not fit on a fact's one line.")
        return Block("pointer", [self.part(node, f"(see the code in {self._file_name})")])

    def _leave_out(self, node: Node, why: str) -> None:
        self._left_out.append(LeftOutLines(self.part(node, "").first_line, why))


def _indents(lines: list[str]) -> list[int]:
    return [len(line) - len(line.lstrip()) for line in lines]


def _needs_indents(lines: list[str], code: str) -> bool:
    """Return whether code could be misread without its indents: it has no braces, and steps back out of one."""
    indents = _indents(lines)
    return "{" not in code and indents != sorted(indents)


def _join_quoted_lines(code: str) -> list[str]:
    """Return the lines of some commands. A quoted text of several lines stays on its command's."""
    groups: list[list[str]] = []
    is_in_quotes = False
    for line in map(str.strip, code.split("\n")):
        if is_in_quotes:
            groups[-1].append(line)
            quotes = line.count('"')
        else:
            groups.append([line])
            quotes = f" {line}".partition(" #")[0].count('"')
        if quotes % 2:
            is_in_quotes = not is_in_quotes
    if is_in_quotes:  # it was no quoted text after all
        groups += [[line] for line in groups.pop()]
    return [" ⏎ ".join(group) for group in groups]


def _are_commands(lines: list[str], language: str) -> bool:
    """Return whether each line stands by itself, unlike those of a template."""
    if language:
        return language in _SHELLS
    return all(_COMMAND_OR_COMMENT.fullmatch(line) for line in lines if line)


def _commands(lines: list[str]) -> list[str]:
    """Return each run of commands as one text, after the comment that stands above it."""
    runs: list[tuple[list[str], list[str]]] = [([], [])]
    for line in lines:
        is_comment = line.startswith("#") and not line.startswith("#!")
        if (is_comment or not line) and runs[-1][1]:
            runs.append(([], []))
        comments, commands = runs[-1]
        if is_comment:
            comments.append(line.strip("#: "))
        elif line:
            commands.append(_code_span(" ".join(line.split())))
    texts = []
    for comments, commands in runs:
        halves = [" ".join(filter(None, comments)), ", ".join(commands)]
        texts.append(": ".join(filter(None, halves)))
    texts = [text for text in texts if text]
    return [f"{text};" for text in texts[:-1]] + texts[-1:]


def _code_span(code: str) -> str:
    if "`" in code:
        return f"`` {code} ``"
    return f"`{code}`"


def _row_text(row: Node) -> str:
    return " | ".join(text_of(cell) for cell in row.children)


def text_of(node: Node) -> str:
    """Return the text of a paragraph, a heading or a table's cell."""
    return flatten(node.children[0].content)


def flatten(text: str) -> str:
    """Return text on one line, without comments, hard line breaks, a task's checkbox or the marks of bold.

    Those marks also keep the scrubber from knowing a label such as **Password:**. A link to its own text becomes that.
    """
    if "<!--" in text or "\\\n" in text:
        text = _CODE_OR_COMMENT.sub(lambda match: match[1] or " ", text)
    text = " ".join(text.split())
    if "[" in text:
        text = re.sub(r"^\[[ xX]\] ", "", text)
        text = _CODE_OR_SELF_LINK.sub(lambda match: match[1] or match[0], text)
    if "**" in text:
        text = _CODE_OR_BOLD.sub(lambda match: match[1] or match[2], text)
    return text
