"""Sync runs and sync state, as lines and as JSON."""

from msgspec.structs import asdict

from lore.base.secrets.scrub import scrub
from lore.base.text import counted, excerpt, short
from lore.core.model.ops import Hold, Op
from lore.memory.render_facts import when
from lore.sync.sync_remotes import Outcome
from lore.sync.sync_status import Machine, RemoteStatus, Status
from lore.sync.undo_machine import Reversal, Undone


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
        *map(_machine, found.machines),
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


def _machine(machine: Machine) -> str:
    name = excerpt(machine.name, 255)
    if machine.current:
        name += " (this one)"
    return f"Machine {name}: last wrote {when(machine.last_write)}, {counted(machine.ops, 'op')} in all"


def undo_shape(undone: Undone, *, applied: bool) -> dict[str, object]:
    changes = [
        {
            "id": reversal.item.key,
            "class": reversal.item.cls,
            "scope": reversal.item.scope,
            "at": reversal.unwanted[0].frame.at,
            "was": _text(reversal.unwanted[0]),
            "text": _text(reversal.restored),
        }
        for reversal in undone.reversals
    ]
    return {"applied": applied, "changes": changes, "superseded": len(undone.superseded), "erased": undone.erasures}


def undo_lines(undone: Undone, *, applied: bool) -> list[str]:
    lines = [f"{_heading(reversal.unwanted[0])}  {_deed(reversal)}" for reversal in undone.reversals]
    lines += [f"{_heading(op)}  has changed again since, and stays as it is now" for op in undone.superseded]
    lines += nonzero((undone.erasures, "Erasures, which cannot be undone: {}"))
    count = counted(len(undone.reversals), "change")
    if not undone.reversals:
        return [*lines, "There is nothing to undo."]
    return [*lines, f"Undid {count}." if applied else f"With --apply, this would undo {count}."]


def _heading(op: Op) -> str:
    return f"{when(op.frame.at)}  {short(op.item.key)}  {op.item.cls} of {op.item.scope}"


def _deed(reversal: Reversal) -> str:
    written, before = _text(reversal.unwanted[0]), _text(reversal.restored)
    if before is None:
        return f'added "{written}"' if written else "added a text, and removed it"
    if written is None:
        return f'removed "{before}"'
    if written == before:
        return f'changed the labels or the state of "{before}"'
    return f'replaced "{before}" with "{written}"'


def _text(op: Op | None) -> str | None:
    if op and isinstance(op.body, Hold):
        return op.body.claim.text
    return op.value.statement if op and op.value else None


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
