"""Which items and conversations go into the export of one project or scope."""

from collections.abc import Sequence
from typing import NamedTuple

from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.model.conversations import Thread
from lore.core.model.ops import Op
from lore.core.scope import PROJECT, Scope
from lore.core.store import checkouts, log
from lore.history.db import index_database, threads
from lore.history.search import find_conversation


class ExportFilter(NamedTuple):
    """The scopes to export. With none, everything is."""

    scopes: frozenset[str] = frozenset()

    def has_scope(self, scope: str) -> bool:
        return not self.scopes or scope in self.scopes

    def has_thread(self, thread: Thread) -> bool:
        return self.has_scope(Scope.of_project(thread.project))

    def has_op(self, op: Op) -> bool:
        """Return whether an op goes in. Whole streams are taken or left, so that a restored log has no gaps."""
        if not self.scopes:
            return True
        if op.item.scope not in self.scopes or op.item.cls == op_classes.PROJECT_LINKS:
            return False
        if Scope(op.item.scope).project:
            return True
        # The beliefs, proposals and skills of a wider scope quote the conversations of any project.
        return op.frame.cls in op_classes.FACT_CLASSES


def choose(ctx: Context, project: str | None, scope_names: Sequence[str]) -> ExportFilter:
    """Return the filter for `--project` and `--scope`. A project has all its ids, but not its linked projects."""
    scopes = {ctx.scopes.resolve_group(name).scopes[0] for name in scope_names if name != PROJECT}
    if project is not None or PROJECT in scope_names:
        project_id = ctx.scopes.location.project if project is None else _project_named(ctx, project)
        scopes.add(Scope.of_project(project_id))
        scopes.update(map(Scope.of_project, checkouts.aliases(ctx.store.db(), project_id)))
    return ExportFilter(frozenset(scopes))


def _project_named(ctx: Context, name: str) -> str:
    ids = {Scope(scope).project for _, scope in log.streams(ctx.store.db())} - {""}
    with index_database.reading(ctx.root) as index:
        ids.update(thread.project for thread in threads.without_documents(index))
    checkout = find_conversation.checkout_named(ctx, name, ids)
    if checkout:
        return checkout.project
    return find_conversation.project_id_named(ids, name)
