import subprocess
import sys
import tracemalloc

import pytest

from lore.base import files, text_encoding, text_files
from lore.errors import BadFile

ENGLISH = "# Notes\n- Deploy from main\n- Run the tests before a release\n"
WESTERN = "- Ask José about the “Größe” column – it’s in €\n"
RUSSIAN = "- Всегда запускай тесты перед коммитом\n"
JAPANESE = "- コミットの前に必ずテストを実行する\n"
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
LEGACY = [(WESTERN, "cp1252"), (RUSSIAN, "cp1251"), (JAPANESE, "shift_jis")]
SAVED = [*LEGACY, *((text, encoding) for text in (WESTERN, RUSSIAN, JAPANESE) for encoding in UNICODE)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "notes.md"


def streamed(path):
    with text_files.open_text(path) as file:
        return file.read()


@pytest.mark.parametrize("english_lines", [0, 1, 20_000])
@pytest.mark.parametrize(("text", "encoding"), SAVED)
def test_a_file_reads_as_it_was_written_however_late_its_first_accent_comes(path, text, encoding, english_lines):
    text = ENGLISH * english_lines + text
    path.write_bytes(text.encode(encoding))
    assert streamed(path) == text
    assert files.read_text(path, legacy=True) == text


@pytest.mark.parametrize("text", ["", "a", "é", "👍", "Да", "%PDF-1 é", "\x1b$B", "# coding: cp1252\né", "a\0\0\0\0é"])
def test_short_utf8_is_never_taken_for_something_else(text):
    assert text_encoding.detect(text.encode(), legacy=True) == "utf-8"


@pytest.mark.parametrize("text", ["Das Café", "naïve", "- It’s fine\n", "5 €"])
def test_short_windows_1252_reads_right(text):
    assert text_encoding.detect(text.encode("cp1252"), legacy=True) == "cp1252"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_that_is_cut_short_loses_only_its_last_character(path, encoding):
    path.write_bytes((ENGLISH + RUSSIAN).encode(encoding)[:-1])
    assert streamed(path) == ENGLISH + RUSSIAN[:-1] + "\ufffd"


@pytest.mark.parametrize(("before", "after"), [(0, 1), (1, 0), (30_000, 0)])
@pytest.mark.parametrize(("text", "encoding"), LEGACY)
def test_in_a_mixed_file_each_line_is_read_right_or_named(path, text, encoding, before, after):
    path.write_bytes(text.encode(encoding) * before + text.encode() + text.encode(encoding) * after)
    lines = streamed(path).splitlines(keepends=True)
    assert len(lines) == before + 1 + after
    assert [line for line in lines if not text_files.has_undecoded_bytes(line)] == [text]
    with pytest.raises(BadFile, match=f"Line {1 if before else 2} of"):
        files.read_text(path, legacy=True)


def test_a_stray_byte_in_a_file_that_lore_wrote_is_damage(path):
    path.write_bytes(b'["caf\xe9"]')
    with pytest.raises(BadFile, match="Line 1 of"):
        files.read_text(path)


@pytest.mark.parametrize(("text", "encoding"), [*SAVED, ("\ufeff" + WESTERN, "utf-16-be")])
def test_an_edited_file_keeps_its_encoding(path, text, encoding):
    path.write_bytes(text.encode(encoding))
    edited = files.read_text(path, legacy=True) + ENGLISH
    assert files.encode_like(path, edited) == (text + ENGLISH).encode(encoding)


def test_an_edit_that_the_encoding_cannot_hold_is_refused(path):
    assert files.encode_like(path, JAPANESE) == JAPANESE.encode()
    path.write_bytes(WESTERN.encode("cp1252"))
    with pytest.raises(BadFile, match="cannot hold 'コ'"):
        files.encode_like(path, JAPANESE)


def test_a_large_file_is_never_held_whole(path):
    text_encoding.detect(RUSSIAN.encode("cp1251"), legacy=True)  # loads chardet's tables
    path.write_bytes((RUSSIAN.strip() * 100 + "\n").encode("cp1251") * 10_000)
    tracemalloc.start()
    try:
        text_files.open_text(path).close()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 4


def test_utf8_is_read_without_importing_the_library(path):
    path.write_bytes((ENGLISH + RUSSIAN).encode())
    code = "import sys; from lore.base import files; files.read_text(sys.argv[1], legacy=True); print(*sys.modules)"
    assert "chardet" not in subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
