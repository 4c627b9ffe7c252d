"""Adding guards to a fact, taking them away, and listing the facts that have any."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from lore.core.context import Context
from lore.core.find_by_name import FactSelector, find_fact
from lore.core.model import op_classes
from lore.core.model.facts import FactDraft, StoredFact
from lore.core.model.ops import Guard, Value
from lore.core.store import facts_query
from lore.core.write.changes import Change, WriteResult
from lore.errors import InvalidValue, MatchNotFound
from lore.memory import edit_facts


def add(
    ctx: Context, fact_id: str, guards: Sequence[Guard], *, paths: Sequence[str] | None = None, why: str = ""
) -> WriteResult:
    """Give a fact more guards and, with `paths`, other globs. For a caller who may not, it is a proposal."""

    def with_guards(value: Value) -> FactDraft:
        return FactDraft(value.text, paths=paths, guards=[*value.guards, *guards])

    return _change(ctx, fact_id, with_guards, why)


def remove(ctx: Context, fact_id: str, guards: Sequence[Guard] = (), *, why: str = "") -> WriteResult:
    """Take these guards from a fact, or all that it has. The fact stays."""

    def without_guards(value: Value) -> FactDraft:
        if not set(guards) <= set(value.guards):
            raise MatchNotFound("That fact has no such guard.", hint="`lore guard list` shows its guards.")
        kept = [guard for guard in value.guards if guards and guard not in guards]
        return FactDraft(value.text, guards=kept)

    return _change(ctx, fact_id, without_guards, why)


def _change(ctx: Context, fact_id: str, make_draft: Callable[[Value], FactDraft], why: str) -> WriteResult:
    def plan() -> list[Change]:
        group, fact = find_fact(ctx, FactSelector(id=fact_id))
        if fact.item.cls not in op_classes.MEMORY_CLASSES:
            raise InvalidValue("A row of the file map has no guards.", hint="`lore memory show` lists the facts.")
        draft = replace(make_draft(fact.value), expires=fact.value.expires)  # an expired fact is not renewed
        return edit_facts.plan_change(ctx, Change(group, draft, fact, why=why))

    return ctx.store.writer().submit(plan, ctx.actor)[-1]


def guarded_facts(ctx: Context) -> list[StoredFact]:
    """Return the facts in force here that have guards. Two with one text both act, so both are listed."""
    facts = []
    for listing in edit_facts.in_force(ctx):
        guarded_texts = [fact.value for fact in listing.facts if fact.value.guards]
        for value in guarded_texts:
            facts += facts_query.with_same_text(ctx.store.db(), listing.space, value)
    return [fact for fact in facts if fact.value.guards and not fact.value.is_expired(ctx.clock())]
