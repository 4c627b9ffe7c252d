"""Every file and table in the store's folder has an owner, which says how it erases and forgets."""

import json
import re
import sqlite3
from contextlib import closing
from fnmatch import fnmatchcase

import filelock

from lore import worker
from lore.erasing.data_owners import OWNERS
from tests.erasing import stored_names
from tests.support import encoders
from tests.support.homes import PROGRAMS, REPOSITORY
from tests.support.transcripts import ClaudeTranscript

# SQLite's files beside a database, and a file that is still being written.
COMPANION_SUFFIX = re.compile(r"(-wal|-shm|-journal|\.[0-9a-f]{8}\.tmp)$")
# Only damage, a crash or a restored export leaves these.
RARE_FILES = {"cache/damage.json", "cache/lost-ops.json", "cache/lost-index.json", "vectors.db.new", "blanked.json"}
RARE_FILES.add("cache/rerank-model.json")  # and only a download this one


def owns(owner, file, table):
    if not table:
        return any(fnmatchcase(COMPANION_SUFFIX.sub("", file), pattern) for pattern in owner.files)
    for database, patterns in owner.tables.items():
        if fnmatchcase(file, database) and any(fnmatchcase(table, pattern) for pattern in patterns):
            return True
    return False


def without_owner(names):
    return sorted(name for name in names if not any(owns(owner, *name) for owner in OWNERS))


def run_every_command(home, hub):
    env = {"LORE_HUB_DB": hub.db, "PYTHONPATH": str(REPOSITORY)}
    done = home.run(PROGRAMS / "python", "-m", "tests.erasing.stored_names", hub.url, home.root, env=env, tty=True)
    home.dismiss_worker()
    assert done.returncode == 0, done.stderr
    return {(file, table) for file, table in json.loads(done.stdout)}


def use_what_no_command_does(home, api):
    """Use a git remote, a model's key, vectors, skills that no agent reads, the hook and the worker."""
    home.git("init", "-q", "--bare", home.path / "memory.git")
    home.json("config", "set", "sync_url", f"git+{(home.path / 'memory.git').as_uri()}")
    home.json("sync", "now")  # which clears its copy, since something was erased
    home.json("sync", "now")
    home.json("config", "set", "openai_api_key", "made-up-key")
    del home.env["LORE_DERIVER_MODEL"]
    home.env["LORE_EMBEDDING_MODEL"] = "openai:words"
    api.replies = [encoders.embeddings]
    talk = ClaudeTranscript(home).user("Why is the cart slow?")
    home.json("index")
    home.json("skills", "install", env={"HOME": str(home.path / "no agents"), "LORE_ROOT": str(home.root)})
    with filelock.FileLock(home.root / worker.LOCK):  # or a worker would clear the hook's notes at once
        home.start()
        home.lore("statusline")
        home.hook("PreToolUse", tool_name="Bash", tool_input={"command": "git push -f"})  # which a guard stops
        home.hook("SessionEnd", session=talk.id, transcript_path=str(talk.path))
        home.run("lore-hook", "--engine", "claude", input="not JSON")
        names = stored_names.in_folder(home.root)
    home.json("config", "set", "notify_command", "false")
    home.run(PROGRAMS / "python", "-m", "lore.worker")
    home.dismiss_worker()
    return names | stored_names.in_folder(home.root)


def test_every_file_and_table_has_an_owner(home, hub, request):
    names = run_every_command(home, hub)
    names |= use_what_no_command_does(home, request.getfixturevalue("api"))

    assert without_owner(names) == [], "Add a row to lore/erasing/data_owners.py, which says how it erases and forgets."
    # Or the store above would no longer use every feature, or a row would have outlived its files.
    files = {file for file, _ in names}
    patterns = {pattern for owner in OWNERS for pattern in owner.files}
    unused = {pattern for pattern in patterns if not any(fnmatchcase(file, pattern) for file in files)}
    assert unused - RARE_FILES == set()


def test_a_new_file_or_table_has_none(home):
    home.add("Use pnpm")
    (home.root / "cache").mkdir(exist_ok=True)
    (home.root / "cache" / "drafts.json").write_text("[]")
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.execute("CREATE TABLE drafts (text)")

    assert without_owner(stored_names.in_folder(home.root)) == [("cache/drafts.json", ""), ("lore.db", "drafts")]
