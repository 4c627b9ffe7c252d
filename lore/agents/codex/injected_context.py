"""Finding what hooks added to a history of Codex's. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.agents.injected_context import UNREADABLE, ContextReader, InjectedContext, lines_with, map_transcript
from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    import mmap
    from collections.abc import Iterator

# Inside a JSON string a quote is escaped, so no prompt or tool output can contain these.
_COMPACTION = b'"type":"compacted"'
_INJECTION = b'["hooks.additional_context"]'
_INSTRUCTIONS = b'"agents_md":{'
_MAX_FORKS = 20


class CodexContextReader(ContextReader):
    def read(self, path: object) -> InjectedContext:
        return _read_with_parents(path, None, _MAX_FORKS)

    def last_record(self, transcript: mmap.mmap) -> int:
        return transcript.rfind(b"\n", 0, len(transcript) - 1) + 1

    def continues_from(self, transcript: mmap.mmap, last_record: int, position: int) -> bool:
        return True  # after a rewind, it goes on in a new file

    def texts_after(self, transcript: mmap.mmap, position: int) -> Iterator[str]:
        return _texts_between(transcript, position, len(transcript))


def _read_with_parents(path: object, end: int | None, forks_left: int) -> InjectedContext:
    """Read a file up to `end`. A fork copies nothing: it names its parent, and how much of it."""
    with map_transcript(path) as transcript:
        end = min(end or len(transcript), len(transcript))
        compaction = transcript.rfind(_COMPACTION, 0, end)
        context = InjectedContext([], is_compacted=compaction >= 0)
        if not context.is_compacted and forks_left:
            base = fast_json.loads(transcript.readline())["payload"].get("history_base")
            if base:
                parent = _find_thread(str(path), base["thread_id"])
                context = _read_with_parents(parent, base.get("end_byte_offset"), forks_left - 1)
        context.texts += _texts_between(transcript, compaction, end)
    return context


def given_instructions(path: object) -> str:
    """Return the latest text of the AGENTS.md files in a history. It is empty if the transcript shows none."""
    end = None
    try:
        for _ in range(_MAX_FORKS):
            with map_transcript(path) as transcript:
                match = transcript.rfind(_INSTRUCTIONS, 0, end or len(transcript))
                transcript.seek(transcript.rfind(b"\n", 0, max(match, 0)) + 1)
                payload = fast_json.loads(transcript.readline())["payload"]
            if match >= 0:
                return str(payload["state"]["agents_md"]["text"])
            base = payload["history_base"]
            path = _find_thread(str(path), base["thread_id"])
            end = base.get("end_byte_offset")
    except UNREADABLE:
        pass
    return ""


def _find_thread(other_transcript: str, thread: str) -> str:
    """Return the transcript of a thread, given any other in the same tree of sessions/YYYY/MM/DD."""
    import glob

    sessions = os.path.abspath(os.path.join(other_transcript, *[os.pardir] * 4))
    name = f"rollout-*-{glob.escape(thread)}.jsonl"
    return glob.glob(os.path.join(glob.escape(sessions), "*", "*", "*", name))[0]


def _texts_between(transcript: mmap.mmap, after: int, end: int) -> Iterator[str]:
    for line_start, line_end in lines_with(transcript, _INJECTION, after, end):
        record = fast_json.loads(transcript[line_start:line_end])
        if record.get("type") == "response_item" and record["payload"].get("role") == "developer":
            for block in record["payload"]["content"]:
                yield block.get("text", "")
