"""lore sync now, bootstrap, serve and watch"""

import signal
import sys
from collections.abc import Mapping, Sequence

import click

from lore.admin import approve_variables
from lore.cli import output
from lore.cli.options import answering, json_option, wants_json
from lore.cli.respond import Answer, shell_context
from lore.cli.sync.confirm_merge import confirmer, yes_option
from lore.core.context import Context
from lore.review import queue
from lore.sync import detect_merge, render_sync, serve_peer, sync_remotes, sync_status, watch_folders
from lore.sync.exchange import Progress

_remote_argument = click.argument("remote", required=False)


def progress(*, at_once: bool = False) -> Progress:
    """Return what prints a sync's progress now and then."""
    print_line = output.now_and_then(at_once=at_once)

    def print_progress(stage: str, count: int) -> None:
        if stage == "Waiting":
            print_line("Waiting for a sync that is under way…")
        else:
            print_line(f"{stage} {count:,}…")

    return print_progress


def report(
    ctx: Context,
    outcomes: list[sync_remotes.Outcome],
    shape: Mapping[str, object] | None = None,
    lines: Sequence[str] = (),
    remarks: Sequence[str] = (),
) -> Answer:
    """Return a command's own answer, followed by the outcome of its sync."""
    lines = [*lines, *render_sync.run_lines(outcomes)]
    remarks = list(remarks)
    errors = render_sync.run_errors(outcomes)
    if not wants_json():
        if any(outcome.tally.pulled or outcome.tally.unverified for outcome in outcomes):
            lines += render_sync.waiting_lines(sync_status.quarantined(ctx), len(queue.pending(ctx)))
        remarks += errors
    full_shape = render_sync.run_shape(outcomes)
    full_shape.update(shape or {})
    return Answer(full_shape, lines, remarks, failed=bool(errors))


@click.command()
@_remote_argument
@answering
def now(ctx: Context, remote: str | None) -> Answer:
    """Sync with every remote, or with one. The same as `lore sync`."""
    remotes = sync_remotes.select(ctx, remote)
    outcomes = sync_remotes.run(ctx, remotes, progress())
    return report(ctx, outcomes)


@click.command()
@_remote_argument
@yes_option
@answering
def bootstrap(ctx: Context, remote: str | None, yes: bool) -> Answer:
    """Do a first sync, with progress, as in a container's start-up script. It merges, and wipes nothing.

    From then on the worker uses the LORE_SYNC_* variables that are set now. If both sides have user facts, it asks.
    """
    remotes = sync_remotes.select(ctx, remote)
    detect_merge.check_new_remotes(ctx, confirmer(ctx))
    # Before the sync, since the network may not be up yet.
    remarks = approve_variables.approve_variables(ctx, for_sync=True)
    outcomes = sync_remotes.run(ctx, remotes, progress(at_once=True))
    return report(ctx, outcomes, remarks=remarks)


@click.command()
@click.option("--host", "--bind", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free one.")
@click.option("--stdio", is_flag=True, help="Answer on stdin and stdout, as an ssh:// remote asks for.")
@json_option
def serve(host: str, port: int, stdio: bool, as_json: bool) -> None:
    """Let other machines sync directly with this one, until it is stopped. They need the sync key."""

    def announce(url: str) -> None:
        if as_json:
            output.as_json_object({"url": url})
        else:
            output.lines([f"Listening on {url}"])

    with shell_context() as ctx:
        if stdio:
            serve_peer.over_pipes(ctx, sys.stdin.buffer, sys.stdout.buffer)
        else:
            serve_peer.over_http(ctx, host, port, announce)


@click.command()
@answering
def watch(ctx: Context) -> Answer:
    """Sync whenever a shared folder changes, and at intervals, until it is stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pulled = 0
    pushed = 0
    last_errors: list[str] = []
    try:
        for number, outcomes in enumerate(watch_folders.watch(ctx)):
            shown = outcomes
            if number > 0:  # after the first sync, only news is shown
                shown = [outcome for outcome in outcomes if outcome.tally.pulled or outcome.tally.pushed]
            lines = render_sync.run_lines(shown)
            errors = render_sync.run_errors(outcomes)
            if errors != last_errors:
                lines += errors
            for line in lines:
                output.remark(line)
            last_errors = errors
            pulled += sum(outcome.tally.pulled for outcome in outcomes)
            pushed += sum(outcome.tally.pushed for outcome in outcomes)
    except KeyboardInterrupt:
        pass
    return Answer({"pulled": pulled, "pushed": pushed}, [f"Stopped. {pulled:,} received, {pushed:,} sent."])
