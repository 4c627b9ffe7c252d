"""What indexing and searching cost, in whole processes. Run it with `./task bench search [OPTIONS]`."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from lore.history.indexing.what_is_kept import TextCleaner
from tests.support.homes import Home
from tests.support.transcripts import ClaudeTranscript

JSON_PASS = """import json, pathlib, sys, time
start = time.perf_counter()
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in open(path, "rb"):
        json.loads(line)
print(time.perf_counter() - start)"""
FLOOR = "python -c pass"
SWEEP_EVERY = 4  # rounds, for the rows that look at every conversation
QUESTION = "why did the database migration fail with a timeout error in the worker"  # all among its commonest words
AGENTS_SHELL = {"CLAUDECODE": "1", "AI_AGENT": "claude-code_agent"}
AWKWARD = (
    *("a1", "deadbeef", "password=", 'token="', "sk-", "eyJ", "eyJaaaaaaaa.", "://", "://a:", "curl -u ", "mysql -p"),
    *("bearer ", "A_KEY=", "key 1", "-----BEGIN PRIVATE KEY-----", "<private>", "<private ", "<lore-memory"),
    *("\x1b[", "\x1b]", "\u0301\u0316"),
)


def generate(folder, *options):
    """Write transcripts into a folder, unless it has them already, and return their planted targets."""
    needles = folder / "needles.json"
    if not needles.exists():
        command = [sys.executable, "-m", "tests.bench.make_transcripts", folder, *map(str, options)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return json.loads(needles.read_text("utf-8"))


@contextmanager
def home_with_history(kept, option, amount):
    """Yield a home with generated transcripts, and their targets. In a `kept` folder, it is made and indexed once."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Home(Path(kept or scratch, f"{option}-{amount}"), remote=None)
        shutil.rmtree(home.path / "shop", ignore_errors=True)
        home = Home(home.path)
        needles = generate(home.path / ".claude", f"--{option}", amount, "--seed", 1)
        if kept:
            shutil.rmtree(ClaudeTranscript(home).path.parent)  # what the last run added
            shutil.rmtree(home.root, ignore_errors=True)
            indexed = home.path / "indexed"
            if indexed.exists():
                shutil.copytree(indexed, home.root)
            else:
                timed(home, "lore", "index")
                shutil.copytree(home.root, indexed)
        yield home, needles


def timed(home, *command, env=None):
    """Seconds on the clock, seconds of processor time with its children's, and what it printed."""
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(command, env=home.env | (env or {}), cwd=home.cwd, capture_output=True, check=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4]), done.stdout.decode()


def peak_memory(home, *command):
    """In MB: the peaks of a process and of its children, added up. It needs Linux."""
    peaks = {}
    with subprocess.Popen(
        command, env=home.env, cwd=home.cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            for status in Path("/proc").glob("[0-9]*/status"):
                with suppress(OSError, KeyError):
                    fields = dict(
                        line.partition(":")[::2] for line in status.read_text("utf-8", "replace").splitlines()
                    )
                    if child.pid in (int(fields["Pid"]), int(fields["PPid"])):
                        peaks[fields["Pid"]] = int(fields["VmHWM"].split()[0])
            time.sleep(0.02)
    return sum(peaks.values()) * 1024 / 1e6


def first_index(home, needles, runs):
    memory, rounds = peak_memory(home, "lore", "index"), []
    for _ in range(runs):
        floor = float(timed(home, sys.executable, "-c", JSON_PASS, home.path / ".claude/projects")[2])
        shutil.rmtree(home.root)
        rounds.append((floor, *timed(home, "lore", "index")[:2]))
    floor, took, work = map(statistics.median, zip(*rounds, strict=True))
    size = (home.root / "index.db").stat().st_size / 1e6
    with ThreadPoolExecutor(2) as pool:
        first = sum(pool.map(lambda each: home.found(each["query"], "--all")[:1] == [each["session_id"]], needles))
    print(f"  first index: {took:.1f} s, {took / floor:.2f} times a json.loads pass of {floor:.2f} s (target 4)")
    print(f"  its processor time: {work / floor:.2f} times that pass")
    peak = f"{memory:.0f} MB (target 150)" if memory else "not measured"
    print(f"  peak memory {peak}; index {size:.0f} MB; found first: {first} of {len(needles)}")
    return took


def searches(home, needle, runs):
    """As on a machine in use: in a git checkout, with facts and a settings file."""
    home.add("Deploy from main")
    home.json("config", "set", "user_cap", 8000)
    long = home.path / "long"
    generate(long, "--mb", 50, "--session-mb", 50, "--seed", 2)
    talk = ClaudeTranscript(home).user("Hello")
    talk.raw(next(long.rglob("*.jsonl")).read_bytes())
    open_conversations = home.path / ".claude/sessions"  # as Claude Code keeps it
    open_conversations.mkdir(exist_ok=True)
    (open_conversations / "1.json").write_text(json.dumps({"sessionId": talk.id}), "utf-8")
    home.json("index")

    def search(text, expect, *options, env=None):
        seconds, _, printed = timed(home, "lore", "search", text, *options, env=env)
        assert expect in printed, text
        return seconds

    rounds = []
    for number in range(runs + 1):
        row = {FLOOR: timed(home, sys.executable, "-c", "pass")[0]}
        row["a planted target, --all"] = search(needle["query"], needle["session_id"], "--all")
        row["a question in common words"] = search(QUESTION, talk.id)
        row["a question in common words, --all"] = search(QUESTION, "resume:", "--all")
        talk.user(f"Now try the appended{number} line")
        row["a line just appended to 50 MB"] = search(f"appended{number}", talk.id)
        talk.user(f"And then the further{number} line")
        row["the same, asked by an agent"] = search(f"further{number}", talk.id, env=AGENTS_SHELL)
        subagent = talk.subagent(f"a{number}").assistant(f"I looked for the delegated{number} line")
        row["a subagent that has just begun"] = search(f"delegated{number}", subagent.id)
        if number % SWEEP_EVERY == 1:
            for options in ([], ["--all"]):
                row[", ".join(["a word that is nowhere", *options])] = search("qzxnowhere", "Nothing found", *options)
                word = f"opening{number}x{len(options)}"
                opened = ClaudeTranscript(home).user(f"Start on the {word} line")
                (open_conversations / "2.json").unlink(missing_ok=True)
                (open_conversations / "2.json").write_text(json.dumps({"sessionId": opened.id}), "utf-8")
                row[", ".join(["a conversation just opened", *options])] = search(word, opened.id, *options)
        rounds.append(row)
    medians = {name: statistics.median(row[name] for row in rounds[1:] if name in row) for name in rounds[1]}
    for name, seconds in medians.items():
        target = "" if name == FLOOR else " (target 7)"
        print(f"  {name:<36} {seconds * 1000:6.1f} ms {seconds / medians[FLOOR]:6.2f}{target}")


def forgetting(home, needle):
    print(f"  forgetting a conversation: {timed(home, 'lore', 'forget', '--yes', needle['session_id'])[0]:.1f} s")


def scrubbing():
    def seconds(piece, size):
        text, times = (piece * size)[:size], []
        for _ in range(3):
            start = time.perf_counter()
            TextCleaner(str).clean_and_split("user", text)
            times.append(time.perf_counter() - start)
        return min(times)

    ratios = {piece: seconds(piece, 200_000) / seconds(piece, 20_000) for piece in AWKWARD}
    worst = max(ratios, key=ratios.get)
    print(f"Scrubbing ten times the text takes at most {ratios[worst]:.1f} times as long (repeating {worst!r}).")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=int, nargs="*", default=[200, 2000], help="sizes of histories of long transcripts")
    parser.add_argument("--files", type=int, nargs="*", default=[20_000], help="and of histories of short ones")
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--only-searches", action="store_true")
    parser.add_argument("--keep", metavar="FOLDER", help="keep the histories and their indexes here, for the next run")
    options = parser.parse_args()
    if options.keep and not options.only_searches:
        parser.error("--keep needs --only-searches, since the other rows rebuild the index and forget a conversation")
    smallest = None
    for megabytes in options.mb:
        print(f"{megabytes:,} MB of transcripts", flush=True)
        with home_with_history(options.keep, "mb", megabytes) as (home, needles):
            if options.only_searches:
                searches(home, needles[0], options.runs)
                continue
            took = first_index(home, needles, 7 if megabytes < 1000 else 3)
            if smallest:
                print(f"  {took / smallest:.1f} times the time for {options.mb[0]:,} MB")
            smallest = smallest or took
            searches(home, needles[0], options.runs)
            forgetting(home, needles[0])
    for count in options.files:
        print(f"{count:,} short transcripts", flush=True)
        with home_with_history(options.keep, "files", count) as (home, needles):
            searches(home, needles[0], options.runs)
    if not options.only_searches:
        scrubbing()


if __name__ == "__main__":
    main()
