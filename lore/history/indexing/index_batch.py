"""Adding entries to the index: each record once, and their words at the end of the transaction."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

from lore.core.model.conversations import POSITION_BITS, Thread, ThreadEntry
from lore.history.db import entries, index_database, postings, threads

FULL_BATCH_CHARS = 3_000_000  # at which a batch should be committed
_ENTRY_OVERHEAD = 200  # characters that an entry counts for beside its text
_FORGOTTEN = 0  # in the place of the id of the thread that has a key
_ID = attrgetter("id")


class IndexBatch:
    """A write transaction on the index, which can be committed and go on."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.added_entries = 0
        self.pending_chars = 0  # since the last commit
        self._unindexed: list[ThreadEntry] = []  # whose words are not in the word index yet

    def add(self, thread: Thread, incoming: list[ThreadEntry], *, syncs: bool = False) -> Thread:
        """Store those entries that the index does not have, and return the thread as it is then.

        A thread that has no id yet is created, if anything is new.
        """
        owners = self._owners(thread, incoming)
        incoming = _past_the_forgotten(incoming, owners)
        new_by_key = {entry.key: entry for entry in incoming if entry.key not in owners}
        new = list(new_by_key.values())
        if owners and not thread.id and not thread.subagent:
            thread = self._with_fork_parent(thread, incoming, owners)
        if not new:
            return thread
        if not thread.id or thread.size + len(new) >= 1 << POSITION_BITS:
            thread = threads.create(self.db, thread._replace(first_at=new[0].at, last_at=0, size=0))
        new = list(self._with_ids(thread, new))
        entries.add(self.db, new)
        thread = _extended(thread, new)
        threads.update(self.db, thread, syncs=syncs)
        self._unindexed += new
        self.added_entries += len(new)
        self.pending_chars += sum(len(entry.text) + _ENTRY_OVERHEAD for entry in new)
        return thread

    def replace(self, thread: Thread, stored: list[ThreadEntry], revised: list[ThreadEntry]) -> Thread:
        """Put `revised` in the place of a thread's `stored` entries. The thread gets a new id."""
        syncs = threads.is_syncing(self.db, thread.id)
        added_before = self.added_entries
        threads.delete(self.db, [thread.id])
        without_ids = [entry._replace(id=0) for entry in revised]
        thread = self.add(thread._replace(id=0), without_ids, syncs=syncs)
        new_keys = {entry.key for entry in revised} - {entry.key for entry in stored}
        self.added_entries = added_before + len(new_keys)
        return thread

    def mark_rewound(self, thread: Thread, rewinds: list[tuple[int, int]]) -> None:
        """Mark the prompts of these periods as taken back. An agent may go on in a new file, so in all threads."""
        if not rewinds or thread.subagent:
            return
        for member in threads.of_conversation(self.db, thread.conversation):
            for since, until in rewinds:
                entries.mark_rewound(self.db, member.id, since, until)

    def commit(self) -> None:
        """Index the words of what was added, commit, and begin the next transaction."""
        postings.add(self.db, sorted(self._unindexed, key=_ID))
        index_database.commit(self.db)
        self._unindexed = []
        self.pending_chars = 0
        index_database.begin_write(self.db)

    def _owners(self, thread: Thread, incoming: list[ThreadEntry]) -> dict[int, int]:
        """Map the key of each entry that is stored already, or was forgotten, to the id of the thread that has it.

        What was received gives way to a transcript of the same conversation, so that it no longer rests on the log.
        """
        owners = entries.owning_threads(self.db, [entry.key for entry in incoming])
        if not owners or thread.machine:
            return owners
        for other in threads.of_conversation(self.db, thread.conversation):
            if not other.machine:
                continue
            received_keys = [key for key, owner in owners.items() if owner == other.id]
            if received_keys:
                threads.delete_entries(self.db, other.id, received_keys)
                owners = {key: owner for key, owner in owners.items() if owner != other.id}
        return owners

    def _with_fork_parent(self, thread: Thread, incoming: list[ThreadEntry], owners: dict[int, int]) -> Thread:
        """Return the thread as a fork of the conversation that has the last of the entries that it shares."""
        last_shared = next(entry for entry in reversed(incoming) if entry.key in owners)
        parent = threads.get(self.db, owners[last_shared.key])
        if parent and parent.session != thread.session:
            return thread._replace(continues=parent.session)
        return thread

    def _with_ids(self, thread: Thread, new: list[ThreadEntry]) -> Iterator[ThreadEntry]:
        """Yield the entries with their ids in this thread.

        Entries from another machine come in any order, and have their position for an id. They keep it if it is free.
        """
        base = thread.id << POSITION_BITS
        last_position = max(thread.size, max(new, key=_ID).id)
        kept_positions = set()
        for entry in new:
            position = entry.id
            if not position or position in kept_positions or entries.get(self.db, base + position):
                last_position += 1
                position = last_position
            else:
                kept_positions.add(position)
            yield ThreadEntry(*entry[:-1], base + position)


def _extended(thread: Thread, new: list[ThreadEntry]) -> Thread:
    """Return the thread with the times and the size that it has with these entries."""
    times = [entry.at for entry in new]
    times += [thread.first_at, thread.last_at or thread.first_at]
    size = max(thread.size, max(new, key=_ID).position)
    return thread._replace(first_at=min(times), last_at=max(times), size=size)


def _past_the_forgotten(incoming: list[ThreadEntry], owners: dict[int, int]) -> list[ThreadEntry]:
    """Drop what a fork shares with a forgotten conversation, also the entries that earlier readers missed there."""
    if _FORGOTTEN not in owners.values():
        return incoming
    last = max(index for index, entry in enumerate(incoming) if owners.get(entry.key) == _FORGOTTEN)
    return incoming[last:]


@contextmanager
def open_batch(db: sqlite3.Connection) -> Iterator[IndexBatch]:
    """Begin a batch, and commit what is left of it at the end."""
    index_database.begin_write(db)
    with db:
        batch = IndexBatch(db)
        yield batch
        batch.commit()
