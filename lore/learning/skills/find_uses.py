"""Finds where a conversation loaded a skill, and judges how that went (docs/learning-reference.md)."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import Literal, NamedTuple

from lore.base.language import own_words
from lore.base.language.shell_commands import programs
from lore.core.model import skill_file
from lore.core.model.conversations import SKILL_FILE, ThreadEntry
from lore.history.fixes import command_kinds, repair_steps
from lore.history.fixes.same_command import acting_programs, rerun_programs
from lore.learning.by_rules import command_runs
from lore.learning.by_rules.command_runs import CommandRun
from lore.learning.conversation_part import ConversationPart

_MAX_FIX_COMMANDS = 6
_MAX_PROMPTS = 3  # after the load, in which it still counts as being followed
_NOT_ITS_FAULT = r"""(?x)
    # The command did its job, and found fault with the code.
    \b[1-9]\d*\ (?:failed|failing|errors?\ in)\b | AssertionError | SyntaxError | ---\ FAIL: | \.\w{1,4}:\d+:\d+:[ ]
    | \berror(?:\[E|\ TS)\d
    # The machine was not ready.
    | Docker\ daemon | No\ space\ left | [Cc]ould\ not\ resolve\ host | Network\ is\ unreachable | EAI_AGAIN"""
_PLACEHOLDER = r"<[\w -]+>|\{\{?\w+\}\}?|(?<!\S)\$\{?[A-Z_]+\}?(?!\S)"
_WILDCARD = "§"
_SUBJECT = r"(?:^|[,;:] |\b(?:and|but) )(?:(?:th(?:e|at|is)|your) (?:NAME )?(?:skill|runbook)|NAME(?: skill)?) "
_VERDICTS: dict[Literal["success", "failure"], str] = {
    "failure": r"(?:(?:did|does) ?n[o']t work|no longer works|failed|is (?:wrong|broken|out of date|outdated))\b",
    "success": r"(?:worked|works|did the (?:job|trick))(?: (?:great|fine|well|perfectly))?(?:[.!]*$|, thank)",
}


class UseJudgement(NamedTuple):
    verdict: Literal["", "success", "failure"] = ""
    evidence: str = ""
    command: str = ""
    fix: tuple[str, ...] = ()
    at: int = 0


def skill_loads(part: ConversationPart, installed: Container[str]) -> Iterator[tuple[str, ThreadEntry]]:
    """Yield each of these paths that was read, with the entry that read it."""
    for event in command_runs.timeline(part, [*part.before, *part.entries]):
        if isinstance(event, CommandRun) and event.result.status == 0 and SKILL_FILE in event.text:
            for word in _words_of_readers(event.text):
                if word in installed:
                    yield word, event.call
        elif isinstance(event, ThreadEntry) and event.role == "read" and event.file in installed:
            yield event.file, event


def judge(part: ConversationPart, load: ThreadEntry, name: str, body: str) -> UseJudgement:
    """Judge a use by the person's word, or else by the skill's own commands. What the agent says is no evidence."""
    later = [
        entry
        for entry in (*part.before, *part.entries)
        if load.id < entry.id <= load.id + repair_steps.MAX_ENTRIES_AHEAD
    ]
    prompts = [entry for entry in later if entry.role == "user"][:_MAX_PROMPTS]
    if len(prompts) == _MAX_PROMPTS:
        later = [entry for entry in later if entry.id <= prompts[-1].id]
    by_commands = _judge_by_commands(part, later, body)
    if part.headless:
        return by_commands
    other_loads = [entry for entry in later if entry.file.endswith(SKILL_FILE) and entry.file != load.file]
    if other_loads:
        # After another skill was loaded, "that skill" is that one.
        prompts = [prompt for prompt in prompts if prompt.id < other_loads[0].id or name in prompt.text]
    by_word = _judge_by_word(prompts, name)
    if by_word and by_word.verdict != by_commands.verdict:
        return by_word
    return by_commands


def _words_of_readers(command: str) -> Iterator[str]:
    """Yield the words of the programs in a command that only read, such as cat. To list a file is not to read it."""
    acting = acting_programs(command)
    for program in programs(command):
        if program not in acting and program.name != "ls":
            yield from program.words


def _judge_by_word(prompts: Sequence[ThreadEntry], name: str) -> UseJudgement | None:
    subject = _SUBJECT.replace("NAME", name)
    for prompt in reversed(prompts):
        own = own_words.blank_pasted(prompt.text)
        for start, end in own_words.sentence_spans(own):
            sentence = own[start:end]
            normalized = sentence.lower().replace("’", "'").replace("`", "")
            if re.search(r"\?|\bif\b", normalized):
                continue
            for verdict, predicate in _VERDICTS.items():
                if re.search(subject + predicate, normalized):
                    return UseJudgement(verdict, command_runs.plain_text(sentence, 200), at=prompt.at)
    return None


def _judge_by_commands(part: ConversationPart, later: list[ThreadEntry], body: str) -> UseJudgement:
    """Judge by the first time through, and only until the project is edited: then a failure may be the edit's."""
    skill_steps = [command.text for command in skill_file.commands(body) if acting_programs(command.text)]
    events = list(command_runs.timeline(part, later))
    last_runs: dict[str, CommandRun] = {}  # of each step that was run
    for index, event in enumerate(events):
        steps_run = [step for step in skill_steps if isinstance(event, CommandRun) and _runs_step(event, step)]
        if not steps_run or not isinstance(event, CommandRun):
            if last_runs and command_runs.is_project_edit(event):
                break
            continue
        earlier_steps = skill_steps[: skill_steps.index(steps_run[0])]
        has_skipped = any(step not in last_runs for step in earlier_steps)
        last_runs |= dict.fromkeys(steps_run, event)
        if event.failed and _runs_nothing_else(event, steps_run) and not has_skipped:
            failure = _judge_failure(part, event, steps_run, events[index + 1 :], skill_steps)
            if failure:
                return failure
        elif skill_steps[-1] in steps_run and _most_have_passed(skill_steps, last_runs):
            evidence = f"{command_runs.plain_text(event.text, 160)} passed."
            return UseJudgement("success", evidence, skill_steps[-1], at=event.result.at)
    return UseJudgement()


def _runs_nothing_else(run: CommandRun, steps_run: list[str]) -> bool:
    programs_of_steps = sum(len(command_kinds.signature(step)) for step in steps_run)
    return len(command_kinds.signature(run.text)) <= programs_of_steps


def _most_have_passed(skill_steps: list[str], last_runs: dict[str, CommandRun]) -> bool:
    """Return whether at least half of the steps were run, and each of those passed the last time."""
    return 2 * len(last_runs) >= len(set(skill_steps)) and all(run.passed for run in last_runs.values())


def _runs_step(run: CommandRun, step: str) -> bool:
    """Return whether a run has every program of a step. A placeholder in the step stands for any one word."""
    programs_run = command_kinds.signature(run.text) | command_kinds.signature(_with_wildcards(run.text))
    for wanted in command_kinds.signature(_with_wildcards(step)):
        if not any(_words_match(wanted, words) for words in programs_run):
            return False
    return True


def _with_wildcards(command: str) -> str:
    return re.sub(_PLACEHOLDER, _WILDCARD, command)


def _words_match(patterns: Sequence[str], words: Sequence[str]) -> bool:
    if len(patterns) != len(words):
        return False
    pairs = zip(patterns, words, strict=True)
    return all(pattern == word or _WILDCARD in pattern for pattern, word in pairs)


def _judge_failure(
    part: ConversationPart,
    run: CommandRun,
    steps_run: list[str],
    later: list[CommandRun | ThreadEntry],
    skill_steps: list[str],
) -> UseJudgement | None:
    """Return a step's failure, with what worked in its place if that is known.

    Return None where it is not the skill's fault: the code was at fault, or the skill's own steps got past it.
    """
    if re.search(_NOT_ITS_FAULT, run.result.text):
        return None
    failed_step = steps_run[0] if len(steps_run) == 1 else ""
    error = command_runs.quotable_error(part, run)
    failure = UseJudgement("failure", error, failed_step, at=run.result.at)
    following_steps = skill_steps[skill_steps.index(steps_run[-1]) + 1 :]
    extra_commands: list[str] = []
    was_edited = False
    can_be_replaced = run.is_wrong_command
    for event in later:
        was_edited = was_edited or command_runs.is_project_edit(event)
        is_prompt = not isinstance(event, CommandRun) and event.role == "user"
        if was_edited or is_prompt:
            can_be_replaced = False
        if not isinstance(event, CommandRun) or not event.passed:
            continue
        if rerun_programs(run.text, event.text, run.result.text, after_changes=True):
            is_unchanged = command_kinds.signature(event.text) == command_kinds.signature(run.text)
            if was_edited or (is_unchanged and not extra_commands):
                return None
            return _with_fix(failure, [*extra_commands, event.text]) if event.is_a_step else failure
        if event.is_a_step and not any(_runs_step(event, step) for step in skill_steps):
            extra_commands.append(event.text)
            if can_be_replaced and _resembles(event, run):
                return _with_fix(failure, extra_commands)
        elif can_be_replaced and any(_runs_step(event, step) for step in following_steps):
            return _with_fix(failure, extra_commands)
    return failure


def _with_fix(failure: UseJudgement, fix: list[str]) -> UseJudgement:
    """Add the fix to a failure. A step with a placeholder is not replaced by one occasion's command."""
    if not failure.command or len(fix) > _MAX_FIX_COMMANDS or re.search(_PLACEHOLDER, failure.command):
        return failure
    return failure._replace(fix=tuple(dict.fromkeys(fix)))


def _resembles(run: CommandRun, failed: CommandRun) -> bool:
    """Return whether a run has the words of a failed one's arguments, as `make db-migrate` has of `make migrate`."""
    failed_words = _argument_words(failed)
    return bool(failed_words) and failed_words <= _argument_words(run)


def _argument_words(run: CommandRun) -> set[str]:
    words: set[str] = set()
    for program in acting_programs(run.text):
        words.update(re.findall(r"[a-z]{4,}", " ".join(program.words[1:])))
    return words
