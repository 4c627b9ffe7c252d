"""What follows a model's failure: a shorter page, or a wait."""

from lore.base.clocks import DAY, is_ahead
from lore.core.context import Context
from lore.core.store.learning_progress import Mark
from lore.llm.questions import OUTAGES, Failure

MAX_FAILURES = 5  # of one page, after which only a request tries it again
_SMALLEST_PAGE = 2000
_MAX_HALVINGS = 3
_FIRST_WAIT = 60_000
_LONGEST_WAIT = 6 * 3_600_000


def page_chars(ctx: Context, mark: Mark) -> int:
    return max(int(ctx.settings["review_page_chars"]) >> mark.halvings, _SMALLEST_PAGE)


def can_halve(mark: Mark) -> bool:
    return mark.halvings < _MAX_HALVINGS


def postponed(mark: Mark, failure: Failure, now: int) -> Mark:
    """Return the mark with the failure noted, and a wait that grows with each one in a row."""
    wait = max(min(_FIRST_WAIT * 4 ** min(mark.failures, 10), _LONGEST_WAIT), min(int(failure.wait * 1000), DAY))
    return mark._replace(failures=mark.failures + 1, trouble=failure.trouble, cause=str(failure), retry_at=now + wait)


def due_at(mark: Mark, now: int) -> int:
    """Return when to try again. No wait is over a day, so a later time is from a clock that was ahead."""
    return now if is_ahead(mark.retry_at, now) else mark.retry_at


def recovered(mark: Mark) -> Mark:
    return mark._replace(failures=0, retry_at=0, trouble="", cause="")


def is_given_up(mark: Mark) -> bool:
    return mark.failures >= MAX_FAILURES and mark.trouble not in OUTAGES
