"""A part of a thread, how far each of its entries is trusted, and what can be found in it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lore.base.language import own_words
from lore.base.language.shell_commands import programs
from lore.base.text import one_line
from lore.core.model.beliefs import HEADLESS
from lore.core.model.conversations import RESULTS, Entry, Thread
from lore.core.model.facts import safe
from lore.core.model.ops import ZERO_KEY, Cite, Claim, Trust

MAX_QUOTE_CHARS = 600
_FETCHING = frozenset(["curl", "wget", "gh", "glab", "http", "https", "xh", "lynx", "w3m"])
_LOCAL_TOOLS = ("Grep ", "Glob ", "LS ")


class Finding(NamedTuple):
    claim: Claim
    evidence: Sequence[Cite]  # all of the class of the weakest
    personal: bool = False  # it holds in every project


class Part:
    def __init__(self, thread: Thread, entries: Sequence[Entry], before: Sequence[Entry], *, headless: bool) -> None:
        """`before` was reviewed already, but may have a call whose result is here, or an error that is mended here."""
        self.thread = thread
        self.entries = entries
        self.before = before
        self.headless = headless
        self._calls: dict[int, Entry] = {}
        latest: dict[int, Entry] = {}
        for entry in (*before, *entries):
            if entry.role not in RESULTS:
                latest[entry.call] = entry
            elif entry.call and entry.call in latest:
                self._calls[entry.id] = latest[entry.call]

    def call_of(self, result: Entry) -> Entry | None:
        return self._calls.get(result.id)

    def trust(self, entry: Entry, span: tuple[int, int] | None = None) -> Trust:
        """What a person pasted, quoted or took back is not their own word."""
        if entry.role == "user":
            is_own = span is None or own_words.own(entry.text)[slice(*span)] == entry.text[slice(*span)]
            return "user" if is_own and not entry.is_rewound else "external"
        if entry.role not in RESULTS:
            return "agent"
        call = self.call_of(entry)
        if call and call.role == "command":
            fetches = any(each.name in _FETCHING for each in programs(call.text)) or re.search(r"https?://", call.text)
            return "external" if fetches else "tool"
        return "tool" if call and (call.role != "tool" or call.text.startswith(_LOCAL_TOOLS)) else "external"

    def cite(self, entry: Entry, quote: str, trust: Trust) -> Cite:
        return cite(self.thread, entry, quote, trust, headless=self.headless)


def cite(thread: Thread, entry: Entry, quote: str, trust: Trust, *, headless: bool) -> Cite:
    """Return a quote from an entry as evidence, for a belief that is named later."""
    return Cite(
        belief=ZERO_KEY,
        trust=trust,
        at=entry.at,
        quote=safe(one_line(quote, MAX_QUOTE_CHARS), "A quote"),
        speaker=HEADLESS if headless and entry.role == "user" else entry.role,
        engine=thread.engine,
        session=thread.session,
        entry=entry_name(entry),
    )


def entry_name(entry: Entry) -> str:
    """Return the name by which evidence refers to an entry."""
    return f"{entry.key % 2**64:016x}"


def entry_key(name: str) -> int | None:
    """Return the key of the entry that evidence names, if it names one."""
    return int.from_bytes(bytes.fromhex(name), signed=True) if re.fullmatch("[0-9a-f]{16}", name) else None
