"""`lore memory report`: the record of each fact in force, as JSON and as a table."""

from collections.abc import Iterator

from msgspec import Struct

from lore.base.text import short_id
from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.scope import AGENT, Scope
from lore.guards import stop_record
from lore.learning.fact_record import FactRecord, FactRecords
from lore.memory import edit_facts

LEGEND = (
    "Before and since count the conversations in which you said it, before and after you approved it.",
    "Stopped and allowed count its guards' refusals and your overrides, on this machine only.",
    "These are counts, not proof of cause.",
)


class FactRecordJson(Struct, kw_only=True):
    """A fact's record. `said_before` and `said_since` count conversations, before and after its approval.

    `stopped` and `allowed` count its guards' refusals and your overrides on this machine. `advice` is a next step.
    """

    id: str
    text: str
    said_before: int
    said_since: int
    stopped: int
    allowed: int
    guarded: bool
    advice: str | None


class FactReportJson(Struct, kw_only=True):
    """The records of the facts in force."""

    facts: list[FactRecordJson]


def report(ctx: Context) -> FactReportJson:
    """Return the record of each fact in force here. Those that had to be said again most often come first."""
    records = FactRecords(ctx)
    belief_scopes = ctx.scopes.belief_scopes()
    shapes = []
    for listing in edit_facts.in_force(ctx):
        if listing.space.cls in op_classes.MEMORY_CLASSES:
            shapes += [_record_json(records, records.of_fact(fact, belief_scopes)) for fact in listing.facts]
    shapes.sort(key=lambda shape: (shape.said_since, shape.stopped, shape.said_before), reverse=True)
    return FactReportJson(facts=shapes)


def _record_json(records: FactRecords, record: FactRecord) -> FactRecordJson:
    return FactRecordJson(
        id=short_id(record.fact.item.key),
        text=record.fact.text,
        said_before=record.said_before,
        said_since=record.said_since,
        stopped=record.count_events(stop_record.STOPPED),
        allowed=record.count_events(stop_record.ALLOWED),
        guarded=bool(record.fact.value.guards),
        advice=_advice(records, record),
    )


def _advice(records: FactRecords, record: FactRecord) -> str | None:
    fact = record.fact
    if not record.unguarded_repeats or record.was_guard_rejected or Scope(fact.item.scope).kind == AGENT:
        return None
    if records.has_guard_proposal(fact):
        return "You had to say it again. A guard for it waits in `lore pending`."
    command = f"lore guard add {short_id(fact.item.key)} --deny-command 'COMMAND'"
    return f"You had to say it again. To enforce it: `{command}`, or --deny-edit, --deny-text or --require."


def report_lines(shape: FactReportJson) -> Iterator[str]:
    """Yield the report as a table. A fact that never had a guard act shows dashes for the guards' counts."""
    if not shape.facts:
        yield "There are no facts here yet. Add one with `lore memory add`."
        return
    yield _row("id", "before", "since", "stopped", "allowed", "fact")
    for fact in shape.facts:
        guard_counts = ["-", "-"]
        if fact.guarded or fact.stopped or fact.allowed:
            guard_counts = [f"{fact.stopped:,}", f"{fact.allowed:,}"]
        yield _row(fact.id, f"{fact.said_before:,}", f"{fact.said_since:,}", *guard_counts, fact.text)
        if fact.advice:
            yield _row("", "", "", "", "", fact.advice)
    yield ""
    yield from LEGEND


def _row(*cells: str) -> str:
    return "{:<8}  {:>6}  {:>5}  {:>7}  {:>7}  {}".format(*cells)
