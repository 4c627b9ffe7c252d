"""A program written against a release keeps working. `RECORD=1` adds new names to the lists, and drops none."""

import json
import os
from pathlib import Path

from tests.support import interface
from tests.support.homes import PROGRAMS, REPOSITORY
from tests.support.interface import REQUIRES

# They print a line, if any, while they run, and their own tests read it.
LASTING = {
    "lore serve",
    "lore mcp",
    "lore tui",
    "lore sync serve",
    "lore sync watch",
    "lore docs watch",
    "lore-hub serve",
    "lore guard allow",  # which in a shell only fails
}


def read(path):
    rows = (line.partition(" ->") for line in path.read_text("utf-8").splitlines())
    return {name: set(names.split()) for name, _, names in rows}


def broken(promised, present):
    gone = {name: names - present.get(name, set()) for name, names in promised.items() if not name.endswith(REQUIRES)}
    demanded = {
        name: names - promised.get(name, set())
        for name, names in present.items()
        if name.endswith(REQUIRES) and name.removesuffix(REQUIRES) in promised
    }
    missing = {name: "all" for name in gone if name not in present}
    return {name: names for name, names in (gone | demanded | missing).items() if names}


def hold(file, present):
    promised = read(path := Path(__file__).with_name(file))
    assert broken(promised, present) == {}
    present = {name: names for name, names in present.items() if names or not name.endswith(REQUIRES)}
    if os.environ.get("RECORD"):
        path.write_text("".join(" ".join([name, "->", *sorted(present[name])]) + "\n" for name in sorted(present)))
    assert present == read(path), "This is new, and a promise once it is released. If that is meant, run with RECORD=1."


def test_commands_flags_settings_errors_tools_routes_and_python_names_stay():
    hold("names.txt", interface.declared())


def test_json_keys_stay(home, hub):
    env = {"LORE_HUB_DB": hub.db, "PYTHONPATH": str(REPOSITORY)}
    done = home.run(PROGRAMS / "python", "-m", "tests.release.story", hub.url, env=env, tty=True)
    home.dismiss_worker()

    assert done.returncode == 0, done.stderr
    keys = {name: set(names) for name, names in json.loads(done.stdout).items()}
    assert {each for each in interface.declared() if each.startswith("lore") and REQUIRES not in each} - {
        *keys
    } == LASTING
    hold("json_keys.txt", keys)


def test_a_lost_name_and_a_new_demand_are_breaks_and_an_addition_is_none():
    promised = {"add": {"text", "scope"}, f"add{REQUIRES}": {"text"}, "list": set()}
    assert broken(promised, promised | {"add": {"text", "scope", "kind"}, f"new{REQUIRES}": {"id"}}) == {}
    assert broken(promised, {"add": {"text"}, f"add{REQUIRES}": {"text", "kind"}}) == {
        "add": {"scope"},
        f"add{REQUIRES}": {"kind"},
        "list": "all",
    }
