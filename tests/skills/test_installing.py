"""The agents' folders follow the log, and nothing of anyone else's is touched."""

import shutil

from tests.support import recipes
from tests.support.machines import KEY
from tests.support.recipes import STEPS, files, waiting

BETTER = recipes.text(steps=[*STEPS, "make smoke"])


def texts(home, name="reset-db"):
    return [each.read_text() if each.exists() else None for each in files(home, name)]


def carry(source, target):
    for each in (source, target):
        each.env["LORE_SYNC_HMAC_KEY"] = KEY
    (bundle := source.path / "carried.lore").unlink(missing_ok=True)
    source.json("sync", "export", bundle)
    target.json("sync", "import", bundle)


def test_approval_installs_and_the_files_come_back_from_the_log(home):
    recipes.approve(home)
    assert texts(home) == [recipes.text()] * 2
    shutil.rmtree(home.path / ".codex")
    assert "is missing" in home.lore("doctor").stdout
    home.json("skills", "install")
    assert texts(home) == [recipes.text()] * 2


def test_every_synced_machine_follows(home, other_home):
    recipes.approve(home)
    carry(home, other_home)
    assert texts(other_home) == [recipes.text()] * 2
    recipes.approve(other_home, BETTER)
    carry(other_home, home)
    assert texts(home) == [BETTER] * 2
    home.json("skills", "retire", "reset-db")
    carry(home, other_home)
    assert not any(each.parent.exists() for each in files(other_home))


def test_two_updates_conflict_and_each_is_shown(home, other_home):
    recipes.approve(home)
    carry(home, other_home)
    recipes.approve(home, BETTER)
    recipes.approve(other_home, recipes.text(steps=[*STEPS, "rm -rf cache"]))
    carry(other_home, home)
    [conflict] = waiting(home)
    card = home.lore("pending").stdout
    assert "conflict in the skill reset-db" in card and "make smoke" in card and "rm -rf cache" in card
    before = texts(home)
    home.json("approve", conflict["id"], "--pick", 1)
    assert texts(home) != before and waiting(home) == []


def test_a_skill_that_lore_did_not_install_is_never_touched(home):
    own = files(home)[0]
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    assert "is not lore's" in home.lore("approve", recipes.propose(home)).stdout
    recipes.approve(home, BETTER)
    home.json("skills", "install", "--overwrite", "reset-db")
    assert texts(home) == ["mine", BETTER]
    home.json("skills", "retire", "reset-db")
    assert texts(home) == ["mine", None] and waiting(home) == []


def test_a_link_is_not_followed(home):
    recipes.approve(home)
    (target := home.path / "notes.md").write_text("mine")
    files(home)[0].unlink()
    files(home)[0].symlink_to(target)
    recipes.approve(home, BETTER)
    assert target.read_text() == "mine"


def test_a_hand_edit_is_staged_and_kept(home):
    recipes.approve(home)
    files(home)[0].write_text(recipes.text(steps=["make first-thought"]))
    assert len(waiting(home)) == 1
    files(home)[0].write_text(BETTER)
    home.json("skills", "install")
    [proposal] = waiting(home)
    assert "+ make smoke" in proposal["skill"]["diff"] and texts(home) == [BETTER, recipes.text()]
    home.json("approve", proposal["id"])
    assert texts(home) == [BETTER] * 2 and waiting(home) == []


def test_a_rejected_edit_is_put_back_and_one_that_is_undone_goes(home):
    recipes.approve(home)
    files(home)[0].write_text(BETTER)
    assert waiting(home)
    files(home)[0].write_text(recipes.text())
    assert waiting(home) == []
    files(home)[0].write_text(BETTER)
    home.json("reject", waiting(home)[0]["id"])
    assert texts(home) == [recipes.text()] * 2


def test_an_edit_outlives_an_update_and_a_retirement(home):
    recipes.approve(home)
    files(home)[0].write_text(mine := recipes.text(steps=["make mine"]))
    recipes.approve(home, BETTER)
    assert texts(home) == [mine, BETTER]
    assert "the edit is kept as proposal" in home.lore("skills", "retire", "reset-db").stdout
    assert texts(home) == [None, None]
    [proposal] = waiting(home)
    home.json("approve", proposal["id"])
    assert texts(home) == [mine, mine]


def test_a_damaged_file_is_replaced_only_on_request(home):
    recipes.approve(home)
    files(home)[0].write_text("half an edit")
    done = home.lore("skills", "install")
    assert done.returncode == 1 and "front matter" in done.stdout and texts(home)[0] == "half an edit"
    home.json("skills", "install", "--overwrite", "reset-db")
    assert texts(home)[0] == recipes.text()


def test_a_retired_skill_and_an_earlier_text_can_be_restored(home):
    recipes.approve(home)
    first = home.json("skills")["skills"][0]["version"]
    recipes.approve(home, BETTER)
    home.json("skills", "retire", "reset-db")
    assert home.json("skills")["skills"] == [] and home.json("skills", "--all")["skills"][0]["retired"]
    home.json("skills", "restore", "reset-db")
    assert texts(home) == [BETTER] * 2
    assert home.error("skills", "restore", "reset-db")["code"] == "invalid_value"
    home.json("skills", "restore", "reset-db", "--version", first)
    assert texts(home) == [recipes.text()] * 2
    assert home.error("memory", "undo")["code"] == "match_not_found"


def test_erase_reaches_the_files(home):
    recipes.approve(home, recipes.text(steps=["./login.sh hunter-two"]))
    recipes.approve(home, recipes.text("hunter-two"))
    home.json("erase", "--apply", "--yes", tty=False, input="hunter-two")
    assert all("./login.sh [" in each for each in texts(home)) and texts(home, "hunter-two") == [None, None]
    assert b"hunter-two" not in home.bytes_on_disk()


def test_a_project_takes_its_skills_along(home):
    recipes.approve(home, None, "--scope", "project")
    home.json("project", "move", ".", "https://example.com/acme/store.git")
    [skill] = home.json("skills", "--all")["skills"]
    assert skill["project"] == "example.com/acme/store" and texts(home) == [recipes.text()] * 2


def test_it_can_be_turned_off(home):
    home.env["LORE_DISABLE_SKILLS"] = "1"
    assert "disable_skills" in home.lore("approve", recipes.propose(home)).stdout
    assert texts(home) == [None, None]


def test_an_edit_is_staged_although_that_text_was_rejected_before(home):
    recipes.approve(home)
    home.json("reject", recipes.propose(home, BETTER))
    files(home)[0].write_text(BETTER)
    assert len(waiting(home)) == 1 and texts(home)[0] == BETTER


def test_an_edit_that_is_approved_with_a_correction_is_corrected(home):
    recipes.approve(home)
    files(home)[0].write_text(BETTER.replace("smoke", "smok"))
    home.json("approve", waiting(home)[0]["id"], f"--text={BETTER}")
    assert texts(home) == [BETTER] * 2 and waiting(home) == []


def test_a_password_that_was_put_back_is_neither_stored_nor_overwritten(home):
    recipes.approve(home, mine := recipes.text(steps=["psql postgres://shop:s3cr3tpw@localhost/shop"]))
    files(home)[0].write_text(mine)
    assert "A secret was written into it" in home.lore("approve", recipes.propose(home, BETTER)).stdout
    assert texts(home) == [mine, BETTER] and b"s3cr3tpw" not in home.bytes_on_disk()


def test_an_edited_file_brings_no_erased_secret_back(home, other_home):
    recipes.approve(home, recipes.text(steps=["./login.sh hunter-two"]))
    carry(home, other_home)
    for each in (home, other_home):
        files(each)[0].write_text(texts(each)[0] + "A note.\n")
    home.json("erase", "--apply", "--yes", tty=False, input="hunter-two")
    assert "hunter-two" not in "".join(texts(home)) and "+ A note." in waiting(home)[0]["skill"]["diff"]
    carry(home, other_home)
    assert "The edit waits" in other_home.lore("skills").stdout and "hunter-two" not in "".join(texts(other_home))
    carry(other_home, home)
    assert b"hunter-two" not in home.bytes_on_disk() + other_home.bytes_on_disk()


def test_a_retired_skills_folder_is_the_persons_again(home):
    recipes.approve(home)
    (files(home)[0].parent / ".DS_Store").touch()
    home.json("skills", "retire", "reset-db")
    files(home)[0].write_text(BETTER)
    assert waiting(home) == [] and texts(home)[0] == BETTER


def test_one_name_in_two_scopes_is_told_and_retired_whole(home, other_home):
    recipes.approve(home, None, "--scope", "project")
    (draft := home.path / "other.md").write_text(BETTER)
    assert "acme/shop" in home.error("skills", "propose", draft, cwd=home.repository("blog"))["message"]
    recipes.approve(other_home, BETTER)
    carry(other_home, home)
    assert "It hides the version" in home.lore("skills").stdout
    home.json("skills", "retire", "reset-db")
    assert texts(home) == [None, None]
