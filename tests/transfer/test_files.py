"""Markdown, JSON and chat logs, as people save them."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lore.base import parse_dates, text_files
from lore.core.model.conversations import timestamp
from lore.errors import LoreError
from lore.transfer.formats import detect, json_stream
from lore.transfer.formats.records import ImportProblem, Message, Observation, Statement

NOTES = """# Notes

## Rules

- Use pnpm at the café, never npm.
- Prices are stored as integer cents.
"""
SAID = ["Use pnpm at the café, never npm.", "Prices are stored as integer cents."]
ROWS = [{"text": text, "created_at": "2026-01-31"} for text in SAID]
LINES = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in ROWS)
CLEAN = {
    "notes.md": NOTES,
    "rows.json": json.dumps({"memories": ROWS}, indent=1, ensure_ascii=False),
    "rows.jsonl": LINES,
}


@pytest.fixture
def read(tmp_path):
    def records(name, data):
        (path := tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return list(detect.recognise(path, {"HOME": str(tmp_path / "home")}, "machine:m", "").records())

    return records


def said(records):
    def text(each):
        return (
            each.entry.text
            if isinstance(each, Message)
            else each.content.text
            if isinstance(each, Statement)
            else each.text
        )

    return [text(each) for each in records if isinstance(each, Statement | Observation | Message)]


def troubles(records):
    return [f"{each.where}: {each.why}" for each in records if isinstance(each, ImportProblem)]


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "  \n\n"])
def test_encodings_line_ends_and_blank_rows_change_nothing(read, name, encoding, ending):
    records = read(name, CLEAN[name].replace("\n", ending).encode(encoding))
    assert (said(records), troubles(records)) == (SAID, [])


@pytest.mark.parametrize("bullet", ["* ", "+ ", "• ", "•\t", "– ", "- [x] ", "-\xa0", "  - "])
def test_other_bullets_and_wrapped_lines_change_nothing(read, bullet):
    assert said(read("notes.md", NOTES.replace("- ", bullet).replace(", never", ",\nnever"))) == SAID


def test_an_object_with_a_list_is_one_record(read):
    assert said(read("a.json", json.dumps({"text": "Use pnpm", "seen_in": ["a.py"]}, indent=1))) == ["Use pnpm"]


def test_code_in_a_chat_is_no_turn_and_short_ids_hold_within_a_file(read):
    assert len(read("a.txt", "User: why?\nAssistant: See\n```\nuser: root\n```\nUser: thanks\n")) == 3
    log = json.dumps({"id": 1, "messages": [{"role": "user", "content": "Hello"}]})
    assert read("a.json", log)[0].thread.session != read("b.json", log)[0].thread.session


@pytest.mark.parametrize(
    "rows",
    [
        SAID,
        {"facts": SAID},
        dict(zip("ab", ROWS, strict=True)),
        {"data": {"memories": ROWS}},
        [{"Content": SAID[0]}, {}, None, {"MEMORY": SAID[1]}],
    ],
)
def test_json_comes_in_many_shapes(read, rows):
    assert said(read("rows.json", json.dumps(rows))) == SAID


@pytest.mark.parametrize(
    "spelled",
    [
        *("2026-01-31", "2026/01/31", "31.01.2026", "31/01/2026", "1/31/2026", "31 Jan 2026", "January 31, 2026"),
        *("20260131", 1769817600, 1769817600000, "2026-01-31 00:00:00 UTC", "Sat, 31 Jan 2026 01:00:00 +0100"),
        "1/31/2026 12:00 AM",
    ],
)
def test_dates_in_any_spelling(spelled):
    assert timestamp(parse_dates.recorded(spelled)) == "2026-01-31T00:00:00Z"


def test_what_is_ambiguous_is_named(read):
    records = read("rows.json", json.dumps([{"claim": "It is slow", "Created At": "03/04/2026"}]))
    assert said(records) == ["It is slow"] and "day and month cannot be told apart" in troubles(records)[0]
    records = read("notes.md", NOTES.encode() + "- Größe\n".encode("cp1252"))
    assert said(records) == SAID and troubles(records) == [f"notes.md, line 7: {text_files.MIXED_ENCODINGS}"]


@pytest.mark.parametrize("damage", ['{"text": "cut', '{"text" "no colon"}', '{"txet": "x"}', '{"text": 5}', "[" * 5000])
@pytest.mark.parametrize("name", ["rows.json", "rows.jsonl"])
def test_a_damaged_record_is_placed_and_the_rest_goes_in(read, name, damage):
    rows = [
        json.dumps(ROWS[0]),
        damage if name.endswith("l") else f'{{"a": {damage}}}' if "[" in damage else damage.rstrip("}") + "}",
        json.dumps(ROWS[1]),
    ]
    records = read(name, "\n".join(rows) if name.endswith("l") else "[" + ",\n".join(rows) + "]")
    assert said(records) == SAID and [each[: len(name) + 8] for each in troubles(records)] == [f"{name}, line 2"]


def test_a_file_that_is_cut_short_says_so(read):
    records = read("rows.json", json.dumps(ROWS)[:-20])
    assert said(records) == SAID[:1] and troubles(records)


JSON = st.recursive(
    st.none() | st.integers() | st.text(), lambda more: st.lists(more) | st.dictionaries(st.text(), more), max_leaves=8
)


@pytest.mark.usefixtures("sweep")
@given(st.lists(JSON, max_size=5), st.sampled_from([None, 1]), st.integers(0, 40))
def test_the_scanner_reads_what_a_parser_reads_wherever_a_chunk_ends(items, indent, shift):
    items = ["x" * ((1 << 18) - 10 - shift), *items]
    file = io.StringIO(json.dumps(items, indent=indent))
    file.name = "a.json"
    assert [each.value for each in json_stream.read_values(file)] == items


@pytest.mark.usefixtures("sweep")
@given(
    st.binary(max_size=80) | st.text('{}[]",:-#`|\n ateux', max_size=80).map(str.encode), st.sampled_from(list(CLEAN))
)
def test_junk_gives_records_or_a_named_error(tmp_path_factory, data, name):
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(data)
    try:
        assert all(isinstance(each, tuple) for each in detect.recognise(path, {"HOME": "/none"}, "", "").records())
    except LoreError as error:
        assert error.code == "bad_file"


TURNS = [("user", "Why redis?"), ("assistant", "For the cart.")]
MESSAGES = [{"role": role, "content": text} for role, text in TURNS]


@pytest.mark.parametrize(
    ("name", "log"),
    [
        ("a.json", [{"role": "system", "content": "Be kind."}, *MESSAGES]),
        ("a.json", {"id": "c1", "messages": MESSAGES}),
        (
            "a.json",
            [
                {
                    "uuid": "c1",
                    "chat_messages": [
                        {"sender": "human", "text": "Why redis?"},
                        {"sender": "assistant", "content": [{"text": "For the cart."}]},
                    ],
                }
            ],
        ),
        (
            "a.json",
            [
                {
                    "id": "c1",
                    "mapping": {
                        role: {
                            "message": {
                                "author": {"role": role},
                                "create_time": 1769817600 + len(role),
                                "content": {"parts": [text]},
                            }
                        }
                        for role, text in TURNS[::-1]
                    },
                }
            ],
        ),
        ("a.txt", "[2026-01-31 10:00] User: Why redis?\nAssistant: For the cart.\n"),
        ("a.md", "# A chat\n\n## User\n\nWhy redis?\n\n**Claude:** For the cart.\n"),
    ],
)
def test_chat_logs(read, name, log):
    records = read(name, log if isinstance(log, str) else json.dumps(log))
    assert [each.entry[:2] for each in records] == TURNS and len({each.thread for each in records}) == 1


@pytest.mark.parametrize("name", ["rows.json", "rows.jsonl"])
def test_a_last_comma_changes_nothing(read, name):
    records = read(name, CLEAN[name].replace('-31"', '-31",'))
    assert (said(records), troubles(records)) == (SAID, [])
