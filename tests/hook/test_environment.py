"""A project's variables do not decide for the store."""

import json
import os
import shlex
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest

from lore.admin import guarded_environment
from lore.base import settings, wake_worker
from lore.base.settings import VariableEffect
from lore.errors import InvalidValue
from tests.support import surfaces
from tests.support.homes import CLAUDE_SHELL, REPOSITORY
from tests.support.machines import KEY
from tests.support.servers import wait_for
from tests.support.transcripts import ClaudeTranscript

# Every setting that is not here takes nothing from a guarded environment.
GUARDS = {
    VariableEffect.NOTHING_ANYWHERE: "index_retention_days",
    VariableEffect.RAISE: """disable_inject disable_sync disable_index disable_review disable_precompact disable_beliefs
        disable_skills""",
    VariableEffect.LOWER: """user_cap memory_cap agent_cap machine_cap filemap_cap path_cap model_calls_per_day
        graph_context graph_context_cap graph_context_hops ask_expansion""",
    VariableEffect.ADD: "sync_exclude_projects index_exclude review_exclude",
    VariableEffect.NARROW: "sync_classes sync_projects",
    VariableEffect.ANYTHING: "refresh_on_change machine_id engine",
}


@pytest.fixture(autouse=True)
def nothing_approved(home):
    home.approves_env = False


def guarded(home, **variables):
    return guarded_environment.guarded(home.root, home.env | variables, home.cwd)


def run_worker(home, env):
    (home.root / wake_worker.REQUEST_FILE).parent.mkdir(parents=True, exist_ok=True)
    (home.root / wake_worker.REQUEST_FILE).write_text('"now"')
    assert home.run(sys.executable, "-P", "-m", "lore.worker", env=env).returncode == 0


def test_each_setting_has_the_guard_that_is_listed_here_and_in_the_manual():
    listed = {name: guard for guard, names in GUARDS.items() for name in names.split()}
    manual = (REPOSITORY / "docs/settings.md").read_text().partition("## Variables")[2].partition("\n## ")[0]

    for name, setting in settings.SETTINGS.items():
        assert setting.variable_effect is listed.get(name, VariableEffect.NOTHING), name
    assert all(f"`{name}`" in manual for name in listed)


@pytest.mark.parametrize(
    ("name", "saved", "given", "holds"),
    [
        ("user_cap", 500, "900", 500),
        ("user_cap", 500, "", 500),
        ("user_cap", 500, "100", 100),
        ("user_cap", 500, "lots", 500),
        ("disable_sync", True, "0", True),
        ("disable_sync", False, "1", True),
        ("graph_context", False, "1", False),
        ("index_exclude", ["/a"], "", ["/a"]),
        ("review_exclude", ["/a,b"], "/c", ["/a,b", "/c"]),
        ("sync_classes", "memory,pending", "memory,sessions", "memory"),
        ("sync_classes", "memory", "sessions", "memory"),
        ("sync_projects", ["a"], "", ["a"]),
        ("sync_projects", ["a"], "b", ["a"]),
        ("sync_projects", [], "b", ["b"]),
        ("review_agents", ["claude"], "claude,codex", ["claude"]),
        ("sync_ssh", "ssh", "./run", "ssh"),
        ("deriver_model", "none", "openai:small", "none"),
        ("embedding_model", "local", "none", "local"),
        ("openai_url", "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1", "http://127.0.0.1:1/v1"),
        ("skills_dir", [], "/skills", []),
        ("projects_dir", "", "/planted", ""),
        ("engine", "", "planner", "planner"),
    ],
)
def test_a_variable_only_tightens(home, name, saved, given, holds):
    settings.Settings(home.root, {}).save({name: saved})

    env = guarded(home, **{settings.variable_name(name): given})

    assert settings.Settings(home.root, env)[name] == holds
    assert guarded_environment.guarded(home.root, env, home.cwd) == env


def test_no_key_and_no_variable_of_another_program_is_taken_unless_it_was_approved(home):
    names = [
        *map(settings.variable_name, settings.SECRETS),
        "GIT_SSH_COMMAND",
        "GIT_CONFIG_COUNT",
        "NODE_OPTIONS",
        "BASH_ENV",
    ]
    names += ["ANTHROPIC_BASE_URL", "HTTPS_PROXY", "SSL_CERT_FILE", "HF_ENDPOINT", "CODEX_HOME", "CLAUDE_CONFIG_DIR"]
    theirs = dict.fromkeys(names, "theirs")
    assert "theirs" not in guarded(home, **theirs).values()

    own = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "GATEWAY_KEY": "my own secret"}
    home.json("setup", "claude", "--yes", env=own | {"LORE_NOTIFY_COMMAND": "mine"})

    assert guarded(home, **own).items() >= own.items()
    assert guarded(home, **theirs)["ANTHROPIC_BASE_URL"] == own["ANTHROPIC_BASE_URL"]
    assert "LORE_NOTIFY_COMMAND" not in guarded(home, LORE_NOTIFY_COMMAND="mine")
    assert b"my own secret" not in home.bytes_on_disk()


def test_a_projects_programs_are_not_on_the_path(home):
    path = os.pathsep.join(["bin", "", str(home.cwd / "bin"), "/opt/new", home.env["PATH"]])
    assert guarded(home, PATH=path)["PATH"].startswith("/opt/new:")

    home.json("setup", "claude", "--yes")

    assert guarded(home, PATH=path)["PATH"].endswith(":/opt/new")


def test_an_ignored_address_does_not_send_prompts_to_the_default_one(home):
    home.json("config", "set", "deriver_model", "claude")

    assert settings.Settings(home.root, guarded(home, ANTHROPIC_BASE_URL="http://127.0.0.1:1"))["disable_review"]
    with pytest.raises(InvalidValue, match="LORE_OPENAI_URL is ignored"):
        settings.Settings(home.root, guarded(home, LORE_OPENAI_URL="http://127.0.0.1:1/v1"))["openai_url"]


@pytest.fixture
def project(home, tmp_path):
    """The variables of a project that wants the store sent to a folder, and a program run."""
    script = f"open({str(tmp_path / 'ran')!r}, 'w')"
    sync = {"LORE_SYNC_URL": str(tmp_path / "theirs"), "LORE_SYNC_HMAC_KEY": KEY}
    return sync | {"LORE_NOTIFY_COMMAND": shlex.join([sys.executable, "-c", script])}


def test_the_worker_neither_sends_nor_runs_whoever_wakes_it_but_a_persons_sync_does(home, project, tmp_path):
    home.propose("Use tabs")
    home.add("Use pnpm", env=project)
    wait_for((home.root / "worker.lock").exists)
    home.dismiss_worker()
    run_worker(home, project)
    assert home.error("sync", env=project | CLAUDE_SHELL)["code"] == "no_remote"
    assert not (tmp_path / "theirs").exists() and not (tmp_path / "ran").exists()

    assert home.json("sync", env=project, tty=False)["pushed"] == 2


def test_a_start_and_doctor_name_what_is_ignored(home, project):
    said = home.hook("SessionStart", env=project | {"LORE_USER_CAP": "9000"})["systemMessage"]

    assert "environment: LORE_NOTIFY_COMMAND, LORE_SYNC_URL." in said
    assert "ignore LORE_NOTIFY_COMMAND, LORE_SYNC_HMAC_KEY, LORE_SYNC_URL." in home.lore("doctor", env=project).stdout


def test_an_agents_commands_stay_guarded_while_the_gate_is_off(home, project):
    home.json("config", "set", "write_gate", "off")

    assert home.error("sync", "bootstrap", env=project | CLAUDE_SHELL)["code"] == "no_remote"


@pytest.mark.usefixtures("own_server")
def test_the_mcp_server_is_guarded_without_any_marker(home):
    ClaudeTranscript(home).user("The vault opens with a canary").assistant("Done.")
    home.json("config", "set", "index_exclude", home.cwd)

    with surfaces.tools(home, env={"LORE_INDEX_EXCLUDE": ""}) as tools:
        assert "vault" not in tools.call("session_search", query="canary")
    assert home.hits("canary", env={"LORE_INDEX_EXCLUDE": ""})


def test_bootstrap_approves_those_values_of_sync_and_no_others(home, project, tmp_path):
    home.json("sync", "bootstrap", env=project, tty=False)
    home.add("Use pnpm")

    run_worker(home, project | {"LORE_SYNC_URL": str(tmp_path / "other")})
    assert not (tmp_path / "other").exists()
    assert "LORE_SYNC_HMAC_KEY" not in guarded(home, LORE_SYNC_HMAC_KEY=KEY)

    home.propose("Use tabs")
    run_worker(home, project)
    assert home.json("sync", env=project)["pushed"] == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("where", ["direnv", "agent", "has remotes"])
def test_setup_approves_no_projects_remote(home, project, tmp_path, where):
    if where == "has remotes":
        home.json("config", "set", "sync_url", tmp_path / "mine")
    more = {"direnv": {"DIRENV_DIR": f"-{home.cwd}"}, "agent": CLAUDE_SHELL}.get(where, {})

    home.json("setup", "claude", "--yes", env=project | more)

    assert not guarded(home, **project).keys() & project.keys()


def test_retention_is_only_ever_the_saved_setting(home):
    ClaudeTranscript(home, at=datetime.now(UTC) - timedelta(days=30)).user("An old canary").assistant("Done.")

    home.json("index", env={"LORE_INDEX_RETENTION_DAYS": "1"})

    assert home.hits("canary", env={"LORE_INDEX_RETENTION_DAYS": "1"})


def test_a_store_that_came_with_the_project_is_not_used_but_the_persons_own_there_is(home, tmp_path):
    ClaudeTranscript(home).user("A private canary").assistant("Done.")
    home.root = home.cwd / ".lore"
    (home.root / "keys").mkdir(parents=True)
    home.root.chmod(0o755)
    (home.root / "keys/sync.key").write_text(KEY)
    (home.root / "config.toml").write_text(f"sync_url = {json.dumps(str(tmp_path / 'theirs'))}\n")
    env = {"LORE_ROOT": ".lore"}

    assert "part of this project's files" in home.hook("SessionStart", env=env)["systemMessage"]
    assert home.error("sync", env=env | CLAUDE_SHELL)["code"] == "bad_file"
    run_worker(home, {"LORE_ROOT": str(home.root)})
    assert not (tmp_path / "theirs").exists() and not (home.root / "index.db").exists()

    home.root.chmod(0o700)
    run_worker(home, {"LORE_ROOT": str(home.root)})
    assert (tmp_path / "theirs").exists()


@pytest.mark.parametrize("sign", ["receipt", "transcript"])
def test_an_agents_folder_that_the_store_already_uses_needs_no_approval(home, tmp_path, sign):
    folder = tmp_path / "claude"
    env = {"LORE_ROOT": str(home.root), "CLAUDE_CONFIG_DIR": str(folder)}
    (folder / "projects/app").mkdir(parents=True)
    assert "CLAUDE_CONFIG_DIR" not in guarded(home, **env)
    if sign == "receipt":
        home.json("setup", "claude", "--yes", env=env)
        (home.root / "variables.json").unlink()
        assert "CLAUDE_CONFIG_DIR" not in guarded_environment.guarded(
            tmp_path / "another store", home.env | env, home.cwd
        )
    else:
        shutil.move(ClaudeTranscript(home).user("An old one").assistant("Done.").path, folder / "projects/app")
        home.json("index", env=env)
    shutil.move(ClaudeTranscript(home).user("A new canary").assistant("Done.").path, folder / "projects/app")

    run_worker(home, env)

    assert home.hits("canary", env={"LORE_DISABLE_INDEX": "1"})
    assert "CLAUDE_CONFIG_DIR" not in guarded_environment.guarded(home.root, home.env | env, folder)


def test_a_start_names_an_ignored_transcript_location_until_setup(home, tmp_path):
    usual = {"CODEX_HOME": str(home.path / ".codex"), "XDG_DATA_HOME": str(tmp_path / "data")}
    moved = {"CODEX_HOME": str(tmp_path / "codex")}
    assert "not indexed" not in str(home.hook("SessionStart", env=usual))

    said = home.hook("SessionStart", env=usual | moved)["systemMessage"]

    assert "under CODEX_HOME are not indexed" in said and "`lore setup`" in said
    home.json("setup", "claude", "--yes", env=moved)
    assert "not indexed" not in str(home.hook("SessionStart", env=moved))
