"""Runs `lore` in a process that is forked from one which has done the imports: they are most of a command's time.

The forker is this file, run as a program. A request is a line of JSON on its stdin, and so is the result on its stdout.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import re
import resource
import selectors
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

PROGRAMS = {"lore": "lore.cli.entry", "lore-hook": "lore.hook.main"}
# Few commands need these, and they would make every fork slower.
_NOT_PRELOADED = (
    "lore.adapters",
    "lore.__main__",
    "lore.web",
    "lore.tui",
    "lore.mcp",
    "lore.history.semantic",
    "lore.llm.bert",
    "lore.llm.cross_encoder",
    "lore.llm.local_encoder",
    "lore.llm.local_models",
    "lore.llm.onnx_graph",
)
_TIMEOUT = 120  # seconds


class Forkers:
    """As many as there are commands at once."""

    def __init__(self):
        self._idle = []

    def run(self, *command, env, cwd, tty=False, input="", stdin=None, limits=None, kill_at=0):
        """`stdin` is a path, `limits` are those of `resource` by name, and `kill_at` counts calls of SQLite."""
        try:
            forker = self._idle.pop()
        except IndexError:
            forker = _started()
        with tempfile.NamedTemporaryFile() as given:
            given.write(input.encode())
            given.flush()
            request = {"words": list(map(str, command)), "env": env, "cwd": cwd, "limits": limits or {}}
            request |= {"stdin": stdin or (None if tty else given.name), "kill_at": kill_at}
            print(json.dumps(request, default=str), file=forker.stdin, flush=True)
            result = json.loads(forker.stdout.readline())
        self._idle.append(forker)
        if result is None:
            raise subprocess.TimeoutExpired(command, _TIMEOUT)
        return subprocess.CompletedProcess(command, **result)

    def close(self):
        for each in self._idle:
            each.communicate()


def _started():
    # Root ignores permissions, unless it gives up that power.
    setpriv = os.geteuid() == 0 and shutil.which("setpriv")
    command = [setpriv, "--bounding-set=-dac_override", "--inh-caps=-all"] if setpriv else []
    command += [sys.executable, "-P", __file__]
    # ./task test turns fsync off through the LD_ variables.
    env = {"LANG": "C.UTF-8"} | {name: value for name, value in os.environ.items() if name.startswith("LD_")}
    return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _preload(package):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if not module.name.startswith(_NOT_PRELOADED):
            loaded = importlib.import_module(module.name)
            if module.ispkg:
                _preload(loaded)


def _compile_patterns():
    """lore compiles a pattern when it first needs it, and each fork would do so anew."""
    for name, module in list(sys.modules.items()):
        if name.startswith("lore."):
            for value in vars(module).values():
                if isinstance(value, str) and re.search(r"\(\?|\\[bswd]", value):
                    with suppress(re.error):
                        re.compile(value)


def _serve():
    _preload(importlib.import_module("lore"))
    for name in ("yaml", "tomlkit", "httpx2", "httpcore2"):
        importlib.import_module(name)
    _compile_patterns()
    gc.freeze()
    for request in map(json.loads, sys.stdin):
        (stdout, out), (stderr, err) = os.pipe(), os.pipe()
        if not (child := os.fork()):
            _become(request, out, err)
        os.close(out)
        os.close(err)
        print(json.dumps(_result(child, {"stdout": stdout, "stderr": stderr})), flush=True)


def _become(request, out, err):
    """Never returns."""
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    given = os.open(request["stdin"], os.O_RDONLY) if request["stdin"] else os.openpty()[1]
    for number, end in enumerate((given, out, err)):
        os.dup2(end, number)
    sys.stdin = open(0, errors=sys.stdin.errors, newline="\n")  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1)  # noqa: SIM115
    sys.argv = request["words"]
    for name, limit in request["limits"].items():
        resource.setrlimit(getattr(resource, name), (limit, limit))
    if request["kill_at"]:
        _die_at_sql_call(request["kill_at"])
    try:
        sys.modules[PROGRAMS[sys.argv[0]]].main()
    except SystemExit as leaving:
        _exit(leaving.code)


def _exit(status):
    """As Python does, short of taking every module apart: that takes as long as most commands."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _die_at_sql_call(number):
    def count(frame, event, function):
        nonlocal number
        if event == "c_call" and isinstance(getattr(function, "__self__", None), sqlite3.Connection):
            number -= 1
            if not number:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count)


def _result(child, pipes):
    """None if it hangs."""
    said, deadline = {name: bytearray() for name in pipes}, time.monotonic() + _TIMEOUT
    with selectors.DefaultSelector() as waiting:
        for name, pipe in pipes.items():
            waiting.register(pipe, selectors.EVENT_READ, said[name])
        while waiting.get_map() and time.monotonic() < deadline:
            for key, _ in waiting.select(deadline - time.monotonic()):
                key.data.extend(data := os.read(key.fd, 1 << 16))
                if not data:
                    waiting.unregister(key.fd)
        if hangs := bool(waiting.get_map()):
            os.kill(child, signal.SIGKILL)
    for pipe in pipes.values():
        os.close(pipe)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return None if hangs else {name: data.decode() for name, data in said.items()} | {"returncode": status}


if __name__ == "__main__":
    _serve()
