"""Keeps what this version stores, for every later one to open: `python -m tests.release.freeze NAME SCRATCH_HOME`.

The scratch home's path and this host's name end up in the files, so choose neutral ones.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from tests.release.formats import FORMATS, VIEWS, lasting
from tests.support import recipes, servers, shop
from tests.support.homes import PROGRAMS, Home

SETTINGS = {
    "machine_id": "laptop",
    "memory_cap": "9500",
    "disable_sync": "1",
    "sync_classes": "memory,filemap,pending,beliefs,skills,sessions",
    "index_exclude": "example.com/acme/secret",
    "graph_context": "1",
}


def fill(home):
    for name, value in SETTINGS.items():
        home.json("config", "set", name, value)
    home.json("sync", "init")
    home.json("setup", "claude", "--yes")
    shop.fill(home)
    home.add(
        "Le café ferme à 18 h. 日本語も可。", "--tag", "hours", "--topic", "office/hours", "--expires", "2999-01-01"
    )
    home.json("memory", "replace", "--match", "pnpm", "Use pnpm 9 for installs.")
    home.json("memory", "remove", "--match", "Stripe")
    home.add("Never force-push.", "--kind", "rule", "--deny-command", "git push --force")
    home.add("Legacy code has tabs.", "--path", "legacy/**")
    home.propose("Shipped migrations are frozen.", "--deny-edit", "db/migrations/**")
    home.json("reject", home.propose("Deploy on Fridays."), "--reason", "Never")
    home.hook("PreToolUse", tool_name="Bash", tool_input={"command": "git push --force"})
    home.add("The staging login is hunter-two.")
    home.json("erase", "--apply", "--yes", tty=False, input="hunter-two")
    home.json("filemap", "add", "cart.py", "The totals")
    home.json("project", "link", home.repository("blog", "https://example.com/acme/blog.git"))
    home.json("outcome", home.beliefs()[0]["id"], "confirmed")
    home.json("forget", recipes.fumble(recipes.ClaudeTranscript(home)).id, "--yes")
    home.json("trace", "capture")
    (home.cwd / "suite.toml").write_text('runner = "true"\n[[case]]\nname = "smoke"\ncheck = "true"\n')
    home.json("skills", "evaluate", "reset-db", "--yes")
    (home.cwd / "guide.md").write_text("# Refunds\n\nA refund needs a manager.\n")
    home.json("docs", "add", "guide.md")
    return home.json("token", "create", "planner")["token"]


def keep_database(source, copy):
    with closing(sqlite3.connect(source)) as db:
        db.execute("VACUUM INTO ?", (str(copy),))
    with closing(sqlite3.connect(copy)) as db:
        db.execute("PRAGMA journal_mode = WAL")


def keep_without_installation(source, copy):
    copy.write_text(source.read_text().replace(str(PROGRAMS), "BIN"))


def freeze(folder, home):
    folder.mkdir(parents=True)
    token, hub = fill(home), servers.Hub(home.path / "hub").start()
    home.json("sync", "login", hub_token := hub.token(), "--url", hub.url)
    home.json("sync", "join", hub.url)
    home.json("sync", "leave", hub.url)
    hub.stop()
    (shared := home.path / "shared").mkdir()
    home.json("sync", "join", shared)
    home.json("sync", "export", folder / "sealed.lore")
    home.json("sync", "export", folder / "plain.jsonl", "--plain")
    home.json("export", folder / "export.jsonl")
    views = {each: lasting(home.json(*each.split())) for each in VIEWS}
    secrets = {"key": home.json("config", "get", "sync_hmac_key")["value"], "token": token, "hub_token": hub_token}
    (folder / "expected.json").write_text(json.dumps(secrets | {"views": views}, indent=1) + "\n")
    home.dismiss_worker()
    left_out = shutil.ignore_patterns("cache", "*.lock", "*.db*", ".gitignore")
    shutil.copytree(home.root, folder / "store", ignore=left_out)
    keep_without_installation(home.root / "variables.json", folder / "store/variables.json")
    shutil.make_archive(folder / "shared", "zip", shared)
    keep_without_installation(home.path / ".claude/settings.json", folder / "claude.json")
    for name in ("lore.db", "index.db"):
        keep_database(home.root / name, folder / "store" / name)
    keep_database(hub.db, folder / "hub.db")


if __name__ == "__main__":
    freeze(FORMATS / sys.argv[1], Home(Path(sys.argv[2])))
