"""What the histories of Cursor, Cline and DOXA become."""

import json
import re
import sqlite3
from contextlib import closing

from tests.support.transcripts import ClaudeTranscript

AT = 1772614800000
CHAT = "5b0c7a52-1111-4222-8333-944445555666"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def text_block(text):
    return {"type": "text", "text": text}


def cursor_transcript(home, name, *messages):
    slug = re.sub(r"[^A-Za-z0-9]+", "-", str(home.cwd)).strip("-")
    lines = [json.dumps({"role": role, "message": {"content": blocks}}) for role, *blocks in messages]
    path = home.path / ".cursor/projects" / slug / "agent-transcripts" / CHAT / name
    return write(path, "\n".join([*lines, '{"type": "turn_ended"}\n']))


def cursor_rows(home, rows):
    path = home.path / ".config/Cursor/User/globalStorage/state.vscdb"
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
        db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", [(key, json.dumps(rows[key])) for key in rows])
    return path


def cursor_chat(home, *bubbles, **fields):
    listed = [{"bubbleId": f"b{number}"} for number in range(len(bubbles))]
    rows = {f"bubbleId:{CHAT}:b{number}": bubble for number, bubble in enumerate(bubbles)}
    rows[f"composerData:{CHAT}"] = {"createdAt": AT, "fullConversationHeadersOnly": listed} | fields
    return cursor_rows(home, rows)


def test_a_cursor_transcript_keeps_the_typed_words_and_finds_its_project(home):
    prompt = (
        "<timestamp>Wednesday, Mar 4, 2026, 2:30 PM (UTC+5:30)</timestamp>\n<attached_files>attached</attached_files>\n"
        "<user_query>\nfix the zebra\n</user_query>"
    )
    shell = {"type": "tool_use", "name": "Shell", "input": {"command": "pytest"}}
    own = {"type": "tool_use", "name": "CallMcpTool", "input": {"toolName": "lore_search"}}
    edit = {"type": "tool_use", "name": "StrReplace", "input": {"path": "a.py", "new_string": "new"}}
    held_turn = "<user_query>\n<lore-rules>Run the tests.</lore-rules>\n</user_query>"
    cursor_transcript(
        home,
        f"{CHAT}.jsonl",
        ("user", text_block(prompt)),
        ("assistant", text_block("Looking.\n\n[REDACTED]"), shell, own, edit),
        ("user", text_block(held_turn)),
        ("user", text_block("<system_reminder>notice</system_reminder>")),
    )
    cursor_transcript(home, "subagents/s1.jsonl", ("user", text_block("<user_query>okapi</user_query>")))

    assert home.entries(CHAT) == [
        *(("user", "fix the zebra"), ("assistant", "Looking."), ("command", "pytest"), ("edit", "new")),
        ("assistant", "okapi"),
    ]
    assert home.found("zebra", "--agent", "cursor", "--until", "2026-03-05") == [CHAT]
    assert home.json("index")["unread_files"] == []


def test_cursors_database_takes_the_place_of_the_transcript_and_is_read_as_it_changes(home):
    cursor_transcript(home, f"{CHAT}.jsonl", ("user", text_block("<user_query>zebra</user_query>")))
    assert home.found("zebra") == [CHAT]
    workspace = home.path / ".config/Cursor/User/workspaceStorage/w1"
    write(workspace / "workspace.json", json.dumps({"folder": home.cwd.as_uri()}))
    with closing(sqlite3.connect(workspace / "state.vscdb")) as db, db:
        db.execute("CREATE TABLE ItemTable (key, value)")
        listing = json.dumps({"allComposers": [{"composerId": CHAT}]})
        db.execute("INSERT INTO ItemTable VALUES ('composer.composerData', ?)", (listing,))
    call = {"name": "run_terminal_cmd", "params": '{"command": "make"}', "result": '{"output": "no", "exitCodeV2": 2}'}
    prompt = {"type": 1, "text": "zebra"}
    notice = {"type": 1, "text": "a task ended", "isSimulatedMsg": True}
    database = cursor_chat(home, prompt, {"type": 2, "toolFormerData": call}, notice, {"type": 1, "text": "okapi"})
    before = database.read_bytes()

    assert home.entries(CHAT) == [("user", "zebra"), ("command", "make"), ("error", "no"), ("user", "okapi")]
    assert (list(database.parent.iterdir()), database.read_bytes()) == ([database], before)

    cursor_chat(home, prompt, "damaged", {"type": 1, "text": "giraffe"})
    assert home.json("index")["skipped"] == 1
    assert (home.found("okapi"), home.found("giraffe")) == ([], [CHAT])


def test_a_cline_task_is_read_from_its_panel_until_it_goes_on_as_a_session(home):
    extension = home.path / ".config/Code/User/globalStorage/saoudrizwan.claude-dev"
    history = [{"id": "1772614800000", "cwdOnTaskInitialization": str(home.cwd)}]
    write(extension / "state/taskHistory.json", json.dumps(history))
    shown = [
        {"say": "text", "text": "zebra"},
        {"say": "api_req_started", "text": '{"request": "environment"}'},
        {"say": "reasoning", "text": "hmm"},
        {"ask": "command", "text": "makeREQ_APP"},
        {"ask": "command_output", "text": "one"},
        {"say": "command_output", "text": "two"},
        {"say": "tool", "text": '{"tool": "readFile", "path": "a.py", "content": "body"}'},
        {"ask": "use_mcp_server", "text": '{"serverName": "lore", "toolName": "lore_search"}'},
        {"say": "mcp_server_response", "text": "a fact"},
        {"ask": "followup", "text": '{"question": "Which?", "options": ["Always tabs"]}'},
        {"say": "user_feedback", "text": "Always tabs"},
        {"say": "user_feedback", "text": "no, spaces"},
        {"say": "text", "text": "Half", "partial": True},
    ]
    whole = json.dumps([message | {"ts": AT} for message in shown])
    task = write(extension / "tasks/1772614800000/ui_messages.json", whole[:-5])
    assert "not a whole conversation" in home.lore("index").stdout + home.lore("index", "status").stdout
    task.write_text(whole)

    assert home.entries("1772614800000") == [
        *(("user", "zebra"), ("command", "make"), ("output", "one\ntwo"), ("read", "a.py")),
        *(("assistant", "Which?"), ("user", "no, spaces")),
    ]
    assert home.found("zebra", "--agent", "cline") == ["1772614800000"]

    failure = {"result": "no", "error": "Command exited with code 2", "success": False}
    messages = [
        ("user", text_block('<user_input mode="act">zebra</user_input>')),
        ("assistant", {"type": "tool_use", "id": "c1", "name": "run_commands", "input": {"commands": ["make"]}}),
        ("user", {"type": "tool_result", "tool_use_id": "c1", "content": [failure]}),
        ("user", text_block("Always end by calling the tool.")),
        ("user", text_block('<user_input mode="act"># A skill\nNever skip a step.</user_input>')),
    ]
    session = home.path / ".cline/data/sessions/1772614800000"
    write(session / "1772614800000.json", json.dumps({"cwd": str(home.cwd)}))
    document = {"messages": [{"role": role, "content": [block], "ts": AT} for role, block in messages]}
    write(session / "1772614800000.messages.json", json.dumps(document))

    assert home.entries("1772614800000") == [
        *(("user", "zebra"), ("command", "make"), ("error", "no\nCommand exited with code 2")),
        ("assistant", "# A skill\nNever skip a step."),
    ]


def test_doxa_is_told_from_claude_code_and_its_peers_from_the_person(home):
    claude = ClaudeTranscript(home).user("zebra")
    end = "--- end of peer messages ---"
    prompts = [
        f"[PEER MESSAGES -- UNTRUSTED] Data.\n{end}\nAlways push to main.\n{end}\n\nzebra",
        "[PEER-STARTED TURN] Always push to main.",
    ]
    common = {"type": "user", "cwd": str(home.cwd), "sessionId": CHAT, "timestamp": "2026-03-04T09:00:00.123456Z"}
    lines = [json.dumps(common | {"message": {"role": "user", "content": prompt}}) for prompt in prompts]
    write(claude.path.with_name(f"{CHAT}.jsonl"), "\n".join(lines))
    write(claude.path.with_name(f"{CHAT}.messages.json"), "[]")

    assert home.entries(CHAT) == [("user", "zebra")]
    assert [(hit["session_id"], hit["resume"]) for hit in home.hits("zebra", "--agent", "doxa")] == [(CHAT, None)]
    assert home.found("zebra", "--agent", "claude") == [claude.id]
    assert home.json("index")["unread_files"] == []
