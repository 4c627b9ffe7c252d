"""The real Claude Code, Codex, Gemini CLI and OpenCode, in a scratch home, against the mock model."""

import json
import os
import shutil
import subprocess
import uuid

import pytest
import tomlkit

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


def drop_server(path, key):
    """Take lore's MCP server out of a settings file whose first line is a comment."""
    settings = json.loads(path.read_text().partition("\n")[2])
    del settings[key]["lore"]
    path.write_text(json.dumps(settings))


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

    def connect_without_tools(self):
        """`lore setup`, less the MCP server."""
        self.home.json("setup", "--yes")
        self.drop_tools()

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

    def drop_tools(self):
        settings = json.loads((path := self.home.path / ".claude.json").read_text())
        del settings["mcpServers"]["lore"]
        path.write_text(json.dumps(settings))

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

    def write(self, path, text):
        return {"name": "Write", "input": {"file_path": str(path), "content": text}}

    def edit(self, path, old, new):
        return {"name": "Edit", "input": {"file_path": str(path), "old_string": old, "new_string": new}}

    def read(self, path):
        return {"name": "Read", "input": {"file_path": str(path)}}

    def search(self, folder):
        return {"name": "Grep", "input": {"pattern": "a", "path": str(folder)}}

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

    def drop_tools(self):
        settings = tomlkit.parse((path := self.home.path / ".codex/config.toml").read_text())
        settings["mcp_servers"]["lore"]["enabled"] = False
        path.write_text(tomlkit.dumps(settings))

    def ask(self, prompt, *options):
        sent = self.exchange("exec", "--json", *options, prompt)
        self.session = json.loads(self.done.stdout.partition("\n")[0])["thread_id"]
        return sent

    def ask_as_extension(self, prompt):
        """Run one turn through the server that the IDE extension drives, and return all that the server said."""
        self.home.approve_env()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        messages = []
        with subprocess.Popen(["codex", "app-server"], env=self.home.env, cwd=self.home.cwd, **pipes) as server:

            def call(method, params, until=None):
                print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
                for message in map(json.loads, server.stdout):
                    messages.append(message)
                    assert "error" not in message, message
                    if message.get("method" if until else "id") == (until or method):
                        return message
                raise AssertionError(messages)

            call("initialize", {"clientInfo": {"name": "codex_vscode", "version": "1"}})
            thread = call("thread/start", {"cwd": str(self.home.cwd)})["result"]["thread"]["id"]
            call("turn/start", {"threadId": thread, "input": [{"type": "text", "text": prompt}]}, "turn/completed")
        return messages

    def resume(self, prompt, *options):
        return self.exchange("exec", *options, "resume", self.session, prompt)

    def fork(self, prompt):
        return self.exchange("exec", "fork", self.session, prompt)

    def compact(self, prompt):
        return self.resume(prompt, "-c", "model_auto_compact_token_limit=5")

    def tool(self, name, server="lore", **arguments):
        return {"name": "exec", "input": f"text(await tools.mcp__lore__{name}({json.dumps(arguments)}))"}

    def shell(self, command, folder=None):
        arguments = {"cmd": command} | ({"workdir": str(folder)} if folder else {})
        return {"name": "exec", "input": f"text(await tools.exec_command({json.dumps(arguments)}))"}

    def patch(self, *lines):
        patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
        return {"name": "exec", "input": f"text(await tools.apply_patch({json.dumps(patch)}))"}

    def write(self, path, text):
        return self.patch(f"*** Add File: {path}", f"+{text}")

    def edit(self, path, old, new):
        return self.patch(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}")

    def read(self, path):
        return self.shell(f"cat {path}")

    def search(self, folder):
        return self.shell("grep -r a", folder)

    def subagent(self, task):
        spawn = json.dumps({"task_name": "look", "message": task})
        calls = (("spawn_agent", spawn), ("wait_agent", json.dumps({"timeout_ms": 100_000})))
        return [{"name": name, "namespace": "collaboration", "arguments": arguments} for name, arguments in calls]

    def install_plugin(self):
        self.call("plugin", "marketplace", "add", REPOSITORY)
        self.call("plugin", "add", "lore@lore")


class Gemini(Client):
    name = "gemini"

    def configure(self):
        self.home.env |= {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "HTTP_PROXY": self.model.url,
        }
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-flash"},
            "tools": {"useRipgrep": False},
        }
        self.settings = self.home.path / ".gemini/settings.json"
        self.settings.write_text(f"// Mine.\n{json.dumps(settings, indent=2)}\n")
        self.settings.with_name("trustedFolders.json").write_text(json.dumps({str(self.home.cwd): "TRUST_FOLDER"}))

    def drop_tools(self):
        drop_server(self.settings, "mcpServers")

    def ask(self, prompt, *options):
        allowed = "run_shell_command,write_file,replace"
        sent = self.exchange("--output-format", "json", "--allowed-tools", allowed, *options, "--prompt", prompt)
        self.session = json.loads(self.done.stdout)["session_id"]
        return sent

    def resume(self, prompt):
        return self.ask(prompt, "--resume", self.session)

    def tool(self, name, **arguments):
        return {"name": f"mcp_lore_{name}", "input": arguments}

    def shell(self, command, folder=None):
        arguments = {"command": command} | ({"dir_path": str(folder)} if folder else {})
        return {"name": "run_shell_command", "input": arguments}

    def edit(self, path, old, new):
        arguments = {"file_path": str(path), "old_string": old, "new_string": new, "instruction": "Change it"}
        return {"name": "replace", "input": arguments}

    def write(self, path, text):
        return {"name": "write_file", "input": {"file_path": str(path), "content": text}}

    def read(self, path):
        return {"name": "read_file", "input": {"file_path": str(path)}}

    def search(self, folder):
        return {"name": "grep_search", "input": {"pattern": "a", "dir_path": str(folder)}}

    def subagent(self, task):
        return [{"name": "invoke_agent", "input": {"agent_name": "generalist", "prompt": task}}]


class OpenCode(Client):
    name = "opencode"

    def configure(self):
        (self.home.path / ".opencode").rmdir()
        quiet = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        self.home.env |= {f"OPENCODE_DISABLE_{each}": "1" for each in quiet}
        # It installs its own package for plugins at each start, until that has worked. lore's plugin needs none.
        self.home.env |= {"HTTP_PROXY": self.model.url, "npm_config_offline": "true"}
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy"},
            "models": {"small": {}},
        }
        settings = {
            "$schema": "https://opencode.ai/config.json",
            "model": "mock/small",
            "enabled_providers": ["mock"],
            "provider": {"mock": provider},
            "share": "disabled",
            "snapshot": False,
        }
        self.settings = self.home.path / ".config/opencode/opencode.jsonc"
        self.settings.parent.mkdir(parents=True)
        self.settings.write_text(f"// Mine.\n{json.dumps(settings, indent=2)}\n")

    def drop_tools(self):
        drop_server(self.settings, "mcp")

    def ask(self, prompt, *options):
        sent = self.exchange("run", "--format", "json", "--title", "Test", *options, *prompt.split())
        self.session = json.loads(self.done.stdout.partition("\n")[0])["sessionID"]
        return sent

    def tool(self, name, **arguments):
        return {"name": f"lore_{name}", "input": arguments}

    def shell(self, command, folder=None):
        arguments = {"command": command, "description": "Run"} | ({"workdir": str(folder)} if folder else {})
        return {"name": "bash", "input": arguments}

    def edit(self, path, old, new):
        return {"name": "edit", "input": {"filePath": str(path), "oldString": old, "newString": new}}

    def write(self, path, text):
        return {"name": "write", "input": {"filePath": str(path), "content": text}}

    def read(self, path):
        return {"name": "read", "input": {"filePath": str(path)}}

    def search(self, folder):
        return {"name": "read", "input": {"filePath": str(folder)}}  # its grep would download ripgrep

    def subagent(self, task):
        return [{"name": "task", "input": {"description": "Look", "prompt": task, "subagent_type": "general"}}]
