"""Proposing a recipe as a skill, and an update or a retirement when a skill keeps failing."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from lore.base.text import counted, short
from lore.core.model import skill_file
from lore.core.model.facts import Fact
from lore.core.model.ops import Op, Use, Value, version
from lore.core.store import facts_apply, skills_apply
from lore.core.write import write_skills
from lore.core.write.writer import origin
from lore.errors import LoreError
from lore.learning import propose_facts
from lore.learning.run_log import Ledger
from lore.learning.skills import find_recipes
from lore.learning.skills.find_recipes import Recipe

QUEUE = 5  # new skills that may wait in one project
FAILURES = 2  # in a row
_VIA = "record"


def propose(ledger: Ledger, scope: str, recipe: Recipe, is_foreign: Callable[[str], bool], *, rewords: bool) -> None:
    """With `rewords`, it takes the place of what the rules made of the same conversation."""
    value, scopes = recipe.value, [*ledger.space(scope).scopes, "user"]
    waiting = [(op, body) for op, body in skills_apply.proposals(ledger.db) if op.item.scope in scopes and not body.was]
    rejected = [
        body for _, body, _ in facts_apply.rejected(ledger.db, ledger.space(scope, "skills"), propose_facts.REJECTIONS)
    ]
    had = [op.value for op in skills_apply.writes(ledger.db) if op.item.scope in scopes]
    drafts = [
        op
        for op, body in waiting
        if rewords and body.origin == origin(ledger.by) and body.value != value and _is_like(body.value, value)
    ]
    others = [body.value for op, body in waiting if op not in drafts]
    if known := next((each for each in (*had, *others) if each and _is_like(each, value)), None):
        why = f"The skill {known.skill} has these steps, or had them, or waits."
    elif any(_is_like(each.value, value) for each in rejected):
        why = "A skill like it was rejected."
    elif facts_apply.skills(ledger.db, value.skill) or is_foreign(value.skill):
        why = "Another skill has that name."
    elif len(others) >= QUEUE:
        why = "Too many skills await review."
    else:
        for op in drafts:
            write_skills.withdraw(ledger.journal, op, ledger.by)
        why = f"Its {counted(len(recipe.steps), 'command')} passed, after {counted(recipe.failures, 'failure')}."
        result = ledger.writer.stage(write_skills.change(ledger.journal, value.skill, value, scope, why), ledger.by)
        ledger.note("proposed" if result.status == "staged" else "dropped", f"the skill {value.skill}", why, result.id)
        return
    ledger.note("dropped", f"the skill {value.skill}", why)


def _is_like(known: Value | None, new: Value) -> bool:
    if not known:
        return False
    return known.skill == new.skill or find_recipes.shares_commands(known, new)


def revise(ledger: Ledger, skill: Fact, may_quote: Callable[[str], bool]) -> None:
    """Bring what waits in line with its record. `may_quote` says whether text from a scope may go to the skill's."""
    value, by = skill.value, ledger.by._replace(role="job", via=_VIA)
    record = [
        (item, use) for item, use in skills_apply.uses(ledger.db, value.skill) if use.version == version(value.body)
    ]
    counting = [(item, use) for item, use in reversed(record) if use.counts and use.at >= skill.at]
    failures = list(takewhile(lambda each: each[1].verdict == "failure", counting))
    ours, staged = revisions(ledger, skill), ""
    if len(failures) >= FAILURES:
        told = [use for item, use in failures if item.scope == skill.item.scope or may_quote(item.scope)]
        for new, source in _remedies(value, told):
            why = f"It failed {len(failures)} times in a row{_commits(told)}. "
            why += "This is what worked in its place." if new else "No fix is known, or it was rejected."
            change = write_skills.change(ledger.journal, value.skill, new, "", why, source.evidence if source else "")
            cited = by._replace(engine=source.origin.engine, session=source.origin.session) if source else by
            if (result := ledger.writer.stage(change, cited)).status == "staged":
                staged = result.id
                if all(op.id != staged for op in ours):
                    ledger.note("proposed", f"{'updating' if new else 'retiring'} {value.skill}", why, staged)
                break
    for op in ours:
        if op.id != staged:
            write_skills.withdraw(ledger.journal, op, by)


def _remedies(value: Value, failures: Sequence[Use]) -> Iterator[tuple[Value | None, Use | None]]:
    """An update, if a fix is known, and then a retirement. Each comes with the use that it quotes."""
    for use in failures:
        if new := _updated(value, use):
            yield new, use
            break
    yield None, failures[0] if failures else None


def revisions(ledger: Ledger, skill: Fact) -> list[Op]:
    return [op for op, body in skills_apply.proposals(ledger.db) if op.item == skill.item and body.origin.via == _VIA]


def _commits(uses: Sequence[Use]) -> str:
    commits = list(dict.fromkeys(short(each.commit) for each in uses if each.commit))[:3]
    return f", at {' and '.join(commits)}" if commits else ""


def _updated(value: Value, use: Use) -> Value | None:
    """With the commands that passed in the place of the one that failed, and that failure among its pitfalls."""
    body = value.body
    step = next((each for each in skill_file.commands(body) if each.text == use.command), None)
    if not step or not use.fix:
        return None
    indent = body[body.rfind("\n", 0, step.start) + 1 : step.start]
    body = body[: step.start] + (f"\n{indent}" if step.fenced else " && ").join(use.fix) + body[step.end :]
    cure = ", ".join(f"`{each}`" for each in use.fix[:-1])
    line = f"- {find_recipes.pitfall(' '.join(use.command.split()), use.evidence)} "
    line += f"That was gone after {cure}.\n" if cure else f"`{use.fix[0]}` passed.\n"
    heading = re.search(r"(?im)^#+ pitfalls\n\n?", body)
    body = body[: heading.end()] + line + body[heading.end() :] if heading else f"{body}\n## Pitfalls\n\n{line}"
    try:
        return skill_file.read(body)
    except LoreError:
        return None
