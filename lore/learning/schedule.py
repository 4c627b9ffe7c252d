"""The worker's reviews: of the conversations that are due, and of whatever waits for a model."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lore.base import files, sqlite, sqlite_errors
from lore.base.clocks import DAY, is_ahead
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.store import learning_progress
from lore.core.store.learning_progress import Mark
from lore.errors import BudgetSpent, Locked
from lore.history import what_models_may_see
from lore.history.db import entries, index_database, threads
from lore.history.indexing import update_index
from lore.learning.by_model import retry
from lore.learning.by_model.review_conversation import WholeReview
from lore.learning.by_model.review_prompts import History, HistoryReview
from lore.learning.by_rules.review_by_rules import RuleReview
from lore.learning.review_session import ReviewRun
from lore.learning.user_prompt import Prompt
from lore.llm.questions import OUTAGES, Failure

_SILENCE = 30 * 60_000  # after which a conversation whose end no hook reported counts as over
_HOUR = 3_600_000  # the longest that a prompt waits for others to be sent with
_ENOUGH_PROMPTS = 30  # after which an open conversation is reviewed sooner than that
_LOOKS_BACK = 7 * DAY  # from the day that lore was set up. Anything older waits for setup's offer, or `lore backfill`.
_SINCE = "reviews_since"
_BUSY_SECONDS = 5


class _Request(NamedTuple):
    at: int  # the earliest time for it
    engine: str
    send: Callable[[], object]
    postpone: Callable[[Failure], None]


def catch_up(ctx: Context, seconds: float) -> float | None:
    """For the worker: the rules for a while, then one call of a model. Returns in how many seconds there is more."""
    if ctx.settings["disable_review"] or ctx.settings["disable_beliefs"]:
        return None
    folder = ctx.root / files.ENDED
    ended = {path: (files.stamp(str(path)), files.read_cache(path)) for path in folder.glob("*") if not path.suffix}
    if not update_index.run_for(ctx, seconds).complete:
        return 0
    run = ReviewRun(ctx)
    rules = RuleReview(run)
    deadline = time.monotonic() + seconds
    every = own_threads(ctx)
    try:
        for thread in _due(ctx, rules, every, [session for _, session in ended.values()]):
            while rules.has_unread(thread):
                rules.read_part(thread)
                if time.monotonic() > deadline:
                    return 0
        _clear(ended)
        return _one_request(run, every)
    except Locked:
        return _BUSY_SECONDS
    finally:
        run.propose()


def own_threads(ctx: Context) -> list[Thread]:
    """Return the threads that this machine reviews. What came from another is reviewed there."""
    policy = update_index.policy(ctx)
    with index_database.reading(ctx.root) as index:
        return [thread for thread in threads.every(index) if not thread.machine and not policy.excludes(thread)]


def looks_back_to(ctx: Context) -> int:
    """Return the time before which conversations wait for a backfill. If the clock is set back, so is this."""
    since = ctx.clock() - _LOOKS_BACK
    saved = sqlite.get_meta(ctx.store.db(), _SINCE)
    if saved and int(saved) <= since:
        return int(saved)
    if ctx.actor.via == "worker":
        sqlite.set_meta(ctx.store.db(), _SINCE, str(since))
    return since


def _last_spoke(ctx: Context, thread: Thread, now: int) -> int:
    """Return when a thread last spoke. If a clock that was ahead stamped its end, it counts as just fallen silent."""
    if not is_ahead(thread.last_at, now):
        return thread.last_at
    with index_database.reading(ctx.root) as index:
        last = next(entries.of_thread(index, thread.id, after=thread.size - 1), None)
    return last.at if last and not is_ahead(last.at, now) else now - _SILENCE


def _due(ctx: Context, rules: RuleReview, every: list[Thread], ended: list[str]) -> Iterator[Thread]:
    """Yield the threads of conversations that are over, and of open ones whose prompts have waited long enough."""
    since, now = looks_back_to(ctx), ctx.clock()
    last: defaultdict[tuple[str, str], int] = defaultdict(int)
    for thread in every:
        last[thread.conversation] = max(last[thread.conversation], _last_spoke(ctx, thread, now))
    for thread in sorted(every, key=lambda thread: thread.last_at):
        is_open = last[thread.conversation] > now - _SILENCE
        is_over = thread.session in ended or (not is_open and last[thread.conversation] >= since)
        if is_over or (is_open and _have_waited(rules.unread_prompts(thread), now)):
            yield thread


def _have_waited(unread: list[Prompt], now: int) -> bool:
    return len(unread) >= _ENOUGH_PROMPTS or any(prompt.entry.at <= now - _HOUR for prompt in unread)


def _clear(ended: dict[Path, tuple[list[int] | None, str]]) -> None:
    for path, (stamp, _) in ended.items():
        if files.stamp(str(path)) == stamp:  # or it has ended once more
            files.remove(path)


def _one_request(run: ReviewRun, every: list[Thread]) -> float | None:
    """Make the request whose turn it is, and return in how many seconds there may be another."""
    ctx = run.ctx
    if not run.role.models:
        return None
    prompts, wholes = HistoryReview(run).waiting(every), WholeReview(run).waiting(every)
    # These have left the index, or may no longer be sent.
    for mark in set(learning_progress.queued(ctx.store.db())) - {mark for mark, _ in prompts + wholes}:
        learning_progress.save(ctx.store.db(), mark._replace(queued=0, failures=0))
    # While a model is down, that agent's other conversations do not spend the budget on finding that out.
    now = ctx.clock()
    down: defaultdict[str, int] = defaultdict(int)
    for mark, _ in prompts + wholes:
        if mark.trouble in OUTAGES:
            down[mark.engine] = max(down[mark.engine], retry.due_at(mark, now))
    requests = [*_history_requests(run, prompts, now), *_whole_requests(run, wholes, now)]
    timed = [(max(request.at, down[request.engine], now), request) for request in requests]
    if not timed:
        return None
    at, request = min(timed, key=lambda pair: pair[0])
    if at <= now and not _send(ctx, request):
        return None
    return (at - now) / 1000


def _send(ctx: Context, request: _Request) -> bool:
    """Return False if the day's budget is spent."""
    try:
        request.send()
    except BudgetSpent:
        return False
    except Failure:
        pass  # it is noted with the conversation, where `lore status` finds it
    except Locked:
        raise
    except Exception as error:
        # Or every round would pay for the same call.
        request.postpone(Failure("malformed", sqlite_errors.named(error, str(ctx.root)).message))
        raise
    return True


def _history_requests(run: ReviewRun, waiting: list[tuple[Mark, Thread]], now: int) -> Iterator[_Request]:
    """Yield one for each project. Threads that keep failing are sent apart, and after the others."""
    review = HistoryReview(run)
    marks = {thread: mark for mark, thread in waiting if not retry.is_given_up(mark)}
    failing = [thread for thread, mark in marks.items() if mark.failures >= retry.MAX_FAILURES]
    histories = review.histories(marks.keys() - failing) + review.histories(failing)
    for one in sorted(histories, key=lambda one: max(marks[thread].failures for thread in one.threads)):
        at = max(_paced(run, one), *(retry.due_at(marks[thread], now) for thread in one.threads))
        yield _Request(at, one.threads[0].engine, partial(review.read_page, one), partial(review.postpone, one.threads))


def _paced(run: ReviewRun, one: History) -> int:
    """Return when new prompts may be sent. With half of the day's requests gone, they gather for an hour."""
    if not what_models_may_see.Budget(run.ctx).is_half_spent:
        return 0
    unread = RuleReview(run).unread_prompts(one.threads[0])
    now = run.ctx.clock()
    if not unread or is_ahead(unread[0].entry.at, now):
        return 0
    return min(unread[0].entry.at, now) + _HOUR


def _whole_requests(run: ReviewRun, waiting: list[tuple[Mark, Thread]], now: int) -> Iterator[_Request]:
    """Yield one for each conversation. The second half of the day's requests is kept for the prompts still to come."""
    if what_models_may_see.Budget(run.ctx).is_half_spent:
        return
    review = WholeReview(run)
    for mark, thread in waiting:
        if not retry.is_given_up(mark):
            postpone = partial(review.postpone, thread, mark=mark)
            yield _Request(retry.due_at(mark, now), thread.engine, partial(review.read_page, thread), postpone)
