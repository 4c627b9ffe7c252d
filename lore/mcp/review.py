"""The MCP tool for review. The model chooses which proposal to put to the person, and has no say in the answer."""

import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from mcp.server.elicitation import ElicitationResult
from mcp.server.mcpserver import Elicit, Resolve
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field, create_model

from lore.base.text import excerpt, short_id, visible
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.write.changes import WriteResult
from lore.errors import MatchNotFound, PersonRequired
from lore.guards import render_replay
from lore.mcp.call import Call, ToolSession, bounded_answer
from lore.memory import render_facts, render_labels
from lore.review import card_details, decide, render_evidence, render_queue, review_queue
from lore.review.card_details import ReviewCard
from lore.review.related_facts import RelatedFactMatch
from lore.review.review_queue import QueueItem

# Its own effect is a question. Whatever follows is the person's doing, and can be undone.
_ASKS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=False)
# Claude Code shows four lines of a form's message, and cuts each at the terminal's edge.
_FORM_LINES = 4
_FORM_COLUMNS = 72
_WITHOUT_GUARDS = "approve text only"


class FormAnswer(BaseModel):
    decision: str


def _wrapped(texts: list[str]) -> list[str]:
    lines = [visible(text).strip() for text in texts]
    width = _FORM_COLUMNS
    if any(unicodedata.east_asian_width(char) in ("W", "F") for char in "".join(lines)):
        width //= 2
    wrapped = []
    for line in lines:
        wrapped += textwrap.wrap(line, width, subsequent_indent="  ")
    return wrapped


def _change_lines(item: QueueItem) -> list[str]:
    return _wrapped(render_facts.diff_lines(item.entry.was, item.entry.value))


def _related_fact_lines(related: RelatedFactMatch) -> list[str]:
    text = render_labels.with_guards(related.fact.value)
    return _wrapped([f"{related.relation} {render_evidence.memory_title_of(related)}: {text}"])


def _replaceable(card: ReviewCard) -> RelatedFactMatch | None:
    """Return the closest related fact if the form can show all of it, since nothing may be removed unseen."""
    if not card.related:
        return None
    closest = card.related[0]
    lines = _change_lines(card.waiting) + _related_fact_lines(closest)
    if len(lines) > _FORM_LINES:
        return None
    return closest


def _replay_sentences(card: ReviewCard) -> list[str]:
    """Say what each new guard would have stopped: all the counts, and then the latest example of each."""
    replays = (card.replays or {}).values()
    counts = [f"`{replay.pattern}`: {render_replay.summary(replay)}" for replay in replays]
    examples = [f"Such as `{excerpt(replay.examples[0].text)}`" for replay in replays if replay.examples]
    return counts + examples


def _description(card: ReviewCard) -> str:
    """Return the text beside the form's field. The warnings come first, since a client may cut the text short."""
    entry = card.waiting.entry
    parts = _replay_sentences(card)
    if card.related and not _replaceable(card):
        related = card.related[0]
        command = render_evidence.replace_command(card, related)
        parts.append(f'It {related.relation} "{excerpt(related.fact.text)}" ({command})')
    if card.file_lines:
        parts.append(f"It {render_evidence.line_match_text(card.file_lines[0], 60)}")
    if card.check:
        parts.append(f"Its quote: {render_evidence.quote_check_text(card.check)}")
    if entry.sayings:
        parts.append(render_evidence.repetition_text(entry).capitalize())
    parts.append(f"{short_id(entry.id)}, from {render_facts.author_name(entry.origin)}")
    latest_quote = card.quotes[0].quote if card.quotes else ""
    parts.append(render_evidence.full_quote(card) or latest_quote or entry.why)
    return visible(excerpt(". ".join(parts).strip(), 600 if card.replays else 300))


def _form(card: ReviewCard) -> Elicit[FormAnswer]:
    message = _change_lines(card.waiting)
    field = Field(title=visible(render_queue.headline(card.waiting)), description=_description(card))
    choices = ["skip", "approve", "reject"]
    if render_queue.without_guards_label(card.waiting.entry):
        choices.insert(2, _WITHOUT_GUARDS)
    related = _replaceable(card)
    if related:
        message += _related_fact_lines(related)
        choices.append("replace")
    choice: Any = Literal.__getitem__(tuple(choices))
    return Elicit("\n".join(message), create_model("Decision", __base__=FormAnswer, decision=(choice, field)))


def _decide(ctx: Context, card: ReviewCard, decision: str) -> WriteResult:
    proposal_id = card.waiting.entry.id
    if decision == "reject":
        return decide.reject(ctx, [proposal_id])[0]
    related = _replaceable(card)
    swap = []
    if related and decision == "replace":
        swap.append(related.fact.item.key)
    return decide.approve(ctx, [proposal_id], swap=swap, shown=card, without_guards=decision == _WITHOUT_GUARDS)[0]


def _fits_a_form(item: QueueItem) -> bool:
    """Return whether a form can decide it. Nothing may be approved unseen, and a form cannot make room or pick."""
    entry = item.entry
    if entry.source != "proposal" or entry.reason == "stale" or item.over_by or entry.is_skill:
        return False
    return len(_change_lines(item)) <= _FORM_LINES


def _waiting_here(ctx: Context) -> list[QueueItem]:
    """Return the queue's items that belong here, of which there must be one."""
    items = [item for item in review_queue.pending_with_skill_edits(ctx) if item.here]
    if items:
        return items
    if gate.missing_project(ctx.actor):
        raise MatchNotFound("Nothing awaits review outside projects.", hint="Name one by its `proposal_id`.")
    raise MatchNotFound("Nothing awaits review here.", hint="There is nothing to do.")


def _choose_proposal(ctx: Context, proposal_id: str) -> QueueItem:
    """Return the proposal with this id or, without one, the most urgent here that fits a form."""
    candidates = decide.find(ctx, [proposal_id]) if proposal_id else _waiting_here(ctx)
    for item in candidates:
        if _fits_a_form(item):
            return item
    raise PersonRequired(f"{short_id(candidates[0].entry.id)} is too much for a form.", hint=gate.HOW_TO_REVIEW)


def tools(session: ToolSession) -> Iterator[tuple[Callable[..., str], ToolAnnotations]]:
    def chosen(call: Call, proposal_id: str = "") -> ReviewCard:
        with session.open(call, as_person=True) as ctx:
            gate.require(ctx.actor, Action.REVIEW, "approve or reject")
            capabilities = call.request.client_capabilities
            if not (capabilities and capabilities.elicitation):
                raise PersonRequired("This client cannot show the user a form.", hint=gate.HOW_TO_REVIEW)
            return card_details.full_card(ctx, _choose_proposal(ctx, proposal_id))

    def ask(card: Annotated[ReviewCard, Resolve(chosen)]) -> Elicit[FormAnswer]:
        return _form(card)

    def lore_review(
        call: Call,
        card: Annotated[ReviewCard, Resolve(chosen)],
        answer: Annotated[ElicitationResult[FormAnswer], Resolve(ask)],
        proposal_id: Annotated[str, Field(description="By default, the most urgent.")] = "",
    ) -> str:
        """Show the user a proposal in a form, for them to approve or reject. Call it only when they ask to review."""
        if answer.action != "accept" or answer.data.decision == "skip":
            return f"The user did not decide, so {short_id(card.waiting.entry.id)} still waits. Do not ask again."
        with session.open(call, as_person=True) as ctx:
            result = _decide(ctx, card, answer.data.decision)
            still_waiting = sum(item.here for item in review_queue.pending(ctx))
        lines = render_queue.decision_lines(result, already_shown=True)
        return bounded_answer([*lines, f"Still waiting: {still_waiting:,}."])

    yield lore_review, _ASKS
