"""lore guard"""

import click
import msgspec

from lore.base.text import short_id, visible
from lore.cli.fact_output import write_output
from lore.cli.guard_allow import allow
from lore.cli.options import DefaultGroup, prints_output
from lore.cli.rule_options import given_guards, guard_options, path_option
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.core.find_by_name import FactSelector, find_fact
from lore.core.model.guards import describe
from lore.core.model.ops import Value
from lore.errors import MatchNotFound
from lore.guards import edit_guards, render_replay, try_action
from lore.guards.replay_shapes import FactReplayJson
from lore.guards.tool_action import FileEdit, ToolAction
from lore.memory import fact_shapes, render_facts

_why_option = click.option("--why", default="", help="Why, for the person who reviews it.")


@click.group(cls=DefaultGroup)
def guard() -> None:
    """Enforce a fact: stop the tool call that would break it.

    Agents are told every fact, and can still overlook one. Give a guard to a fact that must never be broken. To add the
    fact itself, use `lore memory add`.

    \b
    Examples:
      lore guard add 24e09729 --deny-command 'git push --force'
      lore guard check --command 'git push --force origin main'
    """


@guard.command("list")
@prints_output
def list_guards(ctx: Context) -> CommandOutput:
    """List the facts in force here that have guards.

    Use it to see what agents are stopped from doing. For all facts, use `lore memory show`.
    """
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
    """Give a fact a guard.

    Use it when telling an agent is not enough. `lore memory show` lists the facts' ids, and `lore guard replay` shows
    what the guard would have stopped. From an agent or a script, this only proposes the guard.

    \b
    Examples:
      lore guard add 24e09729 --deny-command 'git push --force'
      lore guard add 78ad7222 --deny-edit 'vendor/**'
    """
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
    """Take a fact's guards away, or those that you name.

    The fact stays; to remove it too, use `lore memory remove`. To lift a guard for one conversation only, use
    `lore guard allow`.
    """
    return write_output(edit_guards.remove(ctx, fact_id, given_guards(**options), why=why))


@guard.command()
@click.option("--command", metavar="TEXT", help="A shell command, as an agent would run it.")
@click.option("--edit", "path", metavar="PATH", help="A file that an agent would change.")
@click.option("--text", help="The text that the edit would add.")
@prints_output
def check(ctx: Context, command: str | None, path: str | None, text: str | None) -> CommandOutput:
    """Say whether the guards would stop a command or an edit.

    Use it to try one example against the guards in force here. Nothing is run. To try guards on what agents really did,
    use `lore guard replay`.

    \b
    Examples:
      lore guard check --command 'git push -f'
      lore guard check --edit cart.py --text 'float(price)'
    """
    if (command is None) == (path is None) or (text is not None and path is None):
        raise click.UsageError("Give --command TEXT, or else --edit PATH and perhaps --text TEXT.")
    edits = [] if path is None else [FileEdit(path, text or "")]
    breaches = try_action.breaches(ctx, ToolAction(str(ctx.cwd), command=command or "", edits=edits))
    facts = [{"id": short_id(breach.rule.key), "text": breach.rule.text} for breach in breaches]
    lines = []
    for breach in breaches:
        lines += [f"Stopped by {short_id(breach.rule.key)}  {breach.rule.text}", f"  {visible(breach.explain())}"]
    if not breaches:
        is_parsed = not command or try_action.can_be_parsed(command)
        lines = ["Allowed." if is_parsed else "Allowed, since lore cannot parse this command."]
    return CommandOutput({"allowed": not breaches, "facts": facts}, lines)


@guard.command()
@click.argument("item_id", metavar="[ID]", required=False)
@click.option(
    "--limit", type=click.IntRange(0), metavar="N", default=10, show_default=True, help="Examples for each guard."
)
@prints_output
def replay(ctx: Context, item_id: str | None, limit: int) -> CommandOutput:
    """Show what guards would have stopped in past conversations.

    Use it to see whether a guard stops too much, before or after you approve it. ID is a fact's or a proposal's; the
    default is every fact with a guard. To try a command of your own, use `lore guard check`.
    """
    from lore.guards.replay import replay as replay_value
    from lore.history.indexing import refresh_index

    if item_id is None:
        subjects = [(fact.item.key, fact.value, fact.item.scope) for fact in edit_guards.guarded_facts(ctx)]
    else:
        subjects = [_fact_or_proposal(ctx, item_id)]
    refresh_index.refresh(ctx)
    facts = []
    lines = []
    for key, value, scope in subjects:
        replays = replay_value(ctx, value, scope, examples=limit, max_entries=None)
        facts.append(FactReplayJson(short_id(key), value.text, replays))
        lines.append(f"{short_id(key)}  {value.text}")
        for tried, result in zip(value.guards, replays, strict=True):
            lines.append(f"  {describe(tried, value.paths)}")
            lines += [f"    {line}" for line in render_replay.lines(result)]
        if not value.guards:
            lines.append("  has no guard")
    nothing = ["No fact here has a guard. `lore guard add --help` says how to give one."]
    return CommandOutput({"facts": msgspec.to_builtins(facts)}, lines or nothing)


def _fact_or_proposal(ctx: Context, item_id: str) -> tuple[str, Value, str]:
    """Return the id, the value and the scope of the fact with this id, or else of the waiting proposal."""
    from lore.review import decide

    try:
        _, fact = find_fact(ctx, FactSelector(id=item_id))
    except MatchNotFound:
        (item,) = decide.find(ctx, [item_id])
        value = item.entry.value or item.entry.was
        if value is None:
            raise
        return item.entry.id, value, item.entry.item.scope
    return fact.item.key, fact.value, fact.item.scope


guard.add_command(allow)
