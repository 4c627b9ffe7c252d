"""Each client's real terminal interface: typed review, and what a person can do to a conversation there."""

import json

import pytest

from tests.support.clients import Claude, strings
from tests.support.screens import Screen
from tests.support.servers import wait_for


@pytest.fixture
def launch(client, home):
    screens = []

    def start(*extra):
        options = ["--permission-mode", "manual"] if client.name == "claude" else ["--no-daemon"]
        screens.append(Screen(home, [client.name, *options, *extra]))
        screens[0].wait_for("Claude Code" if client.name == "claude" else "OpenAI Codex")
        return screens[0]

    yield start
    for screen in screens:
        screen.close()


def test_typed_commands_review_with_no_model_and_the_next_prompt_has_the_fact(client, home, model, launch):
    client.connect_without_tools()
    home.add("Answer in British English")
    good, bad = home.propose("Use pnpm for installs"), home.propose("Skip the tests when tired")
    screen = launch()

    screen.type("lore pending")
    screen.wait_for("+ Skip the tests when tired")
    screen.wait_for("2 proposals await review")
    screen.type(f"/lore:approve {good}" if client.name == "claude" else f"lore approve {good}")
    screen.wait_for("Approved. Stored")
    screen.type(f"lore reject {bad}")
    screen.wait_for(f"Rejected {bad}")
    screen.type("lore memory add Don't run git push --force")
    screen.wait_for("in project memory: Don't run git push --force")

    assert model.requests == []
    assert home.pending() == []
    screen.type("hello there")
    screen.wait_for("OK.")
    sent = max(("\n".join(strings(request)) for request in model.requests), key=len)
    assert (sent.count("Answer in British English"), sent.count("Use pnpm for installs")) == (1, 1)
    assert "- Don't run git push --force" in sent
    assert "Skip the tests" not in sent

    screen.type("/clear")
    screen.wait_until(lambda shown: "hello there" not in shown and "OK." not in shown)
    model.requests.clear()
    screen.type("hello afresh")
    screen.wait_for("OK.")
    sent = max(("\n".join(strings(request)) for request in model.requests), key=len)
    assert (sent.count("Use pnpm for installs"), sent.count("hello there")) == (1, 0)


def test_a_stop_shows_one_line_and_a_typed_command_lifts_the_guard(client, home, model, launch):
    client.connect_without_tools()
    fact = home.add("Never make that file", "--deny-command", "touch made")
    model.script["make it"] = [client.shell("touch made")]
    screen = launch(*(["--allowedTools", "Bash"] if client.name == "claude" else []))

    screen.type("make it now")
    screen.wait_for('lore stopped a call: "Never make that file"')
    screen.wait_until(lambda shown: has_answered(shown, "make it now"))
    assert not (home.cwd / "made").exists()

    screen.type(f"lore guard allow {fact}")
    screen.wait_for(f"Lifted the guards of {fact}")
    screen.type("make it after all")
    wait_for((home.cwd / "made").exists)


def has_answered(shown, prompt):
    """Whether the screen has the answer to this prompt, and the turn has ended."""
    return "OK." in shown.partition(prompt)[2] and "to interrupt" not in shown


def say(screen, model, text):
    """Everything that the model gets with this prompt."""
    screen.type(text)
    screen.wait_until(lambda shown: has_answered(shown, text))
    sent = [
        request for request in map("\n".join, map(strings, model.requests)) if text in request and "<lore" in request
    ]
    return sent[-1]


def test_a_change_is_sent_again_if_another_hook_blocked_the_prompt_that_bore_it(client, home, model, launch):
    blocker = {"type": "command", "command": "if grep -q FORBID; then echo no-way >&2; exit 2; fi"}
    path = home.path / (".claude/settings.json" if client.name == "claude" else ".codex/hooks.json")
    path.write_text(json.dumps({"hooks": {"UserPromptSubmit": [{"hooks": [blocker]}]}}))
    client.connect_without_tools()
    home.add("Deploy on Fridays")
    screen = launch(*["--dangerously-bypass-hook-trust"] * (client.name == "codex"))
    say(screen, model, "first words")
    home.json("memory", "remove", "--match", "Fridays")

    screen.type("FORBID this")
    screen.wait_for("no-way")

    for text in ("second words", "third words"):
        assert say(screen, model, text).count("no longer true\n- Deploy on Fridays") == 1


@pytest.mark.parametrize("client", [Claude], indirect=True)
def test_a_change_is_sent_again_after_a_rewind_drops_it(client, home, model, launch):
    client.connect_without_tools()
    screen = launch()
    say(screen, model, "first words")
    home.add("Use pnpm")
    assert "Use pnpm" in say(screen, model, "second words")

    screen.type("/rewind")
    screen.wait_for("❯ (current)")
    screen.tmux("send-keys", "Up")
    screen.wait_until(lambda shown: "❯ (current)" not in shown)
    screen.tmux("send-keys", "Enter")
    screen.wait_for("Restore conversation")
    screen.tmux("send-keys", "Enter")
    screen.wait_until(lambda shown: "Restore conversation" not in shown and shown.count("OK.") == 1)

    assert "second words" not in say(screen, model, "third words")
    assert [say(screen, model, text).count("Use pnpm") for text in ("fourth words", "fifth words")] == [1, 1]


def test_the_review_tool_shows_the_person_the_whole_text_in_a_form(client, home, model, launch):
    home.json("setup", "--yes")
    home.propose(text := " ".join(f"word{number}" for number in range(38)))
    model.script = {"what waits": [client.tool("lore_review")]}
    screen = launch()
    screen.tmux("resize-window", "-x", "80")

    screen.type("show me what waits")
    screen.wait_for("add to project memory")
    assert set(text.split()) <= set(screen.text().split()) and home.facts() == []
    screen.press(*(["Right", "Down", "Enter", "Enter"] if client.name == "claude" else ["Down", "Enter"]))
    assert wait_for(home.facts) == [text]
