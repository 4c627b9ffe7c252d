"""The real Claude Code and Codex, in a scratch home, against the mock model."""

import json
import os
import shutil
import uuid

import pytest

from tests.support.homes import REPOSITORY

MISSING = "missing program"


def program(name):
    path = os.pathsep.join([str(REPOSITORY / ".tools/clients/node_modules/.bin"), os.environ.get("PATH", "")])
    if found := shutil.which(name, path=path):
        return found
    return pytest.skip(f"{MISSING}: {name} (.ci/run installs it)")


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)


class Client:
    def __init__(self, home, model):
        self.home, self.model = home, model
        self.session = None
        links = home.path / "bin"
        links.mkdir(exist_ok=True)
        for name in (self.name, "node"):
            if not (links / name).exists():
                (links / name).symlink_to(program(name))
        (home.path / "tmp").mkdir(exist_ok=True)
        (home.path / f".{self.name}").mkdir(exist_ok=True)
        home.env |= {
            "PATH": f"{links}{os.pathsep}{home.env['PATH']}",
            "TMPDIR": str(home.path / "tmp"),
            "SHELL": "/bin/bash",
            # The mock refuses to be a proxy, so no update check or telemetry leaves this machine.
            "HTTPS_PROXY": model.url,
            "NO_PROXY": "127.0.0.1",
        }
        self.configure()

    def call(self, *args, **options):
        done = self.home.run(self.name, *args, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def exchange(self, *args):
        """Everything in the last request that the client sent to the model; empty if it sent none."""
        self.model.requests.clear()
        self.done = self.call(*args)
        return "\n".join(strings(self.model.requests[-1:]))


class Claude(Client):
    name = "claude"

    def configure(self):
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
        self.home.env |= dict.fromkeys(quiet, "1") | {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "dummy",
        }
        self.home.env["CLAUDE_CODE_TMPDIR"] = self.home.env["TMPDIR"]
        first_run = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
            "projects": {str(self.home.cwd): {"hasTrustDialogAccepted": True}},
        }
        (self.home.path / ".claude.json").write_text(json.dumps(first_run))

    def ask(self, prompt, *options):
        self.session = str(uuid.uuid4())
        return self.exchange("-p", prompt, "--session-id", self.session, "--permission-mode", "manual", *options)

    def resume(self, prompt):
        return self.exchange("-p", prompt, "--resume", self.session)

    def fork(self, prompt):
        return self.exchange("-p", prompt, "--resume", self.session, "--fork-session")

    def compact(self, prompt):
        self.resume("/compact")
        return self.resume(prompt)

    def tool(self, name, server="lore", **arguments):
        return {"name": f"mcp__{server}__{name}", "input": arguments}

    def shell(self, command):
        return {"name": "Bash", "input": {"command": command}}

    def subagent(self, task):
        return [{"name": "Agent", "input": {"description": "Look", "prompt": task, "subagent_type": "general-purpose"}}]

    def install_plugin(self):
        self.call("plugin", "marketplace", "add", REPOSITORY)
        self.call("plugin", "install", "lore@lore")


class Codex(Client):
    name = "codex"

    def configure(self):
        self.home.env["MOCK_API_KEY"] = "dummy"
        (self.home.path / ".codex" / "config.toml").write_text(
            f"""model_provider = "mock"
check_for_update_on_startup = false

[model_providers.mock]
name = "mock"
base_url = "{self.model.url}/v1"
wire_api = "responses"
env_key = "MOCK_API_KEY"
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

# Scratch homes lie in the temporary folder, which the default sandbox could write. A real home does not.
[sandbox_workspace_write]
exclude_slash_tmp = true

[projects."{self.home.cwd}"]
trust_level = "trusted"
"""
        )

    def ask(self, prompt, *options):
        sent = self.exchange("exec", "--json", *options, prompt)
        self.session = json.loads(self.done.stdout.partition("\n")[0])["thread_id"]
        return sent

    def resume(self, prompt, *options):
        return self.exchange("exec", *options, "resume", self.session, prompt)

    def fork(self, prompt):
        return self.exchange("exec", "fork", self.session, prompt)

    def compact(self, prompt):
        return self.resume(prompt, "-c", "model_auto_compact_token_limit=5")

    def tool(self, name, server="lore", **arguments):
        return {"name": "exec", "input": f"text(await tools.mcp__lore__{name}({json.dumps(arguments)}))"}

    def shell(self, command):
        return {"name": "exec", "input": f"text(await tools.exec_command({json.dumps({'cmd': command})}))"}

    def subagent(self, task):
        spawn = json.dumps({"task_name": "look", "message": task})
        calls = (("spawn_agent", spawn), ("wait_agent", json.dumps({"timeout_ms": 10_000})))
        return [{"name": name, "namespace": "collaboration", "arguments": arguments} for name, arguments in calls]

    def install_plugin(self):
        self.call("plugin", "marketplace", "add", REPOSITORY)
        self.call("plugin", "add", "lore@lore")
