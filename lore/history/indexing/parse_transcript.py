"""Parsing one transcript's lines into entries that are fit to be stored."""

import json
from _blake2 import blake2b  # hashlib would load OpenSSL, and a search may come here
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lore.agents.transcript_lines import TranscriptLines
from lore.agents.transcript_reader import BAD_RECORD, INSERTED, require_string
from lore.base.parse_dates import milliseconds
from lore.core.model.conversations import RESULT_ROLES, ThreadEntry
from lore.history.db.bookmarks import HAS_EXCLUDED_RECORDS, READ_BY, READERS_VERSION
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.what_is_indexed import IndexPolicy
from lore.history.indexing.what_is_kept import TextCleaner

_FIRST_CHUNK_BYTES = 256 << 10
_CHUNK_BYTES = 4 << 20
_CHUNK_ENTRIES = 10_000
_HUGE_LINE_BYTES = 8 << 20
_MAX_PATH_CHARS = 1000
_MAX_EXCLUDED_CALLS = 50  # that are remembered, so that their results are left out too
_BLANK = b"\xef\xbb\xbf\0 \t\r\n"  # white space, zeros and a byte order mark


class ReadChunk(NamedTuple):
    """The entries of a stretch of a file, and where reading stands after it."""

    entries: list[ThreadEntry]
    is_last: bool  # the file ends with it
    offset: int
    checksum: int
    edges: int
    state: str
    skipped: int  # bad records, in this run so far
    is_unknown_format: bool  # the file has text, but no record of a known form
    rewinds: list[tuple[int, int]]  # the prompts from the first time until before the second were taken back


class TranscriptParser:
    """Parses one transcript, going on from the state that its bookmark holds."""

    def __init__(
        self,
        transcript: Transcript,
        state: str,
        decode: Callable[[bytes], Any],
        cleaner: TextCleaner,
        policy: IndexPolicy,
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

    def read_chunks(self, lines: TranscriptLines) -> Iterator[ReadChunk]:
        """Yield the rest of the file in chunks. The first is short, since the conversation may prove to be excluded."""
        is_last = False
        while not is_last:
            size = _CHUNK_BYTES if "began" in self.state else _FIRST_CHUNK_BYTES
            entries, is_last = self._parse_lines(lines, size)
            has_text = self._saw_text or lines.has_unfinished_line
            yield ReadChunk(
                entries=entries,
                is_last=is_last,
                offset=lines.offset,
                checksum=lines.checksum,
                edges=lines.edges_checksum(),
                state=json.dumps(self.state),
                skipped=self.skipped,
                is_unknown_format=is_last and has_text and not self.state.get("known"),
                rewinds=self._rewinds,
            )
            self._rewinds = []

    def _parse_lines(self, lines: TranscriptLines, size: int) -> tuple[list[ThreadEntry], bool]:
        """Return the entries of about `size` more bytes, and whether the file ended."""
        entries: list[ThreadEntry] = []
        limit = lines.offset + size
        for line in lines:
            entries += self.parse_line(line, lines.offset - len(line or b""))
            if lines.offset > limit or len(entries) > _CHUNK_ENTRIES:
                return entries, False
        return entries, True

    def parse_line(self, line: bytes | None, offset: int) -> list[ThreadEntry]:
        """Return the entries of the line that starts at `offset`. A bad record is counted, and so is a line of None."""
        if line is None:
            self.skipped += 1
            return []
        if not line.startswith(b"{") and not line.strip(_BLANK):
            return []
        self._saw_text = True
        try:
            record = self._decode(line)
            self._reader.offset = offset
            self._reader.rewound_since = None
            entries = []
            for entry in self._reader.entries(record):
                if entry.text or entry.file or entry.status is not None:
                    entries.append(entry)
            self._note_rewind()
            if entries or "at" not in self.state:
                # A record with no time of its own has that of the last one, or else that of the file.
                own_time = milliseconds(self._reader.time)
                self.state["at"] = own_time or self.state.get("at") or self._modified
            return self._clean(entries, offset) if entries else []
        except BAD_RECORD:
            self.skipped += 1
            return []
        except MemoryError:
            if len(line) < _HUGE_LINE_BYTES:
                raise  # the record is not the cause, so it is read next time
            self.skipped += 1  # or it would stop every later run at this place
            return []

    def _note_rewind(self) -> None:
        if self._reader.rewound_since is not None:
            until = milliseconds(self._reader.time) or self.state.get("at", 0) + 1
            self._rewinds.append((self._reader.rewound_since, until))

    def _clean(self, raw_entries: list[ThreadEntry], offset: int) -> list[ThreadEntry]:
        """Return what is kept of one record's entries, each with its time and its key."""
        reader = self._reader
        state = self.state
        at = state["at"]
        state.setdefault("began", at)
        if at < self._policy.cutoff:
            return []
        place = f"{state.get('engine')} {state['session']} {state.get('subagent')} {offset}"
        record_name = f"{reader.record_id or place} {reader.time} {reader.cwd}"
        entries: list[ThreadEntry] = []
        counts = {"": 0, "inserted ": 0}  # inserted entries are numbered apart, so that the others keep their keys
        for raw in raw_entries:
            if self._policy.excluded_paths and self._is_excluded(raw):
                state[HAS_EXCLUDED_RECORDS] = True
                continue
            file = raw.file and self._cleaner.sanitize(raw.file)[:_MAX_PATH_CHARS]
            series = "inserted " if raw.key == INSERTED else ""
            for text in self._cleaner.clean_and_split(raw.role, require_string(raw.text)):
                if text or file or raw.status is not None:
                    # Text counts only beside a record's id, which is not stored, so no key confirms a guess at it.
                    text_start = text[:64] if reader.record_id else ""
                    key = _key(f"{record_name} {series}{counts[series]} {text_start}")
                    counts[series] += 1
                    entries.append(ThreadEntry(raw.role, text, file, raw.call, raw.status, at, key))
        return entries

    def _is_excluded(self, entry: ThreadEntry) -> bool:
        """Return whether an entry touches an excluded path, or is the result of a call that did."""
        excluded_calls = self.state.setdefault("barred", [])
        if entry.role in RESULT_ROLES and entry.call in excluded_calls:
            return True
        folder = self._reader.command_folder or self._reader.cwd
        is_excluded = self._policy.excludes_entry(entry, folder)
        if entry.call and entry.role not in RESULT_ROLES:
            latest = excluded_calls[-_MAX_EXCLUDED_CALLS:]
            excluded_calls[:] = [call for call in latest if call != entry.call]
            if is_excluded:
                excluded_calls.append(entry.call)
        return is_excluded


def _key(name: str) -> int:
    digest = blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
