"""Which lines of the instruction files a text repeats or contradicts (docs/review.md, "Instruction files")."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from lore.base.language import compare_statements
from lore.instructions.group_blocks import ends_in_colon
from lore.review import compare_with_facts
from lore.review.compare_with_facts import Nearness
from lore.review.file_lines import FileLine

_MIN_TO_RESEMBLE = 2 / 3
_MIN_SHARED = 0.4  # of the longer one's words, for two sentences to be compared at all
_MIN_WORDS_TO_CONTRADICT = 2  # "Yes" and "Python 3" are no rules, though "Use tabs" is
_MIN_WORDS_OF_A_LATER_SENTENCE = 3
_MAX_WORDS_OF_A_RULE = 15  # in a longer sentence, a negation may be about any of many things
_MAX_DIFFERING_WORDS = 2
# Under these a line may mean its opposite, or nothing: "Common mistakes: Run migrations against production."
_TURNS_ROUND = re.compile(
    r"(?i)\b(?:never|not|no|don['’]?ts?|avoid\w*|stop|mistakes?|pitfalls?|anti-?patterns?|bad|wrong|incorrect|examples?"
    r"|forbidden|prohibited|banned|disallowed|deprecated|legacy|old|violations?|red flags?|smells?)(?![a-z])|[❌🚫⛔✗]"
    r"|[^\W\x00-\x7f]"
)
# Under these a line holds only on some occasion, or in some place.
_LIMITS = re.compile(
    r"(?i)\b(?:when\w*|if|unless|except\w*|only|during|while|before|after|(?:for|in|on) \w+|phase|step|option|mode"
    r"|python|go|golang|rust|java|kotlin|swift|ruby|php|typescript|javascript|sql|yaml|markdown|css|shell|makefiles?"
    r"|frontend|backend|client|server|windows|macos|linux|ios|android|production|staging|local|ci|unit|integration"
    r"|e2e)\b|`[^`]+`|\S+/\S*"
)
_CONDITION = re.compile(r"(?i)(?:^(?:in|for|on|under)|\b(?:when\w*|if|unless|except|only (?:for|in)))\b[^,;]*")
_NUMBERED = re.compile(r"\W*(?:\w+ )?\d[\d.]*(?::| [-–—=|] )")  # as "Phase 2: Build" and "404 - not found" are
_AN_ORDER = re.compile(r"(?i)\W*(?:always|never|use|prefer|do not|don't|avoid)\b")


class LineMatch(NamedTuple):
    line: FileLine
    relation: compare_with_facts.Relation


class _Sentence(NamedTuple):
    text: str
    line: FileLine


def sentences_of(text: str) -> list[str]:
    """Return a text, and those of its sentences that can be read by themselves. None can after a condition."""
    first, *later = re.split(r"(?<=[.;!]) ", text)
    sentences = [text, first]
    for before, sentence in pairwise([first, *later]):
        if _CONDITION.search(before):
            break
        if len(sentence.split()) >= _MIN_WORDS_OF_A_LATER_SENTENCE:
            sentences.append(sentence)
    return list(dict.fromkeys(sentences))


def stands_alone(line: FileLine) -> bool:
    """Return whether a line means what it says without its headings. A ban does, also under "Common mistakes"."""
    if line.is_command:
        return False
    is_ban = bool(re.match(r"(?i)\W*(?:never|do not|don['’]t|avoid)\b", line.text))
    return is_ban or not _TURNS_ROUND.search(line.context)


def limits_of(line: FileLine) -> frozenset[str]:
    """Return the words above a line that limit it to an occasion or a place."""
    return frozenset(word.lower() for word in _LIMITS.findall(line.context))


def shown_text(line: FileLine) -> str:
    """Return a line's text, after its headings if it would mislead without them."""
    if stands_alone(line) and not limits_of(line):
        return line.text
    return line.full_text


class LineIndex:
    """Some lines, and a way to find the few that are worth comparing with a text."""

    def __init__(self, lines: Sequence[FileLine] = ()) -> None:
        self.lines = lines

    def line_saying(self, text: str, paths: tuple[str, ...] = ()) -> FileLine | None:
        """Return a line that says all that the text says, wherever the text would hold."""
        for sentence in self._near(text):
            line = sentence.line
            holds_there = line.paths in ((), paths) and stands_alone(line) and not limits_of(line)
            if holds_there and compare_statements.compare(sentence.text, text) == "same":
                return line
        return None

    def lines_repeated_by(self, text: str) -> list[FileLine]:
        """Return the lines that say what the text says, with their headings or without, for whatever files."""
        lines = self._by_shown_text.get(text, []).copy()
        for sentence in self._near(text):
            if stands_alone(sentence.line) and compare_statements.compare(sentence.text, text) == "same":
                lines.append(sentence.line)
        return list(dict.fromkeys(lines))

    def lines_against(self, text: str, paths: tuple[str, ...], limits: frozenset[str] = frozenset()) -> list[FileLine]:
        """Return the lines that contradict a text. One for other files, or for another occasion, is an exception."""
        lines = []
        for ours in filter(_is_a_rule, sentences_of(text)):
            for theirs in self._near(ours):
                line = theirs.line
                if line.paths != paths or theirs.text == ours or not _contradict(ours, theirs.text):
                    continue
                if stands_alone(line) and limits_of(line) == limits:
                    lines.append(line)
        return list(dict.fromkeys(lines))

    def related_to(self, text: str, paths: tuple[str, ...]) -> list[LineMatch]:
        """Return the lines that a proposed text comes near, contradictions first."""
        against = self.lines_against(text, paths)
        near = [sentence.line for ours in sentences_of(text) for sentence in self._near(ours)]
        measured = []
        for line in dict.fromkeys(near):
            nearness = compare_with_facts.measure(text, line.text)
            if line in against:
                measured.append((Nearness("contradicts", 1), line))
            elif not nearness or line.paths not in ((), paths):
                continue
            elif nearness.relation == "repeats" and stands_alone(line):
                measured.append((nearness, line))
            elif nearness.score >= _MIN_TO_RESEMBLE and not ends_in_colon(line.text):
                measured.append((nearness._replace(relation="resembles"), line))
        measured.sort(key=lambda pair: compare_with_facts.sort_key(pair[0]))
        return [LineMatch(line, nearness.relation) for nearness, line in measured]

    def _near(self, text: str) -> Iterator[_Sentence]:
        """Yield the sentences that share many words with a text, in the files' order."""
        statement = compare_statements.parse(text)
        shared: Counter[tuple[int, int]] = Counter()
        for word in statement.words | statement.rivals:
            shared.update(self._by_word.get(word, ()))
        fewest = _MIN_SHARED * len(statement.words)
        near = [
            position
            for (position, length), count in shared.items()
            if count >= fewest and count >= _MIN_SHARED * length
        ]
        for position in sorted(near):
            yield self._sentences[position]

    @cached_property
    def _sentences(self) -> list[_Sentence]:
        prose = [line for line in self.lines if not line.is_command]
        return [_Sentence(text, line) for line in prose for text in sentences_of(line.text)]

    @cached_property
    def _by_word(self) -> dict[str, list[tuple[int, int]]]:
        """For each word, the position and the number of words of each sentence that has it."""
        by_word = defaultdict(list)
        for position, sentence in enumerate(self._sentences):
            words = compare_statements.parse(sentence.text).words
            for word in words:
                by_word[word].append((position, len(words)))
        return by_word

    @cached_property
    def _by_shown_text(self) -> dict[str, list[FileLine]]:
        by_text = defaultdict(list)
        for line in self.lines:
            by_text[shown_text(line)].append(line)
        return by_text


def _contradict(first: str, second: str) -> bool:
    """Return whether the second sentence is a rule against the first, and about the same thing."""
    if not _is_a_rule(second) or compare_statements.compare(first, second) != "corrects":
        return False
    if _conditions(first) != _conditions(second):
        return False
    # A reference has many entries that are worded alike, each with a number of its own.
    differing = compare_statements.parse(first).words ^ compare_statements.parse(second).words
    numbers = differing & (compare_statements.numbers(first) | compare_statements.numbers(second))
    if numbers:
        return differing == numbers
    return len(differing) <= _MAX_DIFFERING_WORDS


def _conditions(sentence: str) -> frozenset[str]:
    return compare_statements.parse(" ".join(_CONDITION.findall(sentence))).words


def _is_a_rule(sentence: str) -> bool:
    if sentence.endswith((":", "?")) or _NUMBERED.match(sentence):
        return False
    count = len(compare_statements.parse(sentence).words)
    if count < _MIN_WORDS_TO_CONTRADICT:
        return bool(_AN_ORDER.match(sentence))
    return count <= _MAX_WORDS_OF_A_RULE
