"""When the worker reviews: which conversations are due, and which request to a model has its turn."""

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
from lore.core.store.learning_progress import ReviewCursor
from lore.errors import BudgetSpent, Locked
from lore.history import what_models_may_see
from lore.history.db import entries, index_database, threads
from lore.history.indexing import update_index, what_is_indexed
from lore.learning.by_model import retry
from lore.learning.by_model.review_conversation import ConversationReview
from lore.learning.by_model.review_prompts import PromptHistory, PromptReview
from lore.learning.by_rules.review_by_rules import RuleReview
from lore.learning.review_context import ReviewContext
from lore.learning.user_prompt import UserPrompt
from lore.llm.questions import OUTAGES, ProviderFailure

_SILENCE = 30 * 60_000  # after which a conversation whose end no hook reported counts as over
_MAX_PROMPT_WAIT = 3_600_000  # the longest that a prompt waits for others to be sent with
_ENOUGH_PROMPTS = 30  # after which an open conversation is reviewed sooner than that
_LOOKS_BACK = 7 * DAY  # from the day that lore was set up. Anything older waits for setup's offer, or `lore backfill`.
_CUTOFF_KEY = "reviews_since"
_RETRY_SECONDS_IF_LOCKED = 5


class _EndNotice(NamedTuple):
    """A file in which a hook reported the end of a conversation."""

    path: Path
    stamp: list[int] | None
    session: str


class _Request(NamedTuple):
    at: int  # the earliest time for it
    engine: str
    send: Callable[[], object]
    postpone: Callable[[ProviderFailure], None]


def catch_up(ctx: Context, seconds: float) -> float | None:
    """Read by rule for so many seconds, then make one request to a model. Return in how many seconds there is more."""
    if ctx.settings["disable_review"] or ctx.settings["disable_beliefs"]:
        return None
    notices = _end_notices(ctx)
    if not update_index.run_for(ctx, seconds).complete:
        return 0
    context = ReviewContext(ctx)
    rules = RuleReview(context)
    deadline = time.monotonic() + seconds
    own = own_threads(ctx)
    try:
        for thread in _due_threads(ctx, rules, own, [notice.session for notice in notices]):
            while rules.has_unread(thread):
                rules.read_part(thread)
                if time.monotonic() > deadline:
                    return 0
        _delete_notices(notices)
        return _make_next_request(context, own)
    except Locked:
        return _RETRY_SECONDS_IF_LOCKED
    finally:
        context.update_queue()


def own_threads(ctx: Context) -> list[Thread]:
    """Return the threads that this machine reviews. What came from another is reviewed there."""
    policy = what_is_indexed.current_policy(ctx)
    with index_database.reading(ctx.root) as index:
        own = [thread for thread in threads.without_documents(index) if not thread.machine]
        return [thread for thread in own if not policy.excludes(thread) and not thread.is_from_project_file]


def backfill_cutoff(ctx: Context) -> int:
    """Return the time before which conversations wait for a backfill. If the clock is set back, so is this."""
    cutoff = ctx.clock() - _LOOKS_BACK
    saved = sqlite.get_meta(ctx.store.db(), _CUTOFF_KEY)
    if saved and int(saved) <= cutoff:
        return int(saved)
    if ctx.actor.via == "worker":
        sqlite.set_meta(ctx.store.db(), _CUTOFF_KEY, str(cutoff))
    return cutoff


def _end_notices(ctx: Context) -> list[_EndNotice]:
    paths = (path for path in (ctx.root / files.ENDED_CONVERSATIONS).glob("*") if not path.suffix)
    return [_EndNotice(path, files.change_stamp(str(path)), files.read_cache(path)) for path in paths]


def _delete_notices(notices: list[_EndNotice]) -> None:
    for notice in notices:
        if files.change_stamp(str(notice.path)) == notice.stamp:  # or it has ended once more
            files.remove(notice.path)


def _last_spoke(ctx: Context, thread: Thread, now: int) -> int:
    """Return when a thread last spoke. If a clock that was ahead stamped its end, it counts as just fallen silent."""
    if not is_ahead(thread.last_at, now):
        return thread.last_at
    with index_database.reading(ctx.root) as index:
        last = next(entries.of_thread(index, thread.id, after=thread.size - 1), None)
    if last and not is_ahead(last.at, now):
        return last.at
    return now - _SILENCE


def _due_threads(ctx: Context, rules: RuleReview, own: list[Thread], ended_sessions: list[str]) -> Iterator[Thread]:
    """Yield the threads of conversations that are over, and of open ones whose prompts have waited long enough."""
    cutoff = backfill_cutoff(ctx)
    now = ctx.clock()
    last_spoke: defaultdict[tuple[str, str], int] = defaultdict(int)
    for thread in own:
        spoke_at = _last_spoke(ctx, thread, now)
        last_spoke[thread.conversation] = max(last_spoke[thread.conversation], spoke_at)
    for thread in sorted(own, key=lambda thread: thread.last_at):
        spoke_at = last_spoke[thread.conversation]
        is_open = spoke_at > now - _SILENCE
        is_over = thread.session in ended_sessions or (not is_open and spoke_at >= cutoff)
        if is_over or (is_open and _have_waited_enough(rules.unread_prompts(thread), now)):
            yield thread


def _have_waited_enough(unread: list[UserPrompt], now: int) -> bool:
    if len(unread) >= _ENOUGH_PROMPTS:
        return True
    return any(prompt.entry.at <= now - _MAX_PROMPT_WAIT for prompt in unread)


def _make_next_request(context: ReviewContext, own: list[Thread]) -> float | None:
    """Make the request whose turn it is, and return in how many seconds there may be another."""
    ctx = context.ctx
    if not context.role.models:
        return None
    for_prompts = PromptReview(context).waiting(own)
    for_conversations = ConversationReview(context).waiting(own)
    cursors = [cursor for cursor, _ in for_prompts + for_conversations]
    # These have left the index, or may no longer be sent.
    for cursor in set(learning_progress.queued_cursors(ctx.store.db())) - set(cursors):
        learning_progress.save_cursor(ctx.store.db(), cursor._replace(queued=0, failures=0))
    now = ctx.clock()
    requests = list(_prompt_requests(context, for_prompts, now))
    requests += _conversation_requests(context, for_conversations, now)
    if not requests:
        return None
    down_until = _outage_ends(cursors, now)

    def due_at(request: _Request) -> int:
        return max(request.at, down_until.get(request.engine, 0), now)

    first = min(requests, key=due_at)
    wait = due_at(first) - now
    if wait == 0 and not _send(ctx, first):
        return None
    return wait / 1000


def _outage_ends(cursors: list[ReviewCursor], now: int) -> dict[str, int]:
    """Return, by agent, when to try a model that is down. Its other conversations spend no budget on finding out."""
    ends: dict[str, int] = {}
    for cursor in cursors:
        if cursor.trouble in OUTAGES:
            ends[cursor.engine] = max(ends.get(cursor.engine, 0), retry.due_at(cursor, now))
    return ends


def _send(ctx: Context, request: _Request) -> bool:
    """Send a request. Return False if the day's budget is spent."""
    try:
        request.send()
    except BudgetSpent:
        return False
    except ProviderFailure:
        pass  # it is noted with the conversation, where `lore status` finds it
    except Locked:
        raise
    except Exception as error:
        # Or every round would pay for the same call.
        message = sqlite_errors.to_lore_error(error, str(ctx.root)).message
        request.postpone(ProviderFailure("malformed", message))
        raise
    return True


def _prompt_requests(
    context: ReviewContext, waiting: list[tuple[ReviewCursor, Thread]], now: int
) -> Iterator[_Request]:
    """Yield a request for each project. Threads that keep failing are sent apart, and after the others."""
    review = PromptReview(context)
    cursors = {thread: cursor for cursor, thread in waiting if not retry.is_given_up(cursor)}
    failing = [thread for thread, cursor in cursors.items() if cursor.failures >= retry.MAX_FAILURES]
    histories = review.histories(cursors.keys() - failing) + review.histories(failing)
    histories.sort(key=lambda history: max(cursors[thread].failures for thread in history.threads))
    for history in histories:
        retry_at = max(retry.due_at(cursors[thread], now) for thread in history.threads)
        yield _Request(
            at=max(_earliest_for_new_prompts(context, history), retry_at),
            engine=history.threads[0].engine,
            send=partial(review.read_page, history),
            postpone=partial(review.postpone, history.threads),
        )


def _earliest_for_new_prompts(context: ReviewContext, history: PromptHistory) -> int:
    """Return when new prompts may be sent. With half of the day's requests gone, they gather for an hour."""
    if not what_models_may_see.DailyCallBudget(context.ctx).is_half_spent:
        return 0
    unread = RuleReview(context).unread_prompts(history.threads[0])
    now = context.ctx.clock()
    if not unread or is_ahead(unread[0].entry.at, now):
        return 0
    return min(unread[0].entry.at, now) + _MAX_PROMPT_WAIT


def _conversation_requests(
    context: ReviewContext, waiting: list[tuple[ReviewCursor, Thread]], now: int
) -> Iterator[_Request]:
    """Yield a request for each conversation. The second half of the day's budget is kept for prompts still to come."""
    if what_models_may_see.DailyCallBudget(context.ctx).is_half_spent:
        return
    review = ConversationReview(context)
    for cursor, thread in waiting:
        if not retry.is_given_up(cursor):
            yield _Request(
                at=retry.due_at(cursor, now),
                engine=thread.engine,
                send=partial(review.read_page, thread),
                postpone=partial(review.postpone, thread, cursor=cursor),
            )
