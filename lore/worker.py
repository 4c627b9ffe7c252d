"""The detached worker: it syncs, indexes, embeds and learns when asked, retries for a while what failed, and exits."""

import gc
import os
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import filelock

from lore.admin.open_context import open_context
from lore.base import files, wake_worker

if TYPE_CHECKING:
    from lore.core.context import Context

LOCK = "worker.lock"
_MAX_WAIT_SECONDS = 600  # in all, between the rounds for one request
_MIN_ROUND_SECONDS = 2  # what a round counts towards that, at the least
_POLL_SECONDS = 0.25
_JOB_SECONDS = 10  # for one job, so that a first index holds up no sync


def main(folder: Path | None) -> None:
    """Serve requests until there is no new one, unless another worker runs. `folder` is where this one was woken."""
    env = dict(os.environ)
    root = Path(files.store_root(env))
    lock = filelock.FileLock(root / LOCK, mode=0o600)
    served = None
    while True:
        # Looked at again after the lock is released, so that a request made just before that is not missed.
        request = _read_request(root)
        if request is None or request == served:
            return
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return
        try:
            _serve(root, env, folder, request)
        finally:
            lock.release()
        served = request


def _read_request(root: Path) -> object:
    return files.read_cache(root / wake_worker.REQUEST_FILE)


def _serve(root: Path, env: dict[str, str], folder: Path | None, request: object) -> None:
    """Run rounds until nothing is worth retrying, or there is a newer request."""
    waited = 0.0
    while True:
        delay = _run_round(root, env, folder)
        if delay is None or waited + delay >= _MAX_WAIT_SECONDS:
            return
        # Only waiting counts in full, so that a history whose pages take minutes each is read to its end.
        waited += max(delay, _MIN_ROUND_SECONDS)
        next_round = time.monotonic() + delay
        while time.monotonic() < next_round:
            if _read_request(root) != request:
                return
            time.sleep(_POLL_SECONDS)


def _run_round(root: Path, env: dict[str, str], folder: Path | None) -> float | None:
    """Run each job once, and return in how many seconds there is more to do. One job's failure stops no other."""
    from lore.admin import guarded_environment
    from lore.base.secrets.scrub import scrub
    from lore.base.sqlite_errors import to_lore_error
    from lore.core.gate import Actor

    delays = []
    causes = []
    learning_jobs = (_review, _follow_up_facts, _learn_skills, _embed, _download_reranker, _dream)
    follow_repositories = partial(_follow_repositories, woken_in=folder)
    for job in (_sync, follow_repositories, _index, _index_documents, *learning_jobs, _find_secrets, _notify):
        try:
            # Whoever woke it, it works for every project.
            guarded_environment.guard_process(env, folder)
            with open_context(dict(os.environ), root, Actor("job", "worker")) as ctx:
                delays.append(job(ctx))
        except Exception as error:
            causes.append(scrub(str(to_lore_error(error, str(root)))))
    if causes:
        files.record_failure(root / files.WORKER_FAILURE, " ".join(dict.fromkeys(causes)))
    else:
        files.remove(root / files.WORKER_FAILURE)
    return min((delay for delay in delays if delay is not None), default=None)


def _sync(ctx: "Context") -> float | None:
    if not ctx.settings.syncs_automatically:
        return None
    from lore.sync import sync_remotes

    return sync_remotes.run_due(ctx)


def _follow_repositories(ctx: "Context", woken_in: Path | None) -> None:
    from lore.publishing import follow_repository

    follow_repository.follow_all(ctx, woken_in)


def _index(ctx: "Context") -> float | None:
    from lore.history.indexing import update_index

    report = update_index.run_for(ctx, _JOB_SECONDS)
    if report.complete:
        return None
    return 0 if report.entries else 1  # it may be waiting for another process to finish an erasure


def _index_documents(ctx: "Context") -> None:
    from lore.history.indexing import documents

    documents.update(ctx)


def _review(ctx: "Context") -> float | None:
    from lore.learning import review_schedule

    return review_schedule.catch_up(ctx, _JOB_SECONDS)


def _follow_up_facts(ctx: "Context") -> None:
    from lore.learning import follow_up_facts

    follow_up_facts.run_for_worker(ctx)


def _learn_skills(ctx: "Context") -> None:
    from lore.learning.skills import learn_skills

    learn_skills.catch_up(ctx)


def _embed(ctx: "Context") -> float | None:
    from lore.history.semantic import embed

    return embed.run_for_worker(ctx, _JOB_SECONDS)


def _download_reranker(ctx: "Context") -> None:
    from lore.history.semantic import rerank_model

    rerank_model.download_if_missing(ctx)


def _dream(ctx: "Context") -> float | None:
    from lore.learning.dream import run_dream

    return run_dream.dream_if_due(ctx, _JOB_SECONDS)


def _find_secrets(ctx: "Context") -> None:
    from lore.erasing import find_secrets

    find_secrets.scan(ctx, _JOB_SECONDS)


def _notify(ctx: "Context") -> None:
    from lore.review import notify

    notify.run(ctx)


if __name__ == "__main__":
    # It must hold on to nothing of its parent's: no terminal, no pipe that a client waits on, and no folder.
    if sys.platform != "win32":
        with suppress(PermissionError):  # run by hand, it leads a process group
            os.setsid()
    os.closerange(3, 1024)
    woken_in = None
    with suppress(FileNotFoundError):
        woken_in = Path.cwd()
    os.chdir(os.sep)
    gc.set_threshold(100_000)  # as in cli/entry.py
    main(woken_in)
    gc.freeze()
