"""lore graph"""

from collections import Counter

import click
from msgspec import to_builtins

from lore.base.text import pluralize, short_id
from lore.beliefs import edit_beliefs, graph_view
from lore.beliefs.belief_shapes import edge_json, is_entity, neighbour_json, node_json, write_status
from lore.beliefs.graph_view import GraphView
from lore.beliefs.graph_walk import MAX_HOPS, MAX_NODES, MENTIONS, SUPERSEDES
from lore.beliefs.render_beliefs import counts_text, edge_line, neighbour_line, node_line, path_lines
from lore.cli.options import DefaultGroup, TextCommand, prints_output
from lore.cli.run_command import CommandOutput, uncoloured
from lore.cli.search import limit_option
from lore.core.context import Context
from lore.core.model.beliefs import RELATIONS
from lore.recall import gather_context

_HOPS = click.IntRange(1, MAX_HOPS)
_history_option = click.option("--history", is_flag=True, help="Also through beliefs that are no longer active.")


@click.group(cls=DefaultGroup)
def graph() -> None:
    """Walk the links between beliefs, facts and what they name.

    Use it to see what is connected to a file or a belief. To find beliefs by their words, use `lore belief search`.

    A NODE is a belief's or a fact's id, or an entity: file:src/app.py, symbol:NAME, package:NAME or url:HOST/PATH.
    """


@graph.command()
@prints_output
def stats(ctx: Context) -> CommandOutput:
    """Count the nodes and the edges.

    Use it to see how large the graph is. To count beliefs by kind and trust, use `lore stats`.
    """
    view = GraphView(ctx)
    degrees, edges = view.count_edges()
    nodes = Counter(belief=edit_beliefs.stats(ctx, view.scopes).states["active"], fact=len(view.facts))
    for node in degrees:
        if is_entity(node):
            entity_type = node.partition(":")[0]
            nodes[entity_type] += 1
    present = {node_type: count for node_type, count in nodes.items() if count}
    lines = [f"Nodes: {counts_text(present)}", f"Edges: {counts_text(edges)}"]
    return CommandOutput({"nodes": nodes, "edges": edges}, lines)


@graph.command()
@click.argument("node")
@click.option(
    "--hops", "--depth", type=_HOPS, metavar="N", default=1, show_default=True, help="How many links to follow."
)
@click.option(
    "--rel", "relations", type=click.Choice([*RELATIONS, MENTIONS, SUPERSEDES]), multiple=True, help="Only along these."
)
@_history_option
@limit_option(50)
@prints_output
def neighbours(
    ctx: Context, node: str, hops: int, relations: tuple[str, ...], history: bool, limit: int
) -> CommandOutput:
    """List what is linked to a node, the nearest first.

    Use it to see what lore knows around one file, belief or fact. To connect two nodes, use `lore graph path`.

    \b
    Examples:
      lore graph neighbours file:src/app.py --hops 2
    """
    view = GraphView(ctx, history=history)
    start = view.resolve(node)
    nearest = view.neighbours(start, hops, relations, limit + 1)
    shown = nearest[:limit]
    shape = {"node": node_json(start), "neighbours": [neighbour_json(neighbour) for neighbour in shown]}
    lines = [node_line(start)]
    lines += [neighbour_line(neighbour) for neighbour in shown]
    if not shown:
        lines.append("  Nothing is linked to it.")
    remarks = []
    if len(nearest) > limit:
        remarks.append("There are more; raise --limit.")
    return CommandOutput(shape, lines, remarks)


@graph.command()
@click.argument("start", metavar="NODE")
@click.argument("goal", metavar="NODE")
@click.option("--max-hops", type=_HOPS, metavar="N", default=6, show_default=True, help="The most links on the way.")
@_history_option
@prints_output
def path(ctx: Context, start: str, goal: str, max_hops: int, history: bool) -> CommandOutput:
    """Show the shortest way between two nodes.

    Use it to see how two things are related. For everything around one, use `lore graph neighbours`.
    """
    nodes, edges = GraphView(ctx, history=history).shortest_path(start, goal, max_hops)
    shape = {
        "found": bool(nodes),
        "nodes": [node_json(node) for node in nodes],
        "edges": [edge_json(edge) for edge in edges],
    }
    if nodes:
        return CommandOutput(shape, list(path_lines(nodes, edges)))
    line = f"There is no way within {pluralize(max_hops, 'hop')} and the nearest {MAX_NODES:,} nodes."
    return CommandOutput(shape, [line])


@graph.command()
@limit_option(10)
@prints_output
def hubs(ctx: Context, limit: int) -> CommandOutput:
    """List the nodes with the most edges.

    Use it to find a place to start, and go on from there with `lore graph neighbours`.
    """
    view = GraphView(ctx)
    degrees, _ = view.count_edges()
    best_connected = sorted(degrees, key=lambda name: (-degrees[name], name))[:limit]
    shapes = []
    lines = []
    for name in best_connected:
        node = view.node(name)
        shapes.append({**to_builtins(node_json(node)), "edges": degrees[name]})
        lines.append(f"{degrees[name]:>6,}  {node_line(node)}")
    return CommandOutput({"hubs": shapes}, lines or ["There are no edges yet."])


@graph.command()
@click.argument("source", metavar="NODE")
@click.argument("relation", type=click.Choice(RELATIONS))
@click.argument("target", metavar="NODE")
@click.option("--remove", is_flag=True, help="Take the link away.")
@prints_output
def link(ctx: Context, source: str, relation: str, target: str, remove: bool) -> CommandOutput:
    """Link two nodes, or take a link away.

    Use it so that `lore context` brings up one when the other is relevant. A link lends no trust.
    """
    edge, changed = graph_view.link(ctx, source, relation, target, remove=remove)
    if not changed:
        label = "Unchanged"
    elif remove:
        label = "Removed"
    else:
        label = "Linked"
    shape = {"status": write_status(changed), **to_builtins(edge_json(edge))}
    return CommandOutput(shape, [f"{label}: {edge_line(edge)}"])


@graph.command(cls=TextCommand)
@click.argument("words", metavar="[PROMPT]", nargs=-1)
@click.option("--prompt", default="", help="The same as PROMPT.")
@click.option("--cap", type=click.IntRange(0, 10**6), metavar="N", help="In characters; by default graph_context_cap.")
@click.option(
    "--hops",
    type=click.IntRange(0, MAX_HOPS),
    metavar="N",
    help="How many links to follow; by default graph_context_hops.",
)
@prints_output
def context(ctx: Context, words: tuple[str, ...], prompt: str, cap: int | None, hops: int | None) -> CommandOutput:
    """Show the beliefs that the hook would add to a prompt.

    Use it to try out the setting graph_context. To gather facts, skills and conversations too, use `lore context`.
    """
    if not words and not prompt:
        raise click.UsageError("Give a prompt.")
    text, keys = gather_context.for_prompt(ctx, " ".join([*words, prompt]), cap, hops)
    remarks = []
    if not text:
        remarks.append("Nothing is relevant enough to be added.")
    if not ctx.settings["graph_context"]:
        remarks.append("Prompts get this only with `lore config set graph_context 1`.")
    shape = {"text": text, "beliefs": [short_id(key) for key in keys]}
    return CommandOutput(shape, uncoloured(text.splitlines()), remarks)
