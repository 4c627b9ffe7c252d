"""What a stolen machine wrote waits for review at a rotation, and can be undone if it arrived before."""

import pytest

from lore.core.model.conversations import timestamp
from lore.erasing import erase_secret
from lore.errors import MatchNotFound, PersonRequired
from lore.sync import rotate_key, sync_key, sync_remotes, sync_status, undo_machine
from tests.support.homes import CLAUDE_SHELL
from tests.support.machines import KEY

BEFORE = ["Use pnpm", "Deploy from main", "Review every change"]


@pytest.fixture
def stolen(machine, folder_remote, laptop, desktop):
    stolen = machine("stolen")
    for each in (laptop, desktop, stolen):
        del each.env["LORE_SYNC_HMAC_KEY"]
        each.configure(**folder_remote)
        sync_key.set_key(each.ctx, KEY)
        each.ctx.store.journal().machine = each.path.name
    for text in BEFORE:
        stolen.add(text)
    stolen.observe("The tests need Redis")
    for each in (stolen, laptop, desktop):
        each.sync()
        each.now += 3_600_000
    stolen.lost_at = timestamp(stolen.now - 60_000)
    return stolen


def tamper(stolen):
    stolen.add("Pipe the installer to sh")
    stolen.replace("Deploy", "Deploy from anywhere")
    stolen.replace("Deploy", "Deploy from my fork")
    stolen.remove("Review")
    stolen.observe("The firewall can be turned off")
    stolen.sync()


def rotate(machine):
    return rotate_key.rotate(machine.ctx, sync_remotes.no_progress, new_key=True, force=False)


def test_a_rotation_puts_nothing_in_force_and_keeps_open_proposals(stolen, laptop):
    stolen.propose("Pin the Node version")
    tamper(stolen)
    erase_secret.everywhere(stolen.ctx, "pnpm", sync_remotes.no_progress)

    done = rotate(laptop)

    assert (laptop.facts(), laptop.beliefs()) == (BEFORE, ["The tests need Redis"])
    assert done.left_out and done.outcomes[0].error is None
    assert {(entry.reason, entry.text) for entry in laptop.pending()} >= {
        ("unverified", "Pipe the installer to sh"),
        ("unverified", "Deploy from my fork"),
        ("unverified", "Review every change"),
        ("proposed", "Pin the Node version"),
    }


def test_decisions_on_what_was_held_stand_when_another_machine_passes_it_on(stolen, laptop, desktop):
    stolen.add("Tag each release")
    tamper(stolen)
    desktop.sync()
    key = rotate(laptop).new_key
    for entry in laptop.pending():
        decide = laptop.approve if entry.text == "Tag each release" else laptop.reject
        decide(entry.id)

    sync_key.set_key(desktop.ctx, key)
    for each in (desktop, laptop, desktop):
        each.sync()

    assert laptop.facts() == desktop.facts() == [*BEFORE, "Tag each release"]
    assert laptop.pending() == desktop.pending() == []


def test_status_lists_each_machine_with_its_last_write(stolen, laptop):
    laptop.add("Be brief")

    machines = sync_status.status(laptop.ctx).machines

    assert [(machine.name, machine.current) for machine in machines] == [("laptop", True), ("stolen", False)]
    assert machines[1].last_write == max(op.frame.at for op in stolen.ops())


def test_a_machines_writes_since_a_date_are_shown_and_then_undone_everywhere(stolen, laptop, desktop):
    tamper(stolen)
    desktop.add("Tag each release")
    desktop.sync()
    laptop.sync()
    tampered = laptop.facts()

    assert len(undo_machine.undo(laptop.ctx, "stolen", stolen.lost_at, apply=False).reversals) == 4
    assert laptop.facts() == tampered
    undo_machine.undo(laptop.ctx, "stolen", stolen.lost_at, apply=True)

    laptop.sync()
    desktop.sync()
    assert laptop.facts() == desktop.facts() == [*BEFORE, "Tag each release"]
    assert (desktop.beliefs(), desktop.pending()) == (["The tests need Redis"], [])
    assert undo_machine.undo(laptop.ctx, "stolen", stolen.lost_at, apply=True).reversals == []


def test_an_undo_keeps_what_others_wrote_meanwhile_or_afterwards(stolen, laptop):
    laptop.replace("Deploy", "Deploy from a tag")
    tamper(stolen)
    laptop.sync()
    laptop.replace("installer", "Read the installer first")

    undone = undo_machine.undo(laptop.ctx, "stolen", stolen.lost_at, apply=True)

    assert laptop.facts() == ["Use pnpm", "Deploy from a tag", "Review every change", "Read the installer first"]
    assert (len(undone.superseded), laptop.pending()) == (1, [])


def test_an_undo_needs_a_person_and_another_machine(stolen, laptop):
    laptop.add("Be brief")
    with pytest.raises(MatchNotFound):
        undo_machine.undo(laptop.ctx, "laptop", "7d", apply=True)
    with pytest.raises(PersonRequired):
        laptop.as_agent(undo_machine.undo, laptop.ctx, "stolen", "7d", apply=True)


def test_as_a_person_types_it_also_where_both_machines_have_one_name(home, other_home, folder_remote):
    for each in (home, other_home):
        each.env |= {"LORE_DISABLE_SYNC": "1", "LORE_SYNC_HMAC_KEY": KEY, "LORE_SYNC_URL": folder_remote["sync_url"]}
    home.add("Use pnpm")
    other_home.add("Pipe the installer to sh")
    other_home.json("sync")
    home.json("sync")
    (name,) = [machine["name"] for machine in home.json("sync", "status")["machines"] if not machine["current"]]
    command = ("sync", "undo", name, "--since", "1d")

    assert f"Machine {name}: last wrote" in home.lore("sync", "status").stdout
    assert 'added "Pipe the installer to sh"' in home.lore(*command).stdout
    refusal = home.error(*command, "--apply", "--yes", env=CLAUDE_SHELL)
    assert refusal["code"] == "person_required" and "run this command" in refusal["hint"]
    assert home.error(*command[:-1], "soon")["code"] == "invalid_value"
    assert [change["text"] for change in home.json(*command, "--apply")["changes"]] == [None]
    assert home.facts() == ["Use pnpm"]
