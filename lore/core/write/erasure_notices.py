"""Telling the other machines which secrets were erased, and hearing it from them (protocol/README.md, "Secrets")."""

from contextlib import suppress

from lore.core.model.ops import SECRET_NOTICES_ITEM, Erase
from lore.core.model.secret_fingerprints import Fingerprint
from lore.core.store import log
from lore.core.write.journal import Journal, NoticeCipher
from lore.errors import BadFile, InvalidValue

_PER_NOTICE = 500


def _cipher(journal: Journal) -> NoticeCipher | None:
    with suppress(BadFile, InvalidValue):  # a sync names a bad key, which must not stop an erasure here
        return journal.notice_cipher()
    return None


def read_notices(journal: Journal) -> set[Fingerprint]:
    """Keep out the secrets of each notice that the present sync key opens, and return their fingerprints."""
    held = [op.body.secrets for op in log.of_item(journal.db, SECRET_NOTICES_ITEM) if isinstance(op.body, Erase)]
    if not held or not (cipher := _cipher(journal)):
        return set()
    told = {known for sealed in held for known in cipher.unseal(sealed)}
    journal.erased_and_forgotten.add_fingerprints(told)
    return told


def are_due(journal: Journal) -> bool:
    """Return whether `publish` would write one."""
    return bool(_untold(journal) and _cipher(journal))


def _untold(journal: Journal) -> list[Fingerprint]:
    """Return the fingerprints that no notice has under the present sync key, as after a rotation or an upgrade."""
    told = read_notices(journal)
    return [known for known in journal.erased_and_forgotten.secrets.fingerprints if known not in told]


def publish(journal: Journal) -> None:
    """Inside a transaction. Write notices of the untold secrets, if there is a sync key to seal them with."""
    if not (waiting := _untold(journal)) or not (cipher := _cipher(journal)):
        return
    for start in range(0, len(waiting), _PER_NOTICE):
        sealed = cipher.seal(waiting[start : start + _PER_NOTICE])
        # It follows no op, so a plain file can leave it out without making a gap.
        journal.append(journal.frame(SECRET_NOTICES_ITEM, Erase({}, secrets=sealed), prev=()))
