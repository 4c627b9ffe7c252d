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
_TAG = "LORE_EVAL_RUN"
_POLL = 0.2
_SWEEPS = 50
_LOOKS = 100


class Stopped(Exception):
    """Says why."""


class Family:
    """The agents start each shell in a session of its own, and a daemon leaves its parent. So a process belongs if it
    was ever seen below one that does, if it is in the session of one that was started here, or if it has the tag.
    """

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._folder = folder
        self._env = {**env, "PWD": str(folder), _TAG: os.urandom(8).hex()}
        self._started: list[subprocess.Popen[bytes]] = []
        self._seen: set[psutil.Process] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Only now, since a check may need the server that the runner started."""
        for _sweep in range(_SWEEPS):
            if not (living := self._living()):
                break
            for process in living:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.02)
        for each in self._started:
            each.poll()

    def run(self, command: str | Sequence[str], given: Path, output: Path, seconds: float, **env: str) -> int:
        """A string goes to the shell. Output goes to a file, since a child could hold a pipe open for ever."""
        deadline = time.monotonic() + seconds
        with open(given, "rb") as stdin, open(output, "ab") as stdout:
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
                    return process.wait(_POLL)
                self._look_below()
                if time.monotonic() > deadline:
                    raise Stopped(f"was stopped after {seconds:g} s")
                if os.fstat(stdout.fileno()).st_size > MAX_OUTPUT:
                    raise Stopped(f"was stopped after {MAX_OUTPUT >> 20} MiB of output")

    def _look_below(self) -> None:
        self._seen = {each for each in self._seen if each.is_running()}
        covered: set[psutil.Process] = set()
        for each in sorted(self._seen, key=lambda each: each.pid):
            with suppress(psutil.Error):
                covered.update(() if each in covered else each.children(recursive=True))
        self._seen |= covered

    def _living(self) -> list[psutil.Process]:
        self._look_below()
        # A session's id is given to no other process while the session has a member.
        reused = {each.pid for each in self._started if each.returncode is not None and psutil.pid_exists(each.pid)}
        sessions, found = {each.pid for each in self._started} - reused, []
        for each in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                is_ours = each in self._seen or (hasattr(os, "getsid") and os.getsid(each.pid) in sessions)
                if each.status() != psutil.STATUS_ZOMBIE and (is_ours or _tag(each) == self._env[_TAG]):
                    found.append(each)
        return found


def _tag(process: psutil.Process) -> str | None:
    """Linux shows no environment in the middle of an exec, so an empty one counts once the command stands still."""
    environment = process.environ()
    if not environment and sys.platform == "linux" and os.getsid(process.pid):  # the kernel's threads have no session
        for _look in range(_LOOKS):
            command, environment = process.cmdline(), process.environ()
            if environment or (command and command == process.cmdline()):
                break
            time.sleep(0.01)
    return environment.get(_TAG)
