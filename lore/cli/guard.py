"""lore guard"""

import click

from lore.base.text import short_id
from lore.cli.guard_allow import allow
from lore.cli.memory import write_output
from lore.cli.options import DefaultGroup, prints_output
from lore.cli.rule_options import given_guards, guard_options, path_option
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.guards import edit_guards
from lore.memory import fact_shapes, render_facts

_why_option = click.option("--why", default="", help="Why, for the person who reviews it.")


@click.group(cls=DefaultGroup)
def guard() -> None:
    """Enforce a fact: stop the agent when a tool call would break it."""


@guard.command("list")
@prints_output
def list_guards(ctx: Context) -> CommandOutput:
    """List the facts in force here that have guards."""
    facts = edit_guards.guarded_facts(ctx)
    lines = []
    for fact in facts:
        lines += [f"{short_id(fact.item.key)}  {fact.text}", *render_facts.rule_lines(fact.value)]
    nothing = ["No fact here has a guard. `lore guard add --help` says how to give one."]
    return CommandOutput({"facts": [fact_shapes.fact_json(fact) for fact in facts]}, lines or nothing)


@guard.command()
@click.argument("fact_id")
@guard_options
@path_option
@_why_option
@prints_output
def add(ctx: Context, fact_id: str, paths: tuple[str, ...], why: str, **options: tuple[str, ...]) -> CommandOutput:
    """Give a fact a guard. From an agent or a script, propose that."""
    guards = given_guards(**options)
    if not guards:
        raise click.UsageError("Say what to stop, such as --deny-command 'git push --force'.")
    return write_output(edit_guards.add(ctx, fact_id, guards, paths=paths or None, why=why))


@guard.command()
@click.argument("fact_id")
@guard_options
@_why_option
@prints_output
def remove(ctx: Context, fact_id: str, why: str, **options: tuple[str, ...]) -> CommandOutput:
    """Take a fact's guards away, or those that you name. The fact stays."""
    return write_output(edit_guards.remove(ctx, fact_id, given_guards(**options), why=why))


guard.add_command(allow)
