"""Telling the other machines which secrets were erased, and hearing it from them (protocol/README.md, "Secrets")."""

from contextlib import suppress

from lore.core.model.ops import SECRET_NOTICES_ITEM, Erase
from lore.core.model.secret_fingerprints import Fingerprint
from lore.core.store import log
from lore.core.write.journal import Journal, NoticeCipher
from lore.errors import BadFile, InvalidValue

_FINGERPRINTS_PER_NOTICE = 500


def _cipher(journal: Journal) -> NoticeCipher | None:
    with suppress(BadFile, InvalidValue):  # a sync names a bad key, which must not stop an erasure here
        return journal.notice_cipher()
    return None


def read_notices(journal: Journal) -> set[Fingerprint]:
    """Keep out the secrets of each notice that the present sync key opens, and return their fingerprints."""
    ops = log.of_item(journal.db, SECRET_NOTICES_ITEM)
    notices = [op.body for op in ops if isinstance(op.body, Erase)]
    if not notices:
        return set()
    cipher = _cipher(journal)
    if not cipher:
        return set()
    published: set[Fingerprint] = set()
    for notice in notices:
        published.update(cipher.unseal(notice.secrets))
    journal.erased_and_forgotten.add_fingerprints(published)
    return published


def are_due(journal: Journal) -> bool:
    """Return whether `publish` would write a notice."""
    return bool(_unpublished(journal) and _cipher(journal))


def _unpublished(journal: Journal) -> list[Fingerprint]:
    """Return the fingerprints that no notice has under the present sync key, as after a rotation or an upgrade."""
    published = read_notices(journal)
    known = journal.erased_and_forgotten.secrets.fingerprints
    return [fingerprint for fingerprint in known if fingerprint not in published]


def publish(journal: Journal) -> None:
    """Write notices of the secrets that have none, if there is a sync key to seal them with. Inside a transaction."""
    waiting = _unpublished(journal)
    if not waiting:
        return
    cipher = _cipher(journal)
    if not cipher:
        return
    for start in range(0, len(waiting), _FINGERPRINTS_PER_NOTICE):
        sealed = cipher.seal(waiting[start : start + _FINGERPRINTS_PER_NOTICE])
        # It follows no op, so a plain file can leave it out without making a gap.
        journal.append(journal.frame(SECRET_NOTICES_ITEM, Erase({}, secrets=sealed), prev=()))
