"""Proposes a guard for a fact that had to be said again. A model writes it (docs/guard-reference.md)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lore.base.clocks import DAY
from lore.base.model_names import ModelName
from lore.base.text import excerpt, pluralize
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.facts import scrub_and_cut
from lore.core.model.guards import describe
from lore.core.model.ops import MAX_FACT_CHARS, Guard
from lore.core.store import facts_query, guard_questions, learning_progress
from lore.core.store.learning_progress import LoggedRun, RunNote
from lore.core.write.changes import Change
from lore.errors import BudgetSpent
from lore.history.what_models_may_see import DailyCallBudget, ModelRole
from lore.learning.by_model import guards_prompt, offered_guards
from lore.learning.by_model.guards_prompt import RepeatedFact
from lore.learning.fact_record import FactRecord, FactRecords, Saying
from lore.learning.learning_run import LearningRun
from lore.llm.questions import OUTAGES, ProviderFailure

PROPOSER = Actor("job", "report")
_WAIT_AFTER_OUTAGE = DAY // 4


def ask_and_propose(ctx: Context, role: ModelRole, job: str) -> list[LoggedRun]:
    """Ask about each fact that has a new repeat, and return the runs that were logged. The caller has the lock."""
    if not role.models or not _may_ask_now(ctx):
        return []
    runs = []
    for models, repeated in _requests(ctx, role):
        try:
            answer, model = role.model_chain(models).ask(guards_prompt.question(repeated), guards_prompt.GuardsAnswer)
        except BudgetSpent:
            break
        except ProviderFailure as failure:
            runs.append(_note_failure(ctx, repeated, failure, job))
            break
        runs += _keep_answer(ctx, repeated, answer, model, job)
    return runs


def _may_ask_now(ctx: Context) -> bool:
    """Return whether to ask. The worker keeps half of the day's requests for prompts, and waits out an outage."""
    if ctx.actor.via != "worker":
        return True
    is_waiting = abs(ctx.clock() - guard_questions.last_outage(ctx.store.db())) < _WAIT_AFTER_OUTAGE
    return not is_waiting and not DailyCallBudget(ctx).is_half_spent


def _requests(ctx: Context, role: ModelRole) -> Iterator[tuple[list[ModelName], list[RepeatedFact]]]:
    """Yield the facts to ask about, in groups that the same models may see."""
    asked_until = guard_questions.asked_until(ctx.store.db())
    groups: defaultdict[tuple[ModelName, ...], list[RepeatedFact]] = defaultdict(list)
    for record in _without_a_guard(ctx):
        asked_at = max(asked_until.get(key, 0) for key in record.lineage.keys)
        new_repeats = [saying for saying in record.unguarded_repeats if saying.cite.at > asked_at]
        allowed = (_models_that_may_see(role, record, saying) for saying in new_repeats)
        models = next(filter(None, allowed), ())
        if models:
            shown = [saying for saying in new_repeats if set(models) <= set(_models_that_may_see(role, record, saying))]
            groups[models].append((record, shown))
    for models, repeated in groups.items():
        for start in range(0, len(repeated), guards_prompt.MAX_FACTS):
            yield list(models), repeated[start : start + guards_prompt.MAX_FACTS]


def _without_a_guard(ctx: Context) -> Iterator[FactRecord]:
    """Yield the records of the facts that were said again, in every project, and may be offered a guard."""
    records = FactRecords(ctx)
    for item in guard_questions.said_again_without_guards(ctx.store.db()):
        fact = facts_query.get(ctx.store.db(), item)
        if not fact or fact.value.is_expired(ctx.clock()) or records.has_guard_proposal(fact):
            continue
        record = records.of_fact(fact, belief_scopes=[])
        if not record.was_guard_rejected:
            yield record


def _models_that_may_see(role: ModelRole, record: FactRecord, saying: Saying) -> tuple[ModelName, ...]:
    scopes = {record.fact.item.scope, saying.scope}
    sources = [saying.conversation]
    return tuple(model for model in role.models if all(role.may_see(model, scope, sources) for scope in scopes))


def _record_asked(ctx: Context, repeated: Sequence[RepeatedFact]) -> None:
    latest = {record.fact.item.key: sayings[0].cite.at for record, sayings in repeated}
    guard_questions.record_asked(ctx.store.db(), latest)


def _note_failure(ctx: Context, repeated: Sequence[RepeatedFact], failure: ProviderFailure, job: str) -> LoggedRun:
    """Log a failure. A question that was at fault is not paid for twice."""
    with ctx.store.journal().transaction():
        if failure.kind in OUTAGES:
            guard_questions.record_outage(ctx.store.db(), ctx.clock())
            next_step = "Guards are asked for again later."
        else:
            _record_asked(ctx, repeated)
            next_step = "A guard is asked for when you next say the fact."
        logged = LoggedRun(ctx.clock(), job, "", "", "", [RunNote("failed", failure.message, next_step)])
        learning_progress.log_run(ctx.store.db(), logged)
    return logged


def _keep_answer(
    ctx: Context, repeated: Sequence[RepeatedFact], answer: guards_prompt.GuardsAnswer, model: str, job: str
) -> list[LoggedRun]:
    """Propose the guards that pass. Each is logged under its conversation, so that it is forgotten with that."""
    offers = {rule.n: rule.guards for rule in answer.rules}
    runs = []
    with ctx.store.journal().transaction():
        for number, (record, sayings) in enumerate(repeated, 1):
            engine, session = sayings[0].conversation
            run = LearningRun(ctx.store.writer(), PROPOSER._replace(engine=engine, session=session), ctx.settings.caps)
            material = " ".join([record.fact.text, *(saying.cite.quote for saying in sayings)])
            guards, dropped = offered_guards.checked_guards(offers.get(number, []), material)
            for what, why in dropped:
                run.note("dropped", scrub_and_cut(what), scrub_and_cut(why), record.fact.item.key)
            declined = record.declined_guards
            _propose(ctx, run, record, sayings[0], tuple(guard for guard in guards if guard not in declined))
            runs.append(LoggedRun(run.now, job, engine, session, model, run.notes))
            learning_progress.log_run(run.db, runs[-1])
        _record_asked(ctx, repeated)
    return runs


def _propose(ctx: Context, run: LearningRun, record: FactRecord, latest: Saying, guards: tuple[Guard, ...]) -> None:
    fact = record.fact
    if facts_query.get(run.db, fact.item) != fact:
        run.note("dropped", f"a guard for: {fact.text}", "The fact changed while the model was asked.", fact.item.key)
        return
    if not guards:
        run.note("dropped", f"a guard for: {fact.text}", "The model gave no new one that holds.", fact.item.key)
        return
    why = f"You had to say it again in {pluralize(record.said_since, 'conversation')}."
    # A quote stays in its own scope, which may be a project that does not sync.
    quote = excerpt(latest.cite.quote, MAX_FACT_CHARS) if latest.scope == fact.item.scope else ""
    group = ctx.scopes.group_holding(fact.item.cls, fact.item.scope)
    change = Change(group, replace(fact.value, guards=guards), fact, why=why, evidence=quote)
    result = run.writer.stage(change, run.by)
    if result.status == "staged":
        effects = "; ".join(describe(guard, fact.value.paths) for guard in guards)
        run.note("proposed", f"a guard for: {fact.text}", f"{why} It {effects}.", result.id)
