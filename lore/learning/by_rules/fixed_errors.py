"""Makes a belief of an error that was followed by a fix, if the fix would help next time (docs/search-reference.md)."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from lore.core.model.beliefs import BeliefDraft
from lore.core.model.conversations import RESULT_ROLES, ThreadEntry
from lore.core.model.ops import Trust
from lore.history.fixes import error_causes, repair_steps, useful_steps
from lore.history.fixes.describe_fix import claim_for_fix
from lore.history.fixes.error_causes import ErrorCause
from lore.history.fixes.repair_steps import Repair
from lore.learning.conversation_part import BeliefFinding, ConversationPart


class _FixedFailure(NamedTuple):
    call: ThreadEntry
    error: ThreadEntry
    cause: ErrorCause | None
    repair: Repair
    success: ThreadEntry  # the result of the command that worked


def findings(part: ConversationPart) -> Iterator[BeliefFinding]:
    """Yield a belief for each failure with a known cause, and a remedy that could be applied again."""
    for call, error, cause, repair, success in _fixed_failures(part):
        if not cause:
            continue
        text = claim_for_fix(call, error, cause.line, repair)
        if not text:
            continue
        trust: Trust = "tool" if part.trust(error) == part.trust(success) == "tool" else "external"
        evidence = [
            part.cite(error, cause.line, trust),
            part.cite(repair.worked, repair.worked.text, trust),
        ]
        yield BeliefFinding(BeliefDraft(text, "fix").to_claim(), evidence)


def has_fixed_failure(part: ConversationPart) -> bool:
    """Return whether a command failed, and passed in this part after a change. That need not make a belief."""
    return any(useful_steps.has_change(failure.call, failure.repair) for failure in _fixed_failures(part))


def _fixed_failures(part: ConversationPart) -> Iterator[_FixedFailure]:
    """Yield each run of failures once, if its command passed in this part."""
    entries = [*part.before, *part.entries]
    repeat_ids: set[int] = set()
    for index, error in enumerate(entries):
        if error.role not in RESULT_ROLES or error.id in repeat_ids:
            continue
        call = part.call_of(error)
        if not call or call.role != "command" or not repair_steps.has_failed(call, error):
            continue
        cause = next(iter(error_causes.in_output(error.text)), None)
        later = entries[index + 1 : index + 1 + repair_steps.MAX_ENTRIES_AHEAD]
        repair = repair_steps.find_repair(call, error, later, partial(_shows_cause, cause))
        if not repair:
            continue
        repeat_ids.update(repair.repeats)
        success = next(entry for entry in later if part.call_of(entry) == repair.worked)
        if part.entries and success.id >= part.entries[0].id:
            yield _FixedFailure(call, error, cause, repair, success)


def _shows_cause(cause: ErrorCause | None, result: ThreadEntry) -> bool:
    return cause is not None and cause.is_in(result)
