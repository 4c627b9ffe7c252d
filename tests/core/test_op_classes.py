"""A new op class is one row of the table and its feature's code."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from lore.base import settings
from lore.core.model import op_classes, ops

ROOT = Path(__file__).parents[2]
NEW_ROW = 'OpClass("guard", groups=(GroupRule("guards", PROJECT, is_capped=False),), sync_switch="guards"),'

# Loads the table with one more row, and then uses the class as its feature would.
USE_THE_NEW_CLASS = """
import json, sys, types
from pathlib import Path
import lore.core.model

table = lore.core.model.op_classes = sys.modules["lore.core.model.op_classes"] = types.ModuleType("op_classes")
exec(sys.stdin.read(), vars(table))

from lore.core import what_syncs
from lore.core.gate import Actor
from lore.core.model.ops import Value
from lore.core.caps_and_overflow import Location
from lore.core.store import database, facts_in_force, facts_query
from lore.core.write.changes import Change
from lore.core.write.journal import Journal
from lore.core.write.writer import Writer

db = database.open_temporary()
writer = Writer(Journal(db, Path(sys.argv[1]), machine="laptop", clock=lambda: 1))
caps = {group.cap: 100 for _, group in table.COMMON_GROUPS}
group = facts_in_force.cap_groups(db, Location("shop", "laptop", caps))["guards"]
applied = writer.submit(lambda: [Change(group, Value("No force push"))], Actor("person", "cli"))
staged = writer.submit(lambda: [Change(group, Value("No rebase"))], Actor("agent", "mcp"))
selections = [what_syncs.select(db, classes, [], []) for classes in ("memory", "guards")]
print(json.dumps({
    "statuses": [result.status for result in applied + staged],
    "in_force": [fact.text for fact in facts_query.in_group(db, group)],
    "waiting": len(facts_query.open_proposals(db, group, 1)),
    "syncs": [selection.includes_stream("guard", "project:shop") for selection in selections],
}))
"""


def test_a_class_with_only_a_row_is_written_reviewed_and_synced(tmp_path):
    source = Path(op_classes.__file__).read_text("utf-8").replace("TABLE = (", f"TABLE = ({NEW_ROW}", 1)

    command = [sys.executable, "-c", USE_THE_NEW_CLASS, str(tmp_path)]
    done = subprocess.run(command, input=source, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "statuses": ["applied", "staged"],
        "in_force": ["No force push"],
        "waiting": 1,
        "syncs": [False, True],
    }


def test_every_verb_has_a_body_and_a_class():
    in_table = {verb for row in op_classes.TABLE for verb in row.verbs}

    assert in_table | {"erase", "skip"} == set(ops.VERBS.values())


def test_every_sync_switch_is_a_word_of_the_setting():
    switches = {row.sync_switch for row in op_classes.TABLE if row.sync_switch}

    assert switches | {"pending"} == {*settings.SYNC_CLASSES, settings.OPT_IN_CLASS}


def test_every_capped_group_has_a_setting():
    assert tuple(settings.CAP_SETTINGS) == op_classes.CAPPED_GROUPS


@pytest.mark.parametrize(
    ("cls", "scope", "expected"),
    [
        ("memory", "user", True),
        ("memory", "agent:planner", True),
        ("skill", "user", True),
        ("filemap", "project:shop", True),
        ("filemap", "user", False),
        ("skill", "agent:planner", False),
        ("memory", "user:ann", False),
        ("memory", "project", False),
        ("from-a-newer-lore", "user", False),
    ],
)
def test_a_class_has_only_its_own_kinds_of_scope(cls, scope, expected):
    assert op_classes.can_have_scope(cls, scope) is expected


def test_a_put_is_no_del_and_keeps_the_order_of_its_fields():
    put = ops.Put(value=ops.Value("Be brief"), rank=(1, ops.ZERO_KEY), batch="b", undoes="u")

    assert not isinstance(put, ops.Del)
    assert list(json.loads(msgspec.json.encode(put))) == ["batch", "undoes", "value", "rank"]
