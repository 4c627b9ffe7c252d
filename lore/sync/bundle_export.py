"""Writing the log to a bundle."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from lore.base import files, sqlite
from lore.core.model import ops
from lore.core.model.ops import Op
from lore.core.store import log
from lore.core.what_syncs import Choice
from lore.core.write import keep_erased_out
from lore.core.write.journal import Journal
from lore.wire import bundle, envelope, plain_bundle
from lore.wire.keys import SyncKey

EXPORTED = "exported_through"


class Exported(Struct):
    ops: int = 0
    damaged: int = 0  # rows that fail their check, and so are left out


def export(journal: Journal, path: Path, key: SyncKey | None, choice: Choice, *, readable: bool) -> Exported:
    keep_erased_out.before_sending(journal)
    is_plain = readable or key is None
    report = Exported()
    authentic = journal.authenticator()
    last = 0

    def chosen() -> Iterator[Op]:
        nonlocal last
        for page in log.pages(journal.db):
            last = page[-1].seq
            for row in page:
                if not authentic(row):
                    report.damaged += 1
                    continue
                op = ops.decode(row.data)
                if choice.travels(op) and not (is_plain and op.item == ops.NOTICES):
                    report.ops += 1
                    yield op

    if readable or key is None:
        files.write(path, (plain_bundle.write(op, key) for op in chosen()))
    else:
        files.write(path, bundle.write((envelope.seal(op, key) for op in chosen()), key))
    sqlite.set_meta(journal.db, EXPORTED, str(last))
    return report
