"""Seeded schedules in which secrets leak and are erased, while other machines edit, propose and believe."""

import os
import re

import pytest

from lore.core.model.ops import Cite, Hold, Propose, Put, PutOrDel, Reject
from lore.erasing import erase_secret
from lore.sync import verify_log
from tests.core.test_schedules import ANYTHING, STEPS, World, assert_converged
from tests.erasing.test_erasure import card
from tests.support.machines import sync

SEEDS = range(int(os.environ.get("SCHEDULES", 10)))
SECRETS = ["quince-4711-tart", "marmalade-0815"]
ACTIONS = [action for action in ANYTHING if action != "erase"]
ACTIONS += ["erase_secret", "observe", "learn", "propose", "change"] * 2 + ["dream", "meet"]


class LeakyWorld(World):
    def __init__(self, seed, make):
        super().__init__(seed, make)
        self.erased = set()
        self.every_op = {}

    def step(self, actions):
        super().step(actions)
        for machine in self.machines:
            self.every_op |= {op.id: op for op in machine.ops()}

    def text(self):
        """Each has a name of its own, by which it is known with or without its secrets."""
        self.texts += 1
        leaked = [secret for secret in SECRETS if self.random.random() < 0.3]
        return " ".join([f"t{self.texts}t", *leaked])

    def observe(self, machine):
        machine.observe(self.text())

    def learn(self, machine):
        card(machine, self.text(), self.text(), ("claude", f"session-{self.texts}"))

    def dream(self, machine):
        machine.dream()

    def erase_secret(self, machine):
        secret = self.random.choice(SECRETS)
        erase_secret.run(machine.ctx, secret, apply=True)
        self.erased.add(secret)
        assert secret.encode() not in machine.bytes_on_disk()

    def holds_erased(self, text):
        return any(secret in text for secret in self.erased)


def name(text):
    return re.search(r"t\d+t", text)[0]


def assert_no_secret_is_left(world):
    for machine in world.machines:
        machine.add(" ".join(world.erased), "user")
        assert not world.holds_erased(machine.bytes_on_disk().decode("latin-1"))


def assert_no_clean_text_is_lost(world, machine):
    written = list(world.every_op.values())
    # A belief that says a secret goes with its quotes and its proposal.
    gone = {op.item.key for op in written if isinstance(op.body, Hold) and world.holds_erased(op.body.claim.text)}
    written = [op for op in written if getattr(op.body, "belief", "") not in gone]
    held = {op.id: op for op in machine.ops()}

    clean = [
        op
        for op in written
        if isinstance(op.body, PutOrDel | Propose | Hold) and not world.holds_erased(op.data.decode())
    ]
    assert [op for op in clean if op.id not in held] == []

    quotes = {name(op.body.quote) for op in held.values() if isinstance(op.body, Cite) and op.body.quote}
    assert {name(op.body.quote) for op in written if isinstance(op.body, Cite) and op.body.quote} <= quotes

    # Whatever no person replaced, removed or decided is the fact or waits for review, with or without its secret.
    decisions = [
        op for op in world.every_op.values() if isinstance(op.body, PutOrDel | Reject) and not op.frame.stands_for
    ]
    dropped = {op_id for op in decisions for op_id in op.frame.drops}
    dropped |= {op_id for op in world.every_op.values() if op.id in dropped for op_id in op.frame.stands_for}
    standing = [op for op in written if isinstance(op.body, Put | Propose) and op.body.value]
    standing = [op for op in standing if not op.frame.stands_for and op.id not in dropped]
    visible = machine.facts() + machine.facts("filemap")
    for entry in machine.pending():
        visible += [value.text for value in (entry.value, *(choice.value for choice in entry.choices)) if value]
    rejected = [
        op.body.value.text for op in written if isinstance(op.body, Propose) and op.body.value and op.id in dropped
    ]
    assert {name(op.body.value.text) for op in standing} <= set(map(name, visible + rejected))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.usefixtures("sweep")
def test_any_schedule_with_erasures_leaves_no_secret_and_loses_no_clean_text(seed, machine):
    world = LeakyWorld(seed, machine)
    for _ in range(STEPS):
        world.step(ACTIONS)
    world.step(["erase_secret"])

    world.settle()

    assert_converged(world.machines)
    assert all(verify_log.verify(one.ctx.store.journal()).ok for one in world.machines)
    assert_no_clean_text_is_lost(world, world.machines[-1])
    assert_no_secret_is_left(world)
    sync(*world.machines)
    assert_converged(world.machines)
