"""Claude Code's options are read from its process, on Linux and elsewhere."""

import subprocess
import sys

import psutil  # noqa: F401  (it has to see the real platform)
import pytest

from lore.agents.claude.launch_options import may_turn_files_off


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [(["--setting-sources", "user"], True), (["--setting-sources=user,project,local"], False)],
)
def test_an_option_that_turns_the_files_off_is_seen(monkeypatch, platform, options, expected):
    command = [sys.executable, "-S", "-c", "print(flush=True); input()", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            found = may_turn_files_off({"CLAUDE_PID": str(client.pid)})
        client.communicate(b"\n")
    assert found == expected
