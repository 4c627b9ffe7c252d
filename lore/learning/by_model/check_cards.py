"""Holding a model's card to what the person said (docs/learning.md, "What is checked")."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lore.base.language import compare_statements, english, find_quote, own_words
from lore.base.language.find_quote import Unfounded
from lore.core.model import facts
from lore.core.model.beliefs import INSISTED, Guess
from lore.core.model.ops import Cite, Claim
from lore.errors import LoreError
from lore.learning.by_model import cards_prompt
from lore.learning.by_rules import patterns, stated_rules
from lore.learning.user_prompt import Prompt

_MAX_CHARS = 400
_SHORTEST_QUOTE = len("use uv")
_MOST_BORROWED = 0.5  # the share of a card's words that only the agent, or pasted text, may have used
_UNSPACED = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2}"


class Said(NamedTuple):
    """A quote that was found in the person's own words."""

    prompt: Prompt
    sentences: str

    @property
    def evidence(self) -> Cite:
        return self.prompt.cite(self.sentences)


def named_prompt(page: Sequence[Prompt], quote: cards_prompt.Quote) -> Prompt | None:
    return page[quote.n - 1] if 0 < quote.n <= len(page) else None


def locate(page: Sequence[Prompt], quote: cards_prompt.Quote) -> Said:
    """Return where the person said a quote: in the prompt that it names, or else in the first that has it."""
    find_quote.require_length(quote.quote, _SHORTEST_QUOTE)
    pattern = find_quote.pattern(quote.quote)
    why = "It is in none of the prompts."
    for prompt in filter(None, [named_prompt(page, quote), *page]):
        for found in pattern.finditer(prompt.entry.text):
            if _is_typed(found):
                return Said(prompt, find_quote.whole_sentences(found))
            why = "It is in text that was pasted or quoted."
    raise Unfounded(why)


def claim(
    card: cards_prompt.Card, said: Sequence[Said], page: Sequence[Prompt], earlier: str = ""
) -> tuple[Claim, str]:
    """Return a card as a claim, and why it is no card yet if it was demoted. `earlier` is the text that it revises."""
    text = card.text.strip()
    if not find_quote.spelling(text):
        raise Unfounded("It has no text, and repeats nothing that is known.")
    if len(text) > _MAX_CHARS:
        raise Unfounded("It is too long for one sentence.")
    _require_names(text, said, page, earlier)
    if all(_says_the_opposite(quote.sentences, text) for quote in said):
        raise Unfounded("Its quotes say the opposite.")
    doubt = _doubt(text, said, page, earlier)
    kind = card.kind if card.kind in facts.KINDS else "rule"
    try:
        return Guess(text, kind, prior=prior(card)).claim(stated=True, lasting=card.lasting and not doubt), doubt
    except LoreError as error:
        raise Unfounded(error.message) from None


def prior(card: cards_prompt.Card) -> float | None:
    """Return the confidence with which a card starts, if it is higher than usual."""
    return INSISTED if card.insists else None


def _is_typed(found: re.Match[str]) -> bool:
    """Return whether most of a quote is the person's own. A sentence of theirs can have a quotation in it."""
    own = own_words.own(found.string)[found.start() : found.end()]
    return 2 * len("".join(own.split())) > len("".join(found[0].split()))


def _says_the_opposite(sentences: str, text: str) -> bool:
    """Only an order can. "You didn't run the tests" is a ground for "Run the tests"."""
    return stated_rules.gives_orders(sentences) and compare_statements.compare(sentences, text) == "corrects"


def _require_names(text: str, said: Sequence[Said], page: Sequence[Prompt], earlier: str) -> None:
    """Refuse a name that is not on the page, and an address that the person did not give."""
    typed = " ".join([earlier, *(own_words.own(prompt.entry.text) for prompt in _conversations_of(said, page))])
    for address in re.findall(r"\w://([^\s`'\")]+)", text):
        if not find_quote.is_mentioned(address, typed):
            raise Unfounded(f"You did not give the address {address}.")
    everything = " ".join([earlier, *(f"{prompt.answer_before} {prompt.entry.text}" for prompt in page)])
    for name in find_quote.names(text):
        if not find_quote.is_mentioned(name, everything):
            raise Unfounded(f"Nobody mentioned {name}.")


def _doubt(text: str, said: Sequence[Said], page: Sequence[Prompt], earlier: str) -> str:
    """Return why a card may not be what the person meant, or an empty string."""
    words = _telling_words(text)
    nearby = _conversations_of(said, page)
    typed = _telling_words(earlier).union(*(_telling_words(own_words.own(prompt.entry.text)) for prompt in nearby))
    quoted = _telling_words(earlier).union(*(_telling_words(own_words.own(quote.prompt.entry.text)) for quote in said))
    answered = frozenset().union(*(_telling_words(quote.prompt.answer_before) for quote in said))
    pasted = frozenset().union(*(_telling_words(quote.prompt.entry.text) for quote in said))
    if words and words.isdisjoint(quoted | answered):
        return "It has no word of the prompts that it quotes."
    points_elsewhere = any(patterns.has(patterns.POINTER, quote.sentences) for quote in said)
    if not points_elsewhere and len(words & (answered | pasted) - typed) > _MOST_BORROWED * len(words):
        return "Most of its words are the agent's, or were pasted."
    return ""


def _conversations_of(said: Sequence[Said], page: Sequence[Prompt]) -> list[Prompt]:
    conversations = {quote.prompt.thread.conversation for quote in said}
    return [prompt for prompt in page if prompt.thread.conversation in conversations]


def _telling_words(text: str) -> frozenset[str]:
    """Return the starts of a text's less common words. In a script without spaces, each pair of characters is one."""
    pairs = re.findall(f"(?=({_UNSPACED}))", text)
    spaced = re.sub(rf"{_UNSPACED}+|[_/.-]", " ", text)
    words = compare_statements.read(spaced).words - english.GENERIC
    return frozenset([*pairs, *(word[:5] for word in words)])
