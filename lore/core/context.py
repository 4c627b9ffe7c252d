"""What a use case is given: the caller's environment, the store and the scopes. `admin/open_context.py` makes one."""

import sqlite3
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from lore.core.caller import Caller, EnvironmentGuard
from lore.core.caller_scopes import CallerScopes
from lore.core.gate import Actor
from lore.core.open_store import OpenStore

if TYPE_CHECKING:
    from lore.core.write.journal import Journal, NoticeCipher


class Upkeep(Protocol):
    """What the features do around a caller's work.

    It is passed in, so that no feature imports one above it.
    """

    def guard_for(self, actor: Actor, env: Mapping[str, str]) -> EnvironmentGuard:
        """Return what picks those of this caller's variables that count."""

    def notice_cipher(self, caller: Caller) -> "NoticeCipher | None":
        """Return what seals the notices of erased secrets, if there is a sync key."""

    def after_open(self, ctx: "Context", journal: "Journal") -> None:
        """Bring a store that was just opened up to date. This may write ops."""

    def before_close(self, ctx: "Context", journal: "Journal") -> None:
        """Bring the files that are derived from the log in line with it."""

    def after_close(self, caller: Caller, journal: "Journal") -> None:
        """Start what a write calls for in the background."""

    def before_indexing(self, ctx: "Context", index: sqlite3.Connection) -> None:
        """Take out of the index, whose lock is held, what was erased or forgotten since the last time."""

    def after_forgetting(self, ctx: "Context", conversations: Collection[tuple[str, str]]) -> None:
        """Take back what was learned from conversations that another machine forgot."""


class Context(Caller):
    """A caller, with its `store` and its `scopes`."""

    def __init__(
        self,
        env: Mapping[str, str],
        cwd: Path,
        actor: Actor,
        upkeep: Upkeep,
        *,
        clock: Callable[[], int],
        timeout: float,
        project: str = "",
    ) -> None:
        """Set up a caller, and open nothing yet.

        `project` takes the place of the one that `cwd` is in. `timeout` is how many seconds to wait
        for a lock.
        """
        super().__init__(env, cwd, actor, clock=clock, guard=upkeep.guard_for(actor, env))
        self.upkeep = upkeep
        self._timeout = timeout
        self.store = OpenStore(
            self,
            timeout=timeout,
            notice_cipher=lambda: upkeep.notice_cipher(self),
            after_open=lambda journal: upkeep.after_open(self, journal),
        )
        self.scopes = CallerScopes(self, self.store, project)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store, with the upkeep that is due if it was opened."""
        journal = self.store.open_journal
        if journal:
            self.upkeep.before_close(self, journal)
        self.store.close()
        if journal:
            self.upkeep.after_close(self, journal)

    def at(self, folder: Path, *, actor: Actor | None = None, project: str = "") -> "Context":
        """Return a context for another folder, with a connection of its own."""
        return Context(
            self.env,
            folder,
            actor or self.actor,
            self.upkeep,
            clock=self.clock,
            timeout=self._timeout,
            project=project,
        )

    def for_one_step(self) -> "Context":
        """Return a context for one step of a command that runs for long. It is in no project's folder."""
        return self.at(self.root)
