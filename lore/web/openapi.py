"""The OpenAPI document, from the signatures that the requests are checked against."""

import inspect
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from lore import __version__
from lore.api import Hit, Hits, arguments
from lore.api.results import FactRecord
from lore.web import replies
from lore.web.rest import BATCH, OPERATIONS, Operation

Json = dict[str, Any]
_PROJECT_PARAMETER = {
    "name": "project",
    "in": "query",
    "description": "A project's id. By default the server's, or the token's first if that one is not granted.",
    "schema": {"type": "string"},
}
_EVENTS_DESCRIPTION = (
    "Server-sent events. Each is named change, and its data lists the classes that changed in granted scopes: memory, "
    "filemap, project, skill, belief or session, with .pending for proposals. Last-Event-ID resumes."
)
# The routes that are no method of `Lore`: the path, the description and the media type.
_OTHER_ROUTES = (
    ("/v1/events", _EVENTS_DESCRIPTION, "text/event-stream"),
    ("/metrics", "Requests and their times, for Prometheus.", "text/plain"),
    ("/health", "Whether the store can be read. It needs no token.", "application/json"),
)


# The names of these three are in the document, and a docstring would be too.
class Error(Struct):
    code: str
    message: str
    hint: str


class Failure(Struct):
    error: Error


class StepResult(Struct):
    status: int
    body: dict[str, Any]


def _result_type(operation: Operation) -> Any:
    """Return the type of an operation's response. A list comes inside an object."""
    if operation is BATCH:
        return msgspec.defstruct("ResultsList", [("results", list[StepResult])])
    returned = inspect.signature(operation.function).return_annotation
    if not operation.list_key:
        return returned
    fields: list[tuple[str, Any]] = [(operation.list_key, returned)]
    if returned is Hits:
        fields = [(operation.list_key, list[Hit]), ("remarks", list[str])]
    if operation.is_paged:
        fields.append(("next", int | None))
    name = "Report" if returned == list[FactRecord] else f"{operation.list_key.title()}List"  # both list `facts`
    return msgspec.defstruct(name, fields)


@cache
def document() -> Json:
    operations = [*OPERATIONS, BATCH]
    types: list[Any] = [Failure]
    for operation in operations:
        types += [arguments.parameters_struct(operation.function), _result_type(operation)]
    references, schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    failure_reference = references[0]
    result_references = references[2::2]
    errors = {
        str(status): _response(", ".join(codes), failure_reference)
        for status, codes in replies.ERROR_CODES_BY_STATUS.items()
    }
    paths: dict[str, Json] = {}
    for operation, result_reference in zip(operations, result_references, strict=True):
        described = _describe_request(operation, schemas.pop(operation.function.__name__))
        described["responses"] = {"200": _response("Done", result_reference), **errors}
        paths.setdefault(operation.path, {})[operation.method.lower()] = described
    for path, description, media_type in _OTHER_ROUTES:
        responses = {"200": {"description": "Done", "content": {media_type: {}}}, **errors}
        name = path.rpartition("/")[2]
        paths[path] = {"get": {"operationId": name, "description": description, "responses": responses}}
    paths["/health"]["get"]["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {"title": "lore", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _describe_request(operation: Operation, arguments_schema: Json) -> Json:
    """Describe an operation, with each of its arguments in the path, the query or the body."""
    fields = dict(arguments_schema["properties"])
    required = arguments_schema["required"]
    parameters: list[Json] = [_PROJECT_PARAMETER]
    if "{id}" in operation.path:
        parameters.append({"name": "id", "in": "path", "required": True, "schema": fields.pop("id") | {"minLength": 1}})
    described = {"operationId": operation.function.__name__, "description": inspect.getdoc(operation.function)}
    if not operation.has_body:
        for name, field_schema in fields.items():
            parameters.append({"name": name, "in": "query", "required": name in required, "schema": field_schema})
        return described | {"parameters": parameters}
    schema = arguments_schema | {"properties": fields, "required": [name for name in required if name in fields]}
    body = {"required": bool(schema["required"]), "content": {"application/json": {"schema": schema}}}
    return described | {"parameters": parameters, "requestBody": body}


def _response(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
