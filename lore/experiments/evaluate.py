"""Running a pending skill and the current one against a frozen suite."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.secrets.scrub import scrub
from lore.base.text import excerpt, short
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import only
from lore.core.gate import Act
from lore.core.model.ops import Value
from lore.errors import AgentFailed, InvalidSuite, MatchNotFound, Stale
from lore.experiments import case as trials
from lore.experiments import suite as suites
from lore.experiments.suite import Case, Suite
from lore.history.indexing.forgotten import Forgotten
from lore.llm import agent_clis
from lore.llm.questions import Failure
from lore.review import queue
from lore.review.queue import Waiting
from lore.skills import experiment_reports
from lore.skills.experiment_reports import Comparison, Report, Trial

_PATIENCE = 60


class Experiment(NamedTuple):
    waiting: Waiting
    suite: Suite
    runner: str
    command: trials.Runner


def plan(ctx: Context, proposal: str, suite: Path, runner: str | None) -> Experiment:
    """`proposal` is an id, or the name of a skill that has one."""
    gate.require(ctx.actor, Act.RUN, "start an experiment")
    waiting, frozen = _waiting(ctx, proposal.strip().lower()), suites.freeze(suite)
    if not (runner := (frozen.plan.runner if runner is None else runner).strip()):
        raise InvalidSuite(f"{frozen.path} names no runner.", hint="Add --runner with claude, codex or a command.")
    if runner not in agent_clis.BY_NAME:
        return Experiment(waiting, frozen, runner, runner)
    if silent := [each.name for each in frozen.plan.case if not each.prompt.strip()]:
        raise InvalidSuite(f"The case '{silent[0]}' has no prompt.", hint=f"Write the task that {runner} is to do.")
    try:
        client = agent_clis.BY_NAME[runner](frozen.plan.model, ctx.env, _PATIENCE)
        return Experiment(waiting, frozen, runner, client.at_work())
    except Failure as failure:
        raise AgentFailed(failure.message, hint="Install it, or choose another runner with --runner.") from None


def run(ctx: Context, experiment: Experiment, progress: Callable[[str], None]) -> Report:
    """The texts are those that were planned, and shown. If one changes meanwhile, the report is stale at once."""
    gate.require(ctx.actor, Act.RUN, "start an experiment")
    entry, suite, forgotten = experiment.waiting.entry, experiment.suite, Forgotten(ctx.root)

    def trial(case: Case, side: str, value: Value | None) -> Trial:
        progress(f"Running '{case.name}' {f'with the {side} text' if value else 'without the skill'}.")
        # Codex would take `$name` for the installed text.
        case = replace(case, prompt=case.prompt.replace(f"${entry.skill}", entry.skill))
        done = trials.run(suite, case, experiment.command, value.body if value else "", ctx.env)
        return replace(done, output=forgotten.without_secrets(done.output))

    cases = [
        Comparison(each.name, each.held_out, trial(each, "current", entry.was), trial(each, "pending", entry.value))
        for each in suite.plan.case
    ]
    cabinet, (current, pending) = (
        experiment_reports.cabinet(ctx.root),
        map(experiment_reports.version_of, (entry.was, entry.value)),
    )
    tried = {
        each.pending for each in cabinet.every().values() if (each.skill, each.suite) == (entry.skill, suite.digest)
    }
    seen_before = len(tried - {pending}) if any(each.held_out for each in cases) else 0
    runner = forgotten.without_secrets(scrub(experiment.runner))
    cabinet.add(report := Report(entry.skill, current, pending, suite.digest, runner, ctx.clock(), cases, seen_before))
    return report


def _waiting(ctx: Context, name: str) -> Waiting:
    every = [each for each in queue.afresh(ctx) if each.entry.skill and each.entry.source == "proposal"]
    hint = "`lore pending --all` lists what waits, and `lore skills propose FILE` stages a text."
    if not name:
        raise MatchNotFound("The proposal's id is empty.", hint=hint)
    by_name = [each for each in every if each.entry.skill == name and each.entry.reason != "stale"]
    found = only(
        by_name or [each for each in every if each.entry.id.startswith(name)],
        f"proposal for a skill has the id or name '{excerpt(name)}'",
        lambda each: (each.entry.id, f"{each.entry.action} {each.entry.skill}"),
        hint=hint,
    )
    if found.entry.reason == "stale":
        message = f"Proposal {short(found.entry.id)} is out of date: the skill has changed since."
        raise Stale(message, hint="Propose its text again, to set it against the present one.")
    return found
