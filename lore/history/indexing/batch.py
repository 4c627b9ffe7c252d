"""Adding entries to the index: each record once, and their words at the end of the transaction."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

from lore.core.model.conversations import POSITION_BITS, Entry, Thread
from lore.history.db import entries, postings, threads

FULL = 3_000_000  # characters
_OVERHEAD = 200
_ID = attrgetter("id")


class Batch:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.added = 0
        self.size = 0
        self._unindexed: list[Entry] = []

    def add(self, thread: Thread, found: list[Entry], *, syncs: bool = False) -> Thread:
        """Makes the thread, if it has no id yet and anything is new."""
        taken = self._taken(thread, found)
        found = _past_the_forgotten(found, taken)
        new = list({each.key: each for each in found if each.key not in taken}.values())
        if taken and not thread.id and not thread.subagent:
            parent = threads.get(self.db, next(taken[each.key] for each in reversed(found) if each.key in taken))
            if parent and parent.session != thread.session:
                thread = thread._replace(continues=parent.session)
        if not new:
            return thread
        if not thread.id or thread.size + len(new) >> POSITION_BITS:
            thread = threads.create(self.db, thread._replace(first_at=new[0].at, last_at=0, size=0))
        new = list(self._numbered(thread, new))
        entries.add(self.db, new)
        times = [thread.first_at, thread.last_at or thread.first_at, *(each.at for each in new)]
        size = max(thread.size, max(new, key=_ID).position)
        thread = thread._replace(first_at=min(times), last_at=max(times), size=size)
        threads.update(self.db, thread, syncs=syncs)
        self._unindexed += new
        self.added += len(new)
        self.size += sum(len(each.text) + _OVERHEAD for each in new)
        return thread

    def replace(self, thread: Thread, stored: list[Entry], revised: list[Entry]) -> Thread:
        """Put `revised` in the place of a thread's `stored` entries. The thread gets a new id."""
        syncs = threads.syncs(self.db, thread.id)
        added_before = self.added
        threads.delete(self.db, [thread.id])
        thread = self.add(thread._replace(id=0), [entry._replace(id=0) for entry in revised], syncs=syncs)
        self.added = added_before + len({entry.key for entry in revised} - {entry.key for entry in stored})
        return thread

    def rewind(self, thread: Thread, rewinds: list[tuple[int, int]]) -> None:
        """Mark the prompts of these periods as taken back. Codex goes on in a new file, so in all its threads."""
        if not rewinds or thread.subagent:
            return
        for member in threads.of_conversation(self.db, thread.conversation):
            for since, until in rewinds:
                entries.mark_rewound(self.db, member.id, since, until)

    def _taken(self, thread: Thread, found: list[Entry]) -> dict[int, int]:
        """What was received gives way to a transcript of the same conversation, so it no longer rests on the log."""
        taken = entries.holders(self.db, [each.key for each in found])
        for other in threads.of_conversation(self.db, thread.conversation) if taken and not thread.machine else ():
            if other.machine and (keys := [key for key, holder in taken.items() if holder == other.id]):
                threads.give_up(self.db, other.id, keys)
                taken = {key: holder for key, holder in taken.items() if holder != other.id}
        return taken

    def _numbered(self, thread: Thread, new: list[Entry]) -> Iterator[Entry]:
        """Entries from another machine come in any order, and have their position for an id."""
        base = thread.id << POSITION_BITS
        last, used = max(thread.size, max(new, key=_ID).id), set()
        for each in new:
            if not each.id or each.id in used or entries.get(self.db, base + each.id):
                position = last = last + 1
            else:
                used.add(position := each.id)
            yield Entry(*each[:-1], base + position)

    def commit(self) -> None:
        postings.add(self.db, sorted(self._unindexed, key=_ID))
        self.db.execute("COMMIT")
        self._unindexed, self.size = [], 0
        self.db.execute("BEGIN IMMEDIATE")


def _past_the_forgotten(found: list[Entry], taken: dict[int, int]) -> list[Entry]:
    """Drop what a fork shares with a forgotten conversation, also the entries that earlier readers missed there."""
    if 0 not in taken.values():
        return found
    last = max(place for place, entry in enumerate(found) if taken.get(entry.key) == 0)
    return found[last:]


@contextmanager
def batches(db: sqlite3.Connection) -> Iterator[Batch]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        batch = Batch(db)
        yield batch
        batch.commit()
