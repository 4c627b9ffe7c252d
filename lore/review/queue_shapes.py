"""The JSON shapes of the review queue and of a decision. The manual's reference is made from these classes."""

from typing import Any

from msgspec import Struct, field, to_builtins
from msgspec.structs import asdict

from lore.base.text import short_id
from lore.core.model.conversations import timestamp
from lore.core.model.ops import Cite
from lore.core.write.changes import WriteResult
from lore.guards.replay_shapes import GuardReplayJson
from lore.memory import fact_shapes
from lore.memory.fact_shapes import AuthorJson, GuardJson, optional_timestamp, project_of, scope_name, statement_of
from lore.review.card_details import ReviewCard
from lore.review.check_quote import QuoteCheck
from lore.review.compare_with_lines import LineMatch, shown_text
from lore.review.related_facts import RelatedFactMatch
from lore.review.review_queue import QueueItem
from lore.review.undo_rejection import Rejection
from lore.skills.skill_shapes import SkillChangeJson, skill_change_json


class OriginJson(AuthorJson, kw_only=True):
    """Who proposed something, when, and on which machine."""

    at: str
    machine: str


class ProposalJson(Struct, kw_only=True):
    """What awaits review. Its text is never shortened. A conflict has `choices`, each with its globs and guards.

    It also has the keys of its [grounds](#grounds) and, unless it is a removal, those of its [wording](#wording).
    """

    id: str
    reason: str
    text: str
    action: str
    op_class: str | None = field(name="class")
    scope: str | None
    project: str | None
    was: str | None
    was_paths: list[str]
    was_guards: list[GuardJson]
    choices: list[str | None]
    choice_paths: list[list[str]]
    choice_guards: list[list[GuardJson]]
    disputed: bool
    why: str
    evidence: str
    origin: OriginJson
    cost: int
    over_by: int
    skill: SkillChangeJson | None


def proposal_json(item: QueueItem) -> dict[str, Any]:
    """Return the keys of the proposed value, if there is one, followed by those of `ProposalJson`."""
    entry = item.entry
    author = fact_shapes.author_json(entry.origin)
    skill = None
    if entry.is_skill:
        skill = skill_change_json(entry.skill, entry.was, entry.value, item.evaluation)
    proposal = ProposalJson(
        id=short_id(entry.id),
        reason=entry.reason,
        text=entry.text,
        action=entry.action,
        op_class=entry.item.cls or None,
        scope=scope_name(entry.item.scope) or None,
        project=project_of(entry.item.scope),
        was=statement_of(entry.was),
        was_paths=fact_shapes.paths_of(entry.was),
        was_guards=fact_shapes.guards_json(entry.was),
        choices=[statement_of(choice.value) for choice in entry.choices],
        choice_paths=[fact_shapes.paths_of(choice.value) for choice in entry.choices],
        choice_guards=[fact_shapes.guards_json(choice.value) for choice in entry.choices],
        disputed=entry.disputed,
        why=entry.why,
        evidence=entry.evidence,
        origin=OriginJson(**asdict(author), at=timestamp(entry.at), machine=entry.machine),
        cost=item.cost,
        over_by=item.over_by,
        skill=skill,
    )
    keys: dict[str, Any] = {}
    if entry.value:
        keys.update(to_builtins(fact_shapes.value_json(entry.value)))
    keys.update(to_builtins(proposal))
    return keys


class Quote(Struct, frozen=True):
    """The person's own words, and the conversation that they are from."""

    quote: str
    at: str
    engine: str
    session_id: str


def _quote_json(cite: Cite) -> Quote:
    return Quote(quote=cite.quote, at=timestamp(cite.at), engine=cite.engine, session_id=cite.session)


class Repetition(Struct, frozen=True):
    """How often the person said it. The quotes are the latest, from different conversations first."""

    times: int
    conversations: int
    quotes: list[Quote]


class RelatedFact(Struct, frozen=True):
    """A fact that a proposal contradicts, repeats or resembles. Approving with it as the swap replaces it."""

    id: str
    text: str
    relation: str
    scope: str
    project: str | None
    guards: list[GuardJson] = []


def _related_fact_json(related: RelatedFactMatch) -> RelatedFact:
    item = related.fact.item
    return RelatedFact(
        id=short_id(item.key),
        text=related.fact.text,
        relation=related.relation,
        scope=scope_name(item.scope),
        project=project_of(item.scope),
        guards=fact_shapes.guards_json(related.fact.value),
    )


class RelatedLine(Struct, frozen=True):
    """A line of an instruction file that a proposal contradicts, repeats or resembles."""

    file: str
    line: int
    text: str
    relation: str


def _related_line_json(match: LineMatch) -> RelatedLine:
    return RelatedLine(match.line.file, match.line.number, shown_text(match.line), match.relation)


class EvidenceCheck(Struct, frozen=True):
    """The result is own_words, other_words, not_found or unchecked. The rest says where the quote was found."""

    result: str
    speaker: str | None
    sentence: str | None
    session_id: str | None
    entry: str | None
    at: str | None


def _evidence_check_json(check: QuoteCheck) -> EvidenceCheck:
    return EvidenceCheck(
        result=check.result,
        speaker=check.speaker or None,
        sentence=check.sentence or None,
        session_id=check.session or None,
        entry=check.reference or None,
        at=optional_timestamp(check.at),
    )


class GroundsJson(Struct, kw_only=True):
    """What helps to judge a proposal: how often you `said` it, and the [related facts](review.md#related-facts).

    `evidence_check` is for [an agent's quote](review.md#quotes). Its `speaker` is `user`, `pasted`, `headless`, `agent`
    or `tool`. Past the first 50 proposals, `related`, `file_lines`, `evidence_check` and `replays` are null.

    `replays` has one for each [guard](review.md#guards) that approving would switch on. It is also null for a proposal
    with such a guard once a list has replayed ten, or has spent a second on that.
    """

    said: Repetition
    related: list[RelatedFact] | None = None
    evidence_check: EvidenceCheck | None = None
    replays: list[GuardReplayJson] | None = None
    file_lines: list[RelatedLine] | None = None


def grounds_json(card: ReviewCard) -> GroundsJson:
    entry = card.waiting.entry
    quotes = [_quote_json(cite) for cite in card.quotes]
    said = Repetition(times=len(entry.sayings), conversations=entry.conversation_count, quotes=quotes)
    shape = GroundsJson(said=said)
    if card.related is not None:
        shape.related = [_related_fact_json(related) for related in card.related]
    if card.check:
        shape.evidence_check = _evidence_check_json(card.check)
    if card.replays is not None:
        shape.replays = list(card.replays.values())
    if card.file_lines is not None:
        shape.file_lines = [_related_line_json(match) for match in card.file_lines]
    return shape


def card_json(card: ReviewCard) -> dict[str, Any]:
    """Return the keys of a proposal, followed by those of its grounds."""
    return {**proposal_json(card.waiting), **to_builtins(grounds_json(card))}


class RejectedJson(Struct, kw_only=True):
    """A proposal that was rejected, as `lore pending --rejected` lists it. `reason` is the one that you gave."""

    id: str
    text: str
    action: str
    scope: str
    project: str | None
    reason: str
    rejected_at: str


def rejected_json(rejection: Rejection) -> RejectedJson:
    entry = rejection.item.entry
    return RejectedJson(
        id=short_id(entry.id),
        text=entry.text,
        action=entry.action,
        scope=scope_name(entry.item.scope),
        project=project_of(entry.item.scope),
        reason=rejection.reason,
        rejected_at=timestamp(rejection.at),
    )


class DecisionJson(Struct, kw_only=True):
    """What came of approving or rejecting a proposal. After `lore reject`, the `status` is `rejected`.

    After `lore reject --undo` it is `staged`, with the proposal's new `id`, or `unchanged` if memory has it by now.
    `paths` and `guards` are those of the fact as it was approved.
    """

    status: str
    id: str
    text: str
    paths: list[str]
    guards: list[GuardJson]


def decision_json(result: WriteResult) -> DecisionJson:
    approved = None if result.status == "rejected" else result.value
    return DecisionJson(
        status=result.status,
        id=short_id(result.id),
        text=result.text,
        paths=fact_shapes.paths_of(approved),
        guards=fact_shapes.guards_json(approved),
    )
