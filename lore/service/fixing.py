"""`lore fix`: where an error came before, and what then worked."""

from collections.abc import Iterator
from typing import NamedTuple

from lore.model.sources import RESULTS, Entry
from lore.recall import causes, fixes, snippets
from lore.recall.fixes import Repair
from lore.service import searching
from lore.service.context import Context
from lore.service.searching import Shelf, Spot, Where
from lore.store.index import entries, postings

_OCCURRENCES = 200


class Occurrence(NamedTuple):
    spot: Spot
    error: snippets.Snippet
    call: Entry | None
    repair: Repair | None
    times: int = 1  # how often the same steps mended it


def find(ctx: Context, text: str, where: Where, limit: int) -> tuple[list[Occurrence], list[Occurrence], list[str]]:
    """Those that were mended and those that never were, the latest first; and remarks."""
    terms = causes.terms(text)
    with searching.opened(ctx, where._replace(roles=RESULTS)) as shelf:
        match = " AND ".join(f"({term.match})" for term in terms)
        having = [each >> postings.TAG_BITS for each in postings.find(shelf.db, match, shelf.filter)] if terms else []
        found = [
            Occurrence(shelf.spot(error), snippets.cut(error.text, terms), call, repair)
            for error, call, repair in _failures(shelf, having)
        ]
        mended: dict[object, Occurrence] = {}
        still_open: dict[object, Occurrence] = {}
        for each in sorted(found, key=lambda each: each.spot.entry.at, reverse=True):
            if each.repair:
                same = *((step.file, step.text) for step in each.repair.steps), each.repair.worked.text
                mended[same] = mended[same]._replace(times=mended[same].times + 1) if same in mended else each
            else:
                still_open.setdefault(each.spot.thread.conversation, each)
        remarks = searching.remarks(ctx, shelf, where, found=bool(mended))
        if terms and not found:
            words = " ".join(term.label for term in terms)
            remarks.append(f"No failure has all of: {words}. `lore search --role error` finds similar ones.")
        # That a command passed with nothing changed is the least help.
        best = sorted(mended.values(), key=lambda each: each.repair is None or is_mere_retry(each.call, each.repair))
        return best[:limit], list(still_open.values())[:limit], remarks


def is_mere_retry(call: Entry | None, repair: Repair) -> bool:
    return not repair.steps and call is not None and call.text == repair.worked.text


def _failures(shelf: Shelf, having: list[int]) -> Iterator[tuple[Entry, Entry | None, Repair | None]]:
    """Each run of the error once, from its first time."""
    is_the_error, repeats = set(having), set[int]()
    for error in filter(None, (entries.get(shelf.db, each) for each in having[-_OCCURRENCES:])):
        call = entries.call_of(shelf.db, error)
        if not call or call.role != "command":
            if error.role == "error":
                yield error, call, None
        elif error.id not in repeats and fixes.has_failed(call, error):
            tries = (
                fixes.repair(call, error, later, lambda each: each.id in is_the_error)
                for later in _sequels(shelf, error)
            )
            if repair := next(filter(None, tries), None):
                repeats.update(repair.repeats)
            yield error, call, repair


def _sequels(shelf: Shelf, error: Entry) -> Iterator[Iterator[Entry]]:
    """What came next in its own thread, then in the others of its conversation, and in its forks."""
    own = shelf.threads[error.thread]
    yield entries.of_thread(shelf.db, own.id, after=error.position, limit=fixes.HORIZON)
    for other in shelf.threads.values():
        if other != own and other.last_at > error.at and own.session in (other.session, other.continues):
            yield entries.of_thread(shelf.db, other.id, since=error.at, limit=fixes.HORIZON)
