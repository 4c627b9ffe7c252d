"""lore doctor"""

import click

from lore.admin.doctor import run_checks
from lore.cli.options import answering
from lore.cli.respond import Answer
from lore.core.context import Context

_STATUS_LABELS = {"ok": "ok  ", "warning": "warn", "failed": "FAIL"}


@click.command()
@answering
def doctor(ctx: Context) -> Answer:
    """Check that memory really reaches each agent.

    It runs the installed hooks as the agents would, and exits 1 if a check fails.
    """
    checks = run_checks.examine(ctx)
    failed = any(check.status == "failed" for check in checks)
    lines = [f"{_STATUS_LABELS[check.status]}  {check.name:<8}  {check.detail}" for check in checks]
    return Answer({"ok": not failed, "checks": [check._asdict() for check in checks]}, lines, failed=failed)
