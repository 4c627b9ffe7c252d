"""Nine of Claude Code's ten start handlers stop in the shell while memory fits in one."""

import json
import shutil

import pytest

from lore.admin.open_context import open_context
from lore.agents import bundled_files, hook_tables, registry
from lore.base import files
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.core.store import small_memory
from lore.hook import delivery
from lore.hook.hook_call import HookCall
from lore.memory import edit_facts, snapshot
from tests.support.homes import PROGRAMS, REPOSITORY, context

PLUGIN = bundled_files.folder("plugin")


def start(home, hooks_file=PLUGIN / "hooks/hooks.json", **fields):
    """Run a start's handlers, the first one last. Return how many started Python, and the answers."""
    event = {"hook_event_name": "SessionStart", "session_id": "s-1", "cwd": str(home.cwd), "source": "startup"} | fields
    env = {"CLAUDE_PLUGIN_ROOT": str(PLUGIN), "PYTHONPROFILEIMPORTTIME": "1"}
    handlers = hook_tables.handlers_of(json.loads(hooks_file.read_text()), event["hook_event_name"])
    runs = [home.run("sh", "-c", handler["command"], env=env, input=json.dumps(event)) for handler in handlers[::-1]]
    assert {done.returncode for done in runs} == {0}
    return sum(bool(done.stderr) for done in runs), [json.loads(done.stdout) for done in runs[::-1] if done.stdout]


def add_long(home, scope, count, cwd=None):
    texts = [f"{scope} {(cwd or home.cwd).name} {number} ".ljust(1900, "x") for number in range(count)]
    with open_context(home.env, cwd or home.cwd, Actor("person", "cli")) as ctx:
        for text in texts:
            edit_facts.add(ctx, scope, FactDraft(text))
    return texts


def times_sent(texts, answers):
    sent = "".join(map(context, answers))
    return [sent.count(f"- {text}\n") for text in texts]


def test_the_room_is_what_a_part_has_left_beside_every_heading():
    memory = {heading: ["x" * (small_memory.ROOM // 4 - 3)] for heading in snapshot.HEADINGS.values()}

    assert len(snapshot.parts(memory, 0)) == 1


@pytest.mark.parametrize("store", ["", "O'Neil's $store }"])
def test_setup_upgrades_a_releases_handlers_so_that_one_starts_python(home, store):
    settings = home.path / ".claude/settings.json"
    settings.parent.mkdir()
    settings.write_text((REPOSITORY / "tests/release/stored/1/claude.json").read_text().replace("BIN", str(PROGRAMS)))
    env = {"LORE_ROOT": str(home.path / store)} if store else {}
    home.add("Use pnpm", env=env)

    home.json("setup", "claude", "--yes", env=env)

    for fields in ({}, {"hook_event_name": "SubagentStart", "agent_id": "a-1"}):
        started, answers = start(home, settings, **fields)
        assert (started, times_sent(["Use pnpm"], answers)) == (1, [1])
    home.json("teardown", "claude", "--yes", env=env)
    assert "lore-hook" not in settings.read_text()


def test_memory_that_a_sync_made_large_arrives_whole_at_the_next_start(home, other_home, tmp_path):
    texts = add_long(home, "user", 4)
    assert start(home)[0] == 1
    texts += add_long(other_home, "project", 2)
    other_home.json("sync", "export", tmp_path / "bundle", env={"LORE_SYNC_HMAC_KEY": home.json("sync", "init")["key"]})

    home.json("sync", "import", tmp_path / "bundle")

    assert times_sent(texts, start(home)[1]) == [1] * 6


def test_the_mark_holds_for_every_cap_and_project_and_goes_before_the_write_ends(home):
    root = str(home.root)
    other = home.repository("other", "https://example.com/acme/other.git")
    add_long(home, "project", 4)
    add_long(home, "project", 4, cwd=other)
    assert files.has_small_memory_mark(root)

    with open_context(home.env, other, Actor("person", "cli")) as ctx:
        edit_facts.add(ctx, "user", FactDraft("𝒳" * 900))
        assert not files.has_small_memory_mark(root)
    assert not files.has_small_memory_mark(root)
    home.json("config", "set", "memory_cap", "10")
    small_memory.withdraw(root)
    home.start("--part", "1")
    assert not files.has_small_memory_mark(root)

    home.json("memory", "remove", "--match", "𝒳", "--scope", "user")
    assert files.has_small_memory_mark(root)
    home.json("project", "link", home.json("status", cwd=other)["project"])
    assert not files.has_small_memory_mark(root)


def test_a_conversation_whose_memory_shrank_forgets_the_parts_that_no_handler_sends(home):
    add_long(home, "user", 4)
    add_long(home, "project", 2)
    for part in "12":
        home.start("--part", part)
    for number in range(2):
        home.json("memory", "remove", "--match", f"project shop {number}")

    assert start(home, source="compact")[0] == 1
    assert home.prompt() == ""


def test_a_store_that_was_replaced_by_hand_loses_nothing_in_silence(home, other_home):
    home.add("Use pnpm")
    home.json("config", "set", "refresh_on_change", "0")
    texts = add_long(other_home, "user", 4) + add_long(other_home, "project", 2)
    shutil.copy(other_home.root / "lore.db", home.root)

    _, [answer] = start(home)

    assert "2 facts follow with later prompts" in answer["systemMessage"]
    assert "did not fit here: 2" in context(answer)
    assert times_sent(texts, [answer, home.hook("UserPromptSubmit", prompt="hi")]) == [1] * 6
    assert not files.has_small_memory_mark(str(home.root))


def test_memory_that_grows_while_the_first_handler_runs_loses_nothing_in_silence(home):
    add_long(home, "user", 4)
    event = {"hook_event_name": "SessionStart", "session_id": "s-1", "cwd": str(home.cwd), "source": "startup"}
    call = HookCall(registry.get("claude"), event, 1, home.env, installed_root=str(home.root), is_from_plugin=False)
    add_long(home, "project", 2)  # the other handlers have left by now

    sent, message = delivery.deliver(call)

    assert "2 facts follow with later prompts" in message
    assert "did not fit here: 2" in sent
