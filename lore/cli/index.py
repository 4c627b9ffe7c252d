"""lore index"""

import click

from lore.admin import index_status
from lore.base.text import pluralize
from lore.cli import output
from lore.cli.options import DefaultGroup, prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.core.model.conversations import Progress
from lore.errors import LoreError
from lore.history.indexing import refresh_index, update_index, what_is_indexed
from lore.history.semantic import embed, prune_vectors, rerank_model

_name_argument = click.argument("name", metavar="[PROJECT_OR_PATH]", required=False)


def indexing_progress() -> Progress:
    """Return a function that prints how far indexing has come."""
    show = output.progress_printer()

    def report(done: int, total: int) -> None:
        if total:
            show(f"Indexing: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB…")
        else:
            show("Waiting for indexing that is under way…")

    return report


def _embed(ctx: Context, *, from_scratch: bool) -> None:
    show = output.progress_printer()

    def report(done: int, total: int) -> None:
        if total:
            show(f"Embedding: {done:,} of {total:,} entries…")
        else:
            show("Waiting for embedding that is under way…")

    if from_scratch:
        prune_vectors.everything(ctx)
    embed.run(ctx, progress=report, on_download=_announce_download)


def _announce_download(repository: str) -> None:
    output.print_remark(f"Fetching {repository}…")


@click.group(cls=DefaultGroup)
def index() -> None:
    """Choose which conversations can be searched.

    The index is what `lore search` reads, and it keeps itself current. Use these commands when a conversation is
    missing, or should be left out. With no command, this brings the index up to date now.
    """


@index.command()
@click.option("--rebuild", is_flag=True, help="Read every transcript again. Conversations whose file is gone stay.")
@prints_output
def now(ctx: Context, rebuild: bool) -> CommandOutput:
    """Index what is new.

    This is the same as `lore index`. You rarely need it, since the index keeps itself current. It learns nothing: for
    that, use `lore review`.
    """
    report = update_index.run(ctx, indexing_progress(), rebuild=rebuild)
    contents = index_status.status(ctx)
    _embed(ctx, from_scratch=rebuild)
    rerank_model.download_if_missing(ctx, _announce_download)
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
        summary = f"Read {pluralize(report.files, 'transcript')}; {report.entries:,} new entries."
    problems = []
    if report.skipped:
        problems.append(f"{pluralize(report.skipped, 'bad record')} skipped")
    if unread_files:
        problems.append(f"{pluralize(len(unread_files), 'file')} not indexed")
    remarks = []
    if problems:
        remarks.append(f"{', '.join(problems)}. `lore index status` says where.")
    return CommandOutput(shape, [f"{summary} {pluralize(conversations, 'conversation')} can be searched."], remarks)


@index.command()
@prints_output
def status(ctx: Context) -> CommandOutput:
    """Show what the index holds, and what it could not read.

    Use it when `lore search` does not find a conversation. It also shows where lore looks, and what is excluded.
    """
    remarks = []
    why_behind = refresh_index.refresh(ctx)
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
    return CommandOutput(shape, lines, remarks)


def _status_json(ctx: Context, contents: index_status.IndexStatus) -> dict[str, object]:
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


def _status_lines(ctx: Context, contents: index_status.IndexStatus) -> list[str]:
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
        lines.append(f"Stored, but hidden by that: {pluralize(contents.hidden, 'conversation')}")
    retention_days = ctx.settings["index_retention_days"]
    if retention_days:
        lines.append(f"Kept for: {pluralize(retention_days, 'day')}")
    lines += [index_status.describe_trouble(file) for file in contents.troubled]
    return lines


@index.command()
@_name_argument
@prints_output
def exclude(ctx: Context, name: str | None) -> CommandOutput:
    """Leave a project, a folder or a file out of the index.

    The default is this project. Conversations that were indexed before are hidden, not deleted: to delete them, use
    `lore forget`. To keep a project off your other machines, use `lore sync exclude`.
    """
    changed, remarks = index_status.set_indexed(ctx, name, indexed=False)
    hidden = index_status.status(ctx).hidden
    if hidden:
        remarks.append(
            f"What was indexed before is hidden, not deleted: {pluralize(hidden, 'conversation')}. "
            "`lore forget --project FOLDER` deletes a project's."
        )
    elif changed and all(what_is_indexed.is_path(excluded) for excluded in changed):
        remarks.append("Earlier calls that name it stay in the index until `lore index --rebuild`.")
    line = f"Excluded {' and '.join(changed)}." if changed else "That is excluded already."
    return CommandOutput({"excluded": ctx.settings["index_exclude"]}, [line], remarks)


@index.command()
@_name_argument
@prints_output
def include(ctx: Context, name: str | None) -> CommandOutput:
    """Index a project, a folder or a file that was left out.

    Use it to undo `lore index exclude`. The default is this project.
    """
    changed, remarks = index_status.set_indexed(ctx, name, indexed=True)
    line = "That is not on the list; see `lore index status`."
    if changed:
        line = f"No longer excluded: {' and '.join(changed)}."
    return CommandOutput({"excluded": ctx.settings["index_exclude"]}, [line], remarks)
