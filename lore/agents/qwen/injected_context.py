"""Finding what hooks added to the prompts of a history of Qwen Code's. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.injected_context import NOWHERE, ContextReader, InjectedContext, lines_with_any, map_transcript
from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    import mmap
    from typing import Any

WRAPPER = "<qwen:user-prompt-submit-context>"
# A line matters if it has lore's memory, or takes messages out of the history.
_NEEDLES = (b"&lt;lore-memory", b'"subtype":"rewind"', b'"subtype":"chat_compression"')


class QwenContextReader(ContextReader):
    def read(self, path: object) -> InjectedContext:
        with map_transcript(path) as transcript:
            return InjectedContext(_texts_in_history(transcript))

    def as_recorded(self, text: str) -> str:
        return text.replace("<", "&lt;").replace(">", "&gt;")


def _texts_in_history(transcript: mmap.mmap) -> list[str]:
    """Return what hooks added to the prompts that no rewind or compression has removed."""
    states: list[tuple[int, list[str]]] = [(NOWHERE, [])]  # each is the history from a position on
    for start, end in lines_with_any(transcript, _NEEDLES):
        record = fast_json.loads(transcript[start:end])
        texts = states[-1][1]
        if record.get("subtype") == "rewind":
            parent = transcript.find(b'{"uuid":' + fast_json.dumps(record["parentUuid"]).encode())
            texts = [earlier for position, earlier in states if position <= parent][-1]
        elif record.get("subtype") == "chat_compression":
            texts = _added_texts(record["systemPayload"].get("compressedHistory", ()))
        elif record.get("type") == "user":
            texts = texts + _added_texts([record["message"]])
        states.append((start, texts))
    return states[-1][1]


def _added_texts(messages: list[dict[str, Any]]) -> list[str]:
    texts = [part.get("text", "") for message in messages for part in message.get("parts", ())]
    return [text for text in texts if text.startswith(WRAPPER)]
