"""Catching up with what was erased or forgotten on another machine, or before an export that is being restored.

The table of owners is imported only when there is something to do, since a search can come through here.
"""

import sqlite3

from lore.base import sqlite
from lore.core.context import Context
from lore.core.store import conversations_query
from lore.history.db import entries, threads
from lore.history.indexing.forgotten_filter import ForgottenFilter

_BLANKED_SECRETS = "blanked_secrets"  # in the index's meta: the version of the secrets that it is without


def catch_up(ctx: Context, index: sqlite3.Connection) -> None:
    """Have every owner of stored data erase and forget what is listed, if the list has grown since the last time.

    Call it with the index's lock held.
    """
    list_version = sqlite.get_meta(ctx.store.db(), conversations_query.SWEPT_VERSION)
    if sqlite.get_meta(index, conversations_query.SWEPT_VERSION) == list_version:
        return
    from lore.erasing import data_owners

    forgotten = ForgottenFilter(ctx.root)
    with sqlite.transaction(index):
        drop_forgotten(ctx, index, forgotten)
        if sqlite.get_meta(index, _BLANKED_SECRETS) != forgotten.secrets_version:
            for step in data_owners.erase_steps():
                if step.catch_up:
                    step.catch_up(ctx, index, forgotten.secrets)
        sqlite.set_meta(index, _BLANKED_SECRETS, forgotten.secrets_version)
        sqlite.set_meta(index, conversations_query.SWEPT_VERSION, list_version)
    for owner in data_owners.OWNERS:
        if owner.after_catching_up:
            owner.after_catching_up(ctx)


def drop_forgotten(ctx: Context, index: sqlite3.Connection, forgotten: ForgottenFilter) -> None:
    """Have every owner of stored data forget the listed conversations. Call it inside a transaction of the index."""
    from lore.erasing import data_owners

    for step in data_owners.forget_steps():
        if step.catch_up:
            step.catch_up(ctx, index, forgotten)


def drop_entries(ctx: Context, index: sqlite3.Connection, forgotten: ForgottenFilter, banned: list[int]) -> None:
    """Delete the entries with these keys, and those that an export had blanked.

    Call it inside a transaction of the index.
    """
    from lore.erasing import in_index

    banned_keys = set(banned)
    for thread in threads.without_documents(index):
        keys_to_delete = []
        for entry in entries.of_thread(index, thread.id):
            if entry.key in banned_keys or forgotten.may_hold_erased_secret(thread, entry):
                keys_to_delete.append(entry.key)
        if keys_to_delete:
            threads.delete_entries(index, thread.id, keys_to_delete)
            in_index.purge_soon(ctx, index)
    entries.mark_forgotten(index, banned_keys)
