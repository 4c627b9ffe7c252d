"""Asking before a join merges two memories."""

import click

from lore.base.text import excerpt, pluralize
from lore.cli import output
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.errors import PersonRequired
from lore.sync.detect_merge import ConfirmMerge, MemoryMerge

_MAX_SHOWN = 10
yes_option = click.option("--yes", is_flag=True, help="Merge unasked, although both sides have user facts.")


def merge_confirmer(ctx: Context) -> ConfirmMerge:
    """Return what shows both sides' user facts and asks. It raises unless a person agrees, or has with --yes."""

    def confirm(merge: MemoryMerge) -> None:
        if ctx.actor.confirmed and gate.allows(ctx.actor, Action.REVIEW):
            return
        ours = pluralize(len(merge.ours), "user fact")
        theirs = pluralize(len(merge.theirs), "user fact")
        summary = f"This machine has {ours}, and the other side has {theirs}. Joining merges them for good, on both."
        if ctx.actor.role != "person":
            hint = "A key is one person's. Run this in a terminal, which shows both and asks. A code works only once."
            raise PersonRequired(f"{summary} Nothing was saved.", hint=hint)
        for line in [summary, "Here:", *_fact_lines(merge.ours), "There:", *_fact_lines(merge.theirs)]:
            output.print_remark(line)
        click.confirm("A sync key is one person's. Are both memories yours?", abort=True, err=True)

    return confirm


def _fact_lines(facts: list[str]) -> list[str]:
    lines = [f"  {excerpt(text, 100)}" for text in facts[:_MAX_SHOWN]]
    if len(facts) > _MAX_SHOWN:
        lines.append(f"  and {len(facts) - _MAX_SHOWN:,} more")
    return lines
