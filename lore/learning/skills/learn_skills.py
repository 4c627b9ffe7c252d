"""Learns about skills from conversations: recipes to propose, and how those that are installed have done."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lore.base import files, project_id
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model import op_classes
from lore.core.model.conversations import SKILL_FILE, Thread, is_under
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Op, Use, Value, skill_version
from lore.core.scope import USER
from lore.core.store import facts_query, skills_query
from lore.core.write import write_skills
from lore.history import excluded_projects
from lore.learning.conversation_part import ConversationPart
from lore.learning.learning_run import LearningRun
from lore.learning.skills import find_recipes, find_uses, propose_skill, seen_before
from lore.learning.skills.find_recipes import Recipe
from lore.skills import install_skills
from lore.skills.installed_folder import SkillCopy


class SkillFindings(NamedTuple):
    recipes: Sequence[Recipe] = ()
    uses: Sequence[Use] = ()


def found_in(ctx: Context, part: ConversationPart) -> SkillFindings:
    """Return the uses of skills in a part, or else its recipes. It asks git, so call it before the transaction."""
    if ctx.settings["disable_skills"] or not part.entries:
        return SkillFindings()
    entries = [*part.before, *part.entries]
    names_a_skill_file = any(SKILL_FILE in entry.searchable_text for entry in entries)
    # What came from another machine used that machine's files.
    if names_a_skill_file and not part.thread.machine:
        uses = list(_uses(ctx, part))
        # An agent that has a skill before it is not working one out. If that one fails, its record says so.
        if uses:
            return SkillFindings(uses=uses)
    candidates = find_recipes.recipes_in(part)
    recipes = [recipe for recipe in candidates if seen_before.recurs(ctx, part.thread, recipe)]
    return SkillFindings(recipes=recipes)


def keep(ctx: Context, run: LearningRun, scope: str, findings: SkillFindings) -> None:
    """Propose the recipes, and record the uses."""
    for recipe in findings.recipes:
        propose(ctx, run, scope, recipe, rewords=False)
    for use in findings.uses:
        skills = facts_query.skills(run.db, use.skill)
        if not skills:
            continue
        skill = skills[0]
        if skill.item.scope not in (*run.cap_group(scope).scopes, USER):
            run.note("dropped", f"a use of {use.skill}", "The skill is another project's.")
        elif record_use(ctx, run, skill, scope, use):
            outcome = use.verdict.title() or "No outcome"
            run.note("used", f"the skill {use.skill}", f"{outcome}. {use.evidence}".strip())


def propose(ctx: Context, run: LearningRun, scope: str, recipe: Recipe, *, rewords: bool) -> None:
    propose_skill.propose(run, scope, recipe, partial(install_skills.is_foreign, ctx), rewords=rewords)


def record_use(ctx: Context, run: LearningRun, skill: StoredFact, scope: str, use: Use) -> bool:
    """Record a use, propose what follows from it, and return whether it is new."""
    # A use of the person's own skill stays in its project's scope, so that what it quotes goes no further.
    use_scope = scope if skill.item.scope == USER else skill.item.scope
    is_new = write_skills.record_use(run.journal, use_scope, use, run.by)
    if is_new:
        _revise(ctx, run, skill)
    return is_new


def catch_up(ctx: Context) -> None:
    """Install the skills, and revise those that keep failing: two machines' failures are in a row only after a sync."""
    if not install_skills.install(ctx) or ctx.settings["disable_skills"]:
        return
    with ctx.store.journal().transaction():
        run = LearningRun(ctx.store.writer(), Actor("job", "worker"), ctx.settings.caps)
        for skill in facts_query.skills(ctx.store.db()):
            # Never withdrawn from here: another machine may know of uses that do not sync.
            if not propose_skill.waiting_revisions(run, skill):
                _revise(ctx, run, skill)


def _revise(ctx: Context, run: LearningRun, skill: StoredFact) -> None:
    may_quote = partial(excluded_projects.sync_selection(ctx).includes_stream, op_classes.SKILLS)
    propose_skill.revise(run, skill, may_quote)


def _uses(ctx: Context, part: ConversationPart) -> Iterator[Use]:
    copies = _installed_copies(ctx, part.thread)
    writes = skills_query.writes(ctx.store.db())
    for path, load in find_uses.skill_loads(part, copies):
        value = _version_loaded(copies[path], writes, load.at)
        if not value:
            continue
        judgement = find_uses.judge(part, load, value.skill, value.body)
        at = judgement.at or load.at
        commit = ""
        if os.path.isdir(part.thread.cwd):
            commit = project_id.commit_at(Path(part.thread.cwd), ctx.env, at)
        yield Use(
            skill=value.skill,
            version=skill_version(value.body),
            at=at,
            verdict=judgement.verdict,
            commit=commit,
            evidence=judgement.evidence,
            command=judgement.command,
            fix=judgement.fix,
        )


def _version_loaded(copy: SkillCopy, writes: Sequence[Op], loaded_at: int) -> Value | None:
    """Return the text that a skill had when it was loaded, if that can be told."""
    earlier = (op.value for op in reversed(writes) if op.frame.at <= loaded_at)
    latest = next((value for value in earlier if value and value.skill == copy.folder.name), None)
    if not latest:
        return None
    # A text that was approved before the load, but came here after it, is not the one that was read.
    is_installed = copy.value and copy.value.body == latest.body
    if is_installed and copy.file.stat().st_mtime * 1000 > loaded_at:
        return None
    return latest


def _installed_copies(ctx: Context, thread: Thread) -> dict[str, SkillCopy]:
    """Return each installed copy of a skill, under every path by which this thread could name it."""
    copies = {}
    for installations in install_skills.inspect_all(ctx).values():
        for installation in installations:
            if installation.copy.state == "installed":
                for path in _spellings_of_path(ctx, installation.copy, thread):
                    copies[path] = installation.copy
    return copies


def _spellings_of_path(ctx: Context, copy: SkillCopy, thread: Thread) -> Iterator[str]:
    """Yield the path of a skill's file as an agent may write it, and as the index has it."""
    prefixes = [(files.home(ctx.env), prefix) for prefix in ("~/", "$HOME/", "${HOME}/")]
    prefixes += [(thread.cwd, ""), (thread.folder, "")]
    for path in {str(copy.file), os.path.realpath(copy.file)}:
        yield path
        for folder, prefix in prefixes:
            if folder and is_under(path, folder):
                yield prefix + Path(path).relative_to(folder).as_posix()
