"""lore index"""

import click

from lore.admin import index_status
from lore.base.text import counted
from lore.cli import output
from lore.cli.options import Group, answering
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.core.model.conversations import Progress
from lore.errors import LoreError
from lore.history.indexing import update_index
from lore.history.semantic import embed, prune

_name_argument = click.argument("name", metavar="[PROJECT_OR_PATH]", required=False)


def progress() -> Progress:
    """Return a function that prints how far indexing has come."""
    show = output.now_and_then()

    def report(done: int, total: int) -> None:
        if total:
            show(f"Indexing: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB…")
        else:
            show("Waiting for indexing that is under way…")

    return report


def _embed(ctx: Context, *, from_scratch: bool) -> None:
    show = output.now_and_then()

    def report(done: int, total: int) -> None:
        if total:
            show(f"Embedding: {done:,} of {total:,} entries…")
        else:
            show("Waiting for embedding that is under way…")

    if from_scratch:
        prune.everything(ctx)
    embed.run(ctx, progress=report, downloading=lambda repository: output.remark(f"Fetching {repository}…"))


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
    report = update_index.run(ctx, progress(), rebuild=rebuild)
    contents = index_status.status(ctx)
    _embed(ctx, from_scratch=rebuild)
    conversations = sum(contents.agents.values())
    unread_files = [file.path for file in contents.troubled if file.is_unreadable]
    shape = {
        "files": report.files,
        "entries": report.entries,
        "skipped": report.skipped,
        "conversations": conversations,
        "unread_files": unread_files,
    }
    summary = "Up to date."
    if report.files:
        summary = f"Read {counted(report.files, 'transcript')}; {report.entries:,} new entries."
    problems = []
    if report.skipped:
        problems.append(f"{counted(report.skipped, 'bad record')} skipped")
    if unread_files:
        problems.append(f"{counted(len(unread_files), 'file')} not indexed")
    remarks = []
    if problems:
        remarks.append(f"{', '.join(problems)}. `lore index status` says where.")
    return Answer(shape, [f"{summary} {counted(conversations, 'conversation')} can be searched."], remarks)


@index.command()
@answering
def status(ctx: Context) -> Answer:
    """Show what the index holds, where it looks, and what it could not read."""
    remarks = []
    why_behind = update_index.refresh(ctx)
    if why_behind:
        remarks.append(why_behind)
    contents = index_status.status(ctx)
    shape = _status_json(ctx, contents)
    lines = _status_lines(ctx, contents)
    model = ctx.settings["embedding_model"]
    if model:
        try:
            share = embed.share_done(ctx)
        except LoreError as error:
            share = 0
            remarks.append(str(error))
        shape["embedded"] = round(share, 3)
        lines.append(f"Embedded: {int(100 * share)}%, by {model}")
    return Answer(shape, lines, remarks)


def _status_json(ctx: Context, contents: index_status.Status) -> dict[str, object]:
    troubled_files = [
        {"path": file.path, "skipped": file.skipped, "problem": file.problem if file.is_unreadable else None}
        for file in contents.troubled
    ]
    return {
        "agents": contents.agents,
        "projects": contents.projects,
        "bytes": contents.size,
        "folders": contents.folders,
        "excluded": ctx.settings["index_exclude"],
        "hidden": contents.hidden,
        "retention_days": ctx.settings["index_retention_days"],
        "troubled_files": troubled_files,
    }


def _status_lines(ctx: Context, contents: index_status.Status) -> list[str]:
    agents = ", ".join(f"{count:,} {agent}" for agent, count in contents.agents.items())
    lines = [f"Conversations: {agents or 'none'}; {contents.size / 1e6:,.1f} MB"]
    lines += [f"{count:>7,}  {project}" for project, count in contents.projects.items()]
    if ctx.settings["disable_index"]:
        lines.append("Indexing is turned off.")
    else:
        lines.append(f"Looks in: {', '.join(contents.folders)}")
    excluded = ctx.settings["index_exclude"]
    if excluded:
        lines.append(f"Excluded: {', '.join(excluded)}")
    if contents.hidden:
        lines.append(f"Stored, but hidden by that: {counted(contents.hidden, 'conversation')}")
    retention_days = ctx.settings["index_retention_days"]
    if retention_days:
        lines.append(f"Kept for: {counted(retention_days, 'day')}")
    lines += [index_status.trouble(file) for file in contents.troubled]
    return lines


@index.command()
@_name_argument
@answering
def exclude(ctx: Context, name: str | None) -> Answer:
    """Leave a project, folder or file out. By default, this project."""
    changed, remarks = index_status.choose(ctx, name, indexed=False)
    hidden = index_status.status(ctx).hidden
    if hidden:
        remarks.append(
            f"What was indexed before is hidden, not deleted: {counted(hidden, 'conversation')}. "
            "`lore forget --project FOLDER` deletes a project's."
        )
    elif changed and all(update_index.is_path(excluded) for excluded in changed):
        remarks.append("Earlier calls that name it stay in the index until `lore index --rebuild`.")
    line = f"Excluded {' and '.join(changed)}." if changed else "That is excluded already."
    return Answer({"excluded": ctx.settings["index_exclude"]}, [line], remarks)


@index.command()
@_name_argument
@answering
def include(ctx: Context, name: str | None) -> Answer:
    """Stop leaving one out."""
    changed, remarks = index_status.choose(ctx, name, indexed=True)
    line = "That is not on the list; see `lore index status`."
    if changed:
        line = f"No longer excluded: {' and '.join(changed)}."
    return Answer({"excluded": ctx.settings["index_exclude"]}, [line], remarks)
