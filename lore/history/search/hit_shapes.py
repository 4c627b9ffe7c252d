"""The JSON shapes of a search. The manual's reference is made from these classes.

Light: a search must not load msgspec. So these, and the shapes that extend them, are typed dicts and not structs.
"""

from typing import TypedDict

from lore.core.model.conversations import Thread, ThreadEntry, timestamp
from lore.history.search.ranking import RankedConversation
from lore.history.search.search_index import EntryLocation, SearchHit


class ConversationJson(TypedDict):
    """A conversation. The `session_id` is the client's own, and `machine` is null unless it came by sync."""

    session_id: str
    engine: str
    project: str
    cwd: str
    machine: str | None


def conversation_json(thread: Thread) -> ConversationJson:
    return ConversationJson(
        session_id=thread.session,
        engine=thread.engine,
        project=thread.project,
        cwd=thread.cwd,
        machine=thread.machine or None,
    )


class LocationJson(ConversationJson):
    """A place in a conversation. `entry` is for `--around`, and `resume` is null once the transcript is gone."""

    at: str
    entry: str
    subagent: bool
    resume: str | None


def location_json(location: EntryLocation) -> LocationJson:
    return {
        **conversation_json(location.thread),
        "at": timestamp(location.entry.at),
        "entry": location.reference,
        "subagent": bool(location.thread.subagent),
        "resume": location.resume_command or None,
    }


class HitJson(LocationJson):
    """A passage that a search found.

    `text` is a snippet, and `highlights` are spans of it, in code points. Scores compare only within one search.
    A hit in a document has the engine `document`, its path as `session_id`, and its name and line as `file`.
    """

    text: str
    highlights: list[tuple[int, int]]
    role: str
    file: str | None
    command: str | None
    exit_status: int | None
    score: float


class ExplainedHitJson(HitJson):
    """A hit with what its score is made of, from `--explain`."""

    explain: dict[str, object]


def hit_json(hit: SearchHit, *, explain: bool) -> HitJson:
    entry = hit.location.entry
    file = entry.file
    if hit.call and not file:
        file = hit.call.file
    shape: HitJson = {
        **location_json(hit.location),
        "text": hit.snippet.text,
        "highlights": hit.snippet.highlights,
        "role": entry.role,
        "file": file or None,
        "command": command_of(hit.call),
        "exit_status": hit.status,
        "score": round(hit.ranked.score, 3),
    }
    if not explain:
        return shape
    explained: ExplainedHitJson = {**shape, "explain": _score_parts(hit.ranked)}
    return explained


def command_of(call: ThreadEntry | None) -> str | None:
    """Return the command that a call ran, if it ran one."""
    if call and call.role == "command":
        return call.text
    return None


def _score_parts(ranked: RankedConversation) -> dict[str, object]:
    parts: dict[str, object] = {
        "terms": {term: round(score, 3) for term, score in ranked.term_scores.items()},
        "conversation": round(ranked.conversation_score, 3),
        "date": round(ranked.date_score, 3),
    }
    if ranked.meaning_score:
        parts["meaning"] = round(ranked.meaning_score, 3)
    if ranked.rerank_score:
        parts["rerank"] = round(ranked.rerank_score, 3)
    return parts
