"""How long the installed hook and the review take, as ratios to `python -c pass`. Run it with `./task bench hooks`."""

import argparse
import json
import os
import platform
import random
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from functools import partial
from itertools import count
from pathlib import Path

import filelock

from lore import worker
from lore.admin import guarded_environment
from lore.admin.open_context import open_context
from lore.agents import bundled_files, hook_tables
from lore.base import files, wake_worker
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.core.model.op_classes import CAPPED_GROUPS
from lore.core.model.ops import Guard, ItemId, Propose, Value
from lore.core.store import log
from lore.memory import edit_facts
from lore.review import decide, review_queue
from lore.sync import remote_state
from tests.support.machines import KEY
from tests.support.servers import wait_for

PROGRAMS = Path(sys.executable).parent
WORDS = "build cache deploy test branch schema index token queue worker always never before after prefer".split()  # noqa: SIM905
FACT_CHARS = 77


def fill(env, cwd, ops):
    """Through the real write path: full caps, a long history of edits and rejections, and twenty proposals."""
    rng, serial = random.Random(1), count()

    def draft(scope, slot):
        text = f"{next(serial)} {' '.join(rng.choices(WORDS, k=20))}"
        if scope == "filemap":
            return FactDraft(text[: FACT_CHARS - 14] + ".", path=f"src/{slot:03}.py")
        return FactDraft(text[: FACT_CHARS - 1] + ".", topic=f"t{slot}")

    person, agent = Actor("person", "cli"), Actor("agent", "mcp")
    with open_context(env, cwd, person) as ctx:
        ctx.store.journal().db.execute("PRAGMA synchronous = OFF")
        slots = [
            (scope, slot)
            for scope in CAPPED_GROUPS
            for slot in range(ctx.scopes.location.caps[scope] // (FACT_CHARS + 3))
        ]
        for scope, slot in slots:
            edit_facts.add(ctx, scope, draft(scope, slot))
        while (missing := ops - 20 - log.counts(ctx.store.db())["ops"]) > 0:
            for scope, slot in rng.choices(slots, k=min(missing, 900)):
                edit_facts.add(ctx, scope, draft(scope, slot))
            ctx.actor = agent
            proposals = [
                edit_facts.add(ctx, "project", FactDraft(f"Status {next(serial)}")).id
                for _ in range(min(missing // 20, 50))
            ]
            ctx.actor = person
            decide.reject(ctx, proposals)
        ctx.actor = agent
        for slot in range(20):
            edit_facts.add(ctx, "project", draft("project", slot))
        groups = [ctx.scopes.cap_groups()[key] for key in CAPPED_GROUPS]
        facts = sum(len(edit_facts.listing(ctx, group).facts) for group in groups)
        pending = len(review_queue.pending(ctx))
        print(f"{log.counts(ctx.store.db())['ops']:,} ops, {facts} facts in force, {pending} pending")


def add_rules(env, cwd):
    """200 guards, 50 of each kind, on 100 facts; and 500 facts for 100 folders. All are in force."""
    with open_context(env | {"LORE_MEMORY_CAP": "20000"}, cwd, Actor("person", "cli")) as ctx:
        ctx.store.journal().db.execute("PRAGMA synchronous = OFF")
        for number in range(50):
            program = ("git", "npm", "docker", "kubectl", "make")[number % 5]
            on_commands = [
                Guard("deny-command", f"{program} verb{number} --force"),
                Guard("require", f"make check{number}", f"{program} ship{number}"),
            ]
            on_files = [Guard("deny-edit", f"frozen{number}/**"), Guard("deny-text", f"banned{number}(")]
            edit_facts.add(ctx, "project", FactDraft(f"Rule {number} about commands", guards=on_commands))
            edit_facts.add(ctx, "project", FactDraft(f"Rule {number} about files", guards=on_files))
        for number in range(500):
            text = f"Fact {number} for a folder".ljust(FACT_CHARS, ".")
            edit_facts.add(ctx, "project", FactDraft(text, paths=[f"packages/p{number % 100}/**"]))
    Path(env["HOME"], ".claude/lore/config.toml").write_text("memory_cap = 20000\n")


def measure_tool_calls(env, cwd, runs, clock):
    def timed(*command, expect=b"", **event):
        data = json.dumps({"cwd": str(cwd), **event}).encode()
        start = clock()
        done = subprocess.run(command, input=data, env=env, cwd=cwd, capture_output=True, check=True)
        elapsed = clock() - start
        assert (expect in done.stdout) if expect else not done.stdout, done.stdout[:300]
        return elapsed

    def hook(session, name, tool, expect=b"", **arguments):
        event = {"hook_event_name": name, "session_id": session, "tool_name": tool, "tool_input": arguments}
        return timed(PROGRAMS / "lore-hook", "--engine", "claude", expect=expect, **event)

    rounds = []
    for number in range(runs + 1):
        before = partial(hook, f"t{number}", "PreToolUse")
        after = partial(hook, f"t{number}", "PostToolUse")
        plain = "git log --oneline src/app.py 2>&1 | head -5"
        edit = {"file_path": str(cwd / "src/app.py"), "old_string": "a", "new_string": "b"}
        row = {"python -c pass": timed(sys.executable, "-c", "pass")}
        row["command that concerns none (target 2.2)"] = before("Bash", command=plain)
        row["after that command (target 2.2)"] = after("Bash", command=plain)
        row["read that concerns none (target 2.2)"] = before("Read", file_path=edit["file_path"])
        row["edit that concerns none (target 2.2)"] = before("Edit", **edit)
        row["after that edit (target 2.2)"] = after("Edit", **edit)
        row["command, parsed and let through (target 4.5)"] = before("Bash", command="echo 'git verb0 --force'")
        row["command that writes a file (target 4.5)"] = before("Bash", command="echo x > src/app.py")
        row["command, parsed and stopped (target 4.5)"] = before("Bash", b"Rule 0", command="git verb0 --force")
        row["read that brings path facts"] = before("Read", b"Fact 7 ", file_path=str(cwd / "packages/p7/a.py"))
        row["end of a turn that edited"] = hook(f"t{number}", "Stop", "")
        rounds.append(row)
    assert not Path(env["HOME"], ".claude/lore", files.HOOK_FAILURE).exists()
    return {name: statistics.median(row[name] for row in rounds[1:]) for name in rounds[0]}


def processor_time_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Transcript:
    """A long Claude Code conversation, in the client's record shapes."""

    def __init__(self, path):
        self.path, self.last = path, None

    def add(self, **record):
        record = {"parentUuid": self.last, **record, "uuid": str(uuid.uuid4())}
        self.last = record["uuid"]
        with open(self.path, "a") as file:
            print(json.dumps(record, separators=(",", ":")), file=file)

    def turn(self, hook_output):
        if hook_output:
            text = json.loads(hook_output)["hookSpecificOutput"]["additionalContext"]
            self.add(type="attachment", attachment={"type": "hook_additional_context", "content": [text]})
        for _ in range(20):
            self.add(type="user", message={"content": "output " * 700})


def wait_for_worker(env):
    with filelock.FileLock(Path(env["HOME"], ".claude/lore", worker.LOCK), timeout=300):
        pass
    time.sleep(0.3)  # while it exits


def measure(env, cwd, edit, runs, clock):
    transcript = Transcript(Path(env["HOME"], "transcript.jsonl"))

    def timed(*command, expect, env=env, **event):
        data = json.dumps({"cwd": str(cwd), "transcript_path": str(transcript.path)} | event).encode()
        start = clock()
        done = subprocess.run(command, input=data, env=env, cwd=cwd, capture_output=True, check=True)
        elapsed = clock() - start
        assert (expect in done.stdout) if expect else not done.stdout, done.stdout[:300]
        if event.get("session_id") == "long":
            transcript.turn(done.stdout)
        return elapsed

    def start(engine, session, *part):
        command = [PROGRAMS / "lore-hook", "--engine", engine, *part]
        return timed(*command, expect=b"<lore-memory", hook_event_name="SessionStart", session_id=session)

    def prompt(engine, session, expect):
        command = [PROGRAMS / "lore-hook", "--engine", engine]
        return timed(*command, expect=expect, hook_event_name="UserPromptSubmit", session_id=session, prompt="hi")

    def with_sync(session):
        # From a subfolder, which has a cache entry of its own. The worker is waited for, but not timed.
        paired = env | {
            "LORE_SYNC_URL": f"{env['HOME']}/shared",
            "LORE_SYNC_HMAC_KEY": KEY,
            "LORE_SYNC_CLASSES": "skills",
        }
        approved = guarded_environment.ApprovedVariables(Path(env["HOME"], ".claude/lore"))
        if approved.is_empty:  # each approval would make the next round's first row a first time in its folder
            approved.add(paired, paired)
        (folder := cwd / "paired").mkdir(exist_ok=True)

        def hook(name, expect):
            command = [PROGRAMS / "lore-hook", "--engine", "codex"]
            return timed(*command, expect=expect, env=paired, hook_event_name=name, session_id=session, cwd=str(folder))

        def and_the_worker(run):
            wait_for_worker(env)  # one that another row woke would serve the request, and it has no remote
            began, elapsed = time.time() * 1000, run()
            with open_context(paired, cwd, Actor("job", "cli")) as ctx:
                wait_for(lambda: remote_state.get(ctx.store.db(), paired["LORE_SYNC_URL"]).synced_at >= began, 300)
            wait_for_worker(env)  # or it would slow the next rows
            return elapsed

        hook("SubagentStart", b"<lore-memory")  # fills that cache entry, which `first_time` removed
        row = {"start that wakes the worker (target 3)": and_the_worker(lambda: hook("SessionStart", b"<lore-memory"))}
        row["prompt with sync on (target 2)"] = hook("UserPromptSubmit", b"")
        os.utime(Path(env["HOME"], ".claude/lore", wake_worker.REQUEST_FILE), (0, 0))
        row["prompt that wakes the worker (target 2)"] = and_the_worker(lambda: hook("UserPromptSubmit", b""))
        return row

    start("claude", "long")
    for _ in range(200):
        transcript.turn(b"")
    # Interleaved, so that every row meets the same load. The first round warms the caches and is dropped.
    rounds = []
    for number in range(runs + 1):
        row = {"python -c pass": timed(sys.executable, "-c", "pass", expect=b"")}
        row["python -c 'import sqlite3'"] = timed(sys.executable, "-c", "import sqlite3", expect=b"")
        row["start, Claude Code, part 1 (target 3)"] = start("claude", f"a{number}", "--part", "1")
        row["start, Claude Code, part 2 (target 3)"] = start("claude", f"a{number}", "--part", "2")
        row["start, Codex, all parts (target 3)"] = start("codex", f"b{number}")
        row["prompt, nothing ever changed (target 2)"] = prompt("codex", f"b{number}", b"")
        edit()
        row["prompt that carries a change (target 2)"] = prompt("claude", "long", b"no longer true")
        row["prompt after that one (target 2)"] = prompt("claude", "long", b"")
        row["start, first time in a folder"] = first_time(env, lambda n=number: start("claude", f"c{n}", "--part", "1"))
        row |= with_sync(f"e{number}")
        row["lore pending"] = timed(PROGRAMS / "lore", "pending", expect=b"replace in")
        rounds.append(row)
    return {name: statistics.median(row[name] for row in rounds[1:]) for name in rounds[0]}


def small_memory(home, cwd):
    """Return the environment of a home whose 60 facts fit in one hook."""
    home.mkdir()
    env = {"HOME": str(home), "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    with open_context(env, cwd, Actor("person", "cli")) as ctx:
        for number in range(60):
            edit_facts.add(ctx, ("user", "project")[number % 2], FactDraft(f"Fact {number}".ljust(FACT_CHARS, ".")))
    return env


def run_together(commands, env, cwd, clock, event=None):
    """Start the commands at once, as a client starts an event's handlers. Return the time, and all that they print."""
    data = json.dumps(event).encode() + b"\n" if event else b""
    began = clock()
    processes = []
    for command in commands:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, cwd=cwd)
        process.stdin.write(data)
        process.stdin.close()
        processes.append(process)
    printed = b""
    for process in processes:
        with process:
            printed += process.stdout.read()
        assert process.returncode == 0
    return clock() - began, printed


def measure_starts(small_home, full_env, cwd, runs, clock):
    """All of Claude Code's handlers for an event, as setup and the plugin install them, each through the shell."""
    small_env = small_memory(small_home, cwd)
    subprocess.run([PROGRAMS / "lore", "setup", "claude", "--yes"], env=small_env, check=True, capture_output=True)
    settings = small_home / ".claude/settings.json"
    of_setup = json.loads(settings.read_text())
    settings.unlink()  # the plugin would yield to these
    plugin = bundled_files.folder("plugin")
    of_plugin = json.loads((plugin / "hooks/hooks.json").read_text())

    def handlers(hooks, name, env, session, blocks):
        commands = [["/bin/sh", "-c", handler["command"]] for handler in hook_tables.handlers_of(hooks, name)]
        event = {"hook_event_name": name, "session_id": session, "cwd": str(cwd)}
        event["transcript_path"] = f"{env['HOME']}/.claude/projects/shop/{session}.jsonl"
        if name == "SubagentStart":
            event |= {"agent_id": f"sub-{session}", "agent_type": "general-purpose"}
        event |= {"prompt": "hi"} if name == "UserPromptSubmit" else {"source": "startup"}
        env = env | {"CLAUDE_PLUGIN_ROOT": str(plugin), "LORE_DISABLE_INDEX": "1"}  # a worker has rows of its own
        elapsed, printed = run_together(commands, env, cwd, clock, event)
        assert printed.count(b"<lore-memory") == blocks, printed[:300]
        return elapsed

    rounds = []
    for _ in range(runs + 1):
        row = {"python -c pass": run_together([[sys.executable, "-c", "pass"]], small_env, cwd, clock)[0]}
        for way, hooks in (("setup", of_setup), ("plugin", of_plugin)):
            run = partial(handlers, hooks, env=small_env, session=str(uuid.uuid4()))
            row[f"all start handlers, small memory, {way} (target 4)"] = run("SessionStart", blocks=1)
            row[f"all subagent handlers, small memory, {way} (target 4)"] = run("SubagentStart", blocks=1)
            row[f"prompt through the shell, small memory, {way} (target 2)"] = run("UserPromptSubmit", blocks=0)
        row["all start handlers, full caps, setup"] = handlers(of_setup, "SessionStart", full_env, str(uuid.uuid4()), 3)
        rounds.append(row)
    return {name: statistics.median(row[name] for row in rounds[1:]) for name in rounds[0]}


def measure_status_line(home, cwd, proposals, runs, clock):
    """The status line and a start, beside a short queue and a long one."""
    home.mkdir()
    queues = {size: small_memory(home / str(size), cwd) for size in (20, proposals)}
    for size, env in queues.items():
        with open_context(env, cwd, Actor("agent", "mcp")) as ctx:
            journal = ctx.store.journal()
            scope = ctx.scopes.cap_groups()["project"].scopes[0]
            with journal.transaction():  # as a sync brings them
                for number in range(size):
                    journal.write(ItemId("memory", scope, journal.random_id()), Propose(Value(f"Proposal {number}")))

    def status_line(env, size):
        elapsed, printed = run_together([[PROGRAMS / "lore", "statusline"]], env, cwd, clock)
        assert f", {size:,} pending".encode() in printed, printed
        return elapsed

    rounds = []
    for number in range(runs + 1):
        row = {"python -c pass": run_together([[sys.executable, "-c", "pass"]], queues[20], cwd, clock)[0]}
        for size, env in queues.items():
            with open_context(env, cwd, Actor("person", "cli")) as ctx:
                edit_facts.add(ctx, "user", FactDraft(f"Edit {number}", topic="edit"))
            row[f"statusline, first after a write, {size:,} proposals"] = status_line(env, size)
            row[f"statusline, {size:,} proposals (target 3)"] = status_line(env, size)
            event = {"hook_event_name": "SessionStart", "session_id": f"s{number}", "cwd": str(cwd)}
            command = [PROGRAMS / "lore-hook", "--engine", "claude", "--part", "1"]
            row[f"start, part 1, {size:,} proposals (target 3)"], printed = run_together(
                [command], env, cwd, clock, event
            )
            assert b"await review" in printed, printed[:300]
        rounds.append(row)
    return {name: statistics.median(row[name] for row in rounds[1:]) for name in rounds[0]}


def first_time(env, start):
    for cached in Path(env["HOME"], ".claude/lore/cache/places").iterdir():
        cached.unlink()
    return start()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000)
    parser.add_argument("--proposals", type=int, default=10_000, help="how many wait, for the status line")
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--only-tool-calls", action="store_true", help="measure only guards and path facts")
    parser.add_argument("--no-tool-calls", action="store_true", help="leave out guards and path facts")
    parser.add_argument("--cpu", action="store_true", help="measure programs in processor time, for a busy machine")
    options = parser.parse_args()
    clock = processor_time_of_children if options.cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as folder:
        env, cwd = {"HOME": folder, "PATH": os.environ["PATH"]}, Path(folder, "shop")
        for command in (["init", "-q", cwd], ["-C", cwd, "remote", "add", "origin", "https://example.com/acme/shop"]):
            subprocess.run(["git", *command], env=env, check=True)
        fill(env, cwd, options.ops)
        edits = count()

        def edit():
            with open_context(env, cwd, Actor("person", "cli")) as ctx:
                edit_facts.add(ctx, "user", FactDraft(f"{next(edits)}".ljust(FACT_CHARS, "."), topic="t0"))

        print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {os.cpu_count()} cores")
        if not options.only_tool_calls:
            print_ratios(measure_starts(Path(folder, "small"), env, cwd, options.runs, clock))
            print_ratios(measure_status_line(Path(folder, "queue"), cwd, options.proposals, options.runs, clock))
            medians = measure(env, cwd, edit, options.runs, clock)
            medians["one decision in the review"] = time_one_decision(env, cwd)
            print_ratios(medians)
        if options.no_tool_calls:
            return
        add_rules(env, cwd)
        print("With 200 guards and 500 path facts:")
        print_ratios(measure_tool_calls(env, cwd, options.runs, clock))


def print_ratios(medians):
    for name, seconds in medians.items():
        print(f"{name:<60} {seconds * 1000:7.1f} ms {seconds / medians['python -c pass']:6.2f}")


def time_one_decision(env, cwd):
    """What the one-key review does between a key and the next card."""
    times = []
    with open_context(env, cwd, Actor("person", "cli")) as ctx:
        waiting = review_queue.pending(ctx)
        while waiting:
            start = time.perf_counter()
            decide.approve(ctx, [waiting[0].entry.id])
            waiting = review_queue.pending(ctx)
            times.append(time.perf_counter() - start)
    return statistics.median(times)


if __name__ == "__main__":
    main()
