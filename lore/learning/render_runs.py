"""What a review or a dream did, and what recall found."""

import json
from collections.abc import Iterable, Iterator

from lore.base.text import counted
from lore.beliefs.render_beliefs import belief_json, node_name
from lore.core.model.conversations import timestamp
from lore.core.store.learning_progress import Note, Run
from lore.history.search.render_hits import spot_json, thread_json
from lore.learning.learning_status import Standing
from lore.learning.review_now import Preview
from lore.memory.render_facts import Json, when
from lore.recall.gather import Item


def note_json(note: Note) -> Json:
    return {"verdict": note.verdict, "text": note.text, "why": note.why or None, "id": note.id or None}


def note_lines(notes: Iterable[Note]) -> Iterator[str]:
    for note in notes:
        yield f"  {note.verdict:<10} {note.id:<8}  {note.text}"
        yield from [f"{'':<23}{note.why}"] if note.why else []


def run_json(run: Run) -> Json:
    source = {"engine": run.engine or None, "session_id": run.session or None, "model": run.model or None}
    return {"at": timestamp(run.at), "job": run.job, **source, "notes": list(map(note_json, run.notes))}


def run_lines(run: Run) -> Iterator[str]:
    parts = [when(run.at), run.job, run.engine, run.session, run.model and f"by {run.model}"]
    yield "  ".join(filter(None, parts))
    yield from note_lines(run.notes) if run.notes else ["  It found nothing."]


def preview_json(preview: Preview) -> Json:
    return thread_json(preview.thread) | {
        "rules_find": preview.findings,
        "digests": [json.loads(each.material) for each in preview.questions],
        "withheld": preview.withheld or None,
    }


def preview_lines(preview: Preview) -> Iterator[str]:
    yield f"{preview.thread.engine}  {preview.thread.session}"
    yield from (f"  the rules find: {each}" for each in preview.findings)
    yield from [f"  Nothing of it goes to a model. {preview.withheld}"] if preview.withheld else []
    for number, question in enumerate(preview.questions, 1):
        yield f"  digest {number} of {len(preview.questions)}:"
        material = json.dumps(json.loads(question.material), ensure_ascii=False, indent=1)
        yield from (f"    {line}" for line in material.split("\n"))


def standing_lines(standing: Standing, missing_model: str) -> Iterator[str]:
    if missing_model:
        yield f"Review:  {missing_model}"
    if standing.models:
        calls = f"{standing.calls_today:,} of {counted(standing.calls_per_day, 'call')} used today"
        yield f"Review:  by {standing.models}; {standing.queued:,} queued, {calls}"
    if standing.cause:
        yield f"Failing: {standing.cause}"


def item_json(item: Item, now: int, *, explain: bool = False) -> Json:
    recalled, candidate = item.recalled, item.recalled.candidate
    own = belief_json(candidate.belief, now) if candidate.belief else spot_json(item.spot) if item.spot else {}
    own |= {"name": item.skill.value.skill} if item.skill else {}
    shape = own | {"id": item.name, "type": candidate.source, "text": candidate.text, "score": round(recalled.score, 3)}
    if explain:
        shape["explain"] = {
            "factors": {name: round(value, 3) for name, value in recalled.factors.items()},
            "terms": {name: round(value, 3) for name, value in recalled.terms.items()},
            "via": recalled.via and {"from": node_name(recalled.via[0]), "by": recalled.via[1]},
        }
    return shape


def explanation(item: Item) -> str:
    recalled = item.recalled
    factors = " × ".join(f"{name} {value:.2f}" for name, value in recalled.factors.items())
    terms = " + ".join(f"'{name}' {value:.2f}" for name, value in recalled.terms.items())
    source = f"lent by {node_name(recalled.via[0])} through {recalled.via[1]}" if recalled.via else f"from {terms}"
    return f"[{item.name}] {recalled.score:.2f} = {factors}; relevance {source}"
