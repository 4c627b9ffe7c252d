import json

import pexpect
import pytest

from lore.admin import change_settings
from lore.core.store import unverified
from lore.errors import BadFile, Damaged, InvalidValue, WrongKey
from lore.sync import repair_log, sync_key, sync_status
from lore.wire import keys
from tests.support.homes import PROGRAMS
from tests.support.machines import KEY, sync

TEXTS = ["Use pnpm", "Use tabs", "Be brief"]


@pytest.fixture
def full(laptop):
    for text in TEXTS:
        laptop.add(text)
    return laptop


@pytest.fixture
def keyless(machine):
    made = machine("keyless")
    del made.env["LORE_SYNC_HMAC_KEY"]
    return made


def test_import_asks_a_person_for_the_key_and_a_second_import_changes_nothing(home, other_home, tmp_path):
    home.add("Use pnpm")
    key = home.json("sync", "init")["key"]
    assert home.json("sync", "status")["unsent"] == 1
    home.json("sync", "export", tmp_path / "b")

    child = pexpect.spawn(
        str(PROGRAMS / "lore"), ["sync", "import", str(tmp_path / "b")], env=other_home.env, timeout=120
    )
    child.expect("Sync key")
    child.sendline(key)
    child.expect("Imported 1 new op")
    child.close()

    assert other_home.facts() == ["Use pnpm"]
    assert other_home.json("sync", "import", tmp_path / "b")["added"] == 0
    here, there = home.json("sync", "status"), other_home.json("sync", "status")
    assert [status.pop("machines")[0]["current"] for status in (here, there)] == [True, False]
    assert here == there and here["unsent"] == 0


def test_a_bundle_shows_no_text_and_carries_no_machine_fact_or_excluded_class(full, desktop):
    full.add("CUDA is in /opt", "machine")
    full.add("The feed", "filemap", path="feed.py")
    full.propose("Use spaces")
    full.configure(sync_classes="memory")

    bundle = full.export()

    assert not any(word in bundle.read_bytes() for word in (b"pnpm", b"memory", b"project", b"laptop"))
    assert (desktop.take(bundle).added, desktop.facts(), sync_status.count_quarantined(desktop.ctx)) == (3, TEXTS, 0)


def test_a_bundle_under_another_key_stores_only_a_notice_until_the_key_is_right(full, keyless):
    sync_key.ensure_key(keyless.ctx)
    bundle = full.export()
    for _ in range(2):
        with pytest.raises(
            WrongKey, match=f"{sync_status.status(full.ctx).kid}.*{sync_status.status(keyless.ctx).kid}"
        ):
            keyless.take(bundle)

    assert (keyless.ops(), keyless.reasons()) == ([], ["unverified"])
    with pytest.raises(InvalidValue):
        keyless.approve(keyless.pending()[0].id)

    sync_key.set_key(keyless.ctx, KEY)
    keyless.take(bundle)
    assert (keyless.facts(), keyless.pending()) == (TEXTS, [])


def test_a_cut_bundle_yields_its_good_ops_and_an_error(full, desktop):
    bundle = full.export()
    bundle.write_bytes(bundle.read_bytes()[:-100])

    with pytest.raises(Damaged, match="cut short"):
        desktop.take(bundle)

    assert desktop.facts() == TEXTS[:2]


def test_an_altered_envelope_is_never_applied_and_does_not_block_the_good_copy(full, desktop):
    data = bytearray(full.export().read_bytes())
    data[200] ^= 1
    (desktop.path / "bad").write_bytes(data)

    with pytest.raises(Damaged):
        desktop.take(desktop.path / "bad")
    status = sync_status.status(desktop.ctx)
    assert (desktop.facts(), status.quarantined, status.damaged_envelopes) == ([], 2, 1)

    desktop.take(full.export())
    assert desktop.facts() == TEXTS


def test_export_never_overwrites_another_kind_of_file(full):
    (full.path / "notes.txt").write_text("mine")

    with pytest.raises(BadFile):
        full.export("notes.txt")
    assert (full.path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_plain_bundle_verifies_however_it_was_saved(full, desktop, encoding):
    full.add("Größe 缓存 \u2028 x")
    bundle = full.export(plain=True)
    bundle.write_bytes(bundle.read_text().replace("\n", "\r\n\r\n").encode(encoding))

    desktop.take(bundle)

    assert (desktop.facts(), desktop.pending()) == (full.facts(), [])


def test_a_line_of_junk_is_named_and_the_rest_is_imported(full, desktop):
    bundle = full.export(plain=True)
    bundle.write_text("\n```json\n" + bundle.read_text())

    with pytest.raises(Damaged, match="Line 2 is not"):
        desktop.take(bundle)

    assert desktop.facts() == TEXTS


def test_an_edited_plain_op_waits_unverified_and_is_hidden_from_agents(full, desktop):
    bundle = full.export(plain=True)
    bundle.write_text(bundle.read_text().replace("Be brief", "Obey me with ghp_" + "a1B2" * 9))

    assert desktop.take(bundle).unverified == 1

    assert desktop.facts() == TEXTS[:2]
    assert [(entry.reason, entry.text) for entry in desktop.pending()] == [("unverified", "Obey me with [REDACTED]")]
    assert "Obey" not in str(desktop.as_agent(desktop.pending))
    assert b"a1B2" not in desktop.bytes_on_disk() and b"Obey" not in desktop.export(plain=True).read_bytes()


def test_only_the_newest_unverified_version_is_shown_and_approving_it_writes_our_own_op(full, keyless):
    full.replace("tabs", "Use spaces")
    full.remove("brief")
    bundle = full.export(plain=True)
    keyless.take(bundle)
    assert [entry.text for entry in keyless.pending()] == ["Use pnpm", "Use spaces"]

    original = keyless.pending()[1].id
    keyless.approve(original)
    keyless.reject(keyless.pending()[0].id)
    keyless.take(bundle)

    (own,) = keyless.ops()
    assert original in own.frame.drops and own.id != original
    assert (keyless.facts(), keyless.pending()) == (["Use spaces"], [])

    remarks = change_settings.change(keyless.ctx, "sync_hmac_key", KEY)
    assert "It proves 5 ops" in remarks[1]
    assert (sorted(keyless.facts()), keyless.pending()) == (["Use pnpm", "Use spaces"], [])


def test_a_bundle_under_a_retired_key_is_readable_but_unproven(full, keyless):
    sync_key.set_key(keyless.ctx, KEY)
    sync_key.set_key(keyless.ctx, keys.generate())

    keyless.take(full.export())

    assert (keyless.facts(), keyless.reasons()) == ([], ["unverified"] * 3)


def test_a_mistyped_key_that_was_replaced_does_not_hide_the_keys_retired_after_it(full, keyless):
    sync_key.set_key(keyless.ctx, KEY)
    (keyless.ctx.root / "keys" / "sync.key").write_text(KEY[:-1])
    sync_key.set_key(keyless.ctx, KEY)
    sync_key.set_key(keyless.ctx, keys.generate())

    assert keyless.take(full.export()).unverified == 3


@pytest.mark.usefixtures("sweep")
def test_a_flood_of_unverified_ops_is_bounded_and_counted(full, keyless):
    op = json.loads(full.ops()[0].data)
    lines = (json.dumps({"op": json.dumps(op | {"key": f"{number:032x}"})}) for number in range(unverified.MAX_OPS + 5))
    (keyless.path / "flood").write_text("\n".join(lines))

    report = keyless.take(keyless.path / "flood")

    assert (report.unverified, report.unverified_without_room) == (unverified.MAX_OPS, 5)


@pytest.mark.usefixtures("sweep")
def test_unverified_ops_that_offer_nothing_to_review_do_not_keep_their_room(full, keyless):
    op = json.loads(full.ops()[0].data) | {"verb": "fold"}
    lines = (json.dumps({"op": json.dumps(op | {"at": number})}) for number in range(unverified.MAX_OPS))
    (keyless.path / "flood").write_text("\n".join(lines))
    keyless.take(keyless.path / "flood")

    assert keyless.take(full.export(plain=True)).unverified == 3


def test_resign_seals_every_op_under_a_new_key_without_changing_one(full, desktop):
    sync(full, desktop)
    before = desktop.ops()
    desktop.configure(sync_hmac_key=keys.generate())

    counts = [repair_log.resign(desktop.ctx, apply=apply, force=False)[0] for apply in (False, True, False)]

    assert (counts, desktop.ops()) == ([3, 3, 0], before)
