"""`lore docs`"""

import json
import os
import subprocess

import pytest

from tests.support.homes import CLAUDE_SHELL
from tests.support.servers import wait_for
from tests.transfer.test_importing import TOKEN, write

GUIDE = f"""# Guide

It is short.

## Deploying

Tag the release, then run the canary with {TOKEN}.

```sh
# no heading
```

## Refunds

A refund needs a manager.
"""


@pytest.fixture
def added(home):
    ignored = {".gitignore": "build/\n*.tmp.md\n", "docs/.gitignore": "draft*\n!draft-kept.md\n"}
    hidden = dict.fromkeys(["docs/build/a.md", "docs/a.tmp.md", "docs/draft.md", "docs/a.py", "secret.md"], "zebra")
    write(home.cwd, **ignored, **hidden, **{"docs/guide.md": GUIDE, "docs/draft-kept.md": "Kept."})
    (home.cwd / "docs/link.md").symlink_to(home.cwd / "secret.md")
    return home.json("docs", "add", "docs")["sources"][0]


def cited(home, query, **options):
    return [each["file"] for each in home.hits(query, **options)]


def test_they_are_cut_at_headings_searched_and_cited(home, added):
    assert [each.rpartition("/")[2] for each in added["documents"]] == ["draft-kept.md", "guide.md"]
    assert added["sections"] == 4 and cited(home, "zebra") == [] and TOKEN.encode() not in home.bytes_on_disk()
    assert cited(home, "canary") == ["docs/guide.md:5"]
    assert "- [docs/guide.md:13] Guide › Refunds A refund needs a manager." in home.json("context", "refund")["text"]
    assert cited(home, "canary", cwd=home.repository("blog")) == []
    assert home.json("timeline")["events"] == [] and home.json("backfill")["reviewed"] == 0
    home.json("config", "set", "index_retention_days", 1)
    assert cited(home, "canary")


def test_old_files_bare_headings_and_restructured_text_are_found(home):
    write(home.cwd, **{"docs/a.rst": "One\n~~~\nFirst.\n\nTwo\n~~~\nA walrus.\n", "docs/b.md": "# Never an otter\n"})
    os.utime(home.cwd / "docs/b.md", (1e9, 1e9))
    home.json("docs", "add", "docs")
    home.json("config", "set", "index_retention_days", "30")
    home.json("docs", "list")
    assert (cited(home, "walrus"), cited(home, "otter")) == (["docs/a.rst:5"], ["docs/b.md:1"])
    assert "the file itself is not changed" in home.lore("erase", tty=False, input="walrus").stdout


def test_one_is_removed_and_bad_ones_are_named(home, added):
    assert home.error("docs", "add", "none")["code"] == "bad_file"
    assert home.error("docs", "add", "docs/a.py")["code"] == "invalid_value"
    assert home.error("docs", "add", "secret.md", env=CLAUDE_SHELL)["code"] == "person_required"
    assert "part of" in home.error("docs", "remove", "docs/guide.md")["hint"]
    (home.cwd / "docs/large.md").write_text("word " * 500_000)
    (home.cwd / "docs/old.txt").write_bytes("Das Café".encode("cp1252"))
    assert home.json("docs")["sources"][0]["problems"] == ["docs/large.md: It is larger than 2 MiB."]
    assert cited(home, "café") == ["docs/old.txt:1"]
    assert len(home.json("docs", "remove", "docs")["removed"]) == 3
    assert cited(home, "canary") == [] and (home.cwd / "docs/guide.md").exists()


@pytest.mark.usefixtures("own_server")
def test_watching_follows_changes_new_folders_renames_and_deletions(home, added, cleanup):
    command = ["lore", "docs", "watch", "--json"]
    watcher = cleanup.enter_context(subprocess.Popen(command, env=home.env, cwd=home.cwd, stdout=subprocess.PIPE))
    cleanup.callback(watcher.terminate)
    assert json.loads(watcher.stdout.readline()) == {"changed": []}

    write(home.cwd, **{"docs/guide.md": "Use a blue-green switch.", "docs/new/deep/a.md": "An aardvark."})
    wait_for(lambda: cited(home, "aardvark") == ["docs/new/deep/a.md:1"] and cited(home, "switch"))
    assert cited(home, "canary") == []
    (home.cwd / "docs/new").rename(home.cwd / "docs/old")
    wait_for(lambda: cited(home, "aardvark") == ["docs/old/deep/a.md:1"])
    (home.cwd / "docs/old/deep/a.md").unlink()
    wait_for(lambda: not cited(home, "aardvark"))
    write(home.cwd, **{".gitignore": "guide.md\n"})
    wait_for(lambda: not cited(home, "switch"))
