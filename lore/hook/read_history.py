"""Reading from a client's transcript which memory its history really holds. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import AT_START
from lore.agents.injected_context import NOWHERE, UNREADABLE, map_transcript
from lore.memory import snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.description import HookSupport
    from lore.agents.injected_context import ContextReader
    from lore.memory.snapshot import Memory

_BELIEF_LINE = "- ["  # and then the belief's short id
_SHORT_ID = 8


class RecordedHistory:
    """What lore's blocks in a transcript have told the model."""

    def __init__(self, hooks: HookSupport, path: object) -> None:
        self.memory: Memory | None = None  # None if no block of memory is in it
        self.beliefs: list[str] = []  # their short ids
        self.is_compacted = False
        self.is_readable = True
        try:
            context = _context_reader(hooks).read(path)
            self.is_compacted = context.is_compacted
            for text in context.texts:
                self._absorb(text)
        except UNREADABLE:
            self.memory = None
            self.is_readable = False

    def _absorb(self, text: str) -> None:
        if not text.startswith((snapshot.MEMORY_TAG, snapshot.BELIEFS_TAG)):
            return
        if text.startswith(snapshot.MEMORY_TAG):
            self.memory = snapshot.known_after_reading(self.memory or {}, text)
        for line in text.partition(snapshot.BELIEFS_TAG)[2].split("\n"):
            if line.startswith(_BELIEF_LINE):
                self.beliefs.append(line.removeprefix(_BELIEF_LINE)[:_SHORT_ID])


def advance(hooks: HookSupport, path: object, position: int, *, expects_block: bool) -> tuple[int, bool]:
    """Return where the transcript now ends, and whether it has simply gone on from `position`.

    It has not if it was rewound or, when it `expects_block`, if another hook blocked the prompt that bore lore's block.
    Nothing before `position` is read.
    """
    try:
        reader = _context_reader(hooks)
        with map_transcript(path) as transcript:
            last_record = reader.last_record(transcript)
            went_on = position != NOWHERE and reader.continues_from(transcript, last_record, position)
            if went_on and expects_block:
                went_on = any(text.startswith(snapshot.MEMORY_TAG) for text in reader.texts_after(transcript, position))
            return last_record, went_on
    except UNREADABLE:
        return NOWHERE, False


def _context_reader(hooks: HookSupport) -> ContextReader:
    if hooks.delivery != AT_START or not hooks.load_context_reader:
        raise LookupError("this agent's transcripts do not hold lore's blocks as they were sent")
    return hooks.load_context_reader()
