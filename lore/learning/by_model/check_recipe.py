"""Checks a model's recipe: it may choose, name and explain the commands, but each has to have run and passed."""

import re

from lore.base.language.find_quote import Unfounded
from lore.base.text import one_line
from lore.learning.by_model import conversation_prompt
from lore.learning.by_rules import command_runs
from lore.learning.by_rules.command_runs import CommandRun
from lore.learning.conversation_part import ConversationPart
from lore.learning.skills import find_recipes
from lore.learning.skills.find_recipes import MAX_PITFALLS, MAX_STEPS, MIN_STEPS, Recipe, RecipeStep
from lore.skills import dangerous_lines

# A command in its own words would be one that never ran.
_NOT_PROSE = r"[`|]|&&|\$\(|://|(?<!\S)(?:--?[a-z]|\.?/\w|~/)"


def checked_recipe(part: ConversationPart, offered: conversation_prompt.OfferedSkill) -> Recipe:
    """Return an offered skill as a recipe, or raise Unfounded."""
    events = command_runs.timeline(part, [*part.before, *part.entries])
    runs = [event for event in events if isinstance(event, CommandRun)]
    steps = _checked_steps(runs, offered)
    last_step_id = steps[-1].run.result.id
    failures = [run for run in runs if run.failed and run.result.id < last_step_id]
    if not failures:
        raise Unfounded("Nothing went wrong on the way, so an agent needs no skill for it.")
    when = _prose(offered.when, 400)
    if not when:
        raise Unfounded("It does not say in plain words when it applies.")
    return Recipe(
        name=find_recipes.skill_name(part, [offered.name]),
        when=f"In {find_recipes.project_name(part)}: {when}",
        steps=steps,
        pitfalls=_pitfalls(part, failures, offered),
        failures=len(failures),
        top=find_recipes.checkout_top(part),
    )


def _checked_steps(runs: list[CommandRun], offered: conversation_prompt.OfferedSkill) -> list[RecipeStep]:
    if len(offered.steps) > MAX_STEPS:
        raise Unfounded(f"A skill has at most {MAX_STEPS} steps.")
    steps: list[RecipeStep] = []
    previous_id = 0
    for offered_step in offered.steps:
        passed = [run for run in _runs_of(runs, offered_step.command) if run.passed]
        if not passed:
            raise Unfounded(f"`{one_line(offered_step.command, 60)}` did not run and pass there.")
        later = [run for run in passed if run.result.id > previous_id]
        if not later:
            raise Unfounded("Its steps did not pass in that order.")
        run = later[0]
        if run.is_a_step or run.only_changes_folder:
            steps.append(RecipeStep(run, _prose(offered_step.why, 120)))
            previous_id = run.result.id
    if len({step.run.text for step in steps if step.run.is_a_step}) < MIN_STEPS:
        raise Unfounded(f"It has fewer than {MIN_STEPS} steps that do something.")
    if any(_runs_of(runs, step.run.text)[-1].failed for step in steps):
        raise Unfounded("One of its steps failed the last time that it ran.")
    return steps


def _pitfalls(
    part: ConversationPart, failures: list[CommandRun], offered: conversation_prompt.OfferedSkill
) -> list[str]:
    """Return a line for each failure that the model gave advice on. If it gave none, take the latest failures."""
    advice_by_run = {}
    for pitfall in offered.pitfalls:
        for run in _runs_of(failures, pitfall.command):
            advice_by_run[run] = pitfall.advice
    if not advice_by_run:
        advice_by_run = dict.fromkeys(failures[-MAX_PITFALLS:], "")
    lines = []
    for run, advice in advice_by_run.items():
        if run.is_a_step:
            failure = find_recipes.describe_failure(run.text, command_runs.quotable_error(part, run))
            lines.append(f"{failure} {_prose(advice, 200)}".strip())
    return list(dict.fromkeys(lines))[:MAX_PITFALLS]


def _runs_of(runs: list[CommandRun], command: str) -> list[CommandRun]:
    words = command.split()
    return [run for run in runs if words in (run.text.split(), run.call.text.split())]


def _prose(text: str, limit: int) -> str:
    """Return a model's words for a skill, or an empty string if they have a command, a path or a danger in them."""
    start = text[:4000]
    if re.search(_NOT_PROSE, start) or dangerous_lines.find(start):
        return ""
    return command_runs.plain_text(text, limit)
