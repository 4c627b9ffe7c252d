"""Damage costs no more than what is damaged, backups bring that back, and a start says what is lost."""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import psutil
import pytest

from lore.admin.doctor import check_databases, rebuild_databases
from lore.base import network_file_systems
from lore.base.clocks import DAY
from lore.core.store import apply_ops, backups, damage_notices
from lore.core.write import receive
from lore.history.db import index_database
from tests.faults.test_damage import doctor, header, sql
from tests.support.homes import CLAUDE_SHELL
from tests.support.transcripts import ClaudeTranscript

TWENTY = [f"Service {number} listens on port {8000 + number}" for number in range(20)]
SECRET = "quokka-7731"


def told(home):
    return home.hook("SessionStart", source="startup").get("systemMessage", "")


def change_a_letter(path, text):
    """In the op, as a failing disk would."""
    data = path.read_bytes()
    stored = f'"text":"{text}"'.encode()
    assert stored in data
    path.write_bytes(data.replace(stored, stored.replace(b"listens", b"lispens")))


def erase(home):
    home.json("erase", "--apply", "--yes", input=SECRET, tty=False)


@pytest.fixture
def twenty(other_home):
    for text in TWENTY:
        other_home.add(text)
    return other_home


@pytest.mark.parametrize("remedy", ["doctor", "sync verify --apply"])
def test_a_changed_letter_is_told_at_a_start_and_mended_from_a_backup(twenty, remedy):
    assert told(twenty) == ""
    change_a_letter(twenty.root / "lore.db", TWENTY[1])
    assert "lore.db is damaged. Run `lore doctor`." in told(twenty)

    twenty.lore(*remedy.split())

    assert twenty.facts() == TWENTY and told(twenty) == "" and twenty.json("sync", "verify")["ok"]
    assert twenty.json("memory", "undo")["text"] == TWENTY[-1]


@pytest.mark.parametrize("remedy", ["doctor", "sync verify --apply"])
def test_without_a_good_copy_only_that_op_is_lost_and_starts_say_so_until_it_is_back(twenty, tmp_path, remedy):
    twenty.json("sync", "init")
    twenty.json("sync", "export", tmp_path / "bundle")
    for path in (twenty.root / "lore.db", *backups.list_backups(twenty.root)):
        change_a_letter(path, TWENTY[1])

    twenty.lore(*remedy.split())

    assert twenty.facts() == TWENTY[:1] + TWENTY[2:]
    assert "cost 1 change." in told(twenty) and "cost 1 change." in doctor(twenty)
    twenty.json("sync", "import", tmp_path / "bundle")
    assert twenty.facts() == TWENTY and told(twenty) == "" and twenty.json("sync", "verify")["ok"]


def test_ops_that_an_earlier_repair_left_waiting_are_told_of_and_freed(twenty):
    shutil.rmtree(twenty.root / "backups")
    with closing(sqlite3.connect(twenty.root / "lore.db")) as db, db:
        db.execute("INSERT INTO set_aside SELECT id, data, local FROM ops WHERE seq = 2")
        db.execute("DELETE FROM ops WHERE seq = 2")
        apply_ops.replay(db)
    assert len(twenty.facts()) == 1 and "wait for one that was lost" in told(twenty)

    assert "In force again" not in doctor(twenty)

    assert len(twenty.facts()) == 19


def test_an_op_that_never_arrived_is_still_waited_for_after_a_rebuild(laptop, desktop):
    for text in TWENTY[:3]:
        laptop.add(text)
    receive.accept_trusted(desktop.ctx.store.journal(), laptop.ops()[1:])

    rebuild_databases.rebuild_store(desktop.ctx)

    assert desktop.facts() == []


def test_a_deleted_store_is_noticed_and_comes_back_whole(home):
    home.json("review")
    before = home.contents()
    home.start()
    (home.root / "lore.db").unlink()

    assert "lore.db is missing" in told(home)
    assert home.error("memory", "add", "x")["code"] == home.error("memory", "show")["code"] == "damaged"
    assert "Only a person" in doctor(home, env=CLAUDE_SHELL) and not (home.root / "lore.db").exists()
    assert "failed" in doctor(home)

    assert home.contents() == before and "failed" not in doctor(home) and "doctor" not in told(home)
    assert not (home.root / "lore.db").stat().st_mode & 0o077


def test_nothing_clears_the_backups_of_a_store_that_is_missing(home):
    (session,) = home.found("okapi")
    (home.root / "lore.db").unlink()

    assert home.error("forget", session)["code"] == "damaged"
    assert home.error("erase", "--apply", "--yes", input=SECRET, tty=False)["code"] == "damaged"

    assert backups.list_backups(home.root)


def test_a_deleted_store_with_no_backup_is_told_as_a_loss(home):
    shutil.rmtree(home.root / "backups")
    (home.root / "lore.db").unlink()

    assert "Ops may be missing" in doctor(home)

    assert "may have cost changes" in told(home) and home.add("Use tabs")
    (home.root / damage_notices.LOST_OPS).unlink()
    assert "doctor" not in told(home)


def test_a_store_and_its_key_both_lost_need_a_person_s_signing(home):
    (home.root / "lore.db").unlink()
    (home.root / "keys/store.key").unlink()

    assert "resign --force" in doctor(home) and home.facts() == []

    home.json("sync", "resign", "--force", "--apply")
    assert sorted(home.facts()) == ["Be brief", "Use pnpm"] and "failed" not in doctor(home)


def test_a_store_that_was_rolled_back_is_merged_with_its_backups(home):
    old = (home.root / "lore.db").read_bytes()
    home.add("Use tabs")
    (home.root / "lore.db").write_bytes(old)
    home.add("Use ruff")
    assert "lore.db is damaged" in told(home)

    assert "lacks 1 op that a backup has" in doctor(home)

    assert {"Use tabs", "Use ruff"} < set(home.facts()) and home.state_matches_log() and "doctor" not in told(home)


def test_a_damaged_backup_is_replaced_and_still_gives_what_it_has(home):
    before = home.contents()
    header(backups.list_backups(home.root)[0])
    (home.root / "lore.db").unlink()

    doctor(home)

    assert home.contents() == before and len(backups.list_backups(home.root)) == 2


def test_an_erasure_leaves_a_new_backup_without_the_secret(home):
    home.add(f"The door code is {SECRET}")
    erase(home)
    assert len(backups.list_backups(home.root)) == 1 and SECRET.encode() not in home.bytes_on_disk()
    before = home.contents()

    (home.root / "lore.db").unlink()
    doctor(home)

    assert home.contents() == before


def test_forgetting_and_a_received_erasure_leave_a_new_backup_too(home, other_home, tmp_path):
    key = {"LORE_SYNC_HMAC_KEY": home.json("sync", "init")["key"]}
    home.add(f"The door code is {SECRET}")
    for step in (erase, lambda home: home.json("forget", *home.found("okapi"))):
        home.json("sync", "export", tmp_path / "bundle")
        other_home.json("sync", "import", tmp_path / "bundle", env=key)
        step(home)

    assert backups.list_backups(home.root) and backups.list_backups(other_home.root)
    assert SECRET.encode() not in other_home.bytes_on_disk() and b"okapi" not in home.bytes_on_disk()


@pytest.mark.parametrize("stale", ["backups", "lore.db"])
def test_nothing_erased_returns_from_an_older_file(home, stale):
    home.add(f"The door code is {SECRET}")
    home.save(f"before-{stale}")
    erase(home)
    before = home.contents()
    saved = home.path.with_name(f"before-{stale}") / ".claude/lore"
    if stale == "backups":
        shutil.copy(backups.list_backups(saved)[0], home.root / "backups/auto-9-2020-01-01.db")
        sql("DROP TABLE facts")(home.root / "lore.db")
    else:
        shutil.copy(saved / "lore.db", home.root)

    doctor(home)

    assert home.contents() == before and SECRET.encode() not in (home.root / "lore.db").read_bytes()


def test_one_backup_is_begun_a_day_whatever_the_clock_does_and_three_are_kept(laptop):
    for days in (0, 0, 1, 3000, -3000, 1):
        laptop.now += days * DAY
        laptop.add(f"Written at {laptop.now}")
        laptop.close()

    assert [path.name.split("-")[1] for path in backups.list_backups(laptop.ctx.root)] == ["5", "4", "3"]


def test_damage_that_a_backup_meets_is_noted_and_displaces_no_good_copy(laptop):
    laptop.add(TWENTY[0])
    laptop.remove(TWENTY[0])
    laptop.close()
    change_a_letter(laptop.ctx.root / "lore.db", TWENTY[0])

    for text in TWENTY[1:6]:
        laptop.now += DAY
        laptop.observe(text)
        laptop.close()

    assert damage_notices.has_damage(laptop.ctx.root)
    assert rebuild_databases.rebuild_store(laptop.ctx)[0].restored == 1


@pytest.mark.parametrize(
    "lose", [lambda path: path.write_bytes(b""), lambda path: path.unlink()], ids=["empty", "gone"]
)
@pytest.mark.parametrize("first", ["doctor", "index"])
def test_a_lost_index_is_noticed_even_if_it_was_begun_again(home, lose, first):
    home.talk("What is a zebra?")
    lose(home.root / "index.db")
    assert "index.db was lost" in told(home)

    home.lore(first)

    assert "index.db was lost" in told(home) and "warning: index.db was lost" in doctor(home) and home.found("zebra")


def test_every_connection_asks_for_a_full_fsync(home):
    with home.opened() as ctx, index_database.writing(home.root) as index:
        assert [db.execute("PRAGMA fullfsync").fetchone() for db in (ctx.store.db(), index)] == [(1,), (1,)]


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        (PurePosixPath("/home/ada/.claude/lore"), "nfs4"),
        (PurePosixPath("/home/ada/local/lore"), ""),
        (PurePosixPath("/homework/lore"), ""),
        (PurePosixPath("/mnt/box/lore"), "fuse.sshfs"),
        (PureWindowsPath(r"\\server\homes\ada\lore"), "a Windows share"),
        (PureWindowsPath(r"C:\Users\ada\lore"), ""),
    ],
)
def test_a_network_file_system_is_told_by_the_innermost_mount(folder, expected):
    table = [
        ("/home/ada/local", "xfs"),
        ("/home", "autofs"),
        ("/home", "nfs4"),
        ("/", "ext4"),
        ("/mnt/box", "fuse.sshfs"),
    ]

    assert network_file_systems.network_type(folder, map(network_file_systems.Mount._make, table)) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for /proc")
def test_doctor_names_a_store_on_a_network_file_system(home, tmp_path, monkeypatch):
    (tmp_path / "self").mkdir()
    (tmp_path / "self/mounts").write_text(f"/dev/sda / ext4 rw 0 0\nserver:/homes {home.path} nfs4 rw 0 0\n")
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path))

    with home.opened() as ctx:
        assert any("network file system (nfs4)" in check.detail for check in check_databases.check_store(ctx))


def test_forgetting_takes_the_only_good_copy_of_an_op_before_it_clears_the_backups(twenty):
    said = ClaudeTranscript(twenty).user("Never open the zanzibar folder")
    twenty.json("backfill")
    change_a_letter(twenty.root / "lore.db", TWENTY[1])

    twenty.json("forget", said.id)

    assert twenty.facts() == TWENTY and b"zanzibar" not in twenty.bytes_on_disk()
    assert twenty.json("sync", "verify")["ok"]


def test_an_old_copy_that_is_put_back_loses_neither_later_facts_nor_an_erasure(other_home):
    other_home.add(f"The word is {SECRET}")
    earlier = (other_home.root / "lore.db").read_bytes()
    erase(other_home)
    other_home.add("Newer")
    (other_home.root / "lore.db").write_bytes(earlier)

    other_home.lore("doctor")

    assert (
        other_home.facts() == ["The word is [REDACTED]", "Newer"] and SECRET.encode() not in other_home.bytes_on_disk()
    )


def test_forgetting_a_conversation_leaves_other_changes_undoable(other_home):
    said = ClaudeTranscript(other_home).user("Never open the zanzibar folder")
    other_home.json("backfill")
    other_home.json("memory", "remove", "--id", other_home.add("Keep me"))

    other_home.json("forget", said.id)
    other_home.json("memory", "undo")

    assert other_home.facts() == ["Keep me"]
