"""lore import and export"""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import click

from lore.base.text import excerpt, pluralize
from lore.cli import output
from lore.cli.fact_options import SCOPE_CHOICE
from lore.cli.options import prints_output, wants_json
from lore.cli.run_command import CommandOutput, has_terminal
from lore.core.context import Context
from lore.core.model.ops import Value
from lore.errors import PersonRequired
from lore.memory import render_facts
from lore.transfer import export_filter, render_import, run_export, run_import, undo_import
from lore.transfer.run_import import ImportOptions


def import_path(ctx: Context, path: Path, options: ImportOptions) -> CommandOutput:
    """Import a file or a folder, and return the report to print."""
    report = run_import.run(ctx, path, options, output.progress_printer())
    counts = report.counts
    read_nothing = counts["damaged"] > 0 and counts.total() == counts["damaged"] + counts["left_out"]
    shape = render_import.report_json(report, applied=options.apply)
    if read_nothing:
        first = report.problems[0]
        shape["error"] = {
            "code": "bad_file",
            "message": f"No record could be read. {first.where}: {first.why}",
            "hint": "Mend the file, and import it again.",
        }
    lines = list(render_import.report_lines(report, applied=options.apply))
    return CommandOutput(shape, lines, list(report.remarks), failed=read_nothing)


def _undo_import(ctx: Context, import_id: str, *, dry_run: bool, confirmed: bool) -> CommandOutput:
    plan = undo_import.plan(ctx, import_id)
    lines = []
    for change in plan.changes:
        restored = change.content if isinstance(change.content, Value) else None
        lines += render_facts.diff_lines(change.target.value if change.target else None, restored)
    lines += [f"Stays, since it has changed: {excerpt(text)}" for text in plan.kept]
    shape = {"dry_run": dry_run, "undone": len(plan.changes), "withdrawn": len(plan.waiting), "kept": len(plan.kept)}
    totals = f"{pluralize(len(plan.changes), 'change')} and {pluralize(len(plan.waiting), 'waiting proposal')}"
    if dry_run:
        return CommandOutput(shape, [*lines, f"Would take back {totals}."])
    if not confirmed and not wants_json():
        output.print_lines(lines)
        lines = []
        if not has_terminal():
            raise PersonRequired("Nothing was taken back, since lore cannot ask here.", hint="Run it in a terminal.")
        click.confirm(f"Take back {totals}?", abort=True)
    undo_import.carry_out(ctx, import_id, plan)
    return CommandOutput(shape, [*lines, f"Took back {totals}."])


@click.command("import")
@click.argument("path", required=False)
@click.option("--dry-run", is_flag=True, help="Say what would come in, and change nothing.")
@click.option(
    "--scope", type=SCOPE_CHOICE, default="project", show_default=True, help="For records that do not name their own."
)
@click.option(
    "--as",
    "form",
    type=click.Choice(["facts", "beliefs"], case_sensitive=False),
    help="Take every statement as a fact, or as a belief.",
)
@click.option("--restore", is_flag=True, help="For your own export: put its facts in force as they were, unreviewed.")
@click.option("--undo", metavar="ID", help="Take back an import: its facts, and its proposals that wait.")
@click.option("--yes", is_flag=True, help="Confirm --restore or --undo from a script.")
@prints_output
def import_memory(
    ctx: Context,
    path: str | None,
    dry_run: bool,
    scope: str,
    form: str | None,
    restore: bool,
    undo: str | None,
    yes: bool,
) -> CommandOutput:
    """Bring in what another tool or a file remembers.

    Use it to start from the memory that you have already. Facts arrive as proposals, for `lore approve`. To make
    documents searchable without turning them into facts, use `lore docs add`. For a bundle from your other machine, use
    `lore sync import`.

    PATH is a LORE store or bundle, ~/.claude or ~/.codex, a repository or one of its instruction files, a kore-memory
    export, an Engram database, a file from `lore export`, or JSON, JSON Lines, Markdown or a chat log. It is never
    changed, and a second import proposes only what has changed.

    \b
    Examples:
      lore import CLAUDE.md --dry-run
      lore import ~/.claude
    """
    if undo is not None and path is None:
        return _undo_import(ctx, undo, dry_run=dry_run, confirmed=yes)
    if undo is not None or path is None:
        raise click.UsageError("Give either a PATH or --undo.")
    options = ImportOptions(scope, form or "", restore, apply=not dry_run)
    return import_path(ctx, ctx.cwd / path, options)


@click.command()
@click.argument("file", default="-")
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "markdown"], case_sensitive=False),
    help="By default, by FILE's ending.",
)
@click.option("--project", metavar="PROJECT", help="Only this project: its folder, such as `.`, or a part of its id.")
@click.option("--scope", "scopes", type=SCOPE_CHOICE, multiple=True, help="Only this scope. Repeat it for several.")
@prints_output
def export(ctx: Context, file: str, form: str | None, project: str | None, scopes: tuple[str, ...]) -> CommandOutput:
    """Write everything as JSON Lines, or the facts as Markdown.

    Use it for a backup, or to take your data to another tool. It is not encrypted. To carry memory to your other
    machine in an encrypted file, use `lore sync export`.

    With no FILE it goes to stdout. `lore import` reads both formats.

    \b
    Examples:
      lore export all.jsonl
      lore export facts.md --project .
    """
    form = form or _format_of(file)
    only = export_filter.choose(ctx, project, scopes)
    counts = Counter[str]()  # filled while the records are written
    if form == "markdown":
        records = run_export.markdown(ctx, counts, only)
        nouns = {"facts": "fact"}
    else:
        records = run_export.json_lines(ctx, counts, only)
        nouns = {"ops": "op", "conversations": "conversation"}
    lines = []
    if file == "-":
        _print_records(records)
    else:
        run_export.save(ctx.cwd / file, records)
        totals = " and ".join(pluralize(counts[name], noun) for name, noun in nouns.items())
        lines.append(f"Wrote {totals} to {file}, not encrypted.")
    remarks = []
    if counts["damaged"]:
        remarks.append(f"Left out {counts['damaged']:,} ops that fail their check. See `lore sync verify`.")
    if counts["excluded"]:
        hidden = pluralize(counts["excluded"], "conversation")
        remarks.append(f"Left out {hidden} that an exclusion hides. `lore index include` undoes one.")
    shape = {"file": file, "format": form} | {name: counts[name] for name in nouns}
    return CommandOutput(shape, lines, remarks, failed=bool(counts["damaged"]))


def _format_of(file: str) -> str:
    if file.lower().endswith((".md", ".markdown")):
        return "markdown"
    return "jsonl"


def _print_records(records: Iterable[bytes]) -> None:
    """Write an export to stdout: made safe for a terminal, and otherwise as it is."""
    if wants_json():
        raise click.UsageError("--json needs a FILE.")
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(records)
        return
    for record in records:
        output.print_lines(record.decode().removesuffix("\n").split("\n"))
