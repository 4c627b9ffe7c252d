"""The globs and guards with which a card is proposed: its own, or those of a wording that was merged into it."""

import sqlite3
from typing import NamedTuple

from lore.core.model import guard_kinds
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.globs import parse_globs
from lore.core.model.guards import parse_guards
from lore.core.model.ops import Claim, Guard
from lore.core.scope import AGENT, Scope
from lore.core.store import beliefs_in_force, beliefs_query
from lore.errors import LoreError
from lore.learning.by_model.offered_guards import names_paths


class CardRules(NamedTuple):
    """Where a card applies, and how it is checked."""

    paths: tuple[str, ...] = ()
    guards: tuple[Guard, ...] = ()


def of_belief(db: sqlite3.Connection, belief: StoredBelief) -> CardRules:
    """Return a belief's globs and guards. They stay on their own wordings, and so are forgotten with those."""
    if not belief.stated or Scope(belief.scope).kind == AGENT:
        return CardRules()
    wordings = []
    for key in beliefs_in_force.merged_keys(db, belief.key, belief.scope):
        wording = beliefs_in_force.get(db, key)
        if wording:
            wordings.append(beliefs_query.current_version(db, wording).claim)
    paths = next((claim.paths for claim in wordings if claim.paths and not _was_widened(claim, belief.text)), ())
    offers = [guards_within(claim.guards, claim.paths, paths) for claim in wordings]
    guards = next(filter(None, offers), ())
    try:
        return CardRules(parse_globs(paths), parse_guards(guards))
    except LoreError:  # another version of lore wrote them
        return CardRules()


def guards_within(guards: tuple[Guard, ...], meant_for: tuple[str, ...], paths: tuple[str, ...]) -> tuple[Guard, ...]:
    """Return the guards that hold under `paths`. A text that was denied in some files is not denied in all."""
    if meant_for and not paths:
        return tuple(guard for guard in guards if guard.kind != guard_kinds.DENY_TEXT)
    return guards


def _was_widened(earlier: Claim, text: str) -> bool:
    """Return whether an earlier wording named its files, and this text no longer does."""
    return names_paths(earlier.text, earlier.paths) and not names_paths(text, earlier.paths)
