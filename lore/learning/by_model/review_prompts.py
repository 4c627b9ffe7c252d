"""A model's pass over a project's prompts, across its conversations and a page at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from lore.base.language.find_quote import Unfounded
from lore.base.model_names import Model
from lore.base.text import counted
from lore.core import learning_lock
from lore.core.model.beliefs import BY_HISTORY, BY_RULES
from lore.core.model.conversations import Thread
from lore.core.model.facts import scrub_and_cut
from lore.core.store import learning_progress
from lore.core.store.learning_progress import HISTORY, STATEMENTS, Mark
from lore.learning import next_part
from lore.learning.by_model import cards_prompt, check_cards, keep_cards, known_facts, retry
from lore.learning.by_model.check_cards import Said
from lore.learning.by_model.known_facts import Known
from lore.learning.by_rules.review_by_rules import RuleReview
from lore.learning.review_session import ReviewRun
from lore.learning.run_log import Ledger
from lore.learning.user_prompt import Prompt
from lore.llm.questions import Failure, Question


class History(NamedTuple):
    """The threads of one project that the same models may read, the oldest first."""

    project: str
    models: list[Model]
    threads: list[Thread]


class Size(NamedTuple):
    prompts: int
    requests: int


class _Page(NamedTuple):
    prompts: list[Prompt]
    unread: dict[Thread, list[Prompt]]  # of each queued thread, whether or not they fit
    chars: int

    @property
    def threads(self) -> list[Thread]:
        return list(dict.fromkeys(prompt.thread for prompt in self.prompts))


class HistoryReview:
    """A page's cards and the marks of its threads commit together, so each prompt counts once."""

    def __init__(self, run: ReviewRun) -> None:
        self._run = run
        self._ctx = run.ctx

    def waiting(self, among: Sequence[Thread]) -> list[tuple[Mark, Thread]]:
        """Return those that are queued. What may be sent is asked afresh, since the settings can change."""
        return [pair for pair in next_part.queued(self._ctx, HISTORY, among) if self._run.is_for_a_model(pair[1])]

    def histories(self, threads: Collection[Thread]) -> list[History]:
        """Group threads into what can be sent together. The project that was worked on last comes first."""
        groups: defaultdict[tuple[str, tuple[Model, ...]], list[Thread]] = defaultdict(list)
        for thread in sorted(threads, key=lambda thread: thread.last_at, reverse=True):
            groups[self._run.project_of(thread), tuple(self._run.role.reading([thread.engine]))].append(thread)
        return [
            History(project, list(models), sorted(group, key=lambda thread: thread.first_at))
            for (project, models), group in groups.items()
        ]

    def size(self, threads: Collection[Thread]) -> Size:
        """Return how many of their prompts are unread, and how many requests those take if none fails."""
        pages = [page for one in self.histories(threads) for page in self._every_page(one, again=False)]
        return Size(sum(map(len, pages)), len(pages))

    def preview(self, threads: Collection[Thread], *, again: bool) -> dict[Thread, list[Question]]:
        """Return the pages that would begin in each thread. When it is sent, a page has the earlier ones' cards too."""
        asked: dict[Thread, list[Question]] = {thread: [] for thread in threads}
        for one in self.histories(threads):
            for page in self._every_page(one, again=again):
                question, _ = self._question(one, page, self._ctx.settings["review_page_chars"])
                asked[page[0].thread].append(question)
        return asked

    def read_page(self, one: History) -> bool:
        """Send the next page, and return whether there is more. A failure is raised unless the pass can go on."""
        with learning_lock.taking(self._ctx):
            page = self._next_page(one)
            if not page.prompts:
                with self._run.recording():
                    self._move_marks(page)
                return False
            question, sent = self._question(one, page.prompts, page.chars)
            try:
                answer, model = self._run.role.roster(one.models).ask(question, cards_prompt.Answer)
            except Failure as failure:
                if self._note_failure(one, page, failure):
                    return True
                raise
            self._take(page, sent, answer, model)
            return bool(self._queued_marks(one.threads))

    def postpone(self, threads: Sequence[Thread], failure: Failure, *, halves: bool = False) -> None:
        with self._run.recording() as ledger:
            ledger.note("failed", failure.message, "It is tried again later.")
            for mark in self._queued_marks(threads).values():
                failed = retry.postponed(mark, failure, ledger.now)
                learning_progress.save(ledger.db, failed._replace(halvings=mark.halvings + halves))

    def _queued_marks(self, threads: Sequence[Thread]) -> dict[Thread, Mark]:
        found = {thread: next_part.of(self._ctx, thread, HISTORY) for thread in threads}
        return {thread: mark for thread, mark in found.items() if mark.queued and not mark.is_at_end(thread)}

    def _next_page(self, one: History) -> _Page:
        queued = self._queued_marks(one.threads)
        unread = {thread: next_part.unread_prompts(self._ctx, thread, mark) for thread, mark in queued.items()}
        prompts = cards_prompt.in_order(unread.values())
        if not prompts:
            return _Page([], unread, 0)
        chars = retry.page_chars(self._ctx, queued[prompts[0].thread])
        return _Page(next(cards_prompt.pages(prompts, chars)), unread, chars)

    def _every_page(self, one: History, *, again: bool) -> Iterator[list[Prompt]]:
        unread = (
            next_part.unread_prompts(self._ctx, thread, next_part.start(self._ctx, thread, HISTORY, again=again))
            for thread in one.threads
        )
        return cards_prompt.pages(cards_prompt.in_order(unread), self._ctx.settings["review_page_chars"])

    def _question(self, one: History, prompts: list[Prompt], chars: int) -> tuple[Question, dict[str, Known]]:
        is_shown = self._run.role.shows_to(one.models)
        everything = known_facts.everything(
            self._ctx.store.db(), self._run.spaces_of(one.threads[-1]), self._ctx.clock(), is_shown
        )
        sent = known_facts.for_page(everything, " ".join(map(cards_prompt.shown_text, prompts)), chars)
        return cards_prompt.question(prompts, {name: known_facts.shown_text(item) for name, item in sent.items()}), sent

    def _take(self, page: _Page, sent: dict[str, Known], answer: cards_prompt.Answer, model: str) -> None:
        run, latest = self._run, page.threads[-1]
        scope = run.scope_of(latest)
        reading = keep_cards.Reading(page.prompts, sent, scope, run.personal_scope_of(latest, scope), run.heeds_dates)
        with run.recording(model=model) as overview:
            conversations = counted(len(page.threads), "conversation")
            overview.note("read", f"{counted(len(page.prompts), 'prompt')} of {conversations}")
            # Each note is logged under its own conversation, so that it is forgotten with that.
            ledgers = {thread: run.ledger(thread, BY_HISTORY) for thread in page.threads}
            for card in answer.cards[: cards_prompt.MAX_CARDS]:
                _keep_card(card, reading, ledgers, overview)
            if excess := len(answer.cards[cards_prompt.MAX_CARDS :]):
                overview.note("dropped", f"{excess:,} more", "That is past the limit for one page.")
            for ledger in ledgers.values():
                if ledger.notes:
                    run.log(ledger, model)
            run.weigh_later([reading.personal_scope, scope])
            self._move_marks(page)

    def _move_marks(self, page: _Page) -> None:
        """Move them past the page. The rules' marks move too, so that they never make a second card of these words."""
        db = self._ctx.store.db()
        for thread, unread in page.unread.items():
            read = [prompt for prompt in page.prompts if prompt.thread == thread]
            is_all = len(read) == len(unread)
            if not read and not is_all:
                continue
            mark = retry.recovered(
                next_part.past_prompts(next_part.of(self._ctx, thread, HISTORY), thread, read, is_all=is_all)
            )
            learning_progress.save(db, mark.unqueued_if_done()._replace(halvings=0) if is_all else mark)
            if next_part.of(self._ctx, thread, STATEMENTS).at <= mark.at:
                learning_progress.save(db, mark._replace(reader=STATEMENTS, queued=0, halvings=0))

    def _note_failure(self, one: History, page: _Page, failure: Failure) -> bool:
        """Return whether to go on at once: with a shorter page, or past the shortest if the model refuses it."""
        first = next_part.of(self._ctx, page.threads[0], HISTORY)
        can_shrink = retry.can_halve(first) and len(page.prompts) > 1
        if failure.trouble in ("too_long", "refused") and can_shrink:
            # What is too long for a model now will be so on every later page.
            affected = one.threads if failure.trouble == "too_long" else page.threads
            with self._run.recording() as ledger:
                ledger.note("failed", failure.message, "A shorter page is tried.")
                for mark in self._queued_marks(affected).values():
                    learning_progress.save(ledger.db, mark._replace(halvings=first.halvings + 1))
            return True
        if failure.trouble == "refused":
            self._leave_to_the_rules(page, failure)
            return True
        self.postpone(page.threads, failure, halves=can_shrink and failure.trouble == "malformed")
        return False

    def _leave_to_the_rules(self, page: _Page, failure: Failure) -> None:
        scope = self._run.scope_of(page.threads[-1])
        with self._run.recording() as overview:
            overview.note("failed", failure.message, f"The rules read its {counted(len(page.prompts), 'prompt')}.")
            for thread in page.threads:
                ledger = self._run.ledger(thread, BY_RULES)
                own = [prompt for prompt in page.prompts if prompt.thread == thread]
                RuleReview(self._run).keep_statements(ledger, thread, scope, own)
                if ledger.notes:
                    self._run.log(ledger, "")
            self._move_marks(page)


def _keep_card(
    card: cards_prompt.Card, reading: keep_cards.Reading, ledgers: dict[Thread, Ledger], overview: Ledger
) -> None:
    """Keep a card with those of its quotes that the person really said, and log the others."""
    said: list[Said] = []
    named_threads = set()
    for quote in card.quotes:
        try:
            said.append(check_cards.locate(reading.prompts, quote))
        except Unfounded as why:
            if named := check_cards.named_prompt(reading.prompts, quote):
                named_threads.add(named.thread)
                ledgers[named.thread].note("dropped", f"the quote “{scrub_and_cut(quote.quote)}”", str(why))
            else:
                overview.note("dropped", "a quote", str(why))
    if said:
        ledger = ledgers[said[0].prompt.thread]
        keep_cards.CardKeeper(ledger, reading, card, said).keep()
    elif len(named_threads) == 1:
        ledgers[named_threads.pop()].note("dropped", scrub_and_cut(card.text), "None of its quotes is yours.")
    else:
        overview.note("dropped", "a card", "It has no quote of yours.")
