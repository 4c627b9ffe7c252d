"""lore index and forget"""

import click

from lore.admin import index_status
from lore.base.text import counted
from lore.cli import output
from lore.cli.options import Group, answering, wants_json
from lore.cli.respond import Answer, has_terminal
from lore.core.context import Context
from lore.core.gate import ASK_THE_USER
from lore.core.model.conversations import Progress
from lore.erasing import forget as forgetting
from lore.errors import LoreError, PersonRequired
from lore.history.indexing import update_index
from lore.history.semantic import embed, prune

_what = click.argument("name", metavar="[PROJECT_OR_PATH]", required=False)


def progress() -> Progress:
    tell = output.now_and_then()
    return lambda done, total: tell(
        f"Indexing: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB…" if total else "Waiting for indexing that is under way…"
    )


def _embed(ctx: Context, *, afresh: bool) -> None:
    tell = output.now_and_then()
    if afresh:
        prune.everything(ctx)
    embed.run(
        ctx,
        progress=lambda done, total: tell(
            f"Embedding: {done:,} of {total:,} entries…" if total else "Waiting for embedding that is under way…"
        ),
        downloading=lambda repository: output.remark(f"Fetching {repository}…"),
    )


@click.group(cls=Group)
def index() -> None:
    """Index the agents' conversations, and choose which.

    The index keeps itself current. With no command, this brings it up to date now.
    """


@index.command()
@click.option("--rebuild", is_flag=True, help="Read every transcript again. Conversations whose file is gone stay.")
@answering
def now(ctx: Context, rebuild: bool) -> Answer:
    """Index what is new. The same as `lore index`."""
    report, found = update_index.run(ctx, progress(), rebuild=rebuild), index_status.status(ctx)
    _embed(ctx, afresh=rebuild)
    conversations = sum(found.agents.values())
    unread = [each for each in found.troubled if each.is_unreadable]
    added = (
        f"Read {counted(report.files, 'transcript')}; {report.entries:,} new entries."
        if report.files
        else "Up to date."
    )
    faults = [f"{counted(report.skipped, 'bad record')} skipped"] if report.skipped else []
    faults += [f"{counted(len(unread), 'file')} not indexed"] if unread else []
    shape: dict[str, object] = {"files": report.files, "entries": report.entries, "skipped": report.skipped}
    shape |= {"conversations": conversations, "unread_files": [each.path for each in unread]}
    remarks = [f"{', '.join(faults)}. `lore index status` says where."] if faults else []
    return Answer(shape, [f"{added} {counted(conversations, 'conversation')} can be searched."], remarks)


@index.command()
@answering
def status(ctx: Context) -> Answer:
    """Show what the index holds, where it looks, and what it could not read."""
    behind, found = update_index.refresh(ctx), index_status.status(ctx)
    excluded, days = ctx.settings["index_exclude"], ctx.settings["index_retention_days"]
    agents = ", ".join(f"{count:,} {agent}" for agent, count in found.agents.items())
    lines = [
        f"Conversations: {agents or 'none'}; {found.size / 1e6:,.1f} MB",
        *(f"{count:>7,}  {project}" for project, count in found.projects.items()),
        f"Looks in: {', '.join(found.folders)}" if not ctx.settings["disable_index"] else "Indexing is turned off.",
        *([f"Excluded: {', '.join(excluded)}"] if excluded else []),
        *([f"Stored, but hidden by that: {counted(found.hidden, 'conversation')}"] if found.hidden else []),
        *([f"Kept for: {counted(days, 'day')}"] if days else []),
        *map(index_status.trouble, found.troubled),
    ]
    files = [
        {"path": each.path, "skipped": each.skipped, "problem": each.problem if each.is_unreadable else None}
        for each in found.troubled
    ]
    shape = {"agents": found.agents, "projects": found.projects, "bytes": found.size, "folders": found.folders}
    shape |= {"excluded": excluded, "hidden": found.hidden, "retention_days": days, "troubled_files": files}
    remarks = [behind] if behind else []
    if model := ctx.settings["embedding_model"]:
        try:
            share = embed.share_done(ctx)
        except LoreError as error:
            share = 0
            remarks.append(str(error))
        shape["embedded"] = round(share, 3)
        lines.append(f"Embedded: {int(100 * share)}%, by {model}")
    return Answer(shape, lines, remarks)


@index.command()
@_what
@answering
def exclude(ctx: Context, name: str | None) -> Answer:
    """Leave a project, folder or file out. By default, this project."""
    changed, remarks = index_status.choose(ctx, name, indexed=False)
    if hidden := index_status.status(ctx).hidden:
        remarks.append(
            f"What was indexed before is hidden, not deleted: {counted(hidden, 'conversation')}. "
            "`lore forget --project FOLDER` deletes a project's."
        )
    elif changed and all(map(update_index.is_path, changed)):
        remarks.append("Earlier calls that name it stay in the index until `lore index --rebuild`.")
    line = f"Excluded {' and '.join(changed)}." if changed else "That is excluded already."
    return Answer({"excluded": ctx.settings["index_exclude"]}, [line], remarks)


@index.command()
@_what
@answering
def include(ctx: Context, name: str | None) -> Answer:
    """Stop leaving one out."""
    changed, remarks = index_status.choose(ctx, name, indexed=True)
    line = (
        f"No longer excluded: {' and '.join(changed)}."
        if changed
        else "That is not on the list; see `lore index status`."
    )
    return Answer({"excluded": ctx.settings["index_exclude"]}, [line], remarks)


@click.command()
@click.argument("sessions", metavar="[SESSION]...", nargs=-1)
@click.option("--project", metavar="PROJECT", help="All of a project's so far: its folder, such as `.`, or its id.")
@click.option("--yes", is_flag=True, help="Do not ask. A script needs this.")
@answering
def forget(ctx: Context, sessions: tuple[str, ...], project: str | None, yes: bool) -> Answer:
    """Delete conversations from the index, for good.

    They are not indexed again, even if they go on. The agents' own transcripts are left alone.
    """
    if not sessions and project is None:
        raise click.UsageError("Give a conversation's id, or --project.")
    plan = forgetting.plan(ctx, sessions, project, progress())
    name = plan.project and (plan.project.folder or min(plan.project.ids))
    if name and not yes:
        if wants_json() or not has_terminal():
            raise PersonRequired("Nothing was forgotten, since lore cannot ask here.", hint=ASK_THE_USER)
        output.remark(f"{name} has {counted(len(plan.conversations), 'conversation')} in the index.")
        click.confirm("Forget all of its conversations so far, for good?", abort=True, err=True)
    forgot = forgetting.forget(ctx, plan, progress())
    remarks = [f"Machines that sync conversations forget {forgot.synced:,} of them too."] if forgot.synced else []
    remarks += [f"The part that {each} shares with it as a fork is gone too." for each in forgot.forks]
    if erased := forgot.learned.beliefs:
        remarks.append(f"Also erased, with no other evidence: {counted(erased, 'belief')}.")
    if project is not None:
        remarks.append("Its new conversations will be indexed, unless it is excluded with `lore index exclude`.")
    shape = {"forgotten": [{"session_id": session, "engine": engine} for engine, session in forgot.conversations]}
    which = f" of {name}" if name else f": {', '.join(session for _, session in forgot.conversations)}"
    return Answer(shape, [f"Forgot {counted(len(forgot.conversations), 'conversation')}{which}."], remarks)
