"""The OpenAPI document, from the signatures that the requests are checked against."""

import inspect
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from lore import __version__
from lore.api import Hit, Hits, arguments
from lore.web import replies
from lore.web.rest import BATCH, OPERATIONS, Operation

Json = dict[str, Any]
_PROJECT = {
    "name": "project",
    "in": "query",
    "description": "A project's id. By default the server's, or the token's first if that one is not granted.",
    "schema": {"type": "string"},
}
_EVENTS = (
    "Server-sent events. Each is named change, and its data lists the classes that changed in granted scopes: memory, "
    "filemap, project, skill, belief or session, with .pending for proposals. Last-Event-ID resumes."
)


class Error(Struct):
    code: str
    message: str
    hint: str


class Failure(Struct):
    error: Error


class StepResult(Struct):
    status: int
    body: dict[str, Any]


def _result(operation: Operation) -> Any:
    kind = list[StepResult] if operation is BATCH else inspect.signature(operation.function).return_annotation
    if not (key := "results" if operation is BATCH else operation.key):
        return kind
    fields: list[tuple[str, Any]] = [(key, kind)]
    if kind is Hits:
        fields = [(key, list[Hit]), ("remarks", list[str])]
    if operation.is_paged:
        fields.append(("next", int | None))
    return msgspec.defstruct(f"{key.title()}List", fields)


@cache
def document() -> Json:
    operations = [*OPERATIONS, BATCH]
    kinds = [Failure, *(kind for each in operations for kind in (arguments.form(each.function), _result(each)))]
    (failure, *refs), schemas = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    errors = {str(status): _response(", ".join(codes), failure) for status, codes in replies.STATUSES.items()}
    paths: dict[str, Json] = {}
    for each, result in zip(operations, refs[1::2], strict=True):
        responses = {"200": _response("Done", result), **errors}
        described = _request(each, schemas.pop(each.function.__name__)) | {"responses": responses}
        paths.setdefault(each.path, {})[each.method.lower()] = described
    for path, summary, media in (
        ("/v1/events", _EVENTS, "text/event-stream"),
        ("/metrics", "Requests and their times, for Prometheus.", "text/plain"),
        ("/health", "Whether the store can be read. It needs no token.", "application/json"),
    ):
        responses = {"200": {"description": "Done", "content": {media: {}}}, **errors}
        paths[path] = {"get": {"operationId": path.rpartition("/")[2], "description": summary, "responses": responses}}
    paths["/health"]["get"]["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {"title": "lore", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _request(operation: Operation, form: Json) -> Json:
    fields, required = dict(form["properties"]), form["required"]
    parameters: list[Json] = [_PROJECT]
    if "{id}" in operation.path:
        parameters.append({"name": "id", "in": "path", "required": True, "schema": fields.pop("id") | {"minLength": 1}})
    described = {"operationId": operation.function.__name__, "description": inspect.getdoc(operation.function)}
    if not operation.has_body:
        parameters += [
            {"name": name, "in": "query", "required": name in required, "schema": each} for name, each in fields.items()
        ]
        return described | {"parameters": parameters}
    schema = form | {"properties": fields, "required": [name for name in required if name in fields]}
    body = {"required": bool(schema["required"]), "content": {"application/json": {"schema": schema}}}
    return described | {"parameters": parameters, "requestBody": body}


def _response(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
