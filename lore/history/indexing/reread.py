"""Bringing a thread that earlier readers stored in line with today's. Pure: the indexer reads and writes."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from lore.base.secrets.value_kinds import MARKER
from lore.core.model.conversations import MAX_ENTRY_CHARS, ThreadEntry
from lore.history.indexing.what_is_kept import TextCleaner


def reattribute(
    stored: list[ThreadEntry], split_prompt: Callable[[str], list[ThreadEntry]], cleaner: TextCleaner
) -> list[ThreadEntry]:
    """Return the entries with each prompt's text in the role of its author, as far as the text itself tells."""
    result = []
    for pieces in _messages(stored):
        first = pieces[0]
        if first.role != "user":
            result += pieces
            continue
        text = "\n".join(piece.text for piece in pieces)
        parts = [part for part in split_prompt(text) if part.text]
        if not parts:
            # This may be the only copy, so it stays searchable.
            result += [piece._replace(role="tool") for piece in pieces]
        elif len(parts) == 1 and parts[0].text == text:
            result += [piece._replace(role=parts[0].role) for piece in pieces]
        else:
            result += _in_place_of(pieces, parts, cleaner)
    return result


def _messages(stored: list[ThreadEntry]) -> Iterator[list[ThreadEntry]]:
    """Group the pieces into which a long text was cut."""
    pieces: list[ThreadEntry] = []
    for entry in stored:
        if pieces and not _continues(entry, pieces[-1]):
            yield pieces
            pieces = []
        pieces.append(entry)
    if pieces:
        yield pieces


def _continues(entry: ThreadEntry, previous: ThreadEntry) -> bool:
    """Return whether an entry is the next piece of the same long text."""
    is_long = len(previous.text) > MAX_ENTRY_CHARS // 3
    return is_long and (entry.role, entry.at) == (previous.role, previous.at)


def _in_place_of(pieces: list[ThreadEntry], parts: list[ThreadEntry], cleaner: TextCleaner) -> Iterator[ThreadEntry]:
    """Yield the parts under the keys of the pieces, which evidence may cite. A further part gets a new key."""
    texts = []
    for part in parts:
        texts += [(part.role, text) for text in cleaner.clean_and_split(part.role, part.text)]
    for number, (role, text) in enumerate(texts):
        key = pieces[0].key ^ number
        if number < len(pieces):
            key = pieces[number].key
        yield pieces[0]._replace(role=role, text=text, key=key)


def merge(stored: list[ThreadEntry], parsed: list[ThreadEntry], *, is_whole: bool) -> list[ThreadEntry]:
    """Return the stored entries with those that were newly `parsed` in their places.

    Only prompts change. One that was not found again is dropped if the transcript `is_whole`, since then it was never
    the person's. Anything else that was not found again stays.
    """
    places = _places(stored, parsed)
    unmatched = set(range(len(stored))) - set(places.values())
    result: list[ThreadEntry] = []
    next_place = 0

    def keep_until(end: int) -> None:
        nonlocal next_place
        for place in range(next_place, end):
            if place in unmatched and not (is_whole and stored[place].role == "user"):
                result.append(stored[place])
        next_place = max(next_place, end)

    for entry in parsed:
        if entry.key in places:
            keep_until(places[entry.key] + 1)
            result.append(_updated(stored[places[entry.key]], entry))
            continue
        while next_place in unmatched and stored[next_place].at <= entry.at:
            keep_until(next_place + 1)
        result.append(entry)
    keep_until(len(stored))
    return result


def _places(stored: list[ThreadEntry], parsed: list[ThreadEntry]) -> dict[int, int]:
    """Map the key of each parsed entry that is stored already to its place there.

    A key depends on the start of the text, so it differs where a secret was erased since, or a saved output deleted.
    """
    by_key = {entry.key: place for place, entry in enumerate(stored)}
    places = {entry.key: by_key[entry.key] for entry in parsed if entry.key in by_key}
    for match in (_match_by_likeness, _match_up_to_a_secret):
        free_places = sorted(set(by_key.values()) - set(places.values()))
        unplaced = [entry for entry in parsed if entry.key not in places]
        places |= match(stored, free_places, unplaced)
    return places


def _match_by_likeness(
    stored: list[ThreadEntry], free_places: list[int], unplaced: list[ThreadEntry]
) -> dict[int, int]:
    by_likeness = defaultdict(list)
    for place in free_places:
        by_likeness[_likeness(stored[place])].append(place)
    places = {}
    for entry in unplaced:
        candidates = by_likeness[_likeness(entry)]
        if candidates and entry.key not in places:
            places[entry.key] = candidates.pop(0)
    return places


def _match_up_to_a_secret(
    stored: list[ThreadEntry], free_places: list[int], unplaced: list[ThreadEntry]
) -> dict[int, int]:
    """Match by the text before the first scrubbed part: earlier patterns may have hidden other parts than today's."""
    by_time_and_role = defaultdict(list)
    for place in free_places:
        by_time_and_role[stored[place].at, stored[place].role].append(place)
    places = {}
    for entry in unplaced:
        if entry.key in places:
            continue
        candidates = by_time_and_role[entry.at, entry.role]
        for place in candidates:
            start, marker, _ = stored[place].text.partition(MARKER)
            if marker and entry.text.startswith(start):
                places[entry.key] = place
                candidates.remove(place)
                break
    return places


def _likeness(entry: ThreadEntry) -> tuple[int, str, object]:
    """Return what two readings of one entry have in common, even if their keys differ."""
    if entry.role == "user":
        return entry.at, entry.role, entry.text
    return entry.at, entry.role, entry.call or entry.text


def _updated(stored: ThreadEntry, parsed: ThreadEntry) -> ThreadEntry:
    if "user" in (stored.role, parsed.role):
        return stored._replace(role=parsed.role, text=parsed.text)
    return stored
