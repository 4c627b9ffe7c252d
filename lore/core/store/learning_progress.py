"""This machine's notes on learning: how far each thread was reviewed, what each run did, and the calls of a model."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lore.base import sqlite
from lore.base.text import short_id
from lore.core.model.conversations import Thread

# The readers of a thread. Each has a cursor of its own.
RULES = "rules"  # finds fixes, recipes and uses of skills
STATEMENTS = "statements"  # finds standing instructions in prompts that no model reads
HISTORY = "history"  # a model, which reads the prompts together with the project's others
SCREENING = "screening"  # looks for a failure that was fixed, which queues the thread for the next
MODEL = "model"  # a model, which reads all of it
UPGRADED = "learning_upgraded"  # in meta, once what an earlier lore learned has been looked over
_RUNS_KEPT = 2000
_CONVERSATION = "engine = ? AND session = ?"


class ReviewCursor(NamedTuple):
    """How far one reader has got in one thread.

    A thread that is indexed again has a new id, so the last entry's key is kept too.
    """

    engine: str
    session: str
    subagent: str
    cwd: str
    reader: str
    entry: int = 0
    at: int = 0
    thread: int = 0
    position: int = 0
    queued: int = 0  # when the conversation last spoke, while it waits for a model
    halvings: int = 0  # of its pages, since whole ones were too much for the model
    failures: int = 0  # in a row
    retry_at: int = 0
    trouble: str = ""
    cause: str = ""
    summary: str = ""

    def is_at_end(self, thread: Thread) -> bool:
        """Return whether the reader is through. A conversation that went on in a new file has one cursor for both."""
        if self.thread != thread.id:
            return self.at > thread.last_at
        return self.position >= thread.size and self.at >= thread.last_at

    def unqueued_if_done(self) -> "ReviewCursor":
        if self.at >= self.queued:
            return self._replace(queued=0)
        return self

    def rewound(self) -> "ReviewCursor":
        """Return a cursor at the start of the thread, with the summary kept."""
        return ReviewCursor(self.engine, self.session, self.subagent, self.cwd, self.reader, summary=self.summary)


class RunNote(NamedTuple):
    """What a run did with one finding, and why."""

    verdict: str
    text: str
    why: str = ""
    id: str = ""


class LoggedRun(NamedTuple):
    """One run of a review or a dream."""

    at: int
    job: str  # review or dream
    engine: str
    session: str
    model: str
    notes: Sequence[RunNote]


def _select_cursors(db: sqlite3.Connection, condition: str, *parameters: object) -> list[ReviewCursor]:
    rows = db.execute(f"SELECT * FROM reviewed WHERE {condition}", parameters)
    return [ReviewCursor(*row) for row in rows]


def thread_key(thread: Thread) -> tuple[str, str, str, str]:
    return thread.engine, thread.session, thread.subagent, thread.cwd


def get_cursor(db: sqlite3.Connection, thread: Thread, reader: str) -> ReviewCursor:
    """Return the reader's cursor in that thread, or a new one at its start."""
    condition = "(engine, session, subagent, cwd, reader) = (?, ?, ?, ?, ?)"
    cursors = _select_cursors(db, condition, *thread_key(thread), reader)
    if cursors:
        return cursors[0]
    return ReviewCursor(*thread_key(thread), reader)


def queued_cursors(db: sqlite3.Connection, reader: str = "") -> list[ReviewCursor]:
    """Return the cursors that wait for a model.

    Those that never failed come first, so that none starves behind one that always does; and of
    those, the latest.
    """
    return _select_cursors(db, "queued AND ? IN ('', reader) ORDER BY failures, queued DESC", reader)


def save_cursor(db: sqlite3.Connection, cursor: ReviewCursor) -> None:
    db.execute(f"INSERT OR REPLACE INTO reviewed VALUES ({', '.join('?' * len(cursor))})", cursor)


def forget_conversation(db: sqlite3.Connection, conversation: tuple[str, str]) -> bool:
    """Delete a conversation's cursors and the runs that draw on it. Return whether there was anything."""
    _, session = conversation
    cursors = db.execute(f"DELETE FROM reviewed WHERE {_CONVERSATION}", conversation).rowcount
    mention = _as_in_json(also_quotes_note(session))
    delete_runs = f"DELETE FROM runs WHERE {_CONVERSATION} OR instr(notes, ?)"
    runs = db.execute(delete_runs, (*conversation, mention)).rowcount
    return cursors + runs > 0


def _as_in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def also_quotes_note(session: str) -> str:
    """Return a sentence for a note that draws on another conversation, so that it is forgotten with that too."""
    return f"It also quotes {session}."


def scopes_to_weigh(db: sqlite3.Connection) -> list[str]:
    """Return the scopes with beliefs that may have become worth proposing.

    The list outlasts a review that is cut short.
    """
    return list(json.loads(sqlite.get_meta(db, "to_weigh") or "[]"))


def set_scopes_to_weigh(db: sqlite3.Connection, scopes: Iterable[str]) -> None:
    sqlite.set_meta(db, "to_weigh", json.dumps(list(dict.fromkeys(scopes))))


def log_run(db: sqlite3.Connection, run: LoggedRun) -> None:
    """Add a run to the log of runs, and delete the oldest."""
    notes = json.dumps(run.notes, ensure_ascii=False)
    row = run.at, run.job, run.engine, run.session, run.model, notes
    run_id = db.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
    db.execute("DELETE FROM runs WHERE id <= ?", (run_id - _RUNS_KEPT,))


def latest_runs(db: sqlite3.Connection, limit: int, session: str = "") -> list[LoggedRun]:
    """Return the runs, the latest first. A session is named by the start of its id."""
    query = "SELECT * FROM runs WHERE substr(session, 1, length(?1)) = ?1 ORDER BY id DESC LIMIT ?2"
    rows = db.execute(query, (session, limit))
    return [LoggedRun._make([*columns, _parse_notes(notes)]) for _, *columns, notes in rows]


def _parse_notes(stored: str) -> list[RunNote]:
    return [RunNote._make(note) for note in json.loads(stored)]


def kept_by_models(db: sqlite3.Connection) -> set[str]:
    """Return the short ids of the beliefs that a model wrote, as far as the log of runs goes back."""
    rows = db.execute("SELECT notes FROM runs WHERE model != ''")
    notes = [note for (stored,) in rows for note in _parse_notes(stored)]
    return {note.id for note in notes if note.verdict == "kept"}


def erase_texts(db: sqlite3.Connection, texts: Iterable[str]) -> None:
    """Erase every run, summary and cause that has one of the texts. A model may have changed its case."""
    for text in texts:
        db.execute("DELETE FROM runs WHERE instr(lower(notes), lower(?))", (_as_in_json(text),))
        for column in ("summary", "cause"):
            db.execute(f"UPDATE reviewed SET {column} = '' WHERE instr(lower({column}), lower(?))", (text,))


def erase_runs_about(db: sqlite3.Connection, identifiers: Iterable[str]) -> None:
    """Delete the runs with a note on one of these keys or op ids."""
    quoted = [(f'"{short_id(identifier)}"',) for identifier in identifiers]
    db.executemany("DELETE FROM runs WHERE instr(notes, ?)", quoted)


def model_calls_on(db: sqlite3.Connection, day: str) -> int:
    return int(db.execute("SELECT total(count) FROM model_calls WHERE day = ?", (day,)).fetchone()[0])


def count_model_call(db: sqlite3.Connection, day: str, change: int) -> None:
    """Add `change` to a day's count of calls. A negative one gives a call back."""
    upsert = "INSERT INTO model_calls VALUES (?1, max(?2, 0)) ON CONFLICT (day) DO UPDATE SET count = count + ?2"
    db.execute(upsert, (day, change))
