"""What a release stored opens, whole, in this version. Nothing under stored/ is ever changed."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from lore.admin import api_tokens
from lore.core.store import facts_in_force
from tests.release.formats import FORMATS, SHARED_VIEWS, lasting, like
from tests.support import recipes, servers
from tests.support.homes import PROGRAMS, context


@pytest.fixture(params=sorted(each.name for each in FORMATS.iterdir()))
def kept(request, tmp_path):
    return shutil.copytree(FORMATS / request.param, tmp_path / "kept")


@pytest.fixture
def expected(kept):
    return json.loads((kept / "expected.json").read_text("utf-8"))


def assert_shows(home, expected, names):
    for name in names:
        view = expected["views"][name]
        assert like(lasting(home.json(*name.split())), view) == view, name


def test_this_versions_format_is_kept():
    kept_versions = []
    for folder in FORMATS.iterdir():
        with closing(sqlite3.connect(f"file:{folder}/store/lore.db?immutable=1", uri=True)) as db:
            kept_versions.append(db.execute("PRAGMA user_version").fetchone()[0])
    assert facts_in_force.VERSION in kept_versions, "Add a folder with `python -m tests.release.freeze`."


def test_a_store_with_its_settings_and_hooks(home, kept, expected):
    shutil.copytree(kept / "store", home.root)
    hooks = json.loads((kept / "claude.json").read_text("utf-8").replace("BIN", str(PROGRAMS)))["hooks"]
    event = {"hook_event_name": "SessionStart", "source": "startup", "session_id": "s-1", "cwd": str(home.cwd)}

    # First, since after an upgrade a hook is the first to open it.
    started = home.run("sh", "-c", hooks["SessionStart"][0]["hooks"][0]["command"], input=json.dumps(event))
    facts = [
        each for name, view in expected["views"].items() if name.startswith("memory show") for each in view["facts"]
    ]
    for fact in facts:
        assert (fact["text"] in context(json.loads(started.stdout))) == (not fact.get("paths"))
    assert facts

    assert_shows(home, expected, expected["views"])
    assert home.json("sync", "verify")["ok"] and api_tokens.identify(home.root, expected["token"]).name == "planner"
    assert home.hits("redis") and home.json("fix", "No module named stripe")["fixes"]
    assert [each["path"].rpartition("/")[2] for each in home.json("docs", "list")["sources"]] == ["guide.md"]
    recipes.ClaudeTranscript(home).user("An otter logs in with hunter-two.")
    assert home.hits("otter") and b"hunter-two" not in home.bytes_on_disk()
    home.json("approve", next(each["id"] for each in home.pending() if each["text"].startswith("Migrations")))
    assert "Migrations must be reversible." in home.facts()
    home.dismiss_worker()


@pytest.mark.parametrize("source", ["sealed.lore", "plain.jsonl", "export.jsonl", "shared.zip", "hub.db"])
def test_bundles_exports_and_remotes(home, kept, expected, source, start):
    home.env |= {"LORE_SYNC_HMAC_KEY": expected["key"], "LORE_DISABLE_SYNC": "1"}
    if source == "hub.db":
        hub = start(servers.Hub(kept, kept / source))
        home.json("sync", env={"LORE_SYNC_URL": hub.url, "LORE_SYNC_TOKEN": expected["hub_token"]})
    elif source == "shared.zip":
        shutil.unpack_archive(kept / source, kept / "shared")
        home.json("sync", "join", kept / "shared")
    else:
        home.json(*(["import"] if source == "export.jsonl" else ["sync", "import"]), kept / source)

    assert_shows(home, expected, SHARED_VIEWS)
    waiting = expected["views"]["pending --all"]["proposals"]
    assert [each["id"] for each in home.pending("--all")] == [each["id"] for each in waiting]
