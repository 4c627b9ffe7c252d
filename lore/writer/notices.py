"""Telling the other machines which secrets were erased, and hearing it from them (protocol/README.md, "Secrets")."""

from contextlib import suppress
from typing import TYPE_CHECKING

from lore.errors import BadFile, InvalidValue
from lore.model.erased import Fingerprint
from lore.model.ops import NOTICES, Erase
from lore.store import log
from lore.writer.journal import Journal

if TYPE_CHECKING:
    from lore.wire.keys import SyncKey

_PER_NOTICE = 500


def _sync_key(journal: Journal) -> "SyncKey | None":
    with suppress(BadFile, InvalidValue):  # a sync names a bad key, which must not stop an erasure here
        return journal.sync_key()
    return None


def take_in(journal: Journal) -> set[Fingerprint]:
    """Keep out the secrets of each notice that the present sync key opens, and return their fingerprints."""
    held = [op.body.secrets for op in log.of_item(journal.db, NOTICES) if isinstance(op.body, Erase)]
    if not held or not (key := _sync_key(journal)):
        return set()
    from lore.wire import notice  # only a store with an erased secret pays for loading the ciphers

    told = {known for sealed in held for known in notice.unseal(sealed, key)}
    journal.kept_out.add_fingerprints(told)
    return told


def are_due(journal: Journal) -> bool:
    """Return whether `publish` would write one."""
    return bool(_untold(journal) and _sync_key(journal))


def _untold(journal: Journal) -> list[Fingerprint]:
    """Return the fingerprints that no notice has under the present sync key, as after a rotation or an upgrade."""
    told = take_in(journal)
    return [known for known in journal.kept_out.secrets.fingerprints if known not in told]


def publish(journal: Journal) -> None:
    """Inside a transaction. Write notices of the untold secrets, if there is a sync key to seal them with."""
    if not (waiting := _untold(journal)) or not (key := _sync_key(journal)):
        return
    from lore.wire import notice

    for start in range(0, len(waiting), _PER_NOTICE):
        sealed = notice.seal(waiting[start : start + _PER_NOTICE], key)
        # It follows no op, so a plain file can leave it out without making a gap.
        journal.append(journal.frame(NOTICES, Erase({}, secrets=sealed), prev=()))
