"""Sync runs and sync state, as lines and as JSON."""

from msgspec.structs import asdict

from lore.model.text import counted, short
from lore.present.facts import when
from lore.scrub import scrub
from lore.service.remotes import Outcome
from lore.service.sync_status import RemoteStatus, Status


def nonzero(*rows: tuple[int, str]) -> list[str]:
    return [text.replace("{}", f"{count:,}", 1) for count, text in rows if count]


def run_shape(outcomes: list[Outcome]) -> dict[str, object]:
    remotes = [
        {"url": str(each.address), **asdict(each.tally), "error": each.error and each.error.code} for each in outcomes
    ]
    totals = {name: sum(getattr(each.tally, name) for each in outcomes) for name in ("pulled", "pushed")}
    shape: dict[str, object] = {**totals, "remotes": remotes}
    if error := next((each.error for each in outcomes if each.error), None):
        shape["error"] = {"code": error.code, "message": scrub(error.message), "hint": error.hint}
    return shape


def run_lines(outcomes: list[Outcome]) -> list[str]:
    lines = []
    for each in outcomes:
        tally = each.tally
        moved = nonzero(
            (tally.pulled, "{} received"),
            (tally.pushed, "{} sent"),
            (tally.lost, "{} of them again, as it had lost them"),
            (tally.deleted, "{} erased there"),
            (tally.held_back, "{} not sent (this machine may only read there, or a peer does not sync them)"),
            (tally.unverified, "{} under a former key staged for review"),
            (tally.unverified_without_room, "{} more under a former key, with no room to stage them"),
            (tally.other_key, "{} under an unknown key left alone"),
        )
        if moved or not each.error:
            lines.append(f"{each.address}: {', '.join(moved) or 'in sync'}.")
    return lines


def run_errors(outcomes: list[Outcome]) -> list[str]:
    errors = [each.error for each in outcomes if each.error]
    return [line for error in errors for line in (f"error ({error.code}): {scrub(error.message)}", error.hint)]


def waiting_lines(quarantined: int, pending: int) -> list[str]:
    return nonzero(
        (quarantined, "Waiting for ops that are missing: {}. See `lore sync status`."),
        (pending, "Awaiting review: {}. See `lore pending --all`."),
    )


def status_lines(found: Status) -> list[str]:
    missing = ", ".join(map(short, found.missing[:5])) + (", and more" if len(found.missing) > 5 else "")
    exported = "" if found.remotes else f", {found.unsent:,} written here since the last export"
    return [
        f"Sync key: {found.kid}" if found.kid else "Sync is off. Run `lore sync init` or `lore sync join`.",
        f"Log: {counted(found.ops, 'op')}{exported}",
        *(line for remote in found.remotes for line in _remote(remote)),
        *(["Automatic sync is off (disable_sync)."] if found.remotes and not found.automatic else []),
        f"Classes: {', '.join(found.classes) or 'none'}",
        *([f"Only these projects: {', '.join(found.projects)}"] if found.projects else []),
        *([f"Excluded projects: {', '.join(found.excluded_projects)}"] if found.excluded_projects else []),
        *nonzero(
            (
                found.quarantined,
                f"Quarantined: {{}}, waiting for {missing}. Sync the other machines, or see `lore sync skip-gaps`.",
            ),
            (found.unverified, "Unverified: {}. See `lore pending`."),
            (found.needs_newer_lore, "Kept and relayed, but needs a newer lore: {}"),
            (found.set_aside, "Set aside as damaged: {}. A sync or a bundle that has them brings them back."),
            (found.damaged_envelopes, "Damaged envelopes skipped: {}"),
        ),
        *(f"Fingerprint of {cls}: {digest}" for cls, digest in found.fingerprints.items()),
    ]


def _remote(remote: RemoteStatus) -> list[str]:
    state = [
        f"synced {when(remote.synced_at)}" if remote.synced_at else "never synced",
        f"{remote.unsent:,} unsent",
        *(["read-only"] if remote.read_only else []),
        *nonzero((remote.lost, "has lost {} that were then sent again")),
    ]
    lines = [f"Remote {remote.url}: {', '.join(state)}"]
    if failure := remote.failure:
        lines.append(f"  Failing since {when(failure.since)} ({failure.code}): {failure.message}")
    return lines
