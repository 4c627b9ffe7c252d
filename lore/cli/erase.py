"""lore erase"""

import click

from lore.base.text import counted, short
from lore.cli import erase_found
from lore.cli.options import answering, read_secret
from lore.cli.respond import Answer
from lore.cli.sync import run
from lore.core.context import Context
from lore.core.model.conversations import DOCUMENT
from lore.core.model.ops import BELIEFS, SKILLS
from lore.erasing import erase_secret
from lore.memory.render_facts import scope_name

_OUT_OF_REACH = (
    "Other machines erase it when they next sync or import a sealed bundle. Earlier bundles and exports, "
    "your own backups and the agents' transcripts still have it, so change the secret as well."
)


def _line(holder: erase_secret.Holder) -> str:
    outcome = f"stays as: {holder.kept.statement}" if holder.kept else "no fact is in force"
    outcome = "part of a belief" if holder.item.cls == BELIEFS else outcome
    outcome = "part of a skill or its record" if holder.item.cls == SKILLS and not holder.kept else outcome
    return f"{short(holder.item.key)}  {scope_name(holder.item)}, in {counted(holder.ops, 'op')}; {outcome}"


@click.command(context_settings={"allow_extra_args": True})
@click.option("--apply", is_flag=True, help="Erase it. Without this, only list where it is.")
@click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
@click.option("--found", is_flag=True, help="Go through what looks like a secret in the log.")
@answering
def erase(ctx: Context, apply: bool, yes: bool, found: bool) -> Answer:
    """Destroy a leaked secret, wherever lore has it.

    It asks for the secret, or reads it from stdin. Every version that holds it is destroyed, for good, and the others
    stay. A fact or a proposal stays with the secret blanked. It is also taken out of the indexed conversations, and
    out of whatever is written or indexed later. The remotes and your other machines follow.
    """
    if click.get_current_context().args:
        raise click.UsageError("erase asks for the secret. As an argument it is now in your shell's history too.")
    if found:
        return erase_found.offer(ctx, lambda secret: _erase(ctx, secret, apply=True), apply=apply)
    return _erase(ctx, read_secret("Text to erase"), apply=apply)


def _erase(ctx: Context, secret: str, *, apply: bool) -> Answer:
    if not apply:
        found = erase_secret.run(ctx, secret, apply=False)
        return Answer(_shape(found, applied=False), _lines(found, applied=False), _remarks(found))
    found, outcomes = erase_secret.everywhere(ctx, secret, run.progress())
    was_sent = bool(found.holders or found.pages)
    refusing = [str(each.address) for each in outcomes if each.tally.held_back and was_sent]
    remarks = [_OUT_OF_REACH] if _places(found) and not refusing else []
    remarks += _remarks(found)
    shape, lines = _shape(found, applied=True), _lines(found, applied=True)
    if not outcomes:
        return Answer(shape, lines, remarks, failed=bool(found.index_error))
    if not found.travels:
        remarks.append(
            "Some of it is in a class or project that does not sync here. "
            "Remotes keep what they have of that until a machine syncs which has it on."
        )
    remarks += [
        f"The history of {each} keeps the sealed copy. `lore sync rotate` starts a new history."
        for each in ctx.settings.remotes
        if each.kind == "git" and was_sent
    ]
    if refusing:
        remarks.append(f"{', '.join(refusing)} did not take all from here. Erase it on a machine that can write there.")
    answer = run.report(ctx, outcomes, shape, lines, remarks)
    return answer._replace(failed=answer.failed or bool(refusing or found.index_error))


def _shape(found: erase_secret.Erasure, *, applied: bool) -> dict[str, object]:
    shape: dict[str, object] = {
        "applied": applied,
        "items": [
            {"id": short(each.item.key), "scope": scope_name(each.item), "kept": each.kept and each.kept.statement}
            for each in found.holders
        ],
        "outside_log": found.outside_log,
        "in_names": found.in_names,
        "files": list(map(str, found.files)),
        "conversations": [{"session_id": session, "engine": engine} for engine, session in sorted(found.conversations)],
    }
    if error := found.index_error:
        shape["error"] = {"code": error.code, "message": error.message, "hint": error.hint}
    return shape


def _lines(found: erase_secret.Erasure, *, applied: bool) -> list[str]:
    if not (places := " and ".join(_places(found))):
        closing = "No fact, proposal, belief, skill or conversation has that text. Case matters; try a part of it too."
    else:
        closing = f"Erased {places}." if applied else f"With --apply, this would erase {places}, for good."
    threads = (_thread_line(*each) for each in sorted(found.conversations))
    return [*map(_line, found.holders), *threads, *map(str, found.files), closing]


def _places(found: erase_secret.Erasure) -> list[str]:
    outside = f" and {counted(found.outside_log, 'unverified or damaged op')}" if found.outside_log else ""
    places = [f"the text in {counted(len(found.holders), 'item')}{outside}"] if found.holders or outside else []
    texts = {"conversation": found.conversations, "file": found.files}
    return places + [f"the text in {counted(len(each), noun)}" for noun, each in texts.items() if each]


def _remarks(found: erase_secret.Erasure) -> list[str]:
    remarks = []
    if found.in_names:
        remarks.append("The text is also part of a project's id or a machine's name, which cannot be erased.")
    if found.index_error:
        remarks.append(f"It may still be in the indexed conversations. {found.index_error} Then erase it again.")
    return remarks


def _thread_line(engine: str, session: str) -> str:
    what = "document; the file itself is not changed" if engine == DOCUMENT else f"{engine} conversation"
    return f"{session}  {what}"
