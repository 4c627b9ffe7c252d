"""Taking in ops from elsewhere: verified ones join the log, and the rest wait outside it."""

import re
from collections.abc import Iterable

from lore.base.secrets.scrub import scrub
from lore.base.text import clean
from lore.core.model import blank_secrets, op_classes, skill_file
from lore.core.model.facts import FactDraft
from lore.core.model.ops import Op, PutOrDel
from lore.core.scope import Scope
from lore.core.store import log, sealed_names, text_outside_log, unverified
from lore.core.write import keep_erased_out
from lore.core.write.journal import Journal
from lore.errors import LoreError

# Ops in one transaction of a pull. Each touches pages all over the indexes, so small ones cost more as the log grows.
OPS_PER_TRANSACTION = 5000


def accept_trusted(journal: Journal, page: Iterable[Op]) -> int:
    """Returns how many were new."""
    with journal.transaction():
        added = sum(journal.accept(op) for op in page)
        unverified.forget_trusted(journal.db)
        keep_erased_out.sweep(journal)
    keep_erased_out.finish_erasures(journal)
    return added


def accept_sealed(
    journal: Journal, kid: bytes, page: list[sealed_names.SealedName]
) -> tuple[int, list[sealed_names.SealedName]]:
    """As `trusted`, but it keeps their names too. Also returns those that are erased, which a remote should lose."""
    with journal.transaction():
        added = sum(journal.accept(seal.op) for seal in page)
        sealed_names.add(journal.db, kid, page)
        unverified.forget_trusted(journal.db)
        keep_erased_out.sweep(journal)
    keep_erased_out.finish_erasures(journal)
    return added, [seal for seal in page if log.is_erased(journal.db, seal.op)]


def stage_unverified(journal: Journal, page: Iterable[tuple[Op, str]]) -> tuple[int, int]:
    """Stage (op, tag) pairs for review. Returns how many were staged, and for how many there was no room."""
    staged = excess = 0
    with journal.transaction():
        ops_left, bytes_left = unverified.room_left(journal.db)
        for op, tag in page:
            if unverified.is_known(journal.db, op.id):
                continue
            if ops_left < 1 or bytes_left < len(op.data):
                excess += 1
                continue
            _stage(journal, op, tag)
            staged, ops_left, bytes_left = staged + 1, ops_left - 1, bytes_left - len(op.data)
    return staged, excess


def _stage(journal: Journal, op: Op, tag: str) -> None:
    scope = op.item.scope
    reviewable = isinstance(op.body, PutOrDel) and Scope(scope).syncs and op_classes.can_have_scope(op.item.cls, scope)
    try:
        value = op.value and (
            skill_file.parse(op.value.body) if op.value.skill else FactDraft.from_value(op.value).to_value(None)
        )
    except LoreError:
        value, reviewable = None, False
    item = op.item._replace(cls=scrub(op.item.cls), scope=scrub(scope))
    if (
        blank_secrets.op_holds_secret(op, journal.erased_and_forgotten.secrets)
        or keep_erased_out.quoted_conversation(op.body) in journal.erased_and_forgotten.conversations
    ):
        # Only its id stays, so that it is not fetched again.
        unverified.stage(
            journal.db, unverified.UnverifiedOp(op.id, item, None, 0, ""), reviewable=True, data=b"", tag=""
        )
        text_outside_log.dismiss(journal.db, op.id)
        return
    staged = unverified.UnverifiedOp(op.id, item, value, op.frame.at, scrub(clean(op.frame.by[:2000]))[:64])
    # The exact bytes are kept only to check them again under a later key, which a secret is not worth.
    text = op.data.decode()
    holds_secret = scrub(text) != text or value != op.value
    unverified.stage(
        journal.db,
        staged,
        reviewable=reviewable,
        data=b"" if holds_secret else op.data,
        tag=tag if re.fullmatch("[0-9a-fA-F]{64}", tag) else "",
    )
