"""The hits of a search, as text. Light: a search imports it."""

import shlex
import time
from collections.abc import Iterable, Iterator

from lore.base.text import OutputLine, one_line
from lore.core.model.conversations import DOCUMENT, ThreadEntry
from lore.history.search.ranking import RankedConversation
from lore.history.search.search_index import EntryLocation, SearchHit
from lore.history.search.snippets import Snippet


def local_time(at: int) -> str:
    """Return a time in this machine's zone, to the minute."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at // 1000))


def columns(parts: Iterable[str]) -> str:
    """Join the parts that are not empty with two spaces."""
    return "  ".join(part for part in parts if part)


def heading(location: EntryLocation, *, with_project: bool) -> str:
    """Say when an entry was written, and in which conversation."""
    thread = location.thread
    parts = [local_time(location.entry.at), thread.engine, thread.session]
    if with_project:
        parts.append(thread.project)
    if thread.machine:
        parts.append(f"on {thread.machine}")
    return columns(parts)


def read_line(location: EntryLocation) -> str:
    """Give the command that shows the entries around this one."""
    return f"  read:   lore session {shlex.quote(location.thread.session)} --around {location.reference}"


def read_and_resume_lines(location: EntryLocation) -> Iterator[str]:
    """Give the commands that read a conversation and, if its transcript is still there, resume it."""
    yield read_line(location)
    if location.resume_command:
        yield f"  resume: {location.resume_command}"


def call_line(call: ThreadEntry, status: int | None = None) -> str:
    """Show a command or another call of a tool on one line, with its exit status if one is given."""
    if call.role == "command":
        return f"$ {one_line(call.text)}{_exit_suffix(status)}"
    return f"{call.role}: {one_line(call.file or call.text)}{_exit_suffix(status)}"


def _exit_suffix(status: int | None) -> str:
    if status is None:
        return ""
    return f"  (exit {status})"


def snippet_line(label: str, snippet: Snippet, suffix: str = "") -> OutputLine:
    """Put a label before a snippet, and move its highlights along."""
    highlights = [(start + len(label), end + len(label)) for start, end in snippet.highlights]
    return label + snippet.text + suffix, highlights


def paragraphs(groups: Iterable[Iterable[OutputLine]]) -> list[OutputLine]:
    """Return the lines of all groups, with an empty line between two groups."""
    lines: list[OutputLine] = []
    for group in groups:
        lines.append("")
        lines += group
    return lines[1:]


def hit_lines(hit: SearchHit, *, with_project: bool, explain: bool) -> Iterator[OutputLine]:
    entry = hit.location.entry
    yield heading(hit.location, with_project=with_project)
    if hit.call and hit.call != entry:
        yield f"  {call_line(hit.call, hit.status)}"
    suffix = _exit_suffix(hit.status) if entry.role == "command" else ""
    yield snippet_line(f"  {_speaker_label(hit.location)}", hit.snippet, suffix)
    if explain:
        yield _score_line(hit.ranked)
    yield from read_and_resume_lines(hit.location)


def _speaker_label(location: EntryLocation) -> str:
    if location.thread.engine == DOCUMENT:
        return ""
    role = location.entry.role
    if location.entry.is_rewound:
        role = "user (rewound)"
    if role == "user" and location.thread.is_from_project_file:
        role = "user (may be someone else)"
    if location.thread.subagent:
        return f"subagent {role}: "
    return f"{role}: "


def _score_line(ranked: RankedConversation) -> str:
    parts = [f"'{term}' {score:.2f}" for term, score in ranked.term_scores.items()]
    parts.append(f"conversation {ranked.conversation_score:.2f}")
    if ranked.date_score:
        parts.append(f"date {ranked.date_score:.2f}")
    if ranked.meaning_score:
        parts.append(f"meaning {ranked.meaning_score:.2f}")
    if ranked.rerank_score:
        parts.append(f"rerank {ranked.rerank_score:.2f}")
    return f"  score:  {ranked.score:.2f} = {' + '.join(parts)}"
