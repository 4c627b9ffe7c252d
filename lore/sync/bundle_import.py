"""Reading a bundle, and sorting its ops into trusted, unproven and damaged."""

import io
from pathlib import Path

from msgspec import Struct

from lore.base.text import counted
from lore.core.model import ops
from lore.core.model.ops import Op
from lore.core.store import unverified
from lore.core.what_syncs import Choice
from lore.core.write import receive
from lore.core.write.journal import Journal
from lore.errors import BadFile, Damaged, WrongKey
from lore.sync.exchange import MAX_DAMAGED
from lore.sync.keyring import Keyring
from lore.wire import bundle, envelope, envelope_header, plain_bundle
from lore.wire.calls import PAGE, PAGE_BYTES
from lore.wire.keys import SyncKey


class Imported(Struct):
    added: int = 0
    known: int = 0
    excluded: int = 0
    unverified: int = 0
    unverified_without_room: int = 0
    damaged: int = 0


class _Intake:
    """Gathers ops into pages, each of which commits alone."""

    def __init__(self, journal: Journal, choice: Choice) -> None:
        self.report = Imported()
        self.first_fault = ""
        self._journal = journal
        self._choice = choice
        self._trusted: list[Op] = []
        self._unproven: list[tuple[Op, str]] = []
        self._bytes = 0

    def take(self, op: Op, *, proven: bool, tag: str = "") -> None:
        if not self._choice.travels(op):
            self.report.excluded += 1
            return
        if proven:
            self._trusted.append(op)
        else:
            self._unproven.append((op, tag))
        self._bytes += len(op.data)
        if len(self._trusted) + len(self._unproven) >= PAGE or self._bytes >= PAGE_BYTES:
            self.commit()

    def damaged(self, cause: str) -> None:
        self.first_fault = self.first_fault or cause
        self.report.damaged += 1
        if self.report.damaged >= MAX_DAMAGED:
            raise Damaged(f"Stopped after {MAX_DAMAGED} damaged records.")

    def commit(self) -> None:
        added = receive.trusted(self._journal, self._trusted) if self._trusted else 0
        staged, excess = receive.unproven(self._journal, self._unproven) if self._unproven else (0, 0)
        self.report.added += added
        self.report.unverified += staged
        self.report.unverified_without_room += excess
        self.report.known += len(self._trusted) + len(self._unproven) - added - staged - excess
        self._trusted, self._unproven, self._bytes = [], [], 0


def import_file(journal: Journal, path: Path, keyring: Keyring, choice: Choice) -> Imported:
    """Whatever is sound is kept, also when the file turns out to be damaged."""
    unverified.dismiss_leftovers(journal.db)
    intake = _Intake(journal, choice)
    report, fault = intake.report, ""
    with open(path, "rb") as file:
        try:
            if file.peek(len(bundle.MAGIC)).startswith(bundle.MAGIC):
                _read_sealed(journal, file, keyring, intake)
            else:
                _read_plain(file, keyring.current(), intake)
        except Damaged as error:
            fault = error.message
    intake.commit()
    sound = report.added + report.known + report.excluded + report.unverified + report.unverified_without_room
    if fault := f"{intake.first_fault} {fault}".strip():
        raise Damaged(
            f"{path}: {fault} {counted(sound, 'sound op')} read ({report.added:,} new), {report.damaged:,} damaged.",
            hint="Check that it is a file from `lore sync export`, copied whole and unchanged, or export it again.",
            added=report.added,
        )
    return report


def sealed_under(path: Path) -> bytes | None:
    with open(path, "rb") as file:
        return bundle.read_kid(file) if file.read(len(bundle.MAGIC)) == bundle.MAGIC else None


def _read_sealed(journal: Journal, file: io.BufferedReader, keyring: Keyring, intake: _Intake) -> None:
    file.read(len(bundle.MAGIC))
    kid, current = bundle.read_kid(file), keyring.current()
    key = current if current and current.kid == kid else keyring.retired(kid)
    if key is None:
        with journal.transaction():
            unverified.note_other_key(journal.db, kid.hex(), journal.clock())
        ours = f"this machine's is {current.kid.hex()}" if current else "this machine has none"
        raise WrongKey(f"The bundle is sealed under key {kid.hex()}; {ours}. Nothing was imported.")
    unverified.forget_other_key(journal.db, kid.hex())
    for number, sealed in enumerate(bundle.read(file, key), 1):
        try:
            op = envelope.unseal(sealed, key)
        except Damaged:
            unverified.note_broken(journal.db, envelope_header.name(sealed))
            intake.damaged(f"The seal of envelope {number:,} is broken.")
        else:
            intake.take(op, proven=key is current, tag="" if key is current else key.tag(op.data).hex())


def _read_plain(file: io.BufferedReader, key: SyncKey | None, intake: _Intake) -> None:
    empty = True
    for number, line in plain_bundle.read(file):
        empty = False
        try:
            op = ops.decode(line.op.encode()) if line else None
        except Damaged:
            op = None
        if line and op:
            intake.take(op, proven=plain_bundle.proves(line.tag, op, key), tag=line.tag)
        else:
            intake.damaged(f"Line {number:,} is not a JSON object that holds an op.")
    if empty:
        raise BadFile(f"{file.name} is empty.", hint="Export it again with `lore sync export`.")


def recheck(journal: Journal, key: SyncKey) -> int:
    """Staged ops that verify under this key become ordinary ops, dismissed or not. Returns how many."""
    staged = [(ops.decode(data), tag) for data, tag in unverified.tagged(journal.db)]
    proven = [op for op, tag in staged if plain_bundle.proves(tag, op, key)]
    return receive.trusted(journal, proven) if proven else 0
