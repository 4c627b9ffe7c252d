"""The real GitHub Copilot CLI. It is slow to start, so each run checks many things."""

import json
import shlex
import uuid

import pytest

from tests.more_agents.scenario import InstalledClient, add_at_first_request, check_whole_conversation
from tests.support.homes import PROGRAMS


class Copilot(InstalledClient):
    name = "copilot"
    copies_in_subagent = 1
    says_when_it_ends = True

    def configure(self):
        self.home.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{self.model.url}/v1",
            "COPILOT_MODEL": "mock",
        }
        self.hooks_file = self.folder / "hooks/lore.json"
        self.settings = self.folder / "mcp-config.json"
        self.settings.write_text('{\n\t"mcpServers": {},\n\t"mine": 1\n}\n')
        (self.folder / "config.json").write_text(json.dumps({"trustedFolders": [str(self.home.cwd)]}))

    def ask(self, prompt):
        self.session = str(uuid.uuid4())
        return self.exchange("--allow-all", "--session-id", self.session, "-p", prompt)

    def resume(self, prompt):
        return self.exchange("--allow-all", f"--resume={self.session}", "-p", prompt)

    def tool(self, name, **arguments):
        return {"name": f"lore-{name}", "input": arguments}

    def shell(self, command):
        return {"name": "bash", "input": {"command": command, "description": "Run"}}

    def write(self, path, text):
        return {"name": "create", "input": {"path": str(path), "file_text": text}}

    def edit(self, path, old, new):
        return {"name": "edit", "input": {"path": str(path), "old_str": old, "new_str": new}}

    def read(self, path):
        return {"name": "view", "input": {"path": str(path)}}

    def subagent(self, task):
        arguments = {"agent_type": "general-purpose", "name": "look", "description": "Look", "prompt": task}
        return {"name": "task", "input": arguments}


@pytest.fixture
def copilot(home, model, cleanup, agent_installs):
    cleanup.callback(home.dismiss_worker)
    return Copilot(home, model, agent_installs.from_npm("@github/copilot", "1.0.102"))


def test_a_whole_conversation_in_a_project_that_has_lores_hooks_for_claude_code(home, model, copilot):
    handler = {"type": "command", "command": shlex.join([str(PROGRAMS / "lore-hook"), "--engine", "claude"])}
    events = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")
    (home.cwd / ".claude").mkdir()
    (home.cwd / ".claude/settings.json").write_text(json.dumps({"hooks": {e: [{"hooks": [handler]}] for e in events}}))

    check_whole_conversation(copilot, home, model)


def test_a_change_arrives_once_and_a_patch_is_guarded(home, model, copilot):
    home.env["COPILOT_MODEL"] = "gpt-5.2-codex"  # which edits with patches
    home.add("Leave the lock file", "--deny-edit", "*.lock")
    home.add("Lint at the end", "--require", "echo lint", "--before", "finish")
    home.json("setup", "--yes")

    def patch(name):
        return {
            "name": "apply_patch",
            "input": {"input": f"*** Begin Patch\n*** Add File: {name}\n+hi\n*** End Patch\n"},
        }

    # The held end of the turn is a second prompt in the same run.
    model.script = {"okapi": [patch("x.lock"), patch("b.txt")]}
    add_at_first_request(home, model, "Tag every release")
    last = copilot.ask("find the okapi")

    assert {path.name for path in home.cwd.iterdir()} == {".git", "b.txt"}
    assert last.count("Tag every release") == 1
    assert copilot.resume("go on").count("Tag every release") == 1
    assert ("edit", "hi") in home.entries(copilot.session)
