"""Retrying after a model's failure: with a shorter page, or after a wait that grows."""

from lore.base import backoff
from lore.base.clocks import DAY, is_ahead
from lore.core.context import Context
from lore.core.store.learning_progress import ReviewCursor
from lore.llm.questions import OUTAGES, ProviderFailure

MAX_FAILURES = 5  # of one page, after which only a request tries it again
_SMALLEST_PAGE = 2000
_MAX_HALVINGS = 3
_FIRST_WAIT = 60_000
_LONGEST_WAIT = 6 * 3_600_000


def page_chars(ctx: Context, cursor: ReviewCursor) -> int:
    """Return the size of the next page: the setting, halved as often as the model has needed."""
    return max(int(ctx.settings["review_page_chars"]) >> cursor.halvings, _SMALLEST_PAGE)


def can_halve(cursor: ReviewCursor) -> bool:
    return cursor.halvings < _MAX_HALVINGS


def postponed(cursor: ReviewCursor, failure: ProviderFailure, now: int) -> ReviewCursor:
    """Return the cursor with the failure noted, and a wait that grows with each one in a row."""
    fourfold_each_time = backoff.delay(2 * cursor.failures, base=_FIRST_WAIT, limit=_LONGEST_WAIT, jitter=0)
    asked_for = min(int(failure.wait * 1000), DAY)
    wait = max(int(fourfold_each_time), asked_for)
    return cursor._replace(
        failures=cursor.failures + 1,
        trouble=failure.kind,
        cause=str(failure),
        retry_at=now + wait,
    )


def due_at(cursor: ReviewCursor, now: int) -> int:
    """Return when to try again. No wait is over a day, so a later time is from a clock that was ahead."""
    if is_ahead(cursor.retry_at, now):
        return now
    return cursor.retry_at


def recovered(cursor: ReviewCursor) -> ReviewCursor:
    """Return the cursor without its failures."""
    return cursor._replace(failures=0, retry_at=0, trouble="", cause="")


def is_given_up(cursor: ReviewCursor) -> bool:
    return cursor.failures >= MAX_FAILURES and cursor.trouble not in OUTAGES
