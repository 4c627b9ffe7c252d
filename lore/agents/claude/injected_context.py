"""Finding what hooks added to a history of Claude Code's. Light: the hook imports it.

Each record names its parent. A rewind leaves records in the file that are no ancestors of the last one.
"""

from __future__ import annotations

from lore.agents.injected_context import NOWHERE, ContextReader, InjectedContext, lines_with, map_transcript
from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    import mmap
    from collections.abc import Iterator

# Inside a JSON string a quote is escaped, so no prompt or tool output can contain these.
_COMPACTION = b'"subtype":"compact_boundary"'
_INJECTION = b'"type":"hook_additional_context"'
_RECORD_START = b'{"parentUuid":'  # how each record of the conversation begins


class ClaudeContextReader(ContextReader):
    def read(self, path: object) -> InjectedContext:
        with map_transcript(path) as transcript:
            compaction = transcript.rfind(_COMPACTION, 0)
            texts = list(self.texts_after(transcript, compaction))
        return InjectedContext(texts, is_compacted=compaction >= 0)

    def last_record(self, transcript: mmap.mmap) -> int:
        newline = transcript.rfind(b"\n" + _RECORD_START, 0)
        if newline >= 0:
            return newline + 1
        if _begins_record(transcript, 0):
            return 0
        return NOWHERE

    def continues_from(self, transcript: mmap.mmap, last_record: int, position: int) -> bool:
        return min(_ancestry(transcript, last_record, position), default=NOWHERE) == position

    def texts_after(self, transcript: mmap.mmap, position: int) -> Iterator[str]:
        ancestors = set(_ancestry(transcript, self.last_record(transcript), position))
        for start, end in lines_with(transcript, _INJECTION, position, len(transcript)):
            if _is_in_history(transcript, start, ancestors):
                record = fast_json.loads(transcript[start:end])
                if record.get("type") == "attachment":
                    yield from record["attachment"].get("content", [])


def _is_in_history(transcript: mmap.mmap, start: int, ancestors: set[int]) -> bool:
    """Return False if a rewind left this record behind. Where the chain of parents breaks off, all before it count."""
    if not ancestors or start in ancestors:
        return True
    oldest = min(ancestors)
    return start < oldest and not _is_root(transcript, oldest)


def _ancestry(transcript: mmap.mmap, start: int, floor: int) -> Iterator[int]:
    """Yield where a record and each of its ancestors begin, back to the first at or before `floor`."""
    while start != NOWHERE:
        yield start
        if start <= floor or _is_root(transcript, start):
            return
        start = _parent(transcript, start)


def _parent(transcript: mmap.mmap, start: int) -> int:
    """Return where the parent of the record at `start` begins, or NOWHERE."""
    opening_quote = start + len(_RECORD_START)
    closing_quote = transcript.find(b'"', opening_quote + 1)
    needle = b'"uuid":' + transcript[opening_quote : closing_quote + 1]
    while True:
        match = transcript.rfind(needle, 0, start)
        if match < 0:
            return NOWHERE
        start = transcript.rfind(b"\n", 0, match) + 1
        if _begins_record(transcript, start):
            return start


def _begins_record(transcript: mmap.mmap, start: int) -> bool:
    return transcript[start : start + len(_RECORD_START)] == _RECORD_START


def _is_root(transcript: mmap.mmap, start: int) -> bool:
    parent = start + len(_RECORD_START)
    return transcript[parent : parent + 1] != b'"'
