"""Parsing a command with tree-sitter, and reading words, lists and redirections from its tree."""

from __future__ import annotations

import time

from lore.guards.shell import mend_source
from lore.guards.shell.fast_tree_sitter import bash_parser
from lore.guards.shell.steps import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tree_sitter import Node

REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_SEQUENCES = ("list", "pipeline", "redirected_statement", "negated_command")
_OPERATORS = ("&&", "||", "|", "|&", "!")
_PLAIN_WORDS = ("word", "number", "extglob_pattern", "regex", "test_operator", "variable_name")
_MAX_NAME_BYTES = 100  # of a variable
_CHUNK_BYTES = 256
_MAX_READS_OF_A_CHUNK = 16  # on average. The grammar looks far ahead, again and again, in some odd commands.
_MIN_READS = 4096
_MAX_SECONDS = 2  # of processor time. For thousands of lines of pipelines, the grammar needs more than linear time.
_MAX_MENDINGS = 3  # since one misread line can hide another


class Unit:
    """A simple or a compound command, with its redirections and the operator before it."""

    def __init__(self, node: Node | None, operator: str, *, is_negated: bool) -> None:
        self.node = node
        self.operator = operator
        self.is_negated = is_negated
        self.redirects: list[Node] = []


class Syntax:
    """One text and its tree. `root` is None if the text cannot be parsed."""

    def __init__(self, text: str) -> None:
        self._here_documents: list[str] = []
        self.root = self._parse(text.encode(errors="replace") + b"\n")
        if self.root is None:
            source, self._here_documents = mend_source.without_here_documents(self._source)
            if self._here_documents:
                self.root = self._parse(source)
        for _ in range(_MAX_MENDINGS):
            if self.root is None:
                break
            source = mend_source.with_lines_ended(self._source, self.root)
            if source == self._source:
                break
            self.root = self._parse(source)

    def _parse(self, source: bytes) -> Node | None:
        self._source = source
        self._reads_left = _MIN_READS + _MAX_READS_OF_A_CHUNK * len(source) // _CHUNK_BYTES
        self._deadline = time.process_time() + _MAX_SECONDS
        root = bash_parser().parse(self._read).root_node
        return None if root.has_error or self._reads_left < 0 else root

    def input_from(self, file: str) -> str:
        """Return the text of the here-document that a file's name stands for. Any other file's is not known."""
        number = file.removeprefix(mend_source.HERE_DOCUMENT)
        if number == file or not number.isdecimal() or len(number) > _MAX_NAME_BYTES:
            return ""
        return "".join(self._here_documents[int(number) : int(number) + 1])

    def _read(self, offset: int, _point: object) -> bytes:
        self._reads_left -= 1
        if time.process_time() > self._deadline:
            self._reads_left = -1
        if self._reads_left < 0:
            return b""
        end = offset + _CHUNK_BYTES
        while end < len(self._source) and self._source[end] & 0xC0 == 0x80:  # within a character
            end += 1
        return self._source[offset:end]

    def text(self, node: Node) -> str:
        return self._between(node.start_byte, node.end_byte)

    def _between(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")

    def words(self, nodes: list[Node]) -> list[str]:
        """Return the words as the program gets them. The grammar splits some, as at a continued line."""
        words: list[list[str]] = []
        end = -1
        for node in nodes:
            if words and node.start_byte - end <= 2 and self._between(end, node.start_byte) in ("", "\\\n"):
                words[-1].append(self.word(node))
            else:
                words.append([self.word(node)])
            end = node.end_byte
        return ["".join(parts) for parts in words]

    def word(self, node: Node) -> str:
        """Return a word without its quoting, and with UNKNOWN for each expansion, before a variable's `$NAME`."""
        kind = node.type
        if kind in ("command_name", "concatenation", "translated_string"):
            return "".join(self.word(part) for part in node.children)
        if kind in _PLAIN_WORDS or not node.is_named:
            return unescape(self.text(node))
        if kind == "raw_string":
            return self.text(node)[1:-1]
        if kind == "ansi_c_string":
            return unescape(self.text(node)[2:-1], "\\'\"")
        if kind == "string":
            return self._expand(node, node.start_byte + 1, node.end_byte - 1, '$`"\\')
        return self._value_of(node)

    def _value_of(self, expansion: Node) -> str:
        if expansion.end_byte - expansion.start_byte > _MAX_NAME_BYTES:
            return UNKNOWN
        name = self.text(expansion).strip().removeprefix("$").strip("{}")
        if name == "HOME":
            return "~"
        if name in ("PWD", "(pwd)"):
            return "."
        if name.isidentifier():
            return f"{UNKNOWN}${name}"
        return UNKNOWN

    def _expand(self, node: Node, start: int, end: int, escapable: str) -> str:
        parts = []
        for child in node.named_children:
            if child.type not in ("string_content", "heredoc_content"):
                child_start = child.start_byte
                while self._source[child_start] in b" \t\n":  # which the grammar may count to an expansion
                    child_start += 1
                parts.append(unescape(self._between(start, child_start), escapable))
                parts.append(self._value_of(child))
                start = child.end_byte
        parts.append(unescape(self._between(start, end), escapable))
        return "".join(parts)

    def here_document(self, redirect: Node) -> str:
        """Return the text of a here-document."""
        parts = {child.type: child for child in redirect.children}
        if "heredoc_body" not in parts:
            return ""
        body = parts["heredoc_body"]
        if self._is_quoted(parts["heredoc_start"]):
            return self.text(body)
        return self._expand(body, body.start_byte, body.end_byte, "$`\\")

    def backquoted_commands(self, redirect: Node) -> str:
        """Return what stands between backquotes in a here-document that is expanded, each on a line."""
        parts = {child.type: child for child in redirect.children}
        if "heredoc_body" not in parts or self._is_quoted(parts["heredoc_start"]):
            return ""
        body = parts["heredoc_body"]
        contents = [child for child in body.children if child.type == "heredoc_content"]
        first_end = body.children[0].start_byte if body.child_count else body.end_byte
        text = self._between(body.start_byte, first_end) + "".join(map(self.text, contents))
        pieces = text.replace("\\\\", "").replace("\\`", "").split("`")
        return "\n".join(pieces[1:-1:2])

    def _is_quoted(self, delimiter: Node) -> bool:
        return any(quote in self.text(delimiter) for quote in "'\"\\")


def units_of(statement: Node) -> list[Unit]:
    """Return the commands of a list or a pipeline in the order of the text.

    The tree's own nesting is of no use: in `a && b 2>&1 | c` it has the redirection and the pipe apply to `a && b`.
    """
    units: list[Unit] = []
    operator = ""
    is_negated = False
    pending = [statement]
    while pending:
        node = pending.pop()
        if node.type in _SEQUENCES:
            pending += reversed(node.children)
        elif node.type == "!":
            is_negated = True
        elif node.type in _OPERATORS:
            operator = node.type
        elif node.type != "comment":
            if node.type not in REDIRECTS or operator or not units:
                units.append(Unit(None if node.type in REDIRECTS else node, operator, is_negated=is_negated))
                operator = ""
                is_negated = False
            if node.type in REDIRECTS:
                units[-1].redirects.append(node)
            if node.type == "heredoc_redirect":
                pending += reversed(_rest_of_line(node))
    return units


def _rest_of_line(here_document: Node) -> list[Node]:
    """Return the redirections, operators and commands that follow `<<EOF` on its line."""
    return [
        child
        for position, child in enumerate(here_document.children)
        if child.type == "pipeline" or here_document.field_name_for_child(position) in ("redirect", "operator", "right")
    ]


def unescape(text: str, escapable: str = "") -> str:
    """Take out each backslash that quotes one of these characters, or any character if none are given."""
    if "\\" not in text:
        return text
    parts: list[str] = []
    start = 0
    while True:
        backslash = text.find("\\", start)
        if backslash < 0:
            return "".join(parts) + text[start:]
        char = text[backslash + 1 : backslash + 2]
        parts.append(text[start:backslash])
        if char != "\n":
            parts.append(char if not escapable or char in escapable else "\\" + char)
        start = backslash + 2
