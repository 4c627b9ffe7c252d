"""lore sync exclude, include and seed"""

import click

from lore.admin import change_settings
from lore.base.text import pluralize
from lore.cli.options import apply_option, prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.history.indexing import update_index

_project_argument = click.argument("project", required=False)


@click.command()
@_project_argument
@prints_output
def exclude(ctx: Context, project: str | None) -> CommandOutput:
    """Neither send nor fetch a project's memory on this machine.

    The default is this folder's project. To keep its conversations out of search, use `lore index exclude`.
    """
    excluded, remarks = change_settings.set_project_syncs(ctx, project, syncs=False)
    remarks.append("What was synced before stays where it is. An erasure in it no longer travels, to or from here.")
    return CommandOutput({"status": "applied", "project": excluded}, [f"{excluded} no longer syncs."], remarks)


@click.command()
@_project_argument
@prints_output
def include(ctx: Context, project: str | None) -> CommandOutput:
    """Sync a project that was left out.

    Use it to undo `lore sync exclude`. The default is this folder's project.
    """
    included, remarks = change_settings.set_project_syncs(ctx, project, syncs=True)
    return CommandOutput({"status": "applied", "project": included}, [f"{included} is included."], remarks)


@click.command()
@apply_option
@prints_output
def seed(ctx: Context, apply: bool) -> CommandOutput:
    """Bring LORE's facts and earlier conversations into sync.

    It proposes the facts in the files that the older tool LORE left in the store's folder. If the class `sessions` is
    on, it also sends the conversations that were indexed before that. For a LORE store elsewhere, use `lore import`.
    """
    from lore.transfer.seed import seed_facts

    report = seed_facts(ctx, apply=apply)
    proposed = report.counts["proposed"]
    known = report.counts["known"]
    conversations = update_index.seed_conversations(ctx, apply=apply)
    lines = [f"{scope}: {text}" for scope, text in report.proposed]
    lines += [f"Left out {problem.where}: {problem.why}" for problem in report.problems]
    if lines or known:
        summary = f"{pluralize(proposed, 'fact')}; {known:,} already known"
        if apply:
            lines.append(f"Proposed {summary}. See `lore pending --all`.")
        else:
            lines.append(f"With --apply, this would propose {summary}.")
    elif not conversations:
        lines.append(f"There is nothing to seed: {ctx.root} has no facts in LORE's files.")
    if conversations:
        verb = "will" if apply else "would, with --apply,"
        lines.append(f"{pluralize(conversations, 'earlier conversation')} {verb} sync.")
    shape = {
        "applied": apply,
        "proposed": proposed,
        "known": known,
        "conversations": conversations,
        "skipped": [{"where": problem.where, "why": problem.why} for problem in report.problems],
    }
    return CommandOutput(shape, lines)
