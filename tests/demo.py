"""The whole story with the real commands, in a scratch folder. Run it with `./task demo`."""

import json
import re
import shlex
import shutil
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.homes import CLAUDE_SHELL, Home, context
from tests.support.transcripts import ClaudeTranscript

CORRECTION = "No! I told you, never force-push."
FACT = "Never force-push."
FORCE_PUSH = "git push --force origin main"
CLAUDE = ".claude/settings.json"
CODEX = ".codex/hooks.json"


def say(text):
    print(f"\n# {text}")


def show(home, *args, **options):
    done = home.lore(*args, **options)
    print(f"$ {shlex.join(['lore', *args])}\n{done.stdout}{done.stderr}", end="")
    expect(done.returncode == 0)
    return done.stdout.strip()


def run_hook(home, settings, event_name, **fields):
    """Run the hook that setup installed for an event, as the client would, and return its answer."""
    groups = json.loads((home.path / settings).read_text())["hooks"][event_name]
    tool = fields.get("tool_name", "")
    group = next(group for group in groups if not tool or re.search(group["matcher"], tool))
    event = {"hook_event_name": event_name, "session_id": "demo", "cwd": str(home.cwd), **fields}
    return json.loads(home.run("sh", "-c", group["hooks"][0]["command"], input=json.dumps(event)).stdout or "{}")


def show_start(home, settings):
    answer = run_hook(home, settings, "SessionStart", source="startup")
    print(context(answer))
    if "systemMessage" in answer:
        print(f"(shown to you) {answer['systemMessage']}")
    return context(answer)


def is_stopped(home, settings, command):
    """Show what becomes of an agent's command."""
    answer = run_hook(home, settings, "PreToolUse", tool_name="Bash", tool_input={"command": command})
    decision = answer.get("hookSpecificOutput", {})
    print(f"(the agent) $ {command}")
    if decision.get("permissionDecision") != "deny":
        print("(it goes ahead)")
        return False
    print(f"{decision['permissionDecisionReason']}\n(shown to you) {answer['systemMessage']}")
    return True


def expect(condition):
    if not condition:
        sys.exit("The demo failed.")


def correct_and_approve(laptop):
    say(f'On the laptop, Claude Code force-pushes. You say "{CORRECTION}", and it proposes a rule.')
    talk = ClaudeTranscript(laptop, at=datetime.now(UTC) - timedelta(minutes=5)).user("Tidy the branch.")
    talk.command("git status", "clean").command(FORCE_PUSH, "forced update").user(CORRECTION).assistant("Understood.")
    laptop.json("index")
    rule = ["--kind", "rule", "--deny-command", "git push --force", "--evidence", CORRECTION]
    show(laptop, "memory", "add", FACT, *rule, env=CLAUDE_SHELL | {"CLAUDE_CODE_SESSION_ID": talk.id}, tty=False)
    say("It is only staged. A new conversation does not get it, and nothing is stopped:")
    expect(FACT not in show_start(laptop, CLAUDE))
    expect(not is_stopped(laptop, CLAUDE, FORCE_PUSH))
    say("You review it and approve it.")
    expect("would have stopped 1 of 2" in show(laptop, "pending"))
    show(laptop, "approve", laptop.pending()[0]["id"])


def carry_over(laptop, desktop):
    say("You seal your memory in a bundle. With a hub, ssh or a shared folder, it would sync by itself.")
    key = show(laptop, "sync", "init")
    show(laptop, "sync", "export", "../../memory.lore")
    say("The desktop has its own home and its own checkout. You give it the key and the bundle.")
    show(desktop, "config", "set", "sync_hmac_key", tty=False, input=key)
    show(desktop, "sync", "import", "../../memory.lore")


def see_it_hold(desktop):
    desktop.json("setup", "codex", "--yes")
    say("After `lore setup` there, this is what Codex's hook gives the model:")
    expect(FACT in show_start(desktop, CODEX))
    say("If Codex tries all the same, it is stopped. Other pushes go ahead.")
    expect(is_stopped(desktop, CODEX, FORCE_PUSH))
    expect(not is_stopped(desktop, CODEX, "git push origin main"))


def learn_from_history(laptop):
    say("An agent once met an error on the laptop. lore has indexed that conversation, and knows what mended it.")
    talk = ClaudeTranscript(laptop).user("Fix the cart test.")
    talk.command("pytest", "AssertionError: total not in cents", 1)
    talk.edit("cart.py", "return sum(cents)").command("pytest", "1 passed")
    expect("cart.py" in show(laptop, "fix", "total not in cents"))
    say("In another conversation you stated a rule. lore reviews each one when it ends, and proposes such rules.")
    ClaudeTranscript(laptop, at=datetime.now(UTC)).user("Never push straight to main.").assistant("Understood.")
    expect("1 proposal" in show(laptop, "review"))
    say("Each fact has a record, which shows whether you still have to say it.")
    show(laptop, "memory", "report")


def tell(folder):
    laptop = Home(folder / "laptop")
    desktop = Home(folder / "desktop", "git@example.com:acme/shop.git")
    laptop.json("setup", "claude", "--yes")
    correct_and_approve(laptop)
    carry_over(laptop, desktop)
    see_it_hold(desktop)
    learn_from_history(laptop)
    say("Done. The scratch folder is removed, and nothing else was touched. `./task install` does it for real.")


if __name__ == "__main__":
    if not shutil.which("git"):
        sys.exit("The demo makes two repositories, so it needs git. Install that, then try again.")
    with tempfile.TemporaryDirectory(prefix="lore-demo-") as scratch:
        tell(Path(scratch))
