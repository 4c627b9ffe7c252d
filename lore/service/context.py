"""Who is calling, from where, on which store."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from lore import background, files, identity
from lore.agents import callers
from lore.config import Settings
from lore.errors import BadFile, InvalidValue, LoreError
from lore.model import gate
from lore.model.gate import AGENT, WITHHELD, Actor
from lore.model.place import Place, Space, cost
from lore.model.text import visible
from lore.store import checkouts, faults, view

if TYPE_CHECKING:
    from lore.sync.keyring import Keyring
    from lore.writer.journal import Journal
    from lore.writer.writer import Writer


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


class Context:
    """Everything is loaded when first needed, code too: a search needs little. The store is made only by a write."""

    def __init__(
        self,
        env: Mapping[str, str],
        cwd: Path,
        actor: Actor,
        *,
        clock: Callable[[], int] = wall_clock,
        patience: float = view.PATIENCE,
        project: str = "",
    ) -> None:
        """`project` takes the place of the one that `cwd` is in."""
        self.project = project
        self.inherited = env
        self.heeds_variables = callers.heeds_variables(actor, env)
        self.cwd = cwd
        self.actor = actor
        self.clock = clock
        self.root = Path(files.store_root(env))
        self._journal: Journal | None = None
        self._on_disk = False
        self._patience = patience
        self.housekeeping_done = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """After a write, this installs skills, and starts the push and the notice of new proposals."""
        files.hide_from_git(self.root)
        if journal := self._journal:
            if journal.has_skills and self.actor.grant.scopes is None:
                from lore.service import installing

                installing.quietly(self)
            self._back_up(journal)
            journal.db.close()
            self._journal = None
            if journal.has_news or journal.has_proposals:
                self.sync_soon(notifying=journal.has_proposals)

    def _back_up(self, journal: "Journal") -> None:
        """After a write, or where there is no backup, as after an erasure. A hook has no time for it."""
        if self._on_disk and self.actor.via != "hook":
            from lore.store import backups

            if journal.db.total_changes or not backups.every(self.root):
                backups.update_quietly(journal.db, self.root, self.clock())

    def sync_soon(self, *, notifying: bool = False) -> None:
        with suppress(LoreError):  # what was done stands; doctor and the next session name a bad setting
            settings = Settings(self.root, self.env)
            if settings.syncs_by_itself or (notifying and settings["notify_command"]):
                background.wake(str(self.root), self.env)

    def afresh(self) -> "Context":
        """For one step of a command that runs for long, and from no project's folder."""
        fresh = Context(self.env, self.root, self.actor, clock=self.clock, patience=self._patience)
        fresh.keyring = self.keyring  # it reads its files each time, but stretches a passphrase only once
        return fresh

    @cached_property
    def env(self) -> Mapping[str, str]:
        """The variables that count for this caller, and that the programs which it runs are given."""
        if self.heeds_variables:
            return self.inherited
        from lore.agents import environment

        return environment.guarded(self.root, self.inherited, None if self.cwd == self.root else self.cwd)

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.root, self.env)

    def reload_settings(self) -> None:
        vars(self).pop("env", None)  # what a variable tightens depends on what is saved
        self.settings = Settings(self.root, self.env)

    @cached_property
    def keyring(self) -> "Keyring":
        from lore.sync.keyring import Keyring  # only sync pays for loading the ciphers

        return Keyring(self.root, self.env)

    @cached_property
    def checkout(self) -> identity.Checkout:
        return identity.locate(self.cwd, self.env)

    @contextmanager
    def glance(self) -> Iterator[sqlite3.Connection | None]:
        """The store as it is, if there is one, to read without loading the write path."""
        if self.has_store:
            db, version = view.connect(str(self.root / view.FILE), patience=self._patience)
            with closing(db):
                yield db if version == view.VERSION else self.db
        else:
            yield None

    @cached_property
    def place(self) -> Place:
        project = self.project or self.checkout.project
        if not self.project and self.checkout.problem:
            project = checkouts.project_at(self.db, visible(str(self.checkout.folder))) or project
        return Place(project, self.settings["machine_id"] or identity.host_id(), self.settings.caps)

    @property
    def has_store(self) -> bool:
        return (self.root / view.FILE).exists()

    @property
    def db(self) -> sqlite3.Connection:
        return self.journal(create=False).db

    @property
    def writer(self) -> "Writer":
        from lore.writer.writer import Writer

        return Writer(self.journal())

    def journal(self, *, create: bool = True) -> "Journal":
        from lore.store import database
        from lore.writer.journal import Journal

        if self._journal is None or (create and not self._on_disk):
            self.close()
            self._on_disk = create or self.has_store
            db = database.open_store(self.root, create=self._on_disk, patience=self._patience)
            files.hide_from_git(self.root)
            self._journal = Journal(
                db, self.root, machine=identity.host_name(), clock=self.clock, sync_key=lambda: self.keyring.current()
            )
            if self._on_disk:
                self._keep_house(self._journal)
            self._journal.grant = self.actor.grant
        return self._journal

    def spaces(self) -> dict[str, Space]:
        """Those that the caller reads here, with those of agents under their scopes."""
        found = view.spaces(self.db, self.place)
        found |= {scope: view.agent_space(scope, self.place.caps) for scope in self._agent_scopes()}
        return {name: self._granted(space) for name, space in found.items()}

    def capped_spaces(self) -> list[Space]:
        return [each for each in self.spaces().values() if each.cap is not None]

    def space(self, name: str = "") -> Space:
        """As a caller names it. By default the project's, or the caller's own if that is not granted."""
        spaces = self.spaces()
        name = name or ("project" if self.actor.grant.admits(spaces["project"].scopes[0]) else "agent")
        if name == "agent" and not self.actor.own:
            raise InvalidValue("This caller has no scope of its own.", hint="Name one, such as agent:planner.")
        name = self.actor.own if name == "agent" else name
        space = spaces.get(name) or view.agent_space(gate.agent_scope(name.removeprefix(AGENT)), self.place.caps)
        self.actor.grant.require(space.scopes[0])
        return space

    def other_agents(self) -> list[Space]:
        """Those that are not read here, but that the caller may look into."""
        rows = view.agent_scopes(self.db)
        known = (each for each in rows if each not in self._agent_scopes() and self.actor.grant.admits(each))
        return [view.agent_space(each, self.place.caps) for each in known]

    def _agent_scopes(self) -> list[str]:
        granted = sorted(each for each in self.actor.grant.scopes or () if each.startswith(AGENT))
        return list(dict.fromkeys(filter(None, [self.actor.own, *granted])))

    def _granted(self, space: Space) -> Space:
        first, admits = space.scopes[0], self.actor.grant.admits
        scopes, cap = list(filter(admits, space.scopes)) if admits(first) else [WITHHELD + first], space.cap
        if cap and admits(first) and (hidden := [each for each in space.scopes if not admits(each)]):
            rows = view.ranked(self.db, Space(space.name, space.cls, hidden, cap), self.clock())
            cap -= sum(cost(row[0]) for row, fits in rows if fits)  # a linked project takes its room all the same
        return Space(space.name, space.cls, scopes, cap)

    def belief_scopes(self) -> list[str]:
        """Those that are read here. New beliefs about the project go to the first."""
        spaces = self.spaces()
        return [*spaces["project"].scopes, *spaces["user"].scopes, *self._agent_scopes()]

    def space_of(self, cls: str, scope: str) -> Space:
        """The space that holds a scope: the one in force here if it does, else the one that it has where it is."""
        for space in self.spaces().values():
            if space.cls == cls and scope in space.scopes:
                return space
        if scope.startswith(AGENT):
            return view.agent_space(scope, self.place.caps)
        kind, _, name = scope.partition(":")
        there = view.spaces(self.db, Place(name, name, self.place.caps))
        by_class = {"filemap": "filemap", "project": "links", "skill": "skills"}
        return self._granted(there[by_class.get(cls, "machine" if kind == "machine" else "project")])

    def _keep_house(self, journal: "Journal") -> None:
        from lore.service import renames
        from lore.writer import sweep

        try:
            journal.catch_up()
            with suppress(LoreError):  # a damaged list, key or op is named by whatever needs it
                sweep.catch_up(journal)
            renames.follow(self.writer, self.checkout, self.env)
            self._upgrade_learning(journal)
        except sqlite3.OperationalError as error:
            # A store that cannot be written just now can still be read; the next caller does this.
            self.housekeeping_done = False
            if not faults.cannot_write(error) and faults.code_of(error) != sqlite3.SQLITE_BUSY:
                raise

    def _upgrade_learning(self, journal: "Journal") -> None:
        from lore.store import basics, reviews

        if not basics.get_meta(journal.db, reviews.UPGRADED):
            from lore.service import upgrading

            with suppress(BadFile, InvalidValue):  # a bad setting is named elsewhere, and the next caller does this
                upgrading.run(self.writer, self.settings.caps)
