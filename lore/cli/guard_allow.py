"""lore guard allow"""

import click

from lore.cli.options import prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.errors import PersonRequired


@click.command()
@click.argument("fact_id")
@prints_output
def allow(ctx: Context, fact_id: str) -> CommandOutput:
    """Lift a fact's guards for one conversation.

    Type it in that conversation, as a whole prompt. In a shell it only says so, and fails. To end a guard everywhere,
    use `lore guard remove`.
    """
    raise PersonRequired(
        "A guard is lifted for one conversation, by the person who is in it, and never from a shell.",
        hint=(
            f"In Claude Code or Codex, the user types `lore guard allow {fact_id[:64]}` as a whole prompt. "
            "With another agent, they can do that step themselves, or end the guard with `lore guard remove`."
        ),
    )
