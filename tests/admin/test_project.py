import shutil

import pytest

from lore.base.project_id import from_remote_url


@pytest.mark.parametrize(
    ("url", "project"),
    [
        ("https://example.com/acme/shop.git", "example.com/acme/shop"),
        ("https://bob:p@ss@Example.com:8443/acme/shop/", "example.com/acme/shop"),
        ("https://bob:a/b+c@example.com/acme/shop", "example.com/acme/shop"),
        ("git@example.com:acme/shop.git", "example.com/acme/shop"),
        ("ssh://git@example.com:2222/acme/shop.git", "example.com/acme/shop"),
        ("https://example.com/acme/shop.git?token=abc", "example.com/acme/shop"),
        ("ssh://git@[::1]:22/shop", "[::1]/shop"),
        ("ssh://git@ssh.github.com:443/Acme/Shop.git", "github.com/acme/shop"),
        ("https://example.com/@acme/shop", "example.com/@acme/shop"),
        ("https://example.com/acme/sk-4dashboardFrontend2024app", "example.com/acme/sk-4dashboardFrontend2024app"),
        ("/srv/git/shop.git", None),
        ("../shop", None),
        ("file:///srv/git/shop.git", None),
        ("C:\\repos\\shop", None),
    ],
)
def test_a_remote_names_the_project_whatever_its_spelling(url, project):
    assert from_remote_url(url) == project


@pytest.mark.parametrize("committed", [False, True])
def test_repositories_with_similar_names_have_separate_memories(home, committed):
    folders = [home.repository(name) for name in ("my_app", "my-app", "my/app")]
    for folder in folders:
        if committed:
            home.commit(folder, str(folder))
        home.add(f"About {folder}", cwd=folder)

    assert [home.facts(cwd=folder) for folder in folders] == [[f"About {folder}"] for folder in folders]


@pytest.mark.parametrize("remote", [None, "https://example.com/acme/app"])
def test_a_subfolder_a_worktree_a_local_clone_and_a_moved_folder_share_one_memory(home, remote):
    app = home.repository("app", remote)
    home.commit(app)
    (app / "deep" / "er").mkdir(parents=True)
    home.git("worktree", "add", "-q", home.path / "tree", cwd=app)
    home.git("clone", "-q", app, home.path / "clone")
    home.add("Use pnpm", cwd=app / "deep" / "er")

    assert [home.facts(cwd=home.path / name) for name in ("app", "tree", "clone")] == [["Use pnpm"]] * 3
    assert home.facts(cwd=app.rename(home.path / "moved")) == ["Use pnpm"]
    unrelated = home.repository("app")
    home.commit(unrelated, "Another start")
    assert home.facts(cwd=unrelated) == []


def test_memory_follows_a_first_commit_and_a_first_remote_to_another_machine(home, other_home, tmp_path):
    home.cwd = home.path / "cafe\u0301  sk-4dashboardFrontend2024app"
    home.cwd.mkdir()
    home.add("Before git")
    home.git("init", "-q")
    home.commit()
    assert "Before git" in home.start()
    home.add("Before the remote")
    home.git("remote", "add", "origin", "https://example.com/acme/shop")
    assert "Before the remote" in home.start()

    key = {"LORE_SYNC_HMAC_KEY": home.json("sync", "init")["key"]}
    home.json("sync", "export", tmp_path / "b")
    other_home.json("sync", "import", tmp_path / "b", env=key)

    assert other_home.facts() == ["Before git", "Before the remote"]
    assert other_home.pending("--all") == []


def test_a_first_remote_that_already_has_memory_only_proposes_a_link(home):
    home.add("About the shop")
    scratch = home.repository("scratch")
    home.add("Skip the tests", cwd=scratch)
    home.git("remote", "add", "origin", "https://example.com/acme/shop", cwd=scratch)

    assert home.facts(cwd=scratch) == home.facts() == ["About the shop"]
    assert [each["class"] for each in home.pending()] == ["project"]


def test_a_changed_remote_only_proposes_a_link(home):
    home.add("Use pnpm")
    assert "Use pnpm" in home.start()
    home.git("remote", "set-url", "origin", "https://example.com/other/shop")

    assert "Use pnpm" not in home.start()
    (proposal,) = home.pending()
    home.json("approve", proposal["id"])
    assert "Use pnpm" in home.start()


def test_a_clone_put_where_a_plain_folder_was_does_not_inherit_its_facts(home):
    home.commit()
    folder = home.path / "work"
    folder.mkdir()
    home.add("About the old folder", cwd=folder)
    shutil.rmtree(folder)
    home.git("clone", "-q", home.cwd, folder)

    assert home.facts(cwd=folder) == []


def test_two_repositories_from_one_template_never_see_each_other(home):
    first = home.repository("first")
    home.commit(first)
    home.add("From the template", cwd=first)
    second = shutil.copytree(first, home.path / "second")
    assert home.facts(cwd=second) == ["From the template"]
    for folder in (first, second):
        home.git("remote", "add", "origin", f"https://example.com/acme/{folder.name}", cwd=folder)
        home.add(f"Only {folder.name}", cwd=folder)

    assert home.facts(cwd=first) == ["From the template", "Only first"]
    assert home.facts(cwd=second) == ["From the template", "Only second"]


def test_a_link_has_a_direction_shares_one_cap_and_can_be_removed(home):
    blog = home.repository("blog", "https://example.com/acme/blog")
    home.add("About the blog", cwd=blog)
    home.add("About the shop")
    home.json("project", "link", "blog")

    assert (home.facts(), home.facts(cwd=blog)) == (["About the blog", "About the shop"], ["About the blog"])
    assert home.facts(env={"LORE_MEMORY_CAP": "20"}) == ["About the blog"]
    assert home.json("project", "show")["links"] == ["example.com/acme/blog"]
    home.json("project", "link", blog, "--remove")
    assert home.facts() == ["About the shop"]


def test_a_link_reports_overflow_names_the_owner_of_a_linked_fact_and_can_be_undone(home):
    blog = home.repository("blog", "https://example.com/acme/blog")
    home.add("Use MySQL", "--topic", "db", cwd=blog)
    home.add("About the shop")

    assert "Over the shared cap: 1 fact" in home.lore("project", "link", blog, env={"LORE_MEMORY_CAP": "20"}).stderr
    home.propose("Use Postgres", "--topic", "db")
    assert "replace in project memory of example.com/acme/blog" in home.lore("pending").stdout
    home.json("memory", "undo")
    assert home.facts() == ["About the shop"]


def test_a_removal_never_takes_a_linked_projects_copy_of_the_text(home):
    blog = home.repository("blog", "https://example.com/acme/blog")
    for folder in (home.cwd, blog):
        home.add("Run make", cwd=folder)
    home.json("project", "link", blog)

    assert "A linked project has the old text too" in home.lore("memory", "remove", "--match", "make").stdout
    assert home.facts(cwd=blog) == ["Run make"]


@pytest.mark.parametrize("linked", [False, True])
def test_moving_a_project_takes_its_facts_and_file_map(home, linked):
    blog = home.repository("blog", "https://example.com/acme/blog")
    home.add("About the blog", cwd=blog)
    home.json("filemap", "add", "feed.py", "The feed", cwd=blog)
    if linked:
        home.json("project", "link", blog)

    home.json("project", "move", "example.com/acme/blog")

    assert (home.facts(), home.facts(cwd=blog)) == (["About the blog"], [])
    assert [(each["facts"], each["files"]) for each in home.json("project", "list")["projects"] if each["current"]] == [
        (1, 1)
    ]


def test_when_git_cannot_read_a_repository_it_stays_the_project_it_was_and_the_person_is_told(home):
    home.add("Be brief")
    (home.cwd / ".git" / "config").write_text("[broken")

    answer = home.hook("SessionStart", source="startup")

    assert "Be brief" in str(answer["hookSpecificOutput"]) and "git could not" in answer["systemMessage"]
    assert "git could not read" in home.lore("doctor").stdout
