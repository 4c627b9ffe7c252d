"""The time and memory of large imports, and how soon a changed document is searchable. `./task bench importing`"""

import argparse
import json
import os
import re
import resource
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from tests.bench.beliefs import Language, timed
from tests.support.homes import PROGRAMS, Home, terminal

# Each row's file and options. Without --restore, an export is replayed aside and then imported like any other memory.
ROWS = {
    "json": ["memories.json"],
    "in-use": ["memories.json"],  # into a store that has a fact, and so a backup to keep up to date
    "markdown": ["notes.md"],
    "chat": ["chat.jsonl"],
    "export": ["export.jsonl"],
    "restore": ["export.jsonl", "--restore"],
}
ROWS_WITH_TARGET = ("json", "markdown")


class Measured(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float
    longest_wait: float  # of another writer


def write_sources(folder, claims):
    turns = [{"session": f"s{number // 50}", "role": "user", "content": each} for number, each in enumerate(claims)]
    memories = [{"claim": claim, "created_at": "2026-01-31"} for claim in claims]
    (folder / "memories.json").write_text(json.dumps({"memories": memories}))
    (folder / "notes.md").write_text("".join(f"- {claim}\n" for claim in claims))
    (folder / "chat.jsonl").write_text("\n".join(map(json.dumps, turns)))


def bare_insert(claims):
    """Return the seconds that it takes to put the texts into a word index, 500 to a commit, with lore's durability."""
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(Path(folder, "floor.db"))) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        db.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'porter ascii')")
        start = time.perf_counter()
        for first in range(0, len(claims), 500):
            with db:
                db.executemany("INSERT INTO words VALUES (?)", [(claim,) for claim in claims[first : first + 500]])
        return time.perf_counter() - start


def wait_for_write_lock(home):
    """Return the seconds that another writer has to wait just now."""
    path = home.root / "lore.db"
    if not path.exists():
        return 0
    with closing(sqlite3.connect(path, timeout=600, isolation_level=None)) as db:
        return timed(lambda: db.execute("BEGIN IMMEDIATE"))[0]


def peak_megabytes(pid):
    """Return the sum of the peak memories so far of a running process and of its children. It needs Linux."""
    try:
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):  # it has just ended
        return 0
    return (int(peak[1]) * 1024 / 1e6 if peak else 0) + sum(map(peak_megabytes, children))


def processor_seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_import(home, arguments):
    """Run one whole `lore import` at a terminal, while another writer keeps asking for the lock."""
    megabytes = 0
    longest_wait = 0
    processor_before = processor_seconds_of_children()
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = ["lore", "import", *arguments]
    with terminal() as stdin, subprocess.Popen(command, env=home.env, cwd=home.cwd, stdin=stdin, **quiet) as child:
        while child.poll() is None:
            megabytes = max(megabytes, peak_megabytes(child.pid))
            longest_wait = max(longest_wait, wait_for_write_lock(home))
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.05)
    assert child.returncode == 0
    seconds = time.perf_counter() - start
    return Measured(seconds, processor_seconds_of_children() - processor_before, megabytes, longest_wait)


def new_home(folder, programs, row=""):
    home = Home(tempfile.mkdtemp(dir=folder))
    home.env["PATH"] = f"{programs}{os.pathsep}{home.env['PATH']}"
    home.approves_env = False
    if row == "in-use":
        home.add("Deploy from main")
    return home


def print_row(name, measured, floor):
    print(
        f"{name:<9} {measured.seconds:6.1f} s ({measured.processor_seconds:.1f} s of processor),"
        f" {measured.seconds / floor:.1f} times the bare insert; {measured.megabytes:.0f} MB (target 200);"
        f" another writer waited {measured.longest_wait:.2f} s (target 1)",
        flush=True,
    )


def imports(folder, count, rows, others):
    language = Language()
    claims = [language.claim() for _ in range(count)]
    write_sources(folder, claims)
    floor = statistics.median(bare_insert(claims) for _ in range(3))
    print(f"the bare insert of {count:,} texts: {floor:.2f} s")
    json_home = None
    for name in filter(rows.__contains__, ROWS):
        file_name, *options = ROWS[name]
        path = folder / file_name
        if not path.exists():
            if json_home is None:
                json_home = new_home(folder, PROGRAMS)
                json_home.json("import", folder / "memories.json", timeout=None)
            json_home.json("export", path, timeout=None)
        home = new_home(folder, PROGRAMS, name)
        measured = run_import(home, [path, *options])
        print_row(name, measured, floor)
        known = home.json("import", path, "--dry-run", timeout=None)["known"]
        print(f"  {known:,} records known afterwards")
        if name == "json":
            json_home = home
        for programs in others:
            other = run_import(new_home(folder, programs, name), [path, *options])
            print_row("  beside", other, floor)
            target = " (target 5)" if name in ROWS_WITH_TARGET else ""
            print(
                f"  {programs} takes {other.seconds / measured.seconds:.1f} times as long{target},"
                f" and {other.processor_seconds / measured.processor_seconds:.1f} times the processor"
            )


def watching(folder, documents, runs):
    home, language = Home(folder / "home"), Language()
    for number in range(documents):
        (path := home.cwd / f"docs/{number % 20}/{number}.md").parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"## {language.claim()}\n\n{language.claim()}\n\n" for _ in range(10)))
    home.json("docs", "add", "docs")
    with subprocess.Popen(
        ["lore", "docs", "watch", "--json"], env=home.env, cwd=home.cwd, stdout=subprocess.PIPE
    ) as watcher:
        watcher.stdout.readline()
        times = []
        for number in range(runs):
            time.sleep(0.3)
            times.append(
                timed(lambda number=number: (path.write_text(f"needle{number}"), watcher.stdout.readline()))[0]
            )
            assert home.hits(f"needle{number}")
        watcher.terminate()
    median, most = statistics.median(times), max(times)
    print(f"a change among {documents:,} documents: median {median:.2f} s, at most {most:.2f} s (target 1)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--rows", nargs="+", choices=[*ROWS, "watch"], default=[*ROWS, "watch"])
    parser.add_argument(
        "--beside",
        action="append",
        default=[],
        type=lambda folder: Path(folder).absolute(),
        metavar="FOLDER",
        help="also time the lore in this folder, such as another environment's bin",
    )
    options = parser.parse_args()
    for programs in options.beside:
        if not (programs / "lore").exists():
            parser.error(f"{programs} has no program named lore")
    with tempfile.TemporaryDirectory() as folder:
        if "watch" in options.rows:
            watching(Path(folder), 1000, 21)
        imports(Path(folder), options.records, options.rows, options.beside)


if __name__ == "__main__":
    main()
