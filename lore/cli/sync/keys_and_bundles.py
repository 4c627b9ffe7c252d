"""The sync commands that need no network."""

from pathlib import Path

import click
import msgspec
from msgspec.structs import asdict

from lore.admin import change_settings
from lore.base.text import counted, short
from lore.cli.options import answering, apply_option, read_secret
from lore.cli.respond import Answer, has_terminal
from lore.cli.sync.confirm_merge import confirmer
from lore.core.context import Context
from lore.history.indexing import update_index
from lore.review import queue
from lore.sync import detect_merge, keys_and_bundles, sync_status
from lore.sync.keyring import Keyring
from lore.sync.render_sync import nonzero, status_lines, waiting_lines
from lore.transfer.formats import lore_v1_seed

ASK_KEY = "Sync key (from `lore sync init` on your other machine)"
_project = click.argument("project", required=False)
_file = click.argument("file", type=click.Path(path_type=Path, readable=False))


@click.command()
@answering
def status(ctx: Context) -> Answer:
    """Show the remotes, and what is unsent, waiting or failing. It makes no network call."""
    found = sync_status.status(ctx)
    return Answer(msgspec.to_builtins(found), status_lines(found))


@click.command()
@_project
@answering
def exclude(ctx: Context, project: str | None) -> Answer:
    """Neither send nor fetch a project's memory on this machine. By default, the project of this folder."""
    chosen, remarks = change_settings.choose_project(ctx, project, syncs=False)
    remarks.append("What was synced before stays where it is. An erasure in it no longer travels, to or from here.")
    return Answer({"status": "applied", "project": chosen}, [f"{chosen} no longer syncs."], remarks)


@click.command()
@_project
@answering
def include(ctx: Context, project: str | None) -> Answer:
    """Sync a project that was left out."""
    chosen, remarks = change_settings.choose_project(ctx, project, syncs=True)
    return Answer({"status": "applied", "project": chosen}, [f"{chosen} is included."], remarks)


@click.command()
@apply_option
@answering
def seed(ctx: Context, apply: bool) -> Answer:
    """Propose the facts in LORE's own files in the store's folder, so that they can be reviewed and synced.

    If the class `sessions` is on, also send the conversations that were indexed before it was.
    """
    found, conversations = lore_v1_seed.seed(ctx, apply=apply), update_index.seed(ctx, apply=apply)
    lines = [f"{each.scope}: {each.text}" for each in found.new]
    lines += [f"Left out {each.where}: {each.why}" for each in found.skipped]
    what = f"{counted(len(found.new), 'fact')}; {found.known:,} already known"
    lines.append(
        f"Proposed {what}. See `lore pending --all`." if apply else f"With --apply, this would propose {what}."
    )
    if not (found.new or found.known or found.skipped):
        lines = [] if conversations else [f"There is nothing to seed: {ctx.root} has no facts in LORE's files."]
    if conversations:
        lines.append(
            f"{counted(conversations, 'earlier conversation')} {'will' if apply else 'would, with --apply,'} sync."
        )
    shape = {"applied": apply, "proposed": len(found.new), "known": found.known, "conversations": conversations}
    return Answer(shape | {"skipped": [each._asdict() for each in found.skipped]}, lines)


@click.command()
@_file
@click.option("--plain", is_flag=True, help="Readable JSON lines, not encrypted, for an audit.")
@answering
def export(ctx: Context, file: Path, plain: bool) -> Answer:
    """Write the whole log to a sealed bundle. Machine facts stay here."""
    report = keys_and_bundles.export(ctx, file, plain=plain)
    line = f"Wrote {counted(report.ops, 'op')} to {file}, {'not encrypted' if plain else 'sealed'}."
    return Answer({"ops": report.ops, "file": str(file), "sealed": not plain}, [line])


@click.command("import")
@_file
@answering
def import_bundle(ctx: Context, file: Path) -> Answer:
    """Merge a bundle. Nothing is overwritten, and importing twice changes nothing."""
    from lore.cli import transfer
    from lore.transfer.formats import detect
    from lore.transfer.run_import import Options

    if detect.is_old_bundle(file):
        return transfer.imported(ctx, file, Options())
    if ctx.actor.role == "person" and has_terminal() and keys_and_bundles.needs_key(ctx, file):
        return joined(ctx, file)
    return imported(ctx, file)


def joined(ctx: Context, file: Path) -> Answer:
    """Import a bundle as a way to pair: ask for its key if that is needed, and before two memories merge."""
    needs_key = keys_and_bundles.needs_key(ctx, file, replacing=True)
    key = read_secret(ASK_KEY) if needs_key else Keyring.of(ctx).text()
    detect_merge.check_bundle(ctx, file, key, confirmer(ctx))
    if needs_key:
        keys_and_bundles.set_key(ctx, key, for_bundle=file)
    return imported(ctx, file)


def imported(ctx: Context, file: Path) -> Answer:
    report, verified = keys_and_bundles.import_bundle(ctx, file)
    waiting, quarantined = len(queue.pending(ctx)), sync_status.quarantined(ctx)
    lines = [
        f"Imported {counted(report.added, 'new op')}; {report.known:,} already known.",
        *nonzero(
            (verified, "Staged earlier as unverified, and proven by the present key: {}"),
            (report.excluded, "Left out by the choice of classes and projects, or local to another machine: {}"),
            (report.unverified, "Not verified, so only staged for review: {}"),
            (
                report.unverified_without_room,
                "Not verified, and no room to stage them: {}. Set the right key, and import again.",
            ),
        ),
        *waiting_lines(quarantined, waiting),
    ]
    return Answer(asdict(report) | {"verified": verified, "quarantined": quarantined, "pending": waiting}, lines)


@click.command()
@click.option("--apply", is_flag=True, help="Set damaged ops aside, and rebuild the state from the log.")
@answering
def verify(ctx: Context, apply: bool) -> Answer:
    """Check every op's hash and signature, and the state against a replay."""
    found = keys_and_bundles.verify(ctx, apply=apply)
    if found.ok:
        lines = [f"{counted(found.ops, 'op')} verified; the state matches the log."]
    else:
        lines = [f"Set aside {counted(len(found.damaged), 'op')}, and rebuilt the state from the log."]
        if found.damaged:
            lines.append("Those that a backup had are back. For the others, sync or import a bundle.")
    return Answer(asdict(found) | {"ok": found.ok}, lines)


@click.command()
@apply_option
@click.option("--force", is_flag=True, help="Also vouch for ops that fail the store key's check, as when it was lost.")
@answering
def resign(ctx: Context, apply: bool, force: bool) -> Answer:
    """Seal the log's ops under the present sync key. A sync does this by itself."""
    unsealed, forced, verified = keys_and_bundles.resign(ctx, apply=apply, force=force)
    lines = [
        f"{short(op.id)}  {op.frame.verb} in {op.frame.scope}  {op.value.statement if op.value else ''}"
        for op in forced
    ]
    if forced:
        lines.append(
            f"{'Vouched' if apply else 'With --apply, this would vouch'} for the {counted(len(forced), 'op')} above."
        )
    lines.append(f"{'Sealed' if apply else 'With --apply, this would seal'} {counted(unsealed, 'op')}.")
    lines += nonzero((verified, "Staged earlier as unverified, and proven by the present key: {}"))
    return Answer({"applied": apply, "ops": unsealed, "forced": [op.id for op in forced], "verified": verified}, lines)


@click.command("skip-gaps")
@apply_option
@answering
def skip_gaps(ctx: Context, apply: bool) -> Answer:
    """Give up on ops that are lost everywhere, so that the ops behind them apply."""
    missing = keys_and_bundles.skip_gaps(ctx, apply=apply)
    what = f"{counted(len(missing), 'missing op')}: {', '.join(map(short, missing))}."
    line = (
        "No op is missing." if not missing else f"Skipped {what}" if apply else f"With --apply, this would skip {what}"
    )
    return Answer({"applied": apply, "missing": missing}, [line])
