"""lore setup, teardown and doctor"""

import difflib
import importlib.util
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from lore.admin import offer_model
from lore.admin import setup as service
from lore.admin.doctor import run_checks
from lore.base.secrets.scrub import scrub
from lore.base.text import counted
from lore.cli import index, output, transfer
from lore.cli.options import answering, options, wants_json
from lore.cli.respond import Answer, has_terminal
from lore.core.context import Context
from lore.core.gate import ASK_THE_USER
from lore.errors import LoreError, PersonRequired
from lore.history.indexing import update_index

if TYPE_CHECKING:
    from lore.sync.detect_merge import Merge

_wiring = options(
    click.argument(
        "agents", metavar="[AGENT]...", nargs=-1, type=click.Choice(list(service.AGENTS), case_sensitive=False)
    ),
    click.option("--yes", is_flag=True, help="Accept every change without asking."),
    click.option("--dry-run", is_flag=True, help="Show the changes and make none."),
)
_BRIEF = 14
_QUESTION = "  Apply? [Y]es, [n]o, yes to [a]ll, show the whole [d]iff"
_STATUS = {"ok": "ok  ", "warning": "warn", "failed": "FAIL"}


def _diff(edit: service.Edit) -> list[str]:
    """Only the changed lines, scrubbed: settings files hold other programs' credentials."""
    before, after = (edit.before or "").splitlines(), (edit.after or "").splitlines()
    changed = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
    return [f"  {line[0]} {scrub(line[1:])}" for line in changed if not line.startswith("@@")]


def _described(offer: service.Offer, *, whole: bool) -> Iterator[str]:
    if offer.edits:
        yield f"{offer.agent}: {offer.title}"
    for edit in offer.edits:
        diff = _diff(edit)
        yield f"  {'create' if edit.before is None else 'delete' if edit.after is None else 'change'} {edit.path}"
        if whole:
            yield from diff
        elif edit.path.suffix not in (".md", ".js"):
            yield from diff[:_BRIEF]
            if len(diff) > _BRIEF:
                yield f"    and {counted(len(diff) - _BRIEF, 'more line')}"
    if offer.note:
        yield f"  {offer.note}" if offer.edits else f"{offer.agent}: {offer.note}"


def _wire(ctx: Context, agents: tuple[str, ...], *, install: bool, yes: bool, dry_run: bool) -> Answer:
    changes: list[dict[str, object]] = []
    notes = []

    def consent(offer: service.Offer) -> bool:
        nonlocal yes
        if not wants_json():
            output.lines(_described(offer, whole=dry_run))
        if offer.note:
            notes.append(offer.note)
        if not offer.edits:
            return False
        answer = "y" if yes or dry_run else _asked(offer)
        accepted, yes = answer != "n", yes or answer == "a"
        files = [{"path": str(edit.path), "diff": "\n".join(_diff(edit))} for edit in offer.edits]
        changes.append(
            {"agent": offer.agent, "title": offer.title, "files": files, "applied": accepted and not dry_run}
        )
        return accepted

    service.run(ctx, agents, consent, install=install, dry_run=dry_run)
    applied = sum(bool(change["applied"]) for change in changes)
    made = counted(applied, "change")
    if not applied:
        closing = "Nothing was changed." if changes else "Nothing to change."
    elif install:
        closing = f"Made {made}. Restart your agents; `lore doctor` checks that memory reaches them."
    else:
        closing = f"Made {made}. Your memory and learned skills are kept."
    return Answer({"changes": changes, "notes": notes}, [closing])


def _asked(offer: service.Offer) -> str:
    if not has_terminal() or wants_json():
        hint = f"{ASK_THE_USER} --dry-run shows the changes."
        raise PersonRequired("There is no terminal to ask in, so nothing was changed.", hint=hint)
    while (answer := str(click.prompt(_QUESTION, "y", show_default=False)).lower()[:1]) not in ("y", "n", "a"):
        if answer == "d":
            output.lines(_described(offer, whole=True))
    return answer


def _confirm_merge(ctx: Context, merge: "Merge", *, asks: bool) -> None:
    """Raise unless the person agrees to merge two memories. The rest of setup goes on either way."""
    from lore.cli.sync.confirm_merge import confirmer

    if asks:
        with suppress(click.Abort):
            confirmer(ctx)(merge)
            return
    raise PersonRequired("It and this machine both have user facts, which were not merged.")


def _compile_the_server() -> None:
    """uv installs no bytecode, and on a busy machine the first start would take longer than Codex waits for it."""
    sdk = importlib.util.find_spec("mcp")
    if sdk and sdk.cached and not os.path.exists(sdk.cached):
        importlib.import_module("lore.mcp.server")


def _offer_a_model(ctx: Context, logins: str) -> list[str]:
    """Ask whether the agents' own logins may read their history, and return what happens next."""
    offer = offer_model.offer(ctx, logins)
    per_day = ctx.settings["model_calls_per_day"]
    history = f"{counted(offer.size.prompts, 'prompt')}, which will take {counted(offer.size.requests, 'request')}"
    output.lines(
        [
            "lore finds what you keep having to say by having a model read your prompts. Without one it learns little.",
            f"  Recommended: your own login ({logins}), for its own agent's conversations only, which its provider has",
            "  seen already. It gets your prompts, scrubbed, and more of a recent conversation that fixed a failure.",
            f"  Your history has {history}. lore makes at most {per_day:,} a day.",
        ]
    )
    if not click.confirm("  Allow that?", default=True):
        offer_model.decline(ctx)
        return []
    offer_model.accept(ctx, offer)
    if not offer.size.prompts:
        return []
    return ["Your history is being read in the background. `lore approve` has the cards as they come."]


@click.command()
@_wiring
@answering
def setup(ctx: Context, agents: tuple[str, ...], yes: bool, dry_run: bool) -> Answer:
    """Connect lore to your coding agents and editors.

    It shows each change and asks. Running it again is safe. AGENT is claude, codex, gemini, opencode, cursor, vscode,
    windsurf or claude-desktop; by default, those that it finds.
    Then it indexes their past conversations, on this machine only. Nothing goes to a model unless you say so.
    """
    answer = _wire(ctx, agents, install=True, yes=yes, dry_run=dry_run)
    # --yes does not answer these questions: memories would merge, or a model get text, that the person has not seen.
    asks = not yes and not dry_run and has_terminal() and not wants_json()
    if not dry_run:
        remarks = service.approve_variables(ctx, lambda merge: _confirm_merge(ctx, merge, asks=asks))
        answer = answer._replace(remarks=remarks)
        _compile_the_server()
    logins = offer_model.undecided_logins(ctx) if asks else ""
    try:
        report = update_index.Report() if dry_run else service.prime(ctx, index.progress(), whole=bool(logins))
    except LoreError as error:
        return answer._replace(remarks=[*answer.remarks, f"Past conversations were not indexed. {error}"])
    rest = "" if report.complete else " The rest is being indexed in the background."
    indexed = [f"Indexed {counted(report.files, 'transcript')}; try `lore search`.{rest}"] if report.files else []
    # Imported facts come first, so that the model knows of them.
    offers = transfer.offer(ctx, asks=asks)
    reading = _offer_a_model(ctx, logins) if logins else []
    shape = {**answer.shape, "indexed": report._asdict(), "imports": offers}
    return Answer(shape, [*answer.lines, *indexed, *offers, *reading], answer.remarks)


@click.command()
@_wiring
@answering
def teardown(ctx: Context, agents: tuple[str, ...], yes: bool, dry_run: bool) -> Answer:
    """Undo what setup did. Your memory stays."""
    return _wire(ctx, agents, install=False, yes=yes, dry_run=dry_run)


@click.command()
@answering
def doctor(ctx: Context) -> Answer:
    """Check that memory really reaches each agent.

    It runs the installed hooks as the agents would, and exits 1 if a check fails.
    """
    found = run_checks.examine(ctx)
    failed = any(check.status == "failed" for check in found)
    lines = [f"{_STATUS[check.status]}  {check.name:<8}  {check.detail}" for check in found]
    return Answer({"ok": not failed, "checks": [check._asdict() for check in found]}, lines, failed=failed)
