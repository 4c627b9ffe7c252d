"""Taking in what a review found."""

from lore.base.language import compare_statements
from lore.base.text import fold, short
from lore.core.store import beliefs_query, facts_apply
from lore.core.write import write_beliefs
from lore.core.write.changes import Change
from lore.learning import propose_facts
from lore.learning.by_model.check_beliefs import Row
from lore.learning.conversation_part import Finding
from lore.learning.dream import merge_and_supersede
from lore.learning.run_log import Ledger

_MAX_WAITING_ROWS = 10


def keep(ledger: Ledger, scope: str, finding: Finding, *, heeds_dates: bool) -> None:
    claim = finding.claim
    if why := _echo(ledger, scope, finding):
        ledger.note("dropped", claim.text, why)
        return
    held = write_beliefs.hold(ledger.journal, scope, claim, finding.evidence, ledger.by)
    if held.is_new:
        ledger.note("kept", claim.text, "", held.belief.key)
    else:
        why = f"It is known, and {held.belief.status}." if held.belief.status != "active" else "It is known."
        ledger.note("reinforced" if held.evidence else "dropped", claim.text, why, held.belief.key)
    _, changed = beliefs_query.next_unsettled(ledger.db, held.belief.key)
    if changed:
        merge_and_supersede.settle(ledger, changed, heeds_dates=heeds_dates)


def keep_again(ledger: Ledger, scope: str, finding: Finding, *, heeds_dates: bool) -> None:
    """Keep what a model found in a whole conversation, unless the same words have given a card."""
    for cite in finding.evidence:
        for known in beliefs_query.citing(ledger.db, cite.session, cite.entry):
            is_alike = (
                compare_statements.overlap(
                    compare_statements.read(known.text).words, compare_statements.read(cite.quote).words
                )
                >= 0.5
            )
            if known.stated and is_alike and known.text != finding.claim.text:
                ledger.note("dropped", finding.claim.text, f"{short(known.key)} came from the same words.")
                return
    keep(ledger, scope, finding, heeds_dates=heeds_dates)


def _echo(ledger: Ledger, scope: str, finding: Finding) -> str:
    """An agent repeats the memory that it was given. That is no evidence for it, or for anything like it."""
    trust, claim = finding.evidence[0].trust, finding.claim.text
    if trust == "user":
        return ""
    known = [(each.item.key, each.text) for each in ledger.facts(scope)]
    if trust == "agent":
        known += [
            (each.key, each.text)
            for each in merge_and_supersede.neighbours(ledger, claim, [*ledger.space(scope).scopes, "user"])
        ]
    for key, text in known:
        said = [claim, *(each.quote for each in finding.evidence)] if trust == "agent" else [claim]
        if any(
            compare_statements.resembles(text, each) or (len(text) > 15 and fold(text) in fold(each)) for each in said
        ):
            return f"It only repeats {short(key)}."
    return ""


def propose_row(ledger: Ledger, scope: str, row: Row) -> None:
    space, path = ledger.space(scope, "filemap"), row.draft.path or ""
    waiting = [body.value.path for _, body in facts_apply.open_proposals(ledger.db, space, ledger.now) if body.value]
    rejected = [
        body.value.path for _, body, _ in facts_apply.rejected(ledger.db, space, propose_facts.REJECTIONS) if body.value
    ]
    text = row.draft.over(None).statement
    if facts_apply.named(ledger.db, space, path) or path in waiting or path in rejected:
        ledger.note("dropped", text, "That file is in the map, waits, or was rejected.")
    elif len(waiting) >= _MAX_WAITING_ROWS:
        ledger.note("dropped", text, "Too many rows await review.")
    else:
        result = ledger.writer.stage(Change(space, row.draft, evidence=row.evidence.quote), ledger.by)
        ledger.note("proposed" if result.status == "staged" else "dropped", text, "", result.id)
