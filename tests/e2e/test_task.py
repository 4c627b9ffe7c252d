import json
import os
import shutil
import sys

import pytest

from tests.support.homes import PROGRAMS, REPOSITORY

# How this machine reaches its package index.
INDEX_VARIABLES = ("PIP_", "UV_", "SSL_CERT_", "REQUESTS_CA_", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")


def test_the_demo_tells_the_whole_story(home):
    done = home.run(PROGRAMS / "python", "-m", "tests.demo", cwd=REPOSITORY)

    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("## This project\n- Prices are stored") == 2
    assert not home.root.exists()


def test_install_gives_a_lore_that_works_without_the_checkout(home, tmp_path, pytestconfig):
    if not pytestconfig.getoption("--require-programs"):
        pytest.skip("downloads lore's dependencies, so it runs only with --require-programs, as in .ci/run")
    checkout = shutil.copytree(
        REPOSITORY, tmp_path / "checkout", ignore=shutil.ignore_patterns(".venv", ".tools", ".git")
    )
    index = {name: value for name, value in os.environ.items() if name.upper().startswith(INDEX_VARIABLES)}
    index["PIP_CONFIG_FILE"] = os.environ.get("PIP_CONFIG_FILE", os.path.expanduser("~/.config/pip/pip.conf"))
    home.env["PATH"] = f"{home.path}/.local/bin:/usr/bin:/bin"

    done = home.run(sys.executable, checkout / "task", "install", "claude", "--yes", env=index, timeout=600)
    shutil.rmtree(checkout)

    assert done.returncode == 0, done.stdout + done.stderr
    home.add("Use pnpm")
    assert "Memory reaches Claude Code: 1 fact." in home.lore("doctor").stdout
    assert home.json("setup", "codex", "--yes")["changes"]
    hooks = json.loads((home.path / ".codex" / "hooks.json").read_text())["hooks"]
    assert hooks["SessionStart"][0]["hooks"][0]["command"].startswith(f"{home.path}/.local/share/lore/")
