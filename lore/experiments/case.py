"""One case, run with one text of a skill."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from lore.base.secrets.scrub import scrub
from lore.base.text import clean_lines, without_escapes
from lore.core.model.conversations import OWN_FOLDER, SKILL_FILE
from lore.experiments.processes import MAX_OUTPUT, Family, Stopped
from lore.experiments.suite import Case, Suite
from lore.skills.experiment_reports import Result, Trial

_KEPT = 2000  # characters of output
_NOT_RUN = (126, 127)  # as a shell says that it found no such program
Runner = str | list[str]  # a shell command, or a real client's command line


def run(suite: Suite, case: Case, runner: Runner, body: str, env: Mapping[str, str]) -> Trial:
    """An empty body is the run without the skill."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="lore-trial-", ignore_cleanup_errors=True) as name:
        top = Path(name).resolve()
        work = top / f"{OWN_FOLDER}case"  # so that a conversation that a runner saves is not indexed
        if case.files:
            suite.unpack(work, case.files)
        else:
            work.mkdir()
        # A case neither reads nor changes the person's memory, and gets none of lore's keys.
        own = {name: value for name, value in env.items() if not name.startswith(("LORE_", "GIT_DIR", "GIT_WORK"))}
        own |= {"LORE_SKIP": "1", "LORE_ROOT": str(top / "store"), "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
        with Family(work, own) as family:
            result, why = _steps(family, top, suite, case, runner, body)
        output = "" if case.held_out else _tail(top)
    return Trial(result, why, round(time.monotonic() - began, 1), output)


def _steps(family: Family, top: Path, suite: Suite, case: Case, runner: Runner, body: str) -> tuple[Result, str]:
    seconds, prompt, skill = case.timeout or suite.plan.timeout, top / "prompt", top / SKILL_FILE
    env = {"LORE_EVAL_TASK_ID": case.name, "LORE_EVAL_MODEL": suite.plan.model}

    def step(name: str, command: str | list[str], **more: str) -> int:
        if isinstance(command, str):  # a copy each time, so that the runner cannot rewrite the check
            suite.unpack(copy := Path(tempfile.mkdtemp(dir=top), "suite"))
            more |= env | {"LORE_EVAL_SUITE": str(copy)}
        try:
            return family.run(command, prompt, top / f"{name}.out", seconds, **more)
        except Stopped as stopped:
            raise Stopped(f"The {name} {stopped}.") from None

    prompt.write_text(case.prompt if isinstance(runner, str) else _briefing(body, case.prompt), "utf-8")
    skill.write_text(body, "utf-8")
    try:
        if case.setup and (code := step("setup", case.setup)):
            return "error", f"The setup exited with {code}."
    except Stopped as stopped:
        return "error", str(stopped)
    try:
        if isinstance(runner, str):
            if code := step("runner", runner, LORE_EVAL_SKILL=str(skill)):
                return "error" if code in _NOT_RUN else "failed", f"The runner exited with {code}."
        elif code := step("runner", runner):  # no login, or no model: that says nothing about the skill
            return "error", f"The client exited with {code}."
        code = step("check", case.check, LORE_EVAL_OUTPUT=str(top / "runner.out"))
    except Stopped as stopped:
        return "stopped", str(stopped)
    except OSError as error:  # such as a folder that the case removed
        return "failed", f"A step could not start: {error.strerror}."
    return ("failed", f"The check exited with {code}.") if code else ("passed", "")


def _briefing(body: str, prompt: str) -> str:
    """The client's own skills are off, or it would see the installed text beside the one on trial."""
    skill = f"Follow this skill for the task below it.\n\n{body}\n" if body else ""
    return f"{skill}The task: {prompt}\n"


def _tail(top: Path) -> str:
    """Scrubbed before it is cut."""
    data = b""
    for path in filter(Path.is_file, (top / f"{name}.out" for name in ("setup", "runner", "check"))):
        with open(path, "rb") as file:
            file.seek(max(path.stat().st_size - MAX_OUTPUT // 64, 0))
            data += file.read(MAX_OUTPUT // 64)
    return scrub(clean_lines(without_escapes(data.decode(errors="replace")))).strip()[-_KEPT:]
