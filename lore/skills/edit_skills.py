"""`lore skills`: listing, proposing, retiring, restoring and installing skills."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.secrets.value_kinds import MARKER
from lore.base.text import excerpt, short_id
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import parse_id_prefix, require_one
from lore.core.gate import Action
from lore.core.model import skill_file
from lore.core.model.conversations import SKILL_FILE
from lore.core.model.facts import StoredFact
from lore.core.model.ops import ItemId, Op, Use, Value, skill_version
from lore.core.scope import USER, Scope
from lore.core.store import facts_query, skills_query
from lore.core.write import reverse_write, write_skills
from lore.core.write.changes import Change, WriteResult
from lore.errors import InvalidName, InvalidValue, MatchNotFound
from lore.history import excluded_projects
from lore.skills import install_skills, installed_folder
from lore.skills.install_skills import Installation


class SkillRecord(NamedTuple):
    """A skill that was approved at some time, with its history, its uses and its installed files."""

    item: ItemId
    value: Value  # of a retired one, the last that was in force
    history: list[Op]  # the oldest first
    uses: list[Use]
    retired: bool = False
    copies: Sequence[Installation] = ()
    hidden: Sequence[StoredFact] = ()  # of the same name in other scopes, as two machines can approve

    def count_uses(self, verdict: str | None = None) -> int:
        """Count this version's uses: all of them, or those that count for one outcome."""
        uses = [use for use in self.uses if use.version == skill_version(self.value.body)]
        if verdict is None:
            return len(uses)
        return sum(use.is_evidence and use.verdict == verdict for use in uses)


def list_all(ctx: Context) -> list[SkillRecord]:
    """Return the skills of all projects, since agents get them all. Their files are brought in line first."""
    copies = install_skills.install_ignoring_errors(ctx)
    if not copies:
        copies = install_skills.inspect_all(ctx)
    return [skill._replace(copies=copies.get(skill.value.skill, [])) for skill in _skills_in_log(ctx)]


def find(ctx: Context, name: str, at_version: str | None = None) -> SkillRecord:
    """Return the skill with this name, as it is or as it was at a version."""
    skill = _pick_by_name(list_all(ctx), name)
    if at_version is None:
        return skill
    return skill._replace(value=_value_at_version(skill, at_version))


def propose(ctx: Context, source: Path | str, scope: str | None, why: str, evidence: str) -> WriteResult:
    """Propose a skill from a file, a folder or the text itself.

    By default a new one goes to the user's scope, unless this project is kept from sync.
    """
    path = None
    if isinstance(source, Path):
        path = source / SKILL_FILE if source.is_dir() else source
        value = installed_folder.read(path)
    else:
        value = skill_file.parse(source)
    new_skill_scope = _scope_for_new_skill(ctx, scope)
    journal = ctx.store.journal()
    with journal.transaction():
        change = write_skills.plan_change(journal, value.skill, value, new_skill_scope, why, evidence)
        owner = change.space.scopes[0]
        if owner not in (*ctx.scopes.cap_groups()["skills"].scopes, USER):
            message = f"The name {value.skill} belongs to a skill of {Scope(owner).name}."
            raise InvalidName(message, hint="Choose another name or, to update that skill, propose it in its project.")
        result = write_skills.propose(ctx.store.writer(), change, ctx.actor, again=ctx.actor.role == "person")
    return replace(result, note=" ".join(_notes_on_proposal(ctx, value, path)))


def _scope_for_new_skill(ctx: Context, asked_for: str | None) -> str:
    project_scope = ctx.scopes.cap_groups()["skills"].scopes[0]
    if asked_for == USER:
        return USER
    if asked_for is None and excluded_projects.sync_selection(ctx).includes_scope(project_scope):
        return USER
    return project_scope


def _notes_on_proposal(ctx: Context, value: Value, path: Path | None) -> list[str]:
    notes = []
    if MARKER in value.body:
        notes.append(f"Where it says {MARKER}, a secret was left out.")
    if install_skills.is_foreign(ctx, value.skill):
        notes.append("A skill of that name that is not lore's is installed, and would be left in this one's place.")
    if path and path.name == SKILL_FILE and path.parent.name == value.skill and _has_files_beside(path):
        notes.append(f"Only {SKILL_FILE} is kept, not the files beside it.")
    return notes


def _has_files_beside(path: Path) -> bool:
    return any(other != path and not other.name.startswith(".") for other in path.parent.iterdir())


def retire(ctx: Context, name: str, why: str, evidence: str) -> list[WriteResult]:
    """Take the skill out of force, in every scope that has one of this name."""

    def plan() -> list[Change]:
        namesakes = facts_query.skills(ctx.store.db(), in_force(ctx, name).value.skill)
        removals = []
        for fact in namesakes:
            group = write_skills.cap_group(fact.item.scope)
            removals.append(Change(group, None, fact, why=why, evidence=evidence))
        return removals

    return install_skills.install_and_annotate(ctx, ctx.store.writer().submit(plan, ctx.actor))


def restore(ctx: Context, name: str, at_version: str | None) -> list[WriteResult]:
    """Bring back a retired skill, or an earlier version of any skill."""

    def plan() -> list[Change]:
        skill = _pick_by_name(_skills_in_log(ctx), name)
        if at_version is not None:
            value = _value_at_version(skill, at_version)
        elif skill.retired:
            value = skill.value
        else:
            hint = f"To go back to an earlier text, add --version; `lore skills show {name}` lists them."
            raise InvalidValue(f"The skill {name} is not retired.", hint=hint)
        return [write_skills.plan_change(ctx.store.journal(), value.skill, value, skill.item.scope)]

    return install_skills.install_and_annotate(ctx, ctx.store.writer().submit(plan, ctx.actor))


def install(ctx: Context, overwrite: str | None) -> dict[str, list[Installation]]:
    """Bring the installed files in line now. `overwrite` names a skill whose broken file may be replaced."""
    name_to_overwrite = ""
    if overwrite is not None:
        gate.require(ctx.actor, Action.CONFIGURE, "overwrite a skill's file")
        name_to_overwrite = _pick_by_name(_skills_in_log(ctx), overwrite).value.skill
    if ctx.settings["disable_skills"]:
        raise InvalidValue("Skills are turned off here.", hint="Run `lore config set disable_skills false`.")
    return install_skills.install(ctx, overwrite=name_to_overwrite)


def _skills_in_log(ctx: Context) -> list[SkillRecord]:
    """Return the skills in force and the retired ones, by name, without their files."""
    db = ctx.store.db()
    writes = skills_query.writes(db)
    latest_by_name = {op.value.skill: op for op in writes if op.value}
    skills = []
    for name, latest in sorted(latest_by_name.items()):
        items = {op.item for op in writes if op.value and op.value.skill == name}
        history = [op for op in writes if op.item in items]
        namesakes = facts_query.skills(db, name)
        uses = [use for _, use in skills_query.uses(db, name)]
        if namesakes:
            fact, *hidden = namesakes
            skills.append(SkillRecord(fact.item, fact.value, history, uses, hidden=hidden))
            continue
        is_removal = not history[-1].value
        removed = reverse_write.previous_put(db, history[-1]) if is_removal else None
        last_value = (removed or latest).value
        if last_value:
            skills.append(SkillRecord(latest.item, last_value, history, uses, retired=True))
    return skills


def _pick_by_name(skills: list[SkillRecord], name: str) -> SkillRecord:
    for skill in skills:
        if skill.value.skill == name.strip().lower():
            return skill
    hint = "`lore skills list --all` has those that were approved, and `lore pending` those that wait."
    raise MatchNotFound(f"lore has no skill named '{excerpt(name)}'.", hint=hint)


def in_force(ctx: Context, name: str) -> StoredFact:
    """Return the skill with this name, unless it is retired."""
    name = _pick_by_name(_skills_in_log(ctx), name).value.skill
    facts = facts_query.skills(ctx.store.db(), name)
    if not facts:
        raise InvalidValue(f"The skill {name} is retired.", hint=f"`lore skills restore {name}` brings it back.")
    return facts[0]


def _value_at_version(skill: SkillRecord, version_prefix: str) -> Value:
    values_by_version = {skill_version(op.value.body): op.value for op in skill.history if op.value}
    name = skill.value.skill
    prefix = parse_id_prefix(version_prefix)
    chosen = require_one(
        [digest for digest in values_by_version if digest.startswith(prefix)],
        f"version of {name} is {prefix}",
        lambda digest: (digest, short_id(digest)),
        hint=f"`lore skills show {name}` lists its versions.",
    )
    return values_by_version[chosen]
