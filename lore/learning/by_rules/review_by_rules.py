"""The part of a review that needs no model: reading a thread by rule, and queueing it for a model."""

from collections.abc import Sequence

from lore.base.language import compare_statements
from lore.core import learning_lock
from lore.core.model.beliefs import BY_RULES
from lore.core.model.conversations import Thread
from lore.core.store import beliefs_query, facts_apply, learning_progress
from lore.core.store.learning_progress import HISTORY, MODEL, RULES, SCREENING, STATEMENTS, Mark
from lore.learning import keep_findings, next_part
from lore.learning.by_rules import fixed_errors, stated_rules
from lore.learning.conversation_part import Finding
from lore.learning.review_session import ReviewRun
from lore.learning.run_log import Ledger
from lore.learning.skills import learn_skills
from lore.learning.user_prompt import Prompt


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
        return next_part.unread_prompts(self._ctx, thread, next_part.of(self._ctx, thread, self.readers(thread)[-1]))

    def read_part(self, thread: Thread) -> None:
        """Take one step with the first reader that is behind."""
        steps = {
            RULES: self._find_fixes,
            STATEMENTS: self._find_statements,
            SCREENING: self._screen,
            HISTORY: self._queue_prompts,
        }
        with learning_lock.taking(self._ctx):
            if mark := self._next_mark(thread):
                steps[mark.reader](thread, mark)

    def preview(self, thread: Thread, *, again: bool) -> list[str]:
        """Return what the rules would find, and write nothing."""
        found: list[str] = []
        if STATEMENTS in self.readers(thread):
            prompts = next_part.unread_prompts(
                self._ctx, thread, next_part.start(self._ctx, thread, STATEMENTS, again=again)
            )
            found += (finding.claim.text for finding in self._statements_in(thread, prompts))
        for part in next_part.parts(self._ctx, thread, next_part.start(self._ctx, thread, RULES, again=again)):
            found += (finding.claim.text for finding in fixed_errors.findings(part))
            found += (
                f"the skill {recipe.value.statement}" for recipe in learn_skills.found_in(self._ctx, part).recipes
            )
        return found

    def keep_statements(self, ledger: Ledger, thread: Thread, scope: str, prompts: Sequence[Prompt]) -> None:
        for finding in self._statements_in(thread, prompts):
            self._keep(ledger, thread, scope, finding)

    def _next_mark(self, thread: Thread) -> Mark | None:
        for reader in self.readers(thread):
            mark = next_part.of(self._ctx, thread, reader)
            if mark.queued < thread.last_at and not mark.is_at_end(thread):
                return mark
        return None

    def _find_fixes(self, thread: Thread, mark: Mark) -> None:
        part = next_part.next_part(self._ctx, thread, mark)
        found = list(fixed_errors.findings(part)) if part.entries else []
        practised = learn_skills.found_in(self._ctx, part)
        scope = self._run.scope_of(thread) if found or any(practised) else ""
        with self._run.recording(thread) as ledger:
            for finding in found:
                self._keep(ledger, thread, scope, finding)
            learn_skills.keep(self._ctx, ledger, scope, practised)
            # What is new may be a rewind, which takes back a prompt that a card quotes.
            self._run.weigh_later(item.scope for item, _ in beliefs_query.cited_from(ledger.db, thread.conversation))
            learning_progress.save(ledger.db, next_part.past(mark, part))

    def _find_statements(self, thread: Thread, mark: Mark) -> None:
        prompts = next_part.unread_prompts(self._ctx, thread, mark)
        found = self._statements_in(thread, prompts)
        scope = self._run.scope_of(thread) if found else ""
        with self._run.recording(thread, via=BY_RULES) as ledger:
            for finding in found:
                self._keep(ledger, thread, scope, finding)
            learning_progress.save(ledger.db, next_part.past_prompts(mark, thread, prompts, is_all=True))

    def _screen(self, thread: Thread, mark: Mark) -> None:
        part = next_part.next_part(self._ctx, thread, mark)
        is_worth_reading = bool(part.entries) and fixed_errors.has_fixed_failure(part)
        with self._run.recording(thread) as ledger:
            if is_worth_reading:
                next_part.enqueue(self._ctx, thread, MODEL)
            learning_progress.save(ledger.db, next_part.past(mark, part))

    def _queue_prompts(self, thread: Thread, mark: Mark) -> None:
        has_prompts = bool(next_part.unread_prompts(self._ctx, thread, mark))
        with self._run.recording(thread) as ledger:
            if has_prompts:
                next_part.enqueue(self._ctx, thread, HISTORY)
            else:
                learning_progress.save(ledger.db, next_part.past_prompts(mark, thread, [], is_all=True))

    def _statements_in(self, thread: Thread, prompts: Sequence[Prompt]) -> list[Finding]:
        if not prompts:
            return []
        db, known = self._ctx.store.db(), list[str]()
        for space in self._run.spaces_of(thread):
            known += [fact.text for fact in facts_apply.facts(db, space)]
            known += [
                body.value.text for _, body in facts_apply.open_proposals(db, space, self._ctx.clock()) if body.value
            ]
        return list(stated_rules.findings(prompts, known))

    def _keep(self, ledger: Ledger, thread: Thread, scope: str, finding: Finding) -> None:
        if finding.claim.stated and _corrects_a_user_fact(ledger, finding.claim.text):
            finding = finding._replace(personal=True)
        keep_findings.keep(
            ledger, self._run.home_of(finding, thread, scope), finding, heeds_dates=self._run.heeds_dates
        )


def _corrects_a_user_fact(ledger: Ledger, text: str) -> bool:
    """What is said of this project alone is an exception to such a fact, and no correction."""
    is_at_odds = any(compare_statements.compare(fact.text, text) == "corrects" for fact in ledger.facts("user"))
    return is_at_odds and not stated_rules.is_about_here(text)
