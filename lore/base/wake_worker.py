"""Asking the detached worker to sync, index and learn. Light: the hook imports it."""

from __future__ import annotations

import os
import sys
import time

from lore.base import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# Holds a new random word after each request. Its age is the time since the last.
REQUEST_FILE = "cache/worker-asked"


def is_due(root: str, seconds: int) -> bool:
    """Return whether the last request to the worker is at least this old, or there was none."""
    try:
        return abs(time.time() - os.stat(os.path.join(root, REQUEST_FILE)).st_mtime) >= seconds
    except OSError:
        return True


def wake(root: str, env: Mapping[str, str]) -> None:
    """Start the worker, without waiting or failing. One that already runs sees the request, and the new one leaves."""
    # In a sandbox with no network it could only fail, and make the next real attempt back off.
    if env.get("CODEX_SANDBOX_NETWORK_DISABLED"):
        return
    if not files.write_cache(os.path.join(root, REQUEST_FILE), os.urandom(8).hex()):
        return
    # -P keeps the current folder, which is someone's repository, out of the module path.
    command = [sys.executable, "-P", "-m", "lore.worker"]
    try:
        _detach(command, {**env, "LORE_ROOT": root})
    except OSError as error:
        files.record_failure(os.path.join(root, files.WORKER_FAILURE), f"Cannot start it: {error}.")


def _detach(command: list[str], env: dict[str, str]) -> None:
    # A child that kept the hook's stdout open would stall the client.
    if sys.platform == "win32":
        import subprocess

        null = subprocess.DEVNULL
        # Not DETACHED_PROCESS: each child of a process without a console opens one, and a virtual environment's
        # python.exe starts the real one as its child. With these flags they all share a console that has no window.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        subprocess.Popen(command, env=env, stdin=null, stdout=null, stderr=null, creationflags=flags)
    else:
        # Not every Python's posix_spawn can start a session, and subprocess is slow to import. So a shell in a new
        # process group, which the client will not end with the hook's, leaves the worker behind to start its own.
        shell = ["/bin/sh", "-c", '"$@" &', "sh", *command]
        to_devnull = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
        shell_pid = os.posix_spawn(shell[0], shell, env, file_actions=to_devnull, setpgroup=0)
        try:
            os.waitpid(shell_pid, 0)
        except ChildProcessError:
            pass  # this program ignores SIGCHLD, so the system has collected it
