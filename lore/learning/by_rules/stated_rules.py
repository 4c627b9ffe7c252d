"""Finds unmistakable standing instructions in the person's own words, with no model (docs/learning.md).

A sentence has to say outright that it is meant to last, or to contradict what is known. It is never cut so as to mean
more than was said: its condition, its exception and the heading above it stay with it.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from lore.base.language import compare_statements, own_words
from lore.core.model.beliefs import BeliefDraft
from lore.learning.by_rules import patterns
from lore.learning.by_rules.patterns import has, without
from lore.learning.conversation_part import BeliefFinding
from lore.learning.user_prompt import UserPrompt

MAX_CHARS = 400
_BULLET = r"^(?:[-*•]|\d+[.)])\s+"
# Any other first word may be a name, whose case matters.
_COMMON_FIRST_WORD = (
    rf"{patterns.VERB}|always|never|we|we're|i|our|all|every|no|in|the|this|stop|don't|when\w*|if|unless|except"
)


class _Sentence(NamedTuple):
    text: str  # on one line, and without its bullet
    heading: str  # of its list, if it is in one


def findings(prompts: Sequence[UserPrompt], known: Sequence[str]) -> Iterator[BeliefFinding]:
    """Yield the standing instructions in one conversation's prompts. `known` has the facts and the proposals."""
    texts = [prompt.entry.text for prompt in prompts]
    for prompt, next_text in zip_longest(prompts, texts[1:]):
        for text, quote in statements(prompt.entry.text, known, next_text or ""):
            is_preference = _is_preference(quote)
            kind = "preference" if is_preference else "rule"
            claim = BeliefDraft(text, kind).to_claim(stated=True, lasting=True)
            is_personal = is_preference or has(patterns.EVERYWHERE, quote)
            yield BeliefFinding(claim, [prompt.cite(quote)], personal=is_personal)


def is_about_here(text: str) -> bool:
    """Return whether a text speaks of this project alone."""
    return has(patterns.HERE, text)


def gives_orders(text: str) -> bool:
    """Return whether a text tells its reader what to do, rather than how things are."""
    return has(patterns.ORDERS, text)


def statements(prompt: str, known: Sequence[str] = (), next_prompt: str = "") -> Iterator[tuple[str, str]]:
    """Yield each standing instruction of a prompt as a fact would have it, with the words that it came from."""
    sentences = list(_sentences(prompt))
    padded = ["", *(sentence.text for sentence in sentences), ""]
    follows_build_request = False
    for sentence, before, after in zip(sentences, padded, padded[2:], strict=False):
        if has(patterns.BUILD_REQUEST, before):
            follows_build_request = True
        if follows_build_request and not has(patterns.LASTING, sentence.text):
            continue
        if has(patterns.TAKEN_BACK, after or next_prompt[:100]):
            continue
        text, quote = _rule_and_quote(sentence, before, after, known)
        if len(text) <= MAX_CHARS and compare_statements.parse(text).words:
            yield text, quote


def plain_statements(prompt: str) -> Iterator[tuple[str, str]]:
    """Yield each sentence that could repeat a fact, as a rule and as it was typed. It need not say that it lasts."""
    sentences = list(_sentences(prompt))
    following = [*(sentence.text for sentence in sentences[1:]), ""]
    for sentence, after in zip(sentences, following, strict=False):
        text = sentence.text
        if not text or len(text) > MAX_CHARS or _only_asks(text):
            continue
        # A heading can turn its items round, as "Never:" does.
        if has(patterns.FORBIDS, sentence.heading) or has(patterns.NOT_LASTING, f"{sentence.heading} {text}"):
            continue
        if not has(patterns.TAKEN_BACK, after):
            yield _as_rule(text), text


def _is_preference(quote: str) -> bool:
    states_a_taste = has(patterns.PREFERENCE, quote) or has(patterns.ANSWER_STYLE, quote)
    return states_a_taste and not has(patterns.SOMEWHERE, quote)


def _rule_and_quote(sentence: _Sentence, before: str, after: str, known: Sequence[str]) -> tuple[str, str]:
    """Return a sentence's rule and its quote, with as much of its neighbours as it needs; or two empty strings."""
    rule = _rule_in(sentence.text, sentence.heading, known)
    if not rule:
        return "", ""
    text = _with_heading(sentence.heading, rule)
    if not text:
        return "", ""
    quote = sentence.text
    if sentence.heading:
        quote = f"{sentence.heading} … {quote}"
    if _refers_back(rule):
        # "Never do that again" means what came just before it.
        if not before or _rule_in(before):
            return "", ""
        text = f"{_as_rule(before)} {text}"
        quote = f"{before} {quote}"
    elif has(patterns.UNNAMED_ACTION, rule):
        return "", ""
    if has(patterns.EXCEPTION, after):
        return f"{text} {_as_sentence(after)}", f"{quote} {after}"
    return text, quote


def _sentences(prompt: str) -> Iterator[_Sentence]:
    """Yield the sentences of a prompt. One that has pasted text in it is empty."""
    own = own_words.blank_pasted(prompt)
    heading = ""
    for start, end in own_words.sentence_spans(own):
        text = " ".join(re.sub(_BULLET, "", own[start:end]).split())
        if text.endswith(":"):
            heading = text
            continue
        if re.fullmatch(r"\d+\.", text):
            continue
        line_start = own.rfind("\n", 0, start) + 1
        is_list_item = has(_BULLET, own[line_start : start + 5].lstrip())
        if not is_list_item:
            heading = ""
        if own[start:end] != prompt[start:end]:
            text = ""
        yield _Sentence(text, heading)


def _rule_in(sentence: str, heading: str = "", known: Sequence[str] = ()) -> str:
    """Return the standing instruction in a sentence, or an empty string."""
    if len(sentence) > 2 * MAX_CHARS:
        return ""
    sentence = without(patterns.TASK_AFTER, sentence)
    if not sentence or _only_asks(sentence) or has(patterns.NOT_LASTING, heading):
        return ""
    standing_form = patterns.find(patterns.STANDING_INSTRUCTION, sentence)
    clause = _clause_at(sentence, standing_form.start()) if standing_form else sentence
    if has(patterns.NOT_LASTING, clause):
        return ""
    rule = _as_rule(clause) or clause
    if has(patterns.LASTING, heading):
        return rule
    if heading:
        return ""  # an item of some other list, such as what is to be built
    if standing_form or _corrects_a_choice(rule, known):
        return rule
    return ""


def _corrects_a_choice(rule: str, known: Sequence[str]) -> bool:
    return has(patterns.TOOL_CHOICE, rule) and any(
        compare_statements.compare(text, rule) == "corrects" for text in known
    )


def _clause_at(sentence: str, position: int) -> str:
    """Return the sentence without a task that comes before the rule at `position`. A condition stays."""
    separators = re.finditer(patterns.TASK_BEFORE, sentence, re.IGNORECASE)
    start = max((separator.end() for separator in separators if separator.start() <= position), default=0)
    clause = sentence[start:].strip()
    is_conditional = has(patterns.CONDITION, without(patterns.LEAD_IN, sentence[:start]))
    if is_conditional or _refers_back(_as_rule(clause)):
        return sentence
    return clause


def _only_asks(sentence: str) -> bool:
    """Return whether a sentence is a question, and not a request for the future that is worded as one."""
    bare = without(patterns.LEAD_IN, sentence)
    is_question = has(patterns.QUESTION, bare) or sentence.endswith("?")
    is_request = has(rf"{patterns.REQUEST}.*(?:{patterns.LASTING}|\b(?:always|never)\b)", bare)
    return is_question and not is_request


def _with_heading(heading: str, rule: str) -> str:
    """Return a list's item with what its heading adds. It is empty if they cannot be put into one plain sentence."""
    bare_heading = without(patterns.LEAD_IN, heading)
    item = rule
    if _starts_with_common_word(rule):
        item = rule[0].lower() + rule[1:]
    has_condition = has(patterns.CONDITION, bare_heading)
    if has(patterns.FORBIDS, bare_heading) and not has(f"^{patterns.FORBIDS}", rule):
        if has_condition:
            return ""
        ban = "Never" if has(f"^{patterns.VERB}", rule) else "Avoid"
        return f"{ban} {item}"
    if has_condition:
        return f"{_as_rule(bare_heading).removesuffix('.')}: {item}"
    return rule


def _as_rule(clause: str) -> str:
    """Return a clause as a sentence, without a lead-in such as "also" or "can you"."""
    bare = without(patterns.LEAD_IN, clause.strip())
    return _as_sentence(without(patterns.REQUEST, bare))


def _as_sentence(text: str) -> str:
    """Return the text with a capital and a full stop, or an empty string if it has nothing else."""
    text = text.strip().rstrip(",;:!?. ")
    if not text:
        return ""
    if _starts_with_common_word(text):
        text = text[0].upper() + text[1:]
    return f"{text}."


def _starts_with_common_word(text: str) -> bool:
    first_word = text.partition(" ")[0]
    return re.fullmatch(_COMMON_FIRST_WORD, first_word.lower()) is not None


def _refers_back(text: str) -> bool:
    """Return whether a rule makes sense only with what came before it."""
    rest = without(rf"{patterns.LASTING}|\bagain\b", text)
    words = compare_statements.parse(rest).words
    if not words:
        return True
    if len(words) < 3 and has(patterns.POINTS_BACK, rest):
        return True
    return has(r"\bthere\W*$", rest) and not has(patterns.CONDITION, rest)
