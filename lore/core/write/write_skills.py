"""The write path for what is particular to skills. Each function runs inside a transaction."""

from msgspec.structs import replace

from lore.base.text import digest
from lore.core.caps_and_overflow import CapGroup
from lore.core.gate import Actor
from lore.core.model.facts import clean_and_scrub
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.model.op_classes import SKILLS
from lore.core.model.ops import ItemId, Op, Reject, Use, Value
from lore.core.store import facts_query, skills_query
from lore.core.write import resolve_change
from lore.core.write.changes import Change, WriteResult
from lore.core.write.journal import Journal
from lore.core.write.writer import Writer, origin_of


def cap_group(scope: str) -> CapGroup:
    return CapGroup("skills", SKILLS, [scope], None)


def plan_change(
    journal: Journal, name: str, value: Value | None, scope: str, why: str = "", evidence: str = ""
) -> Change:
    """Return a change to the skill of that name, in whichever scope it is. Only a new one goes to `scope`."""
    target = next(iter(facts_query.skills(journal.db, name)), None)
    if target:
        scope = target.item.scope
    return Change(cap_group(scope), value, target, why=why, evidence=evidence)


def propose(writer: Writer, proposed: Change, by: Actor, *, again: bool) -> WriteResult:
    """Stage a change whoever asks, so that nothing is installed unseen.

    With `again`, it is staged even if it was rejected before.
    """
    if again:
        edit = resolve_change.resolve(writer.journal, proposed)
        live = facts_query.item_state(writer.db, edit.item).live
        mark = change_mark(edit.value, edit.was)
        rejections = [op.id for op in live if isinstance(op.body, Reject) and op.body.mark == mark]
        if rejections:
            writer.journal.write(edit.item, Reject(origin=origin_of(by)), rejections)
    return writer.stage(proposed, by)


def withdraw(journal: Journal, proposal: Op, by: Actor) -> None:
    """Take a proposal out of the queue, and hold nothing against its text."""
    journal.write(proposal.item, Reject(origin=origin_of(by)), [proposal.id])


def record_use(journal: Journal, scope: str, use: Use, by: Actor) -> bool:
    """Record a use of a skill, and return False if it adds nothing to what is known.

    A conversation has one say about a version, and a later look at it replaces an earlier.
    """
    use = replace(use, evidence=clean_and_scrub(use.evidence, "A note"), origin=origin_of(by))
    occasion = f"{by.engine} {by.session}" if by.session else journal.random_id()
    item = ItemId(SKILLS, scope, digest("use", use.skill, use.version, by.role, occasion))
    state = facts_query.item_state(journal.db, item)
    known = dict(skills_query.uses(journal.db, use.skill)).get(item)
    if state.is_erased:
        return False
    if known and (not use.verdict or use == known or use.at < known.at):
        return False
    journal.write(item, use, [op.id for op in state.live])
    return True
