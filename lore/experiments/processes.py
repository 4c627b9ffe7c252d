"""Running a case's programs within a time limit, and leaving none of them or of their children behind."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

MAX_OUTPUT = 16 << 20
_TAG_VARIABLE = "LORE_EVAL_RUN"
_POLL_SECONDS = 0.2
_MAX_KILL_ROUNDS = 50
_MAX_ENVIRONMENT_READS = 100


class ProcessStopped(Exception):
    """A program passed its limit of time or of output. The message says which."""


class ProcessFamily:
    """The programs of one case, with all their descendants.

    The agents start each shell in a session of its own, and a daemon leaves its parent. So a process belongs if it
    was ever seen below one that does, if it is in the session of one that was started here, or if it has the tag.
    """

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._folder = folder
        self._env = {**env, "PWD": str(folder), _TAG_VARIABLE: os.urandom(8).hex()}
        self._started: list[subprocess.Popen[bytes]] = []
        self._seen: set[psutil.Process] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Kill them all. Not sooner, since a check may need the server that the runner started."""
        for _round in range(_MAX_KILL_ROUNDS):
            living = self._living()
            if not living:
                break
            for process in living:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.02)
        for child in self._started:
            child.poll()

    def run(self, command: str | Sequence[str], input_file: Path, output_file: Path, seconds: float, **env: str) -> int:
        """Run a program, and return its exit code. A string goes to the shell.

        Output goes to a file, since a child could hold a pipe open for ever.
        """
        deadline = time.monotonic() + seconds
        with open(input_file, "rb") as stdin, open(output_file, "ab") as stdout:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                stdin=stdin,
                stdout=stdout,
                stderr=stdout,
                cwd=self._folder,
                env=self._env | env,
                start_new_session=True,
            )
            self._started.append(process)
            with suppress(psutil.Error):
                self._seen.add(psutil.Process(process.pid))
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(_POLL_SECONDS)
                self._note_descendants()
                if time.monotonic() > deadline:
                    raise ProcessStopped(f"was stopped after {seconds:g} s")
                if os.fstat(stdout.fileno()).st_size > MAX_OUTPUT:
                    raise ProcessStopped(f"was stopped after {MAX_OUTPUT >> 20} MiB of output")

    def _note_descendants(self) -> None:
        self._seen = {process for process in self._seen if process.is_running()}
        descendants: set[psutil.Process] = set()
        for process in sorted(self._seen, key=lambda process: process.pid):
            if process not in descendants:
                with suppress(psutil.Error):
                    descendants.update(process.children(recursive=True))
        self._seen |= descendants

    def _living(self) -> list[psutil.Process]:
        self._note_descendants()
        sessions = self._own_sessions()
        living = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.status() != psutil.STATUS_ZOMBIE and self._belongs(process, sessions):
                    living.append(process)
        return living

    def _own_sessions(self) -> set[int]:
        """Return the ids of the sessions that were started here, without those that another process has by now."""
        # A session's id is given to no other process while the session has a member.
        reused = {child.pid for child in self._started if child.returncode is not None and psutil.pid_exists(child.pid)}
        return {child.pid for child in self._started} - reused

    def _belongs(self, process: psutil.Process, sessions: set[int]) -> bool:
        if process in self._seen:
            return True
        if hasattr(os, "getsid") and os.getsid(process.pid) in sessions:
            return True
        return _tag_of(process) == self._env[_TAG_VARIABLE]


def _tag_of(process: psutil.Process) -> str | None:
    """Return the tag in a process's environment.

    Linux shows no environment in the middle of an exec, so an empty one counts once the command stands still.
    """
    environment = process.environ()
    if not environment and sys.platform == "linux" and os.getsid(process.pid):  # the kernel's threads have no session
        for _attempt in range(_MAX_ENVIRONMENT_READS):
            command = process.cmdline()
            environment = process.environ()
            if environment or (command and command == process.cmdline()):
                break
            time.sleep(0.01)
    return environment.get(_TAG_VARIABLE)
