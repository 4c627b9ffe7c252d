"""How soon `lore mcp` lists its tools, what it holds, and what the first call costs. `./task bench mcp`"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.support import clients, mcp_lines
from tests.support.homes import PROGRAMS, Home
from tests.support.mock_model import MockModel

TARGET_RATIO = 8
TARGET_MB = 25
SESSIONS = {
    "2026-07-28": ("2026-07-28", "lore", "lore_memory_list"),
    "2025-11-25": ("2025-11-25", "lore", "lore_memory_list"),
    "2025-11-25, Engram's tools": ("2025-11-25", "engram", "mem_context"),
}


def bare_python(home):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "pass"], env=home.env, check=True)
    return time.perf_counter() - started


def megabytes(process):
    parent = psutil.Process(process.pid)
    return sum(member.memory_info().rss for member in (parent, *parent.children(recursive=True))) / 1e6


def session(home, version, tools, tool=None):
    """Return the seconds and megabytes of one session: up to the list and, with `tool`, of two calls."""
    figures = {}
    started = time.perf_counter()
    with mcp_lines.Session(home, [PROGRAMS / "lore", "mcp", "--engine", "claude", "--tools", tools], version) as client:
        client.open()
        assert client.ask("tools/list")["result"]["tools"]
        figures["list"] = time.perf_counter() - started
        figures["before"] = megabytes(client.process)
        for call in ("first", "second") if tool else ():
            started = time.perf_counter()
            assert not client.ask("tools/call", name=tool, arguments={})["result"]["isError"]
            figures[call] = time.perf_counter() - started
            figures["after"] = megabytes(client.process)
    return figures


def report_session(home, name, runs):
    version, tools, tool = SESSIONS[name]
    floors = []
    openings = []
    for _ in range(runs):
        floors.append(bare_python(home))
        openings.append(session(home, version, tools))
    calls = [session(home, version, tools, tool) for _ in range(3)]
    floor = statistics.median(floors)

    def row(label, samples, key, target=None):
        median = statistics.median(sample[key] for sample in samples)
        if key in ("before", "after"):
            figure = median
            text = f"{median:7.1f} MB"
        else:
            figure = median / floor
            text = f"{median * 1000:7.1f} ms {figure:6.1f} times"
        verdict = "" if target is None else f"target {target}{'  MISSED' if figure > target else ''}"
        print(f"  {label:<30} {text:<25} {verdict}")

    print(f"Protocol {name}; python -c pass takes {floor * 1000:.1f} ms")
    row("from the start to the list", openings, "list", TARGET_RATIO)
    row("memory before the first call", openings, "before", TARGET_MB)
    row("the first call", calls, "first")
    row("the second call", calls, "second")
    row("memory after them", calls, "after")


def report_first_turns(folder, turns):
    """Count the first turns whose proposal arrives, in real clients as setup leaves them, with every core busy."""
    with ExitStack() as cleanup:
        model = MockModel()
        cleanup.callback(model.close)
        for _ in range(os.cpu_count()):
            busy = cleanup.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            cleanup.callback(busy.kill)
        for kind in (clients.Claude, clients.Codex):
            home = Home(folder / kind.name)
            client = kind(home, model)
            home.json("setup", "--yes")
            seconds = []
            for turn in range(turns):
                model.script = {"please remember": [client.tool("lore_remember", text=f"Service {turn} uses pnpm")]}
                started = time.perf_counter()
                client.ask("please remember")
                seconds.append(time.perf_counter() - started)
            home.dismiss_worker()
            print(
                f"{kind.name}: {len(home.proposed())} of {turns} first-turn proposals arrived; "
                f"a turn took {statistics.median(seconds):.1f} s, at a load of {psutil.getloadavg()[0]:.0f}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--turns", type=int, default=0, help="also try this many first turns in Claude Code and Codex")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder) / "home")
        home.add("Use pnpm")
        first = session(home, "2025-11-25", "lore")
        print(f"The first start after an install, without setup: {first['list']:.2f} s, {first['before']:.1f} MB")
        for name in SESSIONS if options.runs else ():
            report_session(home, name, options.runs)
        if options.turns:
            report_first_turns(Path(folder), options.turns)


if __name__ == "__main__":
    main()
