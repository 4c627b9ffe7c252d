"""A model's recipe: it may choose, name and explain the commands, but each has to have run and passed."""

import re

from lore.base.language.find_quote import Unfounded
from lore.base.text import one_line
from lore.learning.by_model import conversation_prompt
from lore.learning.by_rules import commands
from lore.learning.by_rules.commands import Run
from lore.learning.conversation_part import Part
from lore.learning.skills import find_recipes
from lore.learning.skills.find_recipes import MAX_PITFALLS, MAX_STEPS, MIN_STEPS, Recipe, Step
from lore.skills import dangerous_lines

# A command in its own words would be one that never ran.
_NOT_PROSE = r"[`|]|&&|\$\(|://|(?<!\S)(?:--?[a-z]|\.?/\w|~/)"


def recipe(part: Part, offered: conversation_prompt.Skill) -> Recipe:
    ran = [each for each in commands.timeline(part, [*part.before, *part.entries]) if isinstance(each, Run)]
    if len(offered.steps) > MAX_STEPS:
        raise Unfounded(f"A skill has at most {MAX_STEPS} steps.")
    steps: list[Step] = []
    for step in offered.steps:
        if not (passed := [each for each in _like(ran, step.command) if each.passed]):
            raise Unfounded(f"`{one_line(step.command, 60)}` did not run and pass there.")
        after = steps[-1].run.result.id if steps else 0
        if not (run := next((each for each in passed if each.result.id > after), None)):
            raise Unfounded("Its steps did not pass in that order.")
        if run.is_a_step or run.only_moves:
            steps.append(Step(run, _prose(step.why, 120)))
    if len({each.run.text for each in steps if each.run.is_a_step}) < MIN_STEPS:
        raise Unfounded(f"It has fewer than {MIN_STEPS} steps that do something.")
    if any(_like(ran, each.run.text)[-1].failed for each in steps):
        raise Unfounded("One of its steps failed the last time that it ran.")
    if not (failures := [each for each in ran if each.failed and each.result.id < steps[-1].run.result.id]):
        raise Unfounded("Nothing went wrong on the way, so an agent needs no skill for it.")
    if not (when := _prose(offered.when, 400)):
        raise Unfounded("It does not say in plain words when it applies.")
    advice = {run: each.advice for each in offered.pitfalls for run in _like(failures, each.command)}
    met = (each for each in advice or failures[-MAX_PITFALLS:] if each.is_a_step)
    told = (
        f"{find_recipes.pitfall(each.text, commands.cause(part, each))} {_prose(advice.get(each, ''), 200)}"
        for each in met
    )
    pitfalls = list(dict.fromkeys(map(str.strip, told)))[:MAX_PITFALLS]
    when = f"In {find_recipes.project_name(part)}: {when}"
    return Recipe(find_recipes.name(part, [offered.name]), when, steps, pitfalls, len(failures), find_recipes.top(part))


def _like(ran: list[Run], command: str) -> list[Run]:
    return [each for each in ran if command.split() in (each.text.split(), each.call.text.split())]


def _prose(text: str, limit: int) -> str:
    return (
        "" if re.search(_NOT_PROSE, text[:4000]) or dangerous_lines.find(text[:4000]) else commands.plain(text, limit)
    )
