"""The lines of a checkout's instruction files: each paragraph, list item, table row or command, with what governs it.

An import's statement can hold a whole list. A card and the audit have to point at one line of it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from lore.base.secrets.scrub import scrub
from lore.base.text import clean, comparison_key, digest
from lore.errors import BadFile
from lore.instructions import find_files
from lore.instructions.file_limits import MAIN_FILES
from lore.instructions.find_files import InstructionFile
from lore.instructions.flatten_blocks import flatten
from lore.instructions.group_blocks import ends_in_colon, last_sentence
from lore.instructions.read_statements import FileStatement, read_statements

_MAX_LINE_CHARS = 2000
_MAX_LEAD_CHARS = 150
_TOP_FILES = (*MAIN_FILES, ".cursorrules", ".claude/CLAUDE.md", ".github/copilot-instructions.md")
_RULE_FOLDERS = (".claude/rules", ".cursor/rules", ".github/instructions")
_SHELLS = ("", "sh", "bash", "shell", "zsh", "console")
_BULLET = re.compile(r"(?:[-*+]|\d+[.)])\s+")
_FENCE = re.compile(r"(`{3,}|~{3,})\s*([^\s`]*)[^`]*")
_COMMAND = re.compile(r"(?:\$ )?(?:[a-z.][\w./-]*(?: |$)|[A-Z_]+=)")  # unlike a comment, a tree or most output
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|\Z)")


class FileLine(NamedTuple):
    file: str  # from the checkout's top
    number: int  # from 1, where it begins
    text: str  # on one line, cleaned and scrubbed
    headings: str  # such as "Style > Go:"
    lead: str  # the sentence or the item that it stands under, such as "Never:"
    paths: tuple[str, ...]  # its file's globs
    is_command: bool = False  # it is in a block of shell code

    @property
    def place(self) -> str:
        return f"{self.file}:{self.number}"

    @property
    def context(self) -> str:
        """All that governs it."""
        return f"{self.headings} {self.lead}".strip()

    @property
    def full_text(self) -> str:
        return f"{self.context} {self.text}".strip()

    @property
    def key(self) -> str:
        """What a link names it by. It lasts while the line moves, and holds none of its text."""
        return digest("file line", comparison_key(self.text))

    @property
    def is_private(self) -> bool:
        """Whether its file is one person's own, as CLAUDE.local.md is."""
        return self.file.lower().endswith(".local.md")


def read_lines(files: Iterable[InstructionFile], max_chars: int) -> list[FileLine]:
    """Return the lines in the first `max_chars` of some files. A file that cannot be read has none."""
    lines: list[FileLine] = []
    for file in files:
        try:
            text = find_files.read_text(file.path)[:max_chars]
        except (BadFile, OSError):
            continue
        lines += lines_of(file, text)
        max_chars -= len(text)
        if max_chars <= 0:
            break
    return lines


def instruction_files(top: Path) -> find_files.FoundFiles:
    """Find a repository's files. Any other folder may be a whole home, so only its own are looked for."""
    if os.path.lexists(top / ".git"):
        return find_files.find_files(top)
    paths = [top / name for name in _TOP_FILES if os.path.isfile(top / name)]
    for folder in _RULE_FOLDERS:
        paths += [file.path for file in find_files.find_files(top, top / folder).files if not file.included_by]
    return find_files.with_includes(top, paths)


def lines_of(file: InstructionFile, text: str) -> Iterator[FileLine]:
    """Yield the lines that the statements of a file's text are made of."""
    statement_at: dict[int, FileStatement] = {}
    for statement in read_statements(text, file.name, file.outer_globs):
        statement_at.update(dict.fromkeys(range(statement.first_line, statement.last_line + 1), statement))
    above: list[_Item] = []
    for item in _items(text):
        above = _leads_of(item, above)
        governing = statement_at.get(item.number)
        if governing and re.search(r"\w", item.text) and len(item.text) <= _MAX_LINE_CHARS:
            lead = " ".join(last_sentence(outer.text)[-_MAX_LEAD_CHARS:] for outer in above)
            yield FileLine(
                file=file.name,
                number=item.number,
                text=scrub(clean(item.text)),
                headings=scrub(clean(governing.headings)),
                lead=scrub(clean(lead)),
                paths=governing.paths,
                is_command=item.kind == "command",
            )
        is_table_header = item.kind == "row" and not any(outer.kind == "row" for outer in above)
        if item.text and (item.kind in ("paragraph", "bullet") or is_table_header):
            above.append(item)


class _Item(NamedTuple):
    kind: str  # heading, paragraph, bullet, row or command
    indent: int
    number: int
    last_number: int
    text: str


def _leads_of(item: _Item, above: list[_Item]) -> list[_Item]:
    """Return those of the items above it that it stands under."""
    if item.kind == "heading":
        return []
    leads = []
    for outer in above:
        if outer.kind == "bullet":
            is_under = item.indent > outer.indent
        elif outer.kind == "row":
            is_under = item.kind == "row"
        elif item.kind == "paragraph":
            is_under = item.indent > outer.indent or (outer is above[-1] and ends_in_colon(outer.text))
        else:
            is_under = ends_in_colon(outer.text) or not outer.text.endswith(".")
        if is_under:
            leads.append(outer)
    return leads[-3:]


def _items(text: str) -> Iterator[_Item]:
    """Yield a text's items, each with its wrapped lines joined. Of code, only shell commands are items."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    items: list[_Item] = []
    open_fence = None
    for number, line in enumerate(text.split("\n"), 1):
        indent = len(line) - len(line.lstrip())
        content = line.strip().lstrip("> ")
        fence = _FENCE.fullmatch(content)
        bullet = _BULLET.match(content)
        if open_fence:
            if fence and not fence[2] and fence[1].startswith(open_fence[1]):
                open_fence = None
            elif open_fence[2].lower() in _SHELLS and _COMMAND.match(content):
                items.append(_Item("command", indent, number, number, content))
        elif fence:
            open_fence = fence
        elif re.match(r"#{1,6} ", content):
            items.append(_Item("heading", indent, number, number, ""))
        elif bullet:
            items.append(_Item("bullet", indent, number, number, content[bullet.end() :]))
        elif content.startswith("|"):
            items.append(_Item("row", indent, number, number, content.strip("| ")))
        elif content and items and _goes_on(items[-1], number):
            items[-1] = items[-1]._replace(last_number=number, text=f"{items[-1].text} {content}")
        elif content:
            items.append(_Item("paragraph", indent, number, number, content))
    for item in items:
        yield item._replace(text=flatten(item.text[: _MAX_LINE_CHARS + 1000]))


def _goes_on(item: _Item, number: int) -> bool:
    is_open = item.kind in ("paragraph", "bullet") and len(item.text) <= _MAX_LINE_CHARS
    return is_open and item.last_number == number - 1
