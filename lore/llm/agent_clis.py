"""The person's own `claude` or `codex`, with no hooks, project files or saved conversation. As a model, no tools."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from lore.core.model.conversations import OWN_FOLDER
from lore.llm.questions import Failure, Question

# Not --bare, which cannot use a subscription's login.
_CLAUDE_ALONE = ("-p", "--safe-mode", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence")
_CLAUDE_TOOLS = "Bash,Read,Edit,Write,Glob,Grep"
_CODEX_ALONE = ("exec", "--ephemeral", "--skip-git-repo-check")
_CODEX_EXTRAS = ("hooks", "plugins", "apps", "memories", "goals", "multi_agent", "image_generation")
_CODEX_TOOLS = ("shell_tool", "view_image", "sleep_tool", "code_mode_host")
_CODEX_SETTINGS = (
    *("agents.enabled=false", "web_search=disabled", "approval_policy=never", "project_doc_max_bytes=0"),
    *("skills.include_instructions=false", "notify=[]"),
)


class Login(ABC):
    name: str

    def __init__(self, model: str, env: Mapping[str, str], timeout: int) -> None:
        self.model = model
        self._timeout = timeout
        # Should a hook of ours run after all, it does nothing. Without the second, @path would send that file.
        self._env = {**env, "LORE_SKIP": "1", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}

    @abstractmethod
    def answer(self, question: Question, folder: Path) -> str: ...

    @abstractmethod
    def _working(self) -> list[str]: ...

    def at_work(self) -> list[str]:
        """The command line for a task on stdin: with a shell and no questions, but no skills, hooks or servers."""
        return [self.program(), *self._working()]

    @property
    def _chosen(self) -> list[str]:
        return [f"--model={self.model}"] if self.model else []

    def program(self) -> str:
        if not (found := shutil.which(self.name, path=self._env.get("PATH", os.defpath))):
            hint = "Install it, or choose another model with `lore config set deriver_model`."
            raise Failure("setup", f"The program {self.name} is not on PATH.", hint=hint, sent=False)
        return found

    def ask(self, question: Question) -> str:
        with tempfile.TemporaryDirectory(prefix=OWN_FOLDER, ignore_cleanup_errors=True) as folder:
            return self.answer(question, Path(folder))

    def run(self, arguments: list[str], text: str = "", folder: Path | None = None) -> subprocess.CompletedProcess[str]:
        with self._start(arguments, str(folder or tempfile.gettempdir())) as process:
            try:
                output, errors = process.communicate(text, self._timeout)
            except subprocess.TimeoutExpired:
                raise Failure("too_long", f"No answer within {self._timeout} seconds (model_timeout).") from None
            finally:
                _end(process)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)

    def _start(self, arguments: list[str], cwd: str) -> "subprocess.Popen[str]":
        try:
            return subprocess.Popen(
                [self.program(), *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=cwd,
                env=self._env | {"PWD": cwd},
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            hint = f"Check that `{self.name}` itself works."
            raise Failure("setup", f"Cannot start {self.name}: {error.strerror}.", hint=hint, sent=False) from None

    def failure(self, cause: str) -> Failure:
        """The client has done its own retrying."""
        if re.search(r"(?i)too long|context (?:window|length)|output token max", cause):
            return Failure("too_long", cause)
        if re.search(r"(?i)usage polic|refus(?:al|ed to)|content.filter", cause):
            return Failure("refused", cause)
        return Failure(
            "setup", cause or "It failed and gave no reason.", hint=f"Check that `{self.name}` itself works."
        )


def _end(process: "subprocess.Popen[str]") -> None:
    """With its children: `codex` is a script that starts the real program."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


class Claude(Login):
    name = "claude"

    def answer(self, question: Question, folder: Path) -> str:
        arguments = [*_CLAUDE_ALONE, "--tools", "", "--model", self.model or "sonnet", "--output-format", "json"]
        arguments += ["--system-prompt", question.instructions, "--json-schema", json.dumps(question.schema)]
        done = self.run(arguments, question.material, folder)
        result = _decoded(done.stdout)
        result = result[-1] if result and isinstance(result, list) else result  # with `verbose` set, every event
        if not isinstance(result, dict):
            raise self.failure(_last_line(done.stderr))
        if "structured_output" in str(result.get("subtype")):
            raise Failure("malformed", "The model did not answer in the form that was asked for.")
        if result.get("is_error") or done.returncode:
            raise self.failure(str(result.get("result") or _last_line(done.stderr)))
        found = result.get("structured_output")
        return str(result.get("result") or "") if found is None else json.dumps(found)

    def _working(self) -> list[str]:
        tools = ["--tools", _CLAUDE_TOOLS, "--allowedTools", _CLAUDE_TOOLS, "--permission-mode", "dontAsk"]
        return [*_CLAUDE_ALONE, *tools, *self._chosen]


class Codex(Login):
    name = "codex"

    def answer(self, question: Question, folder: Path) -> str:
        instructions, schema, result = folder / "instructions.md", folder / "schema.json", folder / "result.json"
        instructions.write_text(question.instructions, "utf-8")
        schema.write_text(json.dumps(question.schema), "utf-8")
        arguments = [*_CODEX_ALONE, "-s", "read-only", *self._confinement]
        arguments += ["-c", f"model_instructions_file={json.dumps(str(instructions), ensure_ascii=False)}"]
        arguments += ["--output-schema", str(schema), "-o", str(result), "--json"]
        done = self.run([*arguments, *self._chosen, "-"], question.material, folder)
        if done.returncode:
            event = _decoded(_last_line(done.stdout))
            error = event.get("error") if isinstance(event, dict) else None
            raise self.failure(str(error.get("message")) if isinstance(error, dict) else _last_line(done.stderr))
        return result.read_text("utf-8", "replace") if result.exists() else ""

    def _working(self) -> list[str]:
        return [*_CODEX_ALONE, "-s", "danger-full-access", *self._without(_CODEX_EXTRAS), *self._chosen, "-"]

    @cached_property
    def _confinement(self) -> list[str]:
        return self._without(_CODEX_EXTRAS + _CODEX_TOOLS)

    def _without(self, unwanted: tuple[str, ...]) -> list[str]:
        """It has no one switch for this, and an unknown feature or server is a fatal error."""
        features = self.run(["features", "list"])
        known = {line.split()[0] for line in features.stdout.splitlines() if line.strip()}
        disabled = [word for name in unwanted if name in known for word in ("--disable", name)]
        listing = self.run(["mcp", "list", "--json", *disabled])
        servers = _decoded(listing.stdout)
        if features.returncode or not isinstance(servers, list):
            cause = f"Cannot tell how to turn its tools off. {_last_line(features.stderr + listing.stderr)}"
            raise Failure("setup", cause, hint="Check that `codex mcp list` works.", sent=False)
        settings = [*_CODEX_SETTINGS, *(f"mcp_servers.{server['name']}.enabled=false" for server in servers)]
        return [*disabled, *(word for setting in settings for word in ("-c", setting))]


BY_NAME = {each.name: each for each in (Claude, Codex)}
