"""A scratch home in which lore's real programs run, with a cleared environment."""

import json
import os
import shutil
import subprocess
import sysconfig
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from lore import worker
from lore.admin import guarded_environment
from lore.base import files, wake_worker

PROGRAMS = Path(sysconfig.get_path("scripts"))
REPOSITORY = Path(__file__).parents[2]
CLAUDE_SHELL = {"CLAUDECODE": "1", "AI_AGENT": "claude-code_2-1-358_agent", "CLAUDE_CODE_SESSION_ID": "c-1"}
CODEX_SHELL = {"CODEX_THREAD_ID": "x-1", "CODEX_TOOL_CALL_ID": "call_1", "CODEX_CI": "1"}
ATTENDED = {"CLAUDECODE": "1", "AI_AGENT": "claude-code_2-1-358_harness", "CLAUDE_CODE_SESSION_ATTENDED": "1"}


@contextmanager
def terminal():
    ends = os.openpty()
    try:
        yield ends[1]
    finally:
        for end in ends:
            os.close(end)


class Home:
    forkers = None  # only under pytest: the demo and the benchmarks start every program afresh
    approves_env = True

    def __init__(self, path, remote="https://example.com/acme/shop.git"):
        self.path = Path(os.path.realpath(path))
        self.path.mkdir(parents=True, exist_ok=True)
        self.root = self.path / ".claude" / "lore"
        self.env = {
            "HOME": str(self.path),
            "PATH": os.pathsep.join(
                [str(PROGRAMS), "/usr/bin", "/bin", os.path.dirname(shutil.which("git") or "/bin/")]
            ),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._approved = dict(self.env)
        self.cwd = self.repository("shop", remote) if remote else self.path

    def approve_env(self):
        """What a test puts in `env` is the person's own choice, so hooks and the worker use it too.

        The `env` of a single call is not approved, as a project's would not be. `approves_env` turns this off.
        """
        if self.approves_env and self.env != self._approved:
            with suppress(OSError):  # some tests make the store read-only
                guarded_environment.ApprovedVariables(Path(files.store_root(self.env))).add(self.env, self.env)
                self._approved = dict(self.env)

    def repository(self, name, remote=None):
        folder = self.path / name
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main", cwd=folder)
        if remote:
            self.git("remote", "add", "origin", remote, cwd=folder)
        return folder

    def git(self, *args, cwd=None):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *map(str, args)]
        subprocess.run(command, cwd=cwd or self.cwd, env=self.env, check=True, capture_output=True)

    def commit(self, cwd=None, message="Start"):
        self.git("commit", "-q", "--allow-empty", "-m", message, cwd=cwd)

    def run(self, *command, env=None, cwd=None, tty=False, input="", **options):
        self.approve_env()
        options = {
            "env": self.env | (env or {}),
            "cwd": cwd or self.cwd,
            "capture_output": True,
            "timeout": 120,
        } | options
        command = [str(word) for word in command]
        if not tty:
            return subprocess.run(command, input=input, text=isinstance(input, str), **options)
        with terminal() as stdin:
            return subprocess.run(command, stdin=stdin, text=True, **options)

    def fork(self, *command, env=None, cwd=None, **options):
        self.approve_env()
        return self.forkers.run(*command, env=self.env | (env or {}), cwd=cwd or self.cwd, **options)

    def lore(self, *args, tty=True, **options):
        """By default as a person, at a terminal."""
        is_forked = self.forkers and shutil.which("lore", path=self.env["PATH"]) == str(PROGRAMS / "lore")
        done = (self.fork if is_forked else self.run)("lore", *args, tty=tty, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *args, **options):
        done = self.lore(*args, "--json", **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def error(self, *args, **options):
        done = self.lore(*args, "--json", **options)
        error = json.loads(done.stdout)["error"]
        assert done.returncode == (2 if error["code"] == "usage" else 1)
        assert error["message"] and error["hint"]
        return error

    def add(self, text, *args, **options):
        return self.json("memory", "add", text, *args, **options)["id"]

    def propose(self, text, *args, **options):
        return self.add(text, *args, env=CLAUDE_SHELL, tty=False, **options)

    def facts(self, **options):
        return [fact["text"] for fact in self.json("memory", "show", **options)["facts"]]

    def pending(self, *args, **options):
        return self.json("pending", *args, **options)["proposals"]

    def beliefs(self, *args, **options):
        return self.json("belief", "list", *args, **options)["beliefs"]

    def claims(self, *args, **options):
        return sorted(belief["claim"] for belief in self.beliefs(*args, **options))

    def proposed(self, *args, **options):
        return sorted(proposal["text"] for proposal in self.pending(*args, **options))

    def hits(self, *args, **options):
        return self.json("search", *args, **options)["hits"]

    def found(self, *args, **options):
        return [hit["session_id"] for hit in self.hits(*args, **options)]

    def entries(self, session, *args):
        entries = self.json("session", session, "--limit", 400, *args)["entries"]
        return [(entry["role"], entry["text"] or entry["file"] or "") for entry in entries]

    def hook(self, name, *args, engine="claude", session="s-1", env=None, **fields):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(self.cwd), "transcript_path": None} | fields
        done = self.run("lore-hook", "--engine", engine, *args, env=env, input=json.dumps(event))
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout or "{}")

    def start(self, *args, source="startup", **options):
        return context(self.hook("SessionStart", *args, source=source, **options))

    def prompt(self, text="hello", **options):
        return context(self.hook("UserPromptSubmit", prompt=text, **options))

    def dismiss_worker(self):
        """With its request withdrawn, a worker ends after the round that it is in."""
        (self.root / wake_worker.REQUEST_FILE).unlink(missing_ok=True)
        with filelock.FileLock(self.root / worker.LOCK, timeout=90):
            pass

    def bytes_on_disk(self):
        return b"".join(path.read_bytes() for path in self.root.rglob("*") if path.is_file())


def context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")
