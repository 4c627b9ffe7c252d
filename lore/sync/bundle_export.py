"""`lore sync export`: writing the log to a bundle."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from lore.base import files, sqlite
from lore.base.text import pluralize
from lore.core.context import Context
from lore.core.model import ops
from lore.core.model.ops import Op
from lore.core.store import log
from lore.core.what_syncs import SyncSelection
from lore.core.write import keep_erased_out
from lore.core.write.journal import Journal
from lore.errors import BadFile, Damaged
from lore.history import excluded_projects
from lore.sync.keyring import Keyring
from lore.sync.local_envelopes import LOST_KEY_HINT
from lore.wire import bundle, envelope, plain_bundle
from lore.wire.keys import SyncKey

EXPORTED_THROUGH = "exported_through"  # the meta row that says how far the last bundle reached


class BundleExportCounts(Struct):
    ops: int = 0
    damaged: int = 0  # rows that fail their check, and so are left out


def export_bundle(ctx: Context, path: Path, *, plain: bool = False) -> BundleExportCounts:
    """Write every op that syncs to a bundle, which is sealed unless it is `plain`. Only a bundle is overwritten."""
    keyring = Keyring.of(ctx)
    key = keyring.current() if plain else keyring.require()
    if not path.parent.is_dir():
        raise BadFile(f"There is no folder {path.parent}.", hint="Make it first, or name another.")
    if path.exists() and not _is_bundle_or_empty(path):
        raise BadFile(f"{path} exists and is not a bundle.", hint="Name a new file.")
    journal = ctx.store.journal(create=False)
    if journal.key_is_lost():
        raise Damaged("The log cannot be checked, so nothing was exported.", hint=LOST_KEY_HINT)
    selection = excluded_projects.sync_selection(ctx).for_bundles()
    counts = _write_bundle(journal, path, key, selection, plain=plain)
    if counts.damaged:
        raise Damaged(
            f"Wrote {pluralize(counts.ops, 'op')} to {path}, but left out {counts.damaged} that fail their check."
        )
    return counts


def starts_like_bundle(first_bytes: bytes) -> bool:
    """Return whether a file that begins so is a bundle, sealed or plain."""
    return first_bytes.startswith((bundle.MAGIC, b'{"op":'))


def _is_bundle_or_empty(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        first_bytes = file.read(16)
    return not first_bytes or starts_like_bundle(first_bytes)


def _write_bundle(
    journal: Journal, path: Path, key: SyncKey | None, selection: SyncSelection, *, plain: bool
) -> BundleExportCounts:
    keep_erased_out.before_sending(journal)
    counts = BundleExportCounts()
    is_authentic = journal.authenticator()
    last_seq = 0

    def ops_to_export() -> Iterator[Op]:
        nonlocal last_seq
        for page in log.row_pages(journal.db):
            last_seq = page[-1].seq
            for row in page:
                if not is_authentic(row):
                    counts.damaged += 1
                    continue
                op = ops.decode(row.data)
                if plain and op.item == ops.SECRET_NOTICES_ITEM:
                    continue
                if selection.includes_op(op):
                    counts.ops += 1
                    yield op

    if plain:
        files.write(path, (plain_bundle.encode_line(op, key) for op in ops_to_export()))
    else:
        assert key is not None
        envelopes = (envelope.seal(op, key) for op in ops_to_export())
        files.write(path, bundle.write(envelopes, key))
    sqlite.set_meta(journal.db, EXPORTED_THROUGH, str(last_seq))
    return counts
