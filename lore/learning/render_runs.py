"""What a review or a dream did, as text."""

import json
from collections.abc import Iterable, Iterator

from lore.base.text import pluralize
from lore.core.store.learning_progress import LoggedRun, RunNote
from lore.history.search.render_hits import columns
from lore.learning.learning_status import LearningStatus
from lore.learning.review_now import ReviewPreview
from lore.memory.render_facts import utc_time


def note_lines(notes: Iterable[RunNote]) -> Iterator[str]:
    for note in notes:
        yield f"  {note.verdict:<10} {note.id:<8}  {note.text}"
        if note.why:
            yield f"{'':<23}{note.why}"


def run_lines(run: LoggedRun) -> Iterator[str]:
    parts = [utc_time(run.at), run.job, run.engine, run.session]
    if run.model:
        parts.append(f"by {run.model}")
    yield columns(parts)
    if run.notes:
        yield from note_lines(run.notes)
    else:
        yield "  It found nothing."


def preview_lines(preview: ReviewPreview) -> Iterator[str]:
    """Show what the rules find in a conversation, and what a model would be sent."""
    yield f"{preview.thread.engine}  {preview.thread.session}"
    for finding in preview.findings:
        yield f"  the rules find: {finding}"
    if preview.withheld:
        yield f"  Nothing of it goes to a model. {preview.withheld}"
    for number, question in enumerate(preview.questions, 1):
        yield f"  digest {number} of {len(preview.questions)}:"
        material = json.dumps(json.loads(question.material), ensure_ascii=False, indent=1)
        for line in material.split("\n"):
            yield f"    {line}"


def status_lines(status: LearningStatus, missing_model: str) -> Iterator[str]:
    """Return the lines of `lore status` about the review by a model."""
    if missing_model:
        yield f"Review:  {missing_model}"
    if status.models:
        calls = f"{status.calls_today:,} of {pluralize(status.calls_per_day, 'call')} used today"
        yield f"Review:  by {status.models}; {status.queued:,} queued, {calls}"
    if status.cause:
        yield f"Failing: {status.cause}"
