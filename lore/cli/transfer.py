"""lore import and export"""

import shlex
import sys
from collections import Counter
from pathlib import Path

import click

from lore.base.text import counted
from lore.cli import output
from lore.cli.memory import SCOPES
from lore.cli.options import answering, wants_json
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.transfer import export as exporting
from lore.transfer import render_import, run_import
from lore.transfer.run_import import Options


def imported(ctx: Context, path: Path, options: Options) -> Answer:
    report = run_import.run(ctx, path, options, output.now_and_then())
    counts = report.counts
    is_hopeless = counts["damaged"] > 0 and counts.total() == counts["damaged"] + counts["left_out"]
    shape = render_import.report_json(report, applied=options.apply)
    if is_hopeless:
        first = report.troubles[0]
        shape["error"] = {
            "code": "bad_file",
            "message": f"No record could be read. {first.where}: {first.why}",
            "hint": "Mend the file, and import it again.",
        }
    return Answer(
        shape, list(render_import.report_lines(report, applied=options.apply)), list(report.remarks), failed=is_hopeless
    )


@click.command("import")
@click.argument("path")
@click.option("--dry-run", is_flag=True, help="Say what would come in, and change nothing.")
@click.option(
    "--scope", type=SCOPES, default="project", show_default=True, help="For records that do not name their own."
)
@click.option(
    "--as", "form", type=click.Choice(["facts", "beliefs"], case_sensitive=False), help="Take every statement as that."
)
@click.option("--restore", is_flag=True, help="For your own export: put its facts in force as they were, unreviewed.")
@click.option("--yes", is_flag=True, help="Confirm --restore from a script.")
@answering
def import_(ctx: Context, path: str, dry_run: bool, scope: str, form: str | None, restore: bool, yes: bool) -> Answer:
    """Bring in what another tool or a file remembers.

    PATH is a LORE store or bundle, ~/.claude or ~/.codex, a CLAUDE.md or AGENTS.md, a kore-memory export, an Engram
    database, a lore export, or JSON, JSON Lines, Markdown or a chat log. It is never changed, and a second import adds
    only what is new. Facts arrive as proposals.
    """
    return imported(ctx, ctx.cwd / path, Options(scope, form or "", restore, not dry_run))


@click.command()
@click.argument("file", default="-")
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "markdown"], case_sensitive=False),
    help="By default, by FILE's ending.",
)
@answering
def export(ctx: Context, file: str, form: str | None) -> Answer:
    """Write everything as JSON Lines, or the facts as Markdown.

    With no FILE it goes to stdout. It is not encrypted. `lore import` reads both.
    """
    counts, form = Counter[str](), form or ("markdown" if file.lower().endswith((".md", ".markdown")) else "jsonl")
    lines = (exporting.markdown if form == "markdown" else exporting.everything)(ctx, counts)
    if file != "-":
        exporting.save(ctx.cwd / file, lines)
    elif wants_json():
        raise click.UsageError("--json needs a FILE.")
    elif sys.stdout.isatty():
        output.lines(row for line in lines for row in line.decode().removesuffix("\n").split("\n"))
    else:
        sys.stdout.buffer.writelines(lines)
    names = ["facts"] if form == "markdown" else ["ops", "conversations"]
    said = f"Wrote {' and '.join(counted(counts[name], name[:-1]) for name in names)} to {file}, not encrypted."
    damaged = counts["damaged"]
    remarks = [f"Left out {damaged:,} ops that fail their check. See `lore sync verify`."] if damaged else []
    if excluded := counts["excluded"]:
        remarks.append(
            f"Left out {counted(excluded, 'conversation')} that an exclusion hides. `lore index include` undoes one."
        )
    shape = {"file": file, "format": form} | {name: counts[name] for name in names}
    return Answer(shape, [] if file == "-" else [said], remarks, failed=bool(damaged))


def offer(ctx: Context, *, asks: bool) -> list[str]:
    """For setup. Returns what is left to say."""
    lines = []
    for name, path in run_import.noticed(ctx):
        if asks and click.confirm(
            f"Found {name} in {path}. Import it? Its facts then wait for your review.", default=True
        ):
            output.lines(imported(ctx, path, Options()).lines)
        else:
            lines.append(f"Found {name}. `lore import {shlex.quote(str(path))}` brings it in, for your review.")
    return lines
