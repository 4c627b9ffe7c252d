"""What the page's toast says of a write or a rejection."""

from lore.core.model.queue_entry import QueueEntry
from lore.core.write.changes import WriteResult
from lore.memory.render_facts import memory_title


def of_write(result: WriteResult) -> str:
    """Say what a write did, and then what else came of it."""
    sentence = _of_skill(result) if result.is_skill else _of_fact(result)
    return f"{sentence}\n{result.note}".strip()


def of_undo(results: list[WriteResult]) -> str:
    """Say on one line what an undo did to each fact, and then what else came of it."""
    sentences = " ".join(_of_fact(result) for result in results)
    notes = [result.note for result in results if result.note]
    return "\n".join([sentences, *notes])


def _of_fact(result: WriteResult) -> str:
    memory = memory_title(result.space)
    if result.removal:
        return f"Removed from {memory}: {result.text}"
    if result.status == "unchanged":
        return f"Already in {memory}: {result.text}"
    if result.was == result.value:
        return f"Kept in {memory}: {result.text}"
    if result.was:
        return f"Changed in {memory}: {result.text}"
    return f"Added to {memory}: {result.text}"


def _of_skill(result: WriteResult) -> str:
    if result.removal:
        return f"Retired the skill {result.skill}."
    if result.status == "unchanged":
        return f"The skill {result.skill} has this text already."
    return f"The skill {result.skill} is in force."


def of_rejection(entry: QueueEntry, result: WriteResult) -> str:
    """Say what rejecting an entry did, which depends on how it came to wait."""
    if entry.disputed:
        return f"The approval is taken back.\n{result.note}".strip()
    if entry.source == "conflict":
        return f"Kept what is in force.\n{result.note}".strip()
    if entry.source == "overflow":
        return f"Removed from {memory_title(result.space)}: {result.text}"
    if not entry.is_open_proposal:
        return f"Dismissed: {result.text}"
    if entry.action == "remove":
        return f"Rejected the removal, so this stays: {result.text}"
    return f"Rejected: {result.text}"
