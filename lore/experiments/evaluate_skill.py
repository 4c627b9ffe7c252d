"""`lore skills evaluate`: running a pending skill and the current one against a frozen suite."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.secrets.scrub import scrub
from lore.base.text import excerpt, short_id
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import require_one
from lore.core.gate import Action
from lore.core.model.ops import Value
from lore.errors import AgentFailed, InvalidSuite, MatchNotFound, Stale
from lore.experiments import run_case, suite_file
from lore.experiments.suite_file import Case, Suite
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.llm import agent_clis
from lore.llm.questions import ProviderFailure
from lore.review import review_queue
from lore.review.review_queue import QueueItem
from lore.skills import experiment_reports
from lore.skills.experiment_reports import Comparison, ExperimentReport, Trial

_CLIENT_TIMEOUT = 60  # seconds


class Experiment(NamedTuple):
    """What will be run, as the person is shown it first."""

    proposal: QueueItem
    suite: Suite
    runner: str
    command: run_case.Runner


def plan(ctx: Context, proposal: str, suite: Path, runner: str | None) -> Experiment:
    """Find the proposal, freeze the suite and choose the runner. `proposal` is an id, or its skill's name."""
    gate.require(ctx.actor, Action.RUN, "start an experiment")
    queue_item = _find_proposal(ctx, proposal.strip().lower())
    frozen = suite_file.freeze(suite)
    if runner is None:
        runner = frozen.config.runner
    runner = runner.strip()
    if not runner:
        raise InvalidSuite(f"{frozen.path} names no runner.", hint="Add --runner with claude, codex or a command.")
    if runner not in agent_clis.BY_NAME:
        return Experiment(queue_item, frozen, runner, runner)
    for case in frozen.config.case:
        if not case.prompt.strip():
            raise InvalidSuite(f"The case '{case.name}' has no prompt.", hint=f"Write the task that {runner} is to do.")
    try:
        client = agent_clis.BY_NAME[runner](frozen.config.model, ctx.env, _CLIENT_TIMEOUT)
        return Experiment(queue_item, frozen, runner, client.task_command())
    except ProviderFailure as failure:
        raise AgentFailed(failure.message, hint="Install it, or choose another runner with --runner.") from None


def run(ctx: Context, experiment: Experiment, progress: Callable[[str], None]) -> ExperimentReport:
    """Run each case with both texts, and save the report.

    The texts are those that were planned, and shown. If one changes meanwhile, the report is stale at once.
    """
    gate.require(ctx.actor, Action.RUN, "start an experiment")
    entry = experiment.proposal.entry
    suite = experiment.suite
    forgotten = ForgottenFilter(ctx.root)

    def run_trial(case: Case, side: str, value: Value | None) -> Trial:
        if value:
            progress(f"Running '{case.name}' with the {side} text.")
        else:
            progress(f"Running '{case.name}' without the skill.")
        # Codex would take `$name` for the installed text.
        case = replace(case, prompt=case.prompt.replace(f"${entry.skill}", entry.skill))
        body = value.body if value else ""
        trial = run_case.run(suite, case, experiment.command, body, ctx.env)
        return replace(trial, output=forgotten.without_secrets(trial.output))

    comparisons = []
    for case in suite.config.case:
        with_current = run_trial(case, "current", entry.was)
        with_pending = run_trial(case, "pending", entry.value)
        comparisons.append(Comparison(case.name, case.held_out, with_current, with_pending))
    pending_version = experiment_reports.version_of(entry.value)
    report = ExperimentReport(
        skill=entry.skill,
        current=experiment_reports.version_of(entry.was),
        pending=pending_version,
        suite=suite.digest,
        runner=forgotten.without_secrets(scrub(experiment.runner)),
        at=ctx.clock(),
        cases=comparisons,
        seen_before=_count_other_texts_tried(ctx, suite, entry.skill, pending_version),
    )
    experiment_reports.folder(ctx.root).add(report)
    return report


def _count_other_texts_tried(ctx: Context, suite: Suite, skill: str, pending_version: str) -> int:
    """Count the other texts of this skill that the suite's held-out cases have met."""
    if not any(case.held_out for case in suite.config.case):
        return 0
    suite_digest = suite.digest
    reports = experiment_reports.folder(ctx.root).read_all().values()
    tried = {report.pending for report in reports if report.skill == skill and report.suite == suite_digest}
    return len(tried - {pending_version})


def _find_proposal(ctx: Context, name: str) -> QueueItem:
    queue = review_queue.pending_with_skill_edits(ctx)
    proposals = [item for item in queue if item.entry.is_skill and item.entry.source == "proposal"]
    hint = "`lore pending --all` lists what waits, and `lore skills propose FILE` stages a text."
    if not name:
        raise MatchNotFound("The proposal's id is empty.", hint=hint)
    matches = [item for item in proposals if item.entry.skill == name and item.entry.reason != "stale"]
    if not matches:
        matches = [item for item in proposals if item.entry.id.startswith(name)]
    proposal = require_one(
        matches,
        f"proposal for a skill has the id or name '{excerpt(name)}'",
        lambda item: (item.entry.id, f"{item.entry.action} {item.entry.skill}"),
        hint=hint,
    )
    if proposal.entry.reason == "stale":
        message = f"Proposal {short_id(proposal.entry.id)} is out of date: the skill has changed since."
        raise Stale(message, hint="Propose its text again, to set it against the present one.")
    return proposal
