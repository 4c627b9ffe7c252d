"""`lore erase`: destroying a secret wherever lore has it, here and on the remotes."""

import json
import unicodedata
from urllib.parse import quote

from lore.base import sqlite
from lore.base.text import clean
from lore.core import gate, learning_lock
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.secret_fingerprints import MIN_CHARS
from lore.core.store import log
from lore.erasing import data_owners, in_log
from lore.erasing.jobs import EraseJob, ErasureReport
from lore.errors import InvalidValue, Locked
from lore.sync import sync_remotes
from lore.sync.exchange import Progress

_MAX_CHARS = 2000


def run(ctx: Context, given: str, *, apply: bool, after: int = 0) -> ErasureReport:
    """Find a secret on this machine and, with `apply`, erase it here.

    `after` is a place in the log up to which it has been erased already.
    """
    # Even the listing is withheld from agents: it would confirm a guess.
    gate.require(ctx.actor, Action.OVERRULE if apply else Action.CONFIGURE, "erase")
    secret = given[: 2 * _MAX_CHARS]
    if not MIN_CHARS <= len(clean(secret)) <= _MAX_CHARS:
        raise InvalidValue(
            f"The text to erase has to have {MIN_CHARS} to {_MAX_CHARS:,} characters.",
            hint="Give the secret itself, or a part of it that nothing else has.",
        )
    job = EraseJob(_spellings(secret), after, ErasureReport())
    if apply:
        _erase(ctx, job)
    else:
        _find(ctx, job, data_owners.erase_steps())
    return job.report


def _find(ctx: Context, job: EraseJob, steps: list[data_owners.EraseSteps]) -> None:
    for step in steps:
        if step.find:
            step.find(ctx, job)


def _erase(ctx: Context, job: EraseJob) -> None:
    steps = data_owners.erase_steps()
    locked_steps = [step for step in steps if step.needs_learning_lock]
    other_steps = [step for step in steps if not step.needs_learning_lock]
    _find(ctx, job, other_steps)  # now, since the worker may clear their files as soon as the secret is listed
    with learning_lock.acquire(ctx):  # or a review could carry it from the index back into the log
        for step in locked_steps:
            step.erase(ctx, job)
    for step in other_steps:
        step.erase(ctx, job)
    if sqlite.get_meta(ctx.store.db(), log.PURGE_DUE):
        raise Locked("The secret is out of the log, but not yet out of the database's files.")


def _spellings(secret: str) -> list[str]:
    """Return the forms that a secret can be stored in.

    A fact has it on one line. A conversation may have it as it was given, or escaped in JSON or in a URL.
    """
    on_one_line = clean(secret)
    composed = unicodedata.normalize("NFC", secret.encode(errors="replace").decode())
    as_given = "\n".join(composed.strip().splitlines())
    in_json = json.dumps(as_given)[1:-1]
    in_url = quote(on_one_line, safe="")
    return list(dict.fromkeys([on_one_line, as_given, in_json, in_url]))


def everywhere(ctx: Context, secret: str, progress: Progress) -> tuple[ErasureReport, list[sync_remotes.SyncOutcome]]:
    """Erase a secret here, whatever the network does, and then in what the remotes hold.

    Nothing is passed between the remotes before that.
    """
    erased_through = log.last_seq(ctx.store.db())
    report = run(ctx, secret, apply=True)
    with sync_remotes.locked_session(ctx, progress) as session:  # which also clears the copies of git remotes
        remotes = ctx.settings.remotes
        if not remotes:
            return report, []
        swept_ops = ctx.store.journal().swept_ops
        swept_ops.clear()
        session.fetch(remotes)  # which erases it in whatever arrives
        report.add(in_log.report_on_ops(ctx, _spellings(secret), swept_ops))
        # The index may have it again, from a sync that held the lock.
        report.add(run(ctx, secret, apply=True, after=erased_through))
        return report, session.sync(remotes)
