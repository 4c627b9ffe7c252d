"""From one transcript's lines to entries that are fit to be stored."""

import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lore.agents.transcript_lines import Lines
from lore.agents.transcript_reader import BAD_RECORD, INSERTED, string
from lore.base.parse_dates import milliseconds
from lore.core.model.conversations import RESULTS, Entry
from lore.history.db.bookmarks import LEFT_OUT, READ_BY, READERS_VERSION
from lore.history.indexing.abridge import Cleaner
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.what_is_indexed import Policy

_FIRST_STRIDE, _STRIDE, _STRIDE_ENTRIES = 256 << 10, 4 << 20, 10_000
_HUGE_LINE = 8 << 20
_MAX_PATH = 1000
_BARRED_CALLS = 50


class Stride(NamedTuple):
    """The entries of a stretch of a file, and where reading stands after it."""

    found: list[Entry]
    ended: bool
    offset: int
    checksum: int
    edges: int
    state: str
    skipped: int  # in this run so far
    is_unknown: bool
    rewinds: list[tuple[int, int]]  # the prompts from the first time until before the second were taken back


class Intake:
    def __init__(
        self, transcript: Transcript, state: str, decode: Callable[[bytes], Any], cleaner: Cleaner, policy: Policy
    ) -> None:
        self.state: dict[str, Any] = json.loads(state)
        if not self.state:
            self.state[READ_BY] = READERS_VERSION
        self.skipped = 0
        self._rewinds: list[tuple[int, int]] = []
        self._saw_text = False
        self._reader = transcript.reader(Path(transcript.path), self.state)
        self._modified = milliseconds(transcript.modified // 1_000_000) or 1
        self._decode = decode
        self._cleaner = cleaner
        self._policy = policy

    def strides(self, source: Lines) -> Iterator[Stride]:
        """The first is short, since the conversation may turn out to be excluded."""
        ended = False
        while not ended:
            found, ended = self._stretch(source, _STRIDE if "began" in self.state else _FIRST_STRIDE)
            is_unknown = ended and (self._saw_text or source.unfinished) and not self.state.get("known")
            place = source.offset, source.checksum, source.edges()
            yield Stride(found, ended, *place, json.dumps(self.state), self.skipped, is_unknown, self._rewinds)
            self._rewinds = []

    def _stretch(self, source: Lines, size: int) -> tuple[list[Entry], bool]:
        found: list[Entry] = []
        limit = source.offset + size
        for line in source:
            found += self.take(line, source.offset - len(line or b""))
            if source.offset > limit or len(found) > _STRIDE_ENTRIES:
                return found, False
        return found, True

    def take(self, line: bytes | None, offset: int) -> list[Entry]:
        if line is None:
            self.skipped += 1
            return []
        if not line.startswith(b"{") and not line.strip(b"\xef\xbb\xbf\0 \t\r\n"):
            return []
        self._saw_text = True
        try:
            record = self._decode(line)
            self._reader.offset = offset
            self._reader.rewound_since = None
            found = [each for each in self._reader.entries(record) if each.text or each.file or each.status is not None]
            self._note_rewind()
            if found or "at" not in self.state:
                # A record with no time of its own has that of the last one, or else that of the file.
                self.state["at"] = milliseconds(self._reader.time) or self.state.get("at") or self._modified
            return self._finished(found, offset) if found else []
        except BAD_RECORD:
            self.skipped += 1
            return []
        except MemoryError:
            if len(line) < _HUGE_LINE:
                raise  # the record is not the cause, so it is read next time
            self.skipped += 1  # or it would stop every later run at this place
            return []

    def _note_rewind(self) -> None:
        if self._reader.rewound_since is not None:
            until = milliseconds(self._reader.time) or self.state.get("at", 0) + 1
            self._rewinds.append((self._reader.rewound_since, until))

    def _finished(self, found: list[Entry], offset: int) -> list[Entry]:
        reader, state = self._reader, self.state
        state.setdefault("began", at := state["at"])
        if at < self._policy.cutoff:
            return []
        place = f"{state.get('engine')} {state['session']} {state.get('subagent')} {offset}"
        name = f"{reader.record_id or place} {reader.time} {reader.cwd}"
        entries: list[Entry] = []
        counts = {"": 0, "inserted ": 0}
        for each in found:
            if self._policy.paths and self._is_barred(each):
                state[LEFT_OUT] = True
                continue
            file = each.file and self._cleaner.safe(each.file)[:_MAX_PATH]
            series = "inserted " if each.key == INSERTED else ""
            for text in self._cleaner.pieces(each.role, string(each.text)):
                if text or file or each.status is not None:
                    # Text counts only beside a record's id, which is not stored, so no key confirms a guess at it.
                    key = _key(f"{name} {series}{counts[series]} {text[:64] if reader.record_id else ''}")
                    counts[series] += 1
                    entries.append(Entry(each.role, text, file, each.call, each.status, at, key))
        return entries

    def _is_barred(self, entry: Entry) -> bool:
        calls = self.state.setdefault("barred", [])
        if entry.role in RESULTS and entry.call in calls:
            return True
        barred = self._policy.bars(entry, self._reader.ran_in or self._reader.cwd)
        if entry.call and entry.role not in RESULTS:
            calls[:] = [each for each in calls[-_BARRED_CALLS:] if each != entry.call]
            if barred:
                calls.append(entry.call)
        return barred


def _key(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest(), signed=True)
