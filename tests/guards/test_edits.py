"""Edits are found whether a tool, a patch or a plain shell form makes them."""

import pytest

from lore.guards.check_action import CheckedAction
from lore.guards.read_patch import edits_of_patch
from lore.guards.rules_in_force import Rule, RuleGuard
from lore.guards.tool_action import FileEdit, ToolAction
from tests.guards.test_commands import wrong

SHIPPED = Rule("1", "", (), [RuleGuard("deny-edit", "db/migrations/**"), RuleGuard("deny-edit", "yarn.lock")])
NO_LOG = Rule("2", "", ["src/**"], [RuleGuard("deny-text", "console.log(")])
PATCH = """*** Begin Patch
*** Add File: src/new.js
+console.log(1)
*** Update File: src/a.js
*** Move to: src/b.js
@@ def
 *** Delete File: context.txt
-old
+new
*** Delete File: yarn.lock
*** End Patch
"""


@pytest.fixture
def top(tmp_path):
    top = tmp_path / "shop"
    for name in ("db/migrations/1.sql", "db/seed.sql", "web/yarn.lock", "src/a.js"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("console.log(0)\n")
    (top / "link").symlink_to("db/migrations")
    (tmp_path / "alias").symlink_to(top)
    return top


def checked(top, cwd="", **action):
    return CheckedAction(ToolAction(str(top / cwd), **action), str(top))


def test_plain_shell_forms_are_edits(top):
    cases = f"""
        + echo x >> db/migrations/1.sql
        + > web/yarn.lock
        + cd db && cat <<EOF >migrations/2.sql⏎x⏎EOF
        + cd src; echo x | sudo tee -a ../db/migrations/1.sql
        + for i in 1; do echo; done &> {top}/link/1.sql
        + sed -i.bak -e s/a/b/ db/migrations/1.sql
        + sed -Ei '' s/a/b/ db/migrations/1.sql
        + perl -pi -e s/a/b/ web/yarn.lock
        + rm db/migrations/$name
        + rm web/*.lock
        + rm "$PWD/web/yarn.lock"
        - rm ~/yarn.lock $dir/yarn.lock
        + rm -rf web
        + rm -r .
        + mv db old
        + mv db/seed.sql db/migrations
        + cp /tmp/yarn.lock src
        + cp -t db/migrations a b
        + git -C db rm migrations/1.sql
        + git mv db/migrations/1.sql x
        - cat db/migrations/1.sql > copy 2>&1
        - cp db/migrations/1.sql web/yarn.lock /tmp/
        - sed -n 1p db/migrations/1.sql > x
        - sed -i s/a/b/ db/seed.sql
        - (cd db); rm migrations/1.sql
        - cd /tmp && rm yarn.lock
        - cd $elsewhere && rm yarn.lock
        - rm ../yarn.lock
        - rm -r link src
        - git rm --cached web/yarn.lock
        - echo "rm yarn.lock > yarn.lock"
    """
    assert wrong(cases, lambda command: checked(top, command=command).broken_guards([SHIPPED])) == []


def test_a_tool_s_path_is_followed_through_links_and_only_counts_inside_the_checkout(top):
    def edited(path, cwd=""):
        return checked(top, cwd, edits=[FileEdit(path)]).edited_files()

    assert edited("../link/1.sql", "src") == ["db/migrations/1.sql"]
    assert edited("link/../seed.sql") == ["db/seed.sql"]
    assert edited(str(top.parent / "alias/src/a.js")) == ["src/a.js"]
    assert edited(f"{top}-2/yarn.lock") == []


def test_only_text_that_is_added_counts(top):
    def is_stopped(*edits):
        return bool(checked(top, edits=edits).broken_guards([NO_LOG]))

    assert is_stopped(FileEdit("src/a.js", "console.log(1)", "x"))
    assert is_stopped(FileEdit("src/a.js", "console.log(1); console.log(2)", None))
    assert not is_stopped(FileEdit("src/a.js", "console.log(1)", None))
    assert not is_stopped(FileEdit("src/a.js", "console.log(1)", "console.log(0)"))
    assert not is_stopped(FileEdit("src/a.js", "", "console.log(0)"), FileEdit("src/a.js", "console.log(0)"))
    assert not is_stopped(FileEdit("web/a.js", "console.log(1)"))
    cases = """
        + echo 'console.log(1)' >> src/a.js
        + printf '%s' "console.log(1)" | tee src/b.js
        + cat > src/b.js <<'EOF'⏎console.log(1)⏎EOF
        - echo 'console.log(1)' > src/a.js
        - grep 'console.log(' -r . > src/found.txt
        - sed -i '/console.log(/d' src/a.js
        + cat > src/b.js <<'EOF'; ls⏎console.log(1)⏎EOF
        + sed -i 's/a\\/b/console.log(1)/' src/a.js
        + sed -i -e 's|a|console.log(1)|g' -e /b/d src/a.js
        + sed -i '' '/^start/a console.log(1)' src/a.js
        + perl -pi -e 's/a/b/; s/c/console.log(1)/' src/a.js
        - sed -i 's/console.log(/logger.info(/g' src/a.js
        - sed -Ei 's/console\\.log\\(0/console.log(1/' src/a.js
    """
    assert wrong(cases, lambda command: checked(top, command=command).broken_guards([NO_LOG])) == []


def test_a_patch_is_read_from_a_tool_or_from_a_here_document(top):
    by_tool = checked(top, edits=edits_of_patch(PATCH))
    by_shell = checked(top, "src", command=f"cd .. && apply_patch <<'EOF'\n{PATCH}EOF")

    for patch in (by_tool, by_shell):
        assert patch.edited_files() == ["src/new.js", "src/a.js", "src/b.js", "yarn.lock"]
        assert [breach.path for breach in patch.broken_guards([SHIPPED, NO_LOG])] == ["yarn.lock", "src/new.js"]


def test_a_command_names_files_and_folders(top):
    command = "grep -n word 'src/a.js' /etc/hosts --file=new.txt; cd db && cat seed.sql"

    assert checked(top, command=command).named_files() == ["src/a.js", "new.txt", "db/", "db/seed.sql"]
    assert checked(top, "src", reads=["a.js"]).named_files() == ["src/a.js"]
    assert "db/seed.sql" in checked(top, command="sed -i s/a/b/ */*.sql").named_files()


def test_a_name_with_brackets_matches_as_it_is_written(top):
    rule = Rule("3", "", (), [RuleGuard("deny-edit", "app/[id]/**")])

    assert checked(top, edits=[FileEdit("app/[id]/page.tsx")]).broken_guards([rule])
