"""Only the guards and path facts that are in force bear on a call, and `lore guard check` asks them."""

import subprocess
import sys

from lore.core.model.ops import Guard
from lore.guards import rules_in_force
from lore.guards.tool_action import ToolAction

FORCE = Guard("deny-command", "git push -f")


def concerned(machine, command):
    ctx = machine.ctx
    rules = rules_in_force.for_action(
        ctx.store.db(), ctx.scopes.cap_groups(), ToolAction("/", command=command), ctx.clock()
    )
    return [rule.text for rule in rules]


def test_check_says_which_fact_stops_a_command_or_an_edit(home):
    fact_id = home.add("Never force-push", "--deny-command", "git push -f")
    home.add("Log properly", "--deny-text", "console.log(", "--path", "src/**", "--deny-edit", "*.lock")

    assert home.json("guard", "check", "--command", "cd x && git push -uf") == {
        "allowed": False,
        "facts": [{"id": fact_id, "text": "Never force-push"}],
    }
    assert home.json("guard", "check", "--command", "git push") == {"allowed": True, "facts": []}
    assert not home.json("guard", "check", "--edit", "yarn.lock")["allowed"]
    assert not home.json("guard", "check", "--edit", "src/a.js", "--text", "console.log(1)")["allowed"]
    assert home.json("guard", "check", "--edit", "test/a.js", "--text", "console.log(1)")["allowed"]
    assert "cannot parse" in home.lore("guard", "check", "--command", "git push -f '").stdout


def test_a_guard_acts_only_while_its_fact_is_approved_unexpired_and_within_the_cap(laptop):
    laptop.add("The first fact", guards=[FORCE])
    laptop.add("The second fact", guards=[FORCE])
    laptop.add("For a while", scope="user", guards=[FORCE], expires=laptop.now + 10_000)
    laptop.as_agent(laptop.add, "Only proposed", guards=[FORCE])
    assert sorted(concerned(laptop, "git push -f")) == ["For a while", "The first fact", "The second fact"]
    assert concerned(laptop, "git push") == []

    laptop.now += 20_000
    laptop.configure(memory_cap=20)

    assert concerned(laptop, "git push -f") == ["The first fact"]


def test_path_facts_are_found_for_files_and_for_a_working_folder(laptop):
    laptop.add("Use tabs", paths=["legacy/**", "!legacy/new/**"])
    laptop.add("Quote names", scope="user", paths=["*.sql"])
    ctx = laptop.ctx
    where = ctx.store.db(), ctx.scopes.cap_groups()

    def texts(rules):
        return sorted(rule.text for rule in rules)

    assert texts(rules_in_force.for_paths(*where, ["legacy/a.sql"], ctx.clock())) == ["Quote names", "Use tabs"]
    assert texts(rules_in_force.for_paths(*where, ["legacy/new/a.c", "b.c"], ctx.clock())) == []
    assert texts(rules_in_force.for_folder(*where, "/top/legacy", "/top", ctx.clock())) == ["Use tabs"]
    assert texts(rules_in_force.for_folder(*where, "/top", "/top", ctx.clock())) == []


def test_a_call_that_concerns_no_guard_loads_nothing_costly():
    program = """if True:
        import sys
        before = set(sys.modules)
        from lore.guards.check_action import CheckedAction
        from lore.guards.rules_in_force import Rule, RuleGuard
        from lore.guards.tool_action import ToolAction
        checked = CheckedAction(ToolAction("/top", command="git log src/a.py 2>&1 | head"), "/top")
        rule = Rule("1", "", (), [RuleGuard("deny-command", "git push"), RuleGuard("deny-edit", "src/**")])
        assert not checked.broken_guards([rule]) and checked.named_files() == ["src/a.py"]
        print(*set(sys.modules) - before)"""

    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()

    assert not {"re", "json", "typing", "pathlib", "msgspec", "lore.guards.shell.syntax"}.intersection(loaded)
