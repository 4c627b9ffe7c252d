"""`lore fix`: where an error came before, and what then worked."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lore.core.context import Context
from lore.core.model.conversations import RESULT_ROLES, ThreadEntry
from lore.history.db import entries, postings
from lore.history.fixes import describe_fix, error_causes, from_beliefs, repair_steps
from lore.history.fixes.error_causes import ErrorCause
from lore.history.fixes.from_beliefs import FixBelief
from lore.history.fixes.repair_steps import Repair
from lore.history.search import search_index, snippets
from lore.history.search.search_index import EntryLocation, SearchFilters, SearchView

_MAX_OCCURRENCES = 200
_NO_CAUSE = "No line of that names a cause. Give more of the output, or try `lore search --role error`."


class Occurrence(NamedTuple):
    """An earlier failure, with what fixed it if anything did."""

    location: EntryLocation
    error: snippets.Snippet
    call: ThreadEntry | None
    repair: Repair | None
    times: int = 1  # how often the same steps fixed it


class FixResults(NamedTuple):
    """What `lore fix` found. Each list has the latest first."""

    fixed: list[Occurrence]
    beliefs: list[FixBelief]  # from conversations that are not on this machine
    unfixed: list[Occurrence]
    remarks: list[str]


class _Failure(NamedTuple):
    error: ThreadEntry
    cause: ErrorCause  # that was asked about
    line: str  # in which this failure names it
    call: ThreadEntry | None
    repair: Repair | None


def find(ctx: Context, text: str, filters: SearchFilters, limit: int) -> FixResults:
    """Return the earlier failures that have a cause that the text names, with what fixed them."""
    asked = [cause for cause in error_causes.in_question(text) if cause.terms]
    if not asked:
        return FixResults([], [], [], [_NO_CAUSE])
    with from_beliefs.open_view(ctx, filters._replace(roles=RESULT_ROLES)) as view:
        failures = sorted(_failures(view, asked), key=lambda failure: failure.error.at, reverse=True)
        fixed = [_occurrence(view, group[0], len(group)) for group in _group_by_fix(failures)[:limit]]
        unfixed = [_occurrence(view, failure) for failure in _still_open(view, failures)[:limit]]
        beliefs = _not_yet_shown(from_beliefs.find(ctx, view, asked), failures)
        beliefs = beliefs[: limit - len(fixed)]
        remarks = search_index.remarks_on_search(ctx, view, filters, found=bool(fixed or beliefs))
        if not failures and not beliefs:
            remarks.append(f"No failure says: {asked[0].line}. `lore search --role error` finds similar ones.")
        return FixResults(fixed, beliefs, unfixed, remarks)


def _occurrence(view: SearchView, failure: _Failure, times: int = 1) -> Occurrence:
    snippet = snippets.cut(failure.line, failure.cause.terms)
    return Occurrence(view.locate(failure.error), snippet, failure.call, failure.repair, times)


def _not_yet_shown(beliefs: Sequence[FixBelief], failures: Sequence[_Failure]) -> list[FixBelief]:
    """Leave out each belief whose remedy a conversation here, or a later belief, has too."""
    shown = set()
    for failure in failures:
        if failure.call and failure.repair:
            claim = describe_fix.claim_for_fix(failure.call, failure.error, failure.line, failure.repair)
            shown.add(describe_fix.remedy_in(claim))
    kept = []
    for fix in beliefs:
        remedy = describe_fix.remedy_in(fix.belief.text)
        if remedy not in shown:
            shown.add(remedy)
            kept.append(fix)
    return kept


def _group_by_fix(failures: list[_Failure]) -> list[list[_Failure]]:
    """Return the failures that were fixed, with those that the same steps fixed together."""
    groups: dict[object, list[_Failure]] = {}
    for failure in failures:
        if failure.repair:
            changes = tuple((step.file, step.text) for step in failure.repair.steps)
            fix = changes or failure.repair.worked.text
            groups.setdefault(fix, []).append(failure)
    # That a command passed with nothing changed is the least help, so it comes last.
    return sorted(groups.values(), key=lambda group: _was_only_retried(group[0]))


def _was_only_retried(failure: _Failure) -> bool:
    return failure.repair is not None and is_mere_retry(failure.call, failure.repair)


def _still_open(view: SearchView, failures: list[_Failure]) -> list[_Failure]:
    """Return one failure that was not fixed for each conversation that has any."""
    by_conversation: dict[tuple[str, str], _Failure] = {}
    for failure in failures:
        if not failure.repair:
            conversation = view.threads[failure.error.thread].conversation
            by_conversation.setdefault(conversation, failure)
    return list(by_conversation.values())


def is_mere_retry(call: ThreadEntry | None, repair: Repair) -> bool:
    """Return whether the same command passed with nothing done in between."""
    return not repair.steps and call is not None and call.text == repair.worked.text


def _failures(view: SearchView, asked: Sequence[ErrorCause]) -> Iterator[_Failure]:
    """Yield each run of failures with one of the causes once, from its first time."""
    seen: set[int] = set()
    for cause in asked:
        for error in _results_with_words_of(view, cause):
            if error.id in seen:
                continue
            failure = _as_failure(view, error, cause)
            if failure is None:
                continue
            seen.add(error.id)
            if failure.repair:
                seen.update(failure.repair.repeats)
            yield failure


def _results_with_words_of(view: SearchView, cause: ErrorCause) -> Iterator[ThreadEntry]:
    for posting in postings.find(view.db, cause.fts_query, view.posting_filter)[-_MAX_OCCURRENCES:]:
        entry = entries.get(view.db, posting >> postings.TAG_BITS)
        if entry:
            yield entry


def _as_failure(view: SearchView, error: ThreadEntry, cause: ErrorCause) -> _Failure | None:
    """Return the failure that a result is, if it is one and has this cause."""
    line = cause.line_in(error.text)
    if not line:
        return None
    call = entries.call_of(view.db, error)
    if not call or call.role != "command":
        if error.role != "error":
            return None
        return _Failure(error, cause, line, call, None)
    if not repair_steps.has_failed(call, error):
        return None
    for later in _what_came_next(view, error):
        repair = repair_steps.find_repair(call, error, later, cause.is_in)
        if repair:
            return _Failure(error, cause, line, call, repair)
    return _Failure(error, cause, line, call, None)


def _what_came_next(view: SearchView, error: ThreadEntry) -> Iterator[Iterator[ThreadEntry]]:
    """Yield what came after an error in its own thread, then in the others of its conversation, and in its forks."""
    own = view.threads[error.thread]
    limit = repair_steps.MAX_ENTRIES_AHEAD
    yield entries.of_thread(view.db, own.id, after=error.position, limit=limit)
    for other in view.threads.values():
        is_related = own.session in (other.session, other.continues)
        if is_related and other != own and other.last_at > error.at:
            yield entries.of_thread(view.db, other.id, since=error.at, limit=limit)
