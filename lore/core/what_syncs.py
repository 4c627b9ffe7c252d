"""Which streams travel. A stream goes whole or not at all, so leaving one out makes no gap in another."""

import sqlite3
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lore.core.model import op_classes
from lore.core.model.ops import PENDING_SUFFIX, Op, is_local
from lore.core.store import checkouts, facts_in_force

_STREAMS = [row.name + suffix for row in op_classes.TABLE for suffix in ("", PENDING_SUFFIX)]
# A checkout has such an id only until it gets a commit or a remote.
_PASSING = ("project:path:", "project:commit:")


class SyncSelection(NamedTuple):
    classes: frozenset[str]
    only: frozenset[str]  # the scopes of the projects that travel; empty for all
    excluded: frozenset[str]

    def includes_stream(self, stream: str, scope: str) -> bool:
        switch = op_classes.sync_switch(stream.removesuffix(PENDING_SUFFIX))
        if (switch and switch not in self.classes) or (
            stream.endswith(PENDING_SUFFIX) and "pending" not in self.classes
        ):
            return False
        return self.includes_scope(scope)

    def includes_scope(self, scope: str) -> bool:
        """Whatever the classes are."""
        if self.only and scope != "user" and scope not in self.only:
            return False
        return not is_local(scope) and scope not in self.excluded

    def includes_op(self, op: Op) -> bool:
        return self.includes_stream(op.frame.cls, op.frame.scope)

    def for_bundles(self) -> "SyncSelection":
        return self._replace(classes=self.classes - {op_classes.sync_switch(op_classes.SESSIONS)})

    def lane_filter(self, lane_of: Callable[[str, str], bytes]) -> Callable[[bytes], bool]:
        """Judges a lane before any of it is fetched, when its class and scope can only be guessed at."""
        if self.only:
            scopes = ("user", *self.only)
            return {
                lane_of(s, scope) for s in _STREAMS for scope in scopes if self.includes_stream(s, scope)
            }.__contains__
        classes = {lane_of(stream, "")[:4] for stream in _STREAMS if not self.includes_stream(stream, "user")}
        projects = {lane_of(stream, scope) for stream in _STREAMS for scope in self.excluded}
        return lambda lane: lane[:4] not in classes and lane not in projects


def select(db: sqlite3.Connection, classes: str, only: Iterable[str], excluded: Iterable[str]) -> SyncSelection:
    """A project counts under each id that it has had. A chosen one also brings what it reads through links."""

    def scopes(projects: Iterable[str]) -> set[str]:
        return {f"project:{alias}" for project in projects for alias in checkouts.aliases(db, project)}

    chosen = {linked for scope in scopes(only) for linked in facts_in_force.linked_scopes(db, scope)}
    left_out = scopes(excluded)
    left_out |= {
        earlier
        for scope in left_out
        for earlier in facts_in_force.linked_scopes(db, scope)
        if earlier.startswith(_PASSING)
    }
    return SyncSelection(frozenset(classes.split(",")), frozenset(chosen), frozenset(left_out))
