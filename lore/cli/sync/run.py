"""lore sync now, bootstrap, serve and watch"""

import gc
import signal
import sys
from collections.abc import Mapping, Sequence

import click

from lore.admin import approve_variables
from lore.cli import output
from lore.cli.options import json_option, prints_output, wants_json
from lore.cli.run_command import CommandOutput, shell_context
from lore.cli.sync.confirm_merge import merge_confirmer, yes_option
from lore.core.context import Context
from lore.review import review_queue
from lore.sync import detect_merge, render_sync, serve_peer, sync_remotes, sync_status, watch_folders
from lore.sync.exchange import Progress

_remote_argument = click.argument("remote", required=False)


def progress_printer(*, at_once: bool = False) -> Progress:
    """Return what prints a sync's progress now and then."""
    print_line = output.progress_printer(at_once=at_once)

    def print_progress(stage: str, count: int) -> None:
        if stage == "Waiting":
            print_line("Waiting for a sync that is under way…")
        else:
            print_line(f"{stage} {count:,}…")

    return print_progress


def answer_with_sync(
    ctx: Context,
    outcomes: list[sync_remotes.SyncOutcome],
    shape: Mapping[str, object] | None = None,
    lines: Sequence[str] = (),
    remarks: Sequence[str] = (),
) -> CommandOutput:
    """Return a command's own answer, followed by the outcome of its sync."""
    lines = [*lines, *render_sync.run_lines(outcomes)]
    remarks = list(remarks)
    errors = render_sync.error_lines(outcomes)
    if not wants_json():
        if any(outcome.counts.pulled or outcome.counts.unverified for outcome in outcomes):
            quarantined = sync_status.count_quarantined(ctx)
            pending = len(review_queue.pending(ctx))
            lines += render_sync.waiting_lines(quarantined, pending)
        remarks += errors
    full_shape = render_sync.run_json(outcomes)
    full_shape.update(shape or {})
    return CommandOutput(full_shape, lines, remarks, failed=bool(errors))


@click.command()
@_remote_argument
@prints_output
def now(ctx: Context, remote: str | None) -> CommandOutput:
    """Sync with every remote, or with one.

    This is the same as `lore sync`. A machine that has joined syncs by itself, so use it only if you do not want to
    wait. To look without syncing, use `lore sync status`.
    """
    gc.set_threshold(1_000_000)  # a pull holds many thousands of ops, none of which is garbage
    remotes = sync_remotes.select_remotes(ctx, remote)
    outcomes = sync_remotes.run(ctx, remotes, progress_printer())
    return answer_with_sync(ctx, outcomes)


@click.command()
@_remote_argument
@yes_option
@prints_output
def bootstrap(ctx: Context, remote: str | None, yes: bool) -> CommandOutput:
    """Do a first sync in a container's start-up script.

    Use it where the remote and the key come from the variables that `lore sync invite --env` prints. On a machine that
    you work at, use `lore sync join`.

    It shows progress, merges, and wipes nothing. From then on, background syncs use the LORE_SYNC_* variables that are
    set now. If both sides have user facts, it asks.
    """
    remotes = sync_remotes.select_remotes(ctx, remote)
    detect_merge.check_new_remotes(ctx, merge_confirmer(ctx))
    # Before the sync, since the network may not be up yet.
    remarks = approve_variables.approve_variables(ctx, for_sync=True)
    outcomes = sync_remotes.run(ctx, remotes, progress_printer(at_once=True))
    return answer_with_sync(ctx, outcomes, remarks=remarks)


@click.command()
@click.option("--host", "--bind", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", default=8765, show_default=True, help="0 picks a free one."
)
@click.option("--stdio", is_flag=True, help="Answer on stdin and stdout, as an ssh:// remote asks for.")
@json_option
def serve(host: str, port: int, stdio: bool, as_json: bool) -> None:
    """Let other machines sync directly with this one.

    Use it if you have neither ssh nor a hub, and give its URL to `lore sync join` on the others. They need the sync
    key. It runs until it is stopped. For the web page, use `lore serve`.
    """

    def announce(url: str) -> None:
        if as_json:
            output.print_json({"url": url})
        else:
            output.print_lines([f"Listening on {url}"])

    with shell_context() as ctx:
        if stdio:
            serve_peer.over_pipes(ctx, sys.stdin.buffer, sys.stdout.buffer)
        else:
            serve_peer.over_http(ctx, host, port, announce)


@click.command()
@prints_output
def watch(ctx: Context) -> CommandOutput:
    """Sync whenever a shared folder changes, and at intervals.

    Use it to get changes at once, even while no agent runs. It runs until it is stopped. To sync once, use `lore sync`.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pulled = 0
    pushed = 0
    last_errors: list[str] = []
    try:
        for number, outcomes in enumerate(watch_folders.watch(ctx)):
            shown = outcomes
            if number > 0:  # after the first sync, only news is shown
                shown = [outcome for outcome in outcomes if outcome.counts.pulled or outcome.counts.pushed]
            lines = render_sync.run_lines(shown)
            errors = render_sync.error_lines(outcomes)
            if errors != last_errors:
                lines += errors
            for line in lines:
                output.print_remark(line)
            last_errors = errors
            pulled += sum(outcome.counts.pulled for outcome in outcomes)
            pushed += sum(outcome.counts.pushed for outcome in outcomes)
    except KeyboardInterrupt:
        pass
    line = f"Stopped. {pulled:,} received, {pushed:,} sent."
    return CommandOutput({"pulled": pulled, "pushed": pushed}, [line])
