"""Finding in a transcript the text that hooks added, and that the model still sees. Light: the hook imports it.

A transcript can be very large, so it is searched as bytes, and only the lines that matter are decoded.
"""

from __future__ import annotations

import mmap
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# What reading a transcript raises if it is missing, empty or of another shape.
UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError)
NOWHERE = -1  # as a position in a transcript


class InjectedContext:
    """What hooks have added to a history since it was last compacted, the oldest first."""

    def __init__(self, texts: list[str], *, is_compacted: bool = False) -> None:
        self.texts = texts
        self.is_compacted = is_compacted


class ContextReader:
    """Reads one agent's transcripts for the hook. An agent that gets memory with a prompt needs only `read`."""

    def read(self, path: object) -> InjectedContext:
        """Return what is in the history now. Raises one of UNREADABLE."""
        raise NotImplementedError

    def last_record(self, transcript: mmap.mmap) -> int:
        """Return where the last record of the conversation begins."""
        raise NotImplementedError

    def continues_from(self, transcript: mmap.mmap, last_record: int, position: int) -> bool:
        """Return whether the record at `position` is still in the history, reading no further back."""
        raise NotImplementedError

    def texts_after(self, transcript: mmap.mmap, position: int) -> Iterator[str]:
        """Yield what hooks added in the records that begin after `position`."""
        raise NotImplementedError

    def as_recorded(self, text: str) -> str:
        """Return a hook's text as the transcript has it, if the client changes it."""
        return text


def map_transcript(path: object) -> mmap.mmap:
    """Map a transcript into memory. `path` comes from an event, so it can be anything."""
    if not isinstance(path, str) or not os.path.isfile(path):
        raise FileNotFoundError(path)
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def lines_with(transcript: mmap.mmap, needle: bytes, after: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each whole line that begins after `after`, and has `needle` before `end`."""
    line_end = max(after, 0)
    while True:
        match = transcript.find(needle, line_end, end)
        if match < 0:
            return
        line_end = transcript.find(b"\n", match)
        if line_end < 0:
            return
        line_start = transcript.rfind(b"\n", 0, match) + 1
        if line_start > after:
            yield line_start, line_end


def lines_with_any(transcript: mmap.mmap, needles: tuple[bytes, ...]) -> list[tuple[int, int]]:
    """Return the start and the end of each whole line that has one of the needles, in order."""
    lines: set[tuple[int, int]] = set()
    for needle in needles:
        lines.update(lines_with(transcript, needle, NOWHERE, len(transcript)))
    return sorted(lines)
