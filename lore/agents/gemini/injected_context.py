"""Finding what hooks added to a history of Gemini CLI's. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.injected_context import ContextReader, InjectedContext, lines_with_any, map_transcript
from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    import mmap

_WRAPPER = "<hook_context>"
# A line matters if it has lore's memory, or takes messages out of the history.
_NEEDLES = (b"&lt;lore-memory", b'"$rewindTo"', b'"removeIds"')


class GeminiContextReader(ContextReader):
    def read(self, path: object) -> InjectedContext:
        with map_transcript(path) as transcript:
            return InjectedContext(_texts_in_history(transcript))

    def as_recorded(self, text: str) -> str:
        # This cannot be undone, since the client leaves an ampersand as it is.
        return text.replace("<", "&lt;").replace(">", "&gt;")


def _texts_in_history(transcript: mmap.mmap) -> list[str]:
    """Return what hooks added to the prompts that no rewind or compression has removed."""
    # Both are by the id of a prompt.
    starts: dict[str, int] = {}
    added: dict[str, list[str]] = {}
    for start, end in lines_with_any(transcript, _NEEDLES):
        record = fast_json.loads(transcript[start:end])
        if "$rewindTo" in record:
            cut = transcript.find(b'\n{"id":' + fast_json.dumps(record["$rewindTo"]).encode())
            added = {prompt: texts for prompt, texts in added.items() if starts[prompt] <= cut}
        elif "$patch" in record:
            removed = record["$patch"].get("removeIds", ())
            added = {prompt: texts for prompt, texts in added.items() if prompt not in removed}
        elif record.get("type") == "user" and isinstance(record["content"], list):
            parts = [part.get("text", "") for part in record["content"]]
            starts[record["id"]] = start
            added[record["id"]] = [text for text in parts if text.startswith(_WRAPPER)]
    return [text for texts in added.values() for text in texts]
