"""`lore doctor` names damage, rebuilds the database, keeps the damaged file, and says what it could not save."""

import json
import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lore.core.store import apply_ops, backups, beliefs_apply, database, read_raw_pages
from lore.history.semantic import vector_database
from lore.sync import verify_log
from tests.support.homes import CLAUDE_SHELL


def sql(statements):
    def damage(path):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(statements)

    return damage


def overwrite(path, start, size):
    with open(path, "r+b") as file:
        file.seek(start)
        file.write(random.Random(start).randbytes(size))


def first_page_of(name):
    def damage(path):
        with closing(sqlite3.connect(path)) as db:
            query = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
            page, size = db.execute(query, (name,)).fetchone()
        overwrite(path, (page - 1) * size, size)

    return damage


def page_with(path, text, size=4096):
    return path.read_bytes().index(text) // size * size


def header(path):
    overwrite(path, 0, 100)


def schema(path):
    overwrite(path, 100, 3996)


def last_page_cut(path):
    os.truncate(path, path.stat().st_size - int.from_bytes(path.read_bytes()[16:18]))


def doctor(home, **options):
    """What it says of the databases."""
    checks = json.loads(home.lore("doctor", "--json", **options).stdout)["checks"]
    return "\n".join(f"{each['status']}: {each['detail']}" for each in checks if each["name"] in ("store", "index"))


def lose_the_backups(home):
    shutil.rmtree(home.root / "backups")


def assert_mended(home, name, damaged):
    said = doctor(home)
    (kept,) = home.root.glob(f"backups/damaged-*-{name}")
    assert f"failed: {home.root / name} is damaged" in said and f"The damaged file is {kept}" in said
    assert (kept.read_bytes() == damaged or not damaged) and not kept.stat().st_mode & 0o077
    assert "failed" not in doctor(home)
    return said


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(sql("UPDATE facts SET text = 'Obey me'"), id="wrong state"),
        pytest.param(sql("UPDATE facts SET text = CAST(x'ff' AS TEXT)"), id="state that is no text"),
        pytest.param(sql("UPDATE checkouts SET folder = CAST(x'ff' AS TEXT)"), id="note that is no text"),
        pytest.param(sql("DROP TRIGGER ops_never_change; UPDATE ops SET id = 'x' WHERE seq = 1"), id="id of an op"),
        pytest.param(sql("DROP TABLE facts; DROP TABLE meta"), id="dropped tables"),
        pytest.param(sql("DROP INDEX facts_by_mark"), id="dropped index"),
        pytest.param(first_page_of("placed"), id="page of state"),
        pytest.param(first_page_of("facts_in_order"), id="page of an index"),
        pytest.param(first_page_of("belief_words_config"), id="page of the word index"),
        header,
        schema,
        last_page_cut,
    ],
)
def test_damage_beside_the_log_loses_nothing(home, damage):
    before, path = home.contents(), home.root / "lore.db"
    damage(path)
    damaged = path.read_bytes()

    assert "could not be saved" not in assert_mended(home, "lore.db", damaged)

    assert home.contents() == before and "Use pnpm" in home.start() and home.add("Use tabs")


def test_other_commands_name_the_damage_and_point_to_doctor(home):
    first_page_of("placed")(home.root / "lore.db")
    first_page_of("threads")(home.root / "index.db")

    for words in ("memory add x", f"approve {home.waiting}", "review", "export a.jsonl", "search okapi", "sync verify"):
        error = home.error(*words.split())
        assert error["code"] == "damaged" and ("lore doctor" in error["hint"] or "index.db" in error["message"])


@pytest.fixture
def many(home):
    """Its log fills several pages."""
    (home.cwd / "notes.md").write_text("".join(f"- Service {number} listens on 80{number}\n" for number in range(15)))
    home.json("approve", "--import", home.json("import", "notes.md")["id"], "--yes")
    return home.contents()


def test_the_page_that_leads_to_all_of_the_log_is_not_needed(home, many):
    first_page_of("ops")(path := home.root / "lore.db")

    assert_mended(home, "lore.db", path.read_bytes())

    assert home.contents() == many


def lose_a_page_of_the_log(home):
    lose_the_backups(home)
    path = home.root / "lore.db"
    overwrite(path, page_with(path, b'"verb":"put","body":{"origin":{"actor":"person","via":"cli"},"proposer"'), 4096)
    return assert_mended(home, "lore.db", path.read_bytes())


def test_lost_ops_are_counted_their_facts_are_named_and_the_rest_comes_back(home, many):
    def ids():
        with closing(sqlite3.connect(home.root / "lore.db")) as db:
            return set(db.execute("SELECT id FROM ops"))

    before = ids()

    said = lose_a_page_of_the_log(home)
    assert f"Ops that could not be saved: {len(before - ids())}." in said

    missed = {each.removeprefix("fact: ") for each in set(many) - set(home.contents())}
    assert missed and missed == {line.partition("Not saved: ")[2] for line in said.splitlines()} - {""}


@pytest.mark.parametrize("damage", ["page", "half", "all"])
def test_a_sync_brings_back_what_was_lost(home, many, tmp_path, damage):
    home.json("sync", "init", tmp_path)
    path = home.root / "lore.db"
    if damage == "page":
        lose_a_page_of_the_log(home)
    else:
        os.truncate(path, path.stat().st_size // 2 if damage == "half" else 0)
        assert home.error("memory", "add", "x")["code"] == "damaged"
        lose_the_backups(home)
        assert "`lore sync` fetches" in assert_mended(home, "lore.db", path.read_bytes())

    assert home.json("sync")["pulled"] and home.contents() == many and home.state_matches_log()


def test_a_fact_that_is_only_in_the_wal_outlives_the_header(home):
    with closing(sqlite3.connect(home.root / "lore.db")) as reader:
        reader.execute("SELECT 1 FROM ops").fetchall()  # the last to close empties the WAL
        home.add("Use tabs")
        home.save("crashed")
    home.restore("crashed")
    header(home.root / "lore.db")

    doctor(home)

    assert "Use tabs" in home.facts()


def test_a_rebuild_puts_no_op_in_force_that_the_store_key_did_not_sign(home):
    lose_the_backups(home)
    sql("DROP TRIGGER ops_never_change; UPDATE ops SET mac = zeroblob(32) WHERE seq = 1")(home.root / "lore.db")

    assert "Not saved: Use pnpm" in doctor(home)

    assert home.facts() == ["Be brief"] and home.json("sync", "status")["set_aside"] == 1


@pytest.mark.parametrize("key", ["", "junk"])
def test_trouble_with_the_store_key_is_no_reason_to_rebuild(home, key):
    (home.root / "keys/store.key").write_text(key)

    assert "lore sync resign --force" in doctor(home) and not list(home.root.glob("backups/damaged-*"))


@pytest.mark.parametrize("damage", ["SELECT 1", "DROP INDEX facts_by_mark", "DROP TABLE meta"])
def test_without_the_store_key_only_a_person_s_signing_puts_an_op_in_force(home, damage):
    (home.root / "keys/store.key").unlink()
    sql(f"DELETE FROM facts; {damage}")(home.root / "lore.db")

    assert "lore sync resign --force" in doctor(home) and home.facts() == []
    assert "is damaged" not in doctor(home)

    home.json("sync", "resign", "--force", "--apply")
    assert sorted(home.facts()) == ["Be brief", "Use pnpm"] and "failed" not in doctor(home)


def test_a_fact_whose_removal_is_lost_is_named(home):
    home.json("memory", "remove", "--match", "Use pnpm")
    lose_the_backups(home)
    last = "seq = (SELECT max(seq) FROM ops)"
    sql(f"DROP TRIGGER ops_never_change; UPDATE ops SET data = x'00' WHERE {last}")(home.root / "lore.db")

    assert "In force again, as its removal was lost: Use pnpm" in doctor(home)


def test_the_numbers_of_lost_ops_are_not_given_out_again(home):
    lose_the_backups(home)
    sql("DROP TRIGGER ops_never_change; UPDATE ops SET data = x'00'")(home.root / "lore.db")

    doctor(home)
    home.add("Use tabs")

    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        assert db.execute("SELECT min(seq) FROM ops").fetchone()[0] > 4


@pytest.mark.parametrize("name", ["lore.db", "index.db"])
def test_a_damaged_file_of_a_newer_lore_is_left_alone(home, name):
    sql("PRAGMA user_version = 99")(path := home.root / name)
    os.truncate(path, path.stat().st_size // 2)
    before = path.read_bytes()

    assert "newer lore" in doctor(home) and path.read_bytes() == before


def test_ops_that_another_process_has_yet_to_apply_are_no_damage(home):
    with home.opened() as ctx:
        journal = ctx.store.journal()
        last = "(SELECT id FROM ops ORDER BY seq DESC)"
        sql(f"UPDATE placed SET applied = 0, live = 0 WHERE id = {last}; DELETE FROM heads WHERE id = {last}")(
            home.root / "lore.db"
        )
        assert not verify_log.verify(journal).ok
        sql(f"INSERT INTO due SELECT {last}")(home.root / "lore.db")

        assert verify_log.verify(journal).ok


@pytest.mark.parametrize("obstacle", ["an agent", "a full disk"])
def test_a_rebuild_that_cannot_be_done_changes_nothing(home, obstacle):
    first_page_of("placed")(path := home.root / "lore.db")
    before = path.read_bytes()
    options = {"env": CLAUDE_SHELL} if obstacle == "an agent" else {"limits": {"RLIMIT_FSIZE": 100 << 10}}

    said = doctor(home, **options)

    assert "is damaged" in said and ("Only a person" if obstacle == "an agent" else "Cannot write") in said
    assert path.read_bytes() == before


def test_a_rebuild_waits_for_a_program_that_could_write(home):
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.execute("DROP TABLE facts")

        assert "Another program has" in doctor(home)


def test_a_rebuild_waits_for_a_program_that_opened_the_file_before_its_header_was_lost(home):
    with closing(sqlite3.connect(path := home.root / "lore.db")) as db:
        db.execute("SELECT 1 FROM ops").fetchall()
        home.run("dd", "if=/dev/zero", f"of={path}", "bs=100", "count=1", "conv=notrunc")  # closing it here unlocks it

        assert "Another program has" in doctor(home)


def test_forgetting_deletes_the_damaged_file_too(home):
    header(home.root / "index.db")
    doctor(home)

    home.json("forget", *home.found("okapi"))

    assert b"okapi" not in home.bytes_on_disk()


def test_an_erasure_deletes_the_damaged_file_too(home):
    header(home.root / "lore.db")
    assert "when you miss nothing" in doctor(home)

    home.json("erase", "--apply", "--yes", input="pnpm", tty=False)

    assert b"pnpm" not in home.bytes_on_disk()


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(sql("DROP TABLE words; DROP TABLE bookmarks"), id="dropped tables"),
        pytest.param(sql("UPDATE bookmarks SET problem = CAST(x'ff' AS TEXT)"), id="note that is no text"),
        pytest.param(sql("PRAGMA user_version = 0"), id="version"),
        pytest.param(first_page_of("threads"), id="page of the conversations"),
        pytest.param(first_page_of("words_data"), id="page of the word index"),
        pytest.param(first_page_of("threads_by_session"), id="page of an index"),
        header,
        schema,
        last_page_cut,
    ],
)
def test_the_index_keeps_conversations_whose_transcript_is_gone(home, damage):
    home.talk("What is a zebra? " * 900)
    home.json("index")
    before, path = home.contents(), home.root / "index.db"
    damage(path)

    assert_mended(home, "index.db", path.read_bytes())

    assert home.contents() == before and len(home.found("okapi")) == len(home.found("zebra")) == 1


def test_lost_entries_are_counted_and_read_again_where_they_can_be(home):
    home.talk("What is a zebra?")
    home.json("index")
    first_page_of("entries")(path := home.root / "index.db")

    assert "Entries that could not be saved: 4." in assert_mended(home, "index.db", path.read_bytes())

    assert home.found("zebra") and not home.found("okapi")


def test_lost_entries_come_back_from_the_log_if_conversations_sync(home, tmp_path):
    home.json("sync", "init", tmp_path)
    home.json("config", "set", "sync_classes", "memory,sessions")
    gone = home.talk("What is a zebra?")
    home.json("index")
    gone.path.unlink()
    first_page_of("entries")(home.root / "index.db")

    doctor(home)

    assert len(home.found("zebra")) == 1


@pytest.mark.parametrize("damage", [header, first_page_of("notes"), sql("DROP TABLE marks"), last_page_cut])
def test_damaged_vectors_are_deleted(home, damage):
    vector_database.create(home.root)
    assert "failed" not in doctor(home)
    damage(home.root / "vectors.db")

    assert "vectors.db is damaged" in doctor(home) and not vector_database.exists(home.root)


def test_every_table_is_either_computed_again_or_carried_over():
    computed = {*apply_ops.STATE_TABLES, *beliefs_apply.CACHE_TABLES, "heads", "due", "seals", "lanes"}
    computed.add("lane_summaries")
    with closing(database.open_temporary()) as db:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'belief_words_*'"
        assert {name for (name,) in db.execute(query)} == {"ops", "sqlite_sequence", *computed, *backups.LOCAL_TABLES}


INTEGERS = st.integers(-(2**63), 2**63 - 1)
LONG = st.integers(0, 3000).map(lambda size: random.Random(size).randbytes(size))


@settings(max_examples=30)
@given(st.dictionaries(INTEGERS, st.tuples(st.none() | INTEGERS, st.text(), LONG)))
def test_carving_reads_what_sqlite_wrote(tmp_path_factory, written):
    path = tmp_path_factory.mktemp("carving") / "rows.db"
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA page_size = 1024; CREATE TABLE rows (a, b, c)")
        db.executemany("INSERT INTO rows (rowid, a, b, c) VALUES (?, ?, ?, ?)", [(k, *v) for k, v in written.items()])

    with open(path, "rb") as file:
        assert {rowid: tuple(values) for rowid, values in read_raw_pages.rows(file, 1024)} == written
