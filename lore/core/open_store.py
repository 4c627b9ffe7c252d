"""One caller's connection to lore.db. The write path is loaded only when it is used: a search needs little."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lore.base import files, project_id
from lore.core.caller import Caller
from lore.core.store import facts_in_force

if TYPE_CHECKING:
    from lore.core.write.journal import Journal, NoticeCipher
    from lore.core.write.writer import Writer


class OpenStore:
    """The store, opened when it is first asked for. Only a write creates lore.db."""

    def __init__(
        self,
        caller: Caller,
        *,
        timeout: float,
        notice_cipher: Callable[[], "NoticeCipher | None"],
        after_open: Callable[["Journal"], None],
    ) -> None:
        self._caller = caller
        self._timeout = timeout
        self._notice_cipher = notice_cipher
        self._after_open = after_open
        self._is_on_disk = False
        self._read_only: tuple[sqlite3.Connection, int] | None = None  # with its store's version
        self._read_only_users = 0
        self.open_journal: Journal | None = None
        self.is_caught_up = True  # else `after_open` could not write, and is left to the next caller

    @property
    def exists(self) -> bool:
        return (self._caller.root / facts_in_force.FILE).exists()

    @contextmanager
    def read_only_db(self) -> Iterator[sqlite3.Connection | None]:
        """Yield the store as it is, if there is one. The write path is loaded only if the store needs migrating."""
        if not self.exists:
            yield None
            return
        with self.reusing_read_only_db():
            if self._read_only is None:
                path = self._caller.root / facts_in_force.FILE
                self._read_only = facts_in_force.connect(str(path), timeout=self._timeout)
            db, version = self._read_only
            yield db if version == facts_in_force.VERSION else self.db()

    @contextmanager
    def reusing_read_only_db(self) -> Iterator[None]:
        """Have all uses of `read_only_db` within this block share one connection."""
        self._read_only_users += 1
        try:
            yield
        finally:
            self._read_only_users -= 1
            if self._read_only and not self._read_only_users:
                self._read_only[0].close()
                self._read_only = None

    def db(self) -> sqlite3.Connection:
        """Open the store to read it. Where there is none, return an empty one in memory."""
        return self.journal(create=False).db

    def writer(self) -> "Writer":
        """Open or create the store, to change it through the gate."""
        from lore.core.write.writer import Writer

        return Writer(self.journal())

    def journal(self, *, create: bool = True) -> "Journal":
        """Open the store, which migrates it and runs `after_open`, and return what appends to its log."""
        if self.open_journal and (self._is_on_disk or not create):
            return self.open_journal
        self.close()
        self._is_on_disk = create or self.exists
        journal = self._connect()
        self.open_journal = journal
        if self._is_on_disk:
            self._catch_up(journal)
        journal.grant = self._caller.actor.grant
        return journal

    def close(self) -> None:
        """Close the connection, and bring the newest backup up to date."""
        files.hide_from_git(self._caller.root)
        if self.open_journal:
            self._back_up(self.open_journal)
            has_written = self._is_on_disk and self.open_journal.db.total_changes > 0
            self.open_journal.db.close()
            self.open_journal = None
            if has_written:
                from lore.core.store import small_memory

                small_memory.measure_if_unknown(str(self._caller.root))

    def _connect(self) -> "Journal":
        from lore.core.store import database
        from lore.core.write.journal import Journal

        root = self._caller.root
        db = database.open_store(root, create=self._is_on_disk, timeout=self._timeout)
        files.hide_from_git(root)
        return Journal(
            db,
            root,
            machine=project_id.host_name(),
            clock=self._caller.clock,
            notice_cipher=self._notice_cipher,
        )

    def _catch_up(self, journal: "Journal") -> None:
        try:
            journal.catch_up()
            self._after_open(journal)
        except sqlite3.OperationalError as error:
            from lore.base import sqlite_errors

            # A store that cannot be written just now can still be read.
            self.is_caught_up = False
            is_busy = sqlite_errors.result_code(error) == sqlite3.SQLITE_BUSY
            if not is_busy and not sqlite_errors.cannot_write(error):
                raise

    def _back_up(self, journal: "Journal") -> None:
        """Back up after a write, or where there is no backup, as after an erasure. A hook has no time for it."""
        if not self._is_on_disk or self._caller.actor.via == "hook":
            return
        from lore.core.store import backups

        if journal.db.total_changes or not backups.list_backups(self._caller.root):
            backups.update_ignoring_errors(journal.db, self._caller.root, self._caller.clock())
