"""How the matcher's time grows with a command's size, and how ten common guards fare on real commands.

    python -m tests.bench.guards
    python -m tests.bench.guards --repository CLONE --out FOLDER

The second reads the Claude Code transcripts that a clone of entireio/cli keeps on its branch of checkpoints. It writes
three files for a reader to judge: each stop, each command that has a guard's words in order on one line and was not
stopped, and each command that could not be parsed. The ten guards were chosen before anyone looked at the commands.
"""

import argparse
import json
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

from lore.guards.check_action import CheckedAction
from lore.guards.rules_in_force import Rule, RuleGuard
from lore.guards.tool_action import ToolAction
from lore.guards.try_action import can_be_parsed

BRANCH = "entire/checkpoints/v1"
COMMON_GUARDS = [
    ("deny-command", "git push --force", "git push -f"),
    ("deny-command", "git push origin main"),
    ("deny-command", "git commit --no-verify"),
    ("deny-command", "git commit --amend"),
    ("deny-command", "git reset --hard"),
    ("deny-command", "git add -A"),
    ("deny-command", "rm -rf"),
    ("deny-command", "npm install"),
    ("deny-edit", ".github/workflows/**"),
    ("deny-text", "fmt.Println("),
]
RULES = [
    Rule(patterns[0], "", (), [RuleGuard(kind, pattern) for pattern in patterns]) for kind, *patterns in COMMON_GUARDS
]
TEST_FIRST = [Rule("", "", (), [RuleGuard("require", "make test", "git push")])]
# Each is a start, what is repeated, a middle, and what is repeated after that.
SHAPES = {
    "a list": ("", "git status; ", "ls", ""),
    "a chain of &&": ("", "make test && ", "git push", ""),
    "a pipeline": ("", "cat | ", "cat", ""),
    "arguments": ("git push ", "-u origin ", "", ""),
    "a here-document": ("cat > f <<EOF\n", "some $text\n", "EOF", ""),
    "a here-document of one line": ("cat > f <<EOF\n", "some $text ", "\nEOF", ""),
    "a quoted here-document": ("cat > f <<'EOF'\n", "some $text ", "\nEOF", ""),
    "here-documents": ("", "cat <<E\nx\nE\n", "", ""),
    "here-documents that have to be rewritten": ("", "cat <<E; ls\nx\nE\n", "", ""),
    "lines that have to be ended": ("", "a | b | c\nls 2>&1\n", "", ""),
    "a script of sed": ("sed -i '", "s/a/b/;", "' f", ""),
    "a quoted text": ('echo "', 'a \\" $b ', '"', ""),
    "nested subshells": ("", "( ", "ls", " )"),
    "nested substitutions": ("", 'echo "$(', "ls", ')"'),
    "nested ifs": ("", "if a; then ", "ls", "; fi"),
    "wrappers": ("", "sudo env ", "ls", ""),
    "evals": ("", "eval ", "ls", ""),
    "inner shells": ("", "sh -c ls; ", "", ""),
    "cd and rm": ("", "cd a; rm -r b*; ", "", ""),
    "redirections": ("ls ", "> a ", "", ""),
    "open parentheses": ("", "(", "", ""),
    "open braces": ("echo ", "${", "", ""),
    "stray operators": ("", ") ;; fi | ", "", ""),
    "assignments": ("", "a=b ", "ls", ""),
}


def seconds_to_check(shape, size):
    start, opening, middle, closing = shape
    repeats = size // len(opening + closing)
    command = f"git push -f; rm x; {start}{opening * repeats}{middle}{closing * repeats}"
    began = time.process_time()
    checked = CheckedAction(ToolAction("/none", command=command), "/none")
    is_parsed = bool(checked.broken_guards(RULES))
    checked.unmet_requirements(TEST_FIRST)
    checked.named_files()
    return time.process_time() - began, is_parsed


def measure_growth(size, names):
    print(f"Processor time for {size:,} bytes, as a ratio to that for a tenth. Linear is 10.")
    for name in names or SHAPES:
        small, _ = seconds_to_check(SHAPES[name], size // 10)
        large, is_parsed = seconds_to_check(SHAPES[name], size)
        print(f"{name:30}{large / small:6.1f}{large:8.2f} s  {'' if is_parsed else 'not parsed'}", flush=True)


def real_commands(repository):
    """Return each call of the shell tool once, with its folder. A checkpoint repeats the calls of the one before."""
    git = ["git", "-C", repository]
    listing = subprocess.run([*git, "ls-tree", "-r", BRANCH], capture_output=True, text=True, check=True).stdout
    blobs = {line.split()[2] for line in listing.splitlines() if line.endswith("/full.jsonl")}
    calls = {}
    for blob in sorted(blobs):
        transcript = subprocess.run([*git, "cat-file", "blob", blob], capture_output=True).stdout
        for line in transcript.splitlines():
            if b'"name":"Bash"' in line:
                calls.update(shell_calls(line))
    return list(calls.values())


def shell_calls(line):
    try:
        record = json.loads(line)
        return {
            block["id"]: (record["cwd"], block["input"]["command"])
            for block in record["message"]["content"]
            if block.get("name") == "Bash"
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def plain_search(rule):
    patterns = [guard.pattern.removesuffix("**").split() for guard in rule.guards]
    return re.compile("|".join(".*".join(map(re.escape, words)) for words in patterns))


def replay_common_guards(calls, out):
    found = {"stops": [], "not-stopped": [], "not-parsed": []}
    searches = {rule.key: plain_search(rule) for rule in RULES}
    for cwd, command in calls:
        checked = CheckedAction(ToolAction(cwd, command=command), cwd, use_disk=False)
        stopped = [breach.rule.key for breach in checked.broken_guards(RULES)]
        found["stops"] += [(key, command) for key in stopped]
        mentioned = [key for key, search in searches.items() if search.search(command)]
        found["not-stopped"] += [(key, command) for key in mentioned if key not in stopped]
        if not can_be_parsed(command):
            found["not-parsed"].append(("", command))
    print(f"{len(calls):,} commands")
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in found.items():
        (out / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in sorted(rows)))
        print(f"{name}: {len(rows)}", dict(Counter(key for key, _ in rows if key)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--shape", action="append", choices=SHAPES)
    parser.add_argument("--repository")
    parser.add_argument("--out", type=Path, default=Path("guard-replay"))
    options = parser.parse_args()
    if options.repository:
        replay_common_guards(real_commands(options.repository), options.out)
    else:
        measure_growth(options.size, options.shape)
