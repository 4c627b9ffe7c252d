"""What every kind of review needs: its models, the scope of a thread, and the log of what was done."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lore.base import project_id
from lore.core import follow_project_id
from lore.core.caps_and_overflow import CapGroup, Location
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.conversations import Thread
from lore.core.scope import USER, Scope
from lore.core.store import facts_in_force, learning_progress
from lore.core.store.learning_progress import LoggedRun
from lore.history import excluded_projects, what_models_may_see
from lore.learning import propose_facts, withdraw_rewound_cards
from lore.learning.conversation_part import BeliefFinding
from lore.learning.learning_run import LearningRun
from lore.review.project_lines import ProjectLines


class ReviewContext:
    """What the readers of one review share.

    Without `heeds_dates`, a statement is set against a fact even if the fact is the later.
    """

    def __init__(self, ctx: Context, *, heeds_dates: bool = True) -> None:
        self.ctx = ctx
        self.heeds_dates = heeds_dates
        self.role = what_models_may_see.ModelRole(ctx, "deriver")
        self.project_lines = ProjectLines(ctx)
        self.runs: list[LoggedRun] = []
        self._current_projects: dict[tuple[str, str], str] = {}  # by the indexed project and its folder

    def is_for_a_model(self, thread: Thread) -> bool:
        return bool(self.role.models) and not thread.subagent and not self.role.reason_to_withhold(thread)

    @contextmanager
    def recording(self, thread: Thread | None = None, model: str = "", via: str = "review") -> Iterator[LearningRun]:
        """Open a transaction whose notes are logged as one run."""
        with self.ctx.store.journal().transaction():
            run = self.new_run(thread, via)
            yield run
            if run.notes or model:
                self.log(run, model)

    def new_run(self, thread: Thread | None, via: str) -> LearningRun:
        """Return a run whose writes name a thread's conversation as their origin. The caller has the transaction."""
        engine, session = thread.conversation if thread else ("", "")
        actor = Actor("job", via, engine, session)
        return LearningRun(self.ctx.store.writer(), actor, self.ctx.settings.caps)

    def log(self, run: LearningRun, model: str) -> None:
        logged = LoggedRun(run.now, "review", run.by.engine, run.by.session, model, run.notes)
        learning_progress.log_run(run.db, logged)
        self.runs.append(logged)

    def mark_for_proposing(self, scopes: Iterable[str]) -> None:
        """Note that these scopes may have beliefs that are worth proposing."""
        db = self.ctx.store.db()
        learning_progress.set_scopes_to_weigh(db, [*learning_progress.scopes_to_weigh(db), *scopes])

    def update_queue(self) -> None:
        """Update the queue. It comes after the reading, so that what a later prompt corrects is never proposed."""
        db = self.ctx.store.db()
        scopes = learning_progress.scopes_to_weigh(db)
        if not scopes:
            return
        propose_facts.read_files_ahead(db, scopes, self.project_lines)
        with self.recording() as run:
            for scope in learning_progress.scopes_to_weigh(run.db):
                withdraw_rewound_cards.withdraw(self.ctx, run, scope)
                propose_facts.propose_best(run, scope, self.project_lines)
            learning_progress.set_scopes_to_weigh(run.db, [])

    def project_of(self, thread: Thread) -> str:
        """Return a thread's project. Its checkout may have got a first commit or remote since it was indexed."""
        if not thread.project.startswith(("path:", "commit:")) or not os.path.isdir(thread.folder):
            return thread.project
        key = (thread.project, thread.folder)
        if key not in self._current_projects:
            checkout = project_id.locate_cached(self.ctx.root, Path(thread.folder), self.ctx.env)
            has_grown = follow_project_id.gained_commit_or_remote(thread.project, checkout, self.ctx.env)
            self._current_projects[key] = checkout.project if has_grown else thread.project
        return self._current_projects[key]

    def cap_groups_of(self, thread: Thread) -> list[CapGroup]:
        """Return the memory of a thread's project, and the user's, and then the facts for a path in each."""
        location = Location(self.project_of(thread), "", self.ctx.settings.caps)
        groups = facts_in_force.cap_groups(self.ctx.store.db(), location)
        return [groups["project"], groups["user"], groups["project_paths"], groups["user_paths"]]

    def scope_of(self, thread: Thread) -> str:
        """Return the scope for what is learned from a thread, after following its checkout to a new id."""
        ctx = self.ctx
        if os.path.isdir(thread.folder):
            writer = ctx.store.writer()
            checkout = project_id.locate_cached(ctx.root, Path(thread.folder), ctx.env)
            follow_project_id.update_checkout(writer, checkout, ctx.env)
        scope = Scope.of_project(self.project_of(thread))
        # With no folder there is no project. But it may be an excluded one's, and user memory would sync.
        if thread.cwd or scope in excluded_projects.sync_selection(ctx).excluded:
            return scope
        return USER

    def personal_scope_of(self, thread: Thread, scope: str) -> str:
        """Return the scope for what is about the person. A project that is kept from models or sync keeps that too."""
        is_included = excluded_projects.sync_selection(self.ctx).includes_scope(scope)
        if is_included and not self.role.is_private(thread):
            return USER
        return scope

    def scope_for_finding(self, finding: BeliefFinding, thread: Thread, scope: str) -> str:
        """Return the scope in which a finding is kept, and note that it may have something to propose."""
        if finding.personal:
            scope = self.personal_scope_of(thread, scope)
        self.mark_for_proposing([scope])
        return scope
