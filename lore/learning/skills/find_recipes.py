"""A fumble that ended in success over several steps, as the text of a skill (docs/skills.md, "What is proposed")."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lore.base.language import own_words
from lore.base.secrets.value_kinds import MARKER
from lore.base.text import digest
from lore.core.model import skill_file
from lore.core.model.conversations import Entry, is_under
from lore.core.model.ops import Value
from lore.history.fixes import command_kinds
from lore.history.fixes.same_command import doing, rerun
from lore.learning.by_rules import commands
from lore.learning.by_rules.commands import Run
from lore.learning.conversation_part import Part

MIN_STEPS, MAX_STEPS = 3, 12
MAX_PITFALLS = 5
_CHORES = ("git", "mv", "cp", "mkdir", "rm", "touch", "ln", "sleep")
_CHECKS = r"\b(?:lint|mypy|pyright|typecheck|clippy|vet|fmt)\b"  # which follow any work, and are no step towards it
_ALIKE = 0.6  # of a recipe's commands
_HINTS = 2  # prompts that may come in the middle of one attempt


class Step(NamedTuple):
    run: Run
    why: str = ""


class Recipe(NamedTuple):
    name: str
    when: str
    steps: Sequence[Step]
    pitfalls: Sequence[str]
    failures: int
    top: str  # the checkout, where git can name it

    @property
    def value(self) -> Value:
        text = "## Steps\n\nThese commands ran and passed, in this order.\n\n```sh\n"
        for run, why in self.steps:
            text += f"# {why}\n" if why else ""
            text += f"{commands.portable(run.text, self.top)}\n"
        text += "```\n"
        if MARKER in text:
            text += f"\nWhere it says {MARKER}, a secret was left out. Ask the user for it.\n"
        if self.pitfalls:
            text += "\n## Pitfalls\n\n" + "".join(f"- {commands.portable(each, self.top)}\n" for each in self.pitfalls)
        return skill_file.write(self.name, self.when, text)


class _Attempt:
    def __init__(self, task: str) -> None:
        self.task = task
        self.runs: list[Run] = []
        self.hints = 0

    def mender(self, failure: Run) -> Run | None:
        later = self.runs[self.runs.index(failure) + 1 :]
        again = (each for each in later if rerun(failure.text, each.text, failure.result.text, after_changes=True))
        return next((each for each in again if each.passed), None)

    def between(self, failure: Run, mender: Run) -> list[Run]:
        return self.runs[self.runs.index(failure) + 1 : self.runs.index(mender)]

    @property
    def failures(self) -> list[Run]:
        return [each for each in self.runs if each.failed and each.is_a_step]

    @property
    def unmended(self) -> list[Run]:
        return [each for each in self.failures if not self.mender(each)]


def findings(part: Part) -> Iterator[Recipe]:
    for attempt in _attempts(part):
        if (recipe := _recipe(part, attempt)) and recipe.steps[-1].run.result.id >= part.entries[0].id:
            yield recipe


def shares_commands(known: Value, new: Value) -> bool:
    """Return whether a known skill has most of a new one's commands."""
    before = {command_kinds.signature(command.text) for command in skill_file.commands(known.body)}
    now = {command_kinds.signature(command.text) for command in skill_file.commands(new.body)}
    return len(before & now) >= _ALIKE * len(now)


def _attempts(part: Part) -> Iterator[_Attempt]:
    """What was run for one prompt. An edit ends it: what passes after that was mended by the work, not by a recipe."""
    attempt = _Attempt("")
    for event in commands.timeline(part, [*part.before, *part.entries]):
        if commands.is_work(event):
            yield attempt
            attempt = _Attempt("")
        elif isinstance(event, Run):
            attempt.runs.append(event)
            del attempt.runs[: -10 * MAX_STEPS]
        elif event.role == "user" and attempt.hints < _HINTS and attempt.runs and attempt.runs[-1].failed:
            attempt.hints += 1
        elif event.role == "user":
            yield attempt
            attempt = _Attempt(_task(event))
    yield attempt


def _task(prompt: Entry) -> str:
    own = own_words.own(prompt.text)
    return next(
        (commands.plain(own[start:end], 160) for start, end in own_words.sentences(own) if " " in own[start:end]), ""
    )


def _recipe(part: Part, attempt: _Attempt) -> Recipe | None:
    failures, unmended = attempt.failures, attempt.unmended
    done = [each for each in attempt.runs if each.passed and each.is_a_step]
    if not failures or not done or failures[-1].result.id > done[-1].result.id:
        return None
    if any(not each.is_the_wrong_way for each in unmended):
        return None
    if not _is_worth_keeping(attempt, done):
        return None
    goal = next(filter(None, map(attempt.mender, failures)), done[-1])
    last = {each.text: each for each in done}  # a step that was run twice counts where it passed last
    kept = [each for each in attempt.runs if last.get(each.text) is each or (each.passed and each.only_moves)]
    if sum(text == goal.text or not re.search(_CHECKS, text) for text in last) < MIN_STEPS or len(last) > MAX_STEPS:
        return None
    while kept[-1].only_moves:
        kept.pop()
    signs = [f"“{each}”" for each in dict.fromkeys(commands.cause(part, each) for each in failures) if each][:2]
    command = commands.portable(goal.text, top(part)).replace(command_kinds.TOP, ".")
    when = f"Use in {project_name(part)} to run: {commands.plain(command, 120)}"
    when += f" (also when that fails with {' or '.join(signs)})." if signs else "."
    when += f" It was worked out for the task: {attempt.task}" if attempt.task else ""
    pitfalls = dict.fromkeys(_pitfall(part, attempt, each) for each in failures)
    words = [_stem(each) for each in doing(goal.text)[-1].words if not each.startswith("-")]
    steps = list(map(Step, kept))
    return Recipe(name(part, words[:5]), when, steps, list(pitfalls)[:MAX_PITFALLS], len(failures), top(part))


def _is_worth_keeping(attempt: _Attempt, done: list[Run]) -> bool:
    """Something had to be found out, all of it can be told, and it is more than tidying up."""
    cures = [
        each
        for failure in attempt.failures
        if (mender := attempt.mender(failure))
        for each in attempt.between(failure, mender)
        if each.passed and doing(each.text)
    ]
    if any(not each.can_be_told or "git stash" in each.text for each in cures):
        return False
    was_hard = (
        any(each.is_a_step for each in cures)
        or len({command_kinds.signature(each.text) for each in attempt.failures}) > 1
    )
    building = {each.text for each in done if any(program.name not in _CHORES for program in doing(each.text))}
    return was_hard and len(building) > 1 and not any(re.search(r"\bkill (?:-\w+ )?\d", each.text) for each in done)


def top(part: Part) -> str:
    thread = part.thread
    if thread.project.startswith("path:"):
        return ""
    return thread.folder if is_under(thread.cwd, thread.folder) else thread.cwd


def _stem(operand: str) -> str:
    return re.sub(r"\.\w{1,4}$", "", operand.rstrip("/.").rpartition("/")[2])


def _pitfall(part: Part, attempt: _Attempt, failure: Run) -> str:
    said, mender = pitfall(failure.text, commands.cause(part, failure)), attempt.mender(failure)
    if not mender:
        return f"{said} Use the steps above."
    if mender.text != failure.text:
        return f"{said} `{mender.text}` passed."
    between = attempt.between(failure, mender)
    # What it took to get past this error, and not past the next one too.
    again = next((each for each in between if each.failed and each.text == failure.text), None)
    is_other = again is not None and commands.cause(part, again) != commands.cause(part, failure)
    cure = between[: between.index(again)] if again and is_other else between
    steps = [f"`{each.text}`" for each in cure if each.passed and each.is_a_step]
    return f"{said} That was gone after {', '.join(steps[-3:])}." if steps else f"{said} It passed later."


def pitfall(command: str, cause: str) -> str:
    return f"`{command}` failed with “{cause}”." if cause else f"`{command}` failed."


def project_name(part: Part) -> str:
    is_named = not part.thread.project.startswith(("commit:", "path:"))
    return (
        commands.plain(re.split(r"[/\\]", part.thread.project if is_named else part.thread.folder)[-1], 40) or "project"
    )


def name(part: Part, words: Sequence[str]) -> str:
    """Codex shows its model only this, and all projects share the agents' folders."""
    project, rest = _slug(project_name(part))[:24].strip("-"), _slug(" ".join(words))
    rest = rest.removeprefix(f"{project}-") or f"steps-{digest(*words)[:6]}"
    return f"{project or 'project'}-{rest}"[:64].strip("-")


def _slug(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode().lower()
    return "-".join(dict.fromkeys(re.findall("[a-z0-9]+", letters)))
