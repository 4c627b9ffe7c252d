"""Unmistakable standing instructions in the person's own words, found with no model (docs/learning.md).

A sentence has to say outright that it is meant to last, or to contradict what is known. It is never cut so as to mean
more than was said: its condition, its exception and the heading above it stay with it.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from lore.base.language import compare_statements, own_words
from lore.core.model.beliefs import Guess
from lore.learning.by_rules import patterns
from lore.learning.by_rules.patterns import has, without
from lore.learning.conversation_part import Finding
from lore.learning.user_prompt import Prompt

MAX_CHARS = 400
_BULLET = r"^(?:[-*•]|\d+[.)])\s+"
# Any other first word may be a name, whose case matters.
_CAPITALIZED = (
    rf"{patterns.VERB}|always|never|we|we're|i|our|all|every|no|in|the|this|stop|don't|when\w*|if|unless|except"
)


class _Sentence(NamedTuple):
    text: str  # on one line, and without its bullet
    heading: str  # of its list, if it is in one


def findings(prompts: Sequence[Prompt], known: Sequence[str]) -> Iterator[Finding]:
    """Yield the standing instructions in one conversation's prompts. `known` has the facts and the proposals."""
    texts = [prompt.entry.text for prompt in prompts]
    for prompt, following in zip_longest(prompts, texts[1:]):
        for text, quote in statements(prompt.entry.text, known, following or ""):
            is_taste = has(f"{patterns.TASTE}|{patterns.MANNER}", quote) and not has(patterns.SOMEWHERE, quote)
            claim = Guess(text, "preference" if is_taste else "rule").claim(stated=True, lasting=True)
            yield Finding(claim, [prompt.cite(quote)], personal=is_taste or has(patterns.EVERYWHERE, quote))


def is_about_here(text: str) -> bool:
    return has(patterns.HERE, text)


def gives_orders(text: str) -> bool:
    """Whether it tells its reader what to do, rather than how things are."""
    return has(patterns.ORDERS, text)


def statements(prompt: str, known: Sequence[str] = (), next_prompt: str = "") -> Iterator[tuple[str, str]]:
    """Yield each standing instruction of a prompt as a fact would have it, with the words that it came from."""
    every = list(_sentences(prompt))
    texts = ["", *(sentence.text for sentence in every), ""]
    is_in_a_brief = False
    for sentence, before, after in zip(every, texts, texts[2:], strict=False):
        is_in_a_brief = is_in_a_brief or has(patterns.BRIEF, before)
        if is_in_a_brief and not has(patterns.LASTING, sentence.text):
            continue
        if has(patterns.TAKEN_BACK, after or next_prompt[:100]):
            continue
        text, quote = _in_context(sentence, before, after, known)
        if len(text) <= MAX_CHARS and compare_statements.read(text).words:
            yield text, quote


def _in_context(sentence: _Sentence, before: str, after: str, known: Sequence[str]) -> tuple[str, str]:
    """Return a sentence's rule and its quote, with as much of its neighbours as it needs; or two empty strings."""
    rule = _rule_in(sentence.text, sentence.heading, known)
    text = rule and _under(sentence.heading, rule)
    if not text:
        return "", ""
    quote = f"{sentence.heading} … {sentence.text}" if sentence.heading else sentence.text
    if _leans_back(rule):
        # "Never do that again" means what came just before it.
        if not before or _rule_in(before):
            return "", ""
        text = f"{_worded(before)} {text}"
        quote = f"{before} {quote}"
    elif has(patterns.UNNAMED_DEED, rule):
        return "", ""
    if has(patterns.EXCEPTION, after):
        return f"{text} {_worded(after, whole=True)}", f"{quote} {after}"
    return text, quote


def _sentences(prompt: str) -> Iterator[_Sentence]:
    """One that has pasted text in it is empty."""
    own, heading = own_words.own(prompt), ""
    for start, end in own_words.sentences(own):
        is_listed = has(_BULLET, own[own.rfind("\n", 0, start) + 1 : start + 5].lstrip())
        text = " ".join(re.sub(_BULLET, "", own[start:end]).split())
        if text.endswith(":"):
            heading = text
        elif not re.fullmatch(r"\d+\.", text):
            heading = heading if is_listed else ""
            yield _Sentence(text if own[start:end] == prompt[start:end] else "", heading)


def _rule_in(sentence: str, heading: str = "", known: Sequence[str] = ()) -> str:
    """Return the standing instruction in a sentence, or an empty string."""
    if len(sentence) > 2 * MAX_CHARS:
        return ""
    sentence = without(patterns.TASK_AFTER, sentence)
    if not sentence or _only_asks(sentence) or has(patterns.PASSING, heading):
        return ""
    sign = patterns.find(patterns.STANDING, sentence)
    clause = _clause_at(sentence, sign.start()) if sign else sentence
    rule = _worded(clause) or clause
    if has(patterns.PASSING, clause):
        return ""
    if has(patterns.LASTING, heading):
        return rule
    if heading:
        return ""  # an item of some other list, such as what is to be built
    is_correction = has(patterns.CHOICE, rule) and any(
        compare_statements.compare(text, rule) == "corrects" for text in known
    )
    return rule if sign or is_correction else ""


def _clause_at(sentence: str, position: int) -> str:
    """Return the sentence without a task that comes before the rule at `position`. A condition stays."""
    breaks = re.finditer(patterns.TASK_BEFORE, sentence, re.IGNORECASE)
    start = max((found.end() for found in breaks if found.start() <= position), default=0)
    clause = sentence[start:].strip()
    is_conditional = has(patterns.CONDITION, without(patterns.LEAD, sentence[:start]))
    return sentence if is_conditional or _leans_back(_worded(clause)) else clause


def _only_asks(sentence: str) -> bool:
    plain = without(patterns.LEAD, sentence)
    is_request = has(rf"{patterns.REQUEST}.*(?:{patterns.LASTING}|\b(?:always|never)\b)", plain)
    return (has(patterns.QUESTION, plain) or sentence.endswith("?")) and not is_request


def _under(heading: str, rule: str) -> str:
    """Empty if a heading that forbids and an item cannot be put into one plain sentence."""
    plain = without(patterns.LEAD, heading)
    item = rule[0].lower() + rule[1:] if re.fullmatch(_CAPITALIZED, rule.partition(" ")[0].lower()) else rule
    is_placed, forbids = has(patterns.CONDITION, plain), has(patterns.FORBIDS, plain)
    if forbids and not has(f"^{patterns.FORBIDS}", rule):
        ban = "Never" if has(f"^{patterns.VERB}", rule) else "Avoid"
        return "" if is_placed else f"{ban} {item}"
    return f"{_worded(plain)[:-1]}: {item}" if is_placed else rule


def _worded(clause: str, *, whole: bool = False) -> str:
    text = clause if whole else without(patterns.REQUEST, without(patterns.LEAD, clause.strip()))
    text = text.strip().rstrip(",;:!?. ")
    is_word = re.fullmatch(_CAPITALIZED, text.partition(" ")[0].lower())
    return text and (text[0].upper() if is_word else text[0]) + text[1:] + "."


def _leans_back(text: str) -> bool:
    words = compare_statements.read(rest := without(rf"{patterns.LASTING}|\bagain\b", text)).words
    is_bare = len(words) < 3 and has(patterns.POINTS_BACK, rest)
    return not words or is_bare or (has(r"\bthere\W*$", rest) and not has(patterns.CONDITION, rest))
