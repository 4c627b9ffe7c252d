"""Accounts and their tokens. A token is stored only as its hash."""

import hashlib
import re
import secrets
import time
from typing import NamedTuple

from lore.errors import InvalidName, MatchAmbiguous, MatchNotFound, QuotaExceeded, Unauthorized
from lore_hub.database import Database, Sql

DEFAULT_QUOTA = 1 << 30
MAX_TOKENS = 1000
_PREFIX = "lorehub_"


class TokenGrant(NamedTuple):
    """What a token allows."""

    token: bytes
    account: int
    writable: bool


class TokenInfo(NamedTuple):
    id: str
    account: str
    access: str
    label: str
    created: int


class AccountInfo(NamedTuple):
    name: str
    kid: str | None
    envelopes: int
    used: int
    quota: int


def hash_secret(secret: bytes) -> bytes:
    # The secrets are random and long, so a slow hash would add nothing.
    return hashlib.sha256(secret).digest()


def authorize(db: Database, token: str) -> TokenGrant:
    """Return what a token allows. Raises Unauthorized for one that is unknown."""
    digest = hash_secret(token.encode())
    rows = db.query("SELECT account, writable FROM tokens WHERE hash = ?", digest)
    if not rows:
        raise Unauthorized("The token is unknown, or was revoked.")
    account, writable = rows[0]
    return TokenGrant(digest, account, bool(writable))


def create_token(db: Database, account: str, *, writable: bool = True, label: str = "") -> str:
    """Return a new token for an account, and make the account too if it is new."""
    if not re.fullmatch(r"\w[\w.@+-]{0,63}", account):
        raise InvalidName("That is not an account's name.", hint="Use up to 64 letters, digits and . @ + - _")
    with db.session(write=True) as sql:
        insert = "INSERT INTO accounts (id, name, quota) VALUES (?, ?, ?) ON CONFLICT (name) DO NOTHING"
        sql(insert, [secrets.randbits(47), account, DEFAULT_QUOTA])
        return issue_token(sql, _account_id(sql, account), writable=writable, label=label)


def issue_token(sql: Sql, account: int, *, writable: bool, label: str) -> str:
    if sql("SELECT count(*) FROM tokens WHERE account = ?", [account])[0][0] >= MAX_TOKENS:
        raise QuotaExceeded(f"The account has {MAX_TOKENS:,} tokens.", hint="Revoke some: `lore-hub token revoke`.")
    token = _PREFIX + secrets.token_hex(32)
    printable = "".join(filter(str.isprintable, label))[:64]
    row = [hash_secret(token.encode()), account, writable, printable, int(time.time())]
    sql("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", row)
    return token


def has_tokens(db: Database) -> bool:
    return bool(db.query("SELECT 1 FROM tokens LIMIT 1"))


def list_tokens(db: Database, account: str | None = None) -> list[TokenInfo]:
    rows = db.query(
        "SELECT hash, name, writable, label, created FROM tokens JOIN accounts ON id = account ORDER BY 2, 5, 1"
    )
    return [
        TokenInfo(digest.hex()[:12], name, "read-write" if writable else "read-only", label, created)
        for digest, name, writable, label, created in rows
        if account in (None, name)
    ]


def revoke_token(db: Database, token: str) -> str:
    """Revoke a token and its open invitations, given it, its id or a unique prefix of that. Return the id."""
    token = token.strip()
    prefix = token.lower()
    if token.startswith(_PREFIX):
        prefix = hash_secret(token.encode(errors="replace")).hex()
    with db.session(write=True) as sql:
        rows = sql("SELECT hash FROM tokens", ())
        matches = [digest for (digest,) in rows if prefix and digest.hex().startswith(prefix)]
        if not matches:
            raise MatchNotFound("There is no such token.", hint="`lore-hub token list` shows their ids.")
        if len(matches) > 1:
            raise MatchAmbiguous(f"{len(matches)} ids begin like that.", hint="Give the whole id.")
        sql("DELETE FROM tokens WHERE hash = ?", matches)
    return str(matches[0].hex()[:12])


def list_accounts(db: Database) -> list[AccountInfo]:
    rows = db.query(
        """SELECT name, kid, (SELECT count(*) FROM envelopes WHERE account = id), used, quota
           FROM accounts ORDER BY name"""
    )
    return [AccountInfo(name, kid.hex() if kid else None, *numbers) for name, kid, *numbers in rows]


def totals(db: Database) -> tuple[float, float]:
    """Return how many accounts there are, and how many bytes they store."""
    ((count, size),) = db.query("SELECT count(*), coalesce(sum(used), 0) FROM accounts")
    return float(count), float(size)


def set_quota(db: Database, account: str, quota: int) -> None:
    with db.session(write=True) as sql:
        sql("UPDATE accounts SET quota = ? WHERE id = ?", [quota, _account_id(sql, account)])


def delete(db: Database, account: str) -> None:
    with db.session(write=True) as sql:
        sql("DELETE FROM accounts WHERE id = ?", [_account_id(sql, account)])
    db.purge()


def _account_id(sql: Sql, account: str) -> int:
    if account.isprintable():
        rows = sql("SELECT id FROM accounts WHERE name = ?", [account])
        if rows:
            return int(rows[0][0])
    raise MatchNotFound("There is no such account.", hint="`lore-hub account list` shows them.")
