"""The hub on PostgreSQL, which any number of replicas can share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

from lore.errors import InvalidValue, Unreachable
from lore_hub.database import DISPENSABLE_WAIT_MS, Database, Sql

_CONNECTIONS = 10
_TIMEOUT = 10
_SCHEMA_LOCK = int.from_bytes(b"lore-hub")


class Postgres(Database):
    dialect = "postgres"
    binary_type = "BYTEA"
    for_update = "FOR UPDATE"
    joined_hex = "encode(string_agg({}, ''), 'hex')"

    def __init__(self, url: str) -> None:
        options = {"autocommit": True, "connect_timeout": _TIMEOUT, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
        try:
            # The pool would retry in silence, and hide the cause.
            psycopg.connect(url, connect_timeout=_TIMEOUT).close()
        except psycopg.ProgrammingError:
            # Its message quotes the URL, password and all.
            raise InvalidValue("The PostgreSQL URL is malformed.", hint="Use postgresql://USER@HOST/NAME.") from None
        except psycopg.Error as error:
            raise _unreachable(error) from None
        self._pool = ConnectionPool(
            url,
            min_size=1,
            max_size=_CONNECTIONS,
            kwargs=options,
            timeout=_TIMEOUT,
            reconnect_timeout=_TIMEOUT,
            configure=_configure,
            open=True,
        )

    @contextmanager
    def session(self, *, write: bool = False) -> Iterator[Sql]:
        try:
            with self._pool.connection() as connection:
                transaction = connection.transaction() if write else nullcontext()
                with transaction:
                    yield partial(_run, connection)
        except PoolTimeout as error:
            raise _unreachable(error) from error
        except psycopg.Error as error:
            self._pool.check()  # if the server restarted, the idle connections are dead too
            raise _unreachable(error) from error

    @contextmanager
    def dispensable_write(self) -> Iterator[Sql]:
        settings = "SELECT set_config('lock_timeout', ?, true), set_config('synchronous_commit', 'off', true)"
        with self.session(write=True) as sql:
            sql(settings, [f"{DISPENSABLE_WAIT_MS}ms"])
            yield sql

    def purge(self) -> None:
        """Do nothing: dead rows and the WAL are the server's to clear, and hub/README.md says how."""

    def close(self) -> None:
        self._pool.close()

    def lock_schema(self, sql: Sql) -> None:
        sql("SET LOCAL lock_timeout = 0", ())
        sql("SELECT pg_advisory_xact_lock(?)::text", [_SCHEMA_LOCK])


def _run(connection: psycopg.Connection[Any], statement: str, parameters: Sequence[object]) -> list[Any]:
    cursor = connection.execute(statement.replace("?", "%s").encode(), parameters, binary=True)
    return cursor.fetchall() if cursor.rownumber is not None else []


def _configure(connection: psycopg.Connection[Any]) -> None:
    # A replica that freezes, or is cut off, must not keep an account locked, and its waiters must not fill the pool.
    connection.execute("SET idle_in_transaction_session_timeout = '30s'; SET lock_timeout = '2s'")


def _unreachable(error: psycopg.Error) -> Unreachable:
    cause = str(error).partition("\n")[0]
    return Unreachable(f"The hub cannot use PostgreSQL: {cause}.", hint="Check --db, and that the server runs.")
