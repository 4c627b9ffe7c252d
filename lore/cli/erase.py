"""lore erase"""

import click

from lore.base.text import pluralize, short_id
from lore.cli import erase_found
from lore.cli.options import prints_output, read_secret
from lore.cli.run_command import CommandOutput
from lore.cli.sync import run
from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.model.conversations import DOCUMENT
from lore.erasing import erase_secret
from lore.erasing.jobs import AffectedItem, ErasureReport
from lore.memory.fact_shapes import scope_name, statement_of

_OUT_OF_REACH = (
    "Other machines erase it when they next sync or import a sealed bundle. Earlier bundles and exports, "
    "your own backups and the agents' transcripts still have it, so change the secret as well."
)


@click.command(context_settings={"allow_extra_args": True})
@click.option("--apply", is_flag=True, help="Erase it. Without this, only list where it is.")
@click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
@click.option("--found", is_flag=True, help="Go through what looks like a secret in the log.")
@prints_output
def erase(ctx: Context, apply: bool, yes: bool, found: bool) -> CommandOutput:
    """Destroy a leaked secret, wherever lore has it.

    Use it when a password or a key got into lore. It cannot be undone. To drop a fact that is only wrong, use
    `lore memory remove`. To delete whole conversations, use `lore forget`.

    It asks for the secret, or reads it from stdin. Every version that holds the secret is destroyed, and the others
    stay. A fact or a proposal stays with the secret blanked. The secret is also taken out of the indexed conversations,
    and out of whatever is written or indexed later. The remotes and your other machines follow.

    \b
    Examples:
      lore erase           # list where it is
      lore erase --apply   # destroy it
    """
    if click.get_current_context().args:
        raise click.UsageError("erase asks for the secret. As an argument it is now in your shell's history too.")
    if found:
        return erase_found.offer_to_erase(ctx, lambda secret: _erase(ctx, secret), apply=apply)
    secret = read_secret("Text to erase")
    if apply:
        return _erase(ctx, secret)
    return _preview(ctx, secret)


def _preview(ctx: Context, secret: str) -> CommandOutput:
    erasure = erase_secret.run(ctx, secret, apply=False)
    shape = _erasure_json(erasure, applied=False)
    return CommandOutput(shape, _erasure_lines(erasure, applied=False), _caveats(erasure))


def _erase(ctx: Context, secret: str) -> CommandOutput:
    """Erase a secret here and on the remotes, and say where it may remain."""
    erasure, outcomes = erase_secret.everywhere(ctx, secret, run.progress_printer())
    was_in_log = bool(erasure.affected_items or erasure.pages)
    refusing_remotes = [str(outcome.address) for outcome in outcomes if outcome.counts.held_back and was_in_log]
    remarks = []
    if _places(erasure) and not refusing_remotes:
        remarks.append(_OUT_OF_REACH)
    remarks += _caveats(erasure)
    shape = _erasure_json(erasure, applied=True)
    lines = _erasure_lines(erasure, applied=True)
    if not outcomes:
        return CommandOutput(shape, lines, remarks, failed=bool(erasure.index_error))
    if not erasure.reaches_remotes:
        remarks.append(
            "Some of it is in a class or project that does not sync here. "
            "Remotes keep what they have of that until a machine syncs which has it on."
        )
    for remote in ctx.settings.remotes:
        if remote.kind == "git" and was_in_log:
            remarks.append(f"The history of {remote} keeps the sealed copy. `lore sync rotate` starts a new history.")
    if refusing_remotes:
        names = ", ".join(refusing_remotes)
        remarks.append(f"{names} did not take all from here. Erase it on a machine that can write there.")
    synced = run.answer_with_sync(ctx, outcomes, shape, lines, remarks)
    return synced._replace(failed=bool(synced.failed or refusing_remotes or erasure.index_error))


def _erasure_json(erasure: ErasureReport, *, applied: bool) -> dict[str, object]:
    shape: dict[str, object] = {
        "applied": applied,
        "items": [_item_json(affected) for affected in erasure.affected_items],
        "outside_log": erasure.outside_log,
        "in_names": erasure.in_names,
        "files": [str(file) for file in erasure.files],
        "conversations": [
            {"session_id": session, "engine": engine} for engine, session in sorted(erasure.conversations)
        ],
    }
    error = erasure.index_error
    if error:
        shape["error"] = {"code": error.code, "message": error.message, "hint": error.hint}
    return shape


def _item_json(affected: AffectedItem) -> dict[str, object]:
    return {
        "id": short_id(affected.item.key),
        "scope": scope_name(affected.item.scope),
        "kept": statement_of(affected.kept),
    }


def _erasure_lines(erasure: ErasureReport, *, applied: bool) -> list[str]:
    lines = [_item_line(affected) for affected in erasure.affected_items]
    lines += [_conversation_line(engine, session) for engine, session in sorted(erasure.conversations)]
    lines += [str(file) for file in erasure.files]
    places = " and ".join(_places(erasure))
    if not places:
        closing = "No fact, proposal, belief, skill or conversation has that text. Case matters; try a part of it too."
    elif applied:
        closing = f"Erased {places}."
    else:
        closing = f"With --apply, this would erase {places}, for good."
    return [*lines, closing]


def _item_line(affected: AffectedItem) -> str:
    if affected.item.cls == op_classes.BELIEFS:
        what_stays = "part of a belief"
    elif affected.kept:
        what_stays = f"stays as: {affected.kept.statement}"
    elif affected.item.cls == op_classes.SKILLS:
        what_stays = "part of a skill or its record"
    else:
        what_stays = "no fact is in force"
    ops = pluralize(affected.op_count, "op")
    return f"{short_id(affected.item.key)}  {scope_name(affected.item.scope)}, in {ops}; {what_stays}"


def _conversation_line(engine: str, session: str) -> str:
    if engine == DOCUMENT:
        return f"{session}  document; the file itself is not changed"
    return f"{session}  {engine} conversation"


def _places(erasure: ErasureReport) -> list[str]:
    """Return a phrase for each kind of place that holds the text."""
    counts = []
    items = pluralize(len(erasure.affected_items), "item")
    if erasure.outside_log:
        counts.append(f"{items} and {pluralize(erasure.outside_log, 'unverified or damaged op')}")
    elif erasure.affected_items:
        counts.append(items)
    if erasure.conversations:
        counts.append(pluralize(len(erasure.conversations), "conversation"))
    if erasure.files:
        counts.append(pluralize(len(erasure.files), "file"))
    return [f"the text in {count}" for count in counts]


def _caveats(erasure: ErasureReport) -> list[str]:
    """Say where on this machine the text may remain."""
    remarks = []
    if erasure.in_names:
        remarks.append("The text is also part of a project's id or a machine's name, which cannot be erased.")
    if erasure.index_error:
        remarks.append(f"It may still be in the indexed conversations. {erasure.index_error} Then erase it again.")
    return remarks
