"""What conversations show about skills: recipes to propose, and how those that are installed have done."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lore.base import files, project_id
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.conversations import SKILL_FILE, Thread, is_under
from lore.core.model.facts import Fact
from lore.core.model.ops import SKILLS, Use, version
from lore.core.store import facts_apply, skills_apply
from lore.core.write import write_skills
from lore.history import excluded_projects
from lore.learning.conversation_part import Part
from lore.learning.run_log import Ledger
from lore.learning.skills import find_recipes, find_uses, propose_skill, seen_before
from lore.learning.skills.find_recipes import Recipe
from lore.skills import install
from lore.skills.installed_folder import Copy


class Practice(NamedTuple):
    recipes: Sequence[Recipe] = ()
    uses: Sequence[Use] = ()


def found_in(ctx: Context, part: Part) -> Practice:
    """Before the transaction, since it asks git. What came from another machine used that machine's files."""
    if ctx.settings["disable_skills"] or not part.entries:
        return Practice()
    is_named = any(SKILL_FILE in each.words for each in (*part.before, *part.entries))
    used = list(_uses(ctx, part)) if is_named and not part.thread.machine else []
    # An agent that has a skill before it is not working one out. If that one fails, its record says so.
    if used:
        return Practice([], used)
    return Practice([recipe for recipe in find_recipes.findings(part) if seen_before.recurs(ctx, part.thread, recipe)])


def keep(ctx: Context, ledger: Ledger, scope: str, found: Practice) -> None:
    for recipe in found.recipes:
        propose(ctx, ledger, scope, recipe, rewords=False)
    for use in found.uses:
        for skill in facts_apply.skills(ledger.db, use.skill)[:1]:
            if skill.item.scope not in (*ledger.space(scope).scopes, "user"):
                ledger.note("dropped", f"a use of {use.skill}", "The skill is another project's.")
            elif record(ctx, ledger, skill, scope, use):
                ledger.note(
                    "used", f"the skill {use.skill}", f"{use.verdict.title() or 'No outcome'}. {use.evidence}".strip()
                )


def propose(ctx: Context, ledger: Ledger, scope: str, recipe: Recipe, *, rewords: bool) -> None:
    propose_skill.propose(ledger, scope, recipe, partial(install.is_foreign, ctx), rewords=rewords)


def record(ctx: Context, ledger: Ledger, skill: Fact, scope: str, use: Use) -> bool:
    """A use of the person's own skill stays in its project's scope, so that what it quotes goes no further."""
    is_new = write_skills.record(
        ledger.journal, scope if skill.item.scope == "user" else skill.item.scope, use, ledger.by
    )
    if is_new:
        _revise(ctx, ledger, skill)
    return is_new


def catch_up(ctx: Context) -> None:
    """Failures on two machines are two in a row only once they have met."""
    if install.run(ctx) and not ctx.settings["disable_skills"]:
        with ctx.store.journal().transaction():
            ledger = Ledger(ctx.store.writer(), Actor("job", "worker"), ctx.settings.caps)
            for skill in facts_apply.skills(ctx.store.db()):
                # Never withdrawn from here: another machine may know of uses that do not sync.
                if not propose_skill.revisions(ledger, skill):
                    _revise(ctx, ledger, skill)


def _revise(ctx: Context, ledger: Ledger, skill: Fact) -> None:
    propose_skill.revise(ledger, skill, partial(excluded_projects.choice(ctx).admits, SKILLS))


def _uses(ctx: Context, part: Part) -> Iterator[Use]:
    placed = (each.copy for copies in install.survey(ctx).values() for each in copies)
    copies = {path: copy for copy in placed if copy.state == "installed" for path in _paths(ctx, copy, part.thread)}
    writes = skills_apply.writes(ctx.store.db())
    for path, load in find_uses.loads(part, copies):
        copy = copies[path]
        earlier = (op.value for op in reversed(writes) if op.frame.at <= load.at)
        value = next((each for each in earlier if each and each.skill == copy.folder.name), None)
        # A text that was approved before the load, but came here after it, is not the one that was read.
        if not value or (copy.value and copy.value.body == value.body and copy.file.stat().st_mtime * 1000 > load.at):
            continue
        judged = find_uses.judge(part, load, value.skill, value.body)
        at = judged.at or load.at
        commit = project_id.commit_at(Path(part.thread.cwd), ctx.env, at) if os.path.isdir(part.thread.cwd) else ""
        yield Use(
            value.skill, version(value.body), at, judged.verdict, commit, judged.evidence, judged.command, judged.fix
        )


def _paths(ctx: Context, copy: Copy, thread: Thread) -> Iterator[str]:
    """As an agent may write it, and as the index has it."""
    starts = [(files.home(ctx.env), start) for start in ("~/", "$HOME/", "${HOME}/")]
    for path in {str(copy.file), os.path.realpath(copy.file)}:
        yield path
        for folder, start in (*starts, (thread.cwd, ""), (thread.folder, "")):
            if folder and is_under(path, folder):
                yield start + Path(path).relative_to(folder).as_posix()
