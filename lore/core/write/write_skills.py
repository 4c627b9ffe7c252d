"""The write path for what is particular to skills. Each function runs inside a transaction."""

from msgspec.structs import replace

from lore.base.text import digest
from lore.core.gate import Actor
from lore.core.model.facts import Fact, safe
from lore.core.model.merge import mark
from lore.core.model.ops import SKILLS, Item, Op, Reject, Use, Value
from lore.core.scopes_and_caps import Space
from lore.core.store import facts_apply, skills_apply
from lore.core.write import resolve_change
from lore.core.write.changes import Change, Result
from lore.core.write.journal import Journal
from lore.core.write.writer import Writer, origin


def space(scope: str) -> Space:
    return Space("skills", SKILLS, [scope], None)


def change(journal: Journal, name: str, value: Value | None, scope: str, why: str = "", evidence: str = "") -> Change:
    """To the skill of that name, in whichever scope it is. Only a new one goes to `scope`."""
    target: Fact | None = next(iter(facts_apply.skills(journal.db, name)), None)
    return Change(space(target.item.scope if target else scope), value, target, why=why, evidence=evidence)


def propose(writer: Writer, proposed: Change, by: Actor, *, again: bool) -> Result:
    """Staged whoever asks, so that nothing is installed unseen. With `again`, even if it was rejected before."""
    if again:
        edit = resolve_change.resolve(writer.journal, proposed)
        live = facts_apply.of(writer.db, edit.item).live
        if marked := [
            op.id for op in live if isinstance(op.body, Reject) and op.body.mark == mark(edit.value, edit.was)
        ]:
            writer.journal.write(edit.item, Reject(origin=origin(by)), marked)
    return writer.stage(proposed, by)


def withdraw(journal: Journal, proposal: Op, by: Actor) -> None:
    journal.write(proposal.item, Reject(origin=origin(by)), [proposal.id])


def record(journal: Journal, scope: str, use: Use, by: Actor) -> bool:
    """False if it is known. A conversation has one say about a version, and a later look at it replaces an earlier."""
    use = replace(use, evidence=safe(use.evidence, "A note"), origin=origin(by))
    occasion = f"{by.engine} {by.session}" if by.session else journal.random_id()
    item = Item(SKILLS, scope, digest("use", use.skill, use.version, by.role, occasion))
    now, known = facts_apply.of(journal.db, item), dict(skills_apply.uses(journal.db, use.skill)).get(item)
    if now.erased or (known and (not use.verdict or use == known or use.at < known.at)):
        return False
    journal.write(item, use, [op.id for op in now.live])
    return True
