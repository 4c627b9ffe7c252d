"""A scope's facts as a text file for a person to edit: writing that file, and reading it back."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from lore.base.text import clean, short_id
from lore.core.model.facts import StoredFact
from lore.core.model.guards import describe
from lore.core.model.ops import ItemId
from lore.errors import InvalidValue
from lore.memory import render_facts, render_labels
from lore.memory.edit_facts import FactListing

_INSTRUCTIONS = (
    "Reword a line to change a fact. It keeps its labels, paths and guards.",
    "Delete a line to remove a fact. To add one, write a line with no [id].",
    "An indented line continues the fact above it. The order does not matter.",
    'Lines that begin with "# " are ignored. To cancel, empty the file.',
)
_COMMENT = re.compile(r"#+(\s|\[|$)")  # "#123 is the tracking ticket" is a fact
_ID = re.compile(r"\[([0-9a-f]{8,64})\]")


class Entry(NamedTuple):
    """A fact as the file has it."""

    id: str  # empty for a new fact
    text: str
    line_numbers: list[int]  # counted from 1

    @property
    def place(self) -> str:
        return f"Line {self.line_numbers[0]}"


def facts_by_id(listings: list[FactListing]) -> dict[str, StoredFact]:
    """Return the facts under their ids in the file. An id is short unless two facts would share it."""
    facts = []
    for listing in listings:
        facts += listing.facts + listing.overflow + listing.expired
    uses = Counter(short_id(fact.item.key) for fact in facts)
    by_id = {}
    for fact in facts:
        short = short_id(fact.item.key)
        by_id[short if uses[short] == 1 else fact.item.key] = fact
    return by_id


def render(title: str, listings: list[FactListing]) -> str:
    """Return the file for these listings, of which the first holds the facts for all files."""
    states: dict[ItemId, str] = {}
    for listing in listings:
        states |= {fact.item: "over the cap" for fact in listing.overflow}
        states |= {fact.item: "expired" for fact in listing.expired}
    usage = f"{listings[0].used:,} of {listings[0].space.cap or 0:,} characters"
    lines = [f"# {clean(title)}: {usage}.", "#"]
    lines += [f"# {instruction}" for instruction in _INSTRUCTIONS]
    lines.append("")
    for fact_id, fact in facts_by_id(listings).items():
        lines += _fact_lines(fact_id, fact, states.get(fact.item, ""))
    return "\n".join(lines) + "\n"


def title_of(listing: FactListing, project: str) -> str:
    title = render_facts.memory_title(listing.space.name).capitalize()
    if listing.space.name == "project":
        return f"{title} of {project}"
    return title


def _fact_lines(fact_id: str, fact: StoredFact, state: str = "") -> list[str]:
    """Return a fact's line, and below it a comment with what cannot be edited here."""
    notes = render_labels.labels(fact.value)
    notes += [describe(guard, fact.value.paths) for guard in fact.value.guards]
    if state:
        notes.append(f"not in force: {state}")
    lines = [f"[{fact_id}] {clean(fact.text)}"]
    if notes:
        lines.append(f"#          {clean(', '.join(notes))}")
    return lines


def parse(text: str, known_ids: Iterable[str]) -> list[Entry]:
    """Return the facts in an edited file. Raises for a line whose id is unknown, repeated or damaged."""
    entries: list[Entry] = []
    may_continue = False
    for number, raw_line in enumerate(_lines(text), 1):
        line = clean(raw_line)
        is_indented = raw_line[:1].isspace()
        id_match = _ID.match(line)
        if not line:
            may_continue = False
        elif _COMMENT.match(line):
            continue
        elif id_match:
            entries.append(Entry(id_match[1], line[id_match.end() :].strip(), [number]))
            may_continue = True
        elif is_indented and may_continue:
            above = entries.pop()
            entries.append(Entry(above.id, f"{above.text} {line}".strip(), [*above.line_numbers, number]))
        else:
            entries.append(Entry("", line, [number]))
            may_continue = True
    _check_ids(entries, set(known_ids))
    return entries


def _lines(text: str) -> list[str]:
    return re.split(r"\r*\n|\r", text)


def _check_ids(entries: list[Entry], known_ids: set[str]) -> None:
    seen = set()
    for entry in entries:
        if not entry.id:
            _refuse_damaged_id(entry, known_ids)
        elif entry.id not in known_ids:
            hint = "Restore the id, or take it away to add the line as a new fact."
            raise InvalidValue(f"{entry.place}: no fact in this scope has the id {entry.id}.", hint=hint)
        elif entry.id in seen:
            hint = "Take the id away from the line that is a new fact."
            raise InvalidValue(f"{entry.place}: the id {entry.id} is on an earlier line too.", hint=hint)
        elif not entry.text:
            hint = "To remove the fact, delete the whole line."
            raise InvalidValue(f"{entry.place}: the fact {entry.id} has no text.", hint=hint)
        _refuse_joined_lines(entry, known_ids)
        seen.add(entry.id)


def _refuse_damaged_id(entry: Entry, known_ids: set[str]) -> None:
    """Raise for an id that lost a bracket. As a new fact, the line would lose its guards and its record."""
    first_word = re.match(r"\W*(\w*)", entry.text)
    if first_word and first_word[1] in known_ids:
        raise InvalidValue(f"{entry.place}: the id is damaged.", hint=f"Begin the line with [{first_word[1]}].")


def _refuse_joined_lines(entry: Entry, known_ids: set[str]) -> None:
    """Raise for an id in the middle of a line, as an editor leaves it that fills paragraphs."""
    for fact_id in _ID.findall(entry.text):
        if fact_id in known_ids:
            hint = "Give that fact a line of its own, or take its id away."
            raise InvalidValue(f"{entry.place}: [{fact_id}] is in the middle of the line.", hint=hint)


def with_current_versions(text: str, entries: list[Entry], changed: dict[str, StoredFact | None]) -> str:
    """Return the file with these facts as they are now, at its end. The person's wording stays, as a comment."""
    lines = _lines(text.rstrip())
    for fact_id, fact in changed.items():
        lines.append("")
        if fact:
            lines.append("# This fact changed while you were editing. It now reads:")
            lines += _fact_lines(fact_id, fact)
        else:
            lines.append(f"# The fact {fact_id} was removed while you were editing.")
        entry = next((entry for entry in entries if entry.id == fact_id), None)
        if not entry:
            lines.append("# You had deleted it.")
            continue
        lines.append(f"# Your wording: {entry.text}")
        for number in entry.line_numbers:
            lines[number - 1] = f"# {lines[number - 1]}"
    return "\n".join(lines) + "\n"
