"""A command is found wherever the shell would run it, and nowhere else."""

import random
import shlex
import shutil
import subprocess

import pytest

from lore.guards.check_action import CheckedAction
from lore.guards.rules_in_force import Rule, RuleGuard
from lore.guards.shell import syntax
from lore.guards.tool_action import ToolAction

TEST_FIRST = [Rule("1", "Test first", (), [RuleGuard("require", "make test", "git push")])]
needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")


def checked(command):
    return CheckedAction(ToolAction("/top", command=command), "/top", use_disk=False)


def wrong(cases, answer):
    """Return the cases, one on each line with `+` or `-` before it, that get the other answer."""
    lines = [line.strip().replace("⏎", "\n") for line in cases.strip().split("\n")]
    return [line for line in lines if bool(answer(line[2:])) != (line[0] == "+")]


def test_a_command_is_found_behind_wrappers_and_not_in_text():
    cases = r"""
        + git -C x -c a=b push origin main -uf
        + A=1 env -u B C=2 /usr/bin/git push -f
        + sudo -Eu deploy timeout -s KILL 5 nice -n 3 git push -f
        + time git push -f
        + time (git push -f)
        + time { git push -f; }
        + echo x | xargs -n 1 -I {} git push -f {}
        + find . -name .git -execdir git push -f \;
        + bash -euo pipefail -c 'git push -f'
        + bash <<EOF⏎git push -f⏎EOF
        + echo 'git push -f' | sh
        + cat <<EOF⏎$(git push -f)⏎EOF
        + cat <<EOF⏎run `git push -f` now⏎EOF
        + cat <<EOF && git push -f⏎x⏎EOF
        + git push >/dev/null -f
        + git push \⏎  -f
        + "git" 'push' -"f"
        + ship() { git push -f; }; ship
        + ls | sort | head⏎git push -f 2>&1
        + ls | sort | head # all⏎⏎cd x⏎ls | sort | head⏎git add . && git push -f > log
        + ls⏎\git push -f
        + git commit -F - <<'EOF' 2>&1 | tail -3⏎It's done⏎EOF⏎git push -f
        + cat > a <<A; bash <<-"B"⏎x⏎A⏎git push -f⏎B
        - cat > a <<A; cat <<B⏎git push -f⏎A⏎git push -f⏎B
        - ls | sort | git push⏎rm -f x 2>&1
        - ship() { git push -f; }
        - git push --follow-tags
        - git stash push -f
        - git push; rm -f x
        - git commit -m "git push -f"
        - git commit -m "$(cat <<'EOF'⏎Don't `git push -f`⏎EOF⏎)"
        - grep -r 'git push -f' . # git push -f
        - command -v git push -f
        - bash script.sh -c 'git push -f'
        - legit push -f
        - git push -f "
    """
    assert wrong(cases, lambda command: checked(command).runs("git push -f")) == []


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("git push --force", "git push --force=yes", "git push --force-with-lease"),
        ("git push --force*", "git push --force-with-lease", "git push --no-force"),
        ("git push origin main", "git push -u origin main", "git push main origin"),
        ("git commit --no-verify", "git commit -m x --no-verify", "git commit -m --no-verify"),
        ("git commit -n", "git commit -nm x", 'git commit -m"init"'),
        ("rm -rf", "rm -f -R -r x", "rm -r x"),
        ("find -delete", "find . -delete", "find . -depth -name x -ls -type d"),
        ("go test -c", "go test -c", "go test -count 1"),
        ("kubectl --context prod", "kubectl get pods --context=prod", "kubectl --context=production"),
        ("kubectl --context=prod*", "kubectl --context prod-1", "kubectl --context dev prod"),
        ("python*", "/usr/bin/python3.11 x", "uv run python x"),
        ("psql 'DROP *'", 'psql -c "DROP TABLE a"', "psql -c 'SELECT 1'"),
        ("./deploy.sh", "scripts/deploy.sh now", "cat deploy.sh"),
        ("rm -rf ~", 'rm -rf "${HOME}"', "rm -rf ~/tmp"),
        ("echo *$TOKEN*", 'echo "is ${TOKEN}"', "echo TOKEN"),
        ("sudo", "ls | sudo tee x", "echo sudo"),
        ("export AWS_*", "export AWS_PROFILE=x", "export A=AWS_X"),
    ],
)
def test_words_match_whole_and_in_order_and_options_anywhere(pattern, matching, other):
    assert checked(matching).runs(pattern)
    assert not checked(other).runs(pattern)


def test_a_required_command_counts_before_another_only_if_it_must_have_passed():
    cases = """
        + make test && git push
        + cd x && make -j4 test >log 2>&1 && git commit -m x && git push 2>&1 | tail
        + set -o pipefail; make test | tail && git push
        + set -e; make test; git push
        + make test || exit 1; git push
        + if make test; then git push; fi
        + (cd x && make test) && git push
        + rm a && make test && git push
        + make test && echo Fix > .git/MESSAGE && git commit -F .git/MESSAGE && git push
        - git push && make test
        - make test; git push
        - make test || git push
        - make test 2>&1 | tail && git push
        - true || make test && git push
        - ! make test && git push
        - make test && sed -i s/a/b/ f && git push
        - if make test; then :; else git push; fi
    """
    assert wrong(cases, lambda command: not checked(command).unmet_requirements(TEST_FIRST)) == []
    assert not checked("git push > /tmp/log").unmet_requirements(TEST_FIRST, ["make test"])
    assert checked("rm a; git push").unmet_requirements(TEST_FIRST, ["make test"])


def test_exit_status_0_proves_a_required_command_only_if_a_failure_would_show():
    cases = """
        + make test
        + cd x; timeout 60 make test 2>&1 && echo ok
        + bash -o pipefail -c 'make test | tail'
        + out=$(make test)
        + set -o pipefail; make test 2>&1 | tee test.log
        + uv run --frozen make test
        + poetry run python -m make test
        - make test --dry-run
        - make test && echo x | tee a
        - ls | sort | make test⏎echo done 2>&1
        - cd x && make test 2>&1 | tail -20
        - make test; echo $?
        - make test || true
        - make test &
        - echo $(make test)
        - make test && rm a
        - test -f a || exit 0; make test
    """
    assert wrong(cases, lambda command: checked(command).proven_commands(TEST_FIRST)) == []


def test_the_command_that_a_refusal_suggests_gets_through():
    (breach,) = checked("git push").unmet_requirements(TEST_FIRST)

    assert checked(breach.explain().split("`")[-2]).proven_commands(TEST_FIRST) == ["make test"]


def test_a_required_command_can_run_though_it_matches_what_it_comes_before():
    rules = [Rule("1", "Plan first", (), [RuleGuard("require", "terraform plan", "terraform")])]

    assert not checked("terraform plan").unmet_requirements(rules)
    assert checked("terraform apply").unmet_requirements(rules)


def nested(rng, forms, leaves):
    command = rng.choice(leaves)
    for _ in range(rng.randint(1, 3)):
        command = rng.choice(forms).replace("QUOTED", shlex.quote(command)).replace("INNER", command)
    return command


def run_in_bash(folder, programs, commands):
    """Run each command with only these stand-ins for real programs, and return what it logged and its status."""
    for name, body in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    for name in ("bash", "env", "xargs", "cat"):
        (folder / name).symlink_to(shutil.which(name))
    for command in commands:
        log = folder / "log"
        log.write_text("")
        env = {"PATH": str(folder), "LOG": str(log)}
        done = subprocess.run([folder / "bash", "-c", command], env=env, cwd=folder, input=b"", capture_output=True)
        yield command, log.read_text(), done.returncode


@needs_bash
def test_the_matcher_finds_a_command_exactly_where_bash_runs_it(tmp_path):
    rng = random.Random(1)
    forms = [
        *("true && INNER", "INNER; true", "false || INNER", "( INNER )", "{ INNER; }", "true | { INNER; } 2>&1 | cat"),
        *('echo "$( INNER )"', "x=$( INNER )", "for i in 1; do INNER; done", "if true; then INNER; fi"),
        *("case a in a) INNER;; esac", "bash -c QUOTED", "eval QUOTED", "env A=1 bash -ec QUOTED", "cat <( INNER )"),
        *("echo QUOTED", "echo QUOTED | bash", "cat <<< QUOTED", "true\nINNER", "echo a | xargs bash -c QUOTED"),
        *("true | cat | cat\nINNER", "cat <<E 2>&1 | cat\nx\nE\nINNER"),
    ]
    leaves = ["vcs push -f", "A=1 vcs  'push' x -uf", "./vcs pu\\sh -f 2>&1", "vcs pull -f", "echo vcs push -f"]
    commands = [nested(rng, forms, leaves) for _ in range(250)]

    for command, log, _ in run_in_bash(tmp_path, {"vcs": 'echo "$1" >> "$LOG"'}, commands):
        assert checked(command).runs("vcs push -f") == ("push" in log), command


@needs_bash
def test_a_failing_command_is_never_taken_for_passed(tmp_path):
    rng = random.Random(2)
    forms = [
        *("INNER && git push", "INNER; git push", "INNER || git push", "true && INNER", "true || INNER", "( INNER )"),
        *("INNER 2>&1 | cat", "{ INNER; } | cat", "set -e; INNER", "set -o pipefail; INNER", "! { INNER; }"),
        *("INNER || exit 1", "if INNER; then git push; fi", "bash -c QUOTED", "{ INNER; } || true", "INNER; true"),
        *("{ INNER; } && git push", "( INNER ) && git push", "x=$( INNER )"),
    ]
    leaves = ["make test", "set -e; make test; git push", "set -e; make test; true", "make test || exit 1; git push"]
    commands = [nested(rng, forms, leaves) for _ in range(300)]

    for command, log, status in run_in_bash(tmp_path, {"make": "exit 2", "git": 'echo push >> "$LOG"'}, commands):
        assert not log or checked(command).unmet_requirements(TEST_FIRST), command
        assert status or not checked(command).proven_commands(TEST_FIRST), command


def test_deep_nesting_and_junk_raise_nothing():
    assert checked("( " * 5000 + "git push" + " )" * 5000).runs("git push")
    assert checked('echo "$(' * 3000 + "git push" + ')"' * 3000).runs("git push")
    assert checked("a && " * 5000 + "git push").runs("git push")
    rng = random.Random(3)
    pieces = [
        *"(){}[]<>|&;$`'\"\\\n#!= \0\ud800é",
        "<<E",
        "\nE\n",
        "if ",
        "then ",
        "fi",
        "cd ",
        "rm -r ",
        "sh -c ",
        "a",
    ]
    for _ in range(2000):
        junk = CheckedAction(ToolAction("/none", command="git push;" + "".join(rng.choices(pieces, k=7))), "/none")
        assert len(junk.unmet_requirements(TEST_FIRST)) == junk.runs("git push")
        assert all(not path.startswith("/") for path in junk.named_files() + junk.edited_files())


def test_a_command_that_takes_too_long_to_parse_goes_ahead(monkeypatch):
    monkeypatch.setattr(syntax, "_MAX_SECONDS", -1)

    assert not checked("git push").runs("git push")
