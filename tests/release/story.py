"""Runs every command that ends by itself, in one process, and prints the keys of each one's JSON."""

import io
import json
import os
import sys
from collections import defaultdict
from contextlib import closing, redirect_stdout
from pathlib import Path

from lore_hub.cli import hub as hub_commands

from lore.cli import command_table
from tests.support import recipes, shop
from tests.support.homes import Home
from tests.support.interface import commands
from tests.support.machines import Machine
from tests.support.transcripts import ClaudeTranscript

NAMES = [path for path, _ in (*commands(), *commands(hub_commands, "lore-hub"))] + ["lore"]
SUITE = 'runner = "true"\n[[case]]\nname = "smoke"\ncheck = "true"\n'
# Their keys are data, or are left free to change.
OPEN = (".settings", ".usage", ".env", ".explain", ".digests[]", ".fingerprints", ".pending_by_reason")
OPEN += (
    "status.agents",
    "status.projects",
    "stats.edges",
    "stats.nodes",
    "stats.beliefs",
    "stats.kinds",
    "stats.trust",
)
keys = defaultdict(set)


def collect(name, value):
    if isinstance(value, list):
        for each in value:
            collect(f"{name}[]", each)
    elif isinstance(value, dict):
        for key, each in value.items():
            keys[name].add(key := "*" if name.endswith(OPEN) else key)
            collect(f"{name}.{key}", each if key != "*" or name.endswith(OPEN[:2]) else None)


def run(line, *texts, typed=None, status=0):
    program, *words = [*line.split(), *map(str, texts), "--json"]
    terminal, sys.stdin = sys.stdin, sys.stdin if typed is None else io.TextIOWrapper(io.BytesIO(typed.encode()))
    with redirect_stdout(io.StringIO()) as output:
        ended = (
            command_table.run(words, as_json=True) if program == "lore" else hub_commands(words, standalone_mode=False)
        )
    sys.stdin = terminal
    assert (ended or 0) == status, (line, output.getvalue())
    collect(next(each for each in NAMES if f"{line} ".startswith(f"{each} ")), answer := json.loads(output.getvalue()))
    return answer


def memory(home):
    run("lore filemap add cart.py Totals")
    run("lore filemap replace cart.py Sums")
    run("lore memory replace --match pnpm", "Use pnpm 9.")
    run("lore memory move --match pnpm --to user")
    run("lore memory undo")
    run("lore memory redo")
    run("lore memory undo")
    run("lore memory remove --match Stripe")
    os.environ["VISUAL"] = """sh -c 'echo "Prices are in cents." >> "$0"'"""
    run("lore memory edit")
    run("lore memory undo")
    rule = run("lore memory add --path src/** --deny-text print(", "Log through the logger.")["id"]
    run(f"lore guard add {rule} --deny-command", "git push -f")
    run("lore guard list")
    run(f"lore publish {rule} --dry-run")
    run("lore publish --check")
    run("lore guard check --command", "git push -f")
    run("lore guard replay")
    run(f"lore guard remove {rule} --deny-text print(")
    run("lore memory add Elsewhere --scope agent:planner")
    run("lore project link", blog := home.repository("blog", "https://example.com/acme/blog.git"))
    for each in (
        "memory show --all",
        "memory history",
        "memory report",
        "filemap show",
        "project show",
        "project list",
        "snapshot",
    ):
        run(f"lore {each}")
    for each in ("", "status", "statusline", "motd", "audit", "completion bash"):
        run(f"lore {each}")
    for each in ("config set user_cap 9001", "config show", "config get user_cap", "config unset user_cap"):
        run(f"lore {each}")
    for each in ("token create planner", "token list", "token revoke planner", "filemap remove cart.py"):
        run(f"lore {each}")
    run("lore project move", blog)
    run("lore memory add", status=2)


def conversations(home):
    talk = ClaudeTranscript(home).user("Always run the linter before a commit.")
    talk.command("pytest", "KeyError: 'price'", 1).edit("cart.py").command("pytest", "1 passed")
    talk.command("make", "KeyError: 'price'", 2)
    ClaudeTranscript(home).user("Never push to main.").raw(b"{\n").command("tox", "OSError: no disk", 1)
    for each in ("index now", "index exclude /tmp/other", "index status", "index include /tmp/other", "fix KeyError"):
        run(f"lore {each}")
    for each in ("fix OSError", "search redis --explain", f"session {talk.id}", "timeline", "backfill --list"):
        run(f"lore {each}")
    for each in (f"review {talk.id} --dry-run", f"review {talk.id}", "backfill", "review --log"):
        run(f"lore {each}")
    trace = run("lore trace capture", talk.id)["id"]
    for each in ("show", f"show {trace}", "suite trial", f"remove {trace}"):
        run(f"lore trace {each}")
    return talk.id


def beliefs():
    one = run("lore belief add --evidence Seen", "The cart in cart.py is slow")["id"]
    other = run("lore observe", "The redis cache serves cart.py stale prices")["id"]
    run("lore outcome", one, "confirmed")
    for each in (f"link {one} depends_on {other}", "stats", f"neighbours {one}", f"path {one} {other}", "hubs"):
        run(f"lore graph {each}")
    for each in ("graph context cart", "belief list", "belief search cart", f"belief show {one}", "dream", "stats"):
        run(f"lore {each}")
    for each in ("context --explain", "ask", "consult"):
        run(f"lore {each}", "slow cart, redis cache, cents, or the development database")
    for each in ("archive", "restore", "retract"):
        run(f"lore belief {each}", other)


def skills(home):
    (home.cwd / "suite.toml").write_text(SUITE)
    run("lore skills evaluate reset-db --yes")
    waiting = run("lore pending")["proposals"]
    run("lore approve", next(each["id"] for each in waiting if each["skill"]))
    run("lore reject", next(each["id"] for each in waiting if not each["skill"]))
    run("lore pending --rejected")
    (home.cwd / "draft.md").write_text(recipes.text("other"))
    for each in ("propose draft.md", "outcome reset-db success", "list", "show reset-db", "install"):
        run(f"lore skills {each}")
    for each in ("retire", "restore"):
        run(f"lore skills {each} reset-db")


def transfers(home):
    (home.cwd / "notes.json").write_text('["Be kind", 5, {"text": "Be quick", "project": "old"}]')
    run("lore approve --yes --import", run("lore import notes.json")["id"])
    (home.cwd / "more.md").write_text("- Be patient\n")
    run("lore import --yes --undo", run("lore import more.md")["id"])
    for each in ("export all.jsonl", "export facts.md", "docs add draft.md", "docs list", "docs remove draft.md"):
        run(f"lore {each}")


def sync(hub):
    token = run("lore-hub token create me")["token"]
    run("lore config set disable_sync 1")
    run("lore sync init")
    run("lore sync login --url", hub, token)
    run("lore sync join", hub)
    for each in ("now", "bootstrap", "status", "invite", "invite --env", "exclude", "include", "seed", "verify"):
        run(f"lore sync {each}")
    for each in ("export a.lore", "import a.lore", "resign", "skip-gaps", "rotate"):
        run(f"lore sync {each}")
    run("lore erase --apply --yes", typed="pnpm")
    run("lore sync rotate --apply --yes")
    with closing(Machine(Path.home() / "spare")) as spare:
        spare.env["LORE_SYNC_HMAC_KEY"] = run("lore config get sync_hmac_key")["value"]
        spare.ctx.store.journal().machine = "spare"
        spare.add("Be brief", "user")
        run("lore sync import", str(spare.export()))
    run("lore sync undo spare --since 2020-01-01")
    run("lore sync leave", hub)
    for each in (
        "account list",
        "account quota me 2G",
        f"token revoke {run('lore-hub token list')['tokens'][0]['id']}",
    ):
        run(f"lore-hub {each}")
    run("lore-hub account delete me --yes")


def tell(hub):
    home = Home(Path.home(), remote=None)
    os.chdir(home.path / "shop")
    home.cwd = Path.cwd()
    run("lore setup claude --yes")
    run("lore doctor")
    shop.fill(home)
    memory(home)
    session = conversations(home)
    beliefs()
    skills(home)
    transfers(home)
    sync(hub)
    run("lore forget --yes", session)
    run("lore teardown claude --yes")


if __name__ == "__main__":
    tell(sys.argv[1])
    print(json.dumps({name: sorted(each) for name, each in keys.items()}))
