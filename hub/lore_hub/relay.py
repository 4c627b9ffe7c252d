"""The calls, answered from one account's envelopes."""

import logging
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from lore.errors import QuotaExceeded, Unauthorized, WrongKey
from lore.wire import calls, envelope_header
from lore.wire.envelope_store import EnvelopeStore, IndexEntry, check_unchanged
from lore_hub import accounts, lane_summaries
from lore_hub.database import Database, Sql, placeholders

_INDEX_ROWS = 20_000
_ENTRY = struct.Struct(f"{envelope_header.LANE_BYTES}s{envelope_header.NAME_BYTES}s")
_READ_ROWS = 64  # at most 16 MiB
_MAX_INVITES = 100
_log = logging.getLogger("lore-hub")


class Relay(EnvelopeStore):
    """One account's envelopes in the database, for the length of one request."""

    def __init__(self, db: Database, grant: accounts.TokenGrant) -> None:
        self._db = db
        self._grant = grant
        self._account = grant.account
        self.writable = grant.writable

    def pinned_kid(self) -> bytes | None:
        rows = self._db.query("SELECT kid FROM accounts WHERE id = ?", self._account)
        return rows[0][0] if rows else None

    def index(self, lane: bytes | None = None, start: int = 0) -> Iterator[IndexEntry]:
        with self._db.session() as sql:
            yield from self._index(sql, lane, start)

    def summaries(self) -> dict[bytes, calls.Summary]:
        return lane_summaries.current(self._db, self._account, self.index)

    def read(self, lane: bytes, names: list[bytes]) -> Iterator[bytes]:
        for at in range(0, len(names), _READ_ROWS):
            batch = names[at : at + _READ_ROWS]
            query = f"SELECT name, data {_from_envelopes_named(batch)}"
            stored = dict(self._db.query(query, self._account, lane, *batch))
            corrupt = [name for name, data in stored.items() if envelope_header.name(data) != name]
            if corrupt:
                # Once they are no longer listed, a machine that holds them sends them again.
                _log.warning("Dropped %d envelopes that no longer match their names.", len(corrupt))
                self._drop_corrupt(lane, corrupt)
                stored.update(dict.fromkeys(corrupt, b""))
            for name in batch:
                yield stored.get(name, b"")

    def put(self, call: calls.PutCall) -> calls.Done:
        parameters: list[object] = []
        for envelope in call.envelopes:
            lane, name = envelope_header.index_entry(envelope)
            parameters += [self._account, lane, name, envelope]
        rows = placeholders(len(call.envelopes), "(?, ?, ?, ?)")
        insert = f"INSERT INTO envelopes VALUES {rows} ON CONFLICT DO NOTHING RETURNING length(data)"
        with self._locked(call.kid) as sql:
            sizes = sql(insert, parameters)
            used, quota = self._add_to_usage(sql, sum(size for (size,) in sizes))
            if sizes and used > quota:
                raise QuotaExceeded(f"The account's quota of {quota:,} bytes is used up.")
        return calls.Done(len(sizes))

    def delete(self, call: calls.DeleteCall) -> calls.Done:
        with self._locked() as sql:
            sizes = sql(
                f"DELETE {_from_envelopes_named(call.names)} RETURNING length(data)",
                [self._account, call.lane, *call.names],
            )
            self._add_to_usage(sql, -sum(size for (size,) in sizes))
        self._db.purge()
        return calls.Done(len(sizes))

    def pin(self, call: calls.PinCall) -> calls.Done:
        with self._locked(call.kid):
            return calls.Done()

    def repin(self, call: calls.RepinCall) -> calls.Done:
        """Empty the account and pin another key. The answer counts the other tokens, which are revoked."""
        with self._locked() as sql:
            if sql("SELECT 1 FROM accounts WHERE id = ? AND kid = ?", [self._account, call.kid]):
                return calls.Done()  # asked again, because the answer was lost
            check_unchanged(self._index(sql), call)
            sql("DELETE FROM envelopes WHERE account = ?", [self._account])
            sql("UPDATE accounts SET kid = ?, used = 0 WHERE id = ?", [call.kid, self._account])
            sql("DELETE FROM invites WHERE token = ?", [self._grant.token])
            others = "DELETE FROM tokens WHERE account = ? AND hash != ? RETURNING 1"
            revoked = sql(others, [self._account, self._grant.token])
        self._db.purge()
        return calls.Done(len(revoked))

    def invite(self, call: calls.InviteCall) -> calls.Done:
        expires = int(time.time()) + calls.INVITE_SECONDS
        with self._locked(call.kid) as sql:
            ((count,),) = sql("SELECT count(*) FROM invites WHERE token = ?", [self._grant.token])
            if count >= _MAX_INVITES:
                raise QuotaExceeded(f"There are {_MAX_INVITES} open invitations.")
            lookup = accounts.hash_secret(call.lookup)
            row = [lookup, self._grant.token, call.wrapped, not call.read_only, expires]
            sql("INSERT INTO invites VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", row)
        return calls.Done()

    def _drop_corrupt(self, lane: bytes, corrupt: list[bytes]) -> None:
        with self._locked() as sql:
            sql(f"DELETE {_from_envelopes_named(corrupt)}", [self._account, lane, *corrupt])
            # Their length may have changed too.
            held = "SELECT coalesce(sum(length(data)), 0) FROM envelopes WHERE account = id"
            sql(f"UPDATE accounts SET used = ({held}) WHERE id = ?", [self._account])

    def _index(self, sql: Sql, lane: bytes | None = None, start: int = 0) -> Iterator[IndexEntry]:
        after = (lane or b"", bytes([start]))
        where = "lane = ? AND name > ?" if lane else "(lane, name) > (?, ?)"
        page = f"SELECT lane, name FROM envelopes WHERE account = ? AND {where} ORDER BY lane, name LIMIT ?"
        # As one value: fetching row by row, threads would spend their time handing each other the interpreter.
        query = f"SELECT {self._db.joined_hex.format('lane || name')} FROM ({page}) AS page"
        while True:
            joined = bytes.fromhex(sql(query, [self._account, *after, _INDEX_ROWS])[0][0] or "")
            rows = sorted(_ENTRY.iter_unpack(joined))
            yield from rows
            if len(rows) < _INDEX_ROWS:
                return
            after = rows[-1]

    @contextmanager
    def _locked(self, kid: bytes | None = None) -> Iterator[Sql]:
        """Open a transaction that holds the account, so that pin, quota and tokens cannot change under it."""
        with self._db.session(write=True) as sql:
            account = sql(f"SELECT kid FROM accounts WHERE id = ? {self._db.for_update}", [self._account])
            if not sql("SELECT 1 FROM tokens WHERE hash = ?", [self._grant.token]):
                raise Unauthorized("The token was revoked.")
            if kid and account[0][0] is None:
                sql("UPDATE accounts SET kid = ? WHERE id = ?", [kid, self._account])
            elif kid and account[0][0] != kid:
                raise WrongKey("The account is pinned to another key.", kid=account[0][0])
            yield sql

    def _add_to_usage(self, sql: Sql, size: int) -> tuple[int, int]:
        """Add to the bytes that the account uses, and return those and its quota."""
        update = "UPDATE accounts SET used = used + ? WHERE id = ? RETURNING used, quota"
        return cast(tuple[int, int], sql(update, [size, self._account])[0])


def _from_envelopes_named(names: list[bytes]) -> str:
    return f"FROM envelopes WHERE account = ? AND lane = ? AND name IN ({placeholders(len(names))})"


def delete_expired_invitations(db: Database) -> None:
    """Delete expired invitations. A code stays on in some terminal, and with its row would still give the key."""
    now = int(time.time())
    if db.query("SELECT 1 FROM invites WHERE expires <= ? LIMIT 1", now):
        with db.session(write=True) as sql:
            sql("DELETE FROM invites WHERE expires <= ?", [now])


class InvitationRedeemer:
    """A remote for the one call that needs no token: trading an invitation for one."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def ask(self, call: calls.Call[calls.R]) -> calls.R:
        return cast(calls.R, self._redeem(cast(calls.RedeemCall, call)))

    def _redeem(self, call: calls.RedeemCall) -> calls.Redeemed:
        lookup = accounts.hash_secret(call.lookup)
        # A guess costs one read, as a wrong token does.
        rows = self._db.query("SELECT account FROM invites JOIN tokens ON hash = token WHERE lookup = ?", lookup)
        if rows:
            ((account,),) = rows
            with self._db.session(write=True) as sql:
                # Waits for a re-pin under way, which would otherwise miss the new token.
                sql(f"SELECT 1 FROM accounts WHERE id = ? {self._db.for_update}", [account])
                take = "DELETE FROM invites WHERE lookup = ? AND expires > ? RETURNING wrapped, writable"
                taken = sql(take, [lookup, int(time.time())])
                if taken:
                    ((wrapped, writable),) = taken
                    token = accounts.issue_token(sql, account, writable=bool(writable), label=call.label)
                    return calls.Redeemed(wrapped, token)
        raise Unauthorized("The invitation is unknown, used or expired.")
