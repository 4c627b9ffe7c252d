"""The part of a review that needs no model: reading a thread by rule, and queueing it for a model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lore.base.language import compare_statements
from lore.core import learning_lock
from lore.core.model.beliefs import BY_RULES
from lore.core.model.conversations import Thread
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Cite
from lore.core.scope import USER, Scope
from lore.core.store import beliefs_query, facts_query, learning_progress
from lore.core.store.learning_progress import HISTORY, MODEL, RULES, SCREENING, STATEMENTS, ReviewCursor
from lore.learning import keep_findings, review_cursors
from lore.learning.by_rules import fixed_errors, repeated_facts, stated_rules
from lore.learning.conversation_part import BeliefFinding
from lore.learning.learning_run import LearningRun
from lore.learning.review_context import ReviewContext
from lore.learning.skills import learn_skills
from lore.learning.user_prompt import UserPrompt

_Repeat = tuple[StoredFact, Cite]  # a fact, and the words that say it again


class _LineRepeat(NamedTuple):
    """Words that say a line of an instruction file again."""

    said: str
    place: str
    cite: Cite


class RuleReview:
    """The readers that need no model. What one found and how far it got commit together, so each part counts once."""

    def __init__(self, context: ReviewContext, *, with_model: bool = True) -> None:
        self._context = context
        self._ctx = context.ctx
        self._with_model = with_model

    def readers(self, thread: Thread) -> list[str]:
        """Return a thread's readers. The last reads its prompts: where a model does that, the rules do not."""
        if self._with_model and self._context.is_for_a_model(thread):
            return [RULES, SCREENING, HISTORY]
        return [RULES, STATEMENTS]

    def has_unread(self, thread: Thread) -> bool:
        return self._first_cursor_behind(thread) is not None

    def unread_prompts(self, thread: Thread) -> list[UserPrompt]:
        prompt_reader = self.readers(thread)[-1]
        cursor = review_cursors.load(self._ctx, thread, prompt_reader)
        return review_cursors.unread_prompts(self._ctx, thread, cursor)

    def read_part(self, thread: Thread) -> None:
        """Take one step with the first reader that is behind."""
        steps = {
            RULES: self._find_fixes,
            STATEMENTS: self._find_statements,
            SCREENING: self._screen,
            HISTORY: self._queue_prompts,
        }
        with learning_lock.acquire(self._ctx):
            cursor = self._first_cursor_behind(thread)
            if cursor:
                steps[cursor.reader](thread, cursor)

    def preview(self, thread: Thread, *, again: bool) -> list[str]:
        """Return what the rules would find, and write nothing."""
        texts: list[str] = []
        if STATEMENTS in self.readers(thread):
            cursor = review_cursors.starting_point(self._ctx, thread, STATEMENTS, again=again)
            prompts = review_cursors.unread_prompts(self._ctx, thread, cursor)
            texts += [finding.claim.text for finding in self._statements_in(thread, prompts)]
        cursor = review_cursors.starting_point(self._ctx, thread, RULES, again=again)
        for part in review_cursors.remaining_parts(self._ctx, thread, cursor):
            texts += [finding.claim.text for finding in fixed_errors.findings(part)]
            recipes = learn_skills.found_in(self._ctx, part).recipes
            texts += [f"the skill {recipe.value.statement}" for recipe in recipes]
        return texts

    def keep_statements(self, run: LearningRun, thread: Thread, scope: str, prompts: Sequence[UserPrompt]) -> None:
        """Keep the standing instructions in these prompts, and move no cursor."""
        findings, repeats = self._new_and_repeated(thread, prompts)
        self._keep_all(run, thread, scope, findings, repeats)
        _keep_line_repeats(run, scope, self._repeats_of_lines(thread, prompts))

    def _first_cursor_behind(self, thread: Thread) -> ReviewCursor | None:
        for reader in self.readers(thread):
            cursor = review_cursors.load(self._ctx, thread, reader)
            if cursor.queued < thread.last_at and not cursor.is_at_end(thread):
                return cursor
        return None

    def _find_fixes(self, thread: Thread, cursor: ReviewCursor) -> None:
        """Keep the fixes, the recipes and the uses of skills in the next part."""
        part = review_cursors.next_part(self._ctx, thread, cursor)
        fixes = list(fixed_errors.findings(part)) if part.entries else []
        skill_findings = learn_skills.found_in(self._ctx, part)
        scope = ""
        if fixes or skill_findings.recipes or skill_findings.uses:
            scope = self._context.scope_of(thread)
        with self._context.recording(thread) as run:
            for finding in fixes:
                self._keep(run, thread, scope, finding)
            learn_skills.keep(self._ctx, run, scope, skill_findings)
            # What is new may be a rewind, which takes back a prompt that a card quotes.
            self._context.mark_for_proposing(
                item.scope for item, _ in beliefs_query.evidence_from(run.db, thread.conversation)
            )
            learning_progress.save_cursor(run.db, review_cursors.after_part(cursor, part))

    def _find_statements(self, thread: Thread, cursor: ReviewCursor) -> None:
        prompts = review_cursors.unread_prompts(self._ctx, thread, cursor)
        findings, repeats = self._new_and_repeated(thread, prompts)
        line_repeats = self._repeats_of_lines(thread, prompts)
        scope = self._context.scope_of(thread) if findings or repeats or line_repeats else ""
        with self._context.recording(thread, via=BY_RULES) as run:
            self._keep_all(run, thread, scope, findings, repeats)
            _keep_line_repeats(run, scope, line_repeats)
            learning_progress.save_cursor(
                run.db, review_cursors.after_prompts(cursor, thread, prompts, reaches_end=True)
            )

    def _screen(self, thread: Thread, cursor: ReviewCursor) -> None:
        """Queue the thread for a model to read whole, if a failure was fixed in its next part."""
        part = review_cursors.next_part(self._ctx, thread, cursor)
        is_worth_reading = bool(part.entries) and fixed_errors.has_fixed_failure(part)
        with self._context.recording(thread) as run:
            if is_worth_reading:
                review_cursors.enqueue(self._ctx, thread, MODEL)
            learning_progress.save_cursor(run.db, review_cursors.after_part(cursor, part))

    def _queue_prompts(self, thread: Thread, cursor: ReviewCursor) -> None:
        has_prompts = bool(review_cursors.unread_prompts(self._ctx, thread, cursor))
        with self._context.recording(thread) as run:
            if has_prompts:
                review_cursors.enqueue(self._ctx, thread, HISTORY)
            else:
                learning_progress.save_cursor(
                    run.db, review_cursors.after_prompts(cursor, thread, [], reaches_end=True)
                )

    def _statements_in(self, thread: Thread, prompts: Sequence[UserPrompt]) -> list[BeliefFinding]:
        if not prompts:
            return []
        db = self._ctx.store.db()
        known_texts = []
        for group in self._context.cap_groups_of(thread):
            known_texts += [fact.text for fact in facts_query.in_group(db, group)]
            proposals = facts_query.open_proposals(db, group, self._ctx.clock())
            known_texts += [proposal.value.text for _, proposal in proposals if proposal.value]
        return list(stated_rules.findings(prompts, known_texts))

    def _new_and_repeated(
        self, thread: Thread, prompts: Sequence[UserPrompt]
    ) -> tuple[list[BeliefFinding], list[_Repeat]]:
        """Return the standing instructions, and the other words that say a fact again."""
        if not prompts:
            return [], []
        db = self._ctx.store.db()
        facts = [fact for group in self._context.cap_groups_of(thread) for fact in facts_query.in_group(db, group)]
        now = self._ctx.clock()
        wordings = repeated_facts.FactWordings(db, [fact for fact in facts if not fact.value.is_expired(now)])
        findings = []
        repeats: list[_Repeat] = []
        for finding in self._statements_in(thread, prompts):
            fact = wordings.fact_said_by(finding.claim.text)
            # One in the fact's own words reaches the fact as a belief, and on its way withdraws a card against it.
            if fact and not compare_statements.covers(fact.text, finding.claim.text):
                repeats.append((fact, finding.evidence[0]))
            else:
                findings.append(finding)
        if facts:
            found = {finding.evidence[0] for finding in findings}
            for prompt in prompts:
                repeats += [(fact, cite) for fact, cite in _plain_repeats(wordings, prompt) if cite not in found]
        return findings, repeats

    def _repeats_of_lines(self, thread: Thread, prompts: Sequence[UserPrompt]) -> list[_LineRepeat]:
        """Return the plain sentences that say a line of an instruction file."""
        if not prompts:
            return []
        scope = Scope.of_project(self._context.project_of(thread))
        index = self._context.project_lines.of_scope(scope, thread.cwd)
        if not index.lines:
            return []
        repeats = []
        for prompt in prompts:
            for rule, quote in stated_rules.plain_statements(prompt.entry.text):
                said = repeated_facts.without_reminder(rule)
                line = index.line_saying(said)
                if line and not repeated_facts.could_be_a_task(rule):
                    repeats.append(_LineRepeat(said, line.place, prompt.cite(quote)))
        return repeats

    def _keep_all(
        self, run: LearningRun, thread: Thread, scope: str, findings: list[BeliefFinding], repeats: list[_Repeat]
    ) -> None:
        for finding in findings:
            self._keep(run, thread, scope, finding)
        for fact, cite in repeats:
            repeat_scope = self._context.personal_scope_of(thread, scope) if fact.item.scope == USER else scope
            keep_findings.keep_repeat_of_fact(run, repeat_scope, fact, [cite])

    def _keep(self, run: LearningRun, thread: Thread, scope: str, finding: BeliefFinding) -> None:
        if finding.claim.stated and _corrects_a_user_fact(run, finding.claim.text):
            finding = finding._replace(personal=True)
        finding_scope = self._context.scope_for_finding(finding, thread, scope)
        keep_findings.keep(run, finding_scope, finding, heeds_dates=self._context.heeds_dates)


def _keep_line_repeats(run: LearningRun, scope: str, repeats: list[_LineRepeat]) -> None:
    for said, place, cite in repeats:
        is_against_a_fact = any(compare_statements.compare(fact.text, said) == "corrects" for fact in run.facts(scope))
        if not is_against_a_fact:
            keep_findings.keep_repeat_of_line(run, scope, said, place, [cite])


def _plain_repeats(wordings: repeated_facts.FactWordings, prompt: UserPrompt) -> Iterator[_Repeat]:
    for rule, quote in stated_rules.plain_statements(prompt.entry.text):
        fact = wordings.fact_said_by(rule)
        if fact and not repeated_facts.could_be_a_task(rule):
            yield fact, prompt.cite(quote)


def _corrects_a_user_fact(run: LearningRun, text: str) -> bool:
    is_at_odds = any(compare_statements.compare(fact.text, text) == "corrects" for fact in run.facts(USER))
    # What is said of this project alone is an exception to such a fact, and no correction.
    return is_at_odds and not stated_rules.is_about_here(text)
