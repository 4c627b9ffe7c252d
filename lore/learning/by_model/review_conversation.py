"""A model's reading of one whole conversation, for its summary, root causes and recipes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lore.base.language.find_quote import Unfounded
from lore.core import learning_lock
from lore.core.model.conversations import Thread
from lore.core.model.facts import scrub_and_cut
from lore.core.store import learning_progress
from lore.core.store.learning_progress import MODEL, Mark
from lore.learning import keep_findings, next_part
from lore.learning.by_model import check_beliefs, check_recipe, conversation_prompt, known_facts, retry
from lore.learning.conversation_part import Part
from lore.learning.review_session import ReviewRun
from lore.learning.run_log import Ledger
from lore.learning.skills import learn_skills
from lore.llm.questions import Failure, Question

_MAX_SUMMARY = 800


class WholeReview:
    """What was found in a page and how far it got commit together, so each page counts once."""

    def __init__(self, run: ReviewRun) -> None:
        self._run = run
        self._ctx = run.ctx

    def waiting(self, among: Sequence[Thread]) -> list[tuple[Mark, Thread]]:
        """Return those that are queued, in turn. What may be sent is asked afresh, since the settings can change."""
        return [pair for pair in next_part.queued(self._ctx, MODEL, among) if self._run.is_for_a_model(pair[1])]

    def read_page(self, thread: Thread) -> bool:
        """Send the next page, and return whether there is more. A failure is raised unless the review can go on."""
        with learning_lock.taking(self._ctx):
            mark = next_part.of(self._ctx, thread, MODEL)
            part = self._page(thread, mark)
            answer, model = conversation_prompt.Answer("", []), ""
            if conversation_prompt.shown(part.entries):
                try:
                    roster = self._run.role.roster(self._run.role.reading([thread.engine]))
                    answer, model = roster.ask(self._question(part, mark), conversation_prompt.Answer)
                except Failure as failure:
                    if self._note_failure(part, mark, failure):
                        return True
                    raise
            return self._take(part, mark, answer, model)

    def preview(self, thread: Thread, mark: Mark) -> list[Question]:
        """Return what a model would be sent from this mark on."""
        asked = []
        while (part := self._page(thread, mark)).entries:
            if conversation_prompt.shown(part.entries):
                asked.append(self._question(part, mark))
            mark = next_part.past(mark, part)
        return asked

    def postpone(self, thread: Thread, failure: Failure, mark: Mark) -> None:
        with self._run.recording(thread) as ledger:
            ledger.note("failed", failure.message, "It is tried again later.")
            learning_progress.save(ledger.db, retry.postponed(mark, failure, ledger.now))

    def _page(self, thread: Thread, mark: Mark) -> Part:
        part = next_part.next_part(self._ctx, thread, mark)
        entries = conversation_prompt.page(part.entries, retry.page_chars(self._ctx, mark))
        return Part(thread, entries, part.before, headless=part.headless)

    def _question(self, part: Part, mark: Mark) -> Question:
        spaces = self._run.spaces_of(part.thread)
        is_shown = self._run.role.shows_to(self._run.role.reading([part.thread.engine]))
        everything = known_facts.everything(self._ctx.store.db(), spaces, self._ctx.clock(), is_shown)
        facts = [item.text for item in everything if item.kind == "fact"]
        rejected = [item.text for item in everything if item.kind == "rejection"]
        steering = conversation_prompt.Steering(facts, rejected, mark.summary)
        return conversation_prompt.question(part.entries, steering, retry.page_chars(self._ctx, mark))

    def _take(self, part: Part, mark: Mark, answer: conversation_prompt.Answer, model: str) -> bool:
        thread = part.thread
        scope = self._run.scope_of(thread)
        with self._run.recording(thread, model) as ledger:
            self._keep_offers(ledger, part, scope, answer)
            told = ledger.journal.kept_out.secrets.blank(answer.summary, any_case=True)
            if summary := scrub_and_cut(told, _MAX_SUMMARY):
                ledger.note("summary", summary)
            mark = retry.recovered(next_part.past(mark, part))._replace(summary=summary or mark.summary)
            learning_progress.save(ledger.db, mark.unqueued_if_done() if mark.is_at_end(thread) else mark)
        return not mark.is_at_end(thread)

    def _keep_offers(self, ledger: Ledger, part: Part, scope: str, answer: conversation_prompt.Answer) -> None:
        for offered in answer.beliefs[: conversation_prompt.MAX_BELIEFS]:
            with _dropped_if_unfounded(ledger, offered.claim):
                finding, demotion = check_beliefs.belief(part, offered)
                if demotion:
                    ledger.note("demoted", finding.claim.text, demotion)
                home = self._run.home_of(finding, part.thread, scope)
                keep_findings.keep_again(ledger, home, finding, heeds_dates=self._run.heeds_dates)
        if scope != "user":
            for file in answer.files[: conversation_prompt.MAX_FILES]:
                with _dropped_if_unfounded(ledger, f"{file.path}: {file.purpose}"):
                    keep_findings.propose_row(ledger, scope, check_beliefs.row(part, file))
        if not self._ctx.settings["disable_skills"]:
            for skill in answer.skills[: conversation_prompt.MAX_SKILLS]:
                with _dropped_if_unfounded(ledger, f"the skill {skill.name}"):
                    learn_skills.propose(self._ctx, ledger, scope, check_recipe.recipe(part, skill), rewords=True)
        excess = len(answer.beliefs[conversation_prompt.MAX_BELIEFS :]) + len(
            answer.files[conversation_prompt.MAX_FILES :]
        )
        excess += len(answer.skills[conversation_prompt.MAX_SKILLS :])
        if excess:
            ledger.note("dropped", f"{excess:,} more", "That is past the limit for one part.")

    def _note_failure(self, part: Part, mark: Mark, failure: Failure) -> bool:
        """Return whether to go on at once: with a shorter page, or past the shortest if the model refuses it."""
        can_shrink = retry.can_halve(mark) and len(conversation_prompt.shown(part.entries)) > 1
        if failure.trouble in ("too_long", "refused") and can_shrink:
            mark, then = mark._replace(halvings=mark.halvings + 1), "A shorter part is tried."
        elif failure.trouble == "refused":
            span = f"{part.entries[0].position} to {part.entries[-1].position}"
            mark, then = next_part.past(mark, part)._replace(halvings=0), f"Entries {span} are left to the rules."
        else:
            shrinks = can_shrink and failure.trouble == "malformed"
            self.postpone(part.thread, failure, mark._replace(halvings=mark.halvings + shrinks))
            return False
        with self._run.recording(part.thread) as ledger:
            ledger.note("failed", failure.message, then)
            learning_progress.save(ledger.db, mark)
        return True


@contextmanager
def _dropped_if_unfounded(ledger: Ledger, text: str) -> Iterator[None]:
    try:
        yield
    except Unfounded as why:
        ledger.note("dropped", scrub_and_cut(text), scrub_and_cut(str(why)))
