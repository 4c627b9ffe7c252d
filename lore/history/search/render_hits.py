"""Conversations as lines and as JSON."""

import shlex
import time
from collections.abc import Iterable, Iterator

from lore.base.text import Line, one_line
from lore.core.model.conversations import DOCUMENT, Entry, Thread, timestamp
from lore.history.search.search import Hit, Spot
from lore.history.search.snippets import Snippet

Json = dict[str, object]


def local(at: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at // 1000))


def thread_json(thread: Thread) -> Json:
    return {
        "session_id": thread.session,
        "engine": thread.engine,
        "project": thread.project,
        "cwd": thread.cwd,
        "machine": thread.machine or None,
    }


def spot_json(spot: Spot) -> Json:
    return thread_json(spot.thread) | {
        "at": timestamp(spot.entry.at),
        "entry": spot.reference,
        "subagent": bool(spot.thread.subagent),
        "resume": spot.resume or None,
    }


def heading(spot: Spot, *, with_project: bool) -> str:
    thread = spot.thread
    parts = [local(spot.entry.at), thread.engine, thread.session, thread.project if with_project else ""]
    return "  ".join(filter(None, [*parts, thread.machine and f"on {thread.machine}"]))


def ways_back(spot: Spot) -> Iterator[str]:
    yield f"  read:   lore session {shlex.quote(spot.thread.session)} --around {spot.reference}"
    if spot.resume:
        yield f"  resume: {spot.resume}"


def call_line(call: Entry, status: int | None = None) -> str:
    said = f"$ {one_line(call.text)}" if call.role == "command" else f"{call.role}: {one_line(call.file or call.text)}"
    return said if status is None else f"{said}  (exit {status})"


def hit_json(hit: Hit, *, explain: bool) -> Json:
    ranked, entry = hit.ranked, hit.spot.entry
    shape = spot_json(hit.spot) | {
        "text": hit.snippet.text,
        "highlights": hit.snippet.marks,
        "role": entry.role,
        "file": entry.file or (hit.call and hit.call.file) or None,
        "command": hit.call.text if hit.call and hit.call.role == "command" else None,
        "exit_status": hit.status,
        "score": round(ranked.score, 3),
    }
    if explain:
        terms = {term: round(score, 3) for term, score in ranked.terms.items()}
        parts = {"terms": terms, "conversation": round(ranked.whole, 3), "date": round(ranked.date, 3)}
        shape["explain"] = parts | ({"meaning": round(ranked.meaning, 3)} if ranked.meaning else {})
    return shape


def labelled(label: str, snippet: Snippet, after: str = "") -> Line:
    return label + snippet.text + after, [(start + len(label), end + len(label)) for start, end in snippet.marks]


def paragraphs(groups: Iterable[Iterable[Line]]) -> list[Line]:
    return [line for group in groups for line in ("", *group)][1:]


def hit_lines(hit: Hit, *, with_project: bool, explain: bool) -> Iterator[Line]:
    yield heading(hit.spot, with_project=with_project)
    if hit.call and hit.call != hit.spot.entry:
        yield f"  {call_line(hit.call, hit.status)}"
    entry = hit.spot.entry
    status = f"  (exit {hit.status})" if entry.role == "command" and hit.status is not None else ""
    role = "user (rewound)" if entry.is_rewound else entry.role
    who = f"{'subagent ' if hit.spot.thread.subagent else ''}{role}: "
    yield labelled("  " if hit.spot.thread.engine == DOCUMENT else f"  {who}", hit.snippet, status)
    if explain:
        ranked = hit.ranked
        parts = [f"'{term}' {score:.2f}" for term, score in ranked.terms.items()]
        parts += [f"conversation {ranked.whole:.2f}", *([f"date {ranked.date:.2f}"] if ranked.date else [])]
        parts += [f"meaning {ranked.meaning:.2f}"] if ranked.meaning else []
        yield f"  score:  {ranked.score:.2f} = {' + '.join(parts)}"
    yield from ways_back(hit.spot)
