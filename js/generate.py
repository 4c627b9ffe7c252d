"""Writes the JavaScript client's types and routes from the OpenAPI document: `python js/generate.py`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lore.web import openapi

Json = dict[str, Any]
FOLDER = Path(__file__).parent / "generated"
HEADER = "// Written by js/generate.py from the OpenAPI document. Do not edit.\n"
PRIMITIVES = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}
# JavaScript has an Error already. The document has two equal lists of hits, under names that are no identifiers.
RENAMED = {"Error": "ErrorBody", "lore.web.openapi.HitsList": "HitsList", "lore.web.openapi.HitsList_2": "HitsList"}
REQUEST_OPTIONS = """export interface RequestOptions {
  /** A project's id, for this call alone. */
  project?: string;
  signal?: AbortSignal;
}
"""


class Operation(NamedTuple):
    name: str
    method: str
    path: str
    description: str
    has_body: bool
    arguments: Json  # one object's schema, for those of the path, the query and the body
    result: Json  # a reference
    error_codes: list[str]


class Types:
    """Turns schemas into TypeScript, and collects the named types that they refer to.

    A field with a default may be left out of an argument, but is in every result. So an argument's types are apart.
    """

    def __init__(self, schemas: Json) -> None:
        self.schemas = schemas
        self.declarations: dict[str, str] = {}

    def expression(self, schema: Json, *, is_input: bool) -> str:
        if "$ref" in schema:
            return self._named(_name_of(schema), is_input=is_input)
        if "anyOf" in schema:
            return " | ".join(self.expression(choice, is_input=is_input) for choice in schema["anyOf"])
        if "enum" in schema:
            return " | ".join(map(json.dumps, schema["enum"]))
        if schema["type"] == "array":
            container = "ReadonlyArray" if is_input else "Array"
            return f"{container}<{self.expression(schema['items'], is_input=is_input)}>"
        if schema["type"] == "object" and not schema.keys() & {"properties", "additionalProperties"}:
            return "Record<string, unknown>"
        return PRIMITIVES[schema["type"]]

    def declare(self, name: str, schema: Json, *, is_input: bool) -> str:
        """Declare an interface for an object's schema, and return its name."""
        lines = [*_comment(schema.get("description", ""), ""), f"export interface {name} {{"]
        for key, field in schema["properties"].items():
            is_always_there = key in schema["required"] or ("default" in field and not is_input)
            mark = "" if is_always_there else "?"
            lines.append(f"  {key}{mark}: {self.expression(field, is_input=is_input)};")
        if not schema["properties"]:
            lines.append("  [key: string]: never;")
        self.declarations[name] = "\n".join([*lines, "}\n"])
        return name

    def _named(self, name: str, *, is_input: bool) -> str:
        suffix = "Input" if is_input else ""
        return self.declare(RENAMED.get(name, name) + suffix, self.schemas[name], is_input=is_input)


def files(document: Json) -> dict[str, str]:
    """Return the text of each generated file."""
    operations = list(_operations(document))
    schemas = document["components"]["schemas"]
    return {"types.d.ts": _types_file(operations, schemas), "routes.js": _routes_file(operations, schemas)}


def _operations(document: Json) -> Iterator[Operation]:
    """Yield the operations that answer with JSON of a known shape."""
    for path, methods in document["paths"].items():
        for method, described in methods.items():
            responses = dict(described["responses"])
            result = responses.pop("200")["content"].get("application/json")
            if not result:
                continue
            yield Operation(
                name=described["operationId"],
                method=method.upper(),
                path=path,
                description=described["description"],
                has_body="requestBody" in described,
                arguments=_arguments(described),
                result=result["schema"],
                error_codes=[code for error in responses.values() for code in error["description"].split(", ")],
            )


def _arguments(described: Json) -> Json:
    parameters = [parameter for parameter in described["parameters"] if parameter["name"] != "project"]
    properties = {parameter["name"]: parameter["schema"] for parameter in parameters}
    required = [parameter["name"] for parameter in parameters if parameter["required"]]
    if "requestBody" in described:
        body = described["requestBody"]["content"]["application/json"]["schema"]
        properties |= body["properties"]
        required += body["required"]
    return {"properties": properties, "required": required}


def _paged_key(operation: Operation, schemas: Json) -> str:
    """Return the key of the list in a result that has pages, or else nothing."""
    fields = schemas[_name_of(operation.result)]["properties"]
    if "next" not in fields:
        return ""
    return next(str(key) for key, field in fields.items() if field.get("type") == "array")


def _types_file(operations: list[Operation], schemas: Json) -> str:
    types = Types(schemas)
    types.expression({"$ref": "Failure"}, is_input=False)
    methods = ["export interface Operations {"]
    pages = ["/** The operations whose results have pages. */", "export interface Pages {"]
    for operation in operations:
        arguments = types.declare(f"{operation.name.title()}Arguments", operation.arguments, is_input=True)
        result = types.expression(operation.result, is_input=False)
        mark = "" if operation.arguments["required"] else "?"
        methods += _comment(operation.description, "  ")
        methods.append(f"  {operation.name}(args{mark}: {arguments}, options?: RequestOptions): Promise<{result}>;")
        key = _paged_key(operation, schemas)
        if key:
            pages.append(f'  {operation.name}: {{ args: {arguments}; item: {result}["{key}"][number] }};')
    codes = sorted({code for operation in operations for code in operation.error_codes})
    error_code = "export type ErrorCode =" + "".join(f'\n  | "{code}"' for code in codes) + ";\n"
    declarations = [types.declarations[name] for name in sorted(types.declarations)]
    interfaces = ["\n".join([*lines, "}\n"]) for lines in (methods, pages)]
    return "\n".join([HEADER, *interfaces, REQUEST_OPTIONS, error_code, *declarations])


def _routes_file(operations: list[Operation], schemas: Json) -> str:
    lines = [HEADER, "export const ROUTES = {"]
    for operation in operations:
        route: Json = {"method": operation.method, "path": operation.path, "hasBody": operation.has_body}
        key = _paged_key(operation, schemas)
        if key:
            route["items"] = key
        lines.append(f"  {operation.name}: {json.dumps(route)},")
    return "\n".join([*lines, "};\n"])


def _name_of(reference: Json) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def _comment(description: str, indent: str) -> list[str]:
    if not description:
        return []
    text = " ".join(description.split()).replace("*/", "*\\/")
    return [f"{indent}/** {text} */"]


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file_name, text in files(openapi.document()).items():
        (FOLDER / file_name).write_text(text, "utf-8", newline="\n")
