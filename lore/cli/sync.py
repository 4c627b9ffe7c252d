"""lore sync"""

from pathlib import Path

import click
from msgspec.structs import asdict

from lore.cli.base import Answer, Group, answering, has_terminal, read_secret
from lore.model.text import counted, short
from lore.service import queue, syncing
from lore.service.context import Context

_apply = click.option("--apply", is_flag=True, help="Do it. Without this, only say what would be done.")
_file = click.argument("file", type=click.Path(path_type=Path, readable=False))


def _nonzero(*rows: tuple[int, str]) -> list[str]:
    return [text.format(f"{count:,}") for count, text in rows if count]


@click.group(cls=Group)
def sync() -> None:
    """Carry memory to your other machines in sealed bundles."""


@sync.command()
@answering
def status(ctx: Context) -> Answer:
    """Show the key's id, and what is unsent, waiting or unreadable."""
    found = syncing.status(ctx)
    missing = ", ".join(map(short, found.missing[:5])) + (", and more" if len(found.missing) > 5 else "")
    lines = [
        f"Sync key: {found.kid}" if found.kid else "Sync is off. `lore sync init` makes a key.",
        f"Log: {counted(found.ops, 'op')}, {found.unsent:,} written here since the last export",
        *_nonzero(
            (
                found.quarantined,
                f"Quarantined: {{}}, waiting for {missing}. Import a fuller bundle, or see `lore sync skip-gaps`.",
            ),
            (found.unverified, "Unverified: {}. See `lore pending`."),
            (found.needs_newer_lore, "Kept and relayed, but needs a newer lore: {}"),
            (found.set_aside, "Set aside as damaged: {}. Importing a bundle that has them brings them back."),
            (found.damaged_envelopes, "Damaged envelopes skipped: {}"),
        ),
        *(f"Fingerprint of {cls}: {digest}" for cls, digest in found.fingerprints.items()),
    ]
    return Answer(asdict(found), lines)


@sync.command()
@answering
def init(ctx: Context) -> Answer:
    """Make the sync key, on your first machine."""
    made = syncing.init(ctx)
    if not made.key:
        line = f"There is already a sync key, with the id {made.kid}. `lore config get sync_hmac_key` prints it."
        return Answer({"status": "unchanged", "kid": made.kid}, [line])
    remarks = [
        "That is your sync key. Whoever has it can read and change your memory, so keep it in a password manager.",
        "Next: `lore sync export FILE` here, then `lore sync import FILE` on another machine, which asks for the key.",
    ]
    return Answer({"status": "applied", "kid": made.kid, "key": made.key}, [made.key], remarks)


@sync.command()
@_file
@click.option("--plain", is_flag=True, help="Readable JSON lines, not encrypted, for an audit.")
@answering
def export(ctx: Context, file: Path, plain: bool) -> Answer:
    """Write the whole log to a sealed bundle. Machine facts stay here."""
    report = syncing.export(ctx, file, plain=plain)
    line = f"Wrote {counted(report.ops, 'op')} to {file}, {'not encrypted' if plain else 'sealed'}."
    return Answer({"ops": report.ops, "file": str(file), "sealed": not plain}, [line])


@sync.command("import")
@_file
@answering
def import_bundle(ctx: Context, file: Path) -> Answer:
    """Merge a bundle. Nothing is overwritten, and importing twice changes nothing."""
    if ctx.actor.role == "person" and has_terminal() and syncing.needs_key(ctx, file):
        key = read_secret("Sync key (from `lore sync init` on the other machine)")
        syncing.set_key(ctx, key, for_bundle=file)
    report, verified = syncing.import_bundle(ctx, file)
    waiting, quarantined = len(queue.pending(ctx)), syncing.quarantined(ctx)
    lines = [
        f"Imported {counted(report.added, 'new op')}; {report.known:,} already known.",
        *_nonzero(
            (verified, "Staged earlier as unverified, and proven by the present key: {}"),
            (report.excluded, "Left out by sync_classes, or local to another machine: {}"),
            (report.unverified, "Not verified, so only staged for review: {}"),
            (
                report.unverified_without_room,
                "Not verified, and no room to stage them: {}. Set the right key, and import again.",
            ),
            (quarantined, "Waiting for ops that are missing: {}. See `lore sync status`."),
            (waiting, "Awaiting review: {}. See `lore pending --all`."),
        ),
    ]
    return Answer(asdict(report) | {"verified": verified, "quarantined": quarantined, "pending": waiting}, lines)


@sync.command()
@click.option("--apply", is_flag=True, help="Set damaged ops aside, and rebuild the state from the log.")
@answering
def verify(ctx: Context, apply: bool) -> Answer:
    """Check every op's hash and signature, and the state against a replay."""
    found = syncing.verify(ctx, apply=apply)
    if found.ok:
        lines = [f"{counted(found.ops, 'op')} verified; the state matches the log."]
    else:
        lines = [f"Set aside {counted(len(found.damaged), 'op')}, and rebuilt the state from the log."]
        if found.damaged:
            lines.append("Import a bundle to get them back. If there is none, run `lore sync skip-gaps --apply`.")
    return Answer(asdict(found) | {"ok": found.ok}, lines)


@sync.command()
@_apply
@click.option("--force", is_flag=True, help="Also vouch for ops that fail the store key's check, as when it was lost.")
@answering
def resign(ctx: Context, apply: bool, force: bool) -> Answer:
    """Seal the log's ops under the present sync key. Export does this by itself."""
    unsealed, forced, verified = syncing.resign(ctx, apply=apply, force=force)
    lines = [
        f"{short(op.id)}  {op.frame.verb} in {op.frame.scope}  {op.value.statement if op.value else ''}"
        for op in forced
    ]
    if forced:
        lines.append(
            f"{'Vouched' if apply else 'With --apply, this would vouch'} for the {counted(len(forced), 'op')} above."
        )
    lines.append(f"{'Sealed' if apply else 'With --apply, this would seal'} {counted(unsealed, 'op')}.")
    lines += _nonzero((verified, "Staged earlier as unverified, and proven by the present key: {}"))
    return Answer({"applied": apply, "ops": unsealed, "forced": [op.id for op in forced], "verified": verified}, lines)


@sync.command("skip-gaps")
@_apply
@answering
def skip_gaps(ctx: Context, apply: bool) -> Answer:
    """Give up on ops that are lost everywhere, so that the ops behind them apply."""
    missing = syncing.skip_gaps(ctx, apply=apply)
    what = f"{counted(len(missing), 'missing op')}: {', '.join(map(short, missing))}."
    line = (
        "No op is missing." if not missing else f"Skipped {what}" if apply else f"With --apply, this would skip {what}"
    )
    return Answer({"applied": apply, "missing": missing}, [line])
