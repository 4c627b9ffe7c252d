"""The table of commands. Only the module of the one that is run is loaded."""

from collections.abc import Iterable, Mapping

import click

from lore import __version__
from lore.cli import output
from lore.cli.load_command import load_command

# The sections of `lore --help-all` and of the manual's reference.
# In each, a command's name and the module of this package that defines it.
SECTIONS = {
    "Setting up": {
        "setup": "setup",
        "status": "status",
        "doctor": "doctor",
        "config": "config",
        "completion": "completion",
        "teardown": "teardown",
    },
    "Facts, which agents are told": {
        "memory": "memory",
        "guard": "guard",
        "filemap": "filemap",
        "publish": "publish",
        "project": "project",
        "snapshot": "status",
        "audit": "learn",
    },
    "Deciding on proposals": {"pending": "pending", "approve": "pending", "reject": "pending"},
    "Finding things": {
        "search": "search",
        "session": "session",
        "timeline": "session",
        "fix": "session",
        "ask": "recall",
        "context": "recall",
        "consult": "recall",
        "index": "index",
    },
    "Browsing": {"serve": "serve", "tui": "serve"},
    "Learning from conversations": {"review": "learn", "backfill": "learn", "skills": "skills", "trace": "trace"},
    "Beliefs, which nobody approved": {
        "belief": "belief",
        "observe": "belief",
        "outcome": "belief",
        "graph": "graph",
        "dream": "learn",
        "stats": "belief",
    },
    "In and out": {"sync": "sync", "import": "transfer", "export": "transfer", "docs": "docs"},
    "Deleting for good": {"forget": "forget", "erase": "erase"},
    "For other programs": {"mcp": "serve", "token": "tokens", "statusline": "status", "motd": "status"},
}
# The sections of `lore --help`: what a newcomer needs.
_MAIN_SECTIONS = {
    "Get started": ["setup", "import", "sync", "doctor"],
    "Decide what agents are told": ["pending", "approve", "reject", "memory", "guard"],
    "Look things up": ["search", "fix", "serve"],
}
_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}
_SUMMARY_WIDTH = 66


class _LazyGroup(click.Group):
    """The group of all commands, which imports a command's module only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        return load_command(f"lore.cli.{_MODULES[cmd_name]}", cmd_name)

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
        self.write_sections(ctx, formatter, _MAIN_SECTIONS)
        formatter.write_paragraph()
        formatter.write_text(f"`lore --help-all` lists all {len(_MODULES)} commands.")
        formatter.write_text("`lore COMMAND --help` says when to use one, and how.")

    def write_sections(
        self, ctx: click.Context, formatter: click.HelpFormatter, sections: Mapping[str, Iterable[str]]
    ) -> None:
        """Write each section's title, and a line for each of its commands."""
        for title, names in sections.items():
            rows = []
            for name in names:
                command = self.get_command(ctx, name)
                if command:
                    rows.append((f"{name:<10}", command.get_short_help_str(_SUMMARY_WIDTH)))
            with formatter.section(title):
                formatter.write_dl(rows)


def _print_all_commands(ctx: click.Context, _option: click.Parameter, is_given: bool) -> None:
    if not is_given or ctx.resilient_parsing:
        return
    formatter = ctx.make_formatter()
    lore.format_usage(ctx, formatter)
    lore.write_sections(ctx, formatter, SECTIONS)
    formatter.write_paragraph()
    formatter.write_text("`lore COMMAND --help` says when to use one, and how.")
    click.echo(formatter.getvalue(), nl=False)
    ctx.exit()


@click.group(cls=_LazyGroup, invoke_without_command=True)
@click.option(
    "--help-all",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_all_commands,
    help="List every command.",
)
@click.version_option(__version__, message="lore %(version)s")
@click.option("--json", "as_json", is_flag=True, help="With no command: print one JSON object.")
@click.pass_context
def lore(ctx: click.Context, as_json: bool) -> None:
    """The memory that your coding agents share.

    They propose facts, and you approve them. Start with `lore setup`. With no command, lore shows where things stand
    and what to do next.
    """
    if ctx.invoked_subcommand is None:
        from lore.cli import no_command, run_command

        run_command.run_and_print(no_command.show_standing, as_json)
    elif as_json:
        ctx.fail("Put --json after the command.")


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
