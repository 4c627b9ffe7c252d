"""Finds the sentences in which the person says an approved fact again, with no model (docs/guard-reference.md)."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable

from lore.base.language import compare_statements
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import StoredFact
from lore.core.store import beliefs_in_force, log
from lore.learning.by_rules import patterns

_REMINDER = (
    r"^\W*(?:(?:no(?=[,:!.])|again|once more|remember|reminder|as i said|like i said|how many times[^,:?]*"
    r"|i(?:'ve| have)? (?:already |just )?(?:told you|said)(?: before| already| this)?(?: that| to)?)[,:!?. ]+)+"
)
_FEWEST_WORDS_OF_AN_ORDER = 3


class FactWordings:
    """The wordings of some facts: each one's text, and the person's words that it was approved for."""

    def __init__(self, db: sqlite3.Connection, facts: Iterable[StoredFact]) -> None:
        self._by_word: defaultdict[str, list[tuple[str, StoredFact]]] = defaultdict(list)
        for fact in facts:
            origins = beliefs_in_force.predecessors(db, fact.item.key)
            texts = [fact.text, *(belief.text for belief in origins if _still_holds(db, belief, fact))]
            for text in dict.fromkeys(map(_without_hyphens, texts)):
                for word in compare_statements.parse(text).words:
                    self._by_word[word].append((text, fact))

    def fact_said_by(self, rule: str) -> StoredFact | None:
        """Return the fact that says what a rule says."""
        rule = _without_hyphens(rule)
        for said in dict.fromkeys([rule, patterns.without(_REMINDER, rule)]):
            words = compare_statements.parse(said).words
            candidates = min((self._by_word.get(word, []) for word in sorted(words)), key=len, default=[])
            for text, fact in candidates:
                if compare_statements.covers(text, said):
                    return fact
        return None


def without_reminder(sentence: str) -> str:
    """Return a sentence without an opening such as "I told you,"."""
    return patterns.without(_REMINDER, sentence)


def could_be_a_task(sentence: str) -> bool:
    """Return whether a sentence is as short as "run the tests", which asks for something and repeats no rule."""
    bare = patterns.without(_REMINDER, sentence)
    statement = compare_statements.parse(bare)
    if statement.denied or patterns.has(patterns.TOOL_CHOICE, bare):
        return False
    return len(statement.words) < _FEWEST_WORDS_OF_AN_ORDER


def _still_holds(db: sqlite3.Connection, belief: StoredBelief, fact: StoredFact) -> bool:
    """Return whether a fact was approved for a belief as it reads now, or has only gained words since."""
    if belief.status != "promoted" or compare_statements.compare(belief.text, fact.text) == "corrects":
        return False
    earlier = compare_statements.parse(belief.text)
    now = compare_statements.parse(fact.text)
    if earlier.affirmed <= now.affirmed and earlier.denied <= now.denied:
        return True
    promotion = log.get(db, belief.op)
    return promotion is not None and promotion.frame.at >= fact.at


def _without_hyphens(text: str) -> str:
    """Return the text with "force-push" as "force push". An option such as --no-verify stays."""
    return re.sub(r"(?<![\w-])([^\W\d]+)-(?=[^\W\d]+(?![\w-]))", r"\1 ", text)
