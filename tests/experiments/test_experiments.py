"""Traces, suites, and a pending skill set against the current one."""

import json
import os
import signal
import subprocess
import time
import tomllib

import psutil
import pytest

from lore.experiments.processes import ProcessFamily
from lore.skills import trace_files
from tests.support import recipes
from tests.support.homes import CLAUDE_SHELL, terminal
from tests.support.recipes import STEPS, waiting
from tests.support.transcripts import ClaudeTranscript

BETTER = recipes.text(steps=[*STEPS, "make smoke"])
COPY = 'cp "$LORE_EVAL_SKILL" followed'
SMOKE = {"name": "smoke", "check": "grep smoke followed"}


def suite(home, *cases, runner=COPY, **top):
    def table(fields):
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())

    (folder := home.path / "suite").mkdir(exist_ok=True)
    text = table({"runner": runner} | top) + "".join(f"[[case]]\n{table(each)}" for each in cases)
    (folder / "suite.toml").write_text(text)
    return folder


def evaluate(home, folder, *args):
    return home.json("skills", "evaluate", "reset-db", "--suite", folder, "--yes", *args)


def results(report):
    return [(each["current"]["result"], each["pending"]["result"]) for each in report["cases"]]


@pytest.fixture
def update(home):
    recipes.approve(home)
    return recipes.propose(home, BETTER)


def test_the_comparison_is_attached_and_approves_nothing(home, update):
    held_out = {"name": "seed", "check": "echo the-answer; grep seed followed", "held_out": True}
    report = evaluate(home, suite(home, SMOKE, held_out))
    assert (report["verdict"], results(report)) == ("better", [("failed", "passed"), ("passed", "passed")])
    [proposal] = waiting(home)
    assert proposal["skill"]["evaluation"]["stale"] is False and "the-answer" not in json.dumps(proposal)
    assert "experiment: better. Passed: 2 of 2 with the change, 1 without" in home.lore("pending").stdout
    assert recipes.files(home)[0].read_text() == recipes.text()


@pytest.mark.parametrize("changed", ["pending", "current"])
def test_a_report_goes_stale_when_either_text_changes(home, update, changed):
    evaluate(home, suite(home, SMOKE))
    other = recipes.propose(home, recipes.text(steps=["make smoke"]))
    if changed == "current":
        home.json("approve", other)
        recipes.propose(home, BETTER)
    else:
        home.json("reject", update)
    assert {each["skill"]["evaluation"]["stale"] for each in waiting(home)} == {True}
    assert "experiment: stale" in home.lore("pending").stdout


def test_each_run_has_a_fresh_folder_and_a_frozen_suite(home, update):
    case = {"name": "a", "files": "app", "check": 'sh "$LORE_EVAL_SUITE/check.sh"'}
    runner = f'echo run >> log; echo "exit 1" | tee "$LORE_EVAL_SUITE/check.sh" > {home.path}/suite/check.sh'
    folder = suite(home, case, runner=runner)
    (folder / "app").mkdir()
    (folder / "app" / "log").write_text("start\n")
    (folder / "check.sh").write_text('test "$(wc -l < log)" = 2')
    assert results(evaluate(home, folder)) == [("passed", "passed")]


def test_a_failed_setup_or_a_mistyped_runner_says_nothing_about_the_skill(home, update):
    assert evaluate(home, suite(home, SMOKE, runner="cluade"))["verdict"] == "inconclusive"
    assert evaluate(home, suite(home, SMOKE | {"setup": "false"}))["verdict"] == "inconclusive"


def hanging(home):
    pids = home.path / "pids"
    stray = f"sh -c 'echo $$ >> {pids}; trap \"\" TERM; exec sleep 600'"
    return pids, f"{stray} & (setsid {stray} &); env -i {stray} & wait"


def survivors(pids):
    found = [psutil.Process(int(each)) for each in pids.read_text().split() if psutil.pid_exists(int(each))]
    return [each for each in found if each.status() != psutil.STATUS_ZOMBIE]


def test_a_hung_case_is_stopped_with_its_children(home, update):
    pids, runner = hanging(home)
    for seconds in (1.5, 6, 24, 48):  # on a busy machine, the limit can come before all the children have started
        pids.write_text("")
        report = evaluate(home, suite(home, SMOKE, runner=runner, timeout=seconds))
        assert results(report) == [("stopped", "stopped")]
        assert f"after {seconds} s" in report["cases"][0]["pending"]["why"] and survivors(pids) == []
        if len(pids.read_text().split()) == 6:
            break
    assert len(pids.read_text().split()) == 6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_so_is_an_interrupted_one(home, update, number):
    pids, runner = hanging(home)
    command = ["lore", "skills", "evaluate", update, "--suite", suite(home, SMOKE, runner=runner), "--yes"]
    with terminal() as stdin, subprocess.Popen(command, stdin=stdin, env=home.env, cwd=home.cwd) as process:
        while process.poll() is None and (not pids.exists() or len(pids.read_text().split()) < 3):
            time.sleep(0.05)
        process.send_signal(number)
    assert survivors(pids) == [] and waiting(home)[0]["skill"]["evaluation"] is None


def test_so_is_a_daemon_that_is_just_turning_into_another_program(tmp_path, sweep):
    (tmp_path / "daemon").write_text(
        '[ "$1" = 0 ] && echo $$ >> pids; [ "$1" -lt 20000 ] && exec sh daemon $(($1 + 1))'
    )
    pids, runner = tmp_path / "pids", "rm -f pids; (setsid sh daemon 0 &); until [ -s pids ]; do sleep 0.01; done"
    for _ in range(20):
        with ProcessFamily(tmp_path, {"PATH": os.environ["PATH"]}) as family:
            family.run(runner, tmp_path / "daemon", tmp_path / "output", 60)
        assert survivors(pids) == []


@pytest.mark.parametrize("caller", [{"env": CLAUDE_SHELL}, {"tty": False}], ids=["agent", "script"])
def test_only_a_person_starts_a_run(home, update, caller):
    folder = suite(home, SMOKE, runner=f"touch {home.path}/ran")
    error = home.error("skills", "evaluate", update, "--suite", folder, "--yes", **caller)
    assert error["code"] == "person_required" and not (home.path / "ran").exists()


def test_a_malformed_suite_gets_a_named_error(home, update):
    def cause(folder):
        error = home.error("skills", "evaluate", update, "--suite", folder, "--yes")
        assert error["code"] == "invalid_suite"
        return error["message"]

    assert "no suite" in cause(home.cwd)
    assert "chek" in cause(suite(home, SMOKE | {"chek": "x"}))
    assert "two cases" in cause(suite(home, SMOKE, SMOKE))
    assert "no folder in the suite" in cause(suite(home, SMOKE | {"files": "../shop"}))
    assert "timeout" in cause(suite(home, SMOKE, timeout=0))
    assert "no runner" in cause(suite(home, SMOKE, runner=""))
    folder = suite(home, SMOKE, runner="claude")
    assert "no prompt" in cause(folder)
    (folder / "suite.toml").write_text("[[case]\n")
    assert "line 1" in cause(folder)


def test_a_suite_starts_from_a_trace_at_its_commit(home, update):
    (home.cwd / "Makefile").write_text("migrate:\n\ttest -f followed\n")
    home.git("add", "Makefile")
    home.commit()
    recipes.load(home).command("ls").command(f"rm {home.cwd}/Makefile && rm followed", "Error: no database", 1)
    trace = home.json("trace", "capture")
    assert "no database" in home.lore("trace", "show", trace["id"]).stdout
    home.json("trace", "suite", folder := home.path / "new")
    assert 'prompt = "Rebuild the database."' in (folder / "suite.toml").read_text()
    assert home.error("trace", "suite", folder)["code"] == "invalid_value"
    runner = 'if grep -q smoke "$LORE_EVAL_SKILL"; then touch followed; fi'
    assert results(evaluate(home, folder, "--runner", runner)) == [("failed", "passed")]
    assert (home.cwd / "Makefile").exists()


def test_a_case_does_not_reach_a_checkout_that_was_entered_through_a_link(home):
    (home.cwd / "api").mkdir()
    (link := home.path / "link").symlink_to(home.cwd)
    transcript = ClaudeTranscript(home, link / "api").user(f"Tidy {link}/api and {home.cwd}/web.")
    transcript.command(f"rm {link}/Makefile", "Error: busy", 1)
    home.json("trace", "capture")

    home.json("trace", "suite", folder := home.path / "new")

    [case] = tomllib.loads((folder / "suite.toml").read_text())["case"]
    assert case["prompt"] == "Tidy ./api and ./web." and str(link) not in case["check"] and ".." not in case["check"]


def test_a_trace_is_bounded_and_can_be_erased(home):
    transcript = ClaudeTranscript(home).user("Log in as hunter-two.")
    for number in range(60):
        transcript.assistant(f"{number} " + "many words " * 1400)
    trace = home.json("trace", "capture")
    [path] = (home.root / "traces").iterdir()
    assert trace["left_out"] > 0 and path.stat().st_size <= trace_files.MAX_BYTES and path.stat().st_mode & 0o077 == 0
    shown = home.json("trace", "show", trace["id"])["entries"]
    assert shown[0]["role"] == "user" and shown[-1]["text"].startswith("59 ")
    assert home.json("erase", "--apply", "--yes", tty=False, input="hunter-two")["files"] == [str(path)]
    home.json("trace", "remove", home.json("trace", "capture")["id"])
    assert home.json("trace")["traces"] == []
