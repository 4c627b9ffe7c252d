"""The table of commands. Only the module of the one that is run is loaded."""

import importlib

import click

from lore import __version__
from lore.cli import output

# The sections of `lore --help`. In each, a command's name and the module of this package that defines it.
_COMMANDS = {
    "Daily use": {
        "memory": "memory",
        "pending": "pending",
        "approve": "pending",
        "reject": "pending",
        "search": "search",
        "sync": "sync",
    },
    "Past conversations": {
        "session": "session",
        "timeline": "session",
        "fix": "session",
        "index": "index",
        "forget": "forget",
    },
    "Recall": {"context": "recall", "ask": "recall", "consult": "recall"},
    "Learning": {
        "review": "learn",
        "backfill": "learn",
        "belief": "belief",
        "observe": "belief",
        "outcome": "belief",
        "graph": "graph",
        "dream": "learn",
        "audit": "learn",
        "stats": "belief",
    },
    "Skills": {"skills": "skills", "trace": "trace"},
    "Around memory": {
        "guard": "guard",
        "publish": "publish",
        "filemap": "filemap",
        "project": "project",
        "snapshot": "status",
        "status": "status",
        "erase": "erase",
    },
    "Setting up": {
        "setup": "setup",
        "doctor": "doctor",
        "config": "config",
        "teardown": "setup",
        "completion": "completion",
    },
    "In and out": {"import": "transfer", "export": "transfer", "docs": "docs"},
    "Browsing": {"serve": "serve", "tui": "serve"},
    "For other programs": {"mcp": "serve", "token": "tokens", "statusline": "status", "motd": "status"},
}
_MODULES = {name: module for section in _COMMANDS.values() for name, module in section.items()}


class _LazyGroup(click.Group):
    """The group of all commands, which imports a command's module only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"lore.cli.{_MODULES[cmd_name]}")
        commands = [member for member in vars(module).values() if isinstance(member, click.Command)]
        return next(command for command in commands if command.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            from difflib import get_close_matches

            similar = get_close_matches(args[0], _MODULES, n=1)
            if similar:
                ctx.fail(f"No such command {args[0]!r}. Did you mean {similar[0]!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in _COMMANDS.items():
            rows = []
            for name in section:
                command = self.get_command(ctx, name)
                if command:
                    rows.append((f"{name:<10}", command.get_short_help_str(66)))
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group(cls=_LazyGroup, invoke_without_command=True)
@click.version_option(__version__, message="lore %(version)s")
@click.pass_context
def lore(ctx: click.Context) -> None:
    """The memory that your coding agents share. They propose; you approve."""
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())


def run(arguments: list[str], *, as_json: bool) -> int:
    """Run a command line, and return its exit status."""
    try:
        return int(lore.main(arguments, "lore", standalone_mode=False) or 0)
    except click.UsageError as error:
        output.print_error("usage", error.format_message(), _usage_hint(error.ctx), {}, as_json=as_json)
        return 2
    except click.Abort:
        raise KeyboardInterrupt from None


def _usage_hint(ctx: click.Context | None) -> str:
    if ctx is None:
        return "Run `lore --help`."
    hint = f"Run `{ctx.command_path} --help`."
    if ctx.parent and isinstance(ctx.command, click.Group):
        return f"Its commands are {', '.join(ctx.command.list_commands(ctx))}. {hint}"
    return hint
