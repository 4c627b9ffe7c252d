"""How often `git merge` is clean after two branches have each published a guarded fact.

    python -m tests.bench.merging [--trials N]

Each trial is seeded, and uses lore's own publishing and a real repository. "Apart" means that the second publisher
has not fetched the first one's branch.
"""

import argparse
import random
import subprocess
import tempfile
from pathlib import Path

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.core.model.ops import Guard
from lore.memory import edit_facts
from lore.publishing import publish_facts, rules_file
from lore.publishing.publish_facts import PublishRequest
from tests.support.homes import Home
from tests.support.repositories import commit_all, write

BASES = {"no list": 0, "empty list": 0, "1 fact": 1, "3 facts": 3, "20 facts": 20}


def publish_one(home, chance):
    tool = f"tool{chance.randrange(10**6)}"
    with open_context(home.env, home.cwd, Actor("person", "cli")) as ctx:
        fact = edit_facts.add(ctx, "project", FactDraft(f"Never run {tool}", guards=[Guard("deny-command", tool)]))
        publish_facts.publish(ctx, PublishRequest([fact.id]))
    return commit_all(home)


def conflicts(home, chance, *, is_fetched):
    """Publish on two branches of `main`, merge them, and return the files that conflict."""
    home.git("checkout", "-q", "-f", "--detach", "main")
    first = publish_one(home, chance)
    if is_fetched:
        home.git("branch", "first")
    home.git("checkout", "-q", "--detach", "main")
    publish_one(home, chance)
    try:
        home.git("merge", "--no-edit", first)
        names = []
    except subprocess.CalledProcessError:
        names = home.run("git", "diff", "--name-only", "--diff-filter=U").stdout.split()
        home.git("merge", "--abort")
    if is_fetched:
        home.git("branch", "-D", "first")
    return names


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=40)
    trials = parser.parse_args().trials
    print(f"Clean merges of {trials}, as AGENTS.md / {rules_file.NAME} / both")
    for name, size in BASES.items():
        chance = random.Random(name)
        with tempfile.TemporaryDirectory() as folder:
            home = Home(Path(folder))
            home.env["LORE_MEMORY_CAP"] = "20000"
            markers = "<!-- lore:begin -->\n<!-- lore:end -->\n" if name == "empty list" else ""
            write(home, {"AGENTS.md": f"# Shop\n\nPrices are in cents.\n{markers}"})
            commit_all(home)
            for _ in range(size):
                publish_one(home, chance)
            row = f"{name:<12}"
            for label in ("apart", "fetched"):
                results = [conflicts(home, chance, is_fetched=label == "fetched") for _ in range(trials)]
                clean = [sum(file not in names for names in results) for file in ("AGENTS.md", rules_file.NAME)]
                row += f"  {label}: {clean[0]} / {clean[1]} / {results.count([])}"
            print(row, flush=True)


if __name__ == "__main__":
    main()
