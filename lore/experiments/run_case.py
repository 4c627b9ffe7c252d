"""Running one case of a suite with one text of a skill: its setup, its runner and its check."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from lore.base.secrets.scrub import scrub
from lore.base.text import clean_lines, without_escapes
from lore.core.model.conversations import MODEL_CALL_FOLDER_PREFIX, SKILL_FILE
from lore.experiments.processes import MAX_OUTPUT, ProcessFamily, ProcessStopped
from lore.experiments.suite_file import Case, Suite
from lore.skills.experiment_reports import Trial, TrialResult

_KEPT_OUTPUT_CHARS = 2000
_TAIL_BYTES = MAX_OUTPUT // 64  # read of each step's output
_NO_SUCH_PROGRAM = (126, 127)  # a shell's exit codes
Runner = str | list[str]  # a shell command, or a real client's command line


def run(suite: Suite, case: Case, runner: Runner, body: str, env: Mapping[str, str]) -> Trial:
    """Run a case in a fresh folder. `body` is the skill's text, or empty for the run without the skill."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="lore-trial-", ignore_cleanup_errors=True) as name:
        top = Path(name).resolve()
        work = top / f"{MODEL_CALL_FOLDER_PREFIX}case"  # so that a conversation that a runner saves is not indexed
        if case.files:
            suite.unpack(work, case.files)
        else:
            work.mkdir()
        with ProcessFamily(work, _isolated_env(env, top)) as family:
            result, why = _CaseSteps(family, top, suite, case).run_all(runner, body)
        output = "" if case.held_out else _end_of_output(top)
    return Trial(result, why, round(time.monotonic() - began, 1), output)


def _isolated_env(env: Mapping[str, str], top: Path) -> dict[str, str]:
    """Return variables under which a case neither reads nor changes the person's memory, and has none of its keys."""
    kept = {name: value for name, value in env.items() if not name.startswith(("LORE_", "GIT_DIR", "GIT_WORK"))}
    return kept | {"LORE_SKIP": "1", "LORE_ROOT": str(top / "store"), "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}


class _CaseSteps:
    """The three steps of a case. `top` is the temporary folder that holds their input and output."""

    def __init__(self, family: ProcessFamily, top: Path, suite: Suite, case: Case) -> None:
        self._family = family
        self._top = top
        self._suite = suite
        self._case = case
        self._prompt_file = top / "prompt"
        self._skill_file = top / SKILL_FILE

    def run_all(self, runner: Runner, body: str) -> tuple[TrialResult, str]:
        """Return the result, and the reason if the case did not pass."""
        prompt = self._case.prompt
        if not isinstance(runner, str):
            prompt = _prompt_with_skill(body, prompt)
        self._prompt_file.write_text(prompt, "utf-8")
        self._skill_file.write_text(body, "utf-8")
        if self._case.setup:
            try:
                exit_code = self._run_step("setup", self._case.setup)
            except ProcessStopped as stopped:
                return "error", str(stopped)
            if exit_code:
                return "error", f"The setup exited with {exit_code}."
        try:
            return self._run_and_check(runner)
        except ProcessStopped as stopped:
            return "stopped", str(stopped)
        except OSError as error:  # such as a folder that the case removed
            return "failed", f"A step could not start: {error.strerror}."

    def _run_and_check(self, runner: Runner) -> tuple[TrialResult, str]:
        if isinstance(runner, str):
            exit_code = self._run_step("runner", runner, LORE_EVAL_SKILL=str(self._skill_file))
            if exit_code:
                result: TrialResult = "error" if exit_code in _NO_SUCH_PROGRAM else "failed"
                return result, f"The runner exited with {exit_code}."
        else:
            exit_code = self._run_step("runner", runner)
            if exit_code:  # no login, or no model: that says nothing about the skill
                return "error", f"The client exited with {exit_code}."
        exit_code = self._run_step("check", self._case.check, LORE_EVAL_OUTPUT=str(self._top / "runner.out"))
        if exit_code:
            return "failed", f"The check exited with {exit_code}."
        return "passed", ""

    def _run_step(self, name: str, command: Runner, **env: str) -> int:
        if isinstance(command, str):
            # A copy each time, so that the runner cannot rewrite the check.
            suite_copy = Path(tempfile.mkdtemp(dir=self._top), "suite")
            self._suite.unpack(suite_copy)
            env["LORE_EVAL_TASK_ID"] = self._case.name
            env["LORE_EVAL_MODEL"] = self._suite.config.model
            env["LORE_EVAL_SUITE"] = str(suite_copy)
        seconds = self._case.timeout or self._suite.config.timeout
        try:
            return self._family.run(command, self._prompt_file, self._top / f"{name}.out", seconds, **env)
        except ProcessStopped as stopped:
            raise ProcessStopped(f"The {name} {stopped}.") from None


def _prompt_with_skill(body: str, prompt: str) -> str:
    """Return a client's prompt. Its own skills are off, or it would see the installed text beside the one on trial."""
    task = f"The task: {prompt}\n"
    if not body:
        return task
    return f"Follow this skill for the task below it.\n\n{body}\n{task}"


def _end_of_output(top: Path) -> str:
    """Return the end of what the steps wrote. It is scrubbed before it is cut."""
    data = b""
    for step in ("setup", "runner", "check"):
        path = top / f"{step}.out"
        if path.is_file():
            with open(path, "rb") as file:
                file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
                data += file.read(_TAIL_BYTES)
    text = clean_lines(without_escapes(data.decode(errors="replace")))
    return scrub(text).strip()[-_KEPT_OUTPUT_CHARS:]
