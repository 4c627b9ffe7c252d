"""Where to insert lines so that two branches merge cleanly. Git has a conflict only if both insert at one place."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from lore.base.text import digest
from lore.publishing.exact_file import ExactFile


def choose_gap(file: ExactFile, gaps: list[int], new_lines: Sequence[str], other_branches: Sequence[ExactFile]) -> int:
    """Return one of the positions in `gaps`: by the lines' hash, and not where another branch has changed the file.

    If another branch has added these very lines, it is their place, so that a merge has them once.
    """
    taken: set[int] = set()
    for other in other_branches:
        other_lines = other.bare_lines
        for action, start, end, other_start, other_end in SequenceMatcher(
            None, file.bare_lines, other_lines
        ).get_opcodes():
            if action == "insert" and start in gaps and other_lines[other_start:other_end] == list(new_lines):
                return start
            if action in ("insert", "replace"):
                taken.update(range(start, end + 1))
    free = [gap for gap in gaps if gap not in taken] or gaps
    return free[int(digest(*new_lines), 16) % len(free)]
