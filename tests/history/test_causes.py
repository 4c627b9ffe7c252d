"""Which line of a log names the cause"""

import pytest

from lore.history.fixes import error_causes, error_patterns

# Each log, with the message of its cause. They are written after what the tools print.
LOGS = {
    "gcc under make": (
        "a.c:2:5: warning: unused variable 'n'\na.c:3:10: fatal error: png.h: No such file\nmake: *** [a] Error 1",
        "fatal error: png.h: No such file",
    ),
    "ld": (
        "a.c:(.text+0x1a): undefined reference to `sqrt'\ncollect2: error: ld returned 1 exit status",
        "undefined reference to `sqrt'",
    ),
    "make": ("make: *** No rule to make target 'up'.  Stop.", "make: *** No rule to make target 'up'.  Stop."),
    "go under mise": (
        "[test] ERROR task failed\n# shop/cart\ncart.go:9:2: undefined: errors\nFAIL\tshop/cart [build failed]",
        "undefined: errors",
    ),
    "golangci-lint": (
        'a.go:1: : # shop/cart\nb.go:4:2: declared and not used: n (typecheck)\n\tfail("not found")\n\t^\n1 issues:',
        "declared and not used: n",
    ),
    "go test": (
        "Error: no remote\n--- FAIL: TestSum (0.0s)\n    a_test.go:7: starting\n    a_test.go:9: Sum() = 3, want 4",
        "Sum() = 3, want 4",
    ),
    "pytest": (
        "ERROR collecting a.py\na.py:1: in <module>\nE   ImportError: no name 'total'\n=== 1 error in 0.12s ===",
        "ImportError: no name 'total'",
    ),
    "a chain of exceptions": (
        "Traceback (most recent call last):\nKeyError: 'db'\nTraceback (most recent call last):\n"
        "    raise SetupError(name)\nSetupError: DB_URL is unset",
        "SetupError: DB_URL is unset",
    ),
    "a script under a script": (
        "Error: the lock file is stale\nTraceback (most recent call last):\n"
        "subprocess.CalledProcessError: Command 'up' returned non-zero exit status 1.",
        "Error: the lock file is stale",
    ),
    "mypy": ('a.py:2: error: Name "n" is not defined\nFound 1 error in 1 file', 'error: Name "n" is not defined'),
    "rustc": (
        "error[E0432]: unresolved import `serde`\n --> src/a.rs:1:5\nerror: could not compile `shop`",
        "error[E0432]: unresolved import `serde`",
    ),
    "cargo test": (
        "thread 'a' panicked at src/a.rs:9:1:\nattempt to divide by zero\nerror: test failed, to rerun pass `--lib`",
        "attempt to divide by zero",
    ),
    "tsc under turbo": (
        "web:build: src/a.ts(3,1): error TS2304: Cannot find name 'z'.\n ERROR  run failed: command  exited (1)",
        "error TS2304: Cannot find name 'z'.",
    ),
    "eslint": ("/srv/a.js\n  3:7  error  'n' is unused  no-unused-vars", "error  'n' is unused  no-unused-vars"),
    "node under yarn": (
        "  throw err;\n  ^\nError: Cannot find module 'pad'\n    at load (a.js:1:1)\n"
        "error Command failed with exit code 1.",
        "Error: Cannot find module 'pad'",
    ),
    "npm": (
        "npm warn deprecated old@1\nnpm error code ERESOLVE\nnpm error ERESOLVE unable to resolve dependency tree",
        "ERESOLVE unable to resolve dependency tree",
    ),
    "javac under maven": (
        "[ERROR] COMPILATION ERROR :\n[ERROR] /srv/A.java:[4,9] cannot find symbol\n  symbol:   class Cart",
        "cannot find symbol: class Cart",
    ),
    "java under gradle": (
        "Execution failed for task ':run'.\njava.lang.RuntimeException: startup broke\n"
        "Caused by: java.net.BindException: Address in use",
        "java.net.BindException: Address in use",
    ),
    "ruby": (
        "a.rb:1:in `require': cannot load such file -- pg (LoadError)\n\tfrom a.rb:1:in `<main>'",
        "cannot load such file -- pg (LoadError)",
    ),
    "docker build": (
        '#8 0.412 /bin/sh: 1: cmake: not found\nERROR: failed to solve: process "cmake" did not complete successfully',
        "sh: 1: cmake: not found",
    ),
    "just": ("sh: sqlx: command not found\nerror: Recipe `db` failed on line 3", "sh: sqlx: command not found"),
    "git push": (
        " ! [rejected] main -> main (fetch first)\nerror: failed to push some refs to 'origin'",
        "! [rejected] main -> main (fetch first)",
    ),
    "a CI log": (
        "2026-03-01T10:00:00.1Z Error: no runner image\n"
        "2026-03-01T10:00:01.1Z ##[error]Process completed with exit code 1.",
        "Error: no runner image",
    ),
}


@pytest.mark.parametrize(("log", "cause"), LOGS.values(), ids=LOGS)
def test_the_cause_is_picked_out_of_a_log(log, cause):
    assert error_patterns.bare_message(error_causes.main_line(log)) == cause


@pytest.mark.parametrize(
    "log",
    [
        "2 issues:\n* errcheck: 2\n[lint] ERROR task failed",
        "--- FAIL: TestTotal (0.00s)\nFAIL\nFAIL\tshop/cart\t0.1s",
        "--- FAIL: TestTotal (0.00s)\npanic: runtime error: invalid memory address or nil pointer dereference",
        "cannot reach the cache\nE   assert 3 == 4\nFAILED a.py::test_total - assert 3 == 4",
        "make[1]: *** [Makefile:3: all] Error 2",
        " ELIFECYCLE  Command failed with exit code 1.",
        "error[E0308]: mismatched types\nerror: aborting due to 1 previous error",
        "gh: Not Found (HTTP 404)",
        "Error: exit status 1",
        'if err != nil {\n\treturn fmt.Errorf("failed to open: %w", err)\n}',
    ],
)
def test_a_log_that_only_reports_a_failure_has_no_cause(log):
    assert error_causes.in_question(log) == []


@pytest.mark.parametrize(
    ("asked", "earlier", "is_same"),
    [
        ("a.go:1:2: nil check (line 9) is missing", "b.go:7:1: nil check (line 40) is missing", True),
        ("run\nError: cannot read /home/a/shop/x.json after 3ms", "Error: cannot read /srv/x.json after 9ms", True),
        ("run\ncat: /srv/a.txt: No such file", "cat: /srv/b.txt: No such file", False),
        ("run\nError: port 5432 refused", "Error: port 6379 refused", False),
        ("a.go:1:2: undefined: id", "a.go:1:2: x.Sum undefined (type id.Key has no method)", False),
        ("connection refused", "psql: error: connection to server failed: Connection refused", True),
        ("connection refused", "connection opened\nError: the token was refused", False),
        ("exit code 137", "The job ended with exit code 137", True),
    ],
)
def test_which_failures_have_the_same_cause(asked, earlier, is_same):
    (cause,) = error_causes.in_question(asked)

    assert bool(cause.line_in(earlier)) is is_same
