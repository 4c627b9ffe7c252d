"""Input far past each stated limit, with less memory than the input has bytes: a named cause, and no change."""

import json
import os
import re
from contextlib import closing

import pytest

from tests.support.homes import REPOSITORY
from tests.support.mock_api import MockApi, Raw
from tests.support.transcripts import ClaudeTranscript, CodexTranscript

MEMORY = 400 << 20
CAPPED = {"RLIMIT_AS": MEMORY, "RLIMIT_CPU": 60}
LONG = "word " * 1_000_000
SKILL = "---\nname: deploy\ndescription: {}\n---\nRun `make deploy`.\n"
CASE = '[[case]]\nname = "case {}"\ncheck = "true"\n'
CASES = {}


def past(row, cause):
    """`row` is the first cell of a row of the table in docs/settings.md, or the page that states the limit."""

    def register(function):
        CASES[function.__name__] = row, function, cause
        return function

    return register


def lore(home, *words, **options):
    done = home.lore(*words, limits=CAPPED, **options)
    assert done.returncode in (0, 1, 2)
    return done.stdout + done.stderr


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def huge(path, start=""):
    """It takes no room on the disk."""
    os.truncate(written(path, start + "x" * 5000), MEMORY + 1)
    return path


@past("A fact, a reason or a quote", r"too_large\): A fact can have at most 2,000")
def fact(home):
    return lore(home, "memory", "add", LONG)


@past("A fact, a reason or a quote", r"too_large\): A reason can have at most 2,000")
def reason(home):
    return lore(home, "reject", home.waiting, "--reason", LONG)


@past("A fact, a reason or a quote", r"too_large\): A quote can have at most 2,000")
def quote(home):
    return lore(home, "memory", "add", "Use tabs", "--evidence", LONG, tty=False)


@past("A belief", r"too_large\): A belief can have at most 4,000")
def belief(home):
    return lore(home, "belief", "add", LONG)


@past("A walk of the graph", r"usage\).*1<=x<=10\b")
def hops(home):
    return lore(home, "graph", "neighbours", "file:a.py", "--hops", 10**30)


@past("A model's answer", "4 MiB")
def answer(home):
    with closing(MockApi()) as api:
        api.replies = [Raw(200, " " * (32 << 20))]
        model = {"LORE_ASK_MODEL": "openai:small", "LORE_OPENAI_URL": f"{api.url}/v1"}
        return lore(home, "ask", "How does the cart round?", env=model)


@past("A kind, tag or topic", r"(?s)(too_large\): A (kind|tag|topic) .*){3}")
def labels(home):
    return "".join(lore(home, "memory", "add", "Use tabs", each, LONG) for each in ("--kind", "--tag", "--topic"))


@past("A skill; its description", r"too_large\)")
def skill(home):
    return lore(home, "skills", "propose", huge(home.cwd / "SKILL.md", SKILL.format("When deploying")))


@past("A skill; its description", r"too_large\): A description can have at most 1,024")
def description(home):
    return lore(home, "skills", "propose", written(home.cwd / "SKILL.md", SKILL.format(LONG[:15_000])))


def evaluate(home, plan):
    written(home.cwd / "suite/suite.toml", f'runner = "true"\n{plan}')
    proposal = home.json("skills", "propose", written(home.cwd / "SKILL.md", SKILL.format("When deploying")))["id"]
    home.mark()
    return lore(home, "skills", "evaluate", proposal, "--suite", "suite", "--yes")


@past("A suite", r"invalid_suite\).*length <= 64")
def cases(home):
    return evaluate(home, "".join(map(CASE.format, range(2000))))


@past("A suite", r"invalid_suite\).*<= 3600")
def step(home):
    return evaluate(home, "timeout = 1e30\n" + CASE.format(1))


@past("A suite", r"too_large\): A suite can have")
def suite(home):
    huge(home.cwd / "suite/data")
    return evaluate(home, CASE.format(1))


@past("An op", r"damaged\).* 0 sound ops")
def op(home):
    return lore(home, "sync", "import", huge(home.cwd / "ops.jsonl", '{"op":"'))


@past("A hook's input", "larger than 16 MiB")
def event(home):
    return home.fork("lore-hook", "--engine", "claude", stdin="/dev/zero", limits=CAPPED).stdout


@past("A line of a transcript; the nesting of a tool's arguments", "1 bad record skipped")
def line(home):
    talk = ClaudeTranscript(home)
    huge(talk.path, '{"type": "user", "message": "')
    talk.raw(b"\n")
    return lore(home, "index")


@past("A line of a transcript; the nesting of a tool's arguments", "1 bad record skipped")
def nesting(home):
    talk = ClaudeTranscript(home).message("assistant", [{"type": "tool_use", "id": "1", "name": "Deep", "input": "@"}])
    talk.path.write_text(talk.path.read_text().replace('"@"', "[" * 1_000_000 + "]" * 1_000_000))
    return lore(home, "index")


def tiny_objects_list():
    return "[" + "{}," * (20 << 20) + "{}]"


@past("The values in a line of JSON", "1 bad record skipped")
def tiny_objects(home):
    ClaudeTranscript(home).raw(f'{{"type": "user", "message": {tiny_objects_list()}}}\n'.encode())
    return lore(home, "index")


@past("The values in a line of JSON", "1 bad record skipped")
def tiny_objects_in_a_string(home):
    call = {"type": "function_call", "name": "shell", "call_id": "1", "arguments": tiny_objects_list()}
    CodexTranscript(home, history_mode="legacy").raw(
        json.dumps({"type": "response_item", "payload": call}).encode() + b"\n"
    )
    return lore(home, "index")


@past("The values in a line of JSON", "more than 1,000,000 values")
def tiny_objects_in_an_import(home):
    return lore(home, "import", written(home.cwd / "all.jsonl", f'{{"text": {tiny_objects_list()[: 15 << 20]}\n'))


@past("A line of a transcript; the nesting of a tool's arguments", "1 bad record skipped")
def line_that_memory_cannot_hold(home):
    """With one emoji in it, each of its characters takes four bytes."""
    ClaudeTranscript(home).user("😀" + "word " * (12 << 20))
    return lore(home, "index")


@past("A request to `lore mcp`", r'"id":7,.*at most 4 MiB')
def request(home):
    start = '{"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "'
    return home.fork("lore", "mcp", stdin=str(huge(home.cwd / "request", start)), limits=CAPPED).stdout


@past("search-reference.md", "Only the first 256 MiB were read")
def endless_log(home):
    return home.fork("lore", "fix", stdin="/dev/zero", limits=CAPPED).stderr


@past("file-formats.md", r"(?s)(bad_file\): \S+ is not a text file.*){3}")
def zeros(home):
    said = ""
    for name in ("zeros", "zeros.md", "zeros.jsonl"):
        os.truncate(written(home.cwd / name, ""), 3 << 30)
        said += lore(home, "import", name)
    return said


@past("A query; its hits", r"too_large\): A query can have at most 10,000")
def query(home):
    return lore(home, "search", LONG)


@past("A query; its hits", r"usage\).*1<=x<=400\b")
def hits(home):
    return lore(home, "search", "okapi", "--limit", 10**30)


@past("A settings file", r"too_large\).*larger than 64 MiB")
def settings(home):
    path = huge(home.root / "config.toml", "# ")
    said = lore(home, "memory", "add", "Use tabs")
    path.unlink()
    return said


@past("A message to or from a remote; a request to `lore serve`", r"too_large\)")
def message(home):
    with closing(MockApi()) as hub:
        hub.RequestHandlerClass = type("Endless", (hub.RequestHandlerClass,), {"do_POST": _endless})
        remote = {"LORE_SYNC_URL": hub.url, "LORE_SYNC_TOKEN": "t", "LORE_SYNC_HMAC_KEY": "a passphrase of some length"}
        return lore(home, "sync", env=remote)


def _endless(handler):
    handler.rfile.read(int(handler.headers["Content-Length"]))
    handler.send_response(200)
    handler.end_headers()
    while True:  # until lore hangs up
        handler.wfile.write(bytes(1 << 20))


@past("A bundle", r"damaged\).*Stopped after 100 damaged records")
def damaged_records(home):
    return lore(home, "sync", "import", written(home.cwd / "ops.jsonl", '{"op":"junk"}\n' * 200_000))


@past("file-formats.md", "longer than 16 MiB")
def json_line(home):
    return lore(home, "import", huge(home.cwd / "all.jsonl", '{"text": "'))


@past("file-formats.md", "longer than 16 MiB")
def json_item(home):
    return lore(home, "import", huge(home.cwd / "all.json", '[{"text": "'))


@past("file-formats.md", "longer than 16 MiB")
def line_of_an_export(home):
    return lore(home, "import", huge(home.cwd / "facts.md", "# Facts from lore\n- "))


@past("file-formats.md", r"(?s)(?=.*longer than 16 MiB)(?=.*SKILL.md is larger)")
def files_of_an_old_store(home):
    huge(home.cwd / "old/USER.md", "- ")
    huge(home.cwd / "old/provenance.json", '{"entries": "')
    huge(home.cwd / "old/skills/deploy/SKILL.md", "---\nsource: lore-learned\n")
    return lore(home, "import", "old")


@past("file-formats.md", "larger than 2 MiB")
def document(home):
    huge(home.cwd / "docs/.gitignore")
    return lore(home, "docs", "add", huge(home.cwd / "docs/big.md").parent)


@past("file-formats.md", r"too_large\).*more than 5,000 documents")
def documents(home):
    first = written(home.cwd / "docs/first.md", "Text")
    for number in range(6000):
        os.link(first, first.with_name(f"{number}.md"))
    return lore(home, "docs", "add", "docs")


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_named_and_changes_nothing(home, name):
    _, case, cause = CASES[name]
    home.mark()

    said = case(home)

    assert re.search(cause, said) and len(said) < 5000 and "memory for that" not in said, said[:5000]
    assert home.contents() == home.marked


def test_every_row_of_the_table_of_limits_has_a_case():
    table = (REPOSITORY / "docs/settings.md").read_text("utf-8").partition("## Limits")[2]
    rows = set(re.findall(r"^\| (.+?) \|", table, re.MULTILINE)) - {"What"}

    assert rows == {row for row, _, _ in CASES.values() if not row.endswith(".md")}
