"""What every kind of review needs: its models, the scope of a thread, and the log of what was done."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lore.base import project_id
from lore.core import follow_project_id
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.conversations import Thread
from lore.core.scopes_and_caps import Place, Space
from lore.core.store import facts_in_force, learning_progress
from lore.core.store.learning_progress import Run
from lore.history import excluded_projects, what_models_may_see
from lore.learning import propose_facts, withdraw_cards
from lore.learning.conversation_part import Finding
from lore.learning.run_log import Ledger


class ReviewRun:
    def __init__(self, ctx: Context, *, heeds_dates: bool = True) -> None:
        """Without `heeds_dates`, a statement is set against a fact even if the fact is the later."""
        self.ctx = ctx
        self.heeds_dates = heeds_dates
        self.role = what_models_may_see.Role(ctx, "deriver")
        self.runs: list[Run] = []
        self._projects: dict[tuple[str, str], str] = {}

    def is_for_a_model(self, thread: Thread) -> bool:
        return bool(self.role.models) and not thread.subagent and not self.role.withholds(thread)

    @contextmanager
    def recording(self, thread: Thread | None = None, model: str = "", via: str = "review") -> Iterator[Ledger]:
        """Open a transaction whose notes are logged as one run."""
        with self.ctx.store.journal().transaction():
            ledger = self.ledger(thread, via)
            yield ledger
            if ledger.notes or model:
                self.log(ledger, model)

    def ledger(self, thread: Thread | None, via: str) -> Ledger:
        engine, session = thread.conversation if thread else ("", "")
        return Ledger(self.ctx.store.writer(), Actor("job", via, engine, session), self.ctx.settings.caps)

    def log(self, ledger: Ledger, model: str) -> None:
        run = Run(ledger.now, "review", ledger.by.engine, ledger.by.session, model, ledger.notes)
        learning_progress.log(ledger.db, run)
        self.runs.append(run)

    def weigh_later(self, scopes: Iterable[str]) -> None:
        """Note that these scopes may have beliefs that are worth proposing."""
        learning_progress.set_scopes_to_weigh(
            self.ctx.store.db(), [*learning_progress.scopes_to_weigh(self.ctx.store.db()), *scopes]
        )

    def propose(self) -> None:
        """Update the queue. It comes after the reading, so that what a later prompt corrects is never proposed."""
        if learning_progress.scopes_to_weigh(self.ctx.store.db()):
            with self.recording() as ledger:
                for scope in learning_progress.scopes_to_weigh(ledger.db):
                    withdraw_cards.withdraw(self.ctx, ledger, scope)
                    propose_facts.promote(ledger, scope)
                learning_progress.set_scopes_to_weigh(ledger.db, [])

    def project_of(self, thread: Thread) -> str:
        """Return a thread's project. Its checkout may have got a first commit or remote since it was indexed."""
        if not thread.project.startswith(("path:", "commit:")) or not os.path.isdir(thread.folder):
            return thread.project
        place = thread.project, thread.folder
        if place not in self._projects:
            checkout = project_id.remembered(self.ctx.root, Path(thread.folder), self.ctx.env)
            has_grown = follow_project_id.has_grown(thread.project, checkout, self.ctx.env)
            self._projects[place] = checkout.project if has_grown else thread.project
        return self._projects[place]

    def spaces_of(self, thread: Thread) -> list[Space]:
        """Return the memory of a thread's project, and the user's."""
        spaces = facts_in_force.spaces(self.ctx.store.db(), Place(self.project_of(thread), "", self.ctx.settings.caps))
        return [spaces["project"], spaces["user"]]

    def scope_of(self, thread: Thread) -> str:
        """Return the scope for what is learned from a thread, after following its checkout to a new id."""
        ctx = self.ctx
        if os.path.isdir(thread.folder):
            follow_project_id.follow(
                ctx.store.writer(), project_id.remembered(ctx.root, Path(thread.folder), ctx.env), ctx.env
            )
        scope = f"project:{self.project_of(thread)}"
        # With no folder there is no project. But it may be an excluded one's, and user memory would sync.
        return scope if thread.cwd or scope in excluded_projects.choice(ctx).excluded else "user"

    def personal_scope_of(self, thread: Thread, scope: str) -> str:
        """Return the scope for what is about the person. A project that is kept from models or sync keeps that too."""
        is_open = excluded_projects.choice(self.ctx).admits_scope(scope) and not self.role.is_private(thread)
        return "user" if is_open else scope

    def home_of(self, finding: Finding, thread: Thread, scope: str) -> str:
        """Return the scope in which a finding is kept, and note that it is to be weighed."""
        home = self.personal_scope_of(thread, scope) if finding.personal else scope
        self.weigh_later([home])
        return home
