"""A model's pass over a project's prompts, across its conversations and a page at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from lore.base.language.find_quote import Unfounded
from lore.base.model_names import ModelName
from lore.base.text import pluralize
from lore.core import learning_lock
from lore.core.model.beliefs import BY_HISTORY, BY_RULES
from lore.core.model.conversations import Thread
from lore.core.model.facts import scrub_and_cut
from lore.core.store import learning_progress
from lore.core.store.learning_progress import HISTORY, STATEMENTS, ReviewCursor
from lore.learning import review_cursors
from lore.learning.by_model import cards_prompt, check_cards, keep_cards, known_facts, known_lines, retry
from lore.learning.by_model.check_cards import LocatedQuote
from lore.learning.by_model.known_facts import KnownItem
from lore.learning.by_rules.review_by_rules import RuleReview
from lore.learning.learning_run import LearningRun
from lore.learning.review_context import ReviewContext
from lore.learning.user_prompt import UserPrompt
from lore.llm.questions import ProviderFailure, Question


class PromptHistory(NamedTuple):
    """The threads of one project that the same models may read, the oldest first."""

    project: str
    models: list[ModelName]
    threads: list[Thread]


class BacklogSize(NamedTuple):
    prompts: int
    requests: int


class _Page(NamedTuple):
    prompts: list[UserPrompt]
    unread: dict[Thread, list[UserPrompt]]  # of each queued thread, whether or not they fit
    chars: int

    @property
    def threads(self) -> list[Thread]:
        return list(dict.fromkeys(prompt.thread for prompt in self.prompts))


class PromptReview:
    """The reader of prompts. A page's cards and the cursors of its threads commit together, so each counts once."""

    def __init__(self, context: ReviewContext) -> None:
        self._context = context
        self._ctx = context.ctx

    def waiting(self, among: Sequence[Thread]) -> list[tuple[ReviewCursor, Thread]]:
        """Return the queued threads. What may be sent is checked again, since the settings can change."""
        queued = review_cursors.queued_threads(self._ctx, HISTORY, among)
        return [(cursor, thread) for cursor, thread in queued if self._context.is_for_a_model(thread)]

    def histories(self, threads: Collection[Thread]) -> list[PromptHistory]:
        """Group threads into what can be sent together. The project that was worked on last comes first."""
        groups: defaultdict[tuple[str, tuple[ModelName, ...]], list[Thread]] = defaultdict(list)
        for thread in sorted(threads, key=lambda thread: thread.last_at, reverse=True):
            project = self._context.project_of(thread)
            models = tuple(self._context.role.models_allowed_for([thread.engine]))
            groups[project, models].append(thread)
        return [
            PromptHistory(project, list(models), sorted(group, key=lambda thread: thread.first_at))
            for (project, models), group in groups.items()
        ]

    def backlog_size(self, threads: Collection[Thread]) -> BacklogSize:
        """Return how many of their prompts are unread, and how many requests those take if none fails."""
        pages: list[list[UserPrompt]] = []
        for history in self.histories(threads):
            pages += self._all_pages(history, again=False)
        return BacklogSize(prompts=sum(map(len, pages)), requests=len(pages))

    def preview(self, threads: Collection[Thread], *, again: bool) -> dict[Thread, list[Question]]:
        """Return the pages that would begin in each thread. When it is sent, a page has the earlier ones' cards too."""
        questions: dict[Thread, list[Question]] = {thread: [] for thread in threads}
        for history in self.histories(threads):
            for page in self._all_pages(history, again=again):
                question, _ = self._question(history, page, self._ctx.settings["review_page_chars"])
                questions[page[0].thread].append(question)
        return questions

    def read_page(self, history: PromptHistory) -> bool:
        """Send the next page, and return whether there is more. A failure is raised unless the pass can go on."""
        with learning_lock.acquire(self._ctx):
            page = self._next_page(history)
            if not page.prompts:
                with self._context.recording():
                    self._move_cursors(page)
                return False
            question, known = self._question(history, page.prompts, page.chars)
            try:
                models = self._context.role.model_chain(history.models)
                answer, model = models.ask(question, cards_prompt.CardsAnswer)
            except ProviderFailure as failure:
                if self._handle_failure(history, page, failure):
                    return True
                raise
            self._keep_answer(page, known, answer, model)
            return bool(self._queued_cursors(history.threads))

    def postpone(self, threads: Sequence[Thread], failure: ProviderFailure, *, halve_page: bool = False) -> None:
        """Log a failure, and have the threads wait before they are tried again."""
        with self._context.recording() as run:
            run.note("failed", failure.message, "It is tried again later.")
            for cursor in self._queued_cursors(threads).values():
                postponed = retry.postponed(cursor, failure, run.now)
                if halve_page:
                    postponed = postponed._replace(halvings=cursor.halvings + 1)
                learning_progress.save_cursor(run.db, postponed)

    def _queued_cursors(self, threads: Sequence[Thread]) -> dict[Thread, ReviewCursor]:
        cursors = {thread: review_cursors.load(self._ctx, thread, HISTORY) for thread in threads}
        return {thread: cursor for thread, cursor in cursors.items() if cursor.queued and not cursor.is_at_end(thread)}

    def _next_page(self, history: PromptHistory) -> _Page:
        cursors = self._queued_cursors(history.threads)
        unread = {
            thread: review_cursors.unread_prompts(self._ctx, thread, cursor) for thread, cursor in cursors.items()
        }
        prompts = cards_prompt.in_sitting_order(unread.values())
        if not prompts:
            return _Page([], unread, 0)
        chars = retry.page_chars(self._ctx, cursors[prompts[0].thread])
        first_page = next(cards_prompt.pages(prompts, chars))
        return _Page(first_page, unread, chars)

    def _all_pages(self, history: PromptHistory, *, again: bool) -> Iterator[list[UserPrompt]]:
        unread = []
        for thread in history.threads:
            cursor = review_cursors.starting_point(self._ctx, thread, HISTORY, again=again)
            unread.append(review_cursors.unread_prompts(self._ctx, thread, cursor))
        prompts = cards_prompt.in_sitting_order(unread)
        return cards_prompt.pages(prompts, self._ctx.settings["review_page_chars"])

    def _question(
        self, history: PromptHistory, prompts: list[UserPrompt], chars: int
    ) -> tuple[Question, dict[str, KnownItem]]:
        """Return the request for a page, and what it lists as known, under the ids that it uses."""
        is_shown = self._context.role.visibility_test(history.models)
        groups = self._context.cap_groups_of(history.threads[-1])
        everything = known_facts.all_known(self._ctx.store.db(), groups, self._ctx.clock(), is_shown)
        page_text = " ".join(map(cards_prompt.shown_text, prompts))
        known = known_facts.for_page(everything, page_text, chars)
        known |= known_lines.for_page(self._context, history.threads[-1], prompts, known, chars)
        known_texts = {name: known_facts.shown_text(item) for name, item in known.items()}
        return cards_prompt.question(prompts, known_texts), known

    def _keep_answer(
        self, page: _Page, known: dict[str, KnownItem], answer: cards_prompt.CardsAnswer, model: str
    ) -> None:
        context = self._context
        latest = page.threads[-1]
        scope = context.scope_of(latest)
        personal_scope = context.personal_scope_of(latest, scope)
        reviewed = keep_cards.ReviewedPage(page.prompts, known, scope, personal_scope, context.heeds_dates)
        with context.recording(model=model) as overview:
            conversations = pluralize(len(page.threads), "conversation")
            overview.note("read", f"{pluralize(len(page.prompts), 'prompt')} of {conversations}")
            # Each note is logged under its own conversation, so that it is forgotten with that.
            runs = {thread: context.new_run(thread, BY_HISTORY) for thread in page.threads}
            for card in answer.cards[: cards_prompt.MAX_CARDS]:
                _keep_card(card, reviewed, runs, overview)
            excess = len(answer.cards) - cards_prompt.MAX_CARDS
            if excess > 0:
                overview.note("dropped", f"{excess:,} more", "That is past the limit for one page.")
            for run in runs.values():
                if run.notes:
                    context.log(run, model)
            context.mark_for_proposing([personal_scope, scope])
            self._move_cursors(page)

    def _move_cursors(self, page: _Page) -> None:
        """Move them past the page. The rules' cursors move too, so that they make no second card of these words."""
        db = self._ctx.store.db()
        for thread, unread in page.unread.items():
            read = [prompt for prompt in page.prompts if prompt.thread == thread]
            reaches_end = len(read) == len(unread)
            if not read and not reaches_end:
                continue
            cursor = review_cursors.load(self._ctx, thread, HISTORY)
            cursor = review_cursors.after_prompts(cursor, thread, read, reaches_end=reaches_end)
            cursor = retry.recovered(cursor)
            if reaches_end:
                cursor = cursor.unqueued_if_done()._replace(halvings=0)
            learning_progress.save_cursor(db, cursor)
            if review_cursors.load(self._ctx, thread, STATEMENTS).at <= cursor.at:
                learning_progress.save_cursor(db, cursor._replace(reader=STATEMENTS, queued=0, halvings=0))

    def _handle_failure(self, history: PromptHistory, page: _Page, failure: ProviderFailure) -> bool:
        """Log a failure, and return whether to go on at once: with a shorter page, or past one that is refused."""
        first_cursor = review_cursors.load(self._ctx, page.threads[0], HISTORY)
        can_shrink = retry.can_halve(first_cursor) and len(page.prompts) > 1
        if failure.kind in ("too_long", "refused") and can_shrink:
            # What is too long for a model now will be so on every later page.
            affected = history.threads if failure.kind == "too_long" else page.threads
            with self._context.recording() as run:
                run.note("failed", failure.message, "A shorter page is tried.")
                for cursor in self._queued_cursors(affected).values():
                    halved = cursor._replace(halvings=first_cursor.halvings + 1)
                    learning_progress.save_cursor(run.db, halved)
            return True
        if failure.kind == "refused":
            self._leave_to_the_rules(page, failure)
            return True
        self.postpone(page.threads, failure, halve_page=can_shrink and failure.kind == "malformed")
        return False

    def _leave_to_the_rules(self, page: _Page, failure: ProviderFailure) -> None:
        scope = self._context.scope_of(page.threads[-1])
        with self._context.recording() as overview:
            next_step = f"The rules read its {pluralize(len(page.prompts), 'prompt')}."
            overview.note("failed", failure.message, next_step)
            for thread in page.threads:
                run = self._context.new_run(thread, BY_RULES)
                prompts = [prompt for prompt in page.prompts if prompt.thread == thread]
                RuleReview(self._context).keep_statements(run, thread, scope, prompts)
                if run.notes:
                    self._context.log(run, "")
            self._move_cursors(page)


def _keep_card(
    card: cards_prompt.OfferedCard,
    page: keep_cards.ReviewedPage,
    runs: dict[Thread, LearningRun],
    overview: LearningRun,
) -> None:
    """Keep a card with those of its quotes that the person really said, and log the others."""
    located: list[LocatedQuote] = []
    misquoted_threads = set()
    for quote in card.quotes:
        try:
            located.append(check_cards.locate(page.prompts, quote))
        except Unfounded as why:
            named = check_cards.named_prompt(page.prompts, quote)
            if named:
                misquoted_threads.add(named.thread)
                runs[named.thread].note("dropped", f"the quote “{scrub_and_cut(quote.quote)}”", str(why))
            else:
                overview.note("dropped", "a quote", str(why))
    if located:
        run = runs[located[0].prompt.thread]
        keep_cards.CardKeeper(run, page, card, located).keep()
    elif len(misquoted_threads) == 1:
        run = runs[misquoted_threads.pop()]
        run.note("dropped", scrub_and_cut(card.text), "None of its quotes is yours.")
    else:
        overview.note("dropped", "a card", "It has no quote of yours.")
