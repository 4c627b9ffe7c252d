"""Making a `Context`, and all that lore does unasked when one opens or closes the store.

The features are imported where they are used, since a search and the hook come through here.
"""

import sqlite3
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lore.agents import detect_caller
from lore.base import files
from lore.core.caller import Caller, EnvironmentGuard, wall_clock
from lore.core.context import Context
from lore.core.gate import Actor
from lore.errors import BadFile, InvalidValue, LoreError

if TYPE_CHECKING:
    from lore.core.write.journal import Journal, NoticeCipher


def open_context(
    env: Mapping[str, str],
    cwd: Path,
    actor: Actor,
    *,
    clock: Callable[[], int] = wall_clock,
    timeout: float = files.LOCK_TIMEOUT,
    project: str = "",
) -> Context:
    """Return a context that keeps the store, the skills' files and the other machines up to date."""
    return Context(env, cwd, actor, FeatureUpkeep(), clock=clock, timeout=timeout, project=project)


class FeatureUpkeep:
    """Each feature's part in `core.context.Upkeep`."""

    def guard_for(self, actor: Actor, env: Mapping[str, str]) -> EnvironmentGuard:
        if detect_caller.trusts_environment(actor, env):
            return lambda caller: caller.inherited_env
        return _guarded_variables

    def notice_cipher(self, caller: Caller) -> "NoticeCipher | None":
        from lore.sync.keyring import Keyring
        from lore.wire.erasure_notice import SyncKeyCipher

        key = Keyring.of(caller).current()
        return SyncKeyCipher(key) if key else None

    def after_open(self, ctx: Context, journal: "Journal") -> None:
        from lore.core import follow_project_id
        from lore.core.write import keep_erased_out

        with suppress(LoreError):  # a damaged list, key or op is named by whatever needs it
            keep_erased_out.sweep_if_due(journal)
        follow_project_id.update_checkout(ctx.store.writer(), ctx.checkout, ctx.env)
        _upgrade_learning(ctx, journal)

    def before_close(self, ctx: Context, journal: "Journal") -> None:
        if journal.has_skill_changes and ctx.actor.grant.scopes is None:
            from lore.skills import install_skills

            install_skills.install_ignoring_errors(ctx)

    def after_close(self, caller: Caller, journal: "Journal") -> None:
        if journal.has_ops_to_send or journal.has_new_proposals:
            from lore.core.wake_after_write import sync_soon

            sync_soon(caller, notifying=journal.has_new_proposals)

    def before_indexing(self, ctx: Context, index: sqlite3.Connection) -> None:
        from lore.erasing import erased_elsewhere

        erased_elsewhere.catch_up(ctx, index)

    def after_forgetting(self, ctx: Context, conversations: Collection[tuple[str, str]]) -> None:
        from lore.erasing import forget_learned

        forget_learned.forget(ctx, conversations)


def _upgrade_learning(ctx: Context, journal: "Journal") -> None:
    """Bring what an earlier lore learned up to date, once for each store."""
    from lore.base import sqlite
    from lore.core.store import learning_progress

    if sqlite.get_meta(journal.db, learning_progress.UPGRADED):
        return
    from lore.learning import upgrade

    with suppress(BadFile, InvalidValue):  # a bad setting is named elsewhere, and the next caller does this
        upgrade.run(ctx.store.writer(), ctx.settings.caps)


def _guarded_variables(caller: Caller) -> Mapping[str, str]:
    from lore.admin import guarded_environment

    project_folder = None if caller.cwd == caller.root else caller.cwd
    return guarded_environment.guarded(caller.root, caller.inherited_env, project_folder)
