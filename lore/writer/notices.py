"""Telling the other machines which secrets were erased, and hearing it from them (protocol/README.md, "Secrets")."""

from lore.model.erased import Fingerprint
from lore.model.ops import NOTICES, Erase
from lore.store import log
from lore.writer.journal import Journal

_PER_NOTICE = 500


def take_in(journal: Journal) -> set[Fingerprint]:
    """Keep out the secrets of each notice that the present sync key opens, and return their fingerprints."""
    held = [op.body.secrets for op in log.of_item(journal.db, NOTICES) if isinstance(op.body, Erase)]
    if not held or not (key := journal.sync_key()):
        return set()
    from lore.wire import notice  # only a store with an erased secret pays for loading the ciphers

    told = {known for sealed in held for known in notice.unseal(sealed, key)}
    journal.kept_out.add_fingerprints(told)
    return told


def untold(journal: Journal) -> list[Fingerprint]:
    """Return the fingerprints that no notice has under the present sync key, as after a rotation or an upgrade."""
    told = take_in(journal)
    return [known for known in journal.kept_out.secrets.fingerprints if known not in told]


def publish(journal: Journal) -> None:
    """Inside a transaction. Write notices of the untold secrets, if there is a sync key to seal them with."""
    if not (waiting := untold(journal)) or not (key := journal.sync_key()):
        return
    from lore.wire import notice

    for start in range(0, len(waiting), _PER_NOTICE):
        sealed = notice.seal(waiting[start : start + _PER_NOTICE], key)
        # It follows no op, so a plain file can leave it out without making a gap.
        journal.append(journal.frame(NOTICES, Erase({}, secrets=sealed), prev=()))
