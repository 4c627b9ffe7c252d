"""Where a conversation loaded a skill, and what shows how that went (docs/skills.md, "The record")."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import Literal, NamedTuple

from lore.base.language import own_words
from lore.base.language.shell_commands import programs
from lore.core.model import skill_file
from lore.core.model.conversations import SKILL_FILE, Entry
from lore.history.fixes import command_kinds, steps
from lore.history.fixes.same_command import doing, rerun
from lore.learning.by_rules import commands
from lore.learning.by_rules.commands import Run
from lore.learning.conversation_part import Part

_MAX_FIX = 6
_PROMPTS = 3  # after the load, in which it still counts as being followed
_NOT_ITS_FAULT = r"""(?x)
    # The command did its job, and found fault with the code.
    \b[1-9]\d*\ (?:failed|failing|errors?\ in)\b | AssertionError | SyntaxError | ---\ FAIL: | \.\w{1,4}:\d+:\d+:[ ]
    | \berror(?:\[E|\ TS)\d
    # The machine was not ready.
    | Docker\ daemon | No\ space\ left | [Cc]ould\ not\ resolve\ host | Network\ is\ unreachable | EAI_AGAIN"""
_PLACEHOLDER = r"<[\w -]+>|\{\{?\w+\}\}?|(?<!\S)\$\{?[A-Z_]+\}?(?!\S)"
_ANY = "§"
_SUBJECT = r"(?:^|[,;:] |\b(?:and|but) )(?:(?:th(?:e|at|is)|your) (?:NAME )?(?:skill|runbook)|NAME(?: skill)?) "
_VERDICTS: dict[Literal["success", "failure"], str] = {
    "failure": r"(?:(?:did|does) ?n[o']t work|no longer works|failed|is (?:wrong|broken|out of date|outdated))\b",
    "success": r"(?:worked|works|did the (?:job|trick))(?: (?:great|fine|well|perfectly))?(?:[.!]*$|, thank)",
}


class Judgement(NamedTuple):
    verdict: Literal["", "success", "failure"] = ""
    evidence: str = ""
    command: str = ""
    fix: tuple[str, ...] = ()
    at: int = 0


def loads(part: Part, installed: Container[str]) -> Iterator[tuple[str, Entry]]:
    """Each of those files that was read, with the entry that did it."""
    for event in commands.timeline(part, [*part.before, *part.entries]):
        if isinstance(event, Run) and event.result.status == 0 and SKILL_FILE in event.text:
            reading = (each for each in programs(event.text) if each not in doing(event.text) and each.name != "ls")
            yield from ((word, event.call) for each in reading for word in each.words if word in installed)
        elif isinstance(event, Entry) and event.role == "read" and event.file in installed:
            yield event.file, event


def judge(part: Part, load: Entry, name: str, body: str) -> Judgement:
    """The person's word, or else the results of the skill's own commands. What the agent says is no evidence."""
    later = [each for each in (*part.before, *part.entries) if load.id < each.id <= load.id + steps.HORIZON]
    prompts = [each for each in later if each.role == "user"]
    later = [each for each in later if len(prompts) < _PROMPTS or each.id <= prompts[_PROMPTS - 1].id]
    shown = _by_commands(part, later, body)
    other = next((each.id for each in later if each.file.endswith(SKILL_FILE) and each.file != load.file), None)
    # After another skill was loaded, "that skill" is that one.
    prompts = [each for each in prompts[:_PROMPTS] if other is None or each.id < other or name in each.text]
    said = None if part.headless else _by_word(prompts, name)
    return said if said and said.verdict != shown.verdict else shown


def _by_word(prompts: Sequence[Entry], name: str) -> Judgement | None:
    for prompt in reversed(prompts):
        own = own_words.own(prompt.text)
        for sentence in (own[start:end] for start, end in own_words.sentences(own)):
            plain = sentence.lower().replace("’", "'").replace("`", "")
            for verdict, words in _VERDICTS.items():
                if re.search(_SUBJECT.replace("NAME", name) + words, plain) and not re.search(r"\?|\bif\b", plain):
                    return Judgement(verdict, commands.plain(sentence, 200), at=prompt.at)
    return None


def _by_commands(part: Part, later: list[Entry], body: str) -> Judgement:
    """By the first time through, and only until the project is edited: then a failure may be the edit's."""
    steps = [each.text for each in skill_file.commands(body) if doing(each.text)]
    events = list(commands.timeline(part, later))
    last: dict[str, Run] = {}
    for number, run in enumerate(events):
        own = [step for step in steps if isinstance(run, Run) and _does(run, step)]
        if commands.is_work(run) and last and not own:
            break
        if not own or not isinstance(run, Run):
            continue
        has_skipped = any(each not in last for each in steps[: steps.index(own[0])])
        last |= dict.fromkeys(own, run)
        is_only_its_own = len(command_kinds.signature(run.text)) <= sum(
            len(command_kinds.signature(each)) for each in own
        )
        if run.failed and is_only_its_own and not has_skipped:
            if failure := _failure(part, run, own, events[number + 1 :], steps):
                return failure
        elif steps[-1] in own and 2 * len(last) >= len(set(steps)) and all(each.passed for each in last.values()):
            return Judgement("success", f"{commands.plain(run.text, 160)} passed.", steps[-1], at=run.result.at)
    return Judgement()


def _does(run: Run, step: str) -> bool:
    """A placeholder in the step stands for any one word."""
    ran = command_kinds.signature(run.text) | command_kinds.signature(re.sub(_PLACEHOLDER, _ANY, run.text))
    return all(
        any(len(one) == len(told) and all(a == b or _ANY in a for a, b in zip(told, one, strict=True)) for one in ran)
        for told in command_kinds.signature(re.sub(_PLACEHOLDER, _ANY, step))
    )


def _failure(part: Part, run: Run, own: list[str], later: list[Run | Entry], steps: list[str]) -> Judgement | None:
    """None where it is not the skill's fault: the code was at fault, or the skill's own steps got past it."""
    if re.search(_NOT_ITS_FAULT, run.result.text):
        return None
    failed = Judgement("failure", commands.cause(part, run), own[0] if len(own) == 1 else "", at=run.result.at)
    extra: list[str] = []
    has_worked, can_be_replaced = False, run.is_the_wrong_way
    for event in later:
        has_worked |= commands.is_work(event)
        can_be_replaced &= not has_worked and (isinstance(event, Run) or event.role != "user")
        if not isinstance(event, Run) or not event.passed:
            continue
        if rerun(run.text, event.text, run.result.text, after_changes=True):
            if has_worked or (not extra and command_kinds.signature(event.text) == command_kinds.signature(run.text)):
                return None
            return _mended(failed, [*extra, event.text]) if event.is_a_step else failed
        if event.is_a_step and not any(_does(event, each) for each in steps):
            extra.append(event.text)
            if can_be_replaced and _resembles(event, run):
                return _mended(failed, extra)
        elif can_be_replaced and any(_does(event, each) for each in steps[steps.index(own[-1]) + 1 :]):
            return _mended(failed, extra)
    return failed


def _mended(failed: Judgement, fix: list[str]) -> Judgement:
    """A step with a placeholder is not replaced by one occasion's command."""
    is_told = failed.command and len(fix) <= _MAX_FIX and not re.search(_PLACEHOLDER, failed.command)
    return failed._replace(fix=tuple(dict.fromkeys(fix))) if is_told else failed


def _resembles(run: Run, failed: Run) -> bool:
    """As `make db-migrate` does `make migrate`."""
    new, old = (
        {word for each in doing(one.text) for word in re.findall(r"[a-z]{4,}", " ".join(each.words[1:]))}
        for one in (run, failed)
    )
    return bool(old) and old <= new
