"""What each agent's records become."""

import json
import shutil
from pathlib import Path

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from lore.agents import registry, transcript_lines
from lore.agents.opencode import database_v1
from lore.core.model.conversations import MAX_ENTRY_CHARS, ROLES
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.parse_transcript import TranscriptParser
from lore.history.indexing.what_is_indexed import IndexPolicy
from lore.history.indexing.what_is_kept import TextCleaner
from tests.support.homes import REPOSITORY
from tests.support.transcripts import ClaudeTranscript, CodexTranscript, GeminiTranscript, OpenCodeTranscript

CAPTURED = REPOSITORY.parent / "shared/clients/transcripts"
OURS = "<lore-memory>\n- injectedfact\n</lore-memory>"


def test_a_conversation_is_kept_in_order_with_exit_statuses_files_and_subagents(home, agent):
    talk = agent(home).user("Fix the cart").command("pytest", "1 failed", 1).edit("src/cart.py", "return cents")
    talk.command("pytest", "").assistant("Fixed")
    talk.subagent().command("ls", "cart.py")

    entries = home.json("session", talk.id[:8])["entries"]

    assert [(e["entry"], e["role"], e["text"], e["file"], e["exit_status"]) for e in entries] == [
        ("1", "user", "Fix the cart", None, None),
        ("2", "command", "pytest", None, None),
        ("3", "error", "1 failed", None, 1),
        ("4", "edit", "return cents", "src/cart.py", None),
        ("5", "command", "pytest", None, None),
        ("6", "output", "", None, 0),
        ("7", "assistant", "Fixed", None, None),
        ("1.1", "command", "ls", None, None),
        ("1.2", "output", "cart.py", None, 0),
    ]


def test_of_claudes_user_records_only_the_persons_words_count_as_theirs(home):
    talk = ClaudeTranscript(home).user("typed<system-reminder>use <private> tags</system-reminder>")
    talk.record({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "mid-turn"}})
    notice = {"type": "queued_command", "prompt": "notice", "origin": {"kind": "task-notification"}}
    talk.record({"type": "attachment", "attachment": notice})
    talk.user("skill body", isMeta=True).user("<task-notification>done</task-notification>")
    talk.user([{"type": "text", "text": "[Request interrupted by user]"}]).user("wake up", promptSource="system")
    talk.user("<command-name>/review</command-name>\n<command-args>the diff</command-args>")
    talk.user("<bash-input>make</bash-input>").user("<bash-stdout>built</bash-stdout><bash-stderr></bash-stderr>")
    talk.user("This session is being continued.\nSummary:\nWe chose pnpm.", isCompactSummary=True)
    refusal = "The user doesn't want to proceed. To tell you how to proceed, the user said:\nuse yarn"
    talk.tool("Bash", {"command": "npm i"}, refusal, failed=True).assistant("API Error: 500", isApiErrorMessage=True)
    talk.read(".env", "HOST=filecontents").subagent().user("Find the tests")

    assert home.entries(talk.id) == [
        *[("user", "typed"), ("user", "mid-turn"), ("user", "/review the diff"), ("command", "make")],
        *[("output", "built"), ("summary", "We chose pnpm."), ("command", "npm i"), ("user", "use yarn")],
        *[("error", "API Error: 500"), ("read", ".env"), ("assistant", "Find the tests")],
    ]


def test_what_lore_itself_said_is_left_out(home):
    claude, codex = ClaudeTranscript(home).user(f"hello {OURS}"), CodexTranscript(home).user("hello")
    claude.record({"type": "attachment", "attachment": {"type": "hook_additional_context", "content": [OURS]}})
    claude.record({"type": "api-request-blob", "message": {"role": "user", "content": OURS}})
    for server in ("lore", "plugin_lore_lore"):
        claude.tool(f"mcp__{server}__lore_memory_list", {"match": "injectedfact"}, "injectedfact")
    codex.seen_by_model("developer", OURS)
    codex.item("McpToolCall", server="lore", tool="lore_memory_list", result={"content": [{"text": "injectedfact"}]})
    for talk in (claude, codex):
        talk.command("cd src && X=1 ~/.local/bin/lore search injectedfact | head", "injectedfact")
        talk.command("lore memory show; make", "injectedfact").command('grep "a|lore" lore', "cli")

        kept = [("user", "hello"), ("command", "lore memory show; make"), ("output", "")]
        assert home.entries(talk.id) == [*kept, ("command", 'grep "a|lore" lore'), ("output", "cli")]
    assert b"injectedfact" not in home.bytes_on_disk()


def test_the_tail_of_a_saved_output_is_read_from_the_clients_folder_only(home):
    talk = ClaudeTranscript(home)
    saved = talk.path.with_suffix("") / "tool-results/big.txt"
    outside = home.path / "tool-results/other.txt"
    for path, end in ((saved, "lastline"), (outside, "elsewhere")):
        path.parent.mkdir(parents=True)
        path.write_text("row\n" * 9000 + end)
        talk.command("make", f"<persisted-output>\nSaved to: {path}\n\nPreview (first 2KB):\nrow\n</persisted-output>")

    assert (home.found("lastline"), home.found("elsewhere")) == ([talk.id], [])


def test_codex_compaction_errors_and_other_tools(home):
    talk = CodexTranscript(home).user("hello")
    talk.line(
        "compacted", {"message": "Another language model began:\nWe chose pnpm.", "replacement_history": ["hello"]}
    )
    talk.line("event_msg", {"type": "task_complete", "error": {"message": "quota"}})
    talk.item(
        "McpToolCall", server="db", tool="query", arguments={"sql": "x"}, status="failed", error={"message": "no"}
    )

    rest = [("summary", "We chose pnpm."), ("error", "quota"), ("tool", "db query sql=x"), ("error", "no")]
    assert home.entries(talk.id) == [("user", "hello"), *rest]


def test_older_codex_records_read_once_each(home):
    talk = CodexTranscript(home, history_mode=None).seen_by_model("user", "<environment_context>x")
    for _ in range(2):
        talk.seen_by_model("user", "again").line("event_msg", {"type": "user_message", "message": "again"})
    wrapped = json.dumps({"output": "boom", "metadata": {"exit_code": 2}})
    patch = "*** Begin Patch\n*** Update File: cart.py\n@@\n-old\n+new\n*** End Patch"
    for number, (name, arguments, output) in enumerate(
        [
            ("shell", {"command": ["bash", "-lc", "make"]}, wrapped),
            ("shell", {"command": ["apply_patch", patch]}, "Done"),
            ("exec_command", {"cmd": "make"}, "Process exited with code 0\nOutput:\nok"),
        ]
    ):
        call = {"call_id": f"c{number}", "name": name, "arguments": json.dumps(arguments)}
        talk.line("response_item", {"type": "function_call"} | call)
        talk.line("response_item", {"type": "function_call_output", "call_id": f"c{number}", "output": output})
    talk.line("event_msg", {"type": "agent_message", "message": "done"}).assistant("done")
    first = [{"id": "first", "timestamp": "2025-05-01T10:00:00Z", "instructions": None}, {"record_type": "state"}]
    for text in (f"<environment_context><cwd>{home.cwd}</cwd></environment_context>", "unwrapped"):
        first.append({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})
    talk.path.with_name("rollout-first.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in first))

    assert home.entries(talk.id) == [
        *[("user", "again"), ("user", "again"), ("command", "make"), ("error", "boom"), ("edit", "new")],
        *[("command", "make"), ("output", "ok"), ("assistant", "done")],
    ]
    assert [(hit["session_id"], hit["at"]) for hit in home.hits("unwrapped")] == [("first", "2025-05-01T10:00:00Z")]


def test_a_codex_log_counts_once_in_whatever_forms_it_is(home):
    talks = [CodexTranscript(home).user("zebra") for _ in range(4)]
    archive = home.path / ".codex/archived_sessions"
    archive.mkdir()

    def pack(talk):
        first, _, rest = talk.path.read_bytes().partition(b"\n")
        Path(f"{talk.path}.zst").write_bytes(zstandard.compress(first + b"\n") + zstandard.compress(rest))

    pack(talks[0])
    talks[0].path.unlink()
    pack(talks[1])
    shutil.copy(talks[1].path, archive)
    assert sorted(home.found("zebra")) == sorted(talk.id for talk in talks)

    pack(talks[2].assistant("packed later"))
    talks[2].path.unlink()
    talks[3].assistant("archived later").path.rename(archive / talks[3].path.name)

    assert [len(home.entries(talk.id)) for talk in talks] == [1, 1, 2, 2]
    assert f"codex unarchive {talks[3].id} && codex resume" in home.hits("archived")[0]["resume"]


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n\r\n")])
def test_the_generic_form_reads_however_it_is_saved(home, encoding, end):
    records = [
        {"agent": "aider", "cwd": str(home.cwd), "time": "2026-03-04T09:00:00Z", "role": "user", "text": "Größe?"},
        {"role": "command", "text": "make", "output": "boom", "exit": 2},
        {"Role": "Edit", "File": "a.py", "time": 1772615000},
    ]
    (home.root / "transcripts").mkdir(parents=True)
    text = end.join(json.dumps(each, ensure_ascii=False) for each in records)
    (home.root / "transcripts/chat-1.jsonl").write_bytes(text.encode(encoding))

    assert home.json("index")["skipped"] == 0
    assert home.entries("chat-1") == [("user", "Größe?"), ("command", "make"), ("error", "boom"), ("edit", "a.py")]
    assert [(hit["engine"], hit["exit_status"], hit["resume"]) for hit in home.hits("boom")] == [("aider", 2, None)]


def test_bad_records_are_skipped_and_counted_and_the_rest_is_indexed(home):
    talk = ClaudeTranscript(home).user("first lone \ud83d surrogate")
    talk.raw('{"type":"user","message":{"content":"cut é'.encode()[:-1] + b"\n")
    talk.raw(b'{"type":"user","message":{"content":"stray \xff byte"}}\n\n[1]\n')
    talk.record({"type": "user", "message": None}).raw(b"[" * 100_000 + b"\n")
    talk.tool("Deep", {"a": json.loads("[" * 201 + "]" * 201)}, "").raw(
        b'"' + b"x" * transcript_lines.MAX_LINE + b'"\n'
    )
    talk.user("last")

    assert home.json("index")["skipped"] == 6
    assert [text for _, text in home.entries(talk.id)] == ["first lone \ufffd surrogate", "stray \ufffd byte", "last"]
    assert f"{talk.path}: skipped 6 records" in home.lore("doctor").stdout


@pytest.mark.skipif(not CAPTURED.is_dir(), reason="the captured transcripts are not part of the project")
def test_the_captured_transcripts_read_without_a_fault(home):
    shutil.copytree(CAPTURED / "claude", home.path / ".claude/projects")
    shutil.copytree(CAPTURED / "codex", home.path / ".codex/sessions")

    report = home.json("index")

    assert (report["conversations"], report["skipped"], report["unread_files"]) == (22, 0, [])
    assert {hit["engine"] for hit in home.hits('"always use pnpm"', "--all", "--role", "user")} == {"claude", "codex"}


WORDS = st.sampled_from(
    """user assistant attachment text tool_use tool_result Bash Edit Read queued_command session_meta event_msg
    item_completed response_item UserMessage CommandExecution FileChange McpToolCall function_call command message
    function_call_output <bash-input> <persisted-output> paginated compacted 2026-03-04T09:00:00Z /tmp {}""".split()  # noqa: SIM905
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    home = type("Home", (), {"path": tmp_path_factory.mktemp("samples"), "cwd": "/work"})
    found = {
        "other": [{"role": "command", "text": "make", "output": "x", "exit": 1, "time": 1, "agent": "a", "cwd": "/w"}]
    }
    for agent in (ClaudeTranscript, CodexTranscript, GeminiTranscript, OpenCodeTranscript):
        talk = agent(home).user("a").command("make", "boom", 1).edit("a.py").assistant("b")
        found[agent.engine] = (
            database_v1.records(str(talk.path), talk.id)
            if agent is OpenCodeTranscript
            else list(map(json.loads, talk.path.read_text().splitlines()))
        )
    call = {"id": "c", "function": {"name": "terminal", "arguments": '{"command": "make"}'}}
    message = {"id": 1, "timestamp": 1.0, "content": "", "tool_call_id": None, "tool_calls": None}
    found["hermes"] = [
        {"session": "s", "id": "s", "cwd": "/w", "continues": ""},
        message | {"role": "user", "content": "a"},
        message | {"role": "assistant", "tool_calls": json.dumps([call])},
        message | {"role": "tool", "content": '{"output": "boom", "exit_code": 1}', "tool_call_id": "c"},
    ]
    return found


def blocks(role, *content):
    return {"role": role, "content": list(content)}


SHELL_CALL = {"type": "tool_use", "id": "c", "name": "Shell", "input": {"command": "make"}}
FROM_PROJECT_FILE = [
    {"session": "s", "time": 1},
    {"role": "user", "text": "a", "time": 1},
    {"role": "command", "text": "make", "output": "boom"},
    {"role": "edit", "text": "new", "file": "a.py"},
]
PI_CALL = {"type": "toolCall", "id": "c", "name": "bash", "arguments": {"command": "make"}}
PI_TEXT = {"type": "text", "text": "a"}
FROM_PI = [
    {"type": "session", "id": "s", "cwd": "/w"},
    {"type": "message", "id": "1", "message": blocks("user", PI_TEXT) | {"__openclaw": {"senderIsOwner": True}}},
    {"type": "message", "id": "2", "message": blocks("assistant", PI_TEXT, PI_CALL)},
    {"type": "message", "id": "3", "message": blocks("toolResult", PI_TEXT) | {"toolCallId": "c", "isError": True}},
    {"type": "compaction", "id": "4", "summary": "b"},
]
QWEN_CALL = {"functionCall": {"id": "c", "name": "run_shell_command", "args": {"command": "make"}}}
QWEN_RESULT = {"functionResponse": {"id": "c", "response": {"output": "Output: boom\nExit Code: 1"}}}
SAMPLES_BY_READER = {
    "PiReader": FROM_PI,
    "OpenClawReader": FROM_PI,
    "CopilotReader": [
        {"type": "session.start", "data": {"sessionId": "s", "context": {"cwd": "/w"}}},
        {"type": "user.message", "id": "1", "data": {"content": "a"}},
        {
            "type": "tool.execution_start",
            "data": {"toolCallId": "c", "toolName": "bash", "arguments": {"command": "m"}},
        },
        {"type": "tool.execution_complete", "data": {"toolCallId": "c", "success": True, "result": {"content": "b"}}},
    ],
    "QwenReader": [
        {"type": "user", "uuid": "1", "sessionId": "s", "cwd": "/w", "message": {"parts": [{"text": "a"}]}},
        {"type": "assistant", "uuid": "2", "parentUuid": "1", "message": {"parts": [QWEN_CALL]}},
        {"type": "tool_result", "uuid": "3", "parentUuid": "2", "message": {"parts": [QWEN_RESULT]}},
    ],
    "AiderReader": FROM_PROJECT_FILE,
    "SpecStoryReader": FROM_PROJECT_FILE,
    "CursorFileReader": [
        {"role": "user", "message": blocks("user", {"type": "text", "text": "<user_query>a</user_query>"})},
        {"role": "assistant", "message": blocks("assistant", SHELL_CALL)},
    ],
    "CursorDatabaseReader": [
        {"session": "s", "subagent": "", "cwd": "/w", "createdAt": 1},
        {"type": 1, "text": "a"},
        {"type": 2, "toolFormerData": {"name": "Shell", "params": {"command": "make"}, "result": {"output": "boom"}}},
    ],
    "ClineReader": [
        {"session": "s", "subagent": "", "headless": False, "cwd": "/w", "ts": 1},
        blocks("user", {"type": "text", "text": "<user_input>a</user_input>"}),
        blocks("assistant", SHELL_CALL | {"name": "run_commands"}),
        blocks("user", {"type": "tool_result", "tool_use_id": "c", "content": [{"result": "x", "success": False}]}),
    ],
}


def spoiled(data, value):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 5)):
        at = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value = value.copy()
        value[at] = spoiled(data, value[at])
        return value
    return data.draw(JUNK)


def intake(reader, decode, state="{}"):
    return TranscriptParser(
        Transcript(reader, "", "/none/a/s.jsonl"), state, decode, TextCleaner(str), IndexPolicy((), ["/x"], 0, False)
    )


@pytest.mark.parametrize("reader", registry.readers(), ids=lambda reader: reader.engine)
@given(data=st.data())
@pytest.mark.usefixtures("sweep")
def test_any_records_give_sound_entries_whichever_decoder_and_wherever_a_run_stops(samples, reader, data):
    sound = SAMPLES_BY_READER.get(reader.__name__) or samples[reader.engine]
    records = [spoiled(data, each) if data.draw(st.booleans()) else each for each in sound]
    whole, state = intake(reader, transcript_lines.bulk_decoder(reader.keys)), "{}"

    for offset, line in enumerate(json.dumps(each).encode() for each in records):
        resumed = intake(reader, transcript_lines.decode, state)
        entries = whole.parse_line(line, offset)
        assert resumed.parse_line(line, offset) == entries
        state = json.dumps(resumed.state)
        for entry in entries:
            assert entry.role in ROLES and len(entry.text.encode()) <= 4 * MAX_ENTRY_CHARS
            assert isinstance(entry.file, str) and entry.at > 0 and abs(entry.status or 0) < 2**53
            assert isinstance(whole.state["session"], str)


def test_geminis_chats_from_its_sandbox_are_read(home):
    talk = GeminiTranscript(home).user("Where is the okapi?")
    (home.path / ".cache").mkdir()
    (home.path / ".gemini").rename(home.path / ".cache/.gemini")
    assert home.found("okapi") == [talk.id]


@pytest.mark.usefixtures("sweep")
def test_a_record_of_too_many_values_is_skipped_but_not_one_whose_text_only_looks_so(home):
    talk = ClaudeTranscript(home).user("Where is the okapi?")
    talk.raw(b'{"type": "user", "message": [' + b"{}," * transcript_lines.MAX_VALUES + b"{}]}\n")
    talk.command("cat all.json", "giraffe " + '{"a": [1, "\\"]},' * transcript_lines.MAX_VALUES)
    assert home.found("okapi") == home.found("giraffe") == [talk.id]
