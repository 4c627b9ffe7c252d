"""lore graph"""

from collections import Counter

import click

from lore.base.text import counted, short
from lore.beliefs import edit_beliefs
from lore.beliefs import graph as graphing
from lore.beliefs.graph import Atlas
from lore.beliefs.graph_walk import MAX_HOPS, MAX_NODES, MENTIONS, SUPERSEDES
from lore.beliefs.render_beliefs import (
    edge_json,
    edge_line,
    neighbour_json,
    neighbour_line,
    node_json,
    node_line,
    path_lines,
    tally,
)
from lore.cli.options import Group, TakesText, answering
from lore.cli.respond import Answer
from lore.cli.search import limit_option
from lore.core.context import Context
from lore.core.model.beliefs import RELATIONS
from lore.recall import gather

_HOPS = click.IntRange(1, MAX_HOPS)
_history = click.option("--history", is_flag=True, help="Also through beliefs that are no longer active.")


@click.group(cls=Group)
def graph() -> None:
    """Walk the links between beliefs, facts and what they name.

    A NODE is a belief's or a fact's id, or an entity: file:src/app.py, symbol:NAME, package:NAME or url:HOST/PATH.
    """


@graph.command()
@answering
def stats(ctx: Context) -> Answer:
    """Count the nodes and the edges."""
    atlas = Atlas(ctx)
    degrees, edges = atlas.census()
    nodes = Counter(belief=edit_beliefs.stats(ctx, atlas.scopes).states["active"], fact=len(atlas.facts))
    nodes.update(each.partition(":")[0] for each in degrees if ":" in each)
    return Answer({"nodes": nodes, "edges": edges}, [f"Nodes: {tally(+nodes)}", f"Edges: {tally(edges)}"])


@graph.command()
@click.argument("node")
@click.option("--hops", "--depth", type=_HOPS, default=1, show_default=True)
@click.option(
    "--rel", "relations", type=click.Choice([*RELATIONS, MENTIONS, SUPERSEDES]), multiple=True, help="Only along these."
)
@_history
@limit_option(50)
@answering
def neighbours(ctx: Context, node: str, hops: int, relations: tuple[str, ...], history: bool, limit: int) -> Answer:
    """List what lies near a node, the nearest first."""
    atlas = Atlas(ctx, history=history)
    start = atlas.resolve(node)
    found = atlas.neighbours(start, hops, relations, limit + 1)
    shown, lines = list(map(neighbour_json, found[:limit])), list(map(neighbour_line, found[:limit]))
    remarks = ["There are more; raise --limit."] if found[limit:] else []
    return Answer(
        {"node": node_json(start), "neighbours": shown},
        [node_line(start), *(lines or ["  Nothing is linked to it."])],
        remarks,
    )


@graph.command()
@click.argument("start", metavar="NODE")
@click.argument("goal", metavar="NODE")
@click.option("--max-hops", type=_HOPS, default=6, show_default=True)
@_history
@answering
def path(ctx: Context, start: str, goal: str, max_hops: int, history: bool) -> Answer:
    """Show the shortest way between two nodes."""
    nodes, edges = Atlas(ctx, history=history).way(start, goal, max_hops)
    nothing = f"There is no way within {counted(max_hops, 'hop')} and the nearest {MAX_NODES:,} nodes."
    shape = {"found": bool(nodes), "nodes": list(map(node_json, nodes)), "edges": list(map(edge_json, edges))}
    return Answer(shape, list(path_lines(nodes, edges)) if nodes else [nothing])


@graph.command()
@limit_option(10)
@answering
def hubs(ctx: Context, limit: int) -> Answer:
    """List the nodes with the most edges."""
    atlas = Atlas(ctx)
    ranked = sorted(atlas.census()[0].items(), key=lambda each: (-each[1], each[0]))[:limit]
    found = [(atlas.node(name), degree) for name, degree in ranked]
    lines = [f"{degree:>6,}  {node_line(node)}" for node, degree in found]
    return Answer(
        {"hubs": [node_json(node) | {"edges": degree} for node, degree in found]}, lines or ["There are no edges yet."]
    )


@graph.command()
@click.argument("source", metavar="NODE")
@click.argument("relation", type=click.Choice(RELATIONS))
@click.argument("target", metavar="NODE")
@click.option("--remove", is_flag=True, help="Take the link away.")
@answering
def link(ctx: Context, source: str, relation: str, target: str, remove: bool) -> Answer:
    """Link two nodes. A link helps recall, and lends no trust."""
    edge, changed = graphing.link(ctx, source, relation, target, remove=remove)
    word = "Unchanged" if not changed else "Removed" if remove else "Linked"
    return Answer({"status": "applied" if changed else "unchanged", **edge_json(edge)}, [f"{word}: {edge_line(edge)}"])


@graph.command(cls=TakesText)
@click.argument("words", metavar="[PROMPT]", nargs=-1)
@click.option("--prompt", default="", help="The same as PROMPT.")
@click.option("--cap", type=click.IntRange(0, 10**6), help="In characters; by default graph_context_cap.")
@click.option("--hops", type=click.IntRange(0, MAX_HOPS), help="By default graph_context_hops.")
@answering
def context(ctx: Context, words: tuple[str, ...], prompt: str, cap: int | None, hops: int | None) -> Answer:
    """Show the beliefs that the hook would add to a prompt."""
    if not words and not prompt:
        raise click.UsageError("Give a prompt.")
    text, keys = gather.for_prompt(ctx, " ".join([*words, prompt]), cap, hops)
    remarks = [] if text else ["Nothing is relevant enough to be added."]
    remarks += (
        [] if ctx.settings["graph_context"] else ["Prompts get this only with `lore config set graph_context 1`."]
    )
    return Answer(
        {"text": text, "beliefs": list(map(short, keys))}, [(each, []) for each in text.splitlines()], remarks
    )
