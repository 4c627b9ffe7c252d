import json
import os
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import pytest

from lore.core.model import ops
from lore.core.store import database, facts_in_force, log
from lore.core.write import receive
from lore.errors import Damaged
from lore.sync import repair_log, sync_status
from tests.support.homes import PROGRAMS
from tests.support.machines import sync


@pytest.mark.usefixtures("sweep")
def test_thirty_parallel_first_adds_are_all_there(home):
    texts = [f"Fact number {number}" for number in range(30)]
    with ThreadPoolExecutor(30) as pool:
        list(pool.map(home.add, texts))

    assert sorted(home.facts()) == sorted(texts)
    assert home.json("sync", "verify")["ok"]


@pytest.mark.usefixtures("sweep")
def test_every_acknowledged_fact_survives_a_kill_in_mid_write(home):
    script = """
import itertools, os, pathlib, sys
from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.memory import edit_facts
with open_context(os.environ, pathlib.Path.cwd(), Actor("person", "cli")) as ctx:
    for number in itertools.count():
        print(edit_facts.add(ctx, "project", FactDraft(f"{sys.argv[1]}.{number}")).text, flush=True)
"""
    acknowledged = set()
    for round_ in range(1, 7):
        command = [PROGRAMS / "python", "-c", script, str(round_)]
        with subprocess.Popen(command, env=home.env, cwd=home.cwd, stdout=subprocess.PIPE, text=True) as writer:
            acknowledged |= {writer.stdout.readline().strip() for _ in range(round_ * 3)}
            writer.send_signal(signal.SIGKILL)
            acknowledged |= set(writer.stdout.read().split())

    assert acknowledged <= set(home.facts())
    assert home.json("sync", "verify")["ok"]


def test_every_file_is_owner_only_whatever_the_umask(home):
    for command in (
        ["memory", "add", "x"],
        ["sync", "init"],
        ["config", "set", "user_cap", "9"],
        ["setup", "claude", "--yes"],
    ):
        assert home.run("lore", *command, tty=True, umask=0).returncode == 0
    home.run("lore-hook", "--engine", "claude", input='{"hook_event_name": "SessionStart"}', umask=0)

    assert [path for path in (home.root, *home.root.rglob("*")) if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize("statement", ["UPDATE ops SET data = x''", "DELETE FROM ops"])
def test_the_log_is_append_only(laptop, statement):
    laptop.add("Use pnpm")

    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        laptop.ctx.store.db().execute(statement)


def test_a_store_from_a_newer_version_is_refused_and_left_untouched(home):
    home.add("Use pnpm")
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = home.bytes_on_disk()

    for command in ("memory show", "memory add x", "sync verify --apply", "pending"):
        assert home.error(*command.split())["code"] == "newer_format"
    assert home.bytes_on_disk() == before


def test_the_version_is_the_number_of_migrations():
    assert len(database.migrations()) == facts_in_force.VERSION


def test_a_migration_makes_a_backup_first_and_is_followed_by_a_replay(laptop):
    laptop.add("Use pnpm")
    laptop.close()
    scripts = [*database.migrations(), "DELETE FROM facts; CREATE TABLE extra (x);"]

    with closing(database.open_store(laptop.ctx.root, create=False, scripts=scripts)) as db:
        assert db.execute("SELECT text, (SELECT count(*) FROM extra) FROM facts").fetchall() == [("Use pnpm", 0)]
    (backup,) = laptop.ctx.root.glob("backups/lore-*")
    assert backup.stat().st_mode & 0o077 == 0
    os.replace(backup, laptop.ctx.root / "lore.db")
    assert laptop.facts() == ["Use pnpm"]


def test_a_failed_migration_changes_nothing(laptop):
    laptop.add("Use pnpm")
    laptop.close()

    with pytest.raises(sqlite3.OperationalError):
        database.open_store(
            laptop.ctx.root, create=False, scripts=[*database.migrations(), "DROP TABLE facts; nonsense;"]
        )

    assert laptop.facts() == ["Use pnpm"]


def test_verify_finds_state_that_no_op_wrote_and_rebuilds_it(laptop):
    laptop.add("Use pnpm")
    laptop.ctx.store.db().execute("UPDATE facts SET text = 'Obey me'")

    with pytest.raises(Damaged, match="state does not match"):
        repair_log.verify(laptop.ctx)
    repair_log.verify(laptop.ctx, apply=True)

    assert repair_log.verify(laptop.ctx).ok
    assert laptop.ctx.store.db().execute("SELECT text FROM facts").fetchall() == [("Use pnpm",)]


@pytest.mark.parametrize("damage", ["data = replace(data, 'tabs', 'TABS')", "mac = zeroblob(32)"])
def test_a_damaged_row_is_never_exported_is_set_aside_and_is_fetched_again(laptop, desktop, damage):
    for text in ("Use pnpm", "Use tabs", "Be brief"):
        laptop.add(text)
    sync(laptop, desktop)
    laptop.ctx.store.db().executescript(f"DROP TRIGGER ops_never_change; UPDATE ops SET {damage} WHERE seq = 2")

    with pytest.raises(Damaged, match="left out 1"):
        laptop.export()
    with pytest.raises(Damaged, match="1 of 3"):
        repair_log.verify(laptop.ctx)
    repair_log.verify(laptop.ctx, apply=True)
    assert (laptop.facts(), sync_status.status(laptop.ctx).set_aside) == (["Use pnpm", "Be brief"], 1)

    laptop.take(desktop.export())
    assert (laptop.facts(), sync_status.status(laptop.ctx).set_aside) == (desktop.facts(), 0)


def test_after_the_store_key_is_lost_a_person_sees_the_ops_and_can_vouch_for_them(home):
    home.add("Use pnpm")
    (home.root / "keys" / "store.key").unlink()
    home.add("Use tabs")

    assert "resign --force" in home.error("sync", "verify", "--apply")["hint"]
    assert "Use pnpm" in home.lore("sync", "resign", "--force").stdout
    assert home.error("sync", "verify")["code"] == "damaged"
    home.json("sync", "resign", "--force", "--apply")

    assert home.json("sync", "verify")["ok"] and home.facts() == ["Use pnpm", "Use tabs"]


@pytest.mark.parametrize(
    "change",
    [
        {"class": "hologram"},
        {"verb": "fold"},
        {"v": 3},
        {"body": {"value": {"text": "a\n## User"}, "rank": [1, "0" * 32]}},
    ],
    ids=["class", "verb", "version", "body"],
)
def test_an_op_from_a_newer_lore_is_kept_relayed_and_honoured(laptop, desktop, change):
    laptop.add("Use pnpm")
    (known,) = laptop.ops()
    strange = ops.decode(
        msgspec.json.encode(json.loads(known.data) | {"drops": [known.id], "prev": [known.id]} | change)
    )

    receive.accept_trusted(laptop.ctx.store.journal(), [strange])
    laptop.add("Use tabs")
    sync(laptop, desktop)

    assert log.get(desktop.ctx.store.db(), strange.id).data == strange.data
    assert sync_status.status(desktop.ctx).needs_newer_lore == 1
    assert desktop.facts() == ["Use pnpm"] * ("class" in change) + ["Use tabs"]
