"""The part of a review that needs no model: reading a thread by rule, and queueing it for a model."""

from collections.abc import Sequence

from lore.derive import repairs, statements
from lore.derive.parts import Finding
from lore.derive.prompts import Prompt
from lore.model import likeness
from lore.model.beliefs import BY_RULES
from lore.model.sources import Thread
from lore.service import marks, practice, turns
from lore.service.review_run import ReviewRun
from lore.store import reviews, state
from lore.store.beliefs import records
from lore.store.reviews import HISTORY, MODEL, RULES, SCREENING, STATEMENTS, Mark
from lore.tend import keeping
from lore.tend.ledger import Ledger


class RuleReview:
    """What was found and how far a reader got commit together, so each part counts once."""

    def __init__(self, run: ReviewRun, *, with_model: bool = True) -> None:
        self._run = run
        self._ctx = run.ctx
        self._with_model = with_model

    def readers(self, thread: Thread) -> list[str]:
        """Return a thread's readers. The last reads its prompts: where a model does that, the rules do not."""
        if self._with_model and self._run.is_for_a_model(thread):
            return [RULES, SCREENING, HISTORY]
        return [RULES, STATEMENTS]

    def has_unread(self, thread: Thread) -> bool:
        return self._next_mark(thread) is not None

    def unread_prompts(self, thread: Thread) -> list[Prompt]:
        return marks.unread_prompts(self._ctx, thread, marks.of(self._ctx, thread, self.readers(thread)[-1]))

    def read_part(self, thread: Thread) -> None:
        """Take one step with the first reader that is behind."""
        steps = {
            RULES: self._find_fixes,
            STATEMENTS: self._find_statements,
            SCREENING: self._screen,
            HISTORY: self._queue_prompts,
        }
        with turns.taking(self._ctx):
            if mark := self._next_mark(thread):
                steps[mark.reader](thread, mark)

    def preview(self, thread: Thread, *, again: bool) -> list[str]:
        """Return what the rules would find, and write nothing."""
        found: list[str] = []
        if STATEMENTS in self.readers(thread):
            prompts = marks.unread_prompts(self._ctx, thread, marks.start(self._ctx, thread, STATEMENTS, again=again))
            found += (finding.claim.text for finding in self._statements_in(thread, prompts))
        for part in marks.parts(self._ctx, thread, marks.start(self._ctx, thread, RULES, again=again)):
            found += (finding.claim.text for finding in repairs.findings(part))
            found += (f"the skill {recipe.value.statement}" for recipe in practice.found_in(self._ctx, part).recipes)
        return found

    def keep_statements(self, ledger: Ledger, thread: Thread, scope: str, prompts: Sequence[Prompt]) -> None:
        for finding in self._statements_in(thread, prompts):
            self._keep(ledger, thread, scope, finding)

    def _next_mark(self, thread: Thread) -> Mark | None:
        for reader in self.readers(thread):
            mark = marks.of(self._ctx, thread, reader)
            if mark.queued < thread.last_at and not mark.is_at_end(thread):
                return mark
        return None

    def _find_fixes(self, thread: Thread, mark: Mark) -> None:
        part = marks.next_part(self._ctx, thread, mark)
        found = list(repairs.findings(part)) if part.entries else []
        practised = practice.found_in(self._ctx, part)
        scope = self._run.scope_of(thread) if found or any(practised) else ""
        with self._run.recording(thread) as ledger:
            for finding in found:
                self._keep(ledger, thread, scope, finding)
            practice.keep(self._ctx, ledger, scope, practised)
            # What is new may be a rewind, which takes back a prompt that a card quotes.
            self._run.weigh_later(item.scope for item, _ in records.cited_from(ledger.db, thread.conversation))
            reviews.save(ledger.db, marks.past(mark, part))

    def _find_statements(self, thread: Thread, mark: Mark) -> None:
        prompts = marks.unread_prompts(self._ctx, thread, mark)
        found = self._statements_in(thread, prompts)
        scope = self._run.scope_of(thread) if found else ""
        with self._run.recording(thread, via=BY_RULES) as ledger:
            for finding in found:
                self._keep(ledger, thread, scope, finding)
            reviews.save(ledger.db, marks.past_prompts(mark, thread, prompts, is_all=True))

    def _screen(self, thread: Thread, mark: Mark) -> None:
        part = marks.next_part(self._ctx, thread, mark)
        is_worth_reading = bool(part.entries) and repairs.has_fixed_failure(part)
        with self._run.recording(thread) as ledger:
            if is_worth_reading:
                marks.enqueue(self._ctx, thread, MODEL)
            reviews.save(ledger.db, marks.past(mark, part))

    def _queue_prompts(self, thread: Thread, mark: Mark) -> None:
        has_prompts = bool(marks.unread_prompts(self._ctx, thread, mark))
        with self._run.recording(thread) as ledger:
            if has_prompts:
                marks.enqueue(self._ctx, thread, HISTORY)
            else:
                reviews.save(ledger.db, marks.past_prompts(mark, thread, [], is_all=True))

    def _statements_in(self, thread: Thread, prompts: Sequence[Prompt]) -> list[Finding]:
        if not prompts:
            return []
        db, known = self._ctx.db, list[str]()
        for space in self._run.spaces_of(thread):
            known += [fact.text for fact in state.facts(db, space)]
            known += [body.value.text for _, body in state.open_proposals(db, space, self._ctx.clock()) if body.value]
        return list(statements.findings(prompts, known))

    def _keep(self, ledger: Ledger, thread: Thread, scope: str, finding: Finding) -> None:
        if finding.claim.stated and _corrects_a_user_fact(ledger, finding.claim.text):
            finding = finding._replace(personal=True)
        keeping.keep(ledger, self._run.home_of(finding, thread, scope), finding, heeds_dates=self._run.heeds_dates)


def _corrects_a_user_fact(ledger: Ledger, text: str) -> bool:
    """What is said of this project alone is an exception to such a fact, and no correction."""
    is_at_odds = any(likeness.compare(fact.text, text) == "corrects" for fact in ledger.facts("user"))
    return is_at_odds and not statements.is_about_here(text)
