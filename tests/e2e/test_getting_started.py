"""docs/getting-started.md, followed in order with the real clients. Whatever it shows must really appear."""

import re
import shlex
import sys

import pexpect

from tests.support import installs
from tests.support.clients import Claude, Codex
from tests.support.homes import PROGRAMS, REPOSITORY

FACT = "Never force-push."
VARIES = r"\b[0-9a-f]{8}\b|…"  # an id, or a cut
TERMINAL_CODES = r"\x1b\[[0-9;?]*[A-Za-z]|\r"


class Guide:
    """Hands out the guide's examples one by one: its fenced blocks, and its quoted prompts."""

    def __init__(self):
        page = (REPOSITORY / "docs/getting-started.md").read_text("utf-8")
        found = re.findall(r"^```\w+\n(.*?)\n```|^> ([^\n]*)", page, re.MULTILINE | re.DOTALL)
        self.examples = [block or prompt for block, prompt in found]

    def next(self):
        return self.examples.pop(0)

    def run(self, home, answers=(), *, instead=None, cwd=None, env=None):
        """Type the next example's command in a terminal, answer its questions, and compare what it prints."""
        command, _, shown = self.next().removeprefix("$ ").partition("\n")
        program, *arguments = instead or shlex.split(command)
        home.approve_env()
        terminal = pexpect.spawn(
            str(program), arguments, cwd=cwd or home.cwd, env=home.env | (env or {}), encoding="utf-8", timeout=200
        )
        terminal.delaybeforesend = 0.5  # a card that has only just appeared takes no key
        printed = ""
        for question, answer in answers:
            terminal.expect_exact(question)
            printed += terminal.before + question
            terminal.send(answer)
        printed += terminal.read()
        terminal.close()
        assert terminal.exitstatus == 0, printed
        assert_shows(re.sub(TERMINAL_CODES, "", printed), shown)


def assert_shows(printed, shown):
    position = 0
    for line in shown.splitlines():
        pattern = ".*?".join(map(re.escape, re.split(VARIES, line.strip())))
        match = re.compile(pattern).search(printed, position)
        assert match, f"The guide shows {line!r}, but this was printed:\n{printed}"
        position = match.end()


def install(guide, home, tmp_path, offline, *, downloads):
    """Installing needs the package index. Without it, run only the setup with which an install ends."""
    answers = [("show [d]iffs", "\n")]
    if not downloads:
        guide.run(home, answers, instead=["lore", "setup"])
        return
    programs = home.path / ".local/bin"
    programs.mkdir(parents=True)
    (programs / "uv").symlink_to(PROGRAMS / "uv")
    (programs / "python3").symlink_to(sys.executable)
    home.env["PATH"] = home.env["PATH"].replace(str(PROGRAMS), str(programs))
    checkout = installs.copy_checkout(tmp_path / "lore")
    env = dict.fromkeys(home.env.keys() - offline.keys(), "") | installs.index_variables()
    guide.run(home, answers, instead=[checkout / "task", "install"], cwd=checkout, env=env)


def lead_workstation_to(sshd, home):
    """Make `workstation` a name for the test's ssh server."""
    ssh = home.path / "bin/ssh"
    ssh.write_text(f'#!/bin/sh\nexec {sshd.ssh} -o HostName=127.0.0.1 -p {sshd.port} "$@"\n')
    ssh.chmod(0o755)


def test_the_guide_holds_word_for_word(home, other_home, model, sshd, cleanup, tmp_path, pytestconfig):
    guide = Guide()
    offline = dict(home.env)
    claude = Claude(home, model)
    codex = Codex(home, model)
    install(guide, home, tmp_path, offline, downloads=pytestconfig.getoption("--require-programs"))
    cleanup.callback(home.dismiss_worker)

    correction = guide.next()
    proposal = {
        "text": FACT,
        "kind": "rule",
        "evidence": correction,
        "guards": [{"kind": "deny-command", "pattern": "git push --force"}],
    }
    model.script[correction] = [claude.tool("lore_remember", **proposal)]
    claude.ask(correction)
    guide.run(home)
    guide.run(home, [("quit", "y")])
    guide.run(home)

    task = guide.next()
    model.script = {task: [codex.shell("touch pushed && git push --force")]}
    sent = codex.ask(task)
    assert FACT in str(model.requests[0]) and "British English" in str(model.requests[0])
    assert not (home.cwd / "pushed").exists()
    assert_shows(sent, guide.next())

    lead_workstation_to(sshd, home)
    guide.run(home)
    guide.run(other_home)
    assert FACT in other_home.start()

    guide.run(home)
    assert guide.examples == []
