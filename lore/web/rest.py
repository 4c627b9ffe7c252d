"""The REST API: each route is a method of `Lore`, and a batch is several."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lore.api import Hits, Lore, arguments
from lore.errors import Damaged, Usage
from lore.web import replies
from lore.web.request_guard import MAX_BODY, RequestGuard
from lore.wire import http_server

MAX_BATCH = 100


class Operation(NamedTuple):
    """A route, and the function whose signature says which arguments it takes."""

    method: Literal["GET", "POST", "PUT", "DELETE"]
    path: str
    function: Callable[..., Any]
    list_key: str = ""  # the key under which a list is returned

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PUT")

    @property
    def is_paged(self) -> bool:
        return bool(self.list_key) and "offset" in inspect.signature(self.function).parameters


OPERATIONS = [
    Operation("GET", "/v1/facts", Lore.facts, "facts"),
    Operation("POST", "/v1/facts", Lore.remember),
    Operation("PUT", "/v1/facts/{id}", Lore.replace),
    Operation("DELETE", "/v1/facts/{id}", Lore.remove),
    Operation("GET", "/v1/report", Lore.report, "facts"),
    Operation("GET", "/v1/proposals", Lore.pending, "proposals"),
    Operation("POST", "/v1/proposals/{id}/approve", Lore.approve),
    Operation("POST", "/v1/proposals/{id}/reject", Lore.reject),
    Operation("GET", "/v1/search", Lore.search, "hits"),
    Operation("GET", "/v1/conversations/{id}", Lore.conversation),
    Operation("GET", "/v1/timeline", Lore.timeline, "hits"),
    Operation("GET", "/v1/context", Lore.context),
    Operation("GET", "/v1/beliefs", Lore.beliefs, "beliefs"),
    Operation("POST", "/v1/beliefs", Lore.observe),
    Operation("GET", "/v1/beliefs/{id}", Lore.belief),
    Operation("POST", "/v1/beliefs/{id}/outcomes", Lore.outcome),
    Operation("POST", "/v1/links", Lore.link),
    Operation("GET", "/v1/neighbours", Lore.neighbours, "neighbours"),
    Operation("GET", "/v1/skills", Lore.skills, "skills"),
]
_PATTERNS = {"/v1/conversations/{id}": "/v1/conversations/{id:path}"}  # a document's id is its path
_BY_NAME = {operation.function.__name__: operation for operation in OPERATIONS}
Handler = Callable[[Request, dict[str, Any]], object]


class Step(Struct, forbid_unknown_fields=True):
    """One request of a batch: an operationId, and all its arguments."""

    operation: str
    arguments: dict[str, Any] = {}


def routes(guard: RequestGuard) -> list[Route]:
    handlers: list[tuple[Operation, Handler]] = []
    for operation in OPERATIONS:
        handlers.append((operation, partial(_call, guard, operation)))
    handlers.append((BATCH, partial(_call_batch, guard)))
    return build_routes(guard, handlers)


def _call(guard: RequestGuard, operation: Operation, request: Request, given: dict[str, Any]) -> object:
    """Call a method of `Lore` as the request's token, and return the body of the response."""
    lore = Lore._over(str(guard.server_context.root), partial(guard.context, request))
    result = operation.function(lore, **given)
    if isinstance(result, Hits):
        return {operation.list_key: list(result), "remarks": result.remarks}
    if not operation.list_key:
        return result
    body = {operation.list_key: result}
    if operation.is_paged:
        is_full_page = len(result) == given["limit"]
        body["next"] = given["offset"] + len(result) if is_full_page else None
    return body


def _call_batch(guard: RequestGuard, request: Request, given: dict[str, Any]) -> object:
    def call_step(step: Step) -> object:
        guard.count_request(request)
        operation = _BY_NAME.get(step.operation)
        if not operation:
            raise Usage("A batch has no such operation.", hint=f"Use one of {', '.join(_BY_NAME)}.")
        return _call(guard, operation, request, arguments.validate(operation.function, step.arguments))

    return batch(lambda step: attempt(guard, partial(call_step, step)), **given)


def batch(
    run: Callable[[Step], tuple[int, object]], requests: Annotated[list[Step], Meta(max_length=MAX_BATCH)]
) -> object:
    """Run several requests in order. Each stands or fails alone, and counts against the rate."""
    return {"results": [{"status": status, "body": body} for status, body in map(run, requests)]}


BATCH = Operation("POST", "/v1/batch", batch)


def attempt(guard: RequestGuard, work: Callable[[], object]) -> tuple[int, object]:
    """Do some work, and return an HTTP status with its result or its error."""
    try:
        return 200, work()
    except Exception as error:
        return replies.status_and_body(error, guard.server_context.root)


def build_routes(guard: RequestGuard, handlers: list[tuple[Operation, Handler]]) -> list[Route]:
    """Return one route for each path, so that a wrong method is told all the right ones."""
    by_path: dict[str, dict[str, tuple[Operation, Handler]]] = {}
    for operation, handler in handlers:
        by_path.setdefault(operation.path, {})[operation.method] = operation, handler
    return [
        Route(_PATTERNS.get(path, path), _endpoint(guard, methods), methods=list(methods))
        for path, methods in by_path.items()
    ]


def _endpoint(
    guard: RequestGuard, methods: dict[str, tuple[Operation, Handler]]
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        method = "GET" if request.method == "HEAD" else request.method
        operation, handler = methods[method]
        try:
            given = await _read_arguments(operation, request)
        except Exception as error:
            return replies.error_response(error, guard.server_context.root)
        status, body = await run_in_threadpool(attempt, guard, partial(handler, request, given))
        return replies.json_response(status, body)

    return endpoint


async def _read_arguments(operation: Operation, request: Request) -> dict[str, Any]:
    """Return an operation's checked arguments, from the path and from the query or the body."""
    query = dict(request.query_params)
    if len(query) < len(request.query_params.multi_items()):
        raise Usage("A parameter is given twice.")
    query.pop("project", None)
    if not operation.has_body:
        return arguments.validate(operation.function, query | request.path_params, as_text=True)
    try:
        data = await http_server.read_body(request, MAX_BODY)
        body = msgspec.json.decode(data or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError, UnicodeError, Damaged) as error:
        raise Usage(f"The body is not a JSON object: {str(error)[:200]}") from None
    if query or body.keys() & request.path_params.keys():
        raise Usage("The id goes in the path, the project in the query, and every other argument in the body.")
    return arguments.validate(operation.function, body | request.path_params)
