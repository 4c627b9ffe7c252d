"""A machine that is paired, and has never fetched."""

from lore.adapters.agent_memory import AgentMemory
from lore.api import Lore
from tests.support.homes import context


def test_it_says_so_until_its_first_sync(home, own_environment):
    def texts():
        start = home.hook("SessionStart", source="startup")
        shown = [context(start), AgentMemory(Lore(".", agent="planner")).prompt()]
        for command in ("memory report", "snapshot"):
            shown.append(home.lore(*command.split()).stdout)
        return shown, [start.get("systemMessage", ""), home.lore("memory").stderr]

    home.json("config", "set", "disable_sync", "true")  # or the start would fetch
    home.json("config", "set", "sync_url", home.path / "shared")
    shown, remarks = texts()
    assert all("has not fetched" in text and "no facts" not in text for text in shown + remarks)

    home.json("config", "unset", "disable_sync")
    home.json("sync", "init", home.path / "shared")
    shown, remarks = texts()
    home.dismiss_worker()
    assert all("no facts" in text for text in shown)
    assert not any("has not fetched" in text for text in shown + remarks)
