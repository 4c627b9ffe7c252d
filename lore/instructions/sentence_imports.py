"""Recognising the facts that an earlier lore imported from a file, one for each sentence or list item.

Such a fact lacks the heading that it stood under, but its proposal names it. So a statement says the fact only if it
has the same sentences under the same heading, and no lead of which the fact knows nothing.
"""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lore.core.caps_and_overflow import CapGroup
from lore.core.model import op_classes
from lore.core.model.ops import Propose
from lore.core.store import facts_query, log
from lore.instructions.imported_facts import link_of
from lore.instructions.read_statements import FileStatement

_HEADING_IN_WHY = re.compile(r"It stood under “(.*)”\.")
_PART_NUMBER = re.compile(r"\(part \d+ of \d+\) ")
_LINK_TO_ITS_OWN_TEXT = re.compile(r"\[([^\[\]]+)\]\(\1\)")
_ITEM_START = re.compile(r"• |(?:^|(?<= ))\d+\) ")
_CLAUSE_END = re.compile(rf"(?<=[.!?:]) |(?<=[.!?]\)) | \[|\](?= |$|\])|¶|{_ITEM_START.pattern}")


class SentenceImport(NamedTuple):
    text: str
    file_name: str  # without its folder
    heading: str
    clauses: list[str]


def find(db: sqlite3.Connection, scopes: Sequence[str]) -> list[SentenceImport]:
    """Return such imports among the facts and the waiting proposals of these scopes."""
    group = CapGroup("", op_classes.MEMORY, list(scopes), None)
    bodies: list[object] = [proposal for _, proposal in facts_query.open_proposals(db, group, 0)]
    for fact in facts_query.in_group(db, group):
        bodies += [op.body for op in log.of_item(db, fact.item, "applied")]
    found = []
    for body in bodies:
        if not isinstance(body, Propose) or not body.value:
            continue
        link = link_of(body.origin, body.why)
        if link and not link.is_exact:
            heading = _HEADING_IN_WHY.search(body.why)
            text = body.value.text
            found.append(SentenceImport(text, link.name, _letters(heading[1] if heading else ""), _clauses(text)))
    return found


def said_by(statement: FileStatement, imports: Sequence[SentenceImport]) -> Iterator[str]:
    """Yield the texts of those imports that are a part of the statement."""
    if not imports or statement.is_published:
        return
    for heading, passage in _passages(statement):
        clauses = {heading, *_clauses(passage)}
        lead_clauses = _clauses(_lead(passage))
        for fact in imports:
            is_under_same_heading = heading in ("", fact.heading) or fact.heading in lead_clauses
            knows_lead = not lead_clauses or lead_clauses[-1] in (fact.heading, *fact.clauses)
            is_in_lead = set(lead_clauses).issuperset(fact.clauses)
            is_part = bool(fact.clauses) and clauses.issuperset(fact.clauses)
            if is_part and is_under_same_heading and (knows_lead or is_in_lead):
                yield fact.text


def _passages(statement: FileStatement) -> Iterator[tuple[str, str]]:
    """Yield each passage of a statement, with its innermost heading."""
    body = _PART_NUMBER.sub("", statement.text.removeprefix(statement.headings))
    for number, section in enumerate(body.split("§ ")):
        headings = statement.headings
        if number:  # it begins with headings of its own
            headings = section.partition(": ")[0]
        for passage in section.split("¶"):
            yield _letters(headings.rpartition(" > ")[2]), passage


def _lead(passage: str) -> str:
    """Return the text before a passage's list, if it introduces that with a colon."""
    before = _ITEM_START.split(passage, maxsplit=1)[0]
    if before != passage and before.rstrip("*_ ").endswith((":", "：")):
        return before
    return ""


def _clauses(text: str) -> list[str]:
    text = _LINK_TO_ITS_OWN_TEXT.sub(r"\1", text)
    return list(filter(None, map(_letters, _CLAUSE_END.split(text))))


def _letters(text: str) -> str:
    """Return a text without the marks in which the two ways of reading differ."""
    return re.sub(r"[\s*_`.:;,\[\]]+", "", text)
