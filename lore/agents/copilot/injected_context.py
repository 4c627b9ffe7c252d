"""Finding what hooks added to the prompts of a history of Copilot CLI's. Light: the hook imports it.

A rewind takes its events out of the file.
"""

from __future__ import annotations

from lore.agents.injected_context import NOWHERE, ContextReader, InjectedContext, lines_with, map_transcript
from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    import mmap

_MEMORY = b"<lore-memory"
_PROMPT = b'{"type":"user.message"'
_EMPTYING_EVENTS = (b'{"type":"session.compaction_complete"', b'{"type":"session.context_cleared"')
_WRAPPER = "<system_reminder>"


class CopilotContextReader(ContextReader):
    def read(self, path: object) -> InjectedContext:
        with map_transcript(path) as transcript:
            emptied_at = _last_emptying(transcript)
            texts = []
            for start, end in lines_with(transcript, _MEMORY, emptied_at, len(transcript)):
                if transcript[start : start + len(_PROMPT)] != _PROMPT:
                    continue
                record = fast_json.loads(transcript[start:end])
                if "agentId" not in record:
                    prompt = record["data"]
                    added = prompt.get("transformedContent", "").replace(prompt["content"] + "\n\n" + _WRAPPER, "", 1)
                    texts.append(added)
        return InjectedContext(texts, is_compacted=emptied_at != NOWHERE)


def _last_emptying(transcript: mmap.mmap) -> int:
    """Return where the last event begins that compacted or cleared the main history, or NOWHERE."""
    last = NOWHERE
    for needle in _EMPTYING_EVENTS:
        for start, end in lines_with(transcript, needle, last, len(transcript)):
            record = fast_json.loads(transcript[start:end])
            if "agentId" not in record and record["data"].get("success", True):
                last = start
    return last
