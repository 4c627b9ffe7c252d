"""Starting the worker after a write."""

from contextlib import suppress

from lore.base import wake_worker
from lore.base.settings import Settings
from lore.core.caller import Caller
from lore.errors import LoreError


def sync_soon(caller: Caller, *, notifying: bool = False) -> None:
    """Wake the worker, if it has something to send or a notice to give."""
    with suppress(LoreError):  # what was done stands; doctor and the next session name a bad setting
        settings = Settings(caller.root, caller.env)
        if settings.syncs_automatically or (notifying and settings["notify_command"]):
            wake_worker.wake(str(caller.root), caller.env)
