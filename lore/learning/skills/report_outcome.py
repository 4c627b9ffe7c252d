"""Records how a skill did, when a person or an agent says so."""

from typing import Literal

from msgspec.structs import replace

from lore.base import project_id
from lore.core.context import Context
from lore.core.model.ops import Use, skill_version
from lore.core.write.writer import origin_of
from lore.learning.learning_run import LearningRun
from lore.learning.skills import learn_skills
from lore.skills.edit_skills import in_force


def report(ctx: Context, name: str, verdict: Literal["success", "failure"], note: str) -> tuple[Use, list[str]]:
    """Record a use of a skill. Return the use, and a remark for each proposal that it has staged."""
    commit = project_id.commit_at(ctx.cwd, ctx.env, ctx.clock())
    scope = ctx.scopes.cap_groups()["skills"].scopes[0]
    with ctx.store.journal().transaction():
        skill = in_force(ctx, name)
        run = LearningRun(ctx.store.writer(), ctx.actor, ctx.settings.caps)
        use = Use(skill.value.skill, skill_version(skill.value.body), run.now, verdict, commit, note)
        learn_skills.record_use(ctx, run, skill, scope, use)
    remarks = [f"Proposal {staged.id} is staged, for {staged.text}. {staged.why}" for staged in run.notes]
    return replace(use, origin=origin_of(ctx.actor)), remarks
