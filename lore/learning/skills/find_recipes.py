"""Finds recipes for skills: failures that ended in success after several steps (docs/learning-reference.md)."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lore.base.language import own_words
from lore.base.secrets.value_kinds import MARKER
from lore.base.text import digest
from lore.core.model import skill_file
from lore.core.model.conversations import ThreadEntry, is_under
from lore.core.model.ops import Value
from lore.history.fixes import command_kinds
from lore.history.fixes.same_command import acting_programs, rerun_programs
from lore.learning.by_rules import command_runs
from lore.learning.by_rules.command_runs import CommandRun
from lore.learning.conversation_part import ConversationPart

MIN_STEPS = 3
MAX_STEPS = 12
MAX_PITFALLS = 5
_CHORES = ("git", "mv", "cp", "mkdir", "rm", "touch", "ln", "sleep")
_CHECKS = r"\b(?:lint|mypy|pyright|typecheck|clippy|vet|fmt)\b"  # which follow any work, and are no step towards it
_MIN_SHARED_COMMANDS = 0.6  # the share of a recipe's commands that makes it like another
_MAX_HINTS = 2  # prompts that may come in the middle of one attempt


class RecipeStep(NamedTuple):
    run: CommandRun
    why: str = ""


class Recipe(NamedTuple):
    name: str
    when: str
    steps: Sequence[RecipeStep]
    pitfalls: Sequence[str]
    failures: int
    top: str  # the checkout, where git can name it

    @property
    def value(self) -> Value:
        """The recipe as a skill."""
        text = "## Steps\n\nThese commands ran and passed, in this order.\n\n```sh\n"
        for step in self.steps:
            if step.why:
                text += f"# {step.why}\n"
            text += f"{command_runs.portable(step.run.text, self.top)}\n"
        text += "```\n"
        if MARKER in text:
            text += f"\nWhere it says {MARKER}, a secret was left out. Ask the user for it.\n"
        if self.pitfalls:
            text += "\n## Pitfalls\n\n"
            for line in self.pitfalls:
                text += f"- {command_runs.portable(line, self.top)}\n"
        return skill_file.compose(self.name, self.when, text)


class _Attempt:
    """The commands that were run for one task."""

    def __init__(self, task: str) -> None:
        self.task = task
        self.runs: list[CommandRun] = []
        self.hints = 0

    @property
    def failures(self) -> list[CommandRun]:
        return [run for run in self.runs if run.failed and run.is_a_step]

    @property
    def takes_a_hint(self) -> bool:
        """Whether a prompt that comes now is help with the last failure, and no new task."""
        return self.hints < _MAX_HINTS and bool(self.runs) and self.runs[-1].failed

    def passing_rerun(self, failure: CommandRun) -> CommandRun | None:
        """Return the first later run of a failed command, perhaps with changes, that passed."""
        for run in self.runs[self.runs.index(failure) + 1 :]:
            if run.passed and rerun_programs(failure.text, run.text, failure.result.text, after_changes=True):
                return run
        return None

    def between(self, first: CommandRun, last: CommandRun) -> list[CommandRun]:
        return self.runs[self.runs.index(first) + 1 : self.runs.index(last)]


def recipes_in(part: ConversationPart) -> Iterator[Recipe]:
    """Yield each recipe whose last step is in this part."""
    for attempt in _attempts(part):
        recipe = _recipe(part, attempt)
        if recipe and recipe.steps[-1].run.result.id >= part.entries[0].id:
            yield recipe


def shares_commands(known: Value, new: Value) -> bool:
    """Return whether a known skill has most of a new one's commands."""
    known_commands = {command_kinds.signature(command.text) for command in skill_file.commands(known.body)}
    new_commands = {command_kinds.signature(command.text) for command in skill_file.commands(new.body)}
    return len(known_commands & new_commands) >= _MIN_SHARED_COMMANDS * len(new_commands)


def _attempts(part: ConversationPart) -> Iterator[_Attempt]:
    """Yield what was run for each prompt. An edit ends an attempt: what passes then was fixed by no recipe."""
    attempt = _Attempt("")
    for event in command_runs.timeline(part, [*part.before, *part.entries]):
        if command_runs.is_project_edit(event):
            yield attempt
            attempt = _Attempt("")
        elif isinstance(event, CommandRun):
            attempt.runs.append(event)
            del attempt.runs[: -10 * MAX_STEPS]
        elif event.role == "user" and attempt.takes_a_hint:
            attempt.hints += 1
        elif event.role == "user":
            yield attempt
            attempt = _Attempt(_task_in(event))
    yield attempt


def _task_in(prompt: ThreadEntry) -> str:
    """Return the person's first sentence that has more than one word."""
    own = own_words.blank_pasted(prompt.text)
    for start, end in own_words.sentence_spans(own):
        sentence = own[start:end]
        if " " in sentence:
            return command_runs.plain_text(sentence, 160)
    return ""


def _recipe(part: ConversationPart, attempt: _Attempt) -> Recipe | None:
    failures = attempt.failures
    successes = [run for run in attempt.runs if run.passed and run.is_a_step]
    if not _ended_in_success(attempt, successes) or not _is_worth_keeping(attempt, successes):
        return None
    passing_reruns = filter(None, map(attempt.passing_rerun, failures))
    goal = next(passing_reruns, successes[-1])
    last_success = {run.text: run for run in successes}  # a step that was run twice counts where it passed last
    real_steps = [text for text in last_success if text == goal.text or not re.search(_CHECKS, text)]
    if len(real_steps) < MIN_STEPS or len(last_success) > MAX_STEPS:
        return None
    kept = [
        run for run in attempt.runs if last_success.get(run.text) is run or (run.passed and run.only_changes_folder)
    ]
    while kept[-1].only_changes_folder:
        kept.pop()
    pitfalls = dict.fromkeys(_pitfall_line(part, attempt, failure) for failure in failures)
    goal_program = acting_programs(goal.text)[-1]
    goal_words = [_file_stem(word) for word in goal_program.words if not word.startswith("-")]
    return Recipe(
        name=skill_name(part, goal_words[:5]),
        when=_when_to_use(part, attempt, goal),
        steps=[RecipeStep(run) for run in kept],
        pitfalls=list(pitfalls)[:MAX_PITFALLS],
        failures=len(failures),
        top=checkout_top(part),
    )


def _ended_in_success(attempt: _Attempt, successes: list[CommandRun]) -> bool:
    """Return whether something failed, the last step passed, and each failure passed later or was the wrong command."""
    failures = attempt.failures
    if not failures or not successes or failures[-1].result.id > successes[-1].result.id:
        return False
    return all(failure.is_wrong_command or attempt.passing_rerun(failure) for failure in failures)


def _is_worth_keeping(attempt: _Attempt, successes: list[CommandRun]) -> bool:
    """Return whether something had to be found out, all of it can be quoted, and it is more than tidying up."""
    remedies = []
    for failure in attempt.failures:
        success = attempt.passing_rerun(failure)
        if success:
            between = attempt.between(failure, success)
            remedies += [run for run in between if run.passed and acting_programs(run.text)]
    if any(not run.is_quotable or "git stash" in run.text for run in remedies):
        return False
    if any(re.search(r"\bkill (?:-\w+ )?\d", run.text) for run in successes):
        return False
    failed_commands = {command_kinds.signature(run.text) for run in attempt.failures}
    was_hard = any(run.is_a_step for run in remedies) or len(failed_commands) > 1
    more_than_chores = {run.text for run in successes if not _is_chore(run)}
    return was_hard and len(more_than_chores) > 1


def _is_chore(run: CommandRun) -> bool:
    return all(program.name in _CHORES for program in acting_programs(run.text))


def _when_to_use(part: ConversationPart, attempt: _Attempt, goal: CommandRun) -> str:
    command = command_runs.portable(goal.text, checkout_top(part))
    command = command.replace(command_kinds.REPOSITORY_TOP, ".")
    when = f"Use in {project_name(part)} to run: {command_runs.plain_text(command, 120)}"
    errors = dict.fromkeys(command_runs.quotable_error(part, failure) for failure in attempt.failures)
    quoted_errors = [f"“{error}”" for error in errors if error][:2]
    if quoted_errors:
        when += f" (also when that fails with {' or '.join(quoted_errors)})"
    when += "."
    if attempt.task:
        when += f" It was worked out for the task: {attempt.task}"
    return when


def checkout_top(part: ConversationPart) -> str:
    """Return the top folder of the thread's checkout, or an empty string if git could not name it."""
    thread = part.thread
    if thread.project.startswith("path:"):
        return ""
    if is_under(thread.cwd, thread.folder):
        return thread.folder
    return thread.cwd


def _file_stem(operand: str) -> str:
    last_segment = operand.rstrip("/.").rpartition("/")[2]
    return re.sub(r"\.\w{1,4}$", "", last_segment)


def _pitfall_line(part: ConversationPart, attempt: _Attempt, failure: CommandRun) -> str:
    error = command_runs.quotable_error(part, failure)
    description = describe_failure(failure.text, error)
    success = attempt.passing_rerun(failure)
    if not success:
        return f"{description} Use the steps above."
    if success.text != failure.text:
        return f"{description} `{success.text}` passed."
    between = attempt.between(failure, success)
    # What it took to get past this error, and not past the next one too.
    next_failure = next((run for run in between if run.failed and run.text == failure.text), None)
    if next_failure and command_runs.quotable_error(part, next_failure) != error:
        between = between[: between.index(next_failure)]
    remedies = [f"`{run.text}`" for run in between if run.passed and run.is_a_step]
    if not remedies:
        return f"{description} It passed later."
    return f"{description} That was gone after {', '.join(remedies[-3:])}."


def describe_failure(command: str, cause: str) -> str:
    if cause:
        return f"`{command}` failed with “{cause}”."
    return f"`{command}` failed."


def project_name(part: ConversationPart) -> str:
    """Return the last segment of the project's id, or of its folder if the id is no name."""
    thread = part.thread
    full_name = thread.folder if thread.project.startswith(("commit:", "path:")) else thread.project
    last_segment = re.split(r"[/\\]", full_name)[-1]
    return command_runs.plain_text(last_segment, 40) or "project"


def skill_name(part: ConversationPart, words: Sequence[str]) -> str:
    """Return a skill's name, from its project and these words.

    Some agents show their model only the name, and all projects share the agents' folders.
    """
    project = _slug(project_name(part))[:24].strip("-")
    purpose = _slug(" ".join(words)).removeprefix(f"{project}-")
    if not purpose:
        purpose = f"steps-{digest(*words)[:6]}"
    return f"{project or 'project'}-{purpose}"[:64].strip("-")


def _slug(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode().lower()
    return "-".join(dict.fromkeys(re.findall("[a-z0-9]+", letters)))
