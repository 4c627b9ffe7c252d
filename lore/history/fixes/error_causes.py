"""The causes that a pasted error or a whole log names, and whether another failure has one of them."""

import re
from typing import NamedTuple

from lore.base.language import english
from lore.base.language.words import ERROR_WORDS
from lore.core.model.conversations import ThreadEntry
from lore.history.fixes import error_patterns
from lore.history.search import query_terms
from lore.history.search.query_terms import Term

_MAX_CAUSES = 5
_MAX_TERMS = 12
# pytest's marker, a timestamp, an address, or a duration.
_OF_ONE_RUN = r"^E\s+|\b\d{4}-\d\d-\d\d[T ][\d:.,]+Z?|\b0x[0-9a-f]{6,}| in \d[\d.]*m?s\b"


class ErrorCause(NamedTuple):
    """A line that says why something failed."""

    line: str
    is_typed: bool = False  # given alone, so perhaps only in part, or from memory

    @property
    def terms(self) -> list[Term]:
        """What the word index has to find in another occurrence."""
        terms = query_terms.parse(error_patterns.bare_message(self.line), phrases=False, pairs=False)
        return [term for term in terms if term.label not in ERROR_WORDS][:_MAX_TERMS]

    @property
    def fts_query(self) -> str:
        """The terms as one query of the word index."""
        return " AND ".join(f"({term.match})" for term in self.terms)

    def is_in(self, result: ThreadEntry) -> bool:
        """Return whether a command's result names this cause."""
        return bool(self.line_in(result.text))

    def matches_line(self, line: str) -> bool:
        """Return whether a line has this message word for word, or, if it was typed, all of its words."""
        own_message = error_patterns.bare_message(self.line)
        if self.is_typed:
            return _telling_words(own_message) <= _telling_words(line)
        return _wording(own_message) in _wording(error_patterns.bare_message(line))

    def line_in(self, output: str) -> str:
        """Return the line in which an output names this cause, if it does."""
        lines = error_patterns.lines_of(output) if self.is_typed else error_patterns.cause_lines(output)
        for line in lines:
            if self.matches_line(line):
                return line.strip()
        return ""


def in_output(output: str) -> list[ErrorCause]:
    """Return the causes that a command's output names. Only a compiler or a linter names several that stand alone."""
    lines = error_patterns.cause_lines(output)
    if lines and not error_patterns.is_diagnostic(lines[0]):
        del lines[1:]
    distinct: dict[str, ErrorCause] = {}
    for line in lines:
        distinct.setdefault(error_patterns.bare_message(line), ErrorCause(line.strip()))
    return list(distinct.values())[:_MAX_CAUSES]


def in_question(text: str) -> list[ErrorCause]:
    """Return the causes that someone asks about. A single line need not look like an error."""
    lines = error_patterns.lines_of(text)
    if len(lines) != 1 or error_patterns.is_diagnostic(lines[0]):
        return in_output(text)
    if error_patterns.is_informative(lines[0]):
        return [ErrorCause(lines[0].strip(), is_typed=True)]
    return []


def main_line(output: str) -> str:
    """Return the line that names the cause, or nothing if no line does."""
    causes = in_output(output)
    return causes[0].line if causes else ""


def without_times(line: str) -> str:
    """Return a line without its times and addresses, so that the same failure on another day is the same claim."""
    return re.sub(_OF_ONE_RUN, "", line).strip()


def _wording(message: str) -> str:
    """Return a message's words with a space on each side. A name such as `os.path` is one word."""
    words = re.findall(r"\w+(?:[./-]\w+)*", message.lower())
    return f" {' '.join(words)} "


def _telling_words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower())) - english.STOP_WORDS - set(ERROR_WORDS)
