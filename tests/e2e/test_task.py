import shutil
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
