"""A part of a thread under review: how far each of its entries is trusted, and how it is cited as evidence."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lore.base.language import own_words
from lore.base.language.shell_commands import programs
from lore.base.text import one_line
from lore.core.model.beliefs import HEADLESS
from lore.core.model.conversations import RESULT_ROLES, Thread, ThreadEntry
from lore.core.model.facts import clean_and_scrub
from lore.core.model.ops import ZERO_KEY, Cite, Claim, Trust

MAX_QUOTE_CHARS = 600
_FETCHING_PROGRAMS = frozenset(["curl", "wget", "gh", "glab", "http", "https", "xh", "lynx", "w3m"])
_LOCAL_TOOLS = ("Grep ", "Glob ", "LS ")


class BeliefFinding(NamedTuple):
    """A claim that a review found, with the quotes that it rests on."""

    claim: Claim
    evidence: Sequence[Cite]  # all with the trust of the weakest
    personal: bool = False  # it holds in every project


class ConversationPart:
    """Entries of one thread that are reviewed together.

    `before` was reviewed already, but may have a call whose result is here, or an error that is fixed here.
    """

    def __init__(
        self, thread: Thread, entries: Sequence[ThreadEntry], before: Sequence[ThreadEntry], *, headless: bool
    ) -> None:
        self.thread = thread
        self.entries = entries
        self.before = before
        self.headless = headless
        self._call_by_result_id: dict[int, ThreadEntry] = {}
        latest_calls: dict[int, ThreadEntry] = {}
        for entry in (*before, *entries):
            if entry.role not in RESULT_ROLES:
                latest_calls[entry.call] = entry
            elif entry.call and entry.call in latest_calls:
                self._call_by_result_id[entry.id] = latest_calls[entry.call]

    def call_of(self, result: ThreadEntry) -> ThreadEntry | None:
        return self._call_by_result_id.get(result.id)

    def trust(self, entry: ThreadEntry, span: tuple[int, int] | None = None) -> Trust:
        """Return how far an entry is trusted, or that span of its text."""
        if entry.role == "user":
            return _trust_of_prompt(entry, span)
        if entry.role not in RESULT_ROLES:
            return "agent"
        call = self.call_of(entry)
        if not call or _may_fetch(call):
            return "external"
        return "tool"

    def cite(self, entry: ThreadEntry, quote: str, trust: Trust) -> Cite:
        return cite(self.thread, entry, quote, trust, headless=self.headless)


def _trust_of_prompt(entry: ThreadEntry, span: tuple[int, int] | None) -> Trust:
    """Return "user", unless the person pasted, quoted or took back that text: then it is not their own word."""
    if entry.is_rewound:
        return "external"
    if span is not None:
        start, end = span
        if own_words.blank_pasted(entry.text)[start:end] != entry.text[start:end]:
            return "external"
    return "user"


def _may_fetch(call: ThreadEntry) -> bool:
    """Return whether the result of a call may have come from outside this machine."""
    if call.role == "command":
        runs_a_fetcher = any(program.name in _FETCHING_PROGRAMS for program in programs(call.text))
        return runs_a_fetcher or bool(re.search(r"https?://", call.text))
    return call.role == "tool" and not call.text.startswith(_LOCAL_TOOLS)


def cite(thread: Thread, entry: ThreadEntry, quote: str, trust: Trust, *, headless: bool) -> Cite:
    """Return a quote from an entry as evidence, for a belief that is named later."""
    return Cite(
        belief=ZERO_KEY,
        trust=trust,
        at=entry.at,
        quote=clean_and_scrub(one_line(quote, MAX_QUOTE_CHARS), "A quote"),
        speaker=HEADLESS if headless and entry.role == "user" else entry.role,
        engine=thread.engine,
        session=thread.session,
        entry=entry_name(entry),
    )


def entry_name(entry: ThreadEntry) -> str:
    """Return the name by which evidence refers to an entry."""
    return f"{entry.key % 2**64:016x}"


def entry_key(name: str) -> int | None:
    """Return the key of the entry that evidence names, if it names one."""
    if not re.fullmatch("[0-9a-f]{16}", name):
        return None
    return int.from_bytes(bytes.fromhex(name), signed=True)
