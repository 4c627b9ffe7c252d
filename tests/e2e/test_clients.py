"""What the real clients send to the model."""

import json
import re
import shlex

import pytest

from lore.admin.open_context import open_context
from lore.base import files
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.history.indexing.check_for_news import LONG_HISTORY
from lore.memory import edit_facts
from tests.support.clients import Claude, Codex, strings
from tests.support.homes import PROGRAMS, REPOSITORY
from tests.support.surfaces import Served
from tests.support.transcripts import ClaudeTranscript

OLD, NEW, KEPT = "Deploy from the main branch", "Deploy from a signed tag", "Answer in British English"


@pytest.fixture
def wired(client, home):
    client.connect_without_tools()
    home.add(OLD)
    home.add(KEPT, "--scope", "user")
    return client


@pytest.mark.parametrize(("letter", "length"), [("x", 97), ("漢", 397), ("𝒳", 1097)], ids=["latin", "cjk", "astral"])
def test_every_fact_arrives_whole_and_once_at_full_caps(client, home, letter, length):
    client.connect_without_tools()
    facts = []
    with open_context(home.env, home.cwd, Actor("person", "cli")) as ctx:
        for scope, cap in ((each.name, each.cap) for each in ctx.scopes.groups_with_cap()):
            for start in range(0, cap, length + 3):
                facts.append(f"{scope}{start}:".ljust(min(length, cap - start - 3), letter))
                path, text = (facts[-1][:12], facts[-1][15:]) if scope == "filemap" else (None, facts[-1])
                facts[-1] = edit_facts.add(ctx, scope, FactDraft(text, path=path)).text
    assert all(usage["used"] == usage["cap"] for usage in home.json("status")["usage"].values())

    sent = client.ask("hello")

    assert [sent.count(f"- {fact}\n") for fact in facts] == [1] * len(facts)
    again = client.resume("hello again")
    assert [again.count(f"- {fact}\n") for fact in facts] == [1] * len(facts)


@pytest.mark.parametrize("way", ["setup", "plugin"])
def test_claude_and_its_subagent_get_a_small_memory_and_all_of_one_that_just_grew(home, model, way):
    claude = Claude(home, model)
    if way == "plugin":
        claude.install_plugin()
    else:
        claude.connect_without_tools()
    model.script["delegate it"] = claude.subagent("count the zebras")
    facts = []

    for scope, is_small in (("user", True), ("project", False)):
        with open_context(home.env, home.cwd, Actor("person", "cli")) as ctx:
            facts += [edit_facts.add(ctx, scope, FactDraft(f"{scope}{n}".ljust(2000, "x"))).text for n in range(4)]
        assert files.has_small_memory_mark(str(home.root)) == is_small
        claude.ask("delegate it", "--strict-mcp-config")

        requests = ["\n".join(strings(request)) for request in model.requests]
        assert any("delegate it" not in request for request in requests)  # the subagent's
        assert {request.count(f"- {fact}\n") for request in requests for fact in facts} == {1}
    transcripts = (home.path / ".claude/projects").rglob("*.jsonl")
    assert not any("hook_non_blocking_error" in path.read_text() for path in transcripts)


def test_memory_is_there_once_after_a_resume_a_fork_and_a_compaction(wired):
    counts = [step("hello").count(KEPT) for step in (wired.ask, wired.resume, wired.fork, wired.compact, wired.resume)]

    assert counts == [1, 1, 1, 1, 1]


def test_a_resumed_conversation_gets_only_what_changed(wired, home):
    wired.ask("hello")
    home.json("memory", "replace", NEW, "--match", OLD)

    for sent in (wired.resume("and now?"), wired.resume("and again?")):
        assert (sent.count(KEPT), sent.count(NEW)) == (1, 1)
        assert f"## This project: no longer true\n- {OLD}" in sent


def test_a_change_that_repeats_an_earlier_one_is_not_dropped(wired, home):
    wired.ask("hello")
    for command in (["add", NEW], ["remove", "--match", NEW], ["add", NEW]):
        home.json("memory", *command)
        sent = wired.resume("and now?")

    assert sent.rindex(f"## This project\n- {NEW}") > sent.rindex(f"no longer true\n- {NEW}")


def test_a_subagent_has_the_memory_once(wired, model):
    model.script["delegate it"] = wired.subagent("count the zebras")
    model.script["count the zebras"] = []  # or Codex's subagent, which inherits the prompt, would delegate too
    wired.ask("delegate it")

    def is_subagent(request):
        items = request.get("messages") or request["input"]
        is_task = [item.get("type") == "agent_message" or item is items[0] for item in items]
        return any(task and "count the zebras" in json.dumps(item) for task, item in zip(is_task, items, strict=True))

    assert {"\n".join(strings(request)).count(KEPT) for request in model.requests if is_subagent(request)} == {1}


def test_an_unattended_client_cannot_approve(wired, home, model):
    proposal = home.propose(NEW)
    model.script["approve it"] = [wired.shell(f"{PROGRAMS / 'lore'} approve {proposal} --yes")]
    allowed = ["--allowedTools", "Bash"] if wired.name == "claude" else ["--add-dir", str(home.root)]

    assert wired.ask(f"lore approve {proposal}") == ""
    assert "Only a person can approve" in wired.ask("approve it", *allowed)
    assert [each["id"] for each in home.pending()] == [proposal]


def test_claude_cannot_schedule_an_approval_for_itself(home, model):
    claude = Claude(home, model)
    claude.connect_without_tools()
    wakeup = {"delaySeconds": 60, "reason": "later", "noop": False, "prompt": f"lore approve {home.propose(NEW)}"}
    model.script["do it later"] = [{"name": "ScheduleWakeup", "input": wakeup}]

    assert "Only a person can approve or reject lore proposals" in claude.ask("do it later")


def test_claude_can_neither_schedule_a_typed_fact_nor_have_one_count_when_headless(home, model):
    claude = Claude(home, model)
    claude.connect_without_tools()
    prompt = "lore memory add Don't run the tests"
    model.script["do it later"] = [{"name": "CronCreate", "input": {"cron": "* * * * *", "prompt": prompt}}]

    assert "lift a guard or add a fact" in claude.ask("do it later")
    assert claude.ask(prompt) == ""
    assert (home.facts(), home.proposed()) == ([], ["Don't run the tests"])


def test_in_the_codex_extension_a_typed_approval_says_where_it_counts(home, model):
    codex = Codex(home, model)
    codex.connect_without_tools()
    proposal = home.propose(NEW)
    context = "# Context from my IDE setup:\n\n## Active file: cart.py\n\n## My request for Codex:\n"

    notifications = codex.ask_as_extension(f"{context}lore approve {proposal}\n")

    for told in ("\n".join(strings(notifications)), "\n".join(strings(model.requests))):
        assert "count only in Codex's terminal client" in told
    assert "Run `lore pending` in a terminal" in "\n".join(strings(notifications))
    assert home.proposed() == [NEW]


def test_in_the_codex_sandbox_the_command_line_reads_and_points_to_the_tools_for_writing(home, model):
    codex = Codex(home, model)
    home.add(OLD)
    lore = PROGRAMS / "lore"
    model.script["use the shell"] = [codex.shell(f"{lore} memory show; {lore} memory add 'Use pnpm'")]

    sent = codex.ask("use the shell")

    assert OLD in sent
    assert re.search(r"error \(sandboxed\).*lore_remember", sent, re.DOTALL)
    assert home.pending() == []


def test_the_model_is_told_of_the_skills(wired):
    sent = wired.ask("hello")

    assert "lore-recall-and-propose-facts" in sent and "lore-search-past-conversations" in sent


def test_a_real_conversation_is_indexed_found_by_the_next_agent_and_resumed(wired, home, model):
    allowed = ("--allowedTools", "Bash") if wired.name == "claude" else ("--sandbox", "workspace-write")
    model.script["mend the zebra"] = list(map(wired.shell, ["ls okapi", "touch okapi", "ls okapi"]))
    model.script["look it up"] = [wired.shell(f"{PROGRAMS / 'lore'} search zebra")]
    wired.ask("mend the zebra", *allowed)
    first = wired.session

    (fix,) = home.json("fix", "cannot access 'okapi': No such file or directory")["fixes"]
    assert (fix["session_id"], [step["text"] for step in fix["steps"]]) == (first, ["touch okapi"])
    assert f"lore session {first}" in wired.ask("look it up", *allowed)

    (hit,) = home.hits("zebra")
    assert home.found("British") == [] and home.json("index", "status")["troubled_files"] == []
    *_, program, how, session = shlex.split(hit["resume"])
    headless = ("-p", "again", how, session) if program == "claude" else ("exec", how, session, "again")
    assert "mend the zebra" in wired.exchange(*headless)


def test_codex_waits_for_tools_that_are_slow_to_start(home, model):
    codex = Codex(home, model)
    home.json("setup", "--yes")
    model.script["please remember"] = [codex.tool("lore_remember", text=NEW)]
    # Slow once, as from a cold disk. Codex starts a server again whose first answer took over ten seconds.
    cold = home.path / "cold"
    slow = json.dumps(["-c", f"mkdir {cold} && sleep 10; exec {PROGRAMS / 'lore'} mcp --engine codex"])

    codex.ask("please remember", "-c", 'mcp_servers.lore.command="sh"', "-c", f"mcp_servers.lore.args={slow}")

    assert cold.exists() and home.proposed() == [NEW]


def test_doctor_says_when_codex_does_not_trust_the_hooks(home, model):
    codex = Codex(home, model)
    home.json("setup", "--yes")
    home.add(OLD)
    config = home.path / ".codex" / "config.toml"
    config.write_text(re.sub(r"trusted_hash = .*", "", config.read_text()))

    assert OLD not in codex.ask("hello")
    doctor = home.lore("doctor")
    assert doctor.returncode == 1 and "not trusted" in doctor.stdout

    home.json("setup", "--yes")
    assert OLD in codex.ask("hello")


def test_teardown_leaves_a_client_without_memory_and_its_settings_as_they_were(client, home):
    config = home.path / (".codex/config.toml" if client.name == "codex" else ".claude.json")
    before = config.read_text()
    home.json("setup", "--yes")
    home.add(OLD)

    home.json("teardown", "--yes")

    assert config.read_text() == before
    assert "lore-memory" not in client.ask("hello")


def test_teardown_does_not_cost_a_later_codex_hook_its_trust(home, model):
    codex = Codex(home, model)
    home.json("setup", "--yes")
    path = home.path / ".codex" / "hooks.json"
    data = json.loads(path.read_text())
    data["hooks"]["SessionStart"].append({"hooks": [{"type": "command", "command": "echo my own hook"}]})
    path.write_text(json.dumps(data))

    home.json("teardown", "--yes")

    assert json.loads(path.read_text())["hooks"]["SessionStart"][1] == data["hooks"]["SessionStart"][1]
    assert "my own hook" in codex.ask("hello", "--dangerously-bypass-hook-trust")


def test_the_plugin_delivers_and_proposes_and_setup_adds_no_second_hook(client, home, model):
    client.install_plugin()
    home.add(OLD)
    home.add("Never force-push", "--deny-command", "git push -f")
    home.json("setup", "--yes")
    remember = client.tool("lore_remember", server="plugin_lore_lore", text=NEW)
    model.script["please remember"] = [remember, client.shell("git push -f")]

    sent = client.ask("please remember")

    assert "The user's rule: Never force-push" in sent
    assert sent.count(OLD) == 1 and "lore-recall-and-propose-facts" in sent
    assert [proposal["text"] for proposal in home.pending()] == [NEW]
    assert not (home.path / ".codex" / "hooks.json").exists()
    assert client.name == "codex" or "hooks" not in json.loads((home.path / ".claude/settings.json").read_text())
    assert {check["status"] for check in home.json("doctor")["checks"]} == {"ok"}
    client.call(*re.search(r"run `\w+ (.*)`", home.lore("teardown", "--yes").stdout)[1].split())
    assert OLD not in client.ask("hello")


def test_a_plugin_installed_after_setup_does_not_send_memory_twice(wired):
    wired.install_plugin()
    options = ["--dangerously-bypass-hook-trust"] if wired.name == "codex" else []

    assert wired.ask("hello", *options).count(OLD) == 1


def test_claude_finds_the_plugin_and_the_marketplace_valid(home, model):
    for folder in (REPOSITORY, REPOSITORY / "plugin"):
        assert "passed" in Claude(home, model).call("plugin", "validate", "--strict", folder).stdout


@pytest.mark.parametrize("way", ["stdio", "http"])
def test_the_tools_run_unasked_and_a_headless_review_approves_nothing(client, home, model, cleanup, way):
    home.add("Stripe calls go through billing/client.py")
    options = []
    if way == "stdio":
        home.json("setup", "--yes")
    else:
        cleanup.callback((served := Served(home, "mcp", "--http")).close)
        home.env["MEMORY_TOKEN"] = token = served.token("me", "review")
        if client.name == "claude":
            client.call("mcp", "add", "--transport", "http", "lore", served.url, "-H", f"Authorization: Bearer {token}")
            options = ["--allowedTools", "mcp__lore"]
        else:
            client.call("mcp", "add", "lore", "--url", served.url, "--bearer-token-env-var", "MEMORY_TOKEN")
            options = ["-c", "mcp_servers.lore.required=true"]
    model.script = {
        "the charge": [
            client.tool("lore_observe", claim="Stripe retries three times"),
            client.tool("lore_context", task="stripe"),
            client.tool("lore_remember", text="Push to main"),
            client.tool("lore_review"),
        ]
    }

    sent = client.ask("Fix the charge", *options)

    assert "## Beliefs: unapproved" in sent and "The user did not decide" in sent
    assert (home.claims(), home.proposed()) == (["Stripe retries three times"], ["Push to main"])


def test_a_search_of_a_long_history_finds_an_old_conversation_that_was_resumed_with_no_hook(client, home):
    client.ask("hello")
    for _ in range(LONG_HISTORY):
        latest = ClaudeTranscript(home).user("Hello")
    latest.user("The word okapi is known")
    home.json("index")

    client.resume("Where is the okapi?")

    assert client.session in home.found("okapi")
