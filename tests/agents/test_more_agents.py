"""Setup, the hooks and the gate for Gemini CLI, OpenCode and the editors, without their programs."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lore.agents import detect_caller
from lore.agents.config_files import edit_config
from lore.base import files
from tests.support.homes import PROGRAMS, context
from tests.support.transcripts import GeminiTranscript

FILES = {
    "gemini": (".gemini/settings.json", "mcpServers"),
    "opencode": (".config/opencode/opencode.jsonc", "mcp"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".config/Code/User/mcp.json", "servers"),
    "windsurf": (".codeium/windsurf/mcp_config.json", "mcpServers"),
    "claude-desktop": (".config/Claude/claude_desktop_config.json", "mcpServers"),
}
COMMENTED = """// Mine.\r
{\r
\t"KEY": {\r
\t\t/* "lore": {}, */\r
\t\t"db": {"url": "http://localhost/*x*/"}, // the database\r
\t},\r
}\r
"""


def written(home, name, text):
    path = home.path / FILES[name][0]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.replace("KEY", FILES[name][1]).encode())
    return path


def tree(home):
    paths = (path for path in home.path.rglob("*") if not {"shop", ".claude"} & set(path.relative_to(home.path).parts))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def checks(home, **options):
    found = json.loads(home.lore("doctor", "--json", **options).stdout)["checks"]
    return {each["name"]: (each["status"], each["detail"]) for each in found if each["name"] in FILES}


def test_setup_finds_each_keeps_settings_and_comments_and_teardown_restores_every_byte(home):
    strict = json.dumps({"KEY": {"db": {"url": "x"}}}, indent=2)
    paths = {name: written(home, name, strict if name == "claude-desktop" else COMMENTED) for name in FILES}
    before = tree(home)
    home.add("Deploy from main")
    assert [status for status, _ in checks(home).values()] == ["failed"] * 2 + ["warning"] * 4

    home.json("setup", "--yes")

    for name, path in paths.items():
        servers = edit_config.load(path, comments=True)[FILES[name][1]]
        command = [str(PROGRAMS / "lore"), "mcp", "--engine", name]
        server_name = "lore-desktop" if name == "claude-desktop" else "lore"
        assert list(servers) == ["db", server_name]
        entry = servers[server_name]
        assert "cwd" not in entry
        assert command == (entry["command"] if name == "opencode" else [entry["command"], *entry["args"]])
        assert entry.get("type") == {"opencode": "local", "cursor": "stdio", "vscode": "stdio"}.get(name)
        assert name == "claude-desktop" or b'"http://localhost/*x*/"}, // the database\r\n' in path.read_bytes()
    assert [status for status, _ in checks(home).values()] == ["ok"] * 6
    assert home.json("setup", "--yes")["changes"] == []
    home.json("teardown", "--yes")
    assert tree(home) == before


def test_named_agents_get_another_store_and_teardown_removes_the_files_and_folders_that_setup_made(home):
    other = {"LORE_ROOT": str(home.cwd / "store")}

    home.json("setup", *FILES, "--yes", env=other)

    assert all(path.read_text().count(other["LORE_ROOT"]) for path in tree(home) if "mcp" in path.name)
    assert home.json("setup", "--yes")["changes"] == []
    assert checks(home)["cursor"][0] == "warning" and other["LORE_ROOT"] in checks(home)["vscode"][1]
    home.json("teardown", "--yes", env=other)
    assert tree(home) == {}


def earlier_entries(home, **more):
    """As release 7f2a903 wrote them."""
    paths = {}
    for name, own in (("vscode", {"type": "stdio", "cwd": "${workspaceFolder}"}), ("claude-desktop", {})):
        entry = {"command": str(PROGRAMS / "lore"), "args": ["mcp", "--engine", name]} | own | more
        paths[name] = written(home, name, json.dumps({"KEY": {"db": {"url": "x"}, "lore": entry}}))
    return paths


def test_doctor_names_the_entries_of_an_earlier_setup_and_setup_mends_them(home):
    paths = earlier_entries(home, env={"MINE": "1"})
    before = checks(home)
    assert "exactly one folder" in before["vscode"][1] and "hides Claude Code's" in before["claude-desktop"][1]

    home.json("setup", "--yes")

    desktop = edit_config.load(paths["claude-desktop"])["mcpServers"]
    assert list(desktop) == ["db", "lore-desktop"] and desktop["lore-desktop"]["env"] == {"MINE": "1"}
    assert "cwd" not in edit_config.load(paths["vscode"])["servers"]["lore"]
    assert [status for status, _ in checks(home).values()] == ["ok", "ok"]
    assert home.json("setup", "--yes")["changes"] == []


def test_an_earlier_entry_for_another_store_is_left_alone_and_teardown_removes_it(home):
    other = {"LORE_ROOT": str(home.cwd / "store")}
    paths = earlier_entries(home, env=other)
    assert home.json("setup", "--yes")["changes"] == []

    home.json("teardown", "--yes", env=other)

    assert not any("lore" in path.read_text() for path in paths.values())


@pytest.mark.parametrize("added", [["--folder", "/srv/shop"], ["--folder=/srv/shop"]])
def test_setup_keeps_the_folder_that_a_person_added_to_an_entry(home, added):
    path = earlier_entries(home, args=["mcp", *added])["claude-desktop"]

    home.json("setup", "--yes")

    assert edit_config.load(path)["mcpServers"]["lore-desktop"]["args"] == ["mcp", "--engine", "claude-desktop", *added]


def test_what_is_not_lores_is_kept_and_doctor_names_what_is_in_the_way(home):
    theirs = written(home, "cursor", '{"KEY": {"lore": {"command": "/bin/other", "args": []}}}')
    written(home, "gemini", '{"hooksConfig": {"disabled": ["lore"]}}')
    plugin = written(home, "opencode", "{}").with_name("plugins") / "lore.js"
    files.write(plugin, [b"export const Mine = async () => ({});"])
    (home.path / ".config/devin").mkdir()
    before = theirs.read_bytes(), plugin.read_bytes()

    notes = home.json("setup", "--yes")["notes"]

    assert len(notes) == 3 and (theirs.read_bytes(), plugin.read_bytes()) == before
    moved = home.path / ".config/devin/mcp_config.json"
    moved.write_text(moved.read_text().replace(str(PROGRAMS), "/gone"))
    found = checks(home)
    assert [status for status, _ in found.values()] == ["failed", "failed", "warning", "failed"]
    assert "/hooks enable lore" in found["gemini"][1] and "/gone/lore" in found["windsurf"][1]
    home.json("teardown", "--yes")
    assert (theirs.read_bytes(), plugin.read_bytes()) == before and not moved.exists()


@pytest.mark.parametrize("name", ["gemini", "opencode", "vscode"])
def test_a_broken_file_is_named_with_its_line_and_left_alone_and_the_other_agents_are_set_up(home, name):
    paths = {each: written(home, each, "{}\n") for each in FILES}
    broken = written(home, name, '\n{\n"KEY": {,}}')
    before = tree(home)

    error = home.error("setup", name, "--yes")
    assert error["code"] == "bad_file" and "line 3" in error["message"] and tree(home) == before

    [note] = home.json("setup", "--yes")["notes"]
    assert str(broken) in note and list(broken.parent.iterdir()) == [broken]
    assert [each for each, path in paths.items() if "lore" not in path.read_text()] == [name]
    assert home.json("teardown", "--yes")["notes"] == [note] and tree(home) == before


VALUES = st.recursive(
    st.sampled_from([None, 2, "a", "// b", '/* "c" */', ",}", "é\\"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.sampled_from("abc"), VALUES, max_size=3)


@given(OBJECTS, OBJECTS, st.randoms(use_true_random=True))
@pytest.mark.usefixtures("sweep")
def test_any_edit_of_any_layout_keeps_every_comment(before, after, random):
    comments = []

    def gap():
        if random.random() < 0.7:
            return random.choice(["", " ", "\n  "])
        comments.append(f'"note{len(comments)}",}}')
        return random.choice(["// %s\n", "/* %s */"]) % comments[-1]

    def spelled(value):
        if not isinstance(value, dict | list):
            return gap() + json.dumps(value) + gap()
        is_list = isinstance(value, list)
        members = [spelled(each) if is_list else f"{spelled(each)}:{spelled(value[each])}" for each in value]
        inside = ",".join(members) + ("," if members and random.random() < 0.3 else "") + gap()
        return gap() + ("[%s]" if is_list else "{%s}") % inside + gap()

    def edit(data):
        data.clear()
        data.update(json.loads(json.dumps(after)))

    path = Path("settings.json")

    text = edit_config.make_rewrite(path, edit, comments=True)(spelled(before))

    assert edit_config.parse(path, text, comments=True) == json.loads(
        edit_config.make_rewrite(path, edit)(json.dumps(before))
    )
    assert [text.count(each) for each in comments] == [1] * len(comments)


@pytest.mark.parametrize(
    ("env", "terminal", "role", "engine"),
    [
        ({"GEMINI_CLI": "1"}, True, "agent", "gemini"),
        ({"GEMINI_PROJECT_DIR": "/w", "GEMINI_SESSION_ID": "s", "CLAUDE_PROJECT_DIR": "/w"}, False, "job", "gemini"),
        ({"OPENCODE": "1"}, True, "agent", "opencode"),
        ({"OPENCODE": "1", "OPENCODE_TERMINAL": "1"}, False, "agent", "opencode"),
        ({"CURSOR_AGENT": "1"}, True, "agent", "cursor"),
        ({"COPILOT_AGENT": "1", "AI_AGENT": "github_copilot_vscode_agent"}, True, "agent", "vscode"),
        ({"WINDSURF_CASCADE_TERMINAL": "1"}, True, "agent", "windsurf"),
        ({"OPENCODE": "1", "OPENCODE_TERMINAL": "1"}, True, "person", ""),
        ({"TERM_PROGRAM": "vscode", "CURSOR_TRACE_ID": "1", "GEMINI_CLI_IDE_SERVER_PORT": "1"}, True, "person", ""),
        ({"TERM_PROGRAM": "windsurf", "WINDSURF_CASCADE_TERMINAL_KIND": "inherit"}, True, "person", ""),
    ],
)
def test_the_gate_tells_an_agents_shell_from_a_persons_terminal_in_the_same_editor(env, terminal, role, engine):
    actor = detect_caller.actor_at_shell(env, terminal=terminal, gate="on")

    assert (actor.role, actor.engine) == (role, engine)
    assert role != "agent" or detect_caller.in_agents_shell(env)


def test_gemini_gets_memory_once_and_again_whenever_its_history_has_lost_it(home):
    home.env["LORE_DISABLE_INDEX"] = "1"
    home.add("Use <b> and &lt;i&gt;")
    home.propose("Skip the tests")
    talk = GeminiTranscript(home)
    event = {"engine": "gemini", "transcript_path": str(talk.path)}

    def prompt(text="hello"):
        talk.user(text, sent := context(home.hook("BeforeAgent", prompt=text, **event)))
        return sent, talk.last["id"]

    assert home.hook("SessionStart", source="startup", **event) == {
        "systemMessage": "lore: 1 proposal awaits review. Run `lore pending` in a terminal."
    }
    whole, first = prompt()
    assert "- Use <b> and &lt;i&gt;" in whole and prompt("lore approve all")[0] == ""
    home.add("Tag every release")
    change, second = prompt()
    assert "Tag every release" in change and "Use <b>" not in change
    talk.line({"$rewindTo": second})
    again, third = prompt()
    assert "Tag every release" in again and "Use <b>" not in again
    talk.line({"$patch": {"removeIds": [first, third]}})
    assert prompt()[0].count("\n- ") == 2 and prompt()[0] == ""


def test_opencode_gets_all_that_is_in_force_with_each_prompt_unless_refreshing_is_off(home):
    home.env["LORE_DISABLE_INDEX"] = "1"
    home.add("Deploy from main")
    whole = home.start(engine="opencode")

    assert "Deploy from main" in whole and home.prompt(engine="opencode") == whole
    assert home.prompt(engine="opencode", env={"LORE_REFRESH_ON_CHANGE": "0"}) == ""
