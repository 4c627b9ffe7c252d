"""Taking in ops from elsewhere: verified ones join the log, and the rest wait outside it."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from lore.base.secrets.scrub import scrub
from lore.base.text import clean
from lore.core.model import blank_secrets, op_classes, skill_file
from lore.core.model.facts import FactDraft
from lore.core.model.ops import Erase, Op, PutOrDel, Skip, Value
from lore.core.scope import Scope
from lore.core.store import erase_lock, log, sealed_names, text_outside_log, unverified
from lore.core.store.erased_and_forgotten import ErasedAndForgotten
from lore.core.write import keep_erased_out, purge_log
from lore.core.write.journal import Journal
from lore.errors import LoreError

# Ops in one transaction of a pull. Each touches pages all over the indexes, so small ones cost more as the log grows.
OPS_PER_TRANSACTION = 5000


def accept_trusted(journal: Journal, page: Iterable[Op]) -> int:
    """Add verified ops to the log, and return how many were new."""
    return _accept(journal, list(page), lambda: None)


def accept_sealed(
    journal: Journal, kid: bytes, page: list[sealed_names.SealedName]
) -> tuple[int, list[sealed_names.SealedName]]:
    """Add verified ops to the log, with the names that they have under a sync key.

    Return how many were new, and those that are erased, which a remote should lose.
    """
    added = _accept(journal, [sealed.op for sealed in page], lambda: sealed_names.add(journal.db, kid, page))
    named = log.named_by_erasures(journal.db, [sealed.op.id for sealed in page])
    return added, [sealed for sealed in page if sealed.op.id in named and log.is_erased(journal.db, sealed.op)]


def _accept(journal: Journal, page: list[Op], record_names: Callable[[], None]) -> int:
    """Add and sweep ops in one transaction or, since erasures are slow, in turns if there are any.

    A page that brings back what is kept out always takes one transaction, so that nobody ever sees that.
    """
    has_erasures = any(isinstance(op.body, Erase) for op in page)
    if has_erasures and not _brings_back_text(journal, page):
        with purge_log.afterwards(journal):
            if erase_lock.is_held_here(journal.root):
                return _accept_in_turns(journal, page, record_names)
    with journal.transaction():
        added = journal.accept_all(page)
        record_names()
        unverified.forget_trusted(journal.db)
        keep_erased_out.sweep(journal)
    keep_erased_out.finish_erasures(journal)
    return added


def _brings_back_text(journal: Journal, page: list[Op]) -> bool:
    kept_out = ErasedAndForgotten(journal.root)
    return any(_is_erased_or_forgotten(kept_out, op) for op in page)


def _accept_in_turns(journal: Journal, page: list[Op], record_names: Callable[[], None]) -> int:
    counts = []
    journal.turns.run(_steps(page), lambda step: counts.append(journal.accept_all(step)))
    with journal.turns.take():
        record_names()
        unverified.forget_trusted(journal.db)
    keep_erased_out.sweep_in_turns(journal)
    return sum(counts)


def _steps(page: list[Op]) -> Iterator[list[Op]]:
    """Yield the ops in their order: each item's erasures together, and each run of other ops."""
    for _, step in groupby(page, lambda op: op.item if isinstance(op.body, Erase | Skip) else None):
        yield list(step)


def stage_unverified(journal: Journal, page: Iterable[tuple[Op, str]]) -> tuple[int, int]:
    """Stage (op, tag) pairs for review. Return how many were staged, and for how many there was no room."""
    staged = 0
    excess = 0
    with journal.transaction():
        ops_left, bytes_left = unverified.room_left(journal.db)
        for op, tag in page:
            if unverified.is_known(journal.db, op.id):
                continue
            if ops_left < 1 or bytes_left < len(op.data):
                excess += 1
                continue
            _stage(journal, op, tag)
            staged += 1
            ops_left -= 1
            bytes_left -= len(op.data)
    return staged, excess


def _stage(journal: Journal, op: Op, tag: str) -> None:
    item = op.item._replace(cls=scrub(op.item.cls), scope=scrub(op.item.scope))
    if _is_erased_or_forgotten(journal.erased_and_forgotten, op):
        # Only its id stays, so that it is not fetched again.
        emptied = unverified.UnverifiedOp(op.id, item, None, 0, "")
        unverified.stage(journal.db, emptied, reviewable=True, data=b"", tag="")
        text_outside_log.dismiss(journal.db, op.id)
        return
    is_reviewable = _is_reviewable(op)
    try:
        value = _scrubbed_value(op)
    except LoreError:
        value = None
        is_reviewable = False
    machine = scrub(clean(op.frame.by[:2000]))[:64]
    staged = unverified.UnverifiedOp(op.id, item, value, op.frame.at, machine)
    # The exact bytes are kept only to check them again under a later key, which a secret is not worth.
    text = op.data.decode()
    holds_secret = scrub(text) != text or value != op.value
    data = b"" if holds_secret else op.data
    if not re.fullmatch("[0-9a-fA-F]{64}", tag):
        tag = ""
    unverified.stage(journal.db, staged, reviewable=is_reviewable, data=data, tag=tag)


def _is_erased_or_forgotten(kept_out: ErasedAndForgotten, op: Op) -> bool:
    if blank_secrets.op_holds_secret(op, kept_out.secrets):
        return True
    return keep_erased_out.quoted_conversation(op.body) in kept_out.conversations


def _is_reviewable(op: Op) -> bool:
    """Return whether it is a put or a del that another machine could rightly have sent."""
    if not isinstance(op.body, PutOrDel) or not Scope(op.item.scope).syncs:
        return False
    return op_classes.can_have_scope(op.item.cls, op.item.scope)


def _scrubbed_value(op: Op) -> Value | None:
    """Return the op's value as lore itself would have stored it, or raise if it would not."""
    if op.value is None:
        return None
    if op.value.is_skill:
        return skill_file.parse(op.value.body)
    return FactDraft.from_value(op.value).to_value(None)
