"""Signing ops and appending them. Every op, written here or received, enters the log through a Journal."""

import hmac
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import msgspec

from lore.base import files, sqlite
from lore.base.turns import Turns
from lore.core.gate import ScopeGrant
from lore.core.model import blank_secrets, op_classes, ops
from lore.core.model.ops import Body, ItemId, Op
from lore.core.model.secret_fingerprints import Fingerprint
from lore.core.scope import Scope
from lore.core.store import apply_ops, facts_query, log
from lore.core.store.erased_and_forgotten import ErasedAndForgotten
from lore.errors import BadFile, Damaged, InvalidValue

STORE_KEY = "keys/store.key"
HOLDS_ERASED = "The name of that skill holds a text that was erased."
_KEY_CHECK = "store_key_check"


class NoticeCipher(Protocol):
    """What seals the fingerprints of erased secrets. Sync supplies it, since it owns the keys."""

    def seal(self, fingerprints: list[Fingerprint]) -> str: ...

    def unseal(self, sealed: str) -> list[Fingerprint]: ...


class Journal:
    """The writing end of the log. It signs each op with the store key, and keeps the state up to date."""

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
        self._erased_and_forgotten: ErasedAndForgotten | None = None
        self._has_marked_unswept = False
        self._applier = apply_ops.OpApplier(db)
        self._key = b""
        self.turns = Turns(self.transaction)  # for work that is too long for one transaction
        self.grant = ScopeGrant()
        self.has_ops_to_send = False  # ops were added that a remote may lack
        self.has_new_proposals = False
        self.has_skill_changes = False  # the installed files may be behind
        self.swept_ops: list[Op] = []  # destroyed for an erased secret

    @property
    def erased_and_forgotten(self) -> ErasedAndForgotten:
        """What was erased or forgotten. Each transaction reads it again."""
        if self._erased_and_forgotten is None:
            self._erased_and_forgotten = ErasedAndForgotten(self.root)
        return self._erased_and_forgotten

    def random_id(self) -> str:
        return self._entropy(16).hex()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock. The ops and their effect on the state commit together."""
        self._key = b""
        self._erased_and_forgotten = None
        self._has_marked_unswept = False
        with sqlite.transaction(self.db):
            yield
            self.flush()
        self.catch_up()

    def flush(self) -> None:
        """Bring the state up to the ops that were accepted. Inside a transaction."""
        self._applier.apply_due_page()
        self._applier.flush()

    def catch_up(self) -> None:
        """Finish what a large import or an erasure began, also after a crash."""
        while apply_ops.has_due_ops(self.db):
            with sqlite.transaction(self.db):
                self.flush()
        if sqlite.get_meta(self.db, log.PURGE_DUE):
            from lore.core.write import purge_log

            purge_log.run_unless_left_to_another(self)

    def write(self, item: ItemId, body: Body, drops: Iterable[str] = ()) -> Op:
        """Write an op, with any erased secret blanked in it."""
        return self.append(self.frame(item, self._without_erased(item, body), drops))

    def write_first_ops(self, writes: Iterable[tuple[ItemId, Body]]) -> None:
        """Write many ops as `write` would, but much faster. Each is for another item, which has no live op."""
        heads: dict[tuple[str, str], tuple[str, ...]] = {}
        page = []
        for item, body in writes:
            stream = ops.stream_class(item.cls, ops.VERBS[type(body)]), item.scope
            if stream not in heads:
                self.grant.require(item.scope, writing=True)
                heads[stream] = log.heads(self.db, *stream)
            op = ops.encode(self._frame(item, self._without_erased(item, body), (), heads[stream], self.clock()))
            heads[stream] = (op.id,)
            page.append(op)
        self._add_all(page, local=True)
        self._applier.flush()

    def _without_erased(self, item: ItemId, body: Body) -> Body:
        secrets = self.erased_and_forgotten.secrets
        if not secrets or item.cls == op_classes.PROJECT_LINKS:
            return body
        blanked = blank_secrets.in_body(body, secrets)
        if blanked is None:
            raise InvalidValue(HOLDS_ERASED, hint="Give it another name.")
        return blanked

    def frame(
        self, item: ItemId, body: Body, drops: Iterable[str] = (), *, prev: tuple[str, ...] | None = None
    ) -> ops.Frame:
        """Return a new op's fields. By default it follows the heads of its stream."""
        # Above the item's versions, so that an edit beats what it saw whatever the clocks say.
        at = self.clock()
        for version in facts_query.item_state(self.db, item).versions:
            at = max(at, version.frame.at + 1)
        if prev is None:
            prev = log.heads(self.db, ops.stream_class(item.cls, ops.VERBS[type(body)]), item.scope)
        return self._frame(item, body, tuple(sorted(set(drops))), prev, at)

    def _frame(self, item: ItemId, body: Body, drops: tuple[str, ...], prev: tuple[str, ...], at: int) -> ops.Frame:
        verb = ops.VERBS[type(body)]
        return ops.Frame(
            v=ops.FORMAT,
            n=self.random_id(),
            cls=ops.stream_class(item.cls, verb),
            scope=item.scope,
            key=item.key,
            verb=verb,
            body=msgspec.Raw(msgspec.json.encode(body)),
            drops=drops,
            prev=prev,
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
        """Append a trusted op that was written before or elsewhere, and return whether it is new.

        It is left for the next sweep for what was erased or forgotten.
        """
        self._mark_unswept()
        return self._add(op, local=local)

    def accept_all(self, page: list[Op]) -> int:
        """Do what `accept` does for each op, but faster, and return how many are new."""
        if page:
            self._mark_unswept()
        return self._add_all(page, local=False)

    def _mark_unswept(self) -> None:
        if not self._has_marked_unswept and not sqlite.get_meta(self.db, log.UNSWEPT_AFTER):
            sqlite.set_meta(self.db, log.UNSWEPT_AFTER, str(log.last_seq(self.db)))
        self._has_marked_unswept = True

    def _add(self, op: Op, *, local: bool) -> bool:
        key = self._key or self._signing_key()
        if not self._applier.append(op, _mac(key, op.data), local=local):
            return False
        self._note_added([op])
        return True

    def _add_all(self, page: list[Op], *, local: bool) -> int:
        if not page:
            return 0
        key = self._key or self._signing_key()
        added = self._applier.append_all(page, _macs(key, page), local=local)
        self._note_added(added)
        return len(added)

    def _note_added(self, added: list[Op]) -> None:
        self.has_ops_to_send |= any(Scope(op.frame.scope).syncs for op in added)
        self.has_new_proposals |= any(isinstance(op.body, ops.Propose) for op in added)
        self.has_skill_changes |= any(op.item.cls == op_classes.SKILLS for op in added)

    def authenticator(self) -> Callable[[log.LogRow], bool]:
        """Return a test of whether a row matches its id, and was signed with this store's key."""
        key = read_store_key(self.root)

        def is_authentic(row: log.LogRow) -> bool:
            if not key or ops.op_id(row.data) != row.id:
                return False
            return hmac.compare_digest(row.mac, _mac(key, row.data))

        return is_authentic

    def key_is_lost(self) -> bool:
        """Return whether rows were signed under a store key that is no longer here."""
        recorded = sqlite.get_meta(self.db, _KEY_CHECK)
        return recorded not in ("", _key_check(read_store_key(self.root)))

    def adopt_key(self) -> None:
        """Record the present store key, or a new one, as the key that the log is signed with."""
        sqlite.set_meta(self.db, _KEY_CHECK, _key_check(self._signing_key()))

    def _signing_key(self) -> bytes:
        # Only called under the write lock, so two first writes cannot make two keys.
        self._key = read_store_key(self.root)
        if not self._key:
            self._key = os.urandom(32)
            files.write(self.root / STORE_KEY, [self._key.hex().encode(), b"\n"])
        if not sqlite.get_meta(self.db, _KEY_CHECK):
            sqlite.set_meta(self.db, _KEY_CHECK, _key_check(self._key))
        return self._key


def read_store_key(root: Path) -> bytes:
    """Return the key that signs this store's ops. It is empty before the first write."""
    path = root / STORE_KEY
    try:
        return bytes.fromhex(files.read_text(path) or "")
    except (ValueError, BadFile):
        hint = "Restore it from a backup, or delete it and run `lore sync resign --force`."
        raise Damaged(f"{path} is damaged.", hint=hint) from None


def _mac(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256")


def _macs(key: bytes, page: list[Op]) -> list[bytes]:
    """Return each op's `_mac`, setting up the key only once."""
    keyed = hmac.new(key, digestmod="sha256")
    macs = []
    for op in page:
        mac = keyed.copy()
        mac.update(op.data)
        macs.append(mac.digest())
    return macs


def _key_check(key: bytes) -> str:
    return _mac(key, b"check").hex()
