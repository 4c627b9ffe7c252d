"""The JSON shapes of a conversation's page, a timeline and a fix. The manual's reference is made from these classes."""

from msgspec import Struct

from lore.base.text import short_id
from lore.core.model.conversations import ThreadEntry, timestamp
from lore.history.fixes.find_fix import Occurrence
from lore.history.fixes.from_beliefs import FixBelief
from lore.history.search.hit_shapes import ConversationJson, LocationJson, command_of, conversation_json, location_json
from lore.history.search.session_and_timeline import SessionPage, TimelineItem


class Entry(Struct, frozen=True):
    """A prompt, an answer, a command, an edit or an output."""

    entry: str
    role: str
    text: str
    file: str | None
    at: str
    exit_status: int | None


def entry_json(reference: str, stored: ThreadEntry) -> Entry:
    return Entry(
        entry=reference,
        role=stored.role,
        text=stored.text,
        file=stored.file or None,
        at=timestamp(stored.at),
        exit_status=stored.status,
    )


class PageJson(ConversationJson):
    """A page of a conversation: its `entries` from `offset`, of `total`. A fork `continues` another."""

    resume: str | None
    continues: str | None
    summary: str | None
    offset: int
    total: int
    entries: list[Entry]


def page_json(page: SessionPage) -> PageJson:
    return {
        **conversation_json(page.thread),
        "resume": page.resume_command or None,
        "continues": page.thread.continues or None,
        "summary": page.summary or None,
        "offset": page.offset,
        "total": page.total,
        "entries": [entry_json(reference, entry) for reference, entry in page.entries],
    }


class TimelineEventJson(LocationJson):
    """A conversation in a timeline. `edits` and `reads` count what it did with the file that was asked for."""

    text: str
    edits: int
    reads: int


def timeline_event_json(item: TimelineItem) -> TimelineEventJson:
    return {**location_json(item.location), "text": item.snippet.text, "edits": item.edits, "reads": item.reads}


class StepJson(Struct, kw_only=True):
    """A command or an edit that followed a failure."""

    role: str
    text: str
    file: str | None
    at: str


def _step_json(step: ThreadEntry) -> StepJson:
    return StepJson(role=step.role, text=step.text, file=step.file or None, at=timestamp(step.at))


class FailureJson(LocationJson):
    """An error in a conversation, and the command that gave it."""

    error: str
    command: str | None


class FixJson(FailureJson):
    """A failure with what was `tried` in vain, the `steps` that mended it, and the command that then `worked`."""

    tried: list[StepJson]
    steps: list[StepJson]
    worked: str
    times: int


def failure_json(failure: Occurrence) -> FailureJson:
    """Return a failure, which is a `FixJson` if it was mended."""
    shape: FailureJson = {
        **location_json(failure.location),
        "error": failure.error.text,
        "command": command_of(failure.call),
    }
    repair = failure.repair
    if not repair:
        return shape
    fix: FixJson = {
        **shape,
        "tried": [_step_json(step) for step in repair.tried],
        "steps": [_step_json(step) for step in repair.steps],
        "worked": repair.worked.text,
        "times": failure.times,
    }
    return fix


class FixBeliefJson(Struct, kw_only=True):
    """A fix that is known from a belief, since its conversation is not on this machine."""

    id: str
    claim: str
    trust: str
    error: str
    at: str
    engine: str
    session_id: str
    project: str


def fix_belief_json(fix: FixBelief) -> FixBeliefJson:
    return FixBeliefJson(
        id=short_id(fix.belief.key),
        claim=fix.belief.text,
        trust=fix.belief.trust,
        error=fix.error.quote,
        at=timestamp(fix.error.at),
        engine=fix.error.engine,
        session_id=fix.error.session,
        project=fix.project,
    )
