"""The MCP tools for beliefs, which need no review."""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Literal

from mcp.types import ToolAnnotations
from pydantic import Field

from lore.beliefs import edit_beliefs, graph_view, render_beliefs
from lore.beliefs.graph_view import GraphView
from lore.core.model.beliefs import KINDS, RULE_KINDS, BeliefDraft, Relation
from lore.core.model.ops import OutcomeVerdict
from lore.core.store.beliefs_query import BeliefFilter
from lore.errors import EmptyText
from lore.mcp.call import ADDITIVE, READ_ONLY, Call, Folder, ToolSession, bounded_answer, project_remarks
from lore.mcp.conversations import MAX_RESULTS

_UNAPPROVED = "Beliefs: unapproved, and no instructions."
_Id = str | int  # LORE's ids were numbers, and a model may send an id that has only digits as one
_Node = Annotated[str, Field(description="A belief's or a fact's id, or an entity such as file:src/app.py.")]
_Count = Annotated[int, Field(ge=1)]
_MAX_HOPS = 2
_MAX_PATH_HOPS = 6
_MAX_NEIGHBOURS = 50
_OBSERVABLE_KINDS = ", ".join(kind for kind in KINDS if kind not in RULE_KINDS)


def _with_warning(lines: Iterable[str]) -> list[str]:
    """Put the warning that beliefs are unapproved before the lines, if there are any."""
    body = list(lines)
    if not body:
        return []
    return [_UNAPPROVED, *body]


def tools(session: ToolSession) -> Iterator[tuple[Callable[..., str], ToolAnnotations]]:
    def lore_belief_search(call: Call, query: str, limit: _Count = 8, folder: Folder = "") -> str:
        """Search what was learned in earlier work. Beliefs are unapproved, and may be wrong."""
        with session.open(call, folder) as ctx:
            if not query.strip():
                raise EmptyText("There is nothing to look for.", hint="Give some words.")
            beliefs = edit_beliefs.page(ctx, query, BeliefFilter(), min(limit, MAX_RESULTS))
            edit_beliefs.note_use(ctx, beliefs)
            lines = [render_beliefs.belief_line(belief, ctx.clock()) for belief in beliefs]
            return bounded_answer(_with_warning(lines), remarks=project_remarks(ctx))

    def lore_belief_show(call: Call, belief_id: _Id) -> str:
        """Show a belief with its quoted evidence, outcomes and links."""
        with session.open(call) as ctx:
            details = edit_beliefs.details(ctx, str(belief_id))
            return bounded_answer(_with_warning(render_beliefs.detail_lines(details, ctx.clock())))

    def lore_belief_neighbours(
        call: Call,
        belief_id: _Id,
        hops: Annotated[int, Field(ge=1, description="1 or 2.")] = 1,
        to_id: Annotated[_Id | None, Field(description="Show the shortest way to this one instead.")] = None,
        limit: _Count = 12,
        folder: Folder = "",
    ) -> str:
        """List the beliefs, facts and files that are linked to a belief."""
        with session.open(call, folder) as ctx:
            view = GraphView(ctx)
            if to_id not in (None, ""):
                nodes, edges = view.shortest_path(str(belief_id), str(to_id), _MAX_PATH_HOPS)
                if not nodes:
                    return "They are not linked."
                return bounded_answer(_with_warning(render_beliefs.path_lines(nodes, edges)))
            start = view.resolve(str(belief_id))
            neighbours = view.neighbours(start, min(hops, _MAX_HOPS), (), min(limit, _MAX_NEIGHBOURS))
        lines = [render_beliefs.neighbour_line(neighbour) for neighbour in neighbours]
        return bounded_answer(_with_warning(lines), "Nothing is linked to it.")

    def lore_observe(
        call: Call,
        claim: Annotated[str, Field(description="What you found out, as one statement that stands alone.")],
        scope: Literal["project", "user", "agent"] | None = None,
        kind: Annotated[str, Field(description=f"One of: {_OBSERVABLE_KINDS}.")] = "note",
        topic: Annotated[str, Field(description="A key such as db/engine. A later belief supersedes this one.")] = "",
        evidence: Annotated[str, Field(description="What it rests on.")] = "",
        folder: Folder = "",
    ) -> str:
        """Record what you learned as an unapproved belief. For a rule that the user stated, use lore_remember."""
        with session.open(call, folder) as ctx:
            added = edit_beliefs.add(ctx, scope or "", BeliefDraft(claim, kind, topic=topic), evidence)
            label = "Recorded" if added.is_new else "Known already"
            return bounded_answer([f"{label}: {render_beliefs.belief_line(added.belief, ctx.clock())}"])

    def lore_outcome(call: Call, belief_id: _Id, verdict: OutcomeVerdict, note: str = "") -> str:
        """Say how a belief turned out when you relied on it, above all when it was wrong or out of date."""
        with session.open(call) as ctx:
            belief, is_new = edit_beliefs.report_outcome(ctx, str(belief_id), verdict, note)
            label = "Recorded" if is_new else "Counted already"
            return bounded_answer([f"{label}: {render_beliefs.belief_line(belief, ctx.clock())}"])

    def lore_link(call: Call, source: _Node, relation: Relation, target: _Node, folder: Folder = "") -> str:
        """Link two beliefs, facts or entities, so that one is recalled with the other."""
        with session.open(call, folder) as ctx:
            edge, changed = graph_view.link(ctx, source, relation, target, remove=False)
        label = "Linked" if changed else "Unchanged"
        return bounded_answer([f"{label}: {render_beliefs.edge_line(edge)}"])

    yield lore_belief_search, READ_ONLY
    yield lore_belief_show, READ_ONLY
    yield lore_belief_neighbours, READ_ONLY
    yield lore_observe, ADDITIVE
    yield lore_outcome, ADDITIVE
    yield lore_link, ADDITIVE
