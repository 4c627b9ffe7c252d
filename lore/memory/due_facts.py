"""The facts that are due to a conversation: those in force, less what its instruction files state.

Light: the hook imports it.
"""

from __future__ import annotations

from lore.memory import snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from lore.memory.snapshot import Memory

_ALL_IN_FILES = "Your instruction files already state all of them."
# A file still has a fact's earlier wording until the new one is published.
_FACTS_PREVAIL = "Where an instruction file differs from a fact of this project, follow the fact."


class DueFacts:
    """`in_files` has the digests of the statements that the agent has loaded by itself."""

    def __init__(
        self, in_force: Memory, overflow: int, in_files: Collection[str] = (), *, awaits_first_sync: bool = False
    ) -> None:
        self.in_force = in_force
        self.overflow = overflow
        self.in_files = in_files
        self.awaits_first_sync = awaits_first_sync

    def for_history(self, seen: Memory | None) -> Memory:
        """Return what a history should have from lore. What it has `seen` stays, or it would be called untrue."""
        if not self.in_files:
            return self.in_force
        from lore.instructions.statement_digest import is_stated

        memory = {}
        for heading, lines in self.in_force.items():
            seen_texts = set(map(_without_mark, (seen or {}).get(heading, ())))
            due = []
            for line in lines:
                text = _without_mark(line)
                if text in seen_texts or not is_stated(self.in_files, text):
                    due.append(line)
            if due:
                memory[heading] = due
        return memory

    def parts(self, max_parts: int | None = None) -> list[tuple[str, Memory]]:
        """Return the snapshot for a new history, as `snapshot.parts` does."""
        memory = self.for_history(None)
        remark = ""
        if self.awaits_first_sync and not self.in_force:
            remark = snapshot.NOT_FETCHED
        elif self.in_force and not memory:
            remark = _ALL_IN_FILES
        elif self.in_files and snapshot.HEADINGS["project"] in memory:
            remark = _FACTS_PREVAIL
        return snapshot.parts(memory, self.overflow, max_parts=max_parts, about_facts=remark)


def _without_mark(line: str) -> str:
    return line.removesuffix(snapshot.ENFORCED)
