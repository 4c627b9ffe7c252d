"""A model's reading of one whole conversation, for its summary, root causes and recipes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lore.base.language.find_quote import Unfounded
from lore.core import learning_lock
from lore.core.model.conversations import Thread
from lore.core.model.facts import scrub_and_cut
from lore.core.scope import USER
from lore.core.store import learning_progress
from lore.core.store.learning_progress import MODEL, ReviewCursor
from lore.learning import keep_findings, review_cursors
from lore.learning.by_model import check_beliefs, check_recipe, conversation_prompt, known_facts, retry
from lore.learning.conversation_part import ConversationPart
from lore.learning.learning_run import LearningRun
from lore.learning.review_context import ReviewContext
from lore.learning.skills import learn_skills
from lore.llm.questions import ProviderFailure, Question

_MAX_SUMMARY_CHARS = 800


class ConversationReview:
    """The reader of whole conversations. A page's findings and its cursor commit together, so each page counts once."""

    def __init__(self, context: ReviewContext) -> None:
        self._context = context
        self._ctx = context.ctx

    def waiting(self, among: Sequence[Thread]) -> list[tuple[ReviewCursor, Thread]]:
        """Return the queued threads, in turn. What may be sent is checked again, since the settings can change."""
        queued = review_cursors.queued_threads(self._ctx, MODEL, among)
        return [(cursor, thread) for cursor, thread in queued if self._context.is_for_a_model(thread)]

    def read_page(self, thread: Thread) -> bool:
        """Send the next page, and return whether there is more. A failure is raised unless the review can go on."""
        with learning_lock.acquire(self._ctx):
            cursor = review_cursors.load(self._ctx, thread, MODEL)
            part = self._next_page(thread, cursor)
            if not conversation_prompt.shown_entries(part.entries):
                nothing = conversation_prompt.ConversationAnswer("", [])
                return self._keep_answer(part, cursor, nothing, model="")
            role = self._context.role
            try:
                models = role.model_chain(role.models_allowed_for([thread.engine]))
                question = self._question(part, cursor)
                answer, model = models.ask(question, conversation_prompt.ConversationAnswer)
            except ProviderFailure as failure:
                if self._handle_failure(part, cursor, failure):
                    return True
                raise
            return self._keep_answer(part, cursor, answer, model)

    def preview(self, thread: Thread, cursor: ReviewCursor) -> list[Question]:
        """Return what a model would be sent from this cursor on."""
        questions: list[Question] = []
        while True:
            part = self._next_page(thread, cursor)
            if not part.entries:
                return questions
            if conversation_prompt.shown_entries(part.entries):
                questions.append(self._question(part, cursor))
            cursor = review_cursors.after_part(cursor, part)

    def postpone(self, thread: Thread, failure: ProviderFailure, cursor: ReviewCursor) -> None:
        """Log a failure, and have the thread wait before it is tried again."""
        with self._context.recording(thread) as run:
            run.note("failed", failure.message, "It is tried again later.")
            learning_progress.save_cursor(run.db, retry.postponed(cursor, failure, run.now))

    def _next_page(self, thread: Thread, cursor: ReviewCursor) -> ConversationPart:
        part = review_cursors.next_part(self._ctx, thread, cursor)
        entries = conversation_prompt.first_page(part.entries, retry.page_chars(self._ctx, cursor))
        return ConversationPart(thread, entries, part.before, headless=part.headless)

    def _question(self, part: ConversationPart, cursor: ReviewCursor) -> Question:
        groups = self._context.cap_groups_of(part.thread)
        role = self._context.role
        is_shown = role.visibility_test(role.models_allowed_for([part.thread.engine]))
        known = known_facts.all_known(self._ctx.store.db(), groups, self._ctx.clock(), is_shown)
        facts = [item.text_with_paths for item in known if item.kind == "fact"]
        rejected = [item.text for item in known if item.kind == "rejection"]
        background = conversation_prompt.ReviewBackground(facts, rejected, cursor.summary)
        return conversation_prompt.question(part.entries, background, retry.page_chars(self._ctx, cursor))

    def _keep_answer(
        self, part: ConversationPart, cursor: ReviewCursor, answer: conversation_prompt.ConversationAnswer, model: str
    ) -> bool:
        """Keep what holds of an answer, move the cursor past the page, and return whether there is more."""
        thread = part.thread
        scope = self._context.scope_of(thread)
        with self._context.recording(thread, model) as run:
            self._keep_offers(run, part, scope, answer)
            cursor = retry.recovered(review_cursors.after_part(cursor, part))
            blanked = run.journal.erased_and_forgotten.secrets.blank(answer.summary, any_case=True)
            summary = scrub_and_cut(blanked, _MAX_SUMMARY_CHARS)
            if summary:
                run.note("summary", summary)
                cursor = cursor._replace(summary=summary)
            is_done = cursor.is_at_end(thread)
            if is_done:
                cursor = cursor.unqueued_if_done()
            learning_progress.save_cursor(run.db, cursor)
        return not is_done

    def _keep_offers(
        self, run: LearningRun, part: ConversationPart, scope: str, answer: conversation_prompt.ConversationAnswer
    ) -> None:
        for offered in answer.beliefs[: conversation_prompt.MAX_BELIEFS]:
            with _dropped_if_unfounded(run, offered.claim):
                finding, demotion = check_beliefs.checked_finding(part, offered)
                if demotion:
                    run.note("demoted", finding.claim.text, demotion)
                finding_scope = self._context.scope_for_finding(finding, part.thread, scope)
                keep_findings.keep_from_model(run, finding_scope, finding, heeds_dates=self._context.heeds_dates)
        if scope != USER:
            for file in answer.files[: conversation_prompt.MAX_FILES]:
                with _dropped_if_unfounded(run, f"{file.path}: {file.purpose}"):
                    keep_findings.propose_file_map_row(run, scope, check_beliefs.checked_row(part, file))
        if not self._ctx.settings["disable_skills"]:
            for skill in answer.skills[: conversation_prompt.MAX_SKILLS]:
                with _dropped_if_unfounded(run, f"the skill {skill.name}"):
                    recipe = check_recipe.checked_recipe(part, skill)
                    learn_skills.propose(self._ctx, run, scope, recipe, rewords=True)
        excess = len(answer.beliefs[conversation_prompt.MAX_BELIEFS :])
        excess += len(answer.files[conversation_prompt.MAX_FILES :])
        excess += len(answer.skills[conversation_prompt.MAX_SKILLS :])
        if excess:
            run.note("dropped", f"{excess:,} more", "That is past the limit for one part.")

    def _handle_failure(self, part: ConversationPart, cursor: ReviewCursor, failure: ProviderFailure) -> bool:
        """Log a failure, and return whether to go on at once: with a shorter page, or past one that is refused."""
        can_shrink = retry.can_halve(cursor) and len(conversation_prompt.shown_entries(part.entries)) > 1
        halved = cursor._replace(halvings=cursor.halvings + 1)
        if failure.kind in ("too_long", "refused") and can_shrink:
            cursor = halved
            next_step = "A shorter part is tried."
        elif failure.kind == "refused":
            cursor = review_cursors.after_part(cursor, part)._replace(halvings=0)
            span = f"{part.entries[0].position} to {part.entries[-1].position}"
            next_step = f"Entries {span} are left to the rules."
        else:
            if failure.kind == "malformed" and can_shrink:
                cursor = halved
            self.postpone(part.thread, failure, cursor)
            return False
        with self._context.recording(part.thread) as run:
            run.note("failed", failure.message, next_step)
            learning_progress.save_cursor(run.db, cursor)
        return True


@contextmanager
def _dropped_if_unfounded(run: LearningRun, text: str) -> Iterator[None]:
    try:
        yield
    except Unfounded as why:
        run.note("dropped", scrub_and_cut(text), scrub_and_cut(str(why)))
