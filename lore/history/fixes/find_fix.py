"""`lore fix`: where an error came before, and what then worked."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lore.core.context import Context
from lore.core.model.conversations import RESULTS, Entry
from lore.history.db import entries, postings
from lore.history.fixes import describe_fix, error_line, from_beliefs, steps
from lore.history.fixes.error_line import Cause
from lore.history.fixes.from_beliefs import FixBelief
from lore.history.fixes.steps import Repair
from lore.history.search import search, snippets
from lore.history.search.search import Shelf, Spot, Where

_OCCURRENCES = 200
_NO_CAUSE = "No line of that names a cause. Give more of the output, or try `lore search --role error`."


class Occurrence(NamedTuple):
    spot: Spot
    error: snippets.Snippet
    call: Entry | None
    repair: Repair | None
    times: int = 1  # how often the same steps mended it


class Found(NamedTuple):
    """Each list has the latest first."""

    mended: list[Occurrence]
    beliefs: list[FixBelief]  # from conversations that are not on this machine
    unmended: list[Occurrence]
    remarks: list[str]


class _Failure(NamedTuple):
    error: Entry
    cause: Cause  # that was asked about
    line: str  # in which this failure names it
    call: Entry | None
    repair: Repair | None


def find(ctx: Context, text: str, where: Where, limit: int) -> Found:
    """Return the earlier failures that have a cause that the text names, with what mended them."""
    asked = [cause for cause in error_line.in_question(text) if cause.terms]
    if not asked:
        return Found([], [], [], [_NO_CAUSE])
    with from_beliefs.opened(ctx, where._replace(roles=RESULTS)) as shelf:
        failures = sorted(_failures(shelf, asked), key=lambda failure: failure.error.at, reverse=True)
        groups, still_open = _grouped(shelf, failures)
        mended = [_occurrence(shelf, same[0], len(same)) for same in groups[:limit]]
        unmended = [_occurrence(shelf, failure) for failure in still_open[:limit]]
        beliefs = _not_yet_shown(from_beliefs.find(ctx, shelf, asked), failures)[: limit - len(mended)]
        remarks = search.remarks(ctx, shelf, where, found=bool(mended or beliefs))
        if not failures and not beliefs:
            remarks.append(f"No failure says: {asked[0].line}. `lore search --role error` finds similar ones.")
        return Found(mended, beliefs, unmended, remarks)


def _occurrence(shelf: Shelf, failure: _Failure, times: int = 1) -> Occurrence:
    snippet = snippets.cut(failure.line, failure.cause.terms)
    return Occurrence(shelf.spot(failure.error), snippet, failure.call, failure.repair, times)


def _not_yet_shown(beliefs: Sequence[FixBelief], failures: Sequence[_Failure]) -> list[FixBelief]:
    """Leave out each belief whose remedy a conversation here, or a later belief, has too."""
    shown = set()
    for failure in failures:
        if failure.call and failure.repair:
            claim = describe_fix.claim(failure.call, failure.error, failure.line, failure.repair)
            shown.add(describe_fix.remedy_in(claim))
    kept = []
    for found in beliefs:
        remedy = describe_fix.remedy_in(found.belief.text)
        if remedy not in shown:
            shown.add(remedy)
            kept.append(found)
    return kept


def _grouped(shelf: Shelf, found: list[_Failure]) -> tuple[list[list[_Failure]], list[_Failure]]:
    """Those that the same steps mended, together; and of those that stayed open, one for each conversation."""
    mended: dict[object, list[_Failure]] = {}
    still_open: dict[tuple[str, str], _Failure] = {}
    for failure in found:
        if failure.repair:
            steps = tuple((step.file, step.text) for step in failure.repair.steps)
            mended.setdefault(steps or failure.repair.worked.text, []).append(failure)
        else:
            still_open.setdefault(shelf.threads[failure.error.thread].conversation, failure)
    # That a command passed with nothing changed is the least help.
    best = sorted(mended.values(), key=lambda same: not same[0].repair or is_mere_retry(same[0].call, same[0].repair))
    return best, list(still_open.values())


def is_mere_retry(call: Entry | None, repair: Repair) -> bool:
    return not repair.steps and call is not None and call.text == repair.worked.text


def _failures(shelf: Shelf, asked: Sequence[Cause]) -> Iterator[_Failure]:
    """Yield each run of failures with one of the causes once, from its first time."""
    seen: set[int] = set()
    for cause in asked:
        for error in _having_its_words(shelf, cause):
            if error.id in seen:
                continue
            if failure := _failure(shelf, error, cause):
                seen.add(error.id)
                seen.update(failure.repair.repeats if failure.repair else ())
                yield failure


def _having_its_words(shelf: Shelf, cause: Cause) -> Iterator[Entry]:
    for posting in postings.find(shelf.db, cause.match, shelf.filter)[-_OCCURRENCES:]:
        if entry := entries.get(shelf.db, posting >> postings.TAG_BITS):
            yield entry


def _failure(shelf: Shelf, error: Entry, cause: Cause) -> _Failure | None:
    """Return the failure that a result is, if it is one and has this cause."""
    line = cause.line_in(error.text)
    if not line:
        return None
    call = entries.call_of(shelf.db, error)
    if not call or call.role != "command":
        return _Failure(error, cause, line, call, None) if error.role == "error" else None
    if not steps.has_failed(call, error):
        return None
    for later in _sequels(shelf, error):
        if repair := steps.repair(call, error, later, cause.is_in):
            return _Failure(error, cause, line, call, repair)
    return _Failure(error, cause, line, call, None)


def _sequels(shelf: Shelf, error: Entry) -> Iterator[Iterator[Entry]]:
    """What came next in its own thread, then in the others of its conversation, and in its forks."""
    own = shelf.threads[error.thread]
    yield entries.of_thread(shelf.db, own.id, after=error.position, limit=steps.HORIZON)
    for other in shelf.threads.values():
        if other != own and other.last_at > error.at and own.session in (other.session, other.continues):
            yield entries.of_thread(shelf.db, other.id, since=error.at, limit=steps.HORIZON)
