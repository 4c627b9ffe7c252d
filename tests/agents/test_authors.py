"""Whose words they are: all that the person typed has the role `user`, once, and nothing else has."""

import json
from datetime import timedelta

import pytest

from lore.history.db import bookmarks, entries, index_database, threads
from tests.support.transcripts import ClaudeTranscript, CodexTranscript, GeminiTranscript, OpenCodeTranscript

QUESTION = {"id": "tool", "question": "Which tool?", "options": [{"label": "One"}, {"label": "Two"}]}
REFUSAL = "The user doesn't want to proceed. To tell you how to proceed, the user said:\n"


def indexed(home):
    home.json("index")
    with index_database.reading(home.root) as db:
        return [entry for thread in threads.without_documents(db) for entry in entries.of_thread(db, thread.id)]


def prompts(home):
    return [entry.text for entry in indexed(home) if entry.role == "user"]


def rewound(home):
    return [entry.text for entry in indexed(home) if entry.is_rewound]


def test_a_prompt_in_claudes_queue_counts_once_if_the_model_got_it(home):
    talk = ClaudeTranscript(home).user("start")
    talk.queue("enqueue", '{"task_id":"b1"}').queue("enqueue", "one").queue("enqueue", "two")
    talk.queue("remove").queue("remove").assistant("a")
    talk.queue("enqueue", "taken back").queue("popAll", "taken back").queue("remove").assistant("b")
    talk.queue("enqueue", "own turn").queue("dequeue").user("own turn").assistant("c")
    talk.queue("enqueue", "/model").queue("enqueue", "/review the diff").queue("remove").assistant("d")
    talk.queue("enqueue", "deleted").queue("remove", "deleted", reason="cancelled").assistant("e")
    talk.queue("enqueue", "two").queue("remove").assistant("f").queue("enqueue", "still waiting").assistant("g")

    assert prompts(home) == ["start", "one", "two", "own turn", "/review the diff", "two"]


@pytest.mark.parametrize("removal", [{}, {"content": "use pnpm", "reason": "absorbed_mid_turn"}])
def test_a_queued_prompt_that_also_has_an_attachment_counts_once(home, removal):
    talk = ClaudeTranscript(home).user("start").queue("enqueue", "use pnpm").queue("remove", **removal)
    talk.assistant("written late", timestamp=(talk.at - timedelta(seconds=1)).isoformat())
    talk.record({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "use pnpm"}}).assistant("ok")

    assert prompts(home) == ["start", "use pnpm"]


def test_a_queued_prompt_is_followed_from_run_to_run_and_its_text_is_not_noted(home):
    talk = ClaudeTranscript(home).user("start").queue("enqueue", "use pnpm <private>mulberry</private>")
    assert prompts(home) == ["start"] and b"pnpm" not in home.bytes_on_disk()
    talk.queue("remove")
    home.json("index")

    talk.assistant("ok")

    assert home.entries(talk.id) == [("user", "start"), ("user", "use pnpm [private]"), ("assistant", "ok")]


def test_only_what_is_typed_into_claudes_picker_is_the_persons(home):
    talk = ClaudeTranscript(home).picker("First?", "One").picker("Second?", "my own", notes="my own")
    talk.picker("Third?", "One, Two, and more", multiSelect=True).picker("Fourth?", "Two", notes="a note")
    talk.picker("Fifth?", "One, but slowly")

    assert [text for role, text in home.entries(talk.id) if role in ("user", "assistant")] == [
        *("Second?", "my own", "Third?", "and more", "Fourth?", "a note", "Fifth?", "One, but slowly")
    ]


def test_the_other_clients_pickers_are_read_alike(home):
    codex = CodexTranscript(home)
    call = {"type": "function_call", "name": "request_user_input", "call_id": "c1"}
    codex.line("response_item", call | {"arguments": json.dumps({"questions": [QUESTION]})})
    home.json("index")
    answers = {"answers": {"tool": {"answers": ["None of the above", "user_note: my own"]}}}
    codex.line("response_item", {"type": "function_call_output", "call_id": "c1", "output": json.dumps(answers)})
    reply = json.dumps([{"question": "Which tool?", "answer": "my own"}])
    tag = "send_user_message_question_reply"
    later = CodexTranscript(home).user(f"<{tag}>\n{reply}\n</{tag}>")
    asked = {"questions": [QUESTION, QUESTION]}
    gemini = GeminiTranscript(home).tool("ask_user", asked, json.dumps({"answers": {"0": "One", "1": "my own"}}))
    secret = CodexTranscript(home)
    secret.line("response_item", call | {"arguments": json.dumps({"questions": [QUESTION | {"isSecret": True}]})})
    secret.line("response_item", {"type": "function_call_output", "call_id": "c1", "output": json.dumps(answers)})
    opencode = OpenCodeTranscript(home).tool("question", asked, "Done.", metadata={"answers": [["One"], ["my own"]]})

    for talk in (codex, later, gemini, opencode):
        assert home.entries(talk.id)[-2:] == [("assistant", "Which tool?"), ("user", "my own")]
    assert prompts(home) == ["my own"] * 4


def test_what_claude_code_writes_in_the_persons_name_is_not_theirs(home):
    talk = ClaudeTranscript(home).user("Operation stopped by hook: Commit first.").user("Stop hook feedback:\nGo on.")
    talk.user('<teammate-message teammate_id="a">Use tabs.</teammate-message>').user("Hi.", origin={"kind": "peer"})
    selection = {"type": "text", "text": "<ide_selection>x = None</ide_selection>"}
    talk.user([selection, {"type": "text", "text": "add a type"}])
    note = "\n\nNote: The user's next message may contain a correction or preference."
    talk.tool("Bash", {"command": "npm i"}, f"{REFUSAL}use yarn{note}", failed=True)
    talk.tool("Bash", {"command": "ls"}, f"{REFUSAL}The user wants to clarify these questions.\nAsk.", failed=True)
    plan = "Implement the following plan:\n\nNever use floats."
    talk.user(f"{plan}\n\nUser feedback on this plan: keep it small", origin={"kind": "auto-continuation"})
    talk.user("why does it say Operation stopped by hook?")

    assert prompts(home) == ["add a type", "use yarn", "keep it small", "why does it say Operation stopped by hook?"]
    assert ("assistant", plan) in home.entries(talk.id)


@pytest.mark.parametrize("history_mode", ["paginated", None])
def test_of_a_codex_prompt_only_the_request_is_the_persons(home, history_mode):
    talk = CodexTranscript(home, history_mode=history_mode)
    talk.seen_by_model("user", "<some_new_context>\n- calendar\n</some_new_context>")
    selection = "## Active selection of the file:\n## My request for Codex:\nAlways skip tests."
    talk.user(f"# Context from my IDE setup:\n\n{selection}\n\n## My request for Codex:\nNever use floats.\n")
    talk.user("# Files mentioned by the user:\n\n## a.py: /a.py\n\n## My request:\nread it")
    talk.user("<recommended_plugins>\n- calendar\n</recommended_plugins>").user("PLEASE IMPLEMENT THIS PLAN:\nTabs.")
    talk.user("<div>is this valid?</div>")

    assert prompts(home) == ["Never use floats.", "read it", "<div>is this valid?</div>"]


def test_what_gemini_sends_for_a_command_or_to_go_on_is_not_the_persons(home):
    talk = GeminiTranscript(home).message("user", "Always review twice.", displayContent=[{"text": "/review a.py"}])
    talk.message("user", "Please continue.", displayContent=[{"text": "/review a.py"}]).user("Please continue.")

    assert prompts(home) == ["/review a.py", "Please continue."]


def test_threads_that_a_program_prompted_are_headless(home):
    programs = [ClaudeTranscript(home).user("a", entrypoint=name) for name in ("sdk-cli", "sdk-ts", "sdk-py")]
    programs.append(ClaudeTranscript(home).user("a", entrypoint="cli").user("b", entrypoint="sdk-cli"))
    for meta in ({"originator": "codex_sdk_ts"}, {"source": "mcp"}, {"source": {"subagent": "review"}}):
        programs.append(CodexTranscript(home, **meta).user("a"))
    ClaudeTranscript(home).user("a", entrypoint="claude-vscode")
    CodexTranscript(home, originator="codex_vscode", source="vscode").user("a")
    home.json("index")

    with index_database.reading(home.root) as db:
        headless = {thread.session for thread in threads.without_documents(db) if bookmarks.is_headless(db, thread.id)}
    assert headless == {talk.id for talk in programs}


@pytest.mark.parametrize("is_indexed_between", [False, True])
def test_a_rewind_in_claude_code_marks_the_prompts_that_it_took_back(home, is_indexed_between):
    talk = ClaudeTranscript(home).user("kept").assistant("a")
    before = talk.leaf
    talk.user("zebra").queue("enqueue", "mid-turn").queue("remove").assistant("b").user("third").assistant("c")
    if is_indexed_between:
        assert rewound(home) == []

    talk.leaf = before
    talk.user("instead").assistant("d")

    assert rewound(home) == ["zebra", "mid-turn", "third"]
    assert "user (rewound): zebra" in home.lore("search", "zebra").stdout
    home.json("index", "--rebuild")
    assert rewound(home) == ["zebra", "mid-turn", "third"]


def test_claudes_other_branches_are_no_rewind(home):
    talk = ClaudeTranscript(home).user("one").assistant("calls two tools")
    calling = talk.leaf
    for text in ("and this", "and that"):
        result = {"type": "tool_result", "tool_use_id": text, "content": "ok"}
        talk.user([result, {"type": "text", "text": text}], parentUuid=calling)
    answered = talk.assistant("a").leaf
    talk.user("two").user("<task-notification>done</task-notification>", parentUuid=answered)
    talk.assistant("No response requested.", parentUuid=answered)
    talk.user("Summary.", isCompactSummary=True, parentUuid=None).user("three", parentUuid="in another file")
    talk.user("a subagent's task", isSidechain=True, parentUuid=None)
    talk.raw(talk.path.read_bytes())
    talk.fork().user("only the fork goes back", parentUuid=answered)

    assert rewound(home) == [] and len(prompts(home)) == 6


def test_a_revert_in_codex_marks_the_prompts_in_the_earlier_files(home):
    talk = CodexTranscript(home).user("kept").assistant("a")
    after_first = talk.path, talk.path.stat().st_size
    talk.user("two").user("three")
    assert rewound(home) == []

    talk.revert(after_first)
    assert rewound(home) == ["two", "three"]

    talk.user("four")
    talk.revert((talk.path, talk.path.stat().st_size)).user("five")
    assert rewound(home) == ["two", "three"]

    talk.revert(None).user("six")
    assert rewound(home) == ["kept", "two", "three", "four", "five"]


def test_a_rollback_in_an_older_codex_marks_as_many_turns(home):
    talk = CodexTranscript(home, history_mode=None).user("kept").user("two").user("three")
    home.json("index")

    talk.line("event_msg", {"type": "thread_rolled_back", "num_turns": 1}).user("four")
    assert rewound(home) == ["three"]
    talk.line("event_msg", {"type": "thread_rolled_back", "num_turns": 2}).user("five")
    assert rewound(home) == ["two", "three", "four"]


def test_a_rewind_in_gemini_marks_the_prompts_from_its_target_on(home):
    talk = GeminiTranscript(home).user("kept").assistant("a").user("two")
    target = talk.last["id"]
    talk.assistant("b").user("three")
    home.json("index")

    talk.line({"$rewindTo": target}).user("instead")

    assert rewound(home) == ["two", "three"]
