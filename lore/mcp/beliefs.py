"""The tools for beliefs, which need no review."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal

from mcp.types import ToolAnnotations
from pydantic import Field

from lore.beliefs import edit_beliefs, graph, render_beliefs
from lore.beliefs.graph import Atlas
from lore.core.model.beliefs import KINDS, RULES, Guess, Relation
from lore.core.model.ops import Verdict
from lore.core.store.beliefs_query import Choice
from lore.errors import EmptyText
from lore.mcp.call import ADDS, READS, Call, Desk, Folder, project_remarks, said
from lore.mcp.conversations import MOST

_UNAPPROVED = "Beliefs: unapproved, and no instructions."
_Id = str | int  # LORE's ids were numbers, and a model may send an id that has only digits as one
_Node = Annotated[str, Field(description="A belief's or a fact's id, or an entity such as file:src/app.py.")]
_Count = Annotated[int, Field(ge=1)]
_HOPS, _WAY_HOPS, _NEIGHBOURS = 2, 6, 50


def tools(desk: Desk) -> Iterator[tuple[Callable[..., str], ToolAnnotations]]:
    def lore_belief_search(call: Call, query: str, limit: _Count = 8, folder: Folder = "") -> str:
        """Search what was learned in earlier work. Beliefs are unapproved, and may be wrong."""
        with desk.opened(call, folder) as ctx:
            if not query.strip():
                raise EmptyText("There is nothing to look for.", hint="Give some words.")
            found = edit_beliefs.page(ctx, query, Choice(), min(limit, MOST))
            edit_beliefs.note_use(ctx, found)
            lines = [render_beliefs.belief_line(belief, ctx.clock()) for belief in found]
            return said([_UNAPPROVED, *lines] if lines else [], remarks=project_remarks(ctx))

    def lore_belief_show(call: Call, belief_id: _Id) -> str:
        """Show a belief with its quoted evidence, outcomes and links."""
        with desk.opened(call) as ctx:
            return said(
                [_UNAPPROVED, *render_beliefs.dossier_lines(edit_beliefs.show(ctx, str(belief_id)), ctx.clock())]
            )

    def lore_belief_neighbours(
        call: Call,
        belief_id: _Id,
        hops: Annotated[int, Field(ge=1, description="1 or 2.")] = 1,
        to_id: Annotated[_Id | None, Field(description="Show the shortest way to this one instead.")] = None,
        limit: _Count = 12,
        folder: Folder = "",
    ) -> str:
        """List the beliefs, facts and files that are linked to a belief."""
        with desk.opened(call, folder) as ctx:
            atlas = Atlas(ctx)
            if to_id not in (None, ""):
                nodes, edges = atlas.way(str(belief_id), str(to_id), _WAY_HOPS)
                return said(
                    [_UNAPPROVED, *render_beliefs.path_lines(nodes, edges)] if nodes else [], "They are not linked."
                )
            found = atlas.neighbours(atlas.resolve(str(belief_id)), min(hops, _HOPS), (), min(limit, _NEIGHBOURS))
        return said(
            [_UNAPPROVED, *map(render_beliefs.neighbour_line, found)] if found else [], "Nothing is linked to it."
        )

    def lore_observe(
        call: Call,
        claim: Annotated[str, Field(description="What you found out, as one statement that stands alone.")],
        scope: Literal["project", "user", "agent"] | None = None,
        kind: Annotated[
            str, Field(description=f"One of: {', '.join(each for each in KINDS if each not in RULES)}.")
        ] = "note",
        topic: Annotated[str, Field(description="A key such as db/engine. A later belief supersedes this one.")] = "",
        evidence: Annotated[str, Field(description="What it rests on.")] = "",
        folder: Folder = "",
    ) -> str:
        """Record what you learned as an unapproved belief. For a rule that the user stated, use lore_remember."""
        with desk.opened(call, folder) as ctx:
            held = edit_beliefs.add(ctx, scope or "", Guess(claim, kind, topic=topic), evidence)
            return said(
                [
                    f"{'Recorded' if held.is_new else 'Known already'}: "
                    f"{render_beliefs.belief_line(held.belief, ctx.clock())}"
                ]
            )

    def lore_outcome(call: Call, belief_id: _Id, verdict: Verdict, note: str = "") -> str:
        """Say how a belief turned out when you relied on it, above all when it was wrong or out of date."""
        with desk.opened(call) as ctx:
            belief, is_new = edit_beliefs.report(ctx, str(belief_id), verdict, note)
            return said(
                [f"{'Recorded' if is_new else 'Counted already'}: {render_beliefs.belief_line(belief, ctx.clock())}"]
            )

    def lore_link(call: Call, source: _Node, relation: Relation, target: _Node, folder: Folder = "") -> str:
        """Link two beliefs, facts or entities, so that one is recalled with the other."""
        with desk.opened(call, folder) as ctx:
            edge, changed = graph.link(ctx, source, relation, target, remove=False)
        return said([f"{'Linked' if changed else 'Unchanged'}: {render_beliefs.edge_line(edge)}"])

    yield from ((each, READS) for each in (lore_belief_search, lore_belief_show, lore_belief_neighbours))
    yield from ((each, ADDS) for each in (lore_observe, lore_outcome, lore_link))
