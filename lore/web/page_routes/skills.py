"""The routes of the page's Skills view."""

from lore.core.context import Context
from lore.skills import edit_skills, render_skills, skill_shapes
from lore.web.page_routes import outcomes
from lore.web.page_routes.common import Json, PageRoutes, with_keys


def every_skill(ctx: Context) -> Json:
    skills = [
        with_keys(skill_shapes.skill_detail_json(skill), troubles=render_skills.problems(skill))
        for skill in edit_skills.list_all(ctx)
    ]
    return {"skills": skills}


def retire(ctx: Context, name: str) -> Json:
    return {"text": outcomes.of_write(edit_skills.retire(ctx, name, "", "")[0])}


def restore(ctx: Context, name: str) -> Json:
    return {"text": outcomes.of_write(edit_skills.restore(ctx, name, None)[0])}


ROUTES = PageRoutes(get=[every_skill], post_as_reviewer=[retire, restore])
