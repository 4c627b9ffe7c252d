"""Which classes and projects sync.

A stream goes whole or not at all, so leaving one out makes no gap in another.
"""

import sqlite3
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lore.core.model import op_classes
from lore.core.model.ops import PENDING_SUFFIX, Op
from lore.core.scope import USER, Scope
from lore.core.store import checkouts, facts_in_force

_STREAMS = [row.name + suffix for row in op_classes.TABLE for suffix in ("", PENDING_SUFFIX)]
# A checkout has a project id that begins so only until it gets a commit or a remote.
_TEMPORARY_IDS = ("path:", "commit:")
_CLASS_BYTES = 4  # a lane begins with so many that depend on its class alone


class SyncSelection(NamedTuple):
    """The classes and the projects that sync."""

    classes: frozenset[str]  # the words of the setting sync_classes
    only: frozenset[str]  # the scopes of the projects that travel; empty for all
    excluded: frozenset[str]

    def includes_stream(self, stream: str, scope: str) -> bool:
        switch = op_classes.sync_switch(stream.removesuffix(PENDING_SUFFIX))
        if switch and switch not in self.classes:
            return False
        if stream.endswith(PENDING_SUFFIX) and "pending" not in self.classes:
            return False
        return self.includes_scope(scope)

    def includes_scope(self, scope: str) -> bool:
        """Return whether the scope syncs, whatever the classes are."""
        if self.only and scope != USER and scope not in self.only:
            return False
        return Scope(scope).syncs and scope not in self.excluded

    def includes_op(self, op: Op) -> bool:
        return self.includes_stream(op.frame.cls, op.frame.scope)

    def for_bundles(self) -> "SyncSelection":
        """Return the selection without conversations, which no bundle carries."""
        return self._replace(classes=self.classes - {op_classes.sync_switch(op_classes.SESSIONS)})

    def lane_filter(self, lane_of: Callable[[str, str], bytes]) -> Callable[[bytes], bool]:
        """Return a test of whether a lane is worth fetching.

        It runs before any of the lane is fetched, when its class and scope can only be guessed at.
        """
        if self.only:
            wanted = {
                lane_of(stream, scope)
                for stream in _STREAMS
                for scope in (USER, *self.only)
                if self.includes_stream(stream, scope)
            }
            return lambda lane: lane in wanted
        unwanted_streams = [stream for stream in _STREAMS if not self.includes_stream(stream, USER)]
        unwanted_classes = {lane_of(stream, "")[:_CLASS_BYTES] for stream in unwanted_streams}
        unwanted_lanes = {lane_of(stream, scope) for stream in _STREAMS for scope in self.excluded}
        return lambda lane: lane[:_CLASS_BYTES] not in unwanted_classes and lane not in unwanted_lanes


def select(db: sqlite3.Connection, classes: str, only: Iterable[str], excluded: Iterable[str]) -> SyncSelection:
    """Return the selection that the sync settings describe.

    A project counts under each id that it has had. A chosen one also brings what it reads through links.
    """
    chosen: set[str] = set()
    for scope in _scopes_with_aliases(db, only):
        chosen.update(facts_in_force.linked_scopes(db, scope))
    left_out: set[str] = set()
    for scope in _scopes_with_aliases(db, excluded):
        left_out.add(scope)
        for linked in facts_in_force.linked_scopes(db, scope):
            if Scope(linked).project.startswith(_TEMPORARY_IDS):
                left_out.add(linked)
    return SyncSelection(frozenset(classes.split(",")), frozenset(chosen), frozenset(left_out))


def _scopes_with_aliases(db: sqlite3.Connection, projects: Iterable[str]) -> set[str]:
    aliases = [alias for project in projects for alias in checkouts.aliases(db, project)]
    return {Scope.of_project(alias) for alias in aliases}
