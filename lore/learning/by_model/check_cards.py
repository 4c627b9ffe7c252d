"""Checks a model's card against what the person said (docs/learning-reference.md, "What is checked")."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lore.base.language import compare_statements, english, find_quote, own_words
from lore.base.language.find_quote import Unfounded
from lore.core.model import facts
from lore.core.model.beliefs import INSISTED_CONFIDENCE, BeliefDraft
from lore.core.model.ops import Cite, Claim
from lore.errors import LoreError
from lore.learning import card_rules
from lore.learning.by_model import cards_prompt, offered_guards
from lore.learning.by_rules import patterns, stated_rules
from lore.learning.user_prompt import UserPrompt

_MAX_CHARS = 400
_SHORTEST_QUOTE = len("use uv")
_MAX_BORROWED_SHARE = 0.5  # the share of a card's words that only the agent, or pasted text, may have used
_UNSPACED_PAIR = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2}"


class LocatedQuote(NamedTuple):
    """A quote that was found in the person's own words."""

    prompt: UserPrompt
    sentences: str

    @property
    def evidence(self) -> Cite:
        return self.prompt.cite(self.sentences)


def named_prompt(page: Sequence[UserPrompt], quote: cards_prompt.PromptQuote) -> UserPrompt | None:
    """Return the prompt whose number a quote gives, if the page has it."""
    if 0 < quote.n <= len(page):
        return page[quote.n - 1]
    return None


def locate(page: Sequence[UserPrompt], quote: cards_prompt.PromptQuote) -> LocatedQuote:
    """Return where the person said a quote: in the prompt that it names, or else in the first that has it."""
    find_quote.require_length(quote.quote, _SHORTEST_QUOTE)
    pattern = find_quote.pattern(quote.quote)
    why = "It is in none of the prompts."
    for prompt in filter(None, [named_prompt(page, quote), *page]):
        for match in pattern.finditer(prompt.entry.text):
            if _is_typed(match):
                return LocatedQuote(prompt, find_quote.whole_sentences(match))
            why = "It is in text that was pasted or quoted."
    raise Unfounded(why)


def checked_claim(
    card: cards_prompt.OfferedCard, quotes: Sequence[LocatedQuote], page: Sequence[UserPrompt], earlier: str = ""
) -> tuple[Claim, str]:
    """Return a card as a claim, and why it is no card yet if it was demoted. `earlier` is the text that it revises."""
    text = card.text.strip()
    if not find_quote.letters_and_digits(text):
        raise Unfounded("It has no text, and repeats nothing that is known.")
    if len(text) > _MAX_CHARS:
        raise Unfounded("It is too long for one sentence.")
    _require_names(text, quotes, page, earlier)
    if all(_says_the_opposite(quote.sentences, text) for quote in quotes):
        raise Unfounded("Its quotes say the opposite.")
    doubt = _doubt(text, quotes, page, earlier)
    kind = card.kind if card.kind in facts.KINDS else "rule"
    draft = BeliefDraft(text, kind, prior=prior(card))
    try:
        return draft.to_claim(stated=True, lasting=card.lasting and not doubt), doubt
    except LoreError as error:
        raise Unfounded(error.message) from None


def checked_rules(
    card: cards_prompt.OfferedCard, quotes: Sequence[LocatedQuote], page: Sequence[UserPrompt]
) -> tuple[card_rules.CardRules, list[offered_guards.Dropped]]:
    """Return those of a card's globs and guards that hold, and the others."""
    if not card.paths and not card.guards:
        return card_rules.CardRules(), []
    typed = " ".join(own_words.blank_pasted(quote.prompt.entry.text) for quote in quotes)
    whole_page = " ".join(f"{prompt.answer_before} {prompt.entry.text}" for prompt in page)
    paths, dropped_paths = offered_guards.checked_paths(card.paths, typed, whole_page)
    guards, dropped_guards = offered_guards.checked_guards(card.guards, whole_page)
    meant_for = tuple(filter(str.strip, card.paths))
    rules = card_rules.CardRules(paths, card_rules.guards_within(guards, meant_for, paths))
    return rules, dropped_paths + dropped_guards


def prior(card: cards_prompt.OfferedCard) -> float | None:
    """Return the confidence with which a card starts, if it is higher than usual."""
    return INSISTED_CONFIDENCE if card.insists else None


def _is_typed(match: re.Match[str]) -> bool:
    """Return whether most of a quote is the person's own. A sentence of theirs can have a quotation in it."""
    own = own_words.blank_pasted(match.string)[match.start() : match.end()]
    own_chars = len("".join(own.split()))
    all_chars = len("".join(match[0].split()))
    return 2 * own_chars > all_chars


def _says_the_opposite(sentences: str, text: str) -> bool:
    """Return whether they order the opposite. "You didn't run the tests" is no order, and supports "Run the tests"."""
    return stated_rules.gives_orders(sentences) and compare_statements.compare(sentences, text) == "corrects"


def _require_names(text: str, quotes: Sequence[LocatedQuote], page: Sequence[UserPrompt], earlier: str) -> None:
    """Refuse a name that is not on the page, and an address that the person did not give."""
    typed = " ".join([earlier, *_typed_in_same_conversations(quotes, page)])
    for address in re.findall(r"\w://([^\s`'\")]+)", text):
        if not find_quote.is_mentioned(address, typed):
            raise Unfounded(f"You did not give the address {address}.")
    exchanges = [f"{prompt.answer_before} {prompt.entry.text}" for prompt in page]
    whole_page = " ".join([earlier, *exchanges])
    for name in find_quote.names_in(text):
        if not find_quote.is_mentioned(name, whole_page):
            raise Unfounded(f"Nobody mentioned {name}.")


def _doubt(text: str, quotes: Sequence[LocatedQuote], page: Sequence[UserPrompt], earlier: str) -> str:
    """Return why a card may not be what the person meant, or an empty string."""
    card_words = _specific_words([text])
    prompts = [quote.prompt for quote in quotes]
    typed_texts = [own_words.blank_pasted(prompt.entry.text) for prompt in prompts]
    typed_in_prompts = _specific_words([earlier, *typed_texts])
    in_answers = _specific_words(prompt.answer_before for prompt in prompts)
    if card_words and card_words.isdisjoint(typed_in_prompts | in_answers):
        return "It has no word of the prompts that it quotes."
    if any(patterns.has(patterns.POINTER, quote.sentences) for quote in quotes):
        return ""  # "Never do that" has to borrow the words for what it points to.
    typed_nearby = _specific_words([earlier, *_typed_in_same_conversations(quotes, page)])
    typed_or_pasted = _specific_words(prompt.entry.text for prompt in prompts)
    not_typed = (in_answers | typed_or_pasted) - typed_nearby
    if len(card_words & not_typed) > _MAX_BORROWED_SHARE * len(card_words):
        return "Most of its words are the agent's, or were pasted."
    return ""


def _typed_in_same_conversations(quotes: Sequence[LocatedQuote], page: Sequence[UserPrompt]) -> list[str]:
    """Return the person's own words in each prompt of the page that shares a conversation with a quote."""
    conversations = {quote.prompt.thread.conversation for quote in quotes}
    prompts = [prompt for prompt in page if prompt.thread.conversation in conversations]
    return [own_words.blank_pasted(prompt.entry.text) for prompt in prompts]


def _specific_words(texts: Iterable[str]) -> set[str]:
    """Return the starts of the texts' less common words. In a script without spaces, each pair of characters is one."""
    starts: set[str] = set()
    for text in texts:
        starts.update(re.findall(f"(?=({_UNSPACED_PAIR}))", text))
        spaced = re.sub(rf"{_UNSPACED_PAIR}+|[_/.-]", " ", text)
        words = compare_statements.parse(spaced).words - english.GENERIC_STEMS
        starts.update(word[:5] for word in words)
    return starts
