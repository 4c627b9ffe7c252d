"""Following the prompts that were typed while Claude Code was working.

Newer clients record such a prompt as an attachment once the model gets it. Older ones record only their queue:
`enqueue` with the text, and then `remove` if it was given to the model in mid-turn, `dequeue` if it began a turn of its
own, or `popAll` if the person took it back.
"""

from collections.abc import Iterator

from lore.agents.claude import harness_text
from lore.agents.transcript_reader import Record, TranscriptReader, text_of
from lore.base.parse_dates import milliseconds

_MAX_WAITING = 50


class PromptQueue:
    """The queue, as a reader's state has it. That may hold no text, so it has the offsets of the `enqueue` records."""

    def __init__(self, reader: TranscriptReader) -> None:
        self._reader = reader
        self._state = reader.state

    def follow(self, record: Record) -> None:
        """Take note of one operation on the queue."""
        operation = record.get("operation")
        text = text_of(record.get("content"))
        waiting = self._state.get("waiting", [])
        if operation == "enqueue" and text and not harness_text.is_notice(text):
            self._state["waiting"] = [*waiting[-_MAX_WAITING:], self._reader.offset]
        elif operation == "dequeue":
            self._state["waiting"] = waiting[1:]
        elif operation == "popAll" and not text:
            self._state["waiting"] = []
        elif operation == "popAll" or "reason" in record:
            # A client that gives reasons also writes attachments.
            self.discard(text)
        elif operation == "remove" and waiting:
            # It does not say which one, but the model is given all that wait.
            self._state["delivered"] = self._state.get("delivered", []) + self._state.pop("waiting")
            self._state["delivered_at"] = milliseconds(record.get("timestamp")) or 0

    def discard(self, text: str) -> None:
        """Stop following the prompts that make up this text, as it was taken back or has a record of its own."""
        rest = f"\n{text.strip()}\n"
        for list_name in ("delivered", "waiting"):
            for offset in self._state.pop(list_name, []):
                line = f"\n{self._text_at(offset)}\n"
                if line in rest:
                    rest = rest.replace(line, "\n", 1)
                else:
                    self._state.setdefault(list_name, []).append(offset)

    def delivered_before(self, time: object) -> Iterator[str]:
        """Yield the prompts that the model got before it answered at `time`, and that no attachment has recorded."""
        if "delivered" not in self._state:
            return
        # Messages are written later than the queue's records, so an older answer can follow them in the file.
        answered_at = milliseconds(time)
        if answered_at is None or answered_at >= self._state["delivered_at"]:
            yield from map(self._text_at, self._state.pop("delivered"))

    def _text_at(self, offset: int) -> str:
        return text_of(self._reader.record_at(offset).get("content")).strip()
