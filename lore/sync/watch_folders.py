"""`lore sync watch`: syncing whenever a shared folder changes."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from lore.base.remote_address import Address
from lore.core.context import Context
from lore.errors import LoreError
from lore.sync import sync_remotes
from lore.sync.keyring import Keyring

_POLL_MS = 250


def watch(ctx: Context) -> Iterator[list[sync_remotes.SyncOutcome]]:
    """Sync at once, whenever a shared folder changes, and every `sync_pull_secs` in any case. Yield each result."""
    # Fail at once if there is no remote or no key.
    sync_remotes.select_remotes(ctx, None)
    Keyring.of(ctx).require()
    changes: Iterator[bool] = iter(())
    watched_inodes = None
    while True:
        with ctx.for_one_step() as step:
            remotes = sync_remotes.select_remotes(step, None)
            interval = step.settings["sync_pull_secs"]
            folders = [step.settings.expand_home(address.url) for address in remotes if address.kind == "folder"]
            inodes = _inodes(folders)
            if inodes != watched_inodes:  # a folder that was away, or was replaced, is watched anew
                watched_inodes = inodes
                changes = _poll_changes(list(inodes))
                next(changes)  # watching has to begin before the sync, or a change in between is missed
            outcomes = _sync_without_raising(step, remotes)
        yield outcomes
        next_sync = time.monotonic() + interval
        while time.monotonic() < next_sync and _inodes(folders) == watched_inodes:
            if next(changes):
                break


def _sync_without_raising(ctx: Context, remotes: list[Address]) -> list[sync_remotes.SyncOutcome]:
    try:
        return sync_remotes.run(ctx, remotes)
    except LoreError as error:
        return [sync_remotes.SyncOutcome(address, error=error) for address in remotes]


def _inodes(folders: list[str]) -> dict[str, int]:
    """Return the inode of each folder that is there."""
    inodes = {}
    for folder in folders:
        with suppress(OSError):
            inodes[folder] = os.stat(folder).st_ino
    return inodes


def _poll_changes(folders: list[str]) -> Iterator[bool]:
    """Yield True for each burst of changes, and False for each quiet moment."""
    import watchfiles

    if folders:
        for burst in watchfiles.watch(*folders, watch_filter=None, rust_timeout=_POLL_MS, yield_on_timeout=True):
            yield bool(burst)
    while True:
        time.sleep(_POLL_MS / 1000)
        yield False
