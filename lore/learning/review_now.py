"""Reviews that someone asks for: which conversations, a preview, and the run itself."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from lore.base.text import counted
from lore.core import learning_lock
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.store import learning_progress
from lore.core.store.learning_progress import HISTORY, MODEL, SCREENING, Run
from lore.errors import BudgetSpent, LoreError
from lore.history.indexing import update_index
from lore.history.search import find_conversation, search
from lore.history.search.search import Where
from lore.learning import next_part, schedule
from lore.learning.by_model.review_conversation import WholeReview
from lore.learning.by_model.review_prompts import History, HistoryReview
from lore.learning.by_rules import fixed_errors
from lore.learning.by_rules.review_by_rules import RuleReview
from lore.learning.review_session import ReviewRun
from lore.llm.questions import OUTAGES, Failure, Question

_INDEX_SECONDS = 5
Told = Callable[[str], None]


class Options(NamedTuple):
    again: bool = False  # also what was reviewed before
    with_model: bool = True
    whole: bool = False  # a model reads each conversation whole, even if no failure was fixed in it
    heeds_dates: bool = True


class Report(NamedTuple):
    conversations: int
    runs: list[Run]
    queued: int  # of these conversations, that still wait for a model
    remarks: list[str]
    error: LoreError | None = None


class Preview(NamedTuple):
    thread: Thread
    findings: list[str]
    questions: list[Question]  # the pages of prompts that begin in it, and then its whole reading
    withheld: str


def recent(ctx: Context, session: str | None, progress: Told) -> list[Thread]:
    """One conversation; or else this project's latest, with any others that the worker would come to."""
    every = past(ctx, Where(everywhere=session is not None), progress)
    if session is not None:
        conversation = find_conversation.conversation_named(every, session)
        return [each for each in every if each.conversation == conversation]
    since = schedule.looks_back_to(ctx)
    wanted = {each.conversation for each in every if each.last_at >= since or each is every[-1]}
    wanted |= {each[:2] for each in learning_progress.queued(ctx.store.db())}
    return [each for each in every if each.conversation in wanted]


def past(ctx: Context, where: Where, progress: Told) -> list[Thread]:
    """The oldest first. What came from another machine is reviewed there."""
    learning_lock.require_beliefs(ctx)
    while update_index.refresh(ctx) and not update_index.run_for(ctx, _INDEX_SECONDS).complete:
        progress("Indexing first.")
    with search.opened(ctx, where) as shelf:
        return sorted((each for each in shelf.threads.values() if not each.machine), key=lambda each: each.last_at)


def unreviewed(ctx: Context, chosen: Sequence[Thread], *, with_model: bool) -> list[Thread]:
    run = ReviewRun(ctx)
    rules = RuleReview(run, with_model=with_model)
    waiting = set(_waiting_for_a_model(run, chosen)) if with_model else set()
    return [thread for thread in chosen if thread in waiting or rules.has_unread(thread)]


def preview(ctx: Context, chosen: Sequence[Thread], options: Options) -> Iterator[Preview]:
    """Yield what the rules would find and what a model would be sent, even if none is set yet. It writes nothing."""
    run = ReviewRun(ctx)
    rules = RuleReview(run, with_model=options.with_model)
    withheld = {thread: run.role.withholds(thread) for thread in chosen if run.role.models}
    shown = {thread for thread in chosen if not thread.subagent and not withheld.get(thread)}
    pages = HistoryReview(run).preview(shown, again=options.again)
    for thread in chosen:
        findings = rules.preview(thread, again=options.again)
        questions = pages[thread] + _whole_preview(run, thread, options) if thread in shown else []
        if findings or questions or withheld.get(thread):
            yield Preview(thread, findings, questions, withheld.get(thread, ""))


def review(ctx: Context, chosen: Sequence[Thread], options: Options, progress: Told, announce: Told) -> Report:
    """Read by rule, then have a model read the prompts, and then whole conversations while the budget lasts.

    `progress` is told of many quick steps, and `announce` of each request.
    """
    run = ReviewRun(ctx, heeds_dates=options.heeds_dates)
    rules = RuleReview(run, with_model=options.with_model)
    has_model = options.with_model and bool(run.role.models)
    remarks = list(filter(None, map(run.role.withholds, chosen))) if has_model else []
    for thread in chosen:
        _prepare(run, rules, thread, options)
    left = unreviewed(ctx, chosen, with_model=options.with_model)
    for number, thread in enumerate(left):
        progress(f"Read {number:,} of {counted(len(left), 'transcript')} by rule.")
        while rules.has_unread(thread):
            rules.read_part(thread)
    if ctx.store.exists:
        # Decisions may have made room in the queue.
        run.weigh_later(["user", *(f"project:{run.project_of(thread)}" for thread in chosen)])
    run.propose()
    asking = _Asking(run, announce)
    try:
        if has_model:
            asking.read_prompts(left)
            asking.read_wholes(left)
    except BudgetSpent as spent:
        remarks.append(_stopped(run, left, spent))
    queued = {thread.conversation for thread in _waiting_for_a_model(run, chosen)}
    reviewed = {thread.conversation for thread in left}
    return Report(len(reviewed), run.runs, len(queued), list(dict.fromkeys(remarks)), asking.error)


def runs(ctx: Context, session: str, limit: int) -> list[Run]:
    return learning_progress.runs(ctx.store.db(), limit, session.encode(errors="replace").decode())


class _Asking:
    """Makes the requests of one review. A failure ends only its own part, unless that agent's model is down."""

    def __init__(self, run: ReviewRun, announce: Told) -> None:
        self._run = run
        self._announce = announce
        self._down: set[str] = set()
        self.error: LoreError | None = None

    def read_prompts(self, among: Sequence[Thread]) -> None:
        review = HistoryReview(self._run)
        waiting = [thread for _, thread in review.waiting(among)]
        total = review.size(waiting).requests
        numbers = count(1)

        def read_page(one: History) -> bool:
            number = next(numbers)
            self._announce(f"A model is reading the prompts of {one.project}: page {number} of {max(number, total)}.")
            return review.read_page(one)

        for one in review.histories(waiting):
            self._until_done(one.threads[0].engine, partial(read_page, one))

    def read_wholes(self, among: Sequence[Thread]) -> None:
        review = WholeReview(self._run)
        waiting = review.waiting(among)
        for number, (_, thread) in enumerate(waiting, 1):
            self._announce(f"A model is reading conversation {number:,} of {len(waiting):,} whole.")
            self._until_done(thread.engine, partial(review.read_page, thread))

    def _until_done(self, engine: str, read_page: Callable[[], bool]) -> None:
        try:
            while engine not in self._down and read_page():
                pass
        except Failure as failure:
            self.error = failure
            if failure.trouble in OUTAGES:
                self._down.add(engine)
        finally:
            self._run.propose()


def _prepare(run: ReviewRun, rules: RuleReview, thread: Thread, options: Options) -> None:
    """Rewind a thread's marks and queue its whole reading, as far as the options ask for that."""
    readers = rules.readers(thread)
    if options.again and run.ctx.store.exists:
        for reader in [*readers, MODEL] if HISTORY in readers else readers:
            learning_progress.save(run.ctx.store.db(), next_part.start(run.ctx, thread, reader, again=True))
    if options.whole and HISTORY in readers:
        next_part.enqueue(run.ctx, thread, MODEL)


def _whole_preview(run: ReviewRun, thread: Thread, options: Options) -> list[Question]:
    mark = next_part.start(run.ctx, thread, MODEL, again=options.again)
    unscreened = next_part.parts(run.ctx, thread, next_part.start(run.ctx, thread, SCREENING, again=options.again))
    if options.whole or mark.queued or any(map(fixed_errors.has_fixed_failure, unscreened)):
        return WholeReview(run).preview(thread, mark)
    return []


def _waiting_for_a_model(run: ReviewRun, among: Sequence[Thread]) -> list[Thread]:
    return [thread for _, thread in HistoryReview(run).waiting(among) + WholeReview(run).waiting(among)]


def _stopped(run: ReviewRun, among: Sequence[Thread], spent: BudgetSpent) -> str:
    """Return what is left now that the budget is spent, and how it goes on."""
    review = HistoryReview(run)
    size = review.size([thread for _, thread in review.waiting(among)])
    sentences = [spent.message]
    if size.prompts:
        sentences.append(f"{counted(size.prompts, 'prompt')} will take {counted(size.requests, 'more request')}.")
    sentences.append("It goes on from there tomorrow, or now if you raise model_calls_per_day and run this again.")
    return " ".join(sentences)
