"""The JSON shapes of a review and of a dream. The manual's reference is made from these classes."""

import json

from msgspec import Struct

from lore.core.model.conversations import timestamp
from lore.core.store.learning_progress import LoggedRun, RunNote
from lore.history.search.hit_shapes import ConversationJson, conversation_json
from lore.learning.review_now import ReviewPreview


class NoteJson(Struct, kw_only=True):
    """What a review or a dream did with one text, and why."""

    verdict: str
    text: str
    why: str | None
    id: str | None


def note_json(note: RunNote) -> NoteJson:
    return NoteJson(verdict=note.verdict, text=note.text, why=note.why or None, id=note.id or None)


class LearningRunJson(Struct, kw_only=True):
    """One run of a job that learns."""

    at: str
    job: str
    engine: str | None
    session_id: str | None
    model: str | None
    notes: list[NoteJson]


def run_json(run: LoggedRun) -> LearningRunJson:
    return LearningRunJson(
        at=timestamp(run.at),
        job=run.job,
        engine=run.engine or None,
        session_id=run.session or None,
        model=run.model or None,
        notes=[note_json(note) for note in run.notes],
    )


class ReviewJson(Struct, kw_only=True):
    """What a review did. If a model failed, the exit status is 1 and the object also has an `error`."""

    reviewed: int
    beliefs: int
    proposals: int
    queued: int
    runs: list[LearningRunJson]


class PreviewJson(ConversationJson):
    """What a review would do with a conversation. `withheld` says why nothing of it would go to a model."""

    rules_find: list[str]
    digests: list[dict[str, object]]
    withheld: str | None


def preview_json(preview: ReviewPreview) -> PreviewJson:
    return {
        **conversation_json(preview.thread),
        "rules_find": preview.findings,
        "digests": [json.loads(question.material) for question in preview.questions],
        "withheld": preview.withheld or None,
    }
