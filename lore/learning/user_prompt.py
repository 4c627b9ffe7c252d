"""A prompt of the person's, with what is needed to understand and to cite it."""

from typing import NamedTuple

from lore.core.model.conversations import Thread, ThreadEntry
from lore.core.model.ops import Cite
from lore.learning.conversation_part import cite


class UserPrompt(NamedTuple):
    thread: Thread
    entry: ThreadEntry
    answer_before: str = ""  # the end of what the agent said last
    headless: bool = False  # a program may have written it

    def cite(self, quote: str) -> Cite:
        """Return these words of the prompt as evidence."""
        return cite(self.thread, self.entry, quote, "user", headless=self.headless)
