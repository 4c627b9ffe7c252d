"""The parts of a card that help to judge it: what the person said, whose words its quote is, and the related facts."""

from collections.abc import Sequence

from lore.base.text import comparison_key, excerpt, pluralize, short_id
from lore.core.model.beliefs import HEADLESS
from lore.core.model.conversations import timestamp
from lore.core.model.ops import Cite
from lore.core.model.queue_entry import QueueEntry
from lore.memory import render_facts, render_labels
from lore.memory.fact_shapes import scope_name
from lore.review import check_quote, compare_with_lines
from lore.review.card_details import ReviewCard
from lore.review.check_quote import QuoteCheck
from lore.review.compare_with_lines import LineMatch
from lore.review.related_facts import RelatedFactMatch

_SHOWN_QUOTES = 3
_SHOWN_LINE_CHARS = 400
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


def repetition_text(entry: QueueEntry) -> str:
    """Say how often the person said it, or nothing if they never did."""
    if not entry.sayings:
        return ""
    if len(entry.sayings) == 1:
        return "said once"
    return f"said {pluralize(len(entry.sayings), 'time')} in {pluralize(entry.conversation_count, 'conversation')}"


def quote_check_text(check: QuoteCheck) -> str:
    """Say whose words a quote turned out to be, or why that is not known."""
    if check.speaker:
        return _FOUND_IN[check.speaker]
    return _NOT_FOUND[check.result]


def full_quote(card: ReviewCard) -> str:
    """Return the proposal's quote: where it was found, the whole sentence that it is from."""
    if card.check and card.check.sentence:
        return card.check.sentence
    return card.waiting.entry.evidence


def is_quoted_in(quote: str, cites: Sequence[Cite]) -> bool:
    return any(comparison_key(quote) in comparison_key(cite.quote) for cite in cites)


def quote_lines(card: ReviewCard) -> list[str]:
    """Show the person's latest quotes, and the proposal's own unless it is one of those."""
    cites = card.quotes[:_SHOWN_QUOTES]
    lines = []
    if cites:
        lines.append(f"  {repetition_text(card.waiting.entry)}:")
    lines += [f"    {timestamp(cite.at)[:10]}  {cite.quote}" for cite in cites]
    quote = full_quote(card)
    if card.check and is_quoted_in(quote, cites):
        lines.append(f"  evidence: quoted above; {quote_check_text(card.check)}")
    elif card.check:
        lines.append(f"  evidence: {quote}")
        lines.append(f"  {_warning_sign(card.check)} {quote_check_text(card.check)}")
    elif quote and not is_quoted_in(quote, card.quotes):
        lines.append(f"  evidence: {quote}")
    return lines


def _warning_sign(check: QuoteCheck) -> str:
    return "!" if check.result in ("other_words", "not_found") else " "


def related_lines(card: ReviewCard) -> list[str]:
    """List the related facts, numbered as the review's keys are."""
    lines = []
    for number, related in enumerate(card.replaceable, 1):
        where = f"{short_id(related.fact.item.key)} in {memory_title_of(related)}"
        text = render_labels.with_guards(related.fact.value)
        lines.append(f"  {related.relation} fact {number}: {text}  [{where}]")
    return lines


def instruction_lines(card: ReviewCard) -> list[str]:
    """List the related lines of the instruction files."""
    return [f"  {line_match_text(match)}" for match in card.file_lines or ()]


def line_match_text(match: LineMatch, limit: int = _SHOWN_LINE_CHARS) -> str:
    return f"{match.relation} {match.line.place}: {excerpt(compare_with_lines.shown_text(match.line), limit)}"


def memory_title_of(related: RelatedFactMatch) -> str:
    """Return what a sentence calls the memory that a related fact is in."""
    return render_facts.memory_title(scope_name(related.fact.item.scope))


def replace_command(card: ReviewCard, related: RelatedFactMatch) -> str:
    """Return the command that approves a proposal in place of a related fact."""
    return f"lore approve {short_id(card.waiting.entry.id)} --swap {short_id(related.fact.item.key)}"
