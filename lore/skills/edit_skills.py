"""Skills as someone asks for them: listing, proposing, reporting an outcome, retiring and restoring."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.secrets.value_kinds import MARKER
from lore.base.text import excerpt, short
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import id_prefix, only
from lore.core.gate import Act
from lore.core.model import skill_file
from lore.core.model.conversations import SKILL_FILE
from lore.core.model.facts import Fact
from lore.core.model.ops import Item, Op, Use, Value, version
from lore.core.store import facts_apply, skills_apply
from lore.core.write import reverse_write, write_skills
from lore.core.write.changes import Change, Result
from lore.errors import InvalidName, InvalidValue, MatchNotFound
from lore.history import excluded_projects
from lore.skills import install as installing
from lore.skills import installed_folder
from lore.skills.install import Placed


class Skill(NamedTuple):
    item: Item
    value: Value  # of a retired one, the last that was in force
    retired: bool
    history: list[Op]  # the oldest first
    uses: list[Use]
    copies: list[Placed]
    hidden: list[Fact]  # of the same name in other scopes, as two machines can approve

    def tally(self, verdict: str | None = None) -> int:
        """Of this version: all its uses, or those that count for that outcome."""
        own = [each for each in self.uses if each.version == version(self.value.body)]
        return len(own) if verdict is None else sum(each.counts and each.verdict == verdict for each in own)


def every(ctx: Context) -> list[Skill]:
    """Of all projects, since agents get them all. The files are brought in line first."""
    placed = installing.quietly(ctx) or installing.survey(ctx)
    return [each._replace(copies=placed.get(each.value.skill, [])) for each in _logged(ctx)]


def named(ctx: Context, name: str, at_version: str | None = None) -> Skill:
    skill = _among(every(ctx), name)
    return skill if at_version is None else skill._replace(value=_version(skill, at_version))


def propose(ctx: Context, source: Path | str, scope: str | None, why: str, evidence: str) -> Result:
    """From a file, a folder or the text itself. A new one is the person's, unless this project is kept from sync."""
    path = source if isinstance(source, Path) else None
    if path and path.is_dir():
        path /= SKILL_FILE
    value = installed_folder.read(path) if path else skill_file.read(str(source))
    project = ctx.scopes.spaces()["skills"].scopes[0]
    is_own = scope == "user" or (scope is None and excluded_projects.choice(ctx).admits_scope(project))
    with (journal := ctx.store.journal()).transaction():
        change = write_skills.change(journal, value.skill, value, "user" if is_own else project, why, evidence)
        if (owner := change.space.scopes[0]) not in (*ctx.scopes.spaces()["skills"].scopes, "user"):
            message = f"The name {value.skill} belongs to a skill of {owner.partition(':')[2]}."
            raise InvalidName(message, hint="Choose another name or, to update that skill, propose it in its project.")
        result = write_skills.propose(ctx.store.writer(), change, ctx.actor, again=ctx.actor.role == "person")
    notes = [f"Where it says {MARKER}, a secret was left out."] if MARKER in value.body else []
    if installing.is_foreign(ctx, value.skill):
        notes.append("A skill of that name that is not lore's is installed, and would be left in this one's place.")
    if path and path.name == SKILL_FILE and path.parent.name == value.skill and _has_company(path):
        notes.append(f"Only {SKILL_FILE} is kept, not the files beside it.")
    return replace(result, note=" ".join(notes))


def _has_company(path: Path) -> bool:
    return any(each != path and not each.name.startswith(".") for each in path.parent.iterdir())


def retire(ctx: Context, name: str, why: str, evidence: str) -> list[Result]:
    def plan() -> list[Change]:
        namesakes = facts_apply.skills(ctx.store.db(), in_force(ctx, name).value.skill)
        return [
            Change(write_skills.space(each.item.scope), None, each, why=why, evidence=evidence) for each in namesakes
        ]

    return installing.told(ctx, ctx.store.writer().submit(plan, ctx.actor))


def restore(ctx: Context, name: str, at_version: str | None) -> list[Result]:
    def plan() -> list[Change]:
        skill = _among(_logged(ctx), name)
        if at_version is None and not skill.retired:
            hint = f"To go back to an earlier text, add --version; `lore skills show {name}` lists them."
            raise InvalidValue(f"The skill {name} is not retired.", hint=hint)
        value = skill.value if at_version is None else _version(skill, at_version)
        return [write_skills.change(ctx.store.journal(), value.skill, value, skill.item.scope)]

    return installing.told(ctx, ctx.store.writer().submit(plan, ctx.actor))


def install(ctx: Context, overwrite: str | None) -> dict[str, list[Placed]]:
    if overwrite is not None:
        gate.require(ctx.actor, Act.CONFIGURE, "overwrite a skill's file")
        overwrite = _among(_logged(ctx), overwrite).value.skill
    if ctx.settings["disable_skills"]:
        raise InvalidValue("Skills are turned off here.", hint="Run `lore config set disable_skills false`.")
    return installing.run(ctx, overwrite=overwrite or "")


def _logged(ctx: Context) -> list[Skill]:
    writes, found = skills_apply.writes(ctx.store.db()), []
    for name, latest in sorted({op.value.skill: op for op in writes if op.value}.items()):
        items = {op.item for op in writes if op.value and op.value.skill == name}
        history = [op for op in writes if op.item in items]
        namesakes = facts_apply.skills(ctx.store.db(), name)
        uses = [use for _, use in skills_apply.uses(ctx.store.db(), name)]
        if namesakes:
            fact, *hidden = namesakes
            found.append(Skill(fact.item, fact.value, False, history, uses, [], hidden))
            continue
        removed = None if history[-1].value else reverse_write.before(ctx.store.db(), history[-1])
        if value := (removed or latest).value:
            found.append(Skill(latest.item, value, True, history, uses, [], []))
    return found


def _among(known: list[Skill], name: str) -> Skill:
    if not (found := next((each for each in known if each.value.skill == name.strip().lower()), None)):
        hint = "`lore skills list --all` has those that were approved, and `lore pending` those that wait."
        raise MatchNotFound(f"lore has no skill named '{excerpt(name)}'.", hint=hint)
    return found


def in_force(ctx: Context, name: str) -> Fact:
    name = _among(_logged(ctx), name).value.skill
    if not (facts := facts_apply.skills(ctx.store.db(), name)):
        raise InvalidValue(f"The skill {name} is retired.", hint=f"`lore skills restore {name}` brings it back.")
    return facts[0]


def _version(skill: Skill, prefix: str) -> Value:
    versions = {version(op.value.body): op.value for op in skill.history if op.value}
    name, prefix = skill.value.skill, id_prefix(prefix)
    found = [each for each in versions if each.startswith(prefix)]
    hint = f"`lore skills show {name}` lists its versions."
    return versions[only(found, f"version of {name} is {prefix}", lambda each: (each, short(each)), hint=hint)]
