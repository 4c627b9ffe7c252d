"""Running an installed hook command as its agent would."""

import json
import subprocess
from collections.abc import Mapping

from lore.agents import hook_commands
from lore.agents.agent_setup import AgentSetup
from lore.core.context import Context

_TIMEOUT = 30  # seconds


def run_hook(
    ctx: Context, setup: AgentSetup, command: str, event: Mapping[str, object], variables: Mapping[str, str]
) -> subprocess.CompletedProcess[bytes]:
    """Give the command an event, with these variables over the agent's own. Raises TimeoutExpired if it hangs."""
    return subprocess.run(
        hook_commands.in_shell(command),
        input=json.dumps(event).encode(),
        capture_output=True,
        env={**ctx.env, **setup.hook_variables(), **setup.plugin_variables(), **variables},
        timeout=_TIMEOUT,
    )
