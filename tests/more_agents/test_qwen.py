"""The real Qwen Code. It is slow to start, so each run checks many things."""

import json
import uuid

import pytest

from tests.more_agents.scenario import InstalledClient, add_at_first_request, check_whole_conversation


class Qwen(InstalledClient):
    name = "qwen"
    copies_in_subagent = 0
    says_when_it_ends = False  # when it is headless

    def configure(self):
        self.home.env |= {"OPENAI_BASE_URL": f"{self.model.url}/v1", "OPENAI_API_KEY": "dummy", "OPENAI_MODEL": "mock"}
        settings = {
            "$version": 4,
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "openai"}},
            "memory": {"enableManagedAutoMemory": False},
        }
        self.settings = self.hooks_file = self.folder / "settings.json"
        self.settings.write_text(f"// Mine.\n{json.dumps(settings, indent=2)}\n")

    def ask(self, prompt):
        self.session = str(uuid.uuid4())
        return self.exchange("--yolo", "--session-id", self.session, "-p", prompt)

    def resume(self, prompt):
        return self.exchange("--yolo", "--resume", self.session, "-p", prompt)

    def tool(self, name, **arguments):
        return {"name": "tool_call", "input": {"name": f"mcp__lore__{name}", "arguments": arguments}}

    def shell(self, command):
        return {"name": "run_shell_command", "input": {"command": command}}

    def write(self, path, text):
        return {"name": "write_file", "input": {"file_path": str(path), "content": text}}

    def edit(self, path, old, new):
        return {"name": "edit", "input": {"file_path": str(path), "old_string": old, "new_string": new}}

    def read(self, path):
        return {"name": "read_file", "input": {"file_path": str(path)}}

    def subagent(self, task):
        arguments = {"subagent_type": "general-purpose", "description": "Look", "run_in_background": False}
        return {"name": "agent", "input": arguments | {"prompt": task}}


@pytest.fixture
def qwen(home, model, cleanup, agent_installs):
    cleanup.callback(home.dismiss_worker)
    return Qwen(home, model, agent_installs.from_npm("@qwen-code/qwen-code", "0.24.4"))


def test_a_whole_conversation(home, model, qwen):
    check_whole_conversation(qwen, home, model)


def test_a_change_arrives_once_with_the_next_prompt_and_outlasts_a_resume(home, model, qwen):
    home.add("Use pnpm")
    home.json("setup", "--yes")
    add_at_first_request(home, model, "Tag every <release>")
    qwen.session = str(uuid.uuid4())
    prompts = [{"type": "user", "message": {"role": "user", "content": text}} for text in ("one", "two", "three")]
    options = ("--input-format", "stream-json", "--output-format", "stream-json", "--session-id", qwen.session)

    qwen.call(*options, input="".join(f"{json.dumps(prompt)}\n" for prompt in prompts))

    sent = [json.dumps(request) for request in model.requests]
    assert [(text.count("Use pnpm"), text.count("Tag every")) for text in sent] == [(1, 0), (1, 1), (1, 1)]
    last = qwen.resume("go on")
    assert (last.count("Use pnpm"), last.count("Tag every")) == (1, 1)
