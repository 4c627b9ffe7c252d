"""A program in a real terminal."""

import shlex
import time

from tests.support.clients import program

_TIMEOUT = 120  # seconds; it only ends a test that would hang


class Screen:
    def __init__(self, home, command):
        self.home = home
        self.tmux("new-session", "-d", "-x", "160", "-y", "70", "-c", home.cwd, shlex.join(command))

    def tmux(self, *args):
        # The socket's path is relative, as a full one can be too long.
        return self.home.run(
            program("tmux"), "-S", "tmux.socket", *args, cwd=self.home.path, env={"TERM": "xterm"}
        ).stdout

    def close(self):
        self.tmux("kill-server")

    def text(self):
        return self.tmux("capture-pane", "-p", "-J")

    def press(self, *keys):
        """With a pause before each, since a card that has only just appeared takes no key."""
        for key in keys:
            time.sleep(0.5)
            self.tmux("send-keys", key)

    def wait_for(self, text):
        self.wait_until(lambda screen: text in screen)

    def wait_until(self, condition):
        deadline = time.monotonic() + _TIMEOUT
        while not condition(screen := self.text()):
            assert time.monotonic() < deadline, screen
            time.sleep(0.1)

    def type(self, text):
        self.tmux("send-keys", "C-e", "C-u")  # Claude puts a blocked prompt back in the box
        self.tmux("send-keys", "-l", text)
        self.wait_for(text)
        time.sleep(0.5)  # Enter right after a burst of keys counts as part of a paste
        self.tmux("send-keys", "Enter")
