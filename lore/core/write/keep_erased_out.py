"""Sweeping out of the log what was erased or forgotten, whatever arrives and in whatever order.

"The list" is that of `store/erased_and_forgotten.py`.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from msgspec.structs import replace

from lore.base import sqlite
from lore.core.model import blank_secrets
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.model.op_classes import BELIEFS, MEMORY_CLASSES
from lore.core.model.ops import Body, Cite, Erase, Hold, ItemId, Link, Op, Page, Propose, Reject, Use
from lore.core.model.secret_fingerprints import ErasedSecrets
from lore.core.scope import Scope
from lore.core.store import (
    beliefs_in_force,
    beliefs_query,
    conversations_query,
    erase_lock,
    facts_query,
    learning_progress,
    log,
    skills_query,
    text_outside_log,
)
from lore.core.store.erased_and_forgotten import Conversation
from lore.core.write import erase, erasure_notices, keep_guards, purge_log, write_beliefs
from lore.core.write.journal import Journal

_SWEPT_SECRETS = "swept_secrets"  # in meta: the version of the secrets that no op holds
_NO_SECRETS = "-"  # that version once the log was swept without any


def is_due(journal: Journal) -> bool:
    """Return whether the list has grown since the last sweep, or ops came in that it has not seen."""
    db = journal.db
    if sqlite.get_meta(db, log.UNSWEPT_AFTER):
        return True
    kept_out = journal.erased_and_forgotten
    if sqlite.get_meta(db, _SWEPT_SECRETS) != (kept_out.secrets_version or _NO_SECRETS):
        return True
    return sqlite.get_meta(db, conversations_query.SWEPT_VERSION) != kept_out.version


def sweep_if_due(journal: Journal) -> None:
    """Sweep if that is due, as after an upgrade, a restore or a crash, unless another process is at it."""
    if not is_due(journal):
        return
    with purge_log.afterwards(journal):
        if erase_lock.is_held_here(journal.root):
            sweep_in_turns(journal)


def before_sending(journal: Journal) -> None:
    """Make the log fit to leave the machine: with a notice of every secret, and with nothing that is kept out."""
    if erasure_notices.are_due(journal):
        with journal.transaction():
            erasure_notices.publish(journal)
    if is_due(journal):
        with erase_lock.acquire(journal.root):
            sweep_in_turns(journal)
            purge_log.run(journal)


def sweep_in_turns(journal: Journal) -> None:
    """Sweep, in short transactions between which others can write."""
    sweep(journal)
    while _count_unswept(journal) > log.PAGE_SIZE:  # such as the erasures that it has just written
        sweep(journal)
    with journal.turns.take():
        sweep(journal)
    finish_erasures(journal)


def _count_unswept(journal: Journal) -> int:
    return log.last_seq(journal.db) - _swept_through(journal)


def _swept_through(journal: Journal) -> int:
    unswept_after = sqlite.get_meta(journal.db, log.UNSWEPT_AFTER)
    return int(unswept_after) if unswept_after else log.last_seq(journal.db)


def _transaction(journal: Journal) -> AbstractContextManager[None]:
    """Go on in the transaction that is open, or else take a turn."""
    return nullcontext() if journal.db.in_transaction else journal.turns.take()


def sweep(journal: Journal) -> None:
    """Destroy what was erased or forgotten: among the new ops or, if the list has grown, in the whole log.

    Inside a transaction, it leaves nothing. Outside one, it leaves the ops that came meanwhile to the next sweep.
    """
    db = journal.db
    is_atomic = db.in_transaction
    with _transaction(journal):
        journal.flush()
        after = _swept_through(journal)
        through = log.last_seq(db)
        keep_guards.restore(journal)  # first, since an erasure may destroy the version that has them
        erasure_notices.read_notices(journal)
    kept_out = journal.erased_and_forgotten
    swept_secrets = sqlite.get_meta(db, _SWEPT_SECRETS)
    # An earlier lore relayed these erasures without acting on them.
    erasures_after = after if swept_secrets else 0
    kept_out.add_conversations(_forgotten_by_erasures(journal, erasures_after))
    if kept_out.projects:
        kept_out.add_conversations(_from_forgotten_projects(journal, after))

    if kept_out.conversations:
        has_grown = sqlite.get_meta(db, conversations_query.SWEPT_VERSION) != kept_out.version
        if has_grown:
            forget_conversations(journal, kept_out.conversations)
        else:
            forget_conversations(journal, _quoted_since(journal, after) & kept_out.conversations)
    if kept_out.secrets and swept_secrets != kept_out.secrets_version:
        _erase_secrets(journal, log.all_ops(db, skip_damaged=True))
        with _transaction(journal):
            erase_outside_log(journal)
    elif kept_out.secrets:
        _erase_secrets(journal, log.all_ops(db, skip_damaged=True, after=after))

    with _transaction(journal):
        sqlite.set_meta(db, log.UNSWEPT_AFTER, "" if is_atomic else str(through))
        sqlite.set_meta(db, _SWEPT_SECRETS, kept_out.secrets_version or _NO_SECRETS)
        sqlite.set_meta(db, conversations_query.SWEPT_VERSION, kept_out.version)


def mark_whole_log_unswept(journal: Journal) -> None:
    """Have the next sweep go through the whole log, even if the list is as it was. Inside a transaction."""
    sqlite.set_meta(journal.db, _SWEPT_SECRETS, "")


def _forgotten_by_erasures(journal: Journal, after: int) -> Iterator[Conversation]:
    for op in log.with_verbs(journal.db, ["erase"], after):
        if isinstance(op.body, Erase) and op.body.forgets:
            yield op.body.forgets


def _erase_secrets(journal: Journal, candidates: Iterable[Op]) -> None:
    secrets = journal.erased_and_forgotten.secrets
    holders = [op for op in candidates if blank_secrets.op_holds_secret(op, secrets)]
    journal.swept_ops += holders
    items = {op.item for op in holders}
    # Beliefs first: a proposal goes with its belief, rather than staying blanked.
    in_order = sorted(items, key=lambda item: (item.cls != BELIEFS, item))
    purge_log.erase_in_turns(journal, in_order, lambda item: _erase_secrets_from(journal, item, secrets))


def _erase_secrets_from(journal: Journal, item: ItemId, secrets: ErasedSecrets) -> None:
    held = log.of_item(journal.db, item)
    holders = [op for op in held if blank_secrets.op_holds_secret(op, secrets)]
    if not holders:
        return  # it went with its belief
    kept: dict[str, Body | None] = {}
    for op in holders:
        kept[op.id] = blank_secrets.in_body(op.body, secrets) if op.body else None
    first_body = kept[holders[0].id]
    if isinstance(first_body, Page):
        erase.replace_page(journal, item, first_body)
    elif any(_is_named_by_secret(op, secrets) for op in held):
        _erase_whole(journal, item)
    else:
        erase.erase_ops(journal, item, kept | _rejections_with_new_marks(held, kept, secrets))


def _erase_whole(journal: Journal, item: ItemId) -> None:
    belief = beliefs_in_force.get(journal.db, item.key)
    if belief:
        erase.erase_belief(journal, belief)
    else:
        erase.erase_item(journal, item)


def _is_named_by_secret(op: Op, secrets: ErasedSecrets) -> bool:
    """Return whether its key comes from a text with a secret, so that it would be another item without it."""
    if isinstance(op.body, Hold):
        return bool(secrets.found_in(op.body.claim.text, any_case=True))
    return isinstance(op.body, Link) and blank_secrets.op_holds_secret(op, secrets)


def _rejections_with_new_marks(
    held: list[Op], kept: dict[str, Body | None], secrets: ErasedSecrets
) -> dict[str, Body | None]:
    """Return the rejections whose mark is a hash of a text with a secret, each with the mark of the blanked text."""
    new_marks = {}
    for op in held:
        if isinstance(op.body, Propose) and op.id in kept:
            blanked = kept[op.id]
            new_mark = change_mark(blanked.value, blanked.was) if isinstance(blanked, Propose) else ""
            new_marks[change_mark(op.body.value, op.body.was)] = new_mark
    rejections: dict[str, Body | None] = {}
    for op in held:
        if not isinstance(op.body, Reject):
            continue
        new_mark = new_marks.get(op.body.mark, op.body.mark)
        if new_mark != op.body.mark:
            reason = secrets.blank(op.body.reason)
            rejections[op.id] = replace(op.body, mark=new_mark, reason=reason)
    return rejections


def erase_outside_log(journal: Journal) -> None:
    """Take the secrets out of unverified and damaged ops, and out of the notes on reviews. Inside a transaction."""
    db = journal.db
    secrets = journal.erased_and_forgotten.secrets
    spellings: set[str] = set()
    for text in text_outside_log.texts(db):
        spellings.update(secrets.found_in(text, any_case=True))
    for spelling in spellings:
        text_outside_log.delete(db, spelling)
    learning_progress.erase_texts(db, spellings)
    # Even if no row holds one now, a backup or a freed page may.
    sqlite.set_meta(db, log.PURGE_DUE, "1")


def quoted_conversation(body: Body | None) -> Conversation | None:
    """Return the conversation that an op quotes or tells of."""
    if isinstance(body, Cite):
        return body.engine, body.session
    if isinstance(body, Use) or (isinstance(body, Propose) and body.origin.actor == "job"):
        return body.origin.engine, body.origin.session
    return None


def _from_forgotten_projects(journal: Journal, after: int) -> Iterator[Conversation]:
    """Yield the conversations that new ops show to have been held in a project before it was forgotten."""
    # A time that has not come yet is from a wrong clock, and must not destroy what is said until then.
    now = journal.clock()
    kept_out = journal.erased_and_forgotten
    past = []
    for project, recorded in kept_out.projects:
        until = kept_out.corrected_times.get(recorded, recorded)
        if until <= now:
            past.append((project, until))
    for op in log.with_verbs(journal.db, ["cite", "page"], after):
        if isinstance(op.body, Page):
            at = op.body.began
        elif isinstance(op.body, Cite) and op.body.entry:
            at = op.body.at
        else:
            continue
        project_id = Scope(op.item.scope).project
        if project_id and any(at <= until and project_id in project.ids for project, until in past):
            yield op.body.engine, op.body.session


def _quoted_since(journal: Journal, after: int) -> set[Conversation | None]:
    ops = log.with_verbs(journal.db, ["cite", "use", "propose"], after)
    return {quoted_conversation(op.body) for op in ops}


def forget_conversations(journal: Journal, conversations: Collection[Conversation | None]) -> tuple[int, set[str]]:
    """Erase the quotes from these conversations, and each belief that has no other.

    Return how many beliefs that was, and the scopes that lost a proposed fact.
    """
    if not conversations:
        return 0, set()
    db = journal.db
    derived = [op for op in log.proposals(db) if quoted_conversation(op.body) in conversations]
    uses = [(item, use) for item, use in skills_query.uses(db) if quoted_conversation(use) in conversations]
    in_order = sorted(filter(None, conversations))
    erased_beliefs = []

    def forget_proposal(op: Op) -> None:
        erase.erase_ops(journal, op.item, {op.id: None}, quoted_conversation(op.body))

    def forget_use(item_and_use: tuple[ItemId, Use]) -> None:
        item, use = item_and_use
        erase.erase_item(journal, item, quoted_conversation(use))

    def forget_quotes(quotes: _Quotes) -> None:
        for item in quotes.items:
            erase.erase_item(journal, item, quotes.conversation)
        belief = beliefs_in_force.get(db, quotes.belief)
        if belief and not beliefs_query.own_sources(db, belief):
            erase.erase_belief(journal, belief)
            erased_beliefs.append(belief.key)

    def forget_notes(conversation: Conversation) -> None:
        if learning_progress.forget_conversation(db, conversation):
            sqlite.set_meta(db, log.PURGE_DUE, "1")

    purge_log.erase_in_turns(journal, derived, forget_proposal)
    purge_log.erase_in_turns(journal, uses, forget_use)
    purge_log.erase_in_turns(journal, _quotes_from(journal, in_order), forget_quotes)
    purge_log.erase_in_turns(journal, in_order, forget_notes)
    return len(erased_beliefs), {op.item.scope for op in derived if op.item.cls in MEMORY_CLASSES}


class _Quotes(NamedTuple):
    """One conversation's quotes for one belief. If they are its last, it goes in the same transaction."""

    conversation: Conversation
    belief: str  # its key
    items: list[ItemId]


def _quotes_from(journal: Journal, conversations: list[Conversation]) -> Iterator[_Quotes]:
    for conversation in conversations:
        by_belief: dict[str, list[ItemId]] = {}
        for item, key in beliefs_query.evidence_from(journal.db, conversation):
            by_belief.setdefault(key, []).append(item)
        for key, items in by_belief.items():
            yield _Quotes(conversation, key, items)


def finish_erasures(journal: Journal) -> None:
    """Finish the erasures that met ops which their writer had not seen."""
    db = journal.db
    if not (_half_erased_beliefs(journal) or _with_outdated_stand_ins(journal) or log.replaced_by_erased(db)):
        return
    with journal.transaction():
        for item in _half_erased_beliefs(journal):
            erase.erase_item(journal, item)
        for item in _with_outdated_stand_ins(journal):
            erase.drop_outdated_stand_ins(journal, item)
        for key in log.replaced_by_erased(db):
            belief = beliefs_in_force.get(db, key)
            if belief:
                write_beliefs.set_status(journal, belief, "active", erase.ERASER)


def _half_erased_beliefs(journal: Journal) -> list[ItemId]:
    """Return the erased items of the class `belief` that have a version which their eraser had not seen.

    Such a version of a fact waits as a conflict. Beliefs never ask a person, so here the erasure wins.
    """
    items = log.half_erased(journal.db, BELIEFS)
    return [item for item in items if facts_query.item_state(journal.db, item).is_wholly_erased]


def _with_outdated_stand_ins(journal: Journal) -> list[ItemId]:
    return [item for item in log.with_stand_ins(journal.db) if erase.outdated_stand_ins(journal, item)]
