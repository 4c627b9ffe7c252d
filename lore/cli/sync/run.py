"""The sync commands that move ops through a remote."""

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
from lore.sync import detect_merge, render_sync, serve_peer, sync_remotes, sync_status
from lore.sync.exchange import Progress

_remote = click.argument("remote", required=False)


def progress(*, at_once: bool = False) -> Progress:
    tell = output.now_and_then(at_once=at_once)
    return lambda stage, count: tell(
        f"{stage} {count:,}…" if stage != "Waiting" else "Waiting for a sync that is under way…"
    )


def report(
    ctx: Context,
    outcomes: list[sync_remotes.Outcome],
    shape: Mapping[str, object] | None = None,
    lines: Sequence[str] = (),
    remarks: Sequence[str] = (),
) -> Answer:
    """What a command did, followed by its sync."""
    lines = [*lines, *render_sync.run_lines(outcomes)]
    if any(each.tally.pulled or each.tally.unverified for each in outcomes) and not wants_json():
        lines += render_sync.waiting_lines(sync_status.quarantined(ctx), len(queue.pending(ctx)))
    errors = render_sync.run_errors(outcomes)
    whole = {**render_sync.run_shape(outcomes), **(shape or {})}
    return Answer(whole, lines, [*remarks, *([] if wants_json() else errors)], failed=bool(errors))


@click.command()
@_remote
@answering
def now(ctx: Context, remote: str | None) -> Answer:
    """Sync with every remote, or with one. The same as `lore sync`."""
    return report(ctx, sync_remotes.run(ctx, sync_remotes.select(ctx, remote), progress()))


@click.command()
@_remote
@yes_option
@answering
def bootstrap(ctx: Context, remote: str | None, yes: bool) -> Answer:
    """Do a first sync, with progress, as in a container's start-up script. It merges, and wipes nothing.

    From then on the worker uses the LORE_SYNC_* variables that are set now. If both sides have user facts, it asks.
    """
    chosen = sync_remotes.select(ctx, remote)
    detect_merge.check_new_remotes(ctx, confirmer(ctx))
    remarks = approve_variables.approve_variables(
        ctx, for_sync=True
    )  # before the sync, since the network may not be up yet
    return report(ctx, sync_remotes.run(ctx, chosen, progress(at_once=True)), remarks=remarks)


@click.command()
@click.option("--host", "--bind", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free one.")
@click.option("--stdio", is_flag=True, help="Answer on stdin and stdout, as an ssh:// remote asks for.")
@json_option
def serve(host: str, port: int, stdio: bool, as_json: bool) -> None:
    """Let other machines sync directly with this one, until it is stopped. They need the sync key."""

    def ready(url: str) -> None:
        output.as_json_object({"url": url}) if as_json else output.lines([f"Listening on {url}"])

    with shell_context() as ctx:
        if stdio:
            serve_peer.over_pipes(ctx, sys.stdin.buffer, sys.stdout.buffer)
        else:
            serve_peer.over_http(ctx, host, port, ready)


@click.command()
@answering
def watch(ctx: Context) -> Answer:
    """Sync whenever a shared folder changes, and at intervals, until it is stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pulled = pushed = 0
    told: list[str] | None = None
    try:
        for outcomes in serve_peer.watch(ctx):
            moved = [each for each in outcomes if each.tally.pulled or each.tally.pushed or told is None]
            errors = render_sync.run_errors(outcomes)
            for line in render_sync.run_lines(moved) + (errors if errors != told else []):
                output.remark(line)
            told = errors
            pulled += sum(each.tally.pulled for each in outcomes)
            pushed += sum(each.tally.pushed for each in outcomes)
    except KeyboardInterrupt:
        pass
    return Answer({"pulled": pulled, "pushed": pushed}, [f"Stopped. {pulled:,} received, {pushed:,} sent."])
