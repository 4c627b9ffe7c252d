"""Proposes a recipe as a skill, and an update or a retirement when a skill keeps failing."""

import re
from collections.abc import Callable, Iterator, Sequence

from lore.base.text import pluralize, short_id
from lore.core.gate import Actor
from lore.core.model import skill_file
from lore.core.model.facts import StoredFact
from lore.core.model.ops import ItemId, Op, Use, Value, skill_version
from lore.core.scope import USER
from lore.core.store import facts_query, skills_query
from lore.core.write import write_skills
from lore.core.write.writer import origin_of
from lore.errors import LoreError
from lore.learning import propose_facts
from lore.learning.learning_run import LearningRun
from lore.learning.skills import find_recipes
from lore.learning.skills.find_recipes import Recipe

MAX_WAITING_SKILLS = 5  # new skills that may wait in one project
FAILURES_IN_A_ROW = 2  # in a row
_VIA = "record"


def propose(run: LearningRun, scope: str, recipe: Recipe, is_foreign: Callable[[str], bool], *, rewords: bool) -> None:
    """Propose a recipe unless it is known. With `rewords`, it replaces what the rules made of the same conversation."""
    value = recipe.value
    scopes = [*run.cap_group(scope).scopes, USER]
    replaced = []
    waiting = []
    for op, proposal in skills_query.proposals(run.db):
        if op.item.scope not in scopes or proposal.was:
            continue
        is_own_draft = proposal.origin == origin_of(run.by) and proposal.value != value
        if rewords and is_own_draft and _is_like(proposal.value, value):
            replaced.append(op)
        else:
            waiting.append(proposal.value)
    objection = _objection(run, scope, value, waiting, is_foreign)
    if objection:
        run.note("dropped", f"the skill {value.skill}", objection)
        return
    for op in replaced:
        write_skills.withdraw(run.journal, op, run.by)
    commands = pluralize(len(recipe.steps), "command")
    why = f"Its {commands} passed, after {pluralize(recipe.failures, 'failure')}."
    change = write_skills.plan_change(run.journal, value.skill, value, scope, why)
    result = run.writer.stage(change, run.by)
    verdict = "proposed" if result.status == "staged" else "dropped"
    run.note(verdict, f"the skill {value.skill}", why, result.id)


def _objection(
    run: LearningRun, scope: str, value: Value, waiting: list[Value | None], is_foreign: Callable[[str], bool]
) -> str:
    """Return why a new skill is not proposed, or an empty string."""
    scopes = [*run.cap_group(scope).scopes, USER]
    ever_approved = [op.value for op in skills_query.writes(run.db) if op.item.scope in scopes]
    for known in (*ever_approved, *waiting):
        if known and _is_like(known, value):
            return f"The skill {known.skill} has these steps, or had them, or waits."
    group = run.cap_group(scope, "skills")
    rejections = facts_query.rejected_proposals(run.db, group, propose_facts.MAX_REJECTIONS)
    if any(_is_like(proposal.value, value) for _, proposal, _ in rejections):
        return "A skill like it was rejected."
    if facts_query.skills(run.db, value.skill) or is_foreign(value.skill):
        return "Another skill has that name."
    if len(waiting) >= MAX_WAITING_SKILLS:
        return "Too many skills await review."
    return ""


def _is_like(known: Value | None, new: Value) -> bool:
    if not known:
        return False
    return known.skill == new.skill or find_recipes.shares_commands(known, new)


def revise(run: LearningRun, skill: StoredFact, may_quote: Callable[[str], bool]) -> None:
    """Bring what waits for a skill in line with its record.

    `may_quote` says whether text from a scope may go to the skill's.
    """
    actor = run.by._replace(role="job", via=_VIA)
    failures = _failures_in_a_row(run, skill)
    waiting = waiting_revisions(run, skill)
    staged_id = ""
    if len(failures) >= FAILURES_IN_A_ROW:
        quotable = [use for item, use in failures if item.scope == skill.item.scope or may_quote(item.scope)]
        summary = f"It failed {len(failures)} times in a row{_at_commits(quotable)}."
        staged_id = _stage_remedy(run, skill.value, quotable, summary, actor, {op.id for op in waiting})
    for op in waiting:
        if op.id != staged_id:
            write_skills.withdraw(run.journal, op, actor)


def waiting_revisions(run: LearningRun, skill: StoredFact) -> list[Op]:
    """Return the proposals that wait because of a skill's record."""
    proposals = skills_query.proposals(run.db)
    return [op for op, proposal in proposals if op.item == skill.item and proposal.origin.via == _VIA]


def _failures_in_a_row(run: LearningRun, skill: StoredFact) -> list[tuple[ItemId, Use]]:
    """Return the failures of a skill's present text since its last success, the latest first."""
    current_version = skill_version(skill.value.body)
    failures = []
    for item, use in reversed(skills_query.uses(run.db, skill.value.skill)):
        if use.version != current_version or not use.is_evidence or use.at < skill.at:
            continue
        if use.verdict != "failure":
            break
        failures.append((item, use))
    return failures


def _stage_remedy(
    run: LearningRun, value: Value, failures: Sequence[Use], summary: str, actor: Actor, waiting_ids: set[str]
) -> str:
    """Stage the first remedy that the gate takes, and return its proposal's id, or an empty string."""
    for updated, quoted in _remedies(value, failures):
        if updated:
            action = "updating"
            why = f"{summary} This is what worked in its place."
        else:
            action = "retiring"
            why = f"{summary} No fix is known, or it was rejected."
        evidence = ""
        proposer = actor
        if quoted:
            evidence = quoted.evidence
            proposer = actor._replace(engine=quoted.origin.engine, session=quoted.origin.session)
        change = write_skills.plan_change(run.journal, value.skill, updated, "", why, evidence)
        result = run.writer.stage(change, proposer)
        if result.status == "staged":
            if result.id not in waiting_ids:
                run.note("proposed", f"{action} {value.skill}", why, result.id)
            return result.id
    return ""


def _remedies(value: Value, failures: Sequence[Use]) -> Iterator[tuple[Value | None, Use | None]]:
    """Yield an update, if a fix is known, and then a retirement. Each comes with the use that it quotes."""
    for use in failures:
        updated = _updated(value, use)
        if updated:
            yield updated, use
            break
    latest = failures[0] if failures else None
    yield None, latest


def _at_commits(uses: Sequence[Use]) -> str:
    commits = list(dict.fromkeys(short_id(use.commit) for use in uses if use.commit))[:3]
    if not commits:
        return ""
    return f", at {' and '.join(commits)}"


def _updated(value: Value, use: Use) -> Value | None:
    """Return the skill with the commands that passed in the place of the one that failed, which becomes a pitfall."""
    body = value.body
    step = next((command for command in skill_file.commands(body) if command.text == use.command), None)
    if not step or not use.fix:
        return None
    separator = " && "
    if step.fenced:
        line_start = body.rfind("\n", 0, step.start) + 1
        separator = "\n" + body[line_start : step.start]
    body = body[: step.start] + separator.join(use.fix) + body[step.end :]
    try:
        return skill_file.parse(_with_pitfall(body, use))
    except LoreError:
        return None


def _with_pitfall(body: str, use: Use) -> str:
    failure = find_recipes.describe_failure(" ".join(use.command.split()), use.evidence)
    remedies = ", ".join(f"`{command}`" for command in use.fix[:-1])
    advice = f"That was gone after {remedies}." if remedies else f"`{use.fix[0]}` passed."
    line = f"- {failure} {advice}\n"
    heading = re.search(r"(?im)^#+ pitfalls\n\n?", body)
    if not heading:
        return f"{body}\n## Pitfalls\n\n{line}"
    return body[: heading.end()] + line + body[heading.end() :]
