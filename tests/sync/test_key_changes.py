"""A shared folder around a rotation, when its files arrive in any order."""

import shutil
from pathlib import Path

import pytest

from lore.erasing import erase_secret
from lore.errors import WrongKey
from lore.sync import rotate_key, sync_key, sync_remotes, sync_status
from lore.sync.exchange import SyncCounts
from tests.support.machines import KEY, Machine


@pytest.fixture
def shared(folder_remote, laptop, desktop):
    for each in (laptop, desktop):
        del each.env["LORE_SYNC_HMAC_KEY"]
        each.configure(**folder_remote)
        sync_key.set_key(each.ctx, KEY)
    laptop.add("Use pnpm")
    laptop.sync()
    desktop.sync()
    return Path(folder_remote["sync_url"])


def rotate(machine, *, new_key=True, force=False):
    return rotate_key.rotate(machine.ctx, sync_remotes.no_progress, new_key=new_key, force=force)


def test_envelopes_that_come_before_their_marker_are_read_once_the_key_is_right(shared, laptop, desktop):
    marker = (shared / "kid").read_bytes()
    laptop.add("Deploy from main")
    key = rotate(laptop).new_key
    late = (shared / "kid").read_bytes()
    (shared / "kid").write_bytes(marker)
    assert desktop.sync().other_key == 2

    (shared / "kid").write_bytes(late)
    sync_key.set_key(desktop.ctx, key)

    assert desktop.sync() == SyncCounts(pulled=1, deleted=1)
    assert laptop.sync() == desktop.sync() == SyncCounts()


def test_without_its_marker_a_folder_is_pinned_by_its_envelopes(shared, laptop, desktop):
    rotate(laptop)
    (shared / "kid").unlink()

    with pytest.raises(WrongKey):
        desktop.sync()


@pytest.fixture
def straggler(shared, laptop, desktop, tmp_path):
    desktop.configure(sync_url=shutil.copytree(shared, tmp_path / "behind"))
    desktop.add("Written late, with zebraquartz")
    desktop.sync()
    rotate(laptop)
    shutil.copytree(tmp_path / "behind", shared, dirs_exist_ok=True, ignore=shutil.ignore_patterns("kid"))


@pytest.mark.parametrize("decide", [Machine.approve, Machine.reject])
def test_what_lands_under_the_old_key_is_staged_and_stays_until_it_is_reviewed(straggler, laptop, decide):
    assert (laptop.sync(), laptop.sync()) == (SyncCounts(unverified=1, deleted=1), SyncCounts())
    assert (laptop.facts(), laptop.reasons()) == (["Use pnpm"], ["unverified"])

    decide(laptop, laptop.pending()[0].id)

    assert laptop.sync().deleted == 1


def test_an_erased_secret_does_not_come_back_from_under_the_old_key(straggler, shared, laptop):
    erase_secret.everywhere(laptop.ctx, "zebraquartz", sync_remotes.no_progress)

    assert (laptop.sync(), laptop.pending(), len(list(shared.glob("*/*/*")))) == (SyncCounts(), [], 2)
    assert b"zebraquartz" not in laptop.bytes_on_disk()


def test_a_repin_keeps_what_is_already_under_the_new_key_and_refuses_what_it_cannot_read(shared, laptop, desktop):
    marker = (shared / "kid").read_bytes()
    sync_key.set_key(desktop.ctx, rotate(laptop).new_key)
    desktop.add("Under the new key")
    desktop.sync()
    (shared / "kid").write_bytes(marker)

    assert rotate(laptop, new_key=False).outcomes[0].error is None
    assert laptop.facts() == ["Use pnpm", "Under the new key"]

    rotate(desktop)
    (shared / "kid").write_bytes(marker)
    assert rotate(laptop, new_key=False).outcomes[0].error.code == "invalid_value"


def test_a_repin_drops_nothing_that_it_could_not_read(shared, laptop, desktop, tmp_path):
    desktop.add("Written late")
    before = set(shared.glob("*/*/*"))
    desktop.sync()
    (late,) = set(shared.glob("*/*/*")) - before
    late.write_bytes(b"half")
    sync_key.set_key(laptop.ctx, "a passphrase that is long enough")

    (outcome,) = rotate(laptop, new_key=False).outcomes

    assert outcome.error.code == "damaged" and late.exists()


def test_a_machine_that_missed_a_rotation_cannot_put_the_old_key_back(shared, laptop, desktop):
    rotate(laptop)

    assert rotate(desktop, new_key=False, force=True).outcomes[0].error.code == "wrong_key"
    assert laptop.sync() == SyncCounts()


def test_an_erased_proposal_leaves_no_gap_where_proposals_do_not_sync(shared, laptop, desktop):
    desktop.configure(sync_classes="memory")
    laptop.propose("An earlier one")
    laptop.propose("The door code is 4711-0815")
    erase_secret.everywhere(laptop.ctx, "4711-0815", sync_remotes.no_progress)

    assert (desktop.sync().pulled, sync_status.status(desktop.ctx).missing) == (3, [])
