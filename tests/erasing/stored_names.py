"""Lists the files and tables in a store's folder. As a program, it lists all that appear while every command is run."""

import json
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

from tests.release import story


def in_folder(root):
    """Return (file, "") for each file, and (file, table) for each table of a database."""
    names = set()
    for path in root.rglob("*"):
        # The worker may delete a file, or still be making it.
        with suppress(FileNotFoundError, sqlite3.OperationalError):
            if path.is_file():
                file = path.relative_to(root).as_posix()
                names.add((file, ""))
                names.update((file, table) for table in tables_of(path))
    return names


def tables_of(path):
    with open(path, "rb") as file:
        if file.read(15) != b"SQLite format 3":
            return []
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as db:
        rows = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
        return [name for (name,) in rows]


def during_story(hub_url, root):
    """Look after each command, since a later one may delete what an earlier one stored."""
    names = set()
    run_command = story.run

    def run_and_look(*args, **options):
        answer = run_command(*args, **options)
        names.update(in_folder(root))
        return answer

    story.run = run_and_look
    story.tell(hub_url)
    return names


if __name__ == "__main__":
    print(json.dumps(sorted(during_story(sys.argv[1], Path(sys.argv[2])))))
