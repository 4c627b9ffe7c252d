"""Running the person's own `claude` or `codex`, with no hooks, project files or saved conversation."""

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

from lore.core.model.conversations import MODEL_CALL_FOLDER_PREFIX
from lore.llm.questions import ProviderFailure, Question

# Not --bare, which cannot use a subscription's login.
_CLAUDE_ISOLATED = ("-p", "--safe-mode", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence")
_CLAUDE_TOOLS = "Bash,Read,Edit,Write,Glob,Grep"
_CODEX_ISOLATED = ("exec", "--ephemeral", "--skip-git-repo-check")
_CODEX_EXTRAS = ("hooks", "plugins", "apps", "memories", "goals", "multi_agent", "image_generation")
_CODEX_TOOLS = ("shell_tool", "view_image", "sleep_tool", "code_mode_host")
_CODEX_SETTINGS = (
    *("agents.enabled=false", "web_search=disabled", "approval_policy=never", "project_doc_max_bytes=0"),
    *("skills.include_instructions=false", "notify=[]"),
)


class AgentCli(ABC):
    """An agent's command-line program, under the person's own login. Asked as a model, it has no tools."""

    name: str

    def __init__(self, model: str, env: Mapping[str, str], timeout: int) -> None:
        self.model = model
        self._timeout = timeout
        # Should a hook of ours run after all, it does nothing. Without the second, @path would send that file.
        self._env = {**env, "LORE_SKIP": "1", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}

    @abstractmethod
    def answer(self, question: Question, folder: Path) -> str:
        """Return the answer's text, working in an empty folder."""

    @abstractmethod
    def _task_arguments(self) -> list[str]: ...

    def task_command(self) -> list[str]:
        """Return the command for a task on stdin: with a shell and no questions, but no skills, hooks or servers."""
        return [self.find_program(), *self._task_arguments()]

    @property
    def _model_option(self) -> list[str]:
        return [f"--model={self.model}"] if self.model else []

    def find_program(self) -> str:
        path = shutil.which(self.name, path=self._env.get("PATH", os.defpath))
        if not path:
            hint = "Install it, or choose another model with `lore config set deriver_model`."
            raise ProviderFailure("setup", f"The program {self.name} is not on PATH.", hint=hint, sent=False)
        return path

    def ask(self, question: Question) -> str:
        with tempfile.TemporaryDirectory(prefix=MODEL_CALL_FOLDER_PREFIX, ignore_cleanup_errors=True) as folder:
            return self.answer(question, Path(folder))

    def run(self, arguments: list[str], text: str = "", folder: Path | None = None) -> subprocess.CompletedProcess[str]:
        with self._start(arguments, str(folder or tempfile.gettempdir())) as process:
            try:
                output, errors = process.communicate(text, self._timeout)
            except subprocess.TimeoutExpired:
                raise ProviderFailure(
                    "too_long", f"No answer within {self._timeout} seconds (model_timeout)."
                ) from None
            finally:
                _kill_if_running(process)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)

    def _start(self, arguments: list[str], cwd: str) -> "subprocess.Popen[str]":
        try:
            return subprocess.Popen(
                [self.find_program(), *arguments],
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
            raise ProviderFailure(
                "setup", f"Cannot start {self.name}: {error.strerror}.", hint=hint, sent=False
            ) from None

    def failure(self, cause: str) -> ProviderFailure:
        """Return the failure for the client's error message. It is never `busy`: the client has already retried."""
        if re.search(r"(?i)too long|context (?:window|length)|output token max", cause):
            return ProviderFailure("too_long", cause)
        if re.search(r"(?i)usage polic|refus(?:al|ed to)|content.filter", cause):
            return ProviderFailure("refused", cause)
        hint = f"Check that `{self.name}` itself works."
        return ProviderFailure("setup", cause or "It failed and gave no reason.", hint=hint)


def _kill_if_running(process: "subprocess.Popen[str]") -> None:
    """Kill a process with its children: `codex` is a script that starts the real program."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)


def _json_or_none(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _repeated(option: str, values: list[str]) -> list[str]:
    """Return the arguments that give an option once for each value."""
    arguments = []
    for value in values:
        arguments += [option, value]
    return arguments


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


class ClaudeCli(AgentCli):
    name = "claude"

    def answer(self, question: Question, folder: Path) -> str:
        arguments = [*_CLAUDE_ISOLATED, "--tools", ""]
        arguments += ["--model", self.model or "sonnet"]
        arguments += ["--output-format", "json"]
        arguments += ["--system-prompt", question.instructions]
        arguments += ["--json-schema", json.dumps(question.schema)]
        process = self.run(arguments, question.material, folder)
        result = _json_or_none(process.stdout)
        if result and isinstance(result, list):  # with `verbose` set, every event
            result = result[-1]
        if not isinstance(result, dict):
            raise self.failure(_last_line(process.stderr))
        if "structured_output" in str(result.get("subtype")):
            raise ProviderFailure("malformed", "The model did not answer in the form that was asked for.")
        if result.get("is_error") or process.returncode:
            raise self.failure(str(result.get("result") or _last_line(process.stderr)))
        structured = result.get("structured_output")
        if structured is None:
            return str(result.get("result") or "")
        return json.dumps(structured)

    def _task_arguments(self) -> list[str]:
        tools = ["--tools", _CLAUDE_TOOLS, "--allowedTools", _CLAUDE_TOOLS, "--permission-mode", "dontAsk"]
        return [*_CLAUDE_ISOLATED, *tools, *self._model_option]


class CodexCli(AgentCli):
    name = "codex"

    def answer(self, question: Question, folder: Path) -> str:
        instructions = folder / "instructions.md"
        schema = folder / "schema.json"
        result = folder / "result.json"
        instructions.write_text(question.instructions, "utf-8")
        schema.write_text(json.dumps(question.schema), "utf-8")
        arguments = [*_CODEX_ISOLATED, "-s", "read-only", *self._no_tools_options]
        arguments += ["-c", f"model_instructions_file={json.dumps(str(instructions), ensure_ascii=False)}"]
        arguments += ["--output-schema", str(schema), "-o", str(result), "--json"]
        process = self.run([*arguments, *self._model_option, "-"], question.material, folder)
        if process.returncode:
            match _json_or_none(_last_line(process.stdout)):
                case {"error": dict(error)}:
                    raise self.failure(str(error.get("message")))
            raise self.failure(_last_line(process.stderr))
        if not result.exists():
            return ""
        return result.read_text("utf-8", "replace")

    def _task_arguments(self) -> list[str]:
        return [
            *_CODEX_ISOLATED,
            "-s",
            "danger-full-access",
            *self._options_to_disable(_CODEX_EXTRAS),
            *self._model_option,
            "-",
        ]

    @cached_property
    def _no_tools_options(self) -> list[str]:
        return self._options_to_disable(_CODEX_EXTRAS + _CODEX_TOOLS)

    def _options_to_disable(self, unwanted: tuple[str, ...]) -> list[str]:
        """Return the options that turn off these features and every MCP server.

        Codex has no one switch for this, and an unknown feature or server is a fatal error.
        """
        features = self.run(["features", "list"])
        known = {line.split()[0] for line in features.stdout.splitlines() if line.strip()}
        disabled = _repeated("--disable", [name for name in unwanted if name in known])
        listing = self.run(["mcp", "list", "--json", *disabled])
        servers = _json_or_none(listing.stdout)
        if features.returncode or not isinstance(servers, list):
            cause = f"Cannot tell how to turn its tools off. {_last_line(features.stderr + listing.stderr)}"
            raise ProviderFailure("setup", cause, hint="Check that `codex mcp list` works.", sent=False)
        settings = list(_CODEX_SETTINGS)
        settings += [f"mcp_servers.{server['name']}.enabled=false" for server in servers]
        return [*disabled, *_repeated("-c", settings)]


BY_NAME = {cli.name: cli for cli in (ClaudeCli, CodexCli)}
