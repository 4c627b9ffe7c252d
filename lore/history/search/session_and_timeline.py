"""Reading one conversation, and following a topic or a file through many."""

import os
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from lore.base.language import words
from lore.base.text import excerpt
from lore.core.context import Context
from lore.core.model.conversations import POSITION_BITS, Entry, Thread
from lore.core.store import learning_progress
from lore.errors import InvalidValue
from lore.history.db import entries
from lore.history.search import find_conversation, query, search, snippets
from lore.history.search.search import Shelf, Spot, Where
from lore.history.search.snippets import Snippet

_ON_TOPIC = 0.6  # of the query


class Window(NamedTuple):
    """Which entries to show."""

    offset: int = 0
    limit: int = 50
    grep: str | None = None
    around: str | None = None
    context: int | None = None


class Reading(NamedTuple):
    thread: Thread  # the main one
    last_at: int
    resume: str
    entries: list[tuple[str, Entry]]  # each with its reference
    offset: int
    total: int  # with `grep`, of those that match or stand beside a match
    remark: str
    summary: str  # by the model that reviewed it


class Moment(NamedTuple):
    spot: Spot
    snippet: Snippet
    edits: int = 0
    reads: int = 0


def read(ctx: Context, name: str, window: Window) -> Reading:
    with search.opened(ctx, Where(everywhere=True, documents=True)) as shelf:
        conversation = find_conversation.conversation_named(shelf.every, name)
        family = find_conversation.in_order([each for each in shelf.every if each.conversation == conversation])
        whole = [
            (find_conversation.reference(number, each), each)
            for number, thread in enumerate(family)
            for each in entries.of_thread(shelf.db, thread.id, since=shelf.filter.since)
        ]
        chosen, offset, limit = _chosen(whole, window)
        page = chosen[offset : offset + limit]
        resume, last_at = find_conversation.resume_command(shelf.db, family[0]), max(each.last_at for each in family)
    with ctx.store.read_only_db() as log:
        summary = learning_progress.mark(log, family[0], learning_progress.MODEL).summary if log else ""
    return Reading(family[0], last_at, resume, page, offset, len(chosen), shelf.remark, summary)


def _chosen(whole: list[tuple[str, Entry]], window: Window) -> tuple[list[tuple[str, Entry]], int, int]:
    """The entries to page through, and where the page is."""
    if window.grep is not None:
        text, reach = words.comparable(window.grep), window.context or 0
        has = [text in words.comparable(entry.words) for _, entry in whole]
        near = [each for index, each in enumerate(whole) if any(has[max(index - reach, 0) : index + reach + 1])]
        return near, window.offset, window.limit
    if window.around is None:
        return whole, window.offset, window.limit
    references = [reference for reference, _ in whole]
    if window.around not in references:
        hint = "Give a number that `lore search` or `lore session` shows."
        raise InvalidValue(f"This conversation has no entry '{excerpt(window.around)}'.", hint=hint)
    centre, reach = references.index(window.around), 5 if window.context is None else window.context
    return whole, max(centre - reach, 0), min(centre, reach) + reach + 1


def timeline(ctx: Context, topic: str, where: Where, limit: int) -> tuple[list[Moment], list[str]]:
    """The latest conversations about a topic or a file, or of all, oldest first. A topic that names a file is one."""
    with search.opened(ctx, where) as shelf:
        is_path = "." in topic or "/" in topic or os.path.isfile(ctx.cwd / topic[:200])
        file = topic or where.file
        touches = _touches(shelf, file) if file and (is_path or not topic) else []
        if touches:
            moments = [_on_file(shelf, each) for each in touches[-limit:]]
        elif topic:
            moments = _on_topic(shelf, topic, limit)
        else:
            moments = [] if file else _latest(shelf, limit)
        moments.sort(key=lambda each: each.spot.entry.at)
        return moments, search.remarks(ctx, shelf, where, found=bool(moments))


def _touches(shelf: Shelf, file: str) -> list[list[Entry]]:
    """The reads and edits of each conversation."""
    found = defaultdict(list)
    for thread, ids in groupby(shelf.touching(file), lambda each: each >> POSITION_BITS):
        for entry in filter(None, (entries.get(shelf.db, each) for each in ids)) if thread in shelf.threads else ():
            if shelf.filter.since <= entry.at <= shelf.filter.until:
                found[shelf.threads[thread].conversation].append(entry)
    return sorted(found.values(), key=lambda touches: touches[0].at)


def _on_file(shelf: Shelf, touches: list[Entry]) -> Moment:
    edits = [each for each in touches if each.role == "edit"]
    first = (edits or touches)[0]
    why = entries.prompt_before(shelf.db, first) or first
    return Moment(shelf.spot(first), snippets.cut(why.words, []), len(edits), len(touches) - len(edits))


def _on_topic(shelf: Shelf, topic: str, limit: int) -> list[Moment]:
    terms = query.parse(topic)
    ranked = shelf.rank(topic, terms, len(shelf.threads))
    enough = _ON_TOPIC * max((each.coverage for each in ranked), default=0)
    about = [each for each in ranked if each.coverage >= enough]
    about.sort(key=lambda each: shelf.threads[each.entry >> POSITION_BITS].last_at)
    return [Moment(hit.spot, hit.snippet) for each in about[-limit:] if (hit := shelf.hit(each, terms))]


def _latest(shelf: Shelf, limit: int) -> list[Moment]:
    """Each with its first prompt, at the time of its last entry."""
    moments: list[Moment] = []
    for thread in sorted(find_conversation.mains(shelf.threads.values()), key=lambda each: each.last_at, reverse=True):
        if len(moments) < limit and (ends := entries.ends(shelf.db, thread.id, shelf.filter.since, shelf.filter.until)):
            moments.append(Moment(shelf.spot(ends[1]), snippets.cut(ends[0].words, [])))
    return moments
