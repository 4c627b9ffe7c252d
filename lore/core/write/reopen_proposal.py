"""Taking back a rejection (protocol/README.md, "State"). Each function runs inside a transaction."""

from lore.core.caps_and_overflow import CapGroup
from lore.core.gate import Actor
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.model.ops import Op, Propose, Reject
from lore.core.store import facts_query
from lore.core.write import write_beliefs
from lore.core.write.journal import Journal
from lore.core.write.writer import origin_of


def reopen(journal: Journal, group: CapGroup, proposal: Op, by: Actor) -> Op:
    """Write a rejected proposal again, in the place of every rejection of its text, and return the new op."""
    body = proposal.body
    assert isinstance(body, Propose)
    own_rejections = []
    for rejection in facts_query.rejections_with_mark(journal.db, group, change_mark(body.value, body.was)):
        if rejection.item == proposal.item:
            own_rejections.append(rejection.id)
        else:
            journal.write(rejection.item, Reject(origin=origin_of(by)), [rejection.id])
    write_beliefs.undo_rejection(journal, body, by)
    return journal.write(proposal.item, body, [*own_rejections, proposal.id])
