"""What recall found, as text."""

from lore.beliefs.belief_shapes import node_name
from lore.recall.gather_context import RecalledItem


def section_lines(title: str, items: list[RecalledItem]) -> list[str]:
    """List the items under a title, or return nothing if there are none."""
    if not items:
        return []
    return [title, *(f"- {item.line}" for item in items)]


def score_line(item: RecalledItem) -> str:
    """Say what an item's score is made of."""
    scored = item.scored
    factors = " × ".join(f"{name} {value:.2f}" for name, value in scored.factors.items())
    if scored.via:
        node, relation = scored.via
        source = f"lent by {node_name(node)} through {relation}"
    else:
        source = "from " + " + ".join(f"'{name}' {value:.2f}" for name, value in scored.terms.items())
    return f"[{item.name}] {scored.score:.2f} = {factors}; relevance {source}"
