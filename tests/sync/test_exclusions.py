"""An exclusion follows its project, and holds where the project cannot be told."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.history import what_models_may_see
from lore.history.db import index_database, threads
from tests.support.transcripts import ClaudeTranscript

SHOP = "example.com/acme/shop"
SECRET = "example.com/client/secret"


@pytest.fixture(autouse=True)
def by_hand(home):
    home.env |= {"LORE_DISABLE_SYNC": "1", "LORE_SYNC_CLASSES": "memory,pending,beliefs,sessions"}
    home.commit()


def change_remote(home):
    home.git("remote", "set-url", "origin", "https://example.com/moved/shop")


def talk_in_a_worktree_and_remove_it(home, *, lore_runs=False):
    tree = home.path / "tree"
    home.git("worktree", "add", "-q", tree)
    if lore_runs:
        home.facts(cwd=tree)
    ClaudeTranscript(home, tree).user("the zebra plan")
    home.git("worktree", "remove", tree)


def talk_after_a_change_of_remote(home):
    change_remote(home)
    ClaudeTranscript(home).user("the zebra plan")


LAPSES = pytest.mark.parametrize("talk", [talk_after_a_change_of_remote, talk_in_a_worktree_and_remove_it])


@LAPSES
@pytest.mark.parametrize("exclude", ["index exclude", f"config set index_exclude {SHOP}"])
def test_it_is_not_indexed(home, talk, exclude):
    home.add("Use pnpm")
    home.json(*exclude.split())
    talk(home)

    home.json("index", cwd=home.path)

    assert home.found("zebra", "--all", cwd=home.path) == [] and b"zebra" not in home.bytes_on_disk()
    home.json("index", "include")
    assert len(home.found("zebra", "--all")) == 1


@LAPSES
def test_it_is_not_sent(home, folder_remote, talk):
    home.json("sync", "exclude")
    talk(home)
    home.json("index", cwd=home.path)

    assert home.json("sync", "init", folder_remote["sync_url"], cwd=home.path)["pushed"] == 0
    home.json("sync", "include")
    assert home.json("sync")["pushed"] == 1


@LAPSES
@pytest.mark.parametrize("by_path", [False, True])
def test_no_model_sees_it(home, talk, by_path):
    home.json("config", "set", "review_exclude", home.cwd if by_path else SHOP)
    talk(home)
    ClaudeTranscript(home, home.repository("blog", "https://example.com/acme/blog")).user("the open plan")
    home.json("index", cwd=home.path)

    with open_context(home.env, home.path, Actor("job", "hook")) as ctx, index_database.reading(home.root) as index:
        role = what_models_may_see.ModelRole(ctx, "deriver")
        assert [thread.project for thread in threads.without_documents(index) if not role.is_private(thread)] == [
            "example.com/acme/blog"
        ]


def test_facts_stay_here_after_a_change_of_remote_even_once_the_checkout_is_gone(home, folder_remote):
    home.json("sync", "exclude")
    change_remote(home)
    home.add("Use pnpm")
    shutil.rmtree(home.cwd)

    assert home.json("sync", "init", folder_remote["sync_url"], cwd=home.path)["pushed"] == 0


def test_an_exclusion_follows_a_checkout_that_is_known_only_from_its_transcripts(home):
    home.json("config", "set", "index_exclude", SHOP, cwd=home.path)
    ClaudeTranscript(home).user("the first zebra")
    home.json("index", cwd=home.path)
    talk_after_a_change_of_remote(home)

    assert home.found("zebra", "--all", cwd=home.path) == []


def test_a_fresh_clone_of_something_else_in_the_same_folder_is_not_excluded(home, folder_remote):
    home.commit(blog := home.repository("blog", "https://example.com/acme/blog"))
    home.json("sync", "exclude")
    shutil.rmtree(home.cwd)
    home.git("clone", "-q", blog, home.cwd, cwd=home.path)
    home.add("About the blog")

    assert home.json("sync", "init", folder_remote["sync_url"])["pushed"] == 1


def test_a_removed_worktree_that_lore_ran_in_keeps_its_project(home):
    home.add("Use pnpm")
    home.json("config", "set", "index_exclude", "example.com/acme/other")
    talk_in_a_worktree_and_remove_it(home, lore_runs=True)

    assert [hit["project"] for hit in home.hits("zebra")] == [SHOP]


def test_a_repository_of_dotfiles_does_not_claim_a_removed_worktree(home):
    home.repository(".", "https://example.com/me/dotfiles")
    home.json("index", "exclude")
    talk_in_a_worktree_and_remove_it(home)

    assert home.found("zebra", "--all") == []


def clone_the_shop(home, folder):
    home.git("clone", "-q", home.cwd, folder)
    home.git("remote", "set-url", "origin", f"https://{SHOP}", cwd=folder)


def test_a_copy_that_became_another_project_is_excluded_alone(home, folder_remote):
    clone_the_shop(home, copy := home.path / "copy")
    home.add("Use pnpm")
    home.facts(cwd=copy)
    home.git("remote", "set-url", "origin", f"https://{SECRET}", cwd=copy)
    home.json("sync", "exclude", cwd=copy)
    home.add("The client pays late", cwd=copy)

    assert home.json("sync", "init", folder_remote["sync_url"])["pushed"] == 1
    home.json("sync", "include")
    assert home.json("sync")["pushed"] == 0


def test_an_earlier_id_that_no_checkout_has_is_excluded_too(home, folder_remote):
    home.add("Use pnpm")
    change_remote(home)
    home.json("sync", "exclude")

    assert home.json("sync", "init", folder_remote["sync_url"])["pushed"] == 0


def test_including_names_the_other_exclusion_that_it_drops(home):
    home.json("sync", "exclude")
    change_remote(home)

    assert f"The exclusion of {SHOP} covered" in home.run("lore", "sync", "include", tty=True).stderr


@pytest.mark.parametrize("indexed_first", [False, True])
def test_a_new_clone_in_a_folder_known_from_transcripts_is_not_excluded(home, indexed_first):
    home.commit(folder := home.repository("tmp", f"https://{SECRET}"))
    ClaudeTranscript(home).user("the zebra shop")
    ClaudeTranscript(home, folder).user("the zebra secret")
    if indexed_first:
        home.json("index")
    home.json("index", "exclude", SECRET)
    home.json("index")
    shutil.rmtree(folder)
    clone_the_shop(home, folder)

    assert [hit["project"] for hit in home.hits("zebra", "--all")] == [SHOP]


def test_a_change_of_remote_that_an_earlier_release_saw_is_followed(home, folder_remote):
    home.add("Use pnpm")
    home.json("sync", "exclude")
    change_remote(home)
    home.add("Use vitest")
    with closing(sqlite3.connect(home.root / "lore.db")) as db, db:
        db.execute("DELETE FROM renames WHERE before GLOB 'remote *'")
        db.execute("DELETE FROM meta WHERE name = 'changes_of_remote_recalled'")

    assert home.json("sync", "init", folder_remote["sync_url"])["pushed"] == 0


def test_deleting_a_plain_folder_that_was_synced_does_not_stop_a_rotation(home, folder_remote):
    home.json("sync", "exclude")
    (scratch := home.path / "scratch").mkdir()
    ClaudeTranscript(home, scratch).user("the zebra plan")
    home.json("index")
    assert home.json("sync", "init", folder_remote["sync_url"])["pushed"] == 1
    scratch.rmdir()

    assert home.run("lore", "sync", "rotate", "--apply", tty=True).returncode == 0


def test_a_folder_whose_project_cannot_be_told_can_be_included(home, folder_remote):
    home.json("sync", "exclude")
    ClaudeTranscript(home, gone := home.path / "gone").user("the zebra plan")
    home.json("index")
    assert home.json("sync", "init", folder_remote["sync_url"])["pushed"] == 0

    home.json("sync", "include", f"path:{gone}")

    assert home.json("sync")["pushed"] == 1


def test_an_export_counts_the_conversations_that_an_exclusion_hides(home):
    ClaudeTranscript(home).user("the zebra shop")
    ClaudeTranscript(home, home.path / "gone").user("the zebra plan")
    home.json("index")
    home.json("index", "exclude")

    done = home.run("lore", "export", home.path / "out.jsonl", tty=True)

    assert done.returncode == 0 and "Left out 2 conversations" in done.stderr
