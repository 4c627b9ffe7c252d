"""Starting, stopping and misconfiguring a hub."""

import os
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from lore.erasing import erase_secret
from lore.errors import Unreachable
from lore.sync import sync_remotes
from lore.wire import calls, envelope_header
from tests.support.servers import Hub, wait_for


def test_with_no_set_up_it_runs_on_loopback_in_an_owner_only_file(tmp_path, start):
    hub = Hub(tmp_path)
    del hub.env["LORE_HUB_DB"]
    assert hub.json("token", "list")["error"]["code"] == "bad_file"

    assert start(hub).url.startswith("http://127.0.0.1:")

    assert hub.run("token", "create", "me").stdout.startswith("lorehub_")
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / ".local/share/lore").iterdir()} == {0}


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_a_stop_finishes_the_request_under_way(tmp_path, start):
    hub = Hub(tmp_path / "hub")
    hub.afresh = True
    start(hub)
    body = calls.encode(calls.PutCall([bytes(envelope_header.MIN_BYTES)]))
    head = f"POST /v2/put HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer {hub.token()}\r\nExpect: 100-continue\r\n"
    with socket.create_connection(("127.0.0.1", hub.port)) as client:
        client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
        assert b"100 Continue" in client.recv(1000)
        hub.process.terminate()
        wait_for(lambda: refuses_connections(hub.port))
        client.sendall(body)
        assert b"200 OK" in client.recv(1000)

    assert hub.process.wait() == 0 == hub.stop()
    assert hub.sql("SELECT count(*) FROM envelopes") == [(1,)]


def test_a_purge_that_a_reader_prevents_is_made_up_for_after_a_kill(hub, laptop):
    laptop.configure(sync_url=hub.url, sync_token=hub.token())
    laptop.add("The door code is 4711-0815")
    laptop.sync()
    ((sealed,),) = hub.sql("SELECT data FROM envelopes")

    def is_on_disk():
        return any(sealed[100:132] in path.read_bytes() for path in hub.log.parent.glob("hub.db*"))

    with closing(sqlite3.connect(hub.db, isolation_level=None)) as backup:
        backup.executescript("BEGIN; SELECT count(*) FROM envelopes")
        erase_secret.everywhere(laptop.ctx, "4711-0815", sync_remotes.no_progress)
        hub.stop(kill=True)
        assert "not yet out of the files" in hub.log.read_text()
        backup.execute("COMMIT")
        assert backup.execute("SELECT count FROM deletions").fetchone() == (1,)
        hub.start()
        wait_for(lambda: backup.execute("SELECT count FROM deletions").fetchone() == (0,))
    assert not is_on_disk()


def test_on_postgresql_an_erased_envelope_leaves_the_tables_files_with_a_full_vacuum(postgres, start, tmp_path, laptop):
    hub = start(Hub(tmp_path / "hub", postgres.database()))
    laptop.configure(sync_url=hub.url, sync_token=hub.token())
    laptop.add("The door code is 4711-0815")
    laptop.sync()
    ((sealed, oid),) = hub.sql("SELECT data, oid FROM envelopes, pg_database WHERE datname = current_database()")

    def is_on_disk(*commands):
        postgres.run("psql", hub.db, *(f"--command={each}" for each in (*commands, "CHECKPOINT")))
        return any(sealed[100:132] in path.read_bytes() for path in (postgres.folder / f"data/base/{oid}").iterdir())

    assert is_on_disk()
    erase_secret.everywhere(laptop.ctx, "4711-0815", sync_remotes.no_progress)
    assert not is_on_disk("VACUUM FULL envelopes")


def test_a_hub_whose_file_is_removed_acknowledges_nothing(hub, laptop):
    laptop.configure(sync_url=hub.url, sync_token=hub.token())
    laptop.add("Use pnpm")
    os.remove(hub.db)

    with pytest.raises(Unreachable, match="unwritable"):
        laptop.sync()


def test_what_cannot_work_is_named(hub, tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, and long enough to have a header" * 9)
    with closing(sqlite3.connect(tmp_path / "other.store.db()")) as other:
        other.execute("CREATE TABLE mine (x)")

    for arguments, code in (
        (["serve", "--port", str(hub.port)], "invalid_value"),
        (["serve", "--db", "mysql://127.0.0.1/hub"], "invalid_value"),
        (["serve", "--db", "postgresql://me:hunter2@[bad/hub"], "invalid_value"),
        (["serve", "--db", str(tmp_path / "notes.txt")], "bad_file"),
        (["serve", "--db", str(tmp_path / "other.store.db()")], "bad_file"),
        (["token", "create", "a b"], "invalid_name"),
        (["account", "quota", "nobody", "1G"], "match_not_found"),
        (["account", "quota", "me", "lots"], "usage"),
    ):
        error = hub.json(*arguments)["error"]
        assert error["code"] == code and error["hint"] and "hunter2" not in str(error)

    hub.sql("INSERT INTO hub_migrations VALUES ('9999_later')")
    assert hub.json("serve")["error"]["code"] == "newer_format"


def test_replicas_start_together_on_an_empty_database_and_outlive_its_restart(postgres, start, tmp_path, laptop):
    db = postgres.database()
    with ThreadPoolExecutor(3) as pool:
        hub, *_ = pool.map(lambda name: start(Hub(tmp_path / name, db)), "abc")
    laptop.configure(sync_url=hub.url, sync_token=hub.token())
    laptop.add("Use pnpm")
    laptop.sync()

    postgres.stop()
    try:
        assert httpx2.get(f"{hub.url}/health", trust_env=False, timeout=60).status_code == 503
        with pytest.raises(Unreachable, match="PostgreSQL"):
            hub.database()
    finally:
        postgres.start()

    laptop.add("Deploy from main")
    assert laptop.sync().pushed == 1
