"""The parts of a card that help to judge it: what the person said, whose words its quote is, and the related facts."""

from collections.abc import Sequence

from lore.base.text import counted, fold, short
from lore.core.model.beliefs import HEADLESS
from lore.core.model.conversations import timestamp
from lore.core.model.ops import Cite
from lore.core.model.queue_entry import Entry
from lore.memory import render_facts
from lore.memory.render_facts import Json
from lore.review import check_quote
from lore.review.card_details import Card
from lore.review.check_quote import QuoteCheck
from lore.review.related_facts import RelatedFact

_SHOWN_QUOTES = 3
_NOT_FOUND = {
    "not_found": "not found in the conversation",
    "unchecked": "not checked, since the conversation cannot be read here",
}
_FOUND_IN = {
    check_quote.PERSON: "found in your own words",
    check_quote.PASTED: "not your words: found in text that you pasted",
    check_quote.AGENT: "not your words: found in the agent's own",
    check_quote.TOOL: "not your words: found in a tool's output",
    HEADLESS: "found in a headless run's prompt, which a script or an agent may have written",
}


def grounds_json(card: Card) -> Json:
    entry = card.waiting.entry
    return {
        "said": {
            "times": len(entry.sayings),
            "conversations": entry.conversations,
            "quotes": [_quote_json(cite) for cite in card.quotes],
        },
        "related": None if card.related is None else [_related_json(near) for near in card.related],
        "evidence_check": _check_json(card.check) if card.check else None,
    }


def _quote_json(cite: Cite) -> Json:
    return {"quote": cite.quote, "at": timestamp(cite.at), "engine": cite.engine, "session_id": cite.session}


def _related_json(near: RelatedFact) -> Json:
    item = near.fact.item
    return {
        "id": short(item.key),
        "text": near.fact.text,
        "relation": near.relation,
        **render_facts.place_json(item.scope),
    }


def _check_json(check: QuoteCheck) -> Json:
    return {
        "result": check.result,
        "speaker": check.speaker or None,
        "sentence": check.sentence or None,
        "session_id": check.session or None,
        "entry": check.reference or None,
        "at": timestamp(check.at) if check.at else None,
    }


def repetition(entry: Entry) -> str:
    """Say how often the person said it, or nothing if they never did."""
    if not entry.sayings:
        return ""
    if len(entry.sayings) == 1:
        return "said once"
    return f"said {counted(len(entry.sayings), 'time')} in {counted(entry.conversations, 'conversation')}"


def verdict(check: QuoteCheck) -> str:
    return _FOUND_IN[check.speaker] if check.speaker else _NOT_FOUND[check.result]


def evidence(card: Card) -> str:
    """Return the proposal's quote: where it was found, the whole sentence that it is from."""
    if card.check and card.check.sentence:
        return card.check.sentence
    return card.waiting.entry.evidence


def is_among(quote: str, cites: Sequence[Cite]) -> bool:
    return any(fold(quote) in fold(cite.quote) for cite in cites)


def quote_lines(card: Card) -> list[str]:
    """Show the person's latest quotes, and the proposal's own unless it is one of those."""
    entry = card.waiting.entry
    cites = card.quotes[:_SHOWN_QUOTES]
    lines = [f"  {repetition(entry)}:"] if cites else []
    lines += [f"    {timestamp(cite.at)[:10]}  {cite.quote}" for cite in cites]
    quote = evidence(card)
    if card.check and is_among(quote, cites):
        lines.append(f"  evidence: quoted above; {verdict(card.check)}")
    elif card.check:
        lines += [f"  evidence: {quote}", f"  {_check_sign(card.check)} {verdict(card.check)}"]
    elif quote and not is_among(quote, card.quotes):
        lines.append(f"  evidence: {quote}")
    return lines


def _check_sign(check: QuoteCheck) -> str:
    return "!" if check.result in ("other_words", "not_found") else " "


def related_lines(card: Card) -> list[str]:
    """Number the facts as the review's keys do."""
    lines = []
    for number, near in enumerate(card.replaceable, 1):
        where = f"{short(near.fact.item.key)} in {memory_of(near)}"
        lines.append(f"  {near.relation} fact {number}: {near.fact.text}  [{where}]")
    return lines


def memory_of(near: RelatedFact) -> str:
    return render_facts.space_title(render_facts.scope_name(near.fact.item))


def replace_command(card: Card, near: RelatedFact) -> str:
    return f"lore approve {short(card.waiting.entry.id)} --swap {short(near.fact.item.key)}"
