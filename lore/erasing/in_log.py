"""Finding and erasing a secret in the log, and forgetting conversations there. The rules are in core/write."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress

from lore.core.context import Context
from lore.core.model import blank_secrets, op_classes
from lore.core.model.ops import ItemId, Op, Page
from lore.core.model.secret_fingerprints import ErasedSecrets, fingerprints
from lore.core.scope import Scope
from lore.core.store import backups, erase_lock, facts_query, log, text_outside_log
from lore.core.write import erasure_notices, keep_erased_out, purge_log
from lore.erasing import forget_learned
from lore.erasing.jobs import AffectedItem, EraseJob, ErasureReport, ForgetJob
from lore.history import excluded_projects
from lore.history.indexing import sync_conversations
from lore.history.indexing.forgotten_filter import ForgottenFilter


def find_secret(ctx: Context, job: EraseJob) -> None:
    """Report the ops that hold the secret, and the unverified or damaged rows that do."""
    ops = log.all_ops(ctx.store.db(), skip_damaged=False, after=job.after)
    job.report.add(report_on_ops(ctx, job.spellings, ops))
    job.report.outside_log += text_outside_log.count(ctx.store.db(), job.spellings[0])


def erase_secret(ctx: Context, job: EraseJob) -> None:
    """List the secret as erased, so that no new op can have it, and destroy the ops that hold it."""
    journal = ctx.store.journal()
    with erase_lock.acquire(ctx.root):
        find_secret(ctx, job)
        with journal.transaction():
            journal.erased_and_forgotten.add_secret(job.spellings)
            erasure_notices.publish(journal)
            keep_erased_out.mark_whole_log_unswept(journal)
        keep_erased_out.sweep_in_turns(journal)
        purge(ctx)


def report_on_ops(ctx: Context, spellings: list[str], ops: Iterable[Op]) -> ErasureReport:
    """Return the items and conversations whose ops, among these, hold the secret."""
    secrets = ErasedSecrets(fingerprints(spellings))
    sync_selection = excluded_projects.sync_selection(ctx)
    report = ErasureReport()
    op_counts: dict[ItemId, int] = {}
    conversation_of_page: dict[ItemId, tuple[str, str]] = {}
    for op in ops:
        if any(spellings[0] in name for name in _names(op)):
            report.in_names = True
        if not blank_secrets.op_holds_secret(op, secrets):
            continue
        if isinstance(op.body, Page):
            conversation_of_page[op.item] = op.body.engine, op.body.session
        else:
            op_counts[op.item] = op_counts.get(op.item, 0) + 1
        if Scope(op.item.scope).syncs and not sync_selection.includes_op(op):
            report.reaches_remotes = False
    for item, count in op_counts.items():
        fact = facts_query.get(ctx.store.db(), item)
        kept = blank_secrets.in_value(fact.value, secrets) if fact else None
        report.affected_items.append(AffectedItem(item, count, kept))
    report.pages = list(conversation_of_page)
    report.conversations = set(conversation_of_page.values())
    return report


def _names(op: Op) -> list[str]:
    """Return the ids of projects and the names of machines that an op has."""
    names = [op.frame.scope, op.frame.by]
    if op.item.cls == op_classes.PROJECT_LINKS and op.value:
        names.append(op.value.text)
    return names


def forget_what_was_learned(ctx: Context, job: ForgetJob) -> None:
    job.erased_beliefs = forget_learned.forget(ctx, job.plan.conversations).beliefs


def forget_synced_pages(ctx: Context, job: ForgetJob) -> None:
    job.synced = sync_conversations.withdraw(ctx, job.plan.conversations)


def forget_listed_pages(ctx: Context, _index: sqlite3.Connection, forgotten: ForgottenFilter) -> None:
    """Erase the pages that the listed conversations still have, as when `lore forget` was interrupted."""
    sync_conversations.withdraw(ctx, forgotten.conversations)


def purge(ctx: Context, *_: object) -> None:
    """Purge lore.db, and replace its backups at once. Otherwise the next writer would have to make one."""
    if not ctx.store.exists:
        return
    journal = ctx.store.journal()
    purge_log.run(journal)
    with suppress(OSError, sqlite3.OperationalError):  # it is tried again when the store is closed
        backups.update(journal.db, ctx.root, ctx.clock())
