"""lore's own export (protocol/README.md, "Exports"): writing its lines, and reading them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from lore.base import text_files
from lore.core.model import conversation_pages, ops
from lore.core.model.conversations import Entry, Project, Thread
from lore.core.model.facts import Draft
from lore.core.model.ops import Op, Page
from lore.core.store.erased_and_forgotten import Blanked
from lore.errors import Damaged, NewerFormat
from lore.transfer.formats import json_stream
from lore.transfer.formats.records import Logged, Message, Record, Statement, Trouble, Withheld

FORMAT, VERSION = "lore-export", 1
_PER_LINE = 20_000
TITLE = "# Facts from lore\n"
_SECTION = r"<!-- lore: (memory|filemap) (user|(?:project|machine|agent):.+) -->"


class _Line(Struct, omit_defaults=True):
    format: str = ""
    version: int = 0
    op: str = ""
    tag: str = ""
    page: Page | None = None
    project: str = ""
    machine: str = ""
    forgotten: list[tuple[str, str]] = []
    forgotten_projects: list[tuple[list[str], str, bool, int]] = []
    forgotten_entries: list[Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]] = []
    blanked: list[Blanked] = []
    lines: int = 0  # in the last, of all before it


def header() -> bytes:
    return _encoded(_Line(FORMAT, VERSION))


def withheld_lines(withheld: Withheld) -> Iterator[bytes]:
    projects = [(list(project.ids), project.folder, project.is_repository, at) for project, at in withheld.projects]
    longest = max(len(withheld.conversations), len(projects), len(withheld.keys), len(withheld.blanked))
    for start in range(0, longest, _PER_LINE):
        part = slice(start, start + _PER_LINE)
        line = _Line(
            forgotten=withheld.conversations[part],
            forgotten_projects=projects[part],
            forgotten_entries=withheld.keys[part],
            blanked=withheld.blanked[part],
        )
        yield _encoded(line)


def _withheld(line: _Line) -> Withheld:
    projects = [(Project(ids, folder, is_repository), at) for ids, folder, is_repository, at in line.forgotten_projects]
    return Withheld(line.forgotten, projects, line.forgotten_entries, line.blanked)


def op_line(op: Op, tag: str) -> bytes:
    return _encoded(_Line(op=op.data.decode(), tag=tag))


def conversation_lines(thread: Thread, entries: Iterable[Entry], machine: str) -> Iterator[bytes]:
    for page in conversation_pages.pages(thread._replace(origin=thread.origin or f"{machine}-{thread.id}"), entries):
        yield _encoded(_Line(page=page, project=thread.project, machine=thread.machine or machine))


def trailer(lines: int) -> bytes:
    return _encoded(_Line(lines=lines))


def _encoded(line: _Line) -> bytes:
    return msgspec.json.encode(line) + b"\n"


def read(path: Path) -> Iterator[Record]:
    count, told = -1, 0
    with text_files.opened(path) as file:
        for count, found in enumerate(json_stream.lines(file)):  # noqa: B007
            where = f"{path.name}, line {found.line:,}"
            try:
                if found.problem:
                    raise Damaged(found.problem)
                line = msgspec.convert(found.value, _Line)
                if line.version > VERSION:
                    raise NewerFormat(f"{path} was written by a newer lore.")
                told = line.lines
                if line.op:
                    yield Logged(where, ops.decode(line.op.encode()), line.tag)
                elif line.page:
                    thread = conversation_pages.thread(line.page, line.project, line.machine)
                    yield from (Message(where, thread, each) for each in conversation_pages.entries(line.page))
                elif any(withheld := _withheld(line)):
                    yield withheld
            except (Damaged, msgspec.ValidationError, UnicodeError) as error:
                yield Trouble(where, getattr(error, "message", f"It is no line of an export: {error}."))
    if told != count:
        yield Trouble(path.name, "It is cut short, or lines are missing from it.")


def section(cls: str, scope: str, facts: Iterable[str]) -> bytes:
    """Of the Markdown export. The comment lets an import put them back where they were."""
    title = scope.removeprefix("project:") + (": file map" if cls == "filemap" else "")
    return (f"\n## {title}\n\n<!-- lore: {cls} {scope} -->\n\n" + "".join(f"- {each}\n" for each in facts)).encode()


def read_markdown(path: Path) -> Iterator[Record]:
    """A line is one fact as it stands, whatever Markdown would make of it."""
    cls, scope = "memory", ""
    with text_files.opened(path) as file:
        for number, line in text_files.lines(file):
            where = f"{path.name}, line {number:,}"
            if line is None:
                yield Trouble(where, text_files.TOO_LONG)
            elif marked := re.fullmatch(_SECTION, line := line.strip()):
                cls, scope = marked.groups()
            elif line.startswith(("- ", "* ")):
                file_path, _, text = line[2:].partition(" — ") if cls == "filemap" else ("", "", line[2:])
                yield Statement(where, scope, Draft(text, path=file_path or None))
