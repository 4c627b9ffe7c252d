"""lore sync export and import"""

from pathlib import Path

import click
from msgspec.structs import asdict

from lore.base.text import pluralize
from lore.cli.options import prints_output, read_secret
from lore.cli.run_command import CommandOutput, has_terminal
from lore.cli.sync.confirm_merge import merge_confirmer
from lore.core.context import Context
from lore.review import review_queue
from lore.sync import bundle_export, bundle_import, detect_merge, render_sync, sync_key, sync_status
from lore.sync.keyring import Keyring

NEWLY_PROVEN_LINE = "Staged earlier as unverified, and proven by the present key: {}"
_KEY_PROMPT = "Sync key (from `lore sync init` on your other machine)"
_file_argument = click.argument("file", type=click.Path(path_type=Path, readable=False))


@click.command()
@_file_argument
@click.option("--plain", is_flag=True, help="Readable JSON lines, not encrypted, for an audit.")
@prints_output
def export(ctx: Context, file: Path, plain: bool) -> CommandOutput:
    """Write an encrypted bundle, to carry to another machine.

    Use it when your machines share no network, and run `lore sync import` there. The bundle has the whole log, but
    facts about this machine stay here. For a backup, or for another tool, use `lore export`.
    """
    counts = bundle_export.export_bundle(ctx, file, plain=plain)
    protection = "not encrypted" if plain else "sealed"
    line = f"Wrote {pluralize(counts.ops, 'op')} to {file}, {protection}."
    return CommandOutput({"ops": counts.ops, "file": str(file), "sealed": not plain}, [line])


@click.command("import")
@_file_argument
@prints_output
def import_bundle(ctx: Context, file: Path) -> CommandOutput:
    """Merge a bundle from another of your machines.

    Use it for a file from `lore sync export`. Nothing is overwritten, and importing twice changes nothing. For any
    other file, use `lore import`.
    """
    from lore.cli import transfer
    from lore.transfer.formats import detect
    from lore.transfer.run_import import ImportOptions

    if detect.is_v1_bundle(file):
        return transfer.import_path(ctx, file, ImportOptions())
    if ctx.actor.role == "person" and has_terminal() and bundle_import.needs_key(ctx, file):
        return join_by_bundle(ctx, file)
    return _import_and_report(ctx, file)


def join_by_bundle(ctx: Context, file: Path) -> CommandOutput:
    """Import a bundle as a way to pair: ask for its key if that is needed, and before two memories merge."""
    needs_key = bundle_import.needs_key(ctx, file, replacing=True)
    key_text = read_secret(_KEY_PROMPT) if needs_key else Keyring.of(ctx).current_text()
    detect_merge.check_bundle(ctx, file, key_text, merge_confirmer(ctx))
    if needs_key:
        sync_key.set_key(ctx, key_text, for_bundle=file)
    return _import_and_report(ctx, file)


def _import_and_report(ctx: Context, file: Path) -> CommandOutput:
    counts, newly_proven = bundle_import.import_bundle(ctx, file)
    pending = len(review_queue.pending(ctx))
    quarantined = sync_status.count_quarantined(ctx)
    lines = [f"Imported {pluralize(counts.added, 'new op')}; {counts.known:,} already known."]
    lines += render_sync.nonzero_counts(
        (newly_proven, NEWLY_PROVEN_LINE),
        (counts.excluded, "Left out by the choice of classes and projects, or local to another machine: {}"),
        (counts.unverified, "Not verified, so only staged for review: {}"),
        (
            counts.unverified_without_room,
            "Not verified, and no room to stage them: {}. Set the right key, and import again.",
        ),
    )
    lines += render_sync.waiting_lines(quarantined, pending)
    return CommandOutput(
        asdict(counts) | {"verified": newly_proven, "quarantined": quarantined, "pending": pending}, lines
    )
