"""A person reviews inside each client's real terminal interface."""

import shlex
import time

import pytest

from tests.support.clients import program, strings

_PATIENCE = 60


class Screen:
    def __init__(self, home, command):
        self.home = home
        self.tmux("new-session", "-d", "-x", "160", "-y", "70", "-c", home.cwd, shlex.join(command))

    def tmux(self, *args):
        # The socket's path is relative, as a full one can be too long.
        return self.home.run(
            program("tmux"), "-S", "tmux.socket", *args, cwd=self.home.path, env={"TERM": "xterm"}
        ).stdout

    def wait_for(self, text):
        deadline = time.monotonic() + _PATIENCE
        while text not in (screen := self.tmux("capture-pane", "-p", "-J")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.1)

    def type(self, text):
        self.tmux("send-keys", "C-e", "C-u")  # Claude puts a blocked prompt back in the box
        self.tmux("send-keys", "-l", text)
        self.wait_for(text)
        time.sleep(0.5)  # Enter right after a burst of keys counts as part of a paste
        self.tmux("send-keys", "Enter")


@pytest.fixture
def launch(client, home):
    screens = []

    def start():
        options = ["--permission-mode", "manual"] if client.name == "claude" else ["--no-daemon"]
        screens.append(Screen(home, [client.name, *options]))
        return screens[0]

    yield start
    for screen in screens:
        screen.tmux("kill-server")


def test_typed_commands_review_with_no_model_and_the_next_prompt_has_the_fact(client, home, model, launch):
    home.json("setup", "--yes")
    home.add("Answer in British English")
    good, bad = home.propose("Use pnpm for installs"), home.propose("Skip the tests when tired")
    screen = launch()
    screen.wait_for("2 proposals await review" if client.name == "claude" else "OpenAI Codex")

    screen.type("lore pending")
    screen.wait_for("+ Skip the tests when tired")
    screen.wait_for("2 proposals await review")
    screen.type(f"/lore:approve {good}" if client.name == "claude" else f"lore approve {good}")
    screen.wait_for("Approved. Stored")
    screen.type(f"lore reject {bad}")
    screen.wait_for(f"Rejected {bad}")

    assert model.requests == []
    assert home.pending() == []
    screen.type("hello there")
    screen.wait_for("OK.")
    sent = max(("\n".join(strings(request)) for request in model.requests), key=len)
    assert (sent.count("Answer in British English"), sent.count("Use pnpm for installs")) == (1, 1)
    assert "Skip the tests" not in sent

    screen.type("/clear")
    time.sleep(2)
    model.requests.clear()
    screen.type("hello afresh")
    screen.wait_for("OK.")
    sent = max(("\n".join(strings(request)) for request in model.requests), key=len)
    assert (sent.count("Use pnpm for installs"), sent.count("hello there")) == (1, 0)
