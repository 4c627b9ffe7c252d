"""lore forget"""

import click

from lore.base.text import pluralize
from lore.cli import index, output
from lore.cli.options import prints_output, wants_json
from lore.cli.run_command import CommandOutput, has_terminal
from lore.core.context import Context
from lore.core.gate import ASK_THE_USER
from lore.erasing import forget_conversations
from lore.errors import PersonRequired


@click.command()
@click.argument("sessions", metavar="[SESSION]...", nargs=-1)
@click.option("--project", metavar="PROJECT", help="All of a project's so far: its folder, such as `.`, or its id.")
@click.option("--yes", is_flag=True, help="Do not ask. A script needs this.")
@prints_output
def forget(ctx: Context, sessions: tuple[str, ...], project: str | None, yes: bool) -> CommandOutput:
    """Delete conversations from the index, for good.

    Use it for a conversation that lore should never have kept. To destroy one secret wherever it is, use `lore erase`.
    To drop a fact, use `lore memory remove`. To hide a project's conversations and delete nothing, use
    `lore index exclude`.

    The conversations are not indexed again, even if they go on. The agents' own transcripts are left alone.

    \b
    Examples:
      lore forget 3f1c9a52
      lore forget --project .
    """
    if not sessions and project is None:
        raise click.UsageError("Give a conversation's id, or --project.")
    plan = forget_conversations.plan(ctx, sessions, project, index.indexing_progress())
    project_name = ""
    if plan.project:
        project_name = plan.project.folder or min(plan.project.ids)
    if project_name and not yes:
        _confirm(project_name, len(plan.conversations))
    report = forget_conversations.forget(ctx, plan, index.indexing_progress())
    remarks = []
    if report.synced:
        remarks.append(f"Machines that sync conversations forget {report.synced:,} of them too.")
    remarks += [f"The part that {fork} shares with it as a fork is gone too." for fork in report.forks]
    if report.learned.beliefs:
        remarks.append(f"Also erased, with no other evidence: {pluralize(report.learned.beliefs, 'belief')}.")
    if project is not None:
        remarks.append("Its new conversations will be indexed, unless it is excluded with `lore index exclude`.")
    shape = {"forgotten": [{"session_id": session, "engine": engine} for engine, session in report.conversations]}
    count = pluralize(len(report.conversations), "conversation")
    if project_name:
        return CommandOutput(shape, [f"Forgot {count} of {project_name}."], remarks)
    ids = ", ".join(session for _, session in report.conversations)
    return CommandOutput(shape, [f"Forgot {count}: {ids}."], remarks)


def _confirm(project_name: str, conversations: int) -> None:
    """Raise unless a person agrees to forget all of a project's conversations."""
    if wants_json() or not has_terminal():
        raise PersonRequired("Nothing was forgotten, since lore cannot ask here.", hint=ASK_THE_USER)
    output.print_remark(f"{project_name} has {pluralize(conversations, 'conversation')} in the index.")
    click.confirm("Forget all of its conversations so far, for good?", abort=True, err=True)
