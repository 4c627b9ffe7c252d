"""Sets of threads whose rows are read only when needed, so that a search among very many reads few."""

import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import NamedTuple

from lore.core.model.conversations import Thread
from lore.history.db import threads


class ThreadGroup(NamedTuple):
    """The threads of one agent in one folder, which every filter by project, path or agent treats alike."""

    sample: Thread  # with only what they have in common
    entry_count: int
    main_count: int  # of the threads that are no subagent's


def groups(db: sqlite3.Connection) -> list[ThreadGroup]:
    """Return all threads in groups."""
    query = "SELECT engine, project, folder, cwd, machine, entry_count, main_count FROM thread_groups"
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'thread_groups'").fetchone():
        # The next writer migrates the index.
        query = """SELECT engine, project, folder, cwd, machine, sum(size), sum(subagent = '')
                   FROM threads GROUP BY project, folder, cwd, machine, engine"""
    found = []
    for engine, project, folder, cwd, machine, *totals in db.execute(query):
        found.append(ThreadGroup(Thread(engine, "", "", project, folder, cwd, machine), *totals))
    return found


def group_of_one(thread: Thread) -> ThreadGroup:
    """Return a group for a thread that is not stored."""
    return ThreadGroup(thread, thread.size, int(not thread.subagent))


class ThreadSet(Mapping[int, Thread]):
    """Some threads, by id. It can be used only while the index is open."""

    def __init__(self, db: sqlite3.Connection, members: Collection[ThreadGroup], *, is_whole: bool = False) -> None:
        self._db = db
        self._members = members
        self._loaded = {group.sample.id: group.sample for group in members if group.sample.id}
        self._all: dict[int, Thread] = {}  # in order, once they were asked for
        self.is_whole = is_whole  # whether it has every thread of the index, so that ranking needs no `ids`
        self.entry_count = sum(group.entry_count for group in members)
        self.main_count = sum(group.main_count for group in members)

    @cached_property
    def ids(self) -> set[int]:
        query = """SELECT json_group_array(id) FROM threads
                   WHERE (project, folder, cwd, machine, engine) = (:project, :folder, :cwd, :machine, :engine)"""
        found = set()
        for group in self._members:
            if group.sample.id:
                found.add(group.sample.id)
            else:
                (as_json,) = self._db.execute(query, group.sample._asdict()).fetchone()
                found.update(json.loads(as_json))
        return found

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self.ids))

    def __contains__(self, thread_id: object) -> bool:
        return thread_id in self.ids

    def __getitem__(self, thread_id: int) -> Thread:
        if not self._includes(thread_id):
            raise KeyError(thread_id)
        if thread_id not in self._loaded:
            self.load([thread_id])
        return self._loaded[thread_id]

    def _includes(self, stored_id: int) -> bool:
        return self.is_whole or stored_id in self.ids

    def values(self) -> ValuesView[Thread]:
        if len(self._all) != len(self.ids):
            self.load(self.ids)
            self._all = {thread_id: self._loaded[thread_id] for thread_id in self}
        return self._all.values()

    def load(self, thread_ids: Iterable[int]) -> None:
        """Read these threads' rows in one query, since they will be needed."""
        missing = set(thread_ids).difference(self._loaded)
        if missing:
            self._loaded |= {thread.id: thread for thread in threads.by_ids(self._db, missing)}

    def remove(self, thread_ids: Iterable[int]) -> None:
        """Take these threads out of the set, as far as they are in it."""
        unwanted = self.ids.intersection(thread_ids)
        if not unwanted:
            return
        self.ids.difference_update(unwanted)
        self.is_whole = False
        query = "SELECT total(size), total(subagent = '') FROM threads WHERE id IN (SELECT value FROM json_each(?))"
        entry_count, main_count = self._db.execute(query, (json.dumps(list(self.ids)),)).fetchone()
        self.entry_count = int(entry_count)
        self.main_count = int(main_count)

    def conversations_of(self, thread_ids: Iterable[int]) -> dict[int, tuple[str, str]]:
        """Return the conversation of each of these threads, by its id."""
        query = "SELECT threads.id, engine, session FROM json_each(?) CROSS JOIN threads ON threads.id = value"
        rows = self._db.execute(query, (json.dumps(sorted(thread_ids)),))
        return {thread_id: (engine, session) for thread_id, engine, session in rows}

    def conversation_sizes(self, conversations: Iterable[tuple[str, str]]) -> Mapping[tuple[str, str], int]:
        """Return how many entries each of these conversations has in this set."""
        sessions = [session for _, session in conversations]
        query = "SELECT id, engine, session, size FROM threads WHERE session IN (SELECT value FROM json_each(?))"
        sizes: Counter[tuple[str, str]] = Counter()
        for thread_id, engine, session, size in self._db.execute(query, (json.dumps(sessions),)):
            if self._includes(thread_id):
                sizes[engine, session] += size
        return sizes
