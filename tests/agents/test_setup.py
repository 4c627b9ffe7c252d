import json
import tomllib

import pexpect
import pytest

from lore.agents.agent_setup import TOOLS
from tests.support.homes import CLAUDE_SHELL, PROGRAMS, REPOSITORY

FOREIGN = {"hooks": [{"type": "command", "command": "echo 'not lore-hook'"}]}
SETTINGS = {
    "model": "opus",
    "env": {"ANTHROPIC_API_KEY": "sk-ant-" + "a1B2" * 10, "LORE_USER_CAP": "1234", "LORE_SYNC_HMAC_KEY": "k" * 30},
    "hooks": {"SessionStart": [FOREIGN], "Stop": [FOREIGN]},
    "permissions": {"allow": ["Bash(ls)"], "deny": []},
    "autoMemoryEnabled": True,
}
CONFIG = '# mine\nmodel = "gpt"  # the best\n\n[mcp_servers.other]\ncommand = "other"\n'


@pytest.fixture
def lived_in(home):
    claude, codex = home.path / ".claude", home.path / ".codex"
    (claude / "projects" / "-shop" / "memory").mkdir(parents=True)
    (claude / "projects" / "-shop" / "memory" / "pnpm.md").write_text("Use pnpm")
    (home.path / "dotfiles.json").write_text(json.dumps(SETTINGS, indent=4) + "\n")
    (claude / "settings.json").symlink_to(home.path / "dotfiles.json")
    codex.mkdir()
    (codex / "config.toml").write_text(CONFIG)
    (codex / "hooks.json").write_text(json.dumps({"hooks": {"SessionStart": [FOREIGN]}}))
    return home


def outside_the_store(home):
    paths = (path for path in home.path.rglob("*") if path.is_file() and home.root not in path.parents)
    return {path: (path.is_symlink(), path.stat().st_mode, path.read_bytes()) for path in paths}


def settings(home):
    return json.loads((home.path / ".claude" / "settings.json").read_text())


def test_setup_shows_its_changes_keeps_the_rest_and_teardown_restores_every_byte(lived_in):
    before = outside_the_store(lived_in)

    shown = lived_in.lore("setup", "--yes", "--diff").stdout

    assert "lore-hook --engine claude" in shown and "stop loading 1 note" in shown
    assert "a1B2" not in shown and b"a1B2" not in lived_in.bytes_on_disk()
    after = settings(lived_in)
    assert (after["hooks"]["SessionStart"][0], after["hooks"]["Stop"][0], after["env"]) == (
        FOREIGN,
        FOREIGN,
        SETTINGS["env"],
    )
    assert after["permissions"]["allow"] == ["Bash(ls)", *(f"mcp__lore__{each}" for each in TOOLS)]
    assert after["autoMemoryEnabled"] is False
    assert (lived_in.path / ".claude" / "settings.json").is_symlink()
    assert set(tomllib.loads((lived_in.path / ".codex" / "config.toml").read_text())["mcp_servers"]) == {
        "other",
        "lore",
    }

    lived_in.json("teardown", "--yes")

    assert outside_the_store(lived_in) == before


def test_setup_again_changes_nothing(lived_in):
    lived_in.json("setup", "--yes")
    once = outside_the_store(lived_in)

    assert lived_in.json("setup", "--yes")["changes"] == []
    assert outside_the_store(lived_in) == once


def test_a_dry_run_and_a_run_with_nobody_to_ask_change_nothing(lived_in):
    before = outside_the_store(lived_in)

    assert len(lived_in.json("setup", "--dry-run")["changes"]) == 10
    assert lived_in.error("setup", tty=False)["code"] == "person_required"
    assert outside_the_store(lived_in) == before and not lived_in.root.exists()


def answering(home, command, *replies):
    """Run a command at a terminal, give each question its reply, and return what was shown before each and after."""
    child = pexpect.spawn(str(PROGRAMS / "lore"), command.split(), env=home.env, encoding="utf-8", timeout=60)
    shown = []
    for reply in replies:
        child.expect(r"\[d\]iffs: |\[s\]ome changes: |\[Y/n\]: ")
        shown.append(child.before)
        child.sendline(reply)
    child.expect(pexpect.EOF)
    child.close()
    assert child.exitstatus == 0, child.before
    return [*shown, child.before]


def test_setup_and_teardown_each_ask_once_after_a_short_summary_with_the_diffs_on_request(lived_in):
    before = outside_the_store(lived_in)

    summary, diffs, closing = answering(lived_in, "setup", "d", "")

    assert "Connect Claude Code and Codex?" in summary and len(summary.splitlines()) < 30
    assert "lore-hook" not in summary and "lore-hook --engine codex" in diffs
    assert closing.splitlines()[-1].startswith("Next: restart Claude Code and Codex")
    assert lived_in.json("setup", "--dry-run")["changes"] == []
    assert "Import" in summary and "imported 1 proposal" in closing

    summary, _ = answering(lived_in, "teardown", "y")

    assert "Turn its built-in memory on again" in summary and outside_the_store(lived_in) == before


@pytest.mark.parametrize(("replies", "model"), [(["y"], ""), (["maybe", ""], ""), (["m"], "claude")])
def test_only_its_own_answer_lets_a_model_read_conversations(home, replies, model):
    program = home.path / "bin" / "claude"
    program.parent.mkdir()
    program.touch(0o755)
    home.env["PATH"] = f"{program.parent}:{PROGRAMS}"

    question, *_ = answering(home, "setup", *replies)

    assert "It gets your prompts" in question
    assert home.json("config", "get", "deriver_model")["value"] == model


def test_an_agent_or_one_change_can_be_left_out(lived_in):
    changes = ["y", "y", "y", "y", "y", "n"]

    answering(lived_in, "setup", "c", "s", *changes, "n", "n")

    assert settings(lived_in)["autoMemoryEnabled"] is True
    assert "UserPromptSubmit" in settings(lived_in)["hooks"]
    assert (lived_in.path / ".codex" / "config.toml").read_text() == CONFIG
    assert lived_in.json("setup", "--dry-run")["imports"]


def test_a_read_only_file_is_named_with_what_to_change_and_the_rest_is_done(lived_in):
    frozen = lived_in.path / "dotfiles.json"
    frozen.chmod(0o444)

    done = lived_in.lore("setup", "--yes")

    assert done.returncode == 1 and "settings.json is read-only" in done.stderr and "LORE_ROOT" not in done.stderr
    assert "lore-hook --engine claude" in done.stdout and '"autoMemoryEnabled": false' in done.stdout
    assert "a1B2" not in done.stdout and settings(lived_in) == SETTINGS
    left = lived_in.json("setup", "--dry-run")
    assert left["changes"] == [] and [skipped["agent"] for skipped in left["skipped"]] == ["Claude Code"]

    frozen.chmod(0o644)
    lived_in.json("setup", "--yes")
    frozen.chmod(0o444)
    assert lived_in.error("teardown", "--yes")["code"] == "unwritable"
    assert (lived_in.path / ".codex" / "config.toml").read_text() == CONFIG
    frozen.chmod(0o644)
    lived_in.json("teardown", "--yes")
    assert settings(lived_in) == SETTINGS


@pytest.mark.parametrize("runs_setup_there", [True, False])
def test_teardown_restores_settings_that_came_from_another_machine_without_the_record(home, runs_setup_there):
    home.json("setup", "claude", "codex", "--yes")
    for receipt in home.path.glob(".*/lore-setup.json"):
        receipt.unlink()
    if runs_setup_there:
        (home.path / ".claude.json").unlink()
        home.json("setup", "--yes")

    home.json("teardown", "--yes")

    assert settings(home) == {} and (home.path / ".codex" / "config.toml").read_text().strip() == ""


def test_teardown_says_that_the_built_in_memory_stays_off_if_the_record_is_silent_about_it(home):
    home.json("setup", "claude", "--yes")
    (home.path / ".claude" / "lore-setup.json").write_text('{"created": []}')

    assert "remove autoMemoryEnabled" in home.lore("teardown", "--yes").stdout
    assert settings(home) == {"autoMemoryEnabled": False}


def test_teardown_keeps_the_persons_own_keys_even_if_they_are_empty(home):
    texts = {
        ".claude/settings.json": '{"hooks": {"Stop": []}, "permissions": {"allow": []}, "autoMemoryEnabled": false}',
        ".claude.json": '{"mcpServers": null}',
        ".codex/config.toml": "[mcp_servers]\n# none yet\n",
        ".codex/hooks.json": '{\n  "hooks": {}\n}\n',
        ".config/opencode/opencode.jsonc": '{\n  "mcp": {\n    // "docs": {},\n  },\n}\n',
        ".gemini/settings.json": '{\n  "hooks": {},\n  "mcpServers": {}\n}\n',
        ".qwen/settings.json": '{\n  "hooks": {\n    "Stop": []\n  }\n}\n',
        ".cursor/hooks.json": '{\n  "version": 1,\n  "hooks": {}\n}\n',
        ".openclaw/openclaw.json": '{\n  "plugins": {\n    "entries": {}\n  }\n}\n',
        ".hermes/config.yaml": "memory: {}\nplugins:\n  enabled: []\n",
    }
    for name, text in texts.items():
        (home.path / name).parent.mkdir(parents=True, exist_ok=True)
        (home.path / name).write_text(text)

    home.json("setup", "--yes")
    assert [name for name in texts if "lore" not in (home.path / name).read_text()] == []
    home.json("teardown", "--yes")

    assert {name: (home.path / name).read_text() for name in texts} == texts
    assert list(home.path.rglob("lore-setup.json")) == []


def test_setup_carries_over_settings_but_no_key_and_nothing_for_an_agent(lived_in):
    lived_in.json("setup", "--yes", env=CLAUDE_SHELL)
    assert lived_in.json("config", "get", "user_cap")["value"] == 9000

    lived_in.json("setup", "--yes")

    assert lived_in.json("config", "get", "user_cap")["value"] == 1234
    assert lived_in.json("sync", "status")["kid"] is None


def test_hooks_of_an_earlier_installation_are_replaced_not_doubled(home):
    home.json("setup", "claude", "--yes")
    path = home.path / ".claude" / "settings.json"
    current = path.read_text()
    path.write_text(current.replace(str(PROGRAMS), "/gone/bin"))
    assert "hook cannot run" in home.lore("doctor").stdout

    home.json("setup", "--yes")

    assert path.read_text() == current
    assert home.json("doctor")["ok"]


@pytest.mark.parametrize("text", ["{ // a comment\n}", "[]", '{"hooks": 7}', '{"permissions": {"allow": "all"}}'])
def test_settings_that_cannot_be_read_stop_that_agents_setup_before_any_change(lived_in, text):
    (lived_in.path / "dotfiles.json").write_text(text)
    before = outside_the_store(lived_in)

    error = lived_in.error("setup", "claude", "--yes")

    assert error["code"] == "bad_file" and "settings.json" in error["message"]
    assert outside_the_store(lived_in) == before


def test_a_file_or_a_server_that_lore_did_not_install_is_never_touched(home):
    mine = home.path / ".claude" / "commands" / "lore" / "approve.md"
    mine.parent.mkdir(parents=True)
    mine.write_text("My own command")
    servers = home.path / ".claude.json"
    servers.write_text('{"mcpServers": {"lore": {"command": "other-lore"}}}')

    assert "another MCP server named lore" in home.lore("setup", "--yes").stdout
    home.json("teardown", "--yes")

    assert (mine.read_text(), servers.read_text()) == (
        "My own command",
        '{"mcpServers": {"lore": {"command": "other-lore"}}}',
    )


def test_a_custom_root_is_written_into_the_hooks_since_clients_may_not_pass_it_on(home):
    custom = {"LORE_ROOT": str(home.path / "my store; $x")}
    home.json("setup", "claude", "--yes", env=custom)
    home.add("Use pnpm", env=custom)
    command = settings(home)["hooks"]["SessionStart"][0]["hooks"][0]["command"]

    done = home.run("sh", "-c", command, input=json.dumps({"hook_event_name": "SessionStart"}))

    assert "Use pnpm" in done.stdout


@pytest.mark.parametrize("replies", [["n"], ["c", "s", "n", "n"]])
def test_no_or_declining_the_hooks_leaves_that_agent_alone(lived_in, replies):
    before = outside_the_store(lived_in)

    assert "Nothing was changed." in "".join(answering(lived_in, "setup codex", *replies))
    assert outside_the_store(lived_in) == before


@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers.a]\ncommand = "a"\n\n# about analytics\n[analytics]\nenabled = false\n',
        '#:schema x\nmcp_servers.a.command = "a"\nanalytics.enabled = false\n',
        'notes = """\r\n[not.a.table]\r\n"""\r\n',
        '[mcp_servers.lore]\ncommand = "lore"\nargs = ["mcp"]\nenabled = false\n',
    ],
    ids=["comment", "dotted", "crlf", "own-entry"],
)
def test_codex_settings_keep_their_layout_and_what_was_added_since(home, text):
    path = home.path / ".codex" / "config.toml"
    path.parent.mkdir()
    path.write_bytes(text.encode())
    later = "\n# my work profile\n[tui]\nanimations = false\n".replace("\n", "\r\n" if "\r" in text else "\n")

    home.json("setup", "codex", "--yes")
    assert "lore" in tomllib.loads(path.read_text())["mcp_servers"]
    assert text.partition("\n")[2].encode() in path.read_bytes()
    path.write_bytes(path.read_bytes() + later.encode())
    home.json("teardown", "--yes")

    assert path.read_bytes() == (text + later).encode()


def test_updating_our_server_keeps_the_comments_in_its_table(home):
    home.json("setup", "codex", "--yes")
    path = home.path / ".codex" / "config.toml"
    mine = path.read_text() + "# slow disk\nstartup_timeout_sec = 60  # do not lower\n\n[tui]\n"
    path.write_text(mine.replace(str(PROGRAMS), "/gone/bin"))

    home.json("setup", "codex", "--yes")

    assert path.read_text() == mine


def test_an_inline_table_of_servers_is_edited_in_place(home):
    path = home.path / ".codex" / "config.toml"
    path.parent.mkdir()
    path.write_text('mcp_servers = { a = { command = "a" } }\n')

    home.json("setup", "codex", "--yes")

    assert set(tomllib.loads(path.read_text())["mcp_servers"]) == {"a", "lore"}


def test_teardown_restores_through_a_later_symlink_and_without_the_root_that_setup_had(home):
    home.json("setup", "claude", "--yes", env={"LORE_ROOT": str(home.path / "store")})
    path = home.path / ".claude" / "settings.json"
    path.symlink_to(path.rename(home.path / "dotfiles.json"))

    home.json("teardown", "--yes")

    assert path.is_symlink() and settings(home) == {}


def test_a_second_claude_profile_does_not_take_codex_away_from_its_store(lived_in):
    lived_in.json("setup", "--yes")
    hooks = (lived_in.path / ".codex" / "hooks.json").read_text()

    done = lived_in.lore("setup", "--yes", env={"CLAUDE_CONFIG_DIR": str(lived_in.path / "work")})

    assert "`lore setup codex` switches it" in done.stdout
    assert (lived_in.path / ".codex" / "hooks.json").read_text() == hooks


def test_a_wrapped_call_of_the_hook_is_not_doubled(lived_in):
    wrapped = {"hooks": [{"type": "command", "command": "timeout 5 lore-hook --engine claude"}]}
    (lived_in.path / "dotfiles.json").write_text(json.dumps({"hooks": {"UserPromptSubmit": [wrapped]}}))

    lived_in.json("setup", "--yes")

    assert len(settings(lived_in)["hooks"]["UserPromptSubmit"]) == 1


@pytest.mark.parametrize(("name", "value"), [("LORE_ROOT", "/elsewhere"), ("LORE_SKIP", "1")])
def test_doctor_sees_the_variables_that_only_claude_sets(lived_in, name, value):
    (lived_in.path / "dotfiles.json").write_text(json.dumps({"env": {name: value}}))
    lived_in.json("setup", "--yes")

    done = lived_in.lore("doctor")

    assert done.returncode == 1 and name in done.stdout


def test_an_agent_is_found_by_its_folder_alone(home):
    for name in (".claude", ".codex"):
        (home.path / name).mkdir()
        (home.path / name).chmod(0o755)
    home.add("Use pnpm")

    changes = home.json("setup", "--yes", env={"PATH": str(PROGRAMS)})["changes"]

    assert {change["agent"] for change in changes} == {"Claude Code", "Codex"}


def test_with_no_agent_setup_says_so(home):
    home.add("The store's own folder is no sign of Claude")

    assert home.error("setup", "--yes", env={"PATH": str(PROGRAMS)})["code"] == "no_agent"


def test_doctor_only_warns_of_an_agent_that_was_left_out_while_another_is_connected(lived_in):
    assert lived_in.lore("doctor").returncode == 1
    lived_in.json("setup", "claude", "--yes")

    assert [each["status"] for each in lived_in.json("doctor")["checks"] if each["name"] == "codex"] == ["warning"]


def test_doctor_fails_when_memory_does_not_arrive(lived_in):
    assert "has no lore hooks" in lived_in.lore("doctor").stdout
    lived_in.json("setup", "--yes")
    lived_in.add("Use pnpm")
    assert "Memory reaches Claude Code: 1 fact" in lived_in.lore("doctor").stdout

    lived_in.json("config", "set", "disable_inject", "1")
    done = lived_in.lore("doctor")
    assert done.returncode == 1 and "disable_inject is set" in done.stdout
    (lived_in.path / "dotfiles.json").write_text(json.dumps(settings(lived_in) | {"disableAllHooks": True}))
    assert "disableAllHooks" in lived_in.lore("doctor").stdout


@pytest.mark.parametrize("plugin", ["plugin", "codex"])
def test_a_plugin_without_the_program_says_once_how_to_get_it(home, plugin):
    hooks = json.loads((REPOSITORY / plugin / "hooks" / "hooks.json").read_text())["hooks"]
    env = {"PATH": "/usr/bin:/bin", "CLAUDE_PLUGIN_ROOT": str(REPOSITORY / plugin)}

    runs = [
        home.run("sh", "-c", handler["command"], env=env, input=json.dumps({"hook_event_name": event}))
        for event, groups in hooks.items()
        for handler in groups[0]["hooks"]
    ]

    assert {done.returncode for done in runs} == {0}
    (said,) = [json.loads(done.stdout) for done in runs if done.stdout]
    assert "./task install" in said["systemMessage"]


@pytest.mark.parametrize(
    "path",
    [
        "hooks/run.sh",
        *(f"skills/lore-{name}/SKILL.md" for name in ("recall-and-propose-facts", "search-past-conversations")),
    ],
)
def test_both_plugins_carry_the_same_launcher_and_skills(path):
    assert (REPOSITORY / "plugin" / path).read_text() == (REPOSITORY / "codex" / path).read_text()
