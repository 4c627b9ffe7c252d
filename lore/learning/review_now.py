"""`lore review` and `lore backfill`: which conversations they take, their preview, and the review itself."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from lore.base.text import pluralize
from lore.core import learning_lock
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.scope import USER, Scope
from lore.core.store import learning_progress
from lore.core.store.learning_progress import HISTORY, MODEL, SCREENING, LoggedRun
from lore.errors import BudgetSpent, LoreError
from lore.history.indexing import refresh_index, update_index
from lore.history.search import find_conversation, search_index
from lore.history.search.search_index import SearchFilters
from lore.learning import follow_up_facts, review_cursors, review_schedule
from lore.learning.by_model.review_conversation import ConversationReview
from lore.learning.by_model.review_prompts import PromptHistory, PromptReview
from lore.learning.by_rules import fixed_errors
from lore.learning.by_rules.review_by_rules import RuleReview
from lore.learning.review_context import ReviewContext
from lore.llm.questions import OUTAGES, ProviderFailure, Question

_INDEX_SECONDS = 5
OnProgress = Callable[[str], None]


class ReviewOptions(NamedTuple):
    again: bool = False  # also what was reviewed before
    with_model: bool = True
    whole: bool = False  # a model reads each conversation whole, even if no failure was fixed in it
    heeds_dates: bool = True


class ReviewReport(NamedTuple):
    conversations: int
    runs: list[LoggedRun]
    queued: int  # of these conversations, that still wait for a model
    remarks: list[str]
    error: LoreError | None = None


class ReviewPreview(NamedTuple):
    thread: Thread
    findings: list[str]
    questions: list[Question]  # the pages of prompts that begin in it, and then its whole reading
    withheld: str


def recent_threads(ctx: Context, session: str | None, progress: OnProgress) -> list[Thread]:
    """Return the threads of one conversation; or else this project's latest, and any that the worker would review."""
    threads = past_threads(ctx, SearchFilters(everywhere=session is not None), progress)
    if session is not None:
        conversation = find_conversation.conversation_named(threads, session)
        return [thread for thread in threads if thread.conversation == conversation]
    since = review_schedule.backfill_cutoff(ctx)
    wanted = {thread.conversation for thread in threads if thread.last_at >= since}
    if threads:
        wanted.add(threads[-1].conversation)
    for cursor in learning_progress.queued_cursors(ctx.store.db()):
        wanted.add((cursor.engine, cursor.session))
    return [thread for thread in threads if thread.conversation in wanted]


def past_threads(ctx: Context, where: SearchFilters, progress: OnProgress) -> list[Thread]:
    """Return this machine's threads, the oldest first. What came from another machine is reviewed there."""
    learning_lock.require_beliefs(ctx)
    while refresh_index.refresh(ctx) and not update_index.run_for(ctx, _INDEX_SECONDS).complete:
        progress("Indexing first.")
    with search_index.open_view(ctx, where) as view:
        own = [thread for thread in view.threads.values() if not thread.machine]
    return sorted(own, key=lambda thread: thread.last_at)


def unreviewed_threads(ctx: Context, chosen: Sequence[Thread], *, with_model: bool) -> list[Thread]:
    """Return those of these threads that the rules have not read to the end, or that wait for a model."""
    context = ReviewContext(ctx)
    rules = RuleReview(context, with_model=with_model)
    waiting = set()
    if with_model:
        waiting = set(_waiting_for_a_model(context, chosen))
    return [thread for thread in chosen if thread in waiting or rules.has_unread(thread)]


def preview(ctx: Context, chosen: Sequence[Thread], options: ReviewOptions) -> Iterator[ReviewPreview]:
    """Yield what the rules would find and what a model would be sent, even if none is set yet. It writes nothing."""
    context = ReviewContext(ctx)
    rules = RuleReview(context, with_model=options.with_model)
    withheld = {}
    if context.role.models:
        withheld = {thread: context.role.reason_to_withhold(thread) for thread in chosen}
    shown = {thread for thread in chosen if not thread.subagent and not withheld.get(thread)}
    prompt_pages = PromptReview(context).preview(shown, again=options.again)
    for thread in chosen:
        findings = rules.preview(thread, again=options.again)
        questions = []
        if thread in shown:
            questions = prompt_pages[thread] + _conversation_preview(context, thread, options)
        why_withheld = withheld.get(thread, "")
        if findings or questions or why_withheld:
            yield ReviewPreview(thread, findings, questions, why_withheld)


def review(
    ctx: Context, chosen: Sequence[Thread], options: ReviewOptions, progress: OnProgress, announce: OnProgress
) -> ReviewReport:
    """Read by rule, then have a model read the prompts, and then whole conversations while the budget lasts.

    `progress` is told of many quick steps, and `announce` of each request.
    """
    context = ReviewContext(ctx, heeds_dates=options.heeds_dates)
    rules = RuleReview(context, with_model=options.with_model)
    has_model = options.with_model and bool(context.role.models)
    remarks: list[str] = []
    if has_model:
        remarks += filter(None, map(context.role.reason_to_withhold, chosen))
    for thread in chosen:
        _prepare(context, rules, thread, options)
    unread = unreviewed_threads(ctx, chosen, with_model=options.with_model)
    for number, thread in enumerate(unread):
        progress(f"Read {number:,} of {pluralize(len(unread), 'transcript')} by rule.")
        while rules.has_unread(thread):
            rules.read_part(thread)
    if ctx.store.exists:
        # Decisions may have made room in the queue.
        project_scopes = [Scope.of_project(context.project_of(thread)) for thread in chosen]
        context.mark_for_proposing([USER, *project_scopes])
    context.update_queue()
    requests = _ModelRequests(context, announce)
    try:
        if has_model:
            requests.read_prompts(unread)
            requests.read_conversations(unread)
    except BudgetSpent as spent:
        remarks.append(_budget_remark(context, unread, spent))
    may_ask = has_model and requests.error is None
    context.runs += follow_up_facts.run(ctx, context.role if may_ask else None)
    queued = {thread.conversation for thread in _waiting_for_a_model(context, chosen)}
    reviewed = {thread.conversation for thread in unread}
    return ReviewReport(
        conversations=len(reviewed),
        runs=context.runs,
        queued=len(queued),
        remarks=list(dict.fromkeys(remarks)),
        error=requests.error,
    )


def logged_runs(ctx: Context, session: str, limit: int) -> list[LoggedRun]:
    """Return the latest reviews and dreams from the log, or only the reviews of one conversation."""
    return learning_progress.latest_runs(ctx.store.db(), limit, session.encode(errors="replace").decode())


class _ModelRequests:
    """The requests of one review. A failure ends only its own part, unless that agent's model is down."""

    def __init__(self, context: ReviewContext, announce: OnProgress) -> None:
        self._context = context
        self._announce = announce
        self._engines_down: set[str] = set()
        self.error: LoreError | None = None

    def read_prompts(self, among: Sequence[Thread]) -> None:
        prompt_review = PromptReview(self._context)
        waiting = [thread for _, thread in prompt_review.waiting(among)]
        expected_pages = prompt_review.backlog_size(waiting).requests
        page_numbers = count(1)

        def read_page(history: PromptHistory) -> bool:
            number = next(page_numbers)
            total = max(number, expected_pages)
            self._announce(f"A model is reading the prompts of {history.project}: page {number} of {total}.")
            return prompt_review.read_page(history)

        for history in prompt_review.histories(waiting):
            self._read_all_pages(history.threads[0].engine, partial(read_page, history))

    def read_conversations(self, among: Sequence[Thread]) -> None:
        conversation_review = ConversationReview(self._context)
        waiting = conversation_review.waiting(among)
        for number, (_, thread) in enumerate(waiting, 1):
            self._announce(f"A model is reading conversation {number:,} of {len(waiting):,} whole.")
            self._read_all_pages(thread.engine, partial(conversation_review.read_page, thread))

    def _read_all_pages(self, engine: str, read_page: Callable[[], bool]) -> None:
        try:
            while engine not in self._engines_down and read_page():
                pass
        except ProviderFailure as failure:
            self.error = failure
            if failure.kind in OUTAGES:
                self._engines_down.add(engine)
        finally:
            self._context.update_queue()


def _prepare(context: ReviewContext, rules: RuleReview, thread: Thread, options: ReviewOptions) -> None:
    """Rewind a thread's cursors and queue its whole reading, as far as the options ask for that."""
    ctx = context.ctx
    readers = rules.readers(thread)
    is_for_a_model = HISTORY in readers
    if is_for_a_model:
        readers = [*readers, MODEL]
    if options.again and ctx.store.exists:
        for reader in readers:
            learning_progress.save_cursor(
                ctx.store.db(), review_cursors.starting_point(ctx, thread, reader, again=True)
            )
    if options.whole and is_for_a_model:
        review_cursors.enqueue(ctx, thread, MODEL)


def _conversation_preview(context: ReviewContext, thread: Thread, options: ReviewOptions) -> list[Question]:
    """Return what a model would be sent if it read this thread whole, or nothing if it would not read it."""
    ctx = context.ctx
    cursor = review_cursors.starting_point(ctx, thread, MODEL, again=options.again)
    screening_cursor = review_cursors.starting_point(ctx, thread, SCREENING, again=options.again)
    unscreened = review_cursors.remaining_parts(ctx, thread, screening_cursor)
    if options.whole or cursor.queued or any(map(fixed_errors.has_fixed_failure, unscreened)):
        return ConversationReview(context).preview(thread, cursor)
    return []


def _waiting_for_a_model(context: ReviewContext, among: Sequence[Thread]) -> list[Thread]:
    waiting = PromptReview(context).waiting(among) + ConversationReview(context).waiting(among)
    return [thread for _, thread in waiting]


def _budget_remark(context: ReviewContext, among: Sequence[Thread], spent: BudgetSpent) -> str:
    """Return what is left now that the budget is spent, and how it goes on."""
    prompt_review = PromptReview(context)
    size = prompt_review.backlog_size([thread for _, thread in prompt_review.waiting(among)])
    sentences = [spent.message]
    if size.prompts:
        prompts = pluralize(size.prompts, "prompt")
        requests = pluralize(size.requests, "more request")
        sentences.append(f"{prompts} will take {requests}.")
    sentences.append("It goes on from there tomorrow, or now if you raise model_calls_per_day and run this again.")
    return " ".join(sentences)
