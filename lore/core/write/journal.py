"""Signing ops and appending them. Every op, written here or received, enters the log through a Journal."""

import hmac
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import msgspec

from lore.base import files, sqlite
from lore.core.gate import ScopeGrant
from lore.core.model import blank_secrets, ops
from lore.core.model.ops import Body, ItemId, Op
from lore.core.model.secret_fingerprints import Fingerprint
from lore.core.store import apply_ops, beliefs_apply, database, facts_query, log, restore_from_backups
from lore.core.store.erased_and_forgotten import ErasedAndForgotten
from lore.errors import BadFile, Damaged, InvalidValue

STORE_KEY = "keys/store.key"
HOLDS_ERASED = "The name of that skill holds a text that was erased."
_KEY_CHECK = "store_key_check"


class NoticeCipher(Protocol):
    """Seals the fingerprints of erased secrets. Sync supplies it, since it owns the keys."""

    def seal(self, fingerprints: list[Fingerprint]) -> str: ...

    def unseal(self, sealed: str) -> list[Fingerprint]: ...


class Journal:
    def __init__(
        self,
        db: sqlite3.Connection,
        root: Path,
        *,
        machine: str,
        clock: Callable[[], int],
        entropy: Callable[[int], bytes] = os.urandom,
        notice_cipher: Callable[[], NoticeCipher | None] = lambda: None,
    ) -> None:
        self.db = db
        self.root = root
        self.machine = machine
        self.clock = clock
        self.notice_cipher = notice_cipher
        self._entropy = entropy
        self._kept_out: ErasedAndForgotten | None = None
        self._is_noted_unswept = False
        self._applier = apply_ops.OpApplier(db)
        self._key = b""
        self.grant = ScopeGrant()
        self.has_ops_to_send = False  # ops were added that a remote may lack
        self.has_new_proposals = False
        self.has_skill_changes = False  # the installed files may be behind
        self.swept_ops: list[Op] = []  # destroyed for an erased secret

    @property
    def erased_and_forgotten(self) -> ErasedAndForgotten:
        """What was erased or forgotten. Each transaction reads it afresh."""
        self._kept_out = self._kept_out or ErasedAndForgotten(self.root)
        return self._kept_out

    def random_id(self) -> str:
        return self._entropy(16).hex()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """The ops and their effect on the state commit together."""
        self._key = b""
        self._kept_out = None
        self._is_noted_unswept = False
        with sqlite.transaction(self.db):
            yield
            self.flush()
        self.catch_up()

    def flush(self) -> None:
        """Inside a transaction. Bring the state up to the ops that were accepted."""
        self._applier.apply_due_page()
        self._applier.flush()

    def catch_up(self) -> None:
        """Finish what a large import or an erasure began, also after a crash."""
        while apply_ops.has_due_ops(self.db):
            with sqlite.transaction(self.db):
                self.flush()
        if sqlite.get_meta(self.db, log.PURGE_DUE):
            self._purge()

    def _purge(self) -> None:
        """Leave no copy of what was erased, and lose nothing else with the copies."""
        from lore.core.write import keep_erased_out

        with sqlite.transaction(self.db):
            rescued = restore_from_backups.rescue_from_backups(self.db, self.authenticator(), self.root)
            if rescued:
                sqlite.set_meta(self.db, log.UNSWEPT_AFTER, "0")
        for copies in (database.BACKUPS, files.SESSIONS_CACHE):
            shutil.rmtree(self.root / copies, ignore_errors=True)
        sqlite.set_meta(self.db, log.COPIES_STALE, "1")
        if rescued:
            self.has_ops_to_send = self.has_skill_changes = True
            keep_erased_out.sweep_if_due(self)
        beliefs_apply.reindex(self.db)
        if sqlite.purge(self.db):
            sqlite.set_meta(self.db, log.PURGE_DUE, "")

    def write(self, item: ItemId, body: Body, drops: Iterable[str] = ()) -> Op:
        """Write an op, with any erased secret blanked in it."""
        secrets = self.erased_and_forgotten.secrets
        kept = blank_secrets.in_body(body, secrets) if secrets and item.cls != blank_secrets.LINKS else body
        if kept is None:
            raise InvalidValue(HOLDS_ERASED, hint="Give it another name.")
        return self.append(self.frame(item, kept, drops))

    def frame(
        self, item: ItemId, body: Body, drops: Iterable[str] = (), *, prev: tuple[str, ...] | None = None
    ) -> ops.Frame:
        """Return a new op's fields. By default it follows the heads of its stream."""
        verb = ops.VERBS[type(body)]
        stream = ops.stream_class(item.cls, verb)
        # Above the item's versions, so that an edit beats what it saw whatever the clocks say.
        at = max([self.clock(), *(op.frame.at + 1 for op in facts_query.item_state(self.db, item).versions)])
        return ops.Frame(
            v=ops.FORMAT,
            n=self.random_id(),
            cls=stream,
            scope=item.scope,
            key=item.key,
            verb=verb,
            body=msgspec.Raw(msgspec.json.encode(body)),
            drops=tuple(sorted(set(drops))),
            prev=log.heads(self.db, stream, item.scope) if prev is None else prev,
            at=min(at, ops.MAX_NUMBER),
            by=self.machine,
        )

    def append(self, frame: ops.Frame) -> Op:
        """Write an op exactly as it is given."""
        self.grant.require(frame.scope, writing=True)
        op = ops.encode(frame)
        self._add(op, local=True)
        self._applier.flush()
        return op

    def accept(self, op: Op, *, local: bool = False) -> bool:
        """Append a trusted op that was written before or elsewhere, and leave it for the sweep. False if not new."""
        if not self._is_noted_unswept and not sqlite.get_meta(self.db, log.UNSWEPT_AFTER):
            sqlite.set_meta(self.db, log.UNSWEPT_AFTER, str(log.last_seq(self.db)))
        self._is_noted_unswept = True
        return self._add(op, local=local)

    def _add(self, op: Op, *, local: bool) -> bool:
        added = self._applier.append(op, _mac(self._key or self._signing_key(), op.data), local=local)
        self.has_ops_to_send |= added and not ops.is_local(op.frame.scope)
        self.has_new_proposals |= added and isinstance(op.body, ops.Propose)
        self.has_skill_changes |= added and op.item.cls == ops.SKILLS
        return added

    def authenticator(self) -> Callable[[log.LogRow], bool]:
        key = read_store_key(self.root)
        return lambda row: (
            bool(key) and ops.op_id(row.data) == row.id and hmac.compare_digest(row.mac, _mac(key, row.data))
        )

    def key_is_lost(self) -> bool:
        """Whether rows were signed under a store key that is no longer here."""
        return sqlite.get_meta(self.db, _KEY_CHECK) not in ("", _mac(read_store_key(self.root), b"check").hex())

    def adopt_key(self) -> None:
        sqlite.set_meta(self.db, _KEY_CHECK, _mac(self._signing_key(), b"check").hex())

    def _signing_key(self) -> bytes:
        # Only called under the write lock, so two first writes cannot make two keys.
        self._key = read_store_key(self.root)
        if not self._key:
            self._key = os.urandom(32)
            files.write(self.root / STORE_KEY, [self._key.hex().encode(), b"\n"])
        if not sqlite.get_meta(self.db, _KEY_CHECK):
            sqlite.set_meta(self.db, _KEY_CHECK, _mac(self._key, b"check").hex())
        return self._key


def read_store_key(root: Path) -> bytes:
    """Empty before the first write."""
    path = root / STORE_KEY
    try:
        return bytes.fromhex(files.read_text(path) or "")
    except (ValueError, BadFile):
        hint = "Restore it from a backup, or delete it and run `lore sync resign --force`."
        raise Damaged(f"{path} is damaged.", hint=hint) from None


def _mac(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256")
