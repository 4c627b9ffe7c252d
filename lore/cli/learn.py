"""lore review, backfill, dream and audit"""

from collections.abc import Sequence
from typing import Any

import click

from lore.base.text import counted, short
from lore.cli import output
from lore.cli.options import answering, options
from lore.cli.respond import Answer
from lore.cli.search import filters, limit_option
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.store.learning_progress import Note
from lore.errors import LoreError
from lore.history.search import find_conversation
from lore.history.search.render_hits import local, thread_json
from lore.history.search.search import Where
from lore.learning import learning_status, render_runs, review_now
from lore.learning.dream import audit as auditing
from lore.learning.dream import dream as dreaming

_reviewing = options(
    click.option("--dry-run", is_flag=True, help="Show the scrubbed digest that a model would get, and do nothing."),
    click.option("--no-model", is_flag=True, help="Use only the rules."),
    click.option("--force", is_flag=True, help="Also what was reviewed before. Evidence still counts once."),
)


def _failing(answer: Answer, error: LoreError | None) -> Answer:
    if not error:
        return answer
    shape = {**answer.shape, "error": {"code": error.code, "message": error.message, "hint": error.hint}}
    return Answer(shape, answer.lines, [*answer.remarks, f"error ({error.code}): {error}"], failed=True)


def _count(notes: Sequence[Note], verdict: str) -> int:
    return sum(each.verdict == verdict for each in notes)


def _previewed(ctx: Context, chosen: list[Thread], options: review_now.Options) -> Answer:
    previews = list(review_now.preview(ctx, chosen, options))
    lines = [line for preview in previews for line in render_runs.preview_lines(preview)]
    shape = {"dry_run": True, "conversations": list(map(render_runs.preview_json, previews))}
    return Answer(shape, lines or ["Nothing is left to review."], ["Nothing was sent, and nothing was kept."])


def _reviewed(ctx: Context, chosen: list[Thread], options: review_now.Options, *, dry_run: bool) -> Answer:
    if dry_run:
        return _previewed(ctx, chosen, options)
    report = review_now.review(ctx, chosen, options, output.now_and_then(), output.remark)
    advice = learning_status.missing_model(ctx) if options.with_model else ""
    notes = [note for run in report.runs for note in run.notes]
    kept, proposed = _count(notes, "kept"), _count(notes, "proposed")
    closing = f"Reviewed {counted(report.conversations, 'conversation')}: "
    closing += f"{counted(kept, 'new belief')}, {counted(proposed, 'proposal')}."
    closing += " See `lore pending`." if proposed else ""
    closing += f" Queued for a model: {report.queued:,}." if report.queued else ""
    if not report.conversations:
        closing = (
            "Nothing is left to review." if chosen else "There is no such conversation here. See `lore index status`."
        )
    counts = {"reviewed": report.conversations, "beliefs": kept, "proposals": proposed, "queued": report.queued}
    answer = Answer(
        counts | {"runs": list(map(render_runs.run_json, report.runs))},
        [*render_runs.note_lines(notes), closing],
        [*report.remarks, advice] if advice else report.remarks,
    )
    return _failing(answer, report.error)


@click.command()
@click.argument("session", required=False)
@_reviewing
@click.option("--log", is_flag=True, help="Show what earlier runs kept and dropped, and why.")
@limit_option(20)
@answering
def review(
    ctx: Context, session: str | None, log: bool, limit: int, dry_run: bool, no_model: bool, force: bool
) -> Answer:
    """Learn from this project's latest conversations now.

    This also happens by itself. SESSION names one conversation, in any project, which a model then reads whole.
    Each part is reviewed once.
    """
    if log:
        runs = review_now.runs(ctx, session or "", limit)
        lines = [line for run in runs for line in render_runs.run_lines(run)]
        return Answer({"runs": list(map(render_runs.run_json, runs))}, lines or ["No run has found anything yet."])
    chosen = review_now.recent(ctx, session, output.now_and_then())
    options = review_now.Options(again=force, with_model=not no_model, whole=session is not None, heeds_dates=False)
    return _reviewed(ctx, chosen, options, dry_run=dry_run)


@click.command()
@filters
@click.option("--list", "only_list", is_flag=True, help="Only list the conversations that are left.")
@_reviewing
@answering
def backfill(ctx: Context, only_list: bool, dry_run: bool, no_model: bool, force: bool, **where: Any) -> Answer:
    """Learn from all of this project's past conversations.

    What today's budget does not cover is queued, and reviewed on later days.
    """
    chosen = review_now.past(ctx, Where(**where), output.now_and_then())
    if not only_list:
        return _reviewed(ctx, chosen, review_now.Options(again=force, with_model=not no_model), dry_run=dry_run)
    left = sorted(
        find_conversation.mains(review_now.unreviewed(ctx, chosen, with_model=not no_model)),
        key=lambda each: each.last_at,
    )
    lines = [f"{local(each.last_at)}  {each.engine}  {each.session}  {each.project}" for each in left]
    return Answer({"conversations": list(map(thread_json, left))}, lines or ["Nothing is left to review."])


@click.command()
@click.option("--dry-run", is_flag=True, help="Show what it would do, and do nothing.")
@answering
def dream(ctx: Context, dry_run: bool) -> Answer:
    """Merge, correct and age beliefs, and propose the best.

    The worker does this once a day.
    """
    done = dreaming.preview(ctx) if dry_run else dreaming.dream(ctx)
    looked = f"Looked at {counted(done.settled, 'changed belief')}{'' if done.complete else ', and there are more'}."
    asked = (
        f" A model {'would be' if dry_run else 'was'} asked about {counted(done.pairs, 'pair')}." if done.pairs else ""
    )
    closing = looked + asked + (" Nothing was changed." if dry_run else "" if done.notes else " Nothing to do.")
    shape = {"dry_run": dry_run, "examined": done.settled, "changes": list(map(render_runs.note_json, done.notes))}
    return _failing(
        Answer(shape | {"model_pairs": done.pairs}, [*render_runs.note_lines(done.notes), closing]), done.error
    )


@click.command()
@click.option("--dry-run", is_flag=True, help="Only list them.")
@answering
def audit(ctx: Context, dry_run: bool) -> Answer:
    """Flag facts that name a file or a script which is gone.

    Each gets a proposal to remove it, which you decide on. Beliefs that name a deleted file are marked stale.
    """
    found = auditing.audit(ctx, dry_run=dry_run)
    facts = [
        {"id": short(each.fact.item.key), "text": each.fact.text, "why": each.why, "proposal": short(proposal) or None}
        for each, proposal in found.flags
    ]
    beliefs = [{"id": short(each.key), "claim": each.text, "why": why} for each, why in found.beliefs]
    notes = [Note("flagged", each.fact.text, each.why, short(each.fact.item.key)) for each, _ in found.flags]
    notes += [Note("stale", each.text, why, short(each.key)) for each, why in found.beliefs]
    closing = f"Checked {counted(found.checked, 'fact')}; {len(facts):,} flagged."
    closing += " Nothing was removed; see `lore pending`." if any(each["proposal"] for each in facts) else ""
    return Answer(
        {"checked": found.checked, "flagged": facts, "beliefs": beliefs}, [*render_runs.note_lines(notes), closing]
    )
