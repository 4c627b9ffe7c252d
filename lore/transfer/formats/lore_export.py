"""lore's own export (protocol/README.md, "Exports"): writing its lines, and reading them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from lore.base import text_files
from lore.core.model import conversation_pages, op_classes, ops
from lore.core.model.conversations import ProjectFilter, Thread, ThreadEntry
from lore.core.model.facts import FactDraft
from lore.core.model.ops import Guard, Op, Page, Value
from lore.core.scope import Scope
from lore.core.store.erased_and_forgotten import BlankedEntry
from lore.errors import Damaged, NewerFormat
from lore.transfer.formats import json_stream
from lore.transfer.formats.records import ExportedOp, ImportProblem, Message, Record, Statement, WithheldHistory

FORMAT = "lore-export"
VERSION = 1
_WITHHELD_PER_LINE = 20_000
MARKDOWN_TITLE = "# Facts from lore\n"
_SECTION_MARKER = re.compile(r"<!-- lore: (memory|paths|filemap) (user|(?:project|machine|agent):.+) -->")
_RULE_MARKER = " <!-- lore: "  # after a fact, before the JSON of its globs and guards


class _Rule(Struct, omit_defaults=True):
    paths: tuple[str, ...] = ()
    guards: tuple[Guard, ...] = ()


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
    blanked: list[BlankedEntry] = []
    lines: int = 0  # in the last, of all before it


def header() -> bytes:
    return _encode(_Line(FORMAT, VERSION))


def withheld_lines(withheld: WithheldHistory) -> Iterator[bytes]:
    projects = [(list(project.ids), project.folder, project.is_repository, at) for project, at in withheld.projects]
    longest = max(len(withheld.conversations), len(projects), len(withheld.keys), len(withheld.blanked))
    for start in range(0, longest, _WITHHELD_PER_LINE):
        part = slice(start, start + _WITHHELD_PER_LINE)
        line = _Line(
            forgotten=withheld.conversations[part],
            forgotten_projects=projects[part],
            forgotten_entries=withheld.keys[part],
            blanked=withheld.blanked[part],
        )
        yield _encode(line)


def _read_withheld(line: _Line) -> WithheldHistory:
    projects = [
        (ProjectFilter(ids, folder, is_repository), at) for ids, folder, is_repository, at in line.forgotten_projects
    ]
    return WithheldHistory(line.forgotten, projects, line.forgotten_entries, line.blanked)


def op_line(op: Op, tag: str) -> bytes:
    return _encode(_Line(op=op.data.decode(), tag=tag))


def conversation_lines(thread: Thread, entries: Iterable[ThreadEntry], machine: str) -> Iterator[bytes]:
    origin = thread.origin or f"{machine}-{thread.id}"
    for page in conversation_pages.split_into_pages(thread._replace(origin=origin), entries):
        yield _encode(_Line(page=page, project=thread.project, machine=thread.machine or machine))


def trailer(line_count: int) -> bytes:
    """Return the last line, by which a reader knows that none is missing."""
    return _encode(_Line(lines=line_count))


def _encode(line: _Line) -> bytes:
    return msgspec.json.encode(line) + b"\n"


def read(path: Path) -> Iterator[Record]:
    """Yield the records of an export in JSON Lines."""
    line_count = 0
    declared_count = 0
    with text_files.open_text(path) as file:
        for item in json_stream.read_lines(file):
            line_count += 1
            where = f"{path.name}, line {item.line:,}"
            if item.problem:
                yield ImportProblem(where, item.problem)
                continue
            try:
                line = msgspec.convert(item.value, _Line)
                if line.version > VERSION:
                    raise NewerFormat(f"{path} was written by a newer lore.")
                declared_count = line.lines
                yield from _records_of(where, line)
            except Damaged as error:
                yield ImportProblem(where, error.message)
            except (msgspec.ValidationError, UnicodeError) as error:
                yield ImportProblem(where, f"It is no line of an export: {error}.")
    if declared_count != line_count - 1:  # the trailer does not count itself
        yield ImportProblem(path.name, "It is cut short, or lines are missing from it.")


def _records_of(where: str, line: _Line) -> Iterator[Record]:
    if line.op:
        yield ExportedOp(where, ops.decode(line.op.encode()), line.tag)
    elif line.page:
        thread = conversation_pages.thread_of(line.page, line.project, line.machine)
        for entry in conversation_pages.entries_of(line.page):
            yield Message(where, thread, entry)
    else:
        withheld = _read_withheld(line)
        if any(withheld):
            yield withheld


def markdown_section(cls: str, scope: str, facts: Iterable[Value]) -> bytes:
    """Return one scope's facts for the Markdown export. The comment lets an import put them back where they were."""
    title = Scope(scope).project or scope
    if cls == op_classes.FILEMAP:
        title += ": file map"
    elif cls == op_classes.PATH_FACTS:
        title += ": for some files"
    items = "".join(f"- {_item_text(fact)}\n" for fact in facts)
    return f"\n## {title}\n\n<!-- lore: {cls} {scope} -->\n\n{items}".encode()


def _item_text(fact: Value) -> str:
    if not fact.paths and not fact.guards and _RULE_MARKER not in fact.statement:
        return fact.statement
    rule = msgspec.json.encode(_Rule(fact.paths, fact.guards)).decode()
    escaped = rule.replace("<", "\\u003c").replace(">", "\\u003e")  # so that no pattern opens or ends a comment
    return f"{fact.statement}{_RULE_MARKER}{escaped} -->"


def read_markdown(path: Path) -> Iterator[Record]:
    """Yield the facts of the Markdown export. A line is one fact as it stands, whatever Markdown would make of it."""
    cls = op_classes.MEMORY
    scope = ""
    with text_files.open_text(path) as file:
        for number, line in text_files.numbered_lines(file):
            where = f"{path.name}, line {number:,}"
            if line is None:
                yield ImportProblem(where, text_files.TOO_LONG)
                continue
            line = line.strip()
            marker = _SECTION_MARKER.fullmatch(line)
            if marker:
                cls, scope = marker.groups()
            elif line.startswith(("- ", "* ")):
                try:
                    yield Statement(where, scope, _parse_item(cls, line[2:]))
                except msgspec.DecodeError:
                    yield ImportProblem(where, "The comment with its paths and guards is damaged.")


def _parse_item(cls: str, text: str) -> FactDraft:
    rule = _Rule()
    if _RULE_MARKER in text:
        text, _, comment = text.rpartition(_RULE_MARKER)
        rule = msgspec.json.decode(comment.removesuffix("-->"), type=_Rule)
    if cls != op_classes.FILEMAP:
        return FactDraft(text, paths=rule.paths or None, guards=rule.guards or None)
    file_path, _, purpose = text.partition(" — ")
    return FactDraft(purpose, path=file_path or None)
