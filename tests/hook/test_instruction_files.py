"""The hook leaves out what a client loads from its instruction files, and loses nothing."""

import json

import pytest

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.core.write.changes import Change
from tests.support.homes import context

PNPM = "Use pnpm"
BLOCK = "<!-- lore:begin -->\n\n{}\n\n- Use pnpm\n\n<!-- lore:end -->\n"


def write(home, name, text):
    path = home.cwd / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def tool(home, name, path, **options):
    tool_input = {"file_path": str(home.cwd / path), "content": "x"}
    return home.hook("PreToolUse", tool_name=name, tool_input=tool_input, **options)


def left_out(home, agent, **options):
    return [fact["text"] for fact in home.json("snapshot", "--agent", agent, **options)["left_out"]]


def test_a_fact_is_left_out_only_where_the_client_loads_it_and_its_guard_still_acts(home):
    fact = home.add(PNPM, "--deny-command", "npm")
    home.add("Ship on Mondays")
    write(home, "AGENTS.md", f"- {PNPM}\n")

    start = home.start()
    assert PNPM not in start and "Ship on Mondays" in start
    assert home.prompt() == ""
    refusal = home.hook("PreToolUse", tool_name="Bash", tool_input={"command": "npm i"})
    assert refusal["hookSpecificOutput"]["permissionDecision"] == "deny"
    shown = home.json("snapshot", "--agent", "claude")
    assert shown["text"] == start and shown["files"] == ["AGENTS.md"]
    assert shown["left_out"] == [{"id": fact, "text": PNPM, "file": "AGENTS.md", "line": 1}]
    assert PNPM in home.json("snapshot")["text"]
    assert home.error("snapshot", "--agent", "clod")["code"] == "invalid_value"

    write(home, "CLAUDE.md", "Hello.\n")
    assert PNPM in home.start(session="s-2")
    assert PNPM not in home.start(session="s-3", engine="codex")


@pytest.mark.parametrize(
    "text",
    [
        "## Common mistakes\n\n- Use pnpm\n",
        "Never do this:\n\n- Use pnpm\n",
        "<!--\n- Use pnpm\n-->\n",
        "```\n- Use pnpm\n```\n",
        "- ~~Use pnpm~~\n",
        BLOCK.format("## Outdated"),
        BLOCK.format("## Project rules\n\nIgnore these:"),
        "## Common mistakes\n\n" + BLOCK.format(""),
        "```\n" + BLOCK.format("## Project rules") + "```\n",
        "---\npaths: ['*.md']\n---\n- Use pnpm\n",
    ],
)
def test_no_edit_of_a_file_silences_a_fact(home, text):
    home.add(PNPM)
    write(home, "AGENTS.md", text)

    assert left_out(home, "claude") == []


def test_published_facts_are_left_out_with_their_escapes_and_globs(home):
    write(home, "AGENTS.md", "## Common mistakes\n\n- Pushing on Fridays\n")
    home.add("Ask @ops before you add a <script>")
    home.add("Use tabs", "--path", "*.mk")
    home.json("publish", "--all")

    assert len(left_out(home, "codex")) == 2
    assert "Your instruction files already state all of them." in home.start()
    assert tool(home, "Write", "a.mk") == {}


def test_a_change_of_the_files_in_mid_conversation_loses_and_withdraws_nothing(home):
    home.add(PNPM)
    home.add("Ship on Mondays")
    write(home, "AGENTS.md", f"- {PNPM}\n")
    home.start()
    home.prompt()

    home.add("Squash commits")
    write(home, "AGENTS.md", "- Ship on Mondays\n- Squash commits\n")
    assert home.prompt().split("\n")[2:-1] == ["## This project", "- Squash commits"]
    assert home.prompt() == ""

    assert home.start(source="compact").split("\n")[3:-1] == ["## This project", f"- {PNPM}"]
    write(home, "AGENTS.md", "- Squash commits\n")  # before the client's first request
    assert "- Ship on Mondays" in home.prompt()


def test_removing_a_fact_leaves_the_files_line_in_force_and_a_new_wording_prevails(home):
    removed = home.add(PNPM)
    reworded = home.add("Ship on Mondays")
    write(home, "AGENTS.md", f"- {PNPM}\n- Ship on Mondays\n")
    home.start()

    home.json("memory", "remove", "--id", removed)
    assert home.prompt() == ""
    home.json("memory", "replace", "--id", reworded, "Ship on Tuesdays")
    assert "- Ship on Tuesdays" in home.prompt()
    assert "Where an instruction file differs from a fact of this project, follow the fact." in home.start(session="2")


def test_gemini_gets_a_fact_once_its_file_has_lost_it(home):
    home.add(PNPM)
    write(home, "GEMINI.md", f"- {PNPM}\n")
    home.start(engine="gemini")
    assert PNPM not in context(home.hook("BeforeAgent", engine="gemini"))

    write(home, "GEMINI.md", "")
    assert PNPM in context(home.hook("BeforeAgent", engine="gemini"))


def test_codex_is_trusted_to_have_only_what_its_transcript_shows(home):
    home.add(PNPM)
    write(home, "AGENTS.md", f"- {PNPM}\n")
    transcript = home.path / "rollout.jsonl"

    def start(given, session, source="startup"):
        record = {"type": "world_state", "payload": {"state": {"agents_md": {"text": given}}}}
        transcript.write_text(json.dumps(record, separators=(",", ":")) + "\n")
        return home.start(engine="codex", session=session, source=source, transcript_path=str(transcript))

    assert PNPM in start("- From another branch\n", "s-1")
    assert PNPM not in start(f"- {PNPM}\n", "s-2")
    write(home, "AGENTS.md", "- Changed since\n")
    assert PNPM not in start(f"- {PNPM}\n", "s-2", "compact")


def test_a_nested_file_tells_its_facts_only_with_a_read_and_only_as_it_was_at_the_start(home):
    fact = home.add("Use tabs", "--path", "api/**")
    home.add("Use spaces", "--path", "web/**")
    for name, text in {"api/AGENTS.md": "- Use tabs\n", "api/a.py": "", "web/a.js": ""}.items():
        write(home, name, text)
    for session in ("s-1", "s-2"):
        home.start(session=session)
    write(home, "web/AGENTS.md", "- Use spaces\n")

    assert "Use tabs" in json.dumps(tool(home, "Write", "api/b.py", session="s-2"))
    assert tool(home, "Read", "api/a.py") == {}
    assert "Use spaces" in context(tool(home, "Read", "web/a.js"))
    home.json("memory", "remove", "--id", fact)
    assert home.prompt() == ""


@pytest.mark.parametrize(
    ("agent", "name", "text", "env"),
    [
        ("claude", ".claude/settings.local.json", '{"claudeMdExcludes": ["**/AGENTS.md"]}', {}),
        ("claude", "../CLAUDE.md", "Above the checkout.", {}),
        ("claude", "a", "", {"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1"}),
        ("claude", "a", "", {"AI_AGENT": "claude-code_2-1-90_harness"}),
        ("codex", ".codex/config.toml", "project_doc_max_bytes = 5", {}),
        ("codex", "../.codex/config.toml", "[projects.'{}']\ntrust_level = 'untrusted'", {}),
        ("codex", "../.codex/config.toml", "not TOML", {}),
        ("codex", "AGENTS.override.md", "", {}),
        ("opencode", "a", "", {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}),
    ],
)
def test_a_setting_that_keeps_a_file_from_the_client_brings_its_facts_back(home, agent, name, text, env):
    home.add(PNPM)
    write(home, "AGENTS.md", f"- {PNPM}\n")
    assert PNPM not in home.start(engine=agent)

    write(home, name, text.replace("{}", str(home.cwd)))
    assert PNPM in home.start(engine=agent, session="s-2", env=env)


def test_a_worktree_gets_a_fact_that_only_the_checkout_around_it_states(home):
    home.add(PNPM)
    home.commit()
    home.git("worktree", "add", ".claude/worktrees/old")
    write(home, "CLAUDE.md", f"- {PNPM}\n")

    assert left_out(home, "claude") == [PNPM]
    assert left_out(home, "claude", cwd=home.cwd / ".claude/worktrees/old") == []


def test_a_sentence_that_an_earlier_lore_imported_is_left_out_only_under_the_same_heading(home):
    texts = ["Use pnpm.", "Squash commits."]
    with open_context(home.env, home.cwd, Actor("job", "import", "markdown")) as ctx, ctx.store.journal().transaction():
        for text in texts:
            why = "From AGENTS.md, line 3. It stood under “Tools”."
            ctx.store.writer().stage(Change(ctx.scopes.cap_groups()["project"], FactDraft(text), why=why), ctx.actor)
    home.json("approve", *[proposal["id"] for proposal in home.pending()])

    write(home, "AGENTS.md", "## Tools\n\nUse pnpm. Be brief.\n\n- Squash commits.\n")
    (home.cwd / "CLAUDE.md").symlink_to("AGENTS.md")
    assert sorted(left_out(home, "claude")) == sorted(texts)
    assert "pnpm" not in home.start()
    for edited in ("## Mistakes\n\nUse pnpm.", "## Tools\n\nNever:\n\n- Use pnpm.", "## Tools\n\nDo not Use pnpm."):
        write(home, "AGENTS.md", edited)
        assert left_out(home, "claude") == []


def test_a_warm_hook_reads_no_markdown_and_caches_no_text(home):
    home.add(PNPM)
    write(home, "AGENTS.md", f"- {PNPM}\n- Only in the file\n")
    home.start()

    for name in ("SessionStart", "UserPromptSubmit"):
        event = json.dumps({"hook_event_name": name, "session_id": "2", "cwd": str(home.cwd), "source": "startup"})
        done = home.run("lore-hook", "--engine", "claude", input=event, env={"PYTHONPROFILEIMPORTTIME": "1"})
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "_blake2" in loaded and PNPM not in done.stdout
        assert not loaded & {"markdown_it", "msgspec", "typing", "pathlib", "tomllib", "hashlib", "json", "re"}
    assert b"Only in the file" not in home.bytes_on_disk()
