"""The review tool. The model chooses which proposal to put to the person, and has no say in the answer."""

import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from mcp.server.elicitation import ElicitationResult
from mcp.server.mcpserver import Elicit, Resolve
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field, create_model

from lore.base.text import excerpt, short, visible
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act
from lore.core.write.changes import Result
from lore.errors import MatchNotFound, PersonRequired
from lore.mcp.call import Call, Desk, said
from lore.memory import render_facts
from lore.review import card_details, decide, queue, render_evidence, render_queue
from lore.review.card_details import Card
from lore.review.queue import Waiting
from lore.review.related_facts import RelatedFact

# Its own effect is a question. Whatever follows is the person's doing, and can be undone.
_ASKS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=False)
# Claude Code shows four lines of a form's message, and cuts each at the terminal's edge.
_LINES, _COLUMNS = 4, 72
_Choice = Literal["skip", "approve", "reject"]
_ChoiceWithReplacing = Literal["skip", "approve", "reject", "replace"]


class Decision(BaseModel):
    decision: _ChoiceWithReplacing


def _wrapped(texts: list[str]) -> list[str]:
    lines = [visible(text).strip() for text in texts]
    is_wide = any(unicodedata.east_asian_width(char) in ("W", "F") for line in lines for char in line)
    return [piece for line in lines for piece in textwrap.wrap(line, _COLUMNS >> is_wide, subsequent_indent="  ")]


def _change(waiting: Waiting) -> list[str]:
    return _wrapped(render_facts.diff(waiting.entry.was, waiting.entry.value))


def _related_fact(near: RelatedFact) -> list[str]:
    return _wrapped([f"{near.relation} {render_evidence.memory_of(near)}: {near.fact.text}"])


def _replaceable(card: Card) -> RelatedFact | None:
    """Return the closest related fact if the form can show all of it, since nothing may be removed unseen."""
    if card.related and len(_change(card.waiting) + _related_fact(card.related[0])) <= _LINES:
        return card.related[0]
    return None


def _description(card: Card) -> str:
    """Put the warnings first, since a client may cut the text short."""
    entry = card.waiting.entry
    parts = []
    if card.related and not _replaceable(card):
        near = card.related[0]
        parts.append(f'It {near.relation} "{excerpt(near.fact.text)}" ({render_evidence.replace_command(card, near)})')
    if card.check:
        parts.append(f"Its quote: {render_evidence.verdict(card.check)}")
    if entry.sayings:
        parts.append(render_evidence.repetition(entry).capitalize())
    parts.append(f"{short(entry.id)}, from {render_facts.who(entry.origin)}")
    latest = card.quotes[0].quote if card.quotes else ""
    parts.append(render_evidence.evidence(card) or latest or entry.why)
    return visible(excerpt(". ".join(parts).strip(), 300))


def _form(card: Card) -> Elicit[Decision]:
    message = _change(card.waiting)
    field = Field(title=visible(render_queue.headline(card.waiting)), description=_description(card))
    choice: Any = _Choice
    if near := _replaceable(card):
        message += _related_fact(near)
        choice = _ChoiceWithReplacing
    return Elicit("\n".join(message), create_model("Decision", __base__=Decision, decision=(choice, field)))


def _decide(ctx: Context, card: Card, decision: str) -> Result:
    name = card.waiting.entry.id
    if decision == "reject":
        return decide.reject(ctx, [name])[0]
    near = _replaceable(card)
    swap = [near.fact.item.key] if near and decision == "replace" else []
    return decide.approve(ctx, [name], swap=swap, shown=card)[0]


def _fits_a_form(waiting: Waiting) -> bool:
    """Nothing may be approved unseen, and a form can neither make room nor choose a version."""
    entry = waiting.entry
    is_plain = entry.source == "proposal" and entry.reason != "stale" and not waiting.over_by and not entry.skill
    return is_plain and len(_change(waiting)) <= _LINES


def tools(desk: Desk) -> Iterator[tuple[Callable[..., str], ToolAnnotations]]:
    def chosen(call: Call, proposal_id: str = "") -> Card:
        with desk.opened(call, as_person=True) as ctx:
            gate.require(ctx.actor, Act.REVIEW, "approve or reject")
            capabilities = call.request.client_capabilities
            if not (capabilities and capabilities.elicitation):
                raise PersonRequired("This client cannot show the user a form.", hint=gate.HOW_TO_REVIEW)
            found = (
                decide.find(ctx, [proposal_id]) if proposal_id else [each for each in queue.afresh(ctx) if each.here]
            )
            if not found and gate.missing_project(ctx.actor):
                raise MatchNotFound("Nothing awaits review outside projects.", hint="Name one by its `proposal_id`.")
            if not found:
                raise MatchNotFound("Nothing awaits review here.", hint="There is nothing to do.")
            if not (waiting := next(filter(_fits_a_form, found), None)):
                raise PersonRequired(f"{short(found[0].entry.id)} is too much for a form.", hint=gate.HOW_TO_REVIEW)
            return card_details.one(ctx, waiting)

    def ask(card: Annotated[Card, Resolve(chosen)]) -> Elicit[Decision]:
        return _form(card)

    def lore_review(
        call: Call,
        card: Annotated[Card, Resolve(chosen)],
        answer: Annotated[ElicitationResult[Decision], Resolve(ask)],
        proposal_id: Annotated[str, Field(description="By default, the most urgent.")] = "",
    ) -> str:
        """Show the user a proposal in a form, for them to approve or reject. Call it only when they ask to review."""
        name = card.waiting.entry.id
        if answer.action != "accept" or answer.data.decision == "skip":
            return f"The user did not decide, so {short(name)} still waits. Do not ask again."
        with desk.opened(call, as_person=True) as ctx:
            result = _decide(ctx, card, answer.data.decision)
            left = sum(each.here for each in queue.pending(ctx))
        return said([*render_queue.decided(result, seen=True), f"Still waiting: {left:,}."])

    yield lore_review, _ASKS
