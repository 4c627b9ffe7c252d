"""What conversations show about skills: recipes to propose, and how those that are installed have done."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lore import files, identity
from lore.derive import recipes, uses
from lore.derive.parts import Part
from lore.derive.recipes import Recipe
from lore.model.facts import Fact
from lore.model.gate import Actor
from lore.model.ops import SKILLS, Use, version
from lore.model.sources import SKILL_FILE, Thread, is_under
from lore.service import installing, recurrence, syncing
from lore.service.context import Context
from lore.skills.folders import Copy
from lore.store import skills, state
from lore.tend import recipes as tending
from lore.tend.ledger import Ledger
from lore.writer import skills as writing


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
    return Practice([recipe for recipe in recipes.findings(part) if recurrence.recurs(ctx, part.thread, recipe)])


def keep(ctx: Context, ledger: Ledger, scope: str, found: Practice) -> None:
    for recipe in found.recipes:
        propose(ctx, ledger, scope, recipe, rewords=False)
    for use in found.uses:
        for skill in state.skills(ledger.db, use.skill)[:1]:
            if skill.item.scope not in (*ledger.space(scope).scopes, "user"):
                ledger.note("dropped", f"a use of {use.skill}", "The skill is another project's.")
            elif record(ctx, ledger, skill, scope, use):
                ledger.note(
                    "used", f"the skill {use.skill}", f"{use.verdict.title() or 'No outcome'}. {use.evidence}".strip()
                )


def propose(ctx: Context, ledger: Ledger, scope: str, recipe: Recipe, *, rewords: bool) -> None:
    tending.propose(ledger, scope, recipe, partial(installing.is_foreign, ctx), rewords=rewords)


def record(ctx: Context, ledger: Ledger, skill: Fact, scope: str, use: Use) -> bool:
    """A use of the person's own skill stays in its project's scope, so that what it quotes goes no further."""
    is_new = writing.record(ledger.journal, scope if skill.item.scope == "user" else skill.item.scope, use, ledger.by)
    if is_new:
        _revise(ctx, ledger, skill)
    return is_new


def catch_up(ctx: Context) -> None:
    """Failures on two machines are two in a row only once they have met."""
    if installing.run(ctx) and not ctx.settings["disable_skills"]:
        with ctx.journal().transaction():
            ledger = Ledger(ctx.writer, Actor("job", "worker"), ctx.settings.caps)
            for skill in state.skills(ctx.db):
                # Never withdrawn from here: another machine may know of uses that do not sync.
                if not tending.revisions(ledger, skill):
                    _revise(ctx, ledger, skill)


def _revise(ctx: Context, ledger: Ledger, skill: Fact) -> None:
    tending.revise(ledger, skill, partial(syncing.choice(ctx).admits, SKILLS))


def _uses(ctx: Context, part: Part) -> Iterator[Use]:
    placed = (each.copy for copies in installing.survey(ctx).values() for each in copies)
    copies = {path: copy for copy in placed if copy.state == "installed" for path in _paths(ctx, copy, part.thread)}
    writes = skills.writes(ctx.db)
    for path, load in uses.loads(part, copies):
        copy = copies[path]
        earlier = (op.value for op in reversed(writes) if op.frame.at <= load.at)
        value = next((each for each in earlier if each and each.skill == copy.folder.name), None)
        # A text that was approved before the load, but came here after it, is not the one that was read.
        if not value or (copy.value and copy.value.body == value.body and copy.file.stat().st_mtime * 1000 > load.at):
            continue
        judged = uses.judge(part, load, value.skill, value.body)
        at = judged.at or load.at
        commit = identity.commit_at(Path(part.thread.cwd), ctx.env, at) if os.path.isdir(part.thread.cwd) else ""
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
