"""The examples in docs/frameworks.md for frameworks without an adapter, as they stand."""

import re
import sys

import pytest

from tests.support.clients import program
from tests.support.homes import REPOSITORY
from tests.support.surfaces import Served


@pytest.mark.usefixtures("own_server")
def test_both_examples_read_memory_and_can_only_propose(home, cleanup):
    section = (REPOSITORY / "docs/frameworks.md").read_text("utf-8").partition("## Other frameworks")[2]
    blocks = dict(re.findall(r"(?s)```(\w+)\n(.*?)```", section))
    home.add("Deploy the shop from main")
    served = Served(home, afresh=True)
    cleanup.callback(served.close)
    token = home.lore(*re.search(r"\$\(lore (.*)\)", blocks["sh"])[1].split()).stdout.strip()

    for runner, name, language in ((sys.executable, "agent.py", "python"), (program("node"), "agent.mjs", "js")):
        (home.path / name).write_text(blocks[language])
        done = home.run(runner, home.path / name, env={"SERVER": served.url, "TOKEN": token})
        assert done.returncode == 0, done.stderr
        assert "Deploy the shop from main" in done.stdout and "staged" in done.stdout

    assert home.proposed() == ["Invoices are in euros.", "Refunds need a manager's sign-off."]
    assert home.facts() == ["Deploy the shop from main"]
