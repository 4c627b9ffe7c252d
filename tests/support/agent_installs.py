"""Installing the agents that only `./task test --agents` runs, each once, from its makers' package."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import filelock

from tests.support.homes import PROGRAMS, REPOSITORY

FOLDER = REPOSITORY / ".tools/agents"
NODE_VERSION = 24  # the highest that any of them needs


class AgentInstalls:
    """Each method returns the folders to put on PATH."""

    def from_npm(self, package, version):
        node = _node_folder()
        with _folder_to_fill(f"{package.replace('/', '-')}-{version}") as (folder, is_empty):
            if is_empty:
                env = os.environ | {"PATH": f"{node}{os.pathsep}{os.environ['PATH']}"}
                _run("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", f"{package}@{version}", env=env)
        return [folder / "node_modules/.bin", node]

    def from_pypi(self, package, version):
        with _folder_to_fill(f"{package}-{version}") as (folder, is_empty):
            if is_empty:
                _run(PROGRAMS / "uv", "venv", "--clear", "--python", sys.executable, folder)
                _run(PROGRAMS / "uv", "pip", "install", "--python", folder / "bin/python", f"{package}=={version}")
        return [folder / "bin"]


def _node_folder():
    """Return the folder of this machine's Node.js if that is new enough, or else of conda-forge's."""
    node = shutil.which("node")
    if node and int(_run(node, "--version").lstrip("v").partition(".")[0]) >= NODE_VERSION:
        return os.path.dirname(node)
    assert shutil.which("micromamba"), f"Install Node.js {NODE_VERSION}, or micromamba."
    with _folder_to_fill(f"node-{NODE_VERSION}") as (folder, is_empty):
        if is_empty:
            _run("micromamba", "create", "-y", "--prefix", folder, "-c", "conda-forge", f"nodejs={NODE_VERSION}")
    return folder / "bin"


@contextmanager
def _folder_to_fill(name):
    """Yield a folder, and whether it still has to be filled. Other test processes wait meanwhile."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    done = FOLDER / f"{name}.done"
    with filelock.FileLock(FOLDER / f"{name}.lock"):
        yield (FOLDER / name).resolve(), not done.exists()
        done.touch()


def _run(*command, env=None):
    done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
