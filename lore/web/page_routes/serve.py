"""Serving the routes that the modules of this package declare."""

from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.routing import Route

from lore.core import gate
from lore.core.gate import Action
from lore.errors import Forbidden
from lore.web import rest
from lore.web.page_routes import activity, beliefs, conversations, memory, review, skills
from lore.web.request_guard import RequestGuard
from lore.web.rest import Operation

_AREAS = (review.ROUTES, memory.ROUTES, skills.ROUTES, conversations.ROUTES, beliefs.ROUTES, activity.ROUTES)


def routes(guard: RequestGuard) -> list[Route]:
    for_reviewers = [function for area in _AREAS for function in area.post_as_reviewer]

    def handle(function: Callable[..., object], request: Request, given: dict[str, Any]) -> object:
        with guard.context(request, via="web") as ctx:
            if ctx.actor.grant.scopes is not None:
                raise Forbidden("The page needs a token for all scopes.")
            if function in for_reviewers:
                gate.require(ctx.actor, Action.REVIEW, "do that from the page")
            return function(ctx, **given)

    operations = []
    for area in _AREAS:
        for function in area.get:
            operations.append(Operation("GET", f"/page/{function.__name__}", function))
        for function in (*area.post, *area.post_as_reviewer):
            operations.append(Operation("POST", f"/page/{function.__name__}", function))
    return rest.build_routes(guard, [(operation, partial(handle, operation.function)) for operation in operations])
