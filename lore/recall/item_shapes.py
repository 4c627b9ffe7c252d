"""The JSON shape of what recall found. The manual's reference is made from this class."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType, to_builtins

from lore.beliefs.belief_shapes import belief_json, node_name
from lore.beliefs.recall_ranking import ScoredCandidate
from lore.history.search.hit_shapes import location_json
from lore.recall.gather_context import RecalledItem


class ItemJson(Struct, kw_only=True):
    """Something that bears on a task. Its `type` is `fact`, `skill`, `belief`, `document` or `conversation`.

    Only a skill has a `name`, and only a fact has `paths`. A belief also has the keys of a [belief](#belief), and a
    passage those of a [location](#location). `explain` comes with `--explain`.
    """

    name: str | UnsetType = UNSET
    id: str
    type: str
    text: str
    paths: list[str] | UnsetType = UNSET
    score: float
    explain: dict[str, object] | UnsetType = UNSET


def item_json(item: RecalledItem, now: int, *, explain: bool = False) -> dict[str, Any]:
    """Return the keys of the belief or the passage that an item is, followed by those of `ItemJson`."""
    scored = item.scored
    candidate = scored.candidate
    shape = ItemJson(id=item.name, type=candidate.source, text=candidate.text, score=round(scored.score, 3))
    if item.skill:
        shape.name = item.skill.value.skill
    if candidate.source == "fact":
        shape.paths = list(item.paths)
    if explain:
        shape.explain = _score_parts(scored)
    keys: dict[str, Any] = {}
    if candidate.belief:
        keys.update(to_builtins(belief_json(candidate.belief, now)))
    elif item.location:
        keys.update(location_json(item.location))
    keys.update(to_builtins(shape))
    return keys


def _score_parts(scored: ScoredCandidate) -> dict[str, object]:
    via = None
    if scored.via:
        node, relation = scored.via
        via = {"from": node_name(node), "by": relation}
    return {
        "factors": {name: round(value, 3) for name, value in scored.factors.items()},
        "terms": {name: round(value, 3) for name, value in scored.terms.items()},
        "via": via,
    }
