"""This machine's notes on learning: how far each thread was reviewed, what each run did, and the calls of a model."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lore.base import sqlite
from lore.base.text import short_id
from lore.core.model.conversations import Thread

# The readers of a thread. Each has a mark of its own.
RULES = "rules"  # finds fixes, recipes and uses of skills
STATEMENTS = "statements"  # finds standing instructions in prompts that no model reads
HISTORY = "history"  # a model, which reads the prompts together with the project's others
SCREENING = "screening"  # looks for a failure that was fixed, which queues the thread for the next
MODEL = "model"  # a model, which reads all of it
UPGRADED = "learning_upgraded"  # in meta, once what an earlier lore learned has been looked over
_RUNS_KEPT = 2000
_CONVERSATION = "engine = ? AND session = ?"


class ReviewCursor(NamedTuple):
    """Where a reader stands. A thread that is indexed afresh has a new id, so the last entry's key is kept too."""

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
        """Return whether the reader is through. A conversation that went on in a new file has one mark for both."""
        if self.thread != thread.id:
            return self.at > thread.last_at
        return self.position >= thread.size and self.at >= thread.last_at

    def unqueued_if_done(self) -> "ReviewCursor":
        return self._replace(queued=0) if self.at >= self.queued else self

    def rewound(self) -> "ReviewCursor":
        return ReviewCursor(self.engine, self.session, self.subagent, self.cwd, self.reader, summary=self.summary)


class RunNote(NamedTuple):
    verdict: str
    text: str
    why: str = ""
    id: str = ""


class LoggedRun(NamedTuple):
    at: int
    job: str  # review or dream
    engine: str
    session: str
    model: str
    notes: Sequence[RunNote]


def _marks(db: sqlite3.Connection, condition: str, *parameters: object) -> list[ReviewCursor]:
    return list(map(ReviewCursor._make, db.execute(f"SELECT * FROM reviewed WHERE {condition}", parameters)))


def thread_key(thread: Thread) -> tuple[str, str, str, str]:
    return thread.engine, thread.session, thread.subagent, thread.cwd


def get_cursor(db: sqlite3.Connection, thread: Thread, reader: str) -> ReviewCursor:
    found = _marks(db, "(engine, session, subagent, cwd, reader) = (?, ?, ?, ?, ?)", *thread_key(thread), reader)
    return found[0] if found else ReviewCursor(*thread_key(thread), reader)


def queued_cursors(db: sqlite3.Connection, reader: str = "") -> list[ReviewCursor]:
    """Those that never failed first, so that none starves behind one that always does; and of those, the latest."""
    return _marks(db, "queued AND ? IN ('', reader) ORDER BY failures, queued DESC", reader)


def save_cursor(db: sqlite3.Connection, saved: ReviewCursor) -> None:
    db.execute(f"INSERT OR REPLACE INTO reviewed VALUES ({', '.join('?' * len(saved))})", saved)


def forget_conversation(db: sqlite3.Connection, conversation: tuple[str, str]) -> bool:
    """Whether there was anything."""
    marks = db.execute(f"DELETE FROM reviewed WHERE {_CONVERSATION}", conversation).rowcount
    mention = json.dumps(also_quotes_note(conversation[1]), ensure_ascii=False)[1:-1]
    logged = db.execute(f"DELETE FROM runs WHERE {_CONVERSATION} OR instr(notes, ?)", (*conversation, mention)).rowcount
    return marks + logged > 0


def also_quotes_note(session: str) -> str:
    """Return a sentence for a note that draws on another conversation, so that it is forgotten with that too."""
    return f"It also quotes {session}."


def scopes_to_weigh(db: sqlite3.Connection) -> list[str]:
    """Those with beliefs that may have become worth proposing. They outlast a review that is cut short."""
    return list(json.loads(sqlite.get_meta(db, "to_weigh") or "[]"))


def set_scopes_to_weigh(db: sqlite3.Connection, scopes: Iterable[str]) -> None:
    sqlite.set_meta(db, "to_weigh", json.dumps(list(dict.fromkeys(scopes))))


def log_run(db: sqlite3.Connection, run: LoggedRun) -> None:
    row = *run[:-1], json.dumps(run.notes, ensure_ascii=False)
    made = db.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
    db.execute("DELETE FROM runs WHERE id <= ?", ((made.lastrowid or 0) - _RUNS_KEPT,))


def latest_runs(db: sqlite3.Connection, limit: int, session: str = "") -> list[LoggedRun]:
    """The latest first. A session is named by the start of its id."""
    query = "SELECT * FROM runs WHERE substr(session, 1, length(?1)) = ?1 ORDER BY id DESC LIMIT ?2"
    rows = db.execute(query, (session, limit))
    return [LoggedRun._make([*row[1:-1], list(map(RunNote._make, json.loads(row[-1])))]) for row in rows]


def kept_by_models(db: sqlite3.Connection) -> set[str]:
    """Return the short ids of the beliefs that a model wrote, as far as the log of runs goes back."""
    rows = db.execute("SELECT notes FROM runs WHERE model != ''")
    notes = [RunNote._make(note) for (row,) in rows for note in json.loads(row)]
    return {note.id for note in notes if note.verdict == "kept"}


def erase_texts(db: sqlite3.Connection, texts: Iterable[str]) -> None:
    """Every run, summary and cause that has one of them. A model may have changed its case."""
    for text in texts:
        escaped = json.dumps(text, ensure_ascii=False)[1:-1]
        db.execute("DELETE FROM runs WHERE instr(lower(notes), lower(?))", (escaped,))
        for column in ("summary", "cause"):
            db.execute(f"UPDATE reviewed SET {column} = '' WHERE instr(lower({column}), lower(?))", (text,))


def erase_runs_about(db: sqlite3.Connection, identifiers: Iterable[str]) -> None:
    db.executemany("DELETE FROM runs WHERE instr(notes, ?)", [(f'"{short_id(each)}"',) for each in identifiers])


def model_calls_on(db: sqlite3.Connection, day: str) -> int:
    return int(db.execute("SELECT total(count) FROM model_calls WHERE day = ?", (day,)).fetchone()[0])


def count_model_call(db: sqlite3.Connection, day: str, change: int) -> None:
    upsert = "INSERT INTO model_calls VALUES (?1, max(?2, 0)) ON CONFLICT (day) DO UPDATE SET count = count + ?2"
    db.execute(upsert, (day, change))
