"""`lore sync import`: reading a bundle, and sorting its ops into trusted, unproven and damaged."""

import io
from pathlib import Path

from msgspec import Struct

from lore.base.text import pluralize
from lore.core.context import Context
from lore.core.model import ops
from lore.core.model.ops import Op
from lore.core.store import unverified
from lore.core.what_syncs import SyncSelection
from lore.core.write import receive
from lore.core.write.journal import Journal
from lore.errors import BadFile, Damaged, WrongKey
from lore.history import excluded_projects
from lore.history.indexing import update_index
from lore.sync.exchange import MAX_DAMAGED
from lore.sync.keyring import Keyring
from lore.wire import bundle, envelope, envelope_header, plain_bundle
from lore.wire.calls import PAGE, PAGE_BYTES
from lore.wire.keys import SyncKey


class BundleImportCounts(Struct):
    added: int = 0
    known: int = 0
    excluded: int = 0
    unverified: int = 0
    unverified_without_room: int = 0
    damaged: int = 0


def import_bundle(ctx: Context, path: Path) -> tuple[BundleImportCounts, int]:
    """Merge a bundle. Return its counts, and how many ops that were staged earlier the present key has proven."""
    path.stat()  # a wrong path should not leave an empty store behind
    journal = ctx.store.journal()
    keyring = Keyring.of(ctx)
    key = keyring.current()
    newly_proven = 0
    if key:
        newly_proven = accept_newly_proven(journal, key)
    counts = _read_bundle(journal, path, keyring, excluded_projects.sync_selection(ctx).for_bundles())
    update_index.run_around_sync(ctx)
    return counts, newly_proven


def needs_key(ctx: Context, path: Path, *, replacing: bool = False) -> bool:
    """Return whether to ask for this bundle's key. With `replacing`, ask also when the machine has another key."""
    keyring = Keyring.of(ctx)
    if keyring.is_overridden or not path.is_file():
        return False
    kid = read_key_id(path)
    if kid is None:
        return False
    if not keyring.current_text():
        return True
    return replacing and keyring.require().kid != kid and not keyring.find_retired(kid)


def read_key_id(path: Path) -> bytes | None:
    """Return the id of the key that a bundle is sealed under, or None if the file is no sealed bundle."""
    with open(path, "rb") as file:
        if file.read(len(bundle.MAGIC)) != bundle.MAGIC:
            return None
        return bundle.read_kid(file)


def accept_newly_proven(journal: Journal, key: SyncKey) -> int:
    """Turn the staged ops that verify under this key into ordinary ops, dismissed or not. Return how many."""
    staged = [(ops.decode(data), tag) for data, tag in unverified.tagged_ops(journal.db)]
    proven = [op for op, tag in staged if plain_bundle.is_valid_tag(tag, op, key)]
    if not proven:
        return 0
    return receive.accept_trusted(journal, proven)


class _PagedReceiver:
    """What gathers a bundle's ops into pages, each of which commits alone."""

    def __init__(self, journal: Journal, selection: SyncSelection) -> None:
        self.counts = BundleImportCounts()
        self.first_fault = ""
        self._journal = journal
        self._selection = selection
        self._trusted: list[Op] = []
        self._unproven: list[tuple[Op, str]] = []
        self._page_bytes = 0

    def add(self, op: Op, *, is_proven: bool, tag: str = "") -> None:
        if not self._selection.includes_op(op):
            self.counts.excluded += 1
            return
        if is_proven:
            self._trusted.append(op)
        else:
            self._unproven.append((op, tag))
        self._page_bytes += len(op.data)
        if len(self._trusted) + len(self._unproven) >= PAGE or self._page_bytes >= PAGE_BYTES:
            self.commit()

    def count_damaged(self, cause: str) -> None:
        if not self.first_fault:
            self.first_fault = cause
        self.counts.damaged += 1
        if self.counts.damaged >= MAX_DAMAGED:
            raise Damaged(f"Stopped after {MAX_DAMAGED} damaged records.")

    def commit(self) -> None:
        if self._trusted:
            added = receive.accept_trusted(self._journal, self._trusted)
            self.counts.added += added
            self.counts.known += len(self._trusted) - added
            self._trusted = []
        if self._unproven:
            staged, without_room = receive.stage_unverified(self._journal, self._unproven)
            self.counts.unverified += staged
            self.counts.unverified_without_room += without_room
            self.counts.known += len(self._unproven) - staged - without_room
            self._unproven = []
        self._page_bytes = 0


def _read_bundle(journal: Journal, path: Path, keyring: Keyring, selection: SyncSelection) -> BundleImportCounts:
    """Receive a bundle's ops. Whatever is sound is kept, also when the file turns out to be damaged."""
    unverified.dismiss_leftovers(journal.db)
    receiver = _PagedReceiver(journal, selection)
    last_fault = ""
    with open(path, "rb") as file:
        try:
            if file.peek(len(bundle.MAGIC)).startswith(bundle.MAGIC):
                _read_sealed(journal, file, keyring, receiver)
            else:
                _read_plain(file, keyring.current(), receiver)
        except Damaged as error:
            last_fault = error.message
    receiver.commit()

    counts = receiver.counts
    faults = f"{receiver.first_fault} {last_fault}".strip()
    if faults:
        sound = counts.added + counts.known + counts.excluded + counts.unverified + counts.unverified_without_room
        raise Damaged(
            f"{path}: {faults} {pluralize(sound, 'sound op')} read ({counts.added:,} new), {counts.damaged:,} damaged.",
            hint="Check that it is a file from `lore sync export`, copied whole and unchanged, or export it again.",
            added=counts.added,
        )
    return counts


def _read_sealed(journal: Journal, file: io.BufferedReader, keyring: Keyring, receiver: _PagedReceiver) -> None:
    file.read(len(bundle.MAGIC))
    kid = bundle.read_kid(file)
    current_key = keyring.current()
    key = current_key
    if key is None or key.kid != kid:
        key = keyring.find_retired(kid)
    if key is None:
        with journal.transaction():
            unverified.note_other_key(journal.db, kid.hex(), journal.clock())
        ours = f"this machine's is {current_key.kid.hex()}" if current_key else "this machine has none"
        raise WrongKey(f"The bundle is sealed under key {kid.hex()}; {ours}. Nothing was imported.")

    unverified.forget_other_key(journal.db, kid.hex())
    for number, sealed in enumerate(bundle.read(file, key), 1):
        try:
            op = envelope.unseal(sealed, key)
        except Damaged:
            unverified.note_broken(journal.db, envelope_header.name(sealed))
            receiver.count_damaged(f"The seal of envelope {number:,} is broken.")
            continue
        if key is current_key:
            receiver.add(op, is_proven=True)
        else:
            receiver.add(op, is_proven=False, tag=key.tag(op.data).hex())


def _read_plain(file: io.BufferedReader, key: SyncKey | None, receiver: _PagedReceiver) -> None:
    is_empty = True
    for number, line in plain_bundle.read(file):
        is_empty = False
        try:
            op = ops.decode(line.op.encode()) if line else None
        except Damaged:
            op = None
        if line and op:
            receiver.add(op, is_proven=plain_bundle.is_valid_tag(line.tag, op, key), tag=line.tag)
        else:
            receiver.count_damaged(f"Line {number:,} is not a JSON object that holds an op.")
    if is_empty:
        raise BadFile(f"{file.name} is empty.", hint="Export it again with `lore sync export`.")
