"""Folders and repositories as other programs leave them."""

import errno
import os
from pathlib import Path

import pytest

from lore.errors import Unreachable, Unwritable
from lore.sync import rotate_key, sync_key, sync_remotes
from lore.sync.exchange import SyncCounts
from tests.support.machines import KEY


@pytest.fixture
def shared(folder_remote, laptop, desktop):
    for machine in (laptop, desktop):
        machine.configure(**folder_remote)
    laptop.add("Use pnpm")
    return Path(folder_remote["sync_url"])


def evict(path):
    """Leave a placeholder, as iCloud Drive does. Returns what downloads the file again."""
    data = path.read_bytes()
    placeholder = path.rename(path.with_name(f".{path.name}.icloud"))
    placeholder.write_bytes(b"bplist00")
    return lambda: placeholder.rename(path).write_bytes(data)


@pytest.mark.parametrize("there", ["sha1", "sha256"])
@pytest.mark.parametrize("here", ["sha1", "sha256"])
def test_git_syncs_whatever_the_two_hash_algorithms(laptop, desktop, home, tmp_path, here, there):
    home.git("init", "-q", "--bare", f"--object-format={there}", tmp_path / "memory.git")
    for machine in (laptop, desktop):
        machine.env["GIT_DEFAULT_HASH"] = here
        machine.configure(sync_url=f"git+{(tmp_path / 'memory.git').as_uri()}")
        machine.add(f"From {machine.path.name}")

    assert (laptop.sync(), desktop.sync()) == (SyncCounts(pushed=1), SyncCounts(pulled=1, pushed=1))
    assert laptop.sync() == SyncCounts(pulled=1)


@pytest.mark.parametrize("name", ["@eaDir", "#recycle", "@Recycle", "$RECYCLE.BIN", "System Volume Information"])
def test_a_folder_with_only_a_systems_own_entries_counts_as_empty(shared, laptop, name):
    (shared / name).mkdir(parents=True)

    assert laptop.sync() == SyncCounts(pushed=1)


def test_an_icloud_placeholder_is_reported_until_it_is_downloaded_and_holds_up_nothing_else(shared, laptop, desktop):
    laptop.sync()
    (envelope,) = shared.glob("*/*/*")
    download = evict(envelope)
    laptop.add("Be brief", "user")
    assert laptop.sync() == SyncCounts(pushed=1)

    with pytest.raises(Unreachable, match="iCloud"):
        desktop.sync()
    assert desktop.facts() == ["Be brief"]

    download()
    assert desktop.sync() == SyncCounts(pulled=1)


def test_a_folder_whose_marker_is_in_icloud_is_not_taken_for_a_new_one(shared, laptop, desktop):
    laptop.sync()
    for path in [shared / "kid", *shared.glob("*/*/*")]:
        evict(path)

    with pytest.raises(Unreachable, match="iCloud"):
        desktop.sync()
    assert not (shared / "kid").exists()


def test_a_rotation_removes_placeholders_too(shared, laptop):
    del laptop.env["LORE_SYNC_HMAC_KEY"]
    sync_key.set_key(laptop.ctx, KEY)
    laptop.sync()
    evict(next(shared.glob("*/*/*")))

    rotate_key.rotate(laptop.ctx, sync_remotes.no_progress, new_key=True, force=False)

    assert list(shared.rglob("*.icloud")) == []


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT, errno.EROFS])
def test_a_folder_that_takes_no_more_is_not_blamed_on_the_store(shared, laptop, monkeypatch, number):
    def refuse(_):
        raise OSError(number, os.strerror(number))

    with monkeypatch.context() as patch, pytest.raises(Unwritable) as raised:
        patch.setattr(os, "fsync", refuse)
        laptop.sync()

    assert "shared folder" in raised.value.message
    assert str(laptop.ctx.root) not in str(raised.value) and "LORE_ROOT" not in str(raised.value)
    assert laptop.sync() == SyncCounts(pushed=1)
