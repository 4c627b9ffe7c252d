"""One project for every way to clone a repository, and links to the projects that it comes from."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from lore.admin import manage_projects
from lore.base.forge_urls import canonical_id
from lore.base.project_id import from_remote_url
from lore.errors import LoreError
from lore.history import excluded_projects
from tests.support.machines import sync

AZURE = "dev.azure.com/acme/web%20shop/_git/cart"
AZURE_SSH = "ssh.dev.azure.com/v3/acme/Web%20Shop/Cart"
SPELLINGS = {
    AZURE: [
        "https://acme@dev.azure.com/acme/Web%20Shop/_git/Cart",
        "git@ssh.dev.azure.com:v3/acme/Web%20Shop/Cart",
        "https://acme.visualstudio.com/DefaultCollection/Web Shop/_git/Cart",
        "acme@vs-ssh.visualstudio.com:v3/acme/Web%20Shop/Cart",
    ],
    "dev.azure.com/acme/cart/_git/cart": [
        "https://dev.azure.com/acme/_git/cart",
        "https://acme.visualstudio.com/_git/cart",
        "git@ssh.dev.azure.com:v3/acme/cart/cart",
    ],
    "git.example.com/web/cart": [
        "https://bob@git.example.com/scm/WEB/cart.git",
        "https://git.example.com:8443/bitbucket/scm/web/cart.git",
        "ssh://git@git.example.com:7999/web/cart.git",
        "https://git.example.com/a/web/cart",
        "https://git.example.com/r/a/web/cart",
        "ssh://bob@git.example.com:29418/web/cart",
    ],
    "git.example.com/~bob/cart": ["https://git.example.com/scm/~bob/cart.git"],
    "gerrit.example.com/cart": ["https://gerrit.example.com/r/cart", "https://gerrit.example.com/a/cart"],
    "github.com/a/cart": ["https://github.com/a/cart"],
    "gitlab.example.com/scm/web/cart": ["https://gitlab.example.com/scm/web/cart"],
    "git.example.com/scm/cart": ["https://git.example.com/scm/cart"],
}


@pytest.mark.parametrize(("project", "urls"), SPELLINGS.items())
def test_the_clones_of_one_repository_are_one_project(project, urls):
    assert {from_remote_url(url) for url in urls} == {project} == {canonical_id(project)}


def test_memory_under_an_earlier_spelling_is_in_force_in_every_clone_without_review(laptop, desktop):
    laptop.ctx.scopes.chosen_project = AZURE_SSH
    laptop.add("From the ssh clone")
    desktop.ctx.scopes.chosen_project = "dev.azure.com/acme/Web%20Shop/_git/Cart"
    desktop.add("From the https clone")
    sync(laptop, desktop)
    for machine in (laptop, desktop):
        machine.configure()
        machine.ctx.scopes.chosen_project = AZURE
        machine.facts()
    sync(laptop, desktop)

    assert sorted(laptop.facts()) == sorted(desktop.facts()) == ["From the https clone", "From the ssh clone"]
    assert laptop.pending() == desktop.pending() == []


@pytest.mark.parametrize("excluded", [AZURE, AZURE_SSH])
def test_an_exclusion_under_one_spelling_covers_the_others(laptop, excluded):
    laptop.fill(1, f"project:{AZURE_SSH}")
    laptop.configure(sync_exclude_projects=excluded)

    assert excluded_projects.sync_selection(laptop.ctx).excluded == {f"project:{AZURE}", f"project:{AZURE_SSH}"}


def test_a_fork_is_offered_its_upstreams_memory_once(home):
    fork = home.repository("fork", "https://example.com/bob/shop")
    home.git("remote", "add", "upstream", "git@example.com:acme/shop.git", cwd=fork)
    home.add("Be brief", "--scope", "user", cwd=fork)
    assert home.pending(cwd=fork) == []
    home.add("Use pnpm")

    (offer,) = home.pending(cwd=fork)
    assert home.facts(cwd=fork) == ["Be brief"]
    home.json("approve", offer["id"], cwd=fork)
    assert home.facts(cwd=fork) == ["Be brief", "Use pnpm"]

    home.json("project", "link", "example.com/acme/shop", "--remove", cwd=fork)
    assert home.pending(cwd=fork) == []


def test_a_submodule_is_offered_the_memory_of_the_project_around_it(home):
    home.commit(library := home.repository("library", "https://example.com/acme/library"))
    home.git("-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/library")
    home.add("Use pnpm")
    inside = home.cwd / "vendor/library"

    (offer,) = home.pending(cwd=inside)

    assert offer["text"] == "example.com/acme/shop" and home.facts(cwd=inside) == []
    home.json("reject", offer["id"], cwd=inside)
    assert home.pending(cwd=inside) == []


@pytest.mark.parametrize("setting", ["init.defaultRefFormat=reftable", "core.logAllRefUpdates=false"])
def test_a_clone_with_no_reflog_file_does_not_inherit_a_used_folders_facts(home, setting):
    home.commit(source := home.repository("source", "https://example.com/acme/source"))
    folder = home.path / "work"
    folder.mkdir()
    home.add("About the old folder", cwd=folder)
    shutil.rmtree(folder)
    home.env["PATH"] = f"{shutil.which('git').removesuffix('/git')}:{home.env['PATH']}"  # reftable needs a recent git
    home.git("-c", setting, "clone", "-q", source, folder)

    assert home.facts(cwd=folder) == []
    assert [proposal["class"] for proposal in home.pending(cwd=folder)] == ["project"]


def test_a_move_that_fails_at_its_beliefs_moves_no_fact(laptop):
    laptop.add("Use pnpm")
    laptop.observe("The tests need Redis")
    with closing(sqlite3.connect(laptop.ctx.root / "lore.db", isolation_level=None)) as db:
        db.execute("""CREATE TRIGGER fails BEFORE INSERT ON placed WHEN new.class = 'belief'
                      BEGIN SELECT RAISE(ABORT, 'no room'); END""")

    with pytest.raises((sqlite3.Error, LoreError)):
        manage_projects.move(laptop.ctx, laptop.ctx.scopes.location.project, "https://example.com/acme/new")

    assert (laptop.facts(), laptop.beliefs()) == (["Use pnpm"], ["The tests need Redis"])
