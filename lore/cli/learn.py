"""lore review, backfill, dream and audit"""

from collections.abc import Sequence
from typing import Any

import click

from lore.base.text import pluralize, short_id
from lore.cli import output
from lore.cli.options import combine_options, prints_output
from lore.cli.run_command import CommandOutput
from lore.cli.search import filter_options, limit_option
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.store.learning_progress import RunNote
from lore.errors import LoreError
from lore.history.search import find_conversation
from lore.history.search.hit_shapes import conversation_json
from lore.history.search.render_hits import local_time
from lore.history.search.search_index import SearchFilters
from lore.learning import learning_status, render_runs, review_now, run_shapes
from lore.learning.dream import audit_facts, audit_lines, run_dream

_review_options = combine_options(
    click.option("--dry-run", is_flag=True, help="Show the text that a model would get, and do nothing."),
    click.option("--no-model", is_flag=True, help="Ask no model; use only lore's built-in rules."),
    click.option("--force", is_flag=True, help="Also what was reviewed before. Evidence still counts once."),
)
_NOTHING_LEFT = "Nothing is left to review."


def _with_error(partial: CommandOutput, error: LoreError | None) -> CommandOutput:
    """Add the error that ended a run, if one did, to what the run had done by then."""
    if not error:
        return partial
    failed = partial.with_keys(error={"code": error.code, "message": error.message, "hint": error.hint})
    return failed._replace(remarks=[*partial.remarks, f"error ({error.code}): {error}"], failed=True)


def _count(notes: Sequence[RunNote], verdict: str) -> int:
    return sum(note.verdict == verdict for note in notes)


def _preview(ctx: Context, threads: list[Thread], options: review_now.ReviewOptions) -> CommandOutput:
    shapes = []
    lines: list[str] = []
    for preview in review_now.preview(ctx, threads, options):
        shapes.append(run_shapes.preview_json(preview))
        lines += render_runs.preview_lines(preview)
    remark = "Nothing was sent, and nothing was kept."
    return CommandOutput({"dry_run": True, "conversations": shapes}, lines or [_NOTHING_LEFT], [remark])


def _review(ctx: Context, threads: list[Thread], options: review_now.ReviewOptions, *, dry_run: bool) -> CommandOutput:
    if dry_run:
        return _preview(ctx, threads, options)
    report = review_now.review(ctx, threads, options, output.progress_printer(), output.print_remark)
    remarks = list(report.remarks)
    if options.with_model:
        advice = learning_status.missing_model_advice(ctx)
        if advice:
            remarks.append(advice)
    notes = [note for run in report.runs for note in run.notes]
    shape = run_shapes.ReviewJson(
        reviewed=report.conversations,
        beliefs=_count(notes, "kept"),
        proposals=_count(notes, "proposed"),
        queued=report.queued,
        runs=[run_shapes.run_json(run) for run in report.runs],
    )
    if report.conversations:
        closing = _review_summary(shape)
    elif threads:
        closing = _NOTHING_LEFT
    else:
        closing = "There is no such conversation here. See `lore index status`."
    return _with_error(CommandOutput(shape, [*render_runs.note_lines(notes), closing], remarks), report.error)


def _review_summary(counts: run_shapes.ReviewJson) -> str:
    summary = f"Reviewed {pluralize(counts.reviewed, 'conversation')}: "
    summary += f"{pluralize(counts.beliefs, 'new belief')}, {pluralize(counts.proposals, 'proposal')}."
    if counts.proposals:
        summary += " See `lore pending`."
    if counts.queued:
        summary += f" Queued for a model: {counts.queued:,}."
    return summary


@click.command()
@click.argument("session", required=False)
@_review_options
@click.option("--log", is_flag=True, help="Show what earlier runs kept and dropped, and why.")
@limit_option(20)
@prints_output
def review(
    ctx: Context, session: str | None, log: bool, limit: int, dry_run: bool, no_model: bool, force: bool
) -> CommandOutput:
    """Have lore learn from the latest conversations now.

    lore reads this project's recent conversations, keeps beliefs and proposes facts. That also happens by itself, so
    use this only if you do not want to wait. For older conversations, use `lore backfill`. To go through the proposals
    yourself, use `lore approve`.

    SESSION names one conversation, in any project, which a model then reads whole. Each part is reviewed once.

    \b
    Examples:
      lore review
      lore review --dry-run   # show what a model would be sent
    """
    if log:
        runs = review_now.logged_runs(ctx, session or "", limit)
        lines = [line for run in runs for line in render_runs.run_lines(run)]
        shapes = [run_shapes.run_json(run) for run in runs]
        return CommandOutput({"runs": shapes}, lines or ["No run has found anything yet."])
    threads = review_now.recent_threads(ctx, session, output.progress_printer())
    options = review_now.ReviewOptions(
        again=force, with_model=not no_model, whole=session is not None, heeds_dates=False
    )
    return _review(ctx, threads, options, dry_run=dry_run)


@click.command()
@filter_options
@click.option("--list", "only_list", is_flag=True, help="Only list the conversations that are left.")
@_review_options
@prints_output
def backfill(ctx: Context, only_list: bool, dry_run: bool, no_model: bool, force: bool, **given: Any) -> CommandOutput:
    """Have lore learn from all past conversations.

    Use it once, for the history that this project had before lore. For only the latest conversations, use
    `lore review`. The facts that it proposes wait in `lore pending`.

    What today's budget of model calls does not cover is queued, and reviewed on later days.

    \b
    Examples:
      lore backfill
      lore backfill --all --since 90d
    """
    threads = review_now.past_threads(ctx, SearchFilters(**given), output.progress_printer())
    if not only_list:
        options = review_now.ReviewOptions(again=force, with_model=not no_model)
        return _review(ctx, threads, options, dry_run=dry_run)
    unreviewed = review_now.unreviewed_threads(ctx, threads, with_model=not no_model)
    oldest_first = sorted(find_conversation.main_threads(unreviewed), key=lambda thread: thread.last_at)
    shapes = []
    lines = []
    for thread in oldest_first:
        shapes.append(conversation_json(thread))
        lines.append(f"{local_time(thread.last_at)}  {thread.engine}  {thread.session}  {thread.project}")
    return CommandOutput({"conversations": shapes}, lines or [_NOTHING_LEFT])


@click.command()
@click.option("--dry-run", is_flag=True, help="Show what it would do, and do nothing.")
@prints_output
def dream(ctx: Context, dry_run: bool) -> CommandOutput:
    """Tidy the beliefs, and propose the best as facts.

    It merges, corrects and ages the beliefs that lore has. That happens once a day by itself, so use this only if you
    do not want to wait. To learn new beliefs from conversations, use `lore review`.
    """
    report = run_dream.preview(ctx) if dry_run else run_dream.dream(ctx)
    closing = f"Looked at {pluralize(report.settled, 'changed belief')}"
    if not report.complete:
        closing += ", and there are more"
    closing += "."
    if report.pairs:
        verb = "would be" if dry_run else "was"
        closing += f" A model {verb} asked about {pluralize(report.pairs, 'pair')}."
    if dry_run:
        closing += " Nothing was changed."
    elif not report.notes:
        closing += " Nothing to do."
    shape = {
        "dry_run": dry_run,
        "examined": report.settled,
        "changes": [run_shapes.note_json(note) for note in report.notes],
        "model_pairs": report.pairs,
    }
    return _with_error(CommandOutput(shape, [*render_runs.note_lines(report.notes), closing]), report.error)


@click.command()
@click.option("--dry-run", is_flag=True, help="Only list what it finds, and propose nothing.")
@prints_output
def audit(ctx: Context, dry_run: bool) -> CommandOutput:
    """Find facts and instructions that are out of date.

    Use it after files were moved or deleted. It checks what agents are told; to check that lore itself works, use
    `lore doctor`.

    A fact that names a file or a script which is gone gets a proposal to remove it, which you decide on. Beliefs that
    name a deleted file are marked stale. In instruction files such as AGENTS.md, it reports lines that name what is
    gone, that contradict each other or a fact, or that you had to say all the same. It changes no file.
    """
    report = audit_facts.audit(ctx, dry_run=dry_run)
    flagged = []
    stale = []
    notes = []
    for flag, proposal in report.flags:
        fact_id = short_id(flag.fact.item.key)
        flagged.append({"id": fact_id, "text": flag.fact.text, "why": flag.why, "proposal": short_id(proposal) or None})
        notes.append(RunNote("flagged", flag.fact.text, flag.why, fact_id))
    for belief, why in report.beliefs:
        stale.append({"id": short_id(belief.key), "claim": belief.text, "why": why})
        notes.append(RunNote("stale", belief.text, why, short_id(belief.key)))
    closing = f"Checked {pluralize(report.checked, 'fact')}; {len(flagged):,} flagged."
    if any(proposal for _, proposal in report.flags):
        closing += " Nothing was removed; see `lore pending`."
    shape = {
        "checked": report.checked,
        "flagged": flagged,
        "beliefs": stale,
        "files": report.lines.files,
        "lines": report.lines.findings,
    }
    lines = [*render_runs.note_lines(notes), closing, *audit_lines.report_lines(report.lines)]
    return CommandOutput(shape, lines, report.lines.unread)
