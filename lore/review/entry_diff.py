"""The rows that show what approving an entry of the queue does to a fact."""

from lore.core.model.queue_entry import ConflictVersion, QueueEntry
from lore.memory import fact_diff
from lore.memory.fact_diff import DiffRow


def rows(entry: QueueEntry) -> list[DiffRow]:
    """Return the rows of the change. A fact past the cap, or a disputed one, is shown as if it were new."""
    if entry.was == entry.value:
        return fact_diff.rows(None, entry.value)
    return fact_diff.rows(entry.was, entry.value)


def version_rows(entry: QueueEntry, version: ConflictVersion) -> list[DiffRow]:
    """Return what taking a version of a conflict does to the fact's globs and guards."""
    return [row for row in fact_diff.rows(entry.was, version.value) if row.part != "text"]
