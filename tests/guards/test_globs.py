"""Globs match what git's own do."""

import random
import subprocess

from lore.core.model.globs import parse_glob
from lore.errors import InvalidValue
from lore.guards.match_glob import matches

NAMES = ["a", "b", "ab", "ba.c", "a.c", ".a", "a-b", "1", "a*", "B", "a]"]
PIECES = ["a", "b", "*", "*", "?", ".c", "[ab]", "[!a]", "[a-c]", "[]a]", "[[:digit:]]", "\\*", "-", "[a-]"]


def random_glob(rng):
    parts = [
        "**" if rng.random() < 0.2 else "".join(rng.choices(PIECES, k=rng.randint(1, 2)))
        for _ in range(rng.randint(1, 3))
    ]
    return rng.choice(["", "", "/"]) + "/".join(parts) + rng.choice(["", "", "", "/"])


def test_a_glob_matches_the_files_that_git_ignores(home):
    rng = random.Random(1)
    paths = sorted({"/".join(rng.choices(NAMES, k=rng.randint(1, 4))) for _ in range(150)})
    matched = 0
    for _ in range(150):
        try:
            glob = parse_glob(random_glob(rng))
        except InvalidValue:
            continue
        (home.cwd / ".gitignore").write_text(glob + "\n")
        command = ["git", "check-ignore", "--no-index", "--stdin", "-z"]
        answer = subprocess.run(
            command, input="\0".join(paths), cwd=home.cwd, env=home.env, capture_output=True, text=True
        )
        ignored = answer.stdout.split("\0")[:-1]

        assert [path for path in paths if matches([glob], path)] == ignored, glob
        matched += bool(ignored)
    assert matched > 50


def test_an_exception_holds_inside_a_matching_folder():
    globs = ["src/**", "!src/vendor/**", "!*.min.js"]

    assert [matches(globs, path) for path in ("src/a.js", "src/vendor/x/a.js", "src/a.min.js")] == [True, False, False]


def test_a_folder_matches_a_glob_for_all_that_it_holds():
    assert all(matches([glob], "a/src/") for glob in ("src", "src/", "a/src/**", "a/**", "a/src/*"))
    assert not any(matches([glob], "a/src/") for glob in ("*.c", "a/src/x/**", "src/**"))


def test_many_wildcards_do_not_make_matching_explode():
    assert not matches(["*a?" * 90 + "[b]"], "a" * 4000)
    assert not matches(["**/a/" * 50 + "[b]"], "a/" * 1000 + "a")
