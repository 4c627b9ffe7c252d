"""The client in js/, as a user gets it: packed, installed, and run against `lore serve`."""

import json
import re
import runpy
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from lore import __version__
from lore.web import openapi
from lore.web.rest import OPERATIONS
from tests.support.clients import program
from tests.support.homes import REPOSITORY
from tests.support.transcripts import ClaudeTranscript

CLIENT = REPOSITORY / "js"
PROGRAMS = Path(__file__).parent / "javascript"
TYPESCRIPT = "typescript@5.9.3"


def npm(*arguments, cwd):
    """It runs in this machine's environment, which says how to reach the registry."""
    command = [program("npm"), *map(str, arguments), "--no-audit", "--no-fund", "--no-update-notifier"]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_the_generated_files_are_what_the_openapi_document_gives():
    wanted = runpy.run_path(str(CLIENT / "generate.py"))["files"](openapi.document())

    found = {path.name: path.read_text("utf-8") for path in (CLIENT / "generated").iterdir()}

    assert found == wanted, "Run `.venv/bin/python js/generate.py`."


def test_the_package_has_lores_version_and_no_dependencies():
    package = json.loads((CLIENT / "package.json").read_text("utf-8"))

    assert package["version"] == __version__
    assert [key for key in package if key.lower().endswith("dependencies")] == []


@pytest.mark.usefixtures("installation")
def test_the_packed_client_calls_every_operation_and_its_types_fit_the_answers(home, served, tmp_path, cleanup):
    app = shutil.copytree(PROGRAMS, tmp_path / "app")
    (app / "package.json").write_text('{"type": "module"}')
    npm("install", "--prefer-offline", app / npm("pack", "--silent", CLIENT, cwd=app), TYPESCRIPT, cwd=app)
    manual = (REPOSITORY / "docs/api.md").read_text("utf-8")
    (app / "manual.js").write_text(re.search(r"(?s)```js\n(.*?)```", manual)[1])
    ClaudeTranscript(home).user("Why did the checkout fail?").assistant("The stripe webhook timed out.")
    not_listening = cleanup.enter_context(socket.socket())
    not_listening.bind(("127.0.0.1", 0))
    env = {
        "SERVER": served.url,
        "NO_SERVER": f"http://127.0.0.1:{not_listening.getsockname()[1]}",
        "TOKEN": served.token("planner", "propose", "project"),
        "REVIEWER": served.reviewer,
    }

    def node(*arguments):
        done = home.run(program("node"), *arguments, cwd=app, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    answers = json.loads(node("use_everything.js"))
    assert set(answers) == {operation.function.__name__ for operation in OPERATIONS} | {"batch"}
    assert home.facts() == ["Deploy from a tag"]

    printed = node("manual.js")
    assert "Deploy from a tag" in printed and "staged" in printed and "Invoices are in euros." in printed

    # As literals, the real answers are refused for a key too many as well as for one too few.
    lines = ['import type { Lore } from "lore-curated";']
    for name, answer in answers.items():
        lines.append(f'export const {name}: Awaited<ReturnType<Lore["{name}"]>> = {json.dumps(answer)};')
    (app / "answers.ts").write_text("\n".join(lines))
    options = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"]
    node("node_modules/typescript/bin/tsc", *options, "answers.ts", "right_and_wrong_use.ts")
