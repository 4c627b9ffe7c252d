"""The text in which agents get the facts for a path. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import RULES_CLOSING, RULES_OPENING
from lore.core.model import op_classes
from lore.core.store import facts_in_force
from lore.memory import snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Collection, Iterable, Sequence

    from lore.core.caps_and_overflow import CapGroup

    PathFact = tuple[str, str]  # its globs, one on each line, and its text

INTRO = "The user's standing instructions for these paths, each approved by them. Follow them in matching files."
_MAX_HEADING = 300


def render(intro: str, facts: Sequence[PathFact], gone: Sequence[PathFact], enforced: Collection[PathFact]) -> str:
    """Return a block with the facts that no longer hold, and then these facts, under their globs."""
    sections: dict[str, list[str]] = {}
    for glob_set, text in gone:
        sections.setdefault(f"{heading(glob_set)}: no longer true", []).append(f"- {text}")
    for glob_set, text in facts:
        mark = snapshot.ENFORCED if (glob_set, text) in enforced else ""
        sections.setdefault(heading(glob_set), []).append(f"- {text}{mark}")
    lines = [intro]
    for title, items in sections.items():
        lines += [title, *items]
    return "\n".join([RULES_OPENING, *map(snapshot.escape_tags, lines), RULES_CLOSING])


def heading(glob_set: str) -> str:
    globs = " ".join(glob_set.splitlines())
    if len(globs) > _MAX_HEADING:
        globs = globs[:_MAX_HEADING] + "…"
    return f"## For {globs}"


def with_guards(db: sqlite3.Connection, groups: Iterable[CapGroup], now: int) -> set[PathFact]:
    """Return the facts for a path in these groups that have guards."""
    facts: set[PathFact] = set()
    for group in groups:
        if group.cls == op_classes.PATH_FACTS:
            facts.update((glob_set, text) for _, text, glob_set, _ in facts_in_force.guarded(db, group, now))
    return facts
