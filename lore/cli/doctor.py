"""lore doctor"""

import click

from lore.admin.doctor import run_checks
from lore.cli.options import prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context

_STATUS_LABELS = {"ok": "ok  ", "warning": "warn", "failed": "FAIL"}


@click.command()
@prints_output
def doctor(ctx: Context) -> CommandOutput:
    """Check that memory really reaches each agent.

    Use it when an agent seems not to know your facts, or when lore reports a fault. For a quick look that tests
    nothing, use `lore status`. To read what agents are told, use `lore snapshot`.

    It runs the installed hooks as the agents would, and checks that a guard fires. When a person runs it, it also
    rebuilds a damaged database. It exits 1 if a check fails.
    """
    checks = run_checks.run_all(ctx)
    failed = any(check.status == "failed" for check in checks)
    lines = [f"{_STATUS_LABELS[check.status]}  {check.name:<8}  {check.detail}" for check in checks]
    return CommandOutput({"ok": not failed, "checks": [check._asdict() for check in checks]}, lines, failed=failed)
