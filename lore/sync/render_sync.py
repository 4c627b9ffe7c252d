"""Sync runs, the state of sync and the undoing of a machine's changes, as a command prints them."""

from typing import Any

from msgspec import to_builtins

from lore.base.secrets.scrub import scrub
from lore.base.text import excerpt, pluralize, short_id
from lore.core.model.ops import Hold, Op
from lore.memory import fact_diff, render_labels
from lore.memory.render_facts import utc_time
from lore.sync.sync_remotes import SyncOutcome
from lore.sync.sync_shapes import sync_run_json
from lore.sync.sync_status import MachineStatus, RemoteStatus, SyncStatus
from lore.sync.undo_machine import ItemReversal, MachineUndo

_SHOWN_MISSING_OPS = 5


def nonzero_counts(*rows: tuple[int, str]) -> list[str]:
    """Return the text of each row whose count is not 0, with that count in place of its {}."""
    return [text.replace("{}", f"{count:,}", 1) for count, text in rows if count]


def run_json(outcomes: list[SyncOutcome]) -> dict[str, Any]:
    """Return the keys of a sync run, for a command to add its own to."""
    return dict(to_builtins(sync_run_json(outcomes)))


def run_lines(outcomes: list[SyncOutcome]) -> list[str]:
    """Say what moved to and from each remote. One that failed before anything moved gets no line."""
    lines = []
    for outcome in outcomes:
        counts = outcome.counts
        moved = nonzero_counts(
            (counts.pulled, "{} received"),
            (counts.pushed, "{} sent"),
            (counts.lost, "{} of them again, as it had lost them"),
            (counts.deleted, "{} erased there"),
            (counts.held_back, "{} not sent (this machine may only read there, or a peer does not sync them)"),
            (counts.unverified, "{} under a former key staged for review"),
            (counts.unverified_without_room, "{} more under a former key, with no room to stage them"),
            (counts.other_key, "{} under an unknown key left alone"),
        )
        if moved:
            lines.append(f"{outcome.address}: {', '.join(moved)}.")
        elif not outcome.error:
            lines.append(f"{outcome.address}: in sync.")
    return lines


def error_lines(outcomes: list[SyncOutcome]) -> list[str]:
    """Return the error and the hint of each remote that failed."""
    lines = []
    for outcome in outcomes:
        error = outcome.error
        if error:
            lines.append(f"error ({error.code}): {scrub(error.message)}")
            lines.append(error.hint)
    return lines


def waiting_lines(quarantined: int, pending: int) -> list[str]:
    return nonzero_counts(
        (quarantined, "Waiting for ops that are missing: {}. See `lore sync status`."),
        (pending, "Awaiting review: {}. See `lore pending --all`."),
    )


def status_lines(status: SyncStatus) -> list[str]:
    lines = []
    if status.kid:
        lines.append(f"Sync key: {status.kid}")
    else:
        lines.append("Sync is off. Run `lore sync init` or `lore sync join`.")
    log = f"Log: {pluralize(status.ops, 'op')}"
    if not status.remotes:
        log += f", {status.unsent:,} written here since the last export"
    lines.append(log)
    for remote in status.remotes:
        lines += _remote_lines(remote)
    lines += [_machine_line(machine) for machine in status.machines]
    lines += _selection_lines(status)
    lines += _problem_lines(status)
    lines += [f"Fingerprint of {op_class}: {digest}" for op_class, digest in status.fingerprints.items()]
    return lines


def _remote_lines(remote: RemoteStatus) -> list[str]:
    state = [f"synced {utc_time(remote.synced_at)}" if remote.synced_at else "never synced"]
    state.append(f"{remote.unsent:,} unsent")
    if remote.read_only:
        state.append("read-only")
    if remote.lost:
        state.append(f"has lost {remote.lost:,} that were then sent again")
    lines = [f"Remote {remote.url}: {', '.join(state)}"]
    failure = remote.failure
    if failure:
        lines.append(f"  Failing since {utc_time(failure.since)} ({failure.code}): {failure.message}")
    return lines


def _machine_line(machine: MachineStatus) -> str:
    name = excerpt(machine.name, 255)
    if machine.current:
        name += " (this one)"
    return f"Machine {name}: last wrote {utc_time(machine.last_write)}, {pluralize(machine.ops, 'op')} in all"


def _selection_lines(status: SyncStatus) -> list[str]:
    lines = []
    if status.remotes and not status.automatic:
        lines.append("Automatic sync is off (disable_sync).")
    lines.append(f"Classes: {', '.join(status.classes) or 'none'}")
    if status.projects:
        lines.append(f"Only these projects: {', '.join(status.projects)}")
    if status.excluded_projects:
        lines.append(f"Excluded projects: {', '.join(status.excluded_projects)}")
    return lines


def _problem_lines(status: SyncStatus) -> list[str]:
    missing = ", ".join(short_id(op_id) for op_id in status.missing[:_SHOWN_MISSING_OPS])
    if len(status.missing) > _SHOWN_MISSING_OPS:
        missing += ", and more"
    quarantined = f"Quarantined: {{}}, waiting for {missing}. Sync the other machines, or see `lore sync skip-gaps`."
    return nonzero_counts(
        (status.quarantined, quarantined),
        (status.unverified, "Unverified: {}. See `lore pending`."),
        (status.needs_newer_lore, "Kept and relayed, but needs a newer lore: {}"),
        (status.set_aside, "Set aside as damaged: {}. A sync or a bundle that has them brings them back."),
        (status.damaged_envelopes, "Damaged envelopes skipped: {}"),
    )


def undo_json(undone: MachineUndo, *, applied: bool) -> dict[str, object]:
    changes = [
        {
            "id": reversal.item.key,
            "class": reversal.item.cls,
            "scope": reversal.item.scope,
            "at": reversal.unwanted[0].frame.at,
            "was": _text_of(reversal.unwanted[0]),
            "text": _text_of(reversal.restored),
        }
        for reversal in undone.reversals
    ]
    return {"applied": applied, "changes": changes, "superseded": len(undone.superseded), "erased": undone.erasures}


def undo_lines(undone: MachineUndo, *, applied: bool) -> list[str]:
    lines = []
    for reversal in undone.reversals:
        lines.append(f"{_op_heading(reversal.unwanted[0])}  {_describe_change(reversal)}")
        lines += _rule_lines(reversal)
    lines += [f"{_op_heading(op)}  has changed again since, and stays as it is now" for op in undone.superseded]
    if undone.erasures:
        lines.append(f"Erasures, which cannot be undone: {undone.erasures:,}")
    changes = pluralize(len(undone.reversals), "change")
    if not undone.reversals:
        lines.append("There is nothing to undo.")
    elif applied:
        lines.append(f"Undid {changes}.")
    else:
        lines.append(f"With --apply, this would undo {changes}.")
    return lines


def _rule_lines(reversal: ItemReversal) -> list[str]:
    """Say what undoing a change does to a fact's globs and guards."""
    written = reversal.unwanted[0].value
    restored = reversal.restored.value if reversal.restored else None
    effects = [row.text for row in fact_diff.guard_rows(written, restored) if row.sign != " "]
    if restored and restored.paths and (not written or written.paths != restored.paths):
        effects.insert(0, f"makes the fact apply {render_labels.globs_text(restored.paths)}")
    return [f"  undoing it {effect}" for effect in effects]


def _op_heading(op: Op) -> str:
    return f"{utc_time(op.frame.at)}  {short_id(op.item.key)}  {op.item.cls} of {op.item.scope}"


def _describe_change(reversal: ItemReversal) -> str:
    """Say what the other machine did to an item."""
    written = _text_of(reversal.unwanted[0])
    before = _text_of(reversal.restored)
    if before is None and written:
        return f'added "{written}"'
    if before is None:
        return "added a text, and removed it"
    if written is None:
        return f'removed "{before}"'
    if written == before:
        return f'changed the labels or the state of "{before}"'
    return f'replaced "{before}" with "{written}"'


def _text_of(op: Op | None) -> str | None:
    if op and isinstance(op.body, Hold):
        return op.body.claim.text
    if op and op.value:
        return op.value.statement
    return None
