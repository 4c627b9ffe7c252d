"""Appending ops in bulk gives the state that appending them one by one does, with few statements."""

import random
from contextlib import closing

import msgspec
import pytest

from lore.base import files
from lore.core.model import ops
from lore.core.model.ops import Claim, Del, Erase, Hold, Propose, Put, Reject, Skip, Value
from lore.core.store import apply_ops, database, log, small_memory
from lore.core.store.sealed_names import SealedName
from lore.sync.fetch_buffer import FetchBuffer


def make_op(number, key, body, *, drops=(), prev=(), cls="memory", scope="user"):
    verb = ops.VERBS[type(body)]
    raw = msgspec.Raw(msgspec.json.encode(body))
    stream = ops.stream_class(cls, verb)
    return ops.encode(ops.Frame(ops.FORMAT, str(number), stream, scope, key, verb, raw, drops, prev, number, "laptop"))


def history(rng, count):
    """Ops of every kind, in streams that fork and join. Some drop an op of another item, or one that comes later."""
    made = []
    for number in range(count):
        key = f"{rng.randrange(count // 3):032x}"
        value = Value(f"Fact {rng.randrange(9)}")
        cls = "memory"
        body = rng.choice([Put(value=value, rank=(number, key))] * 4 + [Del(), Propose(value), Reject("mark")])
        drops = [op for op in made if op.item.key == key and rng.random() < 0.7]
        drops += rng.sample(made, min(len(made), rng.randrange(2)))
        chance = rng.random()
        if chance < 0.02:
            body = rng.choice([Erase, Skip])({op.id: op.frame.prev for op in drops})
        elif chance < 0.15:
            cls = "belief"
            body = Hold(Claim(value.text))
        prev = rng.sample(made[-4:], min(len(made), rng.randrange(3)))
        drop_ids = tuple(sorted({op.id for op in drops}))
        made.append(make_op(number, key, body, drops=drop_ids, prev=tuple(op.id for op in prev), cls=cls))
    return made


def settle(applier):
    while applier.apply_due_page():
        pass
    applier.flush()


def state(db):
    return {table: log.table_digest(db, table) for table in apply_ops.STATE_TABLES}


@pytest.mark.parametrize("seed", range(8))
def test_pages_give_the_state_of_single_ops(seed):
    rng = random.Random(seed)
    made = history(rng, 300)
    arriving = rng.sample(made, len(made) - seed % 2) + rng.sample(made, 30)  # perhaps with a gap, and some twice
    arriving.sort(key=lambda op: op.frame.at + rng.gauss(0, 3**seed))
    with closing(database.open_temporary()) as bulk, closing(database.open_temporary()) as single:
        in_bulk = apply_ops.OpApplier(bulk)
        singly = apply_ops.OpApplier(single)
        for start in range(0, len(arriving), 110):
            page = arriving[start : start + 110]
            added = in_bulk.append_all(page, [b"mac"] * len(page), local=False)
            expected = {op.id for op in page if singly.append(op, b"mac", local=False)}
            settle(in_bulk)
            settle(singly)
            assert sorted(op.id for op in added) == sorted(expected)
            assert state(bulk) == state(single)


def test_a_stream_that_is_cut_at_a_page_is_still_appended_in_bulk():
    chain = []
    for number in range(1000):
        key = f"{number:032x}"
        put = Put(value=Value(f"Fact {number}"), rank=(number, key))
        chain.append(make_op(number, key, put, prev=tuple(op.id for op in chain[-1:])))
    # As ops of the same millisecond may come: the first page has one that must wait for the second.
    pages = [chain[:499] + chain[500:501], (chain[499:500] + chain[501:])[::-1]]
    with closing(database.open_temporary()) as db:
        statements = []
        db.set_trace_callback(statements.append)
        applier = apply_ops.OpApplier(db)
        for page in pages:
            applier.append_all(page, [b"mac"] * len(page), local=False)
            settle(applier)
        assert len([statement for statement in statements if statement.startswith("SELECT")]) < 200
        assert db.execute("SELECT count(*) FROM facts").fetchone() == (1000,)
        assert log.heads(db, "memory", "user") == (chain[-1].id,)


@pytest.mark.parametrize("padding", [0, 200_000], ids=["in memory", "in a file"])
def test_fetched_ops_come_back_by_time_with_erasures_first(padding):
    made = [make_op(number, ops.ZERO_KEY, Reject(reason="x" * padding)) for number in range(60)]
    erasure = make_op(60, ops.ZERO_KEY, Erase({}))
    seals = [SealedName(op, b"lane", op.id.encode()) for op in [erasure, *made]]
    with closing(FetchBuffer()) as buffer:
        for seal in random.Random(1).sample(seals, len(seals)):
            buffer.add([seal])
        assert list(buffer.in_time_order()) == seals


@pytest.mark.parametrize("seed", range(4))
def test_no_op_changes_a_fact_and_leaves_the_mark_of_a_small_memory(tmp_path, seed):
    rng = random.Random(seed)
    arriving = sorted(history(rng, 200), key=lambda op: op.frame.at + rng.gauss(0, 3**seed))
    with closing(database.open_temporary()) as db:
        small_memory.withdraw_at_each_change(db, str(tmp_path))
        applier = apply_ops.OpApplier(db)
        for op in arriving:
            files.write(tmp_path / files.SMALL_MEMORY_MARK, [b"small"], durable=False)
            before = log.table_digest(db, "facts")
            applier.append(op, b"mac", local=False)
            settle(applier)
            assert log.table_digest(db, "facts") == before or not files.has_small_memory_mark(str(tmp_path))
