"""The detached worker: it syncs when asked, retries for a while what could not be sent, and exits."""

import os
import time
from pathlib import Path

import filelock

from lore import background, files

LOCK = "worker.lock"
_LINGER_SECONDS = 600
_POLL_SECONDS = 0.25


def main() -> None:
    env = dict(os.environ)
    root = Path(files.store_root(env))
    lock = filelock.FileLock(root / LOCK, mode=0o600)
    served = None
    # Looked at again after the lock is released, so that a request made just before that is not missed.
    while (asked := _request(root)) not in (None, served):
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return
        try:
            _serve(root, env, asked)
        finally:
            lock.release()
        served = asked


def _request(root: Path) -> object:
    return files.read_cache(root / background.ASKED)


def _serve(root: Path, env: dict[str, str], asked: object) -> None:
    """Until nothing is worth retrying, or there is a newer request."""
    until = time.monotonic() + _LINGER_SECONDS
    while (delay := _round(root, env)) is not None and (again := time.monotonic() + delay) < until:
        while time.monotonic() < again:
            if _request(root) != asked:
                return
            time.sleep(_POLL_SECONDS)


def _round(root: Path, env: dict[str, str]) -> float | None:
    from lore.model.gate import Actor
    from lore.scrub import scrub
    from lore.service import remotes
    from lore.service.context import Context
    from lore.store.faults import named

    try:
        with Context(env, root, Actor("job", "worker")) as ctx:
            delay = remotes.run_due(ctx)
    except Exception as error:
        files.note_failure(root / files.WORKER_FAILURE, scrub(str(named(error, str(root)))))
        return None
    files.remove(root / files.WORKER_FAILURE)
    return delay


if __name__ == "__main__":
    # It must hold on to nothing of its parent's: no pipe that a client waits on, and no folder.
    os.closerange(3, 1024)
    os.chdir(os.sep)
    main()
