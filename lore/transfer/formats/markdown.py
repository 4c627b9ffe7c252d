"""Markdown files as records. lore/instructions/ does the reading."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from lore.base import second_process, text_files
from lore.base.front_matter import leading_block
from lore.core.model.facts import FactDraft
from lore.core.model.ops import MAX_FACT_CHARS
from lore.instructions.flatten_blocks import flatten
from lore.instructions.imported_facts import FileLink
from lore.instructions.parse_markdown import PIECE_CHARS
from lore.instructions.read_statements import FileStatement, LeftOutLines, stream_statements
from lore.publishing import fact_line
from lore.transfer.formats.records import ImportProblem, Record, Statement

_READ_AHEAD_BYTES = 1 << 20  # of a file that a second process parses, while the first stores
_HAS_LIST_OR_CODE = re.compile(r"(?m)^\s*(?:[-*+•] |```)")


def read(
    path: Path, scope: str = "", *, name: str = "", outer_globs: Sequence[str] = (), link: FileLink | None = None
) -> Iterator[Record]:
    """Yield the statements of a file. An instruction file has a `name` from the top of its checkout."""
    name = name or path.name
    parse = partial(_parse, path, name, outer_globs)
    is_worth_a_process = path.stat().st_size >= _READ_AHEAD_BYTES and os.cpu_count() != 1
    for found in second_process.computed_ahead(parse) if is_worth_a_process else parse():
        where = f"{name}, line {found.first_line:,}"
        if isinstance(found, LeftOutLines):
            yield ImportProblem(where, found.why, found.damaged)
            continue
        if found.is_published:
            wording = fact_line.parse_item(found.text, found.paths)
            found = found._replace(text=wording.text, paths=wording.paths)
        if len(found.text) > MAX_FACT_CHARS:
            yield ImportProblem(where, "It is too long for a fact, and is kept as a belief.", damaged=False)
        draft = FactDraft(found.text, paths=found.paths or None)
        yield Statement(where, scope, draft, link=link, may_be_rule=True)


def _parse(path: Path, name: str, outer_globs: Sequence[str]) -> Iterator[FileStatement | LeftOutLines]:
    with text_files.open_text(path) as file:
        yield from stream_statements(file, name, outer_globs)


def read_note(path: Path, scope: str) -> Iterator[Record]:
    """Yield a note with front matter as one fact, unless it is a list or too long for one."""
    with text_files.open_text(path) as file:
        text = file.read(PIECE_CHARS)
    header = leading_block(text)
    body = text.removeprefix(header)
    fact = flatten(re.sub(r"(?m)^#+ .*", "", body))
    is_one_fact = 0 < len(fact) <= MAX_FACT_CHARS and not _HAS_LIST_OR_CODE.search(body)
    if header and is_one_fact and not text_files.has_undecoded_bytes(fact):
        yield Statement(path.name, scope, FactDraft(fact))
    else:
        yield from read(path, scope)
