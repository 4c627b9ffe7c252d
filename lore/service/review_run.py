"""What every kind of review needs: its models, the scope of a thread, and the log of what was done."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lore import identity
from lore.derive.parts import Finding
from lore.model.gate import Actor
from lore.model.place import Place, Space
from lore.model.sources import Thread
from lore.service import disowning, renames, roles, syncing
from lore.service.context import Context
from lore.store import reviews, view
from lore.store.reviews import Run
from lore.tend import promoting
from lore.tend.ledger import Ledger


class ReviewRun:
    def __init__(self, ctx: Context, *, heeds_dates: bool = True) -> None:
        """Without `heeds_dates`, a statement is set against a fact even if the fact is the later."""
        self.ctx = ctx
        self.heeds_dates = heeds_dates
        self.role = roles.Role(ctx, "deriver")
        self.runs: list[Run] = []
        self._projects: dict[tuple[str, str], str] = {}

    def is_for_a_model(self, thread: Thread) -> bool:
        return bool(self.role.models) and not thread.subagent and not self.role.withholds(thread)

    @contextmanager
    def recording(self, thread: Thread | None = None, model: str = "", via: str = "review") -> Iterator[Ledger]:
        """Open a transaction whose notes are logged as one run."""
        with self.ctx.journal().transaction():
            ledger = self.ledger(thread, via)
            yield ledger
            if ledger.notes or model:
                self.log(ledger, model)

    def ledger(self, thread: Thread | None, via: str) -> Ledger:
        engine, session = thread.conversation if thread else ("", "")
        return Ledger(self.ctx.writer, Actor("job", via, engine, session), self.ctx.settings.caps)

    def log(self, ledger: Ledger, model: str) -> None:
        run = Run(ledger.now, "review", ledger.by.engine, ledger.by.session, model, ledger.notes)
        reviews.log(ledger.db, run)
        self.runs.append(run)

    def weigh_later(self, scopes: Iterable[str]) -> None:
        """Note that these scopes may have beliefs that are worth proposing."""
        reviews.set_scopes_to_weigh(self.ctx.db, [*reviews.scopes_to_weigh(self.ctx.db), *scopes])

    def propose(self) -> None:
        """Update the queue. It comes after the reading, so that what a later prompt corrects is never proposed."""
        if reviews.scopes_to_weigh(self.ctx.db):
            with self.recording() as ledger:
                for scope in reviews.scopes_to_weigh(ledger.db):
                    disowning.withdraw(self.ctx, ledger, scope)
                    promoting.promote(ledger, scope)
                reviews.set_scopes_to_weigh(ledger.db, [])

    def project_of(self, thread: Thread) -> str:
        """Return a thread's project. Its checkout may have got a first commit or remote since it was indexed."""
        if not thread.project.startswith(("path:", "commit:")) or not os.path.isdir(thread.folder):
            return thread.project
        place = thread.project, thread.folder
        if place not in self._projects:
            checkout = identity.remembered(self.ctx.root, Path(thread.folder), self.ctx.env)
            has_grown = renames.has_grown(thread.project, checkout, self.ctx.env)
            self._projects[place] = checkout.project if has_grown else thread.project
        return self._projects[place]

    def spaces_of(self, thread: Thread) -> list[Space]:
        """Return the memory of a thread's project, and the user's."""
        spaces = view.spaces(self.ctx.db, Place(self.project_of(thread), "", self.ctx.settings.caps))
        return [spaces["project"], spaces["user"]]

    def scope_of(self, thread: Thread) -> str:
        """Return the scope for what is learned from a thread, after following its checkout to a new id."""
        ctx = self.ctx
        if os.path.isdir(thread.folder):
            renames.follow(ctx.writer, identity.remembered(ctx.root, Path(thread.folder), ctx.env), ctx.env)
        scope = f"project:{self.project_of(thread)}"
        # With no folder there is no project. But it may be an excluded one's, and user memory would sync.
        return scope if thread.cwd or scope in syncing.choice(ctx).excluded else "user"

    def personal_scope_of(self, thread: Thread, scope: str) -> str:
        """Return the scope for what is about the person. A project that is kept from models or sync keeps that too."""
        is_open = syncing.choice(self.ctx).admits_scope(scope) and not self.role.is_private(thread)
        return "user" if is_open else scope

    def home_of(self, finding: Finding, thread: Thread, scope: str) -> str:
        """Return the scope in which a finding is kept, and note that it is to be weighed."""
        home = self.personal_scope_of(thread, scope) if finding.personal else scope
        self.weigh_later([home])
        return home
