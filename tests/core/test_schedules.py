"""Seeded schedules of writes, deliveries and accidents over three to five real stores."""

import os
import random
import shutil
from contextlib import suppress
from types import SimpleNamespace

import pytest

from lore.core.caps_and_overflow import cost_against_cap
from lore.core.find_by_name import FactSelector
from lore.core.model.facts import FactDraft
from lore.core.model.ops import Erase, PutOrDel
from lore.core.store import apply_ops, facts_query, log
from lore.core.write import erase, receive
from lore.errors import CapExceeded, Damaged, InvalidValue, MatchNotFound, Stale, Unreachable, WrongKey
from lore.memory import edit_facts, history_and_undo, snapshot
from lore.review import decide, review_queue
from lore.sync import sync_remotes, sync_status, verify_log
from lore.sync.exchange import SyncCounts
from lore.sync.local_envelopes import LocalEnvelopes
from lore.sync.remote_state import RemoteState
from lore.sync.transports.folder import FolderRemote
from lore.wire import calls
from tests.support.machines import KEY, sync

pytestmark = pytest.mark.usefixtures("sweep")

SEEDS = range(int(os.environ.get("SCHEDULES", 16)))
STEPS = 70
DAY = 86_400_000
EVERYTHING = "memory,filemap,pending,beliefs"


class World:
    def __init__(self, seed, make, count=None):
        self.random = random.Random(seed)
        names = range(count or self.random.randint(3, 5))
        self.machines = [make(f"m{name}", memory_cap=self.random.choice([40, 90, 9000])) for name in names]
        for machine in self.machines:
            machine.now += self.random.choice([0, DAY, -DAY])
        self.shelf = self.machines[0].path.parent / "shelf"
        self.bundles, self.backups = [], []
        self.written = set()  # every acknowledged op
        self.texts = 0

    def step(self, actions):
        machine, action = self.random.choice(self.machines), self.random.choice(actions)
        try:
            getattr(self, action)(machine)
        except (CapExceeded, Stale):
            pass
        except InvalidValue as refusal:
            assert action == "decide" and "belongs to" in refusal.message  # two facts would share a topic
        self.written |= {op.id for op in machine.ops()}
        spaces = machine.ctx.scopes.cap_groups()
        told, _ = snapshot.read(machine.ctx.store.db(), spaces, machine.now)
        assert sum(map(cost_against_cap, told.get("This project", []))) <= spaces["project"].cap

    def text(self):
        self.texts += 1
        return self.random.choice([f"fact {self.texts}.", f"common {self.random.randint(1, 3)}"])

    def some_fact(self, machine):
        space = machine.ctx.scopes.cap_groups()[self.random.choice(["project", "project", "filemap"])]
        facts = sorted(facts_query.in_group(machine.ctx.store.db(), space), key=lambda fact: fact.text)
        return FactSelector(space.name, self.random.choice(facts[:3]).item.key) if facts else None

    def add(self, machine):
        name = f"n{self.random.randint(1, 2)}"
        self.random.choice(
            [
                lambda: machine.add(self.text()),
                lambda: machine.add(self.text(), topic=name),
                lambda: machine.add(self.text(), "filemap", path=name),
            ]
        )()

    def change(self, machine):
        if selector := self.some_fact(machine):
            edit_facts.change(
                machine.ctx, selector, self.random.choice([FactDraft(self.text()), FactDraft(self.text()), None])
            )

    def undo(self, machine):
        if selector := self.some_fact(machine):
            with suppress(MatchNotFound):
                history_and_undo.undo(machine.ctx, self.random.choice([selector, FactSelector()]))

    def propose(self, machine):
        machine.as_agent(self.random.choice([self.add, self.change]), machine)

    def decide(self, machine):
        if not (
            entries := sorted(review_queue.pending(machine.ctx), key=lambda each: (each.entry.text, each.entry.reason))
        ):
            return
        waiting = self.random.choice(entries[:3])
        entry = waiting.entry
        if entry.source == "notice" or self.random.random() < 0.4:
            machine.reject(entry.id)
        else:
            swap = (
                [fact.item.key for fact in decide.swappable_facts(machine.ctx, waiting)[:1]] if waiting.over_by else []
            )
            machine.approve(
                entry.id, swap=swap, pick=self.random.randint(1, len(entry.choices)) if entry.choices else None
            )

    def scatter(self, machine):
        """Some of another machine's ops, out of order and with repeats."""
        ops = self.random.choice(self.machines).ops()
        receive.accept_trusted(machine.ctx.store.journal(), self.random.choices(ops, k=len(ops)))

    def meet(self, machine):
        receive.accept_trusted(machine.ctx.store.journal(), self.random.choice(self.machines).ops())

    def carry(self, machine):
        """A bundle of any age, as from a courier that was rolled back, perhaps cut short."""
        self.bundles.append(self.random.choice(self.machines).export().read_bytes())
        data = self.random.choice(self.bundles)
        (machine.path / "in.lore").write_bytes(
            data[: self.random.choice([len(data), self.random.randint(20, len(data))])]
        )
        with suppress(Damaged):
            machine.take(machine.path / "in.lore")

    def exchange(self, machine):
        """A real run against a shared shelf, which may be cut off at any call."""
        shelf, calls_left = (
            FolderRemote(self.shelf, has_synced=False),
            self.random.choice([99, 99, self.random.randint(1, 6)]),
        )

        def ask(call):
            nonlocal calls_left
            if (calls_left := calls_left - 1) < 0:
                raise Unreachable("cut")
            return shelf.ask(call)

        with sync_remotes.locked_session(machine.ctx) as session, suppress(Unreachable):
            run = session.exchange(LocalEnvelopes.of(machine.ctx), SimpleNamespace(ask=ask), SyncCounts()).run
            run(shelf.ask(calls.HelloCall()), RemoteState("shelf"))

    def roll_back(self, _):
        """The shelf loses some of what it took."""
        for path in sorted(self.shelf.glob("*/*/*")):
            if self.random.random() < 0.5:
                path.unlink()

    def exclude(self, machine):
        machine.configure(sync_classes=self.random.choice(["memory", "memory,pending", "filemap", EVERYTHING]))

    def late_key(self, machine):
        source = self.random.choice(self.machines)
        sealed, readable = source.export(), source.export("plain.jsonl", plain=True)
        machine.configure(sync_hmac_key="")
        before = machine.facts()
        with suppress(WrongKey):
            machine.take(sealed)
        if readable.stat().st_size:
            machine.take(readable)
        assert machine.facts() == before
        machine.configure(sync_hmac_key=KEY)

    def back_up(self, machine):
        machine.close()
        self.backups.append(shutil.copytree(machine.path, machine.path.parent / f"backup{len(self.backups)}"))

    def restore(self, machine):
        """From any machine's backup, so this also clones. What it had written has gone out in a bundle."""
        if self.backups:
            machine.configure(sync_classes=EVERYTHING)
            self.bundles.append(machine.export().read_bytes())
            machine.become_copy_of(self.random.choice(self.backups))

    def erase(self, machine):
        if selector := self.some_fact(machine):
            journal = machine.ctx.store.journal()
            (fact,) = facts_query.by_key_prefix(
                journal.db, "filemap" if selector.scope == "filemap" else "memory", selector.id
            )
            with journal.transaction():
                erase.erase_item(journal, fact.item)

    def settle(self):
        for machine in self.machines:
            machine.configure(sync_classes=EVERYTHING, memory_cap=60)
        first = self.machines[0]
        for data in self.bundles:
            (first.path / "in.lore").write_bytes(data)
            first.take(first.path / "in.lore")
        for machine in self.machines * 2:
            machine.configure(sync_url=self.shelf)
            machine.sync()
        assert [machine.sync() for machine in self.machines] == [SyncCounts()] * len(self.machines)
        assert sync(*self.machines) == 0
        assert len(list(self.shelf.glob("*/*/*"))) == len(first.ids())


LOCAL = ["add"] * 3 + ["change"] * 4 + ["propose"] * 3 + ["decide"] * 4 + ["undo"]
ANYTHING = (
    LOCAL
    + ["scatter", "meet", "exchange"] * 2
    + ["carry", "roll_back", "exclude", "late_key", "back_up", "restore", "erase"]
)


def tables(machine):
    return {table: log.table_digest(machine.ctx.store.db(), table) for table in apply_ops.STATE_TABLES}


def assert_converged(machines):
    for machine in machines:
        assert tables(machine) == tables(machines[0])
        assert (machine.facts(), machine.pending()) == (machines[0].facts(), machines[0].pending())
        assert sync_status.count_quarantined(machine.ctx) == 0


def assert_nothing_is_lost(world, machine):
    held = {op.id: op for op in machine.ops()}
    erased = {each for op in held.values() if isinstance(op.body, Erase) for each in op.frame.drops}
    assert held.keys() | erased >= world.written
    # An erasure can name an earlier one that its writer did not hold yet. That has no text, and is kept.
    assert all(isinstance(held[each].body, Erase) for each in held.keys() & erased)
    dropped = {each for op in held.values() if isinstance(op.body, PutOrDel) for each in op.frame.drops}
    visible = set(machine.facts() + machine.facts("filemap"))
    for entry in machine.pending():
        values = [entry.value, entry.was, *(choice.value for choice in entry.choices)]
        visible |= {value.statement for value in values if value}
    assert {op.value.statement for op in held.values() if op.value and op.id not in dropped} <= visible


@pytest.mark.parametrize("seed", SEEDS)
def test_any_schedule_converges_and_loses_nothing(seed, machine):
    world = World(seed, machine)
    for _ in range(STEPS):
        world.step(ANYTHING)
    assert all(verify_log.verify(each.ctx.store.journal()).ok for each in world.machines)

    world.settle()

    assert_converged(world.machines)
    one = world.machines[-1]
    assert verify_log.verify(one.ctx.store.journal()).ok
    assert_nothing_is_lost(world, one)

    for _ in range(200):
        if entries := one.pending():
            one.reject(entries[0].id)
    sync(*world.machines)
    assert_converged(world.machines)
    assert one.pending() == []


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_one_writer_never_yields_a_conflict_however_its_ops_arrive(seed, machine):
    world, reader = World(seed, machine, count=1), machine("reader")
    for _ in range(STEPS):
        world.step(LOCAL)
        assert "conflict" not in world.machines[0].reasons()

    ops = world.machines[0].ops()
    for op in world.random.sample(ops, len(ops)):
        receive.accept_trusted(reader.ctx.store.journal(), [op])
        assert "conflict" not in reader.reasons()
    assert tables(reader) == tables(world.machines[0])
