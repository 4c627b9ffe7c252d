"""A second process parses a large file, and the records are those that one process gives."""

import os
import sys
from functools import partial

import pytest

from lore.base import second_process
from lore.errors import BadFile
from lore.transfer.formats import markdown


def count_with_process_id(count, first_process=0, dies_at=None):
    for number in range(count):
        if number == dies_at and os.getpid() != first_process:
            os._exit(1)
        yield number, os.getpid()


@pytest.fixture(autouse=True)
def _with_two_cores_and_this_module(monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    monkeypatch.setattr(os, "cpu_count", lambda: 2)


@pytest.mark.parametrize("count", [0, 1, 200, 1001])
def test_every_item_comes_from_the_second_process_in_order(count):
    items = list(second_process.computed_ahead(partial(count_with_process_id, count)))

    assert [number for number, _ in items] == list(range(count))
    assert os.getpid() not in {process for _, process in items}


def test_what_a_dead_process_left_undone_is_done_here_once():
    produce = partial(count_with_process_id, 100_000, os.getpid(), dies_at=90_000)

    items = list(second_process.computed_ahead(produce))

    assert [number for number, _ in items] == list(range(100_000))
    assert items[0][1] != items[-1][1] == os.getpid()


def test_a_process_that_cannot_start_loses_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))

    items = list(second_process.computed_ahead(partial(count_with_process_id, 3)))

    assert items == [(number, os.getpid()) for number in range(3)]


def test_the_process_ends_when_its_items_are_no_longer_wanted():
    items = second_process.computed_ahead(partial(count_with_process_id, 10**9))
    _, process = next(items)

    items.close()

    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)


def test_markdown_reads_the_same_in_a_second_process(tmp_path, monkeypatch):
    path = tmp_path / "notes.md"
    sections = [f"## Größe {number}\n\n- Keep job {number} small\n\n<table></table>\n\n" for number in range(900)]
    path.write_text("".join(sections) + "The token is ghp_" + "a1B2" * 9, "utf-16")
    in_one_process = list(markdown.read(path))

    monkeypatch.setattr(markdown, "_READ_AHEAD_BYTES", 0)
    monkeypatch.setattr(markdown, "stream_statements", None)  # so only the second process can read it

    assert list(markdown.read(path)) == in_one_process
    assert len(in_one_process) == 1800


def test_a_large_file_that_is_no_text_gets_the_usual_error(tmp_path):
    path = tmp_path / "notes.md"
    path.write_bytes(bytes(range(256)) * 5000)

    with pytest.raises(BadFile, match="is not a text file"):
        list(markdown.read(path))
