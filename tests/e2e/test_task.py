import ast
import os
import shutil
import subprocess
import sys

import pytest

from lore.core.store import facts_in_force
from tests.support import installs
from tests.support.clients import Codex
from tests.support.homes import PROGRAMS, REPOSITORY


def test_the_demo_tells_the_whole_story(home, installation):
    done = home.run(PROGRAMS / "python", "-m", "tests.demo", cwd=REPOSITORY)

    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count('lore stopped a call: "Never force-push."') == 1
    assert not home.root.exists()


def test_install_needs_no_checkout_afterwards_and_an_upgrade_leaves_the_hooks_working(
    home, model, tmp_path, pytestconfig
):
    if not pytestconfig.getoption("--require-programs"):
        pytest.skip("downloads lore's dependencies, so it runs only with --require-programs, as in .ci/run")
    checkout = installs.copy_checkout(tmp_path / "checkout")
    (programs := home.path / ".local/bin").mkdir(parents=True)
    (programs / "uv").symlink_to(PROGRAMS / "uv")
    home.env["PATH"] = f"{programs}:/usr/bin:/bin"
    offline, codex = dict(home.env), Codex(home, model)

    def install(*arguments):
        env = dict.fromkeys(home.env.keys() - offline.keys(), "") | installs.index_variables()
        done = home.run(sys.executable, checkout / "task", "install", *arguments, env=env, timeout=280)
        assert done.returncode == 0, done.stdout + done.stderr

    install("claude", "codex", "--yes")
    home.add("Use pnpm")
    home.start()

    # A later version, with a migration. Setup is told to change nothing.
    version = checkout / "lore/__init__.py"
    version.write_text(version.read_text().replace('__version__ = "', '__version__ = "9'))
    (checkout / f"lore/core/store/migrations/{facts_in_force.VERSION + 1:04}_later.sql").write_text(
        "CREATE TABLE later (id);\n"
    )
    light = checkout / "lore/core/store/facts_in_force.py"
    light.write_text(
        light.read_text().replace(f"VERSION = {facts_in_force.VERSION}", f"VERSION = {facts_in_force.VERSION + 1}")
    )
    install("claude", "codex", "--dry-run")
    shutil.rmtree(checkout)

    assert codex.ask("hello").count("Use pnpm") == 1
    assert home.lore("--version").stdout.startswith("lore 9") and any((home.root / "backups").iterdir())
    assert "Memory reaches Claude Code: 1 fact." in home.lore("doctor").stdout
    assert home.json("setup", "--yes")["changes"] == []
    home.dismiss_worker()


@pytest.mark.parametrize(
    ("system", "python"),
    [
        ("x86_64-apple-darwin", "3.11"),
        ("x86_64-apple-darwin", "3.14"),
        ("aarch64-apple-darwin", "3.14"),
        ("aarch64-manylinux_2_28", "3.11"),
        ("x86_64-pc-windows-msvc", "3.14"),
    ],
)
def test_an_install_on_another_system_needs_no_compiler(system, python, pytestconfig):
    if not pytestconfig.getoption("--require-programs"):
        pytest.skip("asks the package index, so it runs only with --require-programs, as in .ci/run")
    command = [PROGRAMS / "uv", "pip", "compile", "pyproject.toml", "--quiet", "--no-header", "--extra=tui"]
    command += ["--python-platform", system, "--python-version", python]
    if (system, python) != ("x86_64-apple-darwin", "3.14"):  # there, `task install --semantic` takes an older Python
        command.append("--extra=semantic")
    env = os.environ | installs.index_variables() | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    del env["UV_CONSTRAINT"]

    def resolve(*options):
        return subprocess.check_output([*command, *options], cwd=REPOSITORY, env=env, text=True, timeout=120)

    assert resolve() == resolve("--only-binary", ":all:")


def test_started_by_an_old_python_it_finds_a_newer_one(home):
    ast.parse((REPOSITORY / "task").read_text(), feature_version=(3, 9))
    newer = home.path / ".local/bin/python3.99"
    newer.parent.mkdir(parents=True)
    newer.symlink_to(sys.executable)
    as_old = (
        "import runpy, sys; sys.version_info = (3, 9, 6); sys.argv.pop(0); runpy.run_path(sys.argv[0], {}, '__main__')"
    )

    done = home.run(sys.executable, "-c", as_old, REPOSITORY / "task", "uninstall", env={"PATH": str(home.cwd)})

    assert f"Using {newer}" in done.stderr and "There is no program" in done.stdout


def test_uninstall_disconnects_the_agents_first_and_keeps_the_data_and_other_programs(home):
    programs = home.path / ".local/share/lore/venv/bin"
    links = home.path / ".local/bin"
    programs.mkdir(parents=True)
    links.mkdir()
    for name in ("lore", "lore-hook"):
        shutil.copy(PROGRAMS / name, programs)
        (links / name).symlink_to(programs / name)
    (links / "lore-hub").symlink_to("/another/lore-hub")
    home.json("setup", "claude", "--yes")
    home.add("Use pnpm")

    unasked = home.run(sys.executable, REPOSITORY / "task", "uninstall")
    assert unasked.returncode == 1 and "not finished for Claude Code" in unasked.stderr and programs.exists()
    done = home.run(sys.executable, REPOSITORY / "task", "uninstall", "--yes", tty=True)

    assert done.returncode == 0 and f"kept in {home.root}" in done.stdout
    assert not programs.parents[1].exists() and [link.name for link in links.iterdir()] == ["lore-hub"]
    assert not (home.path / ".claude/settings.json").exists() and home.facts() == ["Use pnpm"]
