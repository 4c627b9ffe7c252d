"""What must not come back into the index from transcripts that are still on disk."""

import time
from functools import cached_property

from lore.base.clocks import is_ahead
from lore.base.text import digest
from lore.core.model.conversations import Thread, ThreadEntry
from lore.core.store.erased_and_forgotten import BlankedEntry, ErasedAndForgotten


class ForgottenFilter(ErasedAndForgotten):
    """The record of what was forgotten or erased, applied to threads and entries."""

    def covers(self, thread: Thread) -> bool:
        """Return whether a thread was forgotten, by itself, with its original or with its project."""
        if thread.conversation in self.conversations:
            return True
        if thread.is_from_project_file and any(session == thread.original_session for _, session in self.conversations):
            return True
        return any(self._began_by(thread, at) and project.includes(thread) for project, at in self.projects)

    def _began_by(self, thread: Thread, forgotten_at: int) -> bool:
        """Return whether a thread had begun when a project was forgotten, also if the clock was ahead then."""
        if thread.first_at > forgotten_at:
            return False
        true_time = self.corrected_times.get(forgotten_at, forgotten_at)
        now = int(time.time() * 1000)
        return thread.first_at <= true_time or is_ahead(thread.first_at, now)

    def without_secrets(self, text: str) -> str:
        """Return a text with each erased secret blanked."""
        return self.secrets.blank(text)

    def may_hold_erased_secret(self, thread: Thread, entry: ThreadEntry) -> bool:
        """Return whether a restored export had this entry with other text, so that this may hold an erased secret."""
        if not self.blanked or (thread.engine, entry.at, entry.role) not in self._blanked_places:
            return False
        return as_blanked(thread, entry) not in self.blanked

    @cached_property
    def _blanked_places(self) -> set[tuple[str, int, str]]:
        return {(entry.engine, entry.at, entry.role) for entry in self.blanked}


def as_blanked(thread: Thread, entry: ThreadEntry) -> BlankedEntry:
    """Return what identifies an entry and its text in the record of blanked entries."""
    return BlankedEntry(thread.engine, entry.at, entry.role, digest(entry.text, entry.file))
