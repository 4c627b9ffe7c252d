"""What setup writes on Windows, as far as another system can check it."""

import pytest

from lore.agents import hook_commands, hook_tables, registry

ROOT = "/srv/O'Neil\u2019s $store; (1)"


def install_hooks_as_on_windows(home, name):
    setup = registry.get(name).setup(home.env | {"LORE_ROOT": ROOT})
    setup.is_windows = True
    for path, rewrite in next(setup.setup()).rewrites.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(rewrite(None))
    return setup


@pytest.mark.parametrize("name", ["codex", "gemini", "cursor", "vscode"])
def test_hooks_are_quoted_for_powershell_and_found_again(home, name):
    setup = install_hooks_as_on_windows(home, name)

    [command] = setup.installed_commands(setup.agent.hooks.own_event_name("PreToolUse"))

    assert command.startswith("& '/")
    assert command.endswith(f"lore-hook' --root '/srv/O''Neil\u2019\u2019s $store; (1)' --engine {name}; exit 0")
    assert setup.installed_root() == ROOT and setup.has_tool_hooks()
    assert hook_commands.in_shell(command)[-2:] == ["-Command", command]


def test_claude_code_keeps_the_quoting_of_git_bash(home):
    setup = install_hooks_as_on_windows(home, "claude")

    assert hook_commands.in_shell(setup.installed_commands("Stop")[0])[0] == "sh" and setup.installed_root() == ROOT
    assert not any("small-memory" in command for command in setup.installed_commands("SessionStart"))


def test_a_hook_is_known_by_the_name_that_windows_gives_its_program():
    assert hook_tables.is_lore_handler({"command": "& 'C:/Program Files/lore/lore-hook.EXE' --engine codex"})


def test_the_settings_of_a_packaged_claude_desktop_count_unless_only_the_usual_file_exists(home):
    env = home.env | {"LOCALAPPDATA": str(home.path / "Local")}
    packaged = home.path / "Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json"
    desktop = registry.get("claude-desktop")
    usual = desktop.setup(env).mcp_file

    packaged.parent.mkdir(parents=True)
    assert desktop.setup(env).is_present() and desktop.setup(env).mcp_file == packaged
    usual.parent.mkdir(parents=True)
    usual.write_text("{}")
    assert desktop.setup(env).mcp_file == usual
    packaged.write_text("{}")
    assert desktop.setup(env).mcp_file == packaged
