"""What the hub needs from a database. The rest of the hub writes SQL that both kinds understand."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from lore.errors import NewerFormat

# Runs one statement, with ? for its parameters, and returns its rows.
Sql = Callable[[str, Sequence[object]], list[Any]]
DISPENSABLE_WAIT_MS = 100
# A semicolon before an indented line or an END is inside a trigger or a function.
_END_OF_STATEMENT = re.compile(r";\n(?! |END)")


class Database(ABC):
    dialect: str  # a migration NAME.DIALECT.sql is for that kind of database alone
    binary_type: str  # the column type
    for_update: str  # locks the selected row until the transaction ends
    joined_hex: str  # aggregates the bytes of `{}` into one hex string

    @abstractmethod
    def session(self, *, write: bool = False) -> AbstractContextManager[Sql]:
        """Return a context in which to run SQL. Failures come out as LoreErrors.

        With `write` it is one transaction, durable once the block ends.
        """

    @abstractmethod
    def dispensable_write(self) -> AbstractContextManager[Sql]:
        """Return a transaction for what can be computed again. It hardly waits for a lock, and a crash may undo it."""

    @abstractmethod
    def purge(self) -> None:
        """Clear deleted rows out of the files, as far as it can. What it cannot do now, a later call does."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def lock_schema(self, sql: Sql) -> None:
        """Keep other replicas from migrating until the transaction ends."""

    def query(self, statement: str, *parameters: object) -> list[Any]:
        with self.session() as sql:
            return sql(statement, parameters)

    def ping(self) -> None:
        self.query("SELECT 1 FROM hub_migrations")

    def migrate(self) -> None:
        """Apply the new migrations. A released one is never edited. Replicas that start together take turns."""
        every_script = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
        scripts = [script for script in every_script if script.suffixes[:-1] in ([], [f".{self.dialect}"])]
        with self.session(write=True) as sql:
            self.lock_schema(sql)
            sql("CREATE TABLE IF NOT EXISTS hub_migrations (name TEXT PRIMARY KEY)", ())
            applied = {name for (name,) in sql("SELECT name FROM hub_migrations", ())}
            if applied - {script.stem for script in scripts}:
                raise NewerFormat("This database was written by a newer lore-hub.")
            for script in scripts:
                if script.stem not in applied:
                    text = script.read_text("utf-8").format(bytes=self.binary_type)
                    for statement in _END_OF_STATEMENT.split(text)[:-1]:
                        sql(statement, ())
                    sql("INSERT INTO hub_migrations VALUES (?)", [script.stem])


def placeholders(count: int, placeholder: str = "?") -> str:
    return ", ".join([placeholder] * count)
