"""What lore makes public, by its own declarations: for each thing, the names that it offers."""

import asyncio
import inspect

import click
from lore_hub.cli import hub

import lore as package
from lore import api, errors
from lore.base import settings
from lore.cli.command_table import lore
from lore.mcp import server
from lore.mcp.call import ToolSession
from lore.web import openapi

REQUIRES = " requires"  # ends the name of a list that may shrink, and never grow


def commands_and_groups(group, path):
    ctx = click.Context(group)
    for name in group.list_commands(ctx):
        command = group.get_command(ctx, name)
        yield f"{path} {name}", command
        if isinstance(command, click.Group):
            yield from commands_and_groups(command, f"{path} {name}")


def commands(group=lore, path="lore"):
    for command_path, command in commands_and_groups(group, path):
        if not isinstance(command, click.Group):
            yield command_path, command


def error_codes(kind=errors.LoreError):
    return {kind.code}.union(*map(error_codes, kind.__subclasses__()))


def declared():
    every = (*_command_line(), *_tools(), *_routes(), *_python())
    return {"settings": {*settings.SETTINGS, *settings.SECRETS}, "errors": error_codes()} | {
        name: set(names) for name, names in every
    }


def _command_line():
    for path, command in (("lore", lore), *commands(), *commands(hub, "lore-hub")):
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        names = {each: [f"${number}{'...' * (each.nargs < 0)}"] for number, each in enumerate(arguments, 1)}
        names |= {each: each.opts for each in command.params if each not in names}
        choices = [f"{names[each][0]}={one}" for each in names for one in getattr(each.type, "choices", ())]
        yield path, [*(name for each in names.values() for name in each), *choices]
        yield path + REQUIRES, [names[each][0] for each in names if each.required]


def _tools():
    for tool in asyncio.run(server.build(ToolSession("", None)).list_tools()):
        yield f"tool {tool.name}", tool.input_schema["properties"]
        yield f"tool {tool.name}{REQUIRES}", tool.input_schema.get("required", ())


def _routes():
    document = openapi.document()
    for name, schema in document["components"]["schemas"].items():
        yield f"schema {name}", schema["properties"]
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            name, given = f"{method.upper()} {path}", operation.get("parameters", ())
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            yield name, [*(each["name"] for each in given), *body.get("properties", ())]
            yield (
                name + REQUIRES,
                [*(each["name"] for each in given if each.get("required")), *body.get("required", ())],
            )


def _python():
    yield "python lore", package.__all__
    yield "python lore.api", api.__all__
    for name in api.__all__:
        thing = api.LoreError("") if name == "LoreError" else getattr(api, name)
        yield f"python {name}", [each for each in {*dir(thing)} - {*dir(Exception)} if not each.startswith("_")]
    for name, method in inspect.getmembers(api.Lore, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            _, *given = inspect.signature(method).parameters.values()
            places = [f"{number}:{each.name}" for number, each in enumerate(given, 1) if each.kind != each.KEYWORD_ONLY]
            yield f"python Lore.{name}", [*(each.name for each in given), *places]
            yield f"python Lore.{name}{REQUIRES}", [each.name for each in given if each.default is each.empty]
