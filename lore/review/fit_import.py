"""Choosing which of an import's proposals fit under the caps: bans and orders first."""

from collections.abc import Sequence
from typing import NamedTuple

from lore.core.caps_and_overflow import CapGroup, cost_against_cap
from lore.core.context import Context
from lore.core.model.ops import Value
from lore.core.scope import Scope
from lore.core.store import facts_query
from lore.instructions.compare_texts import takes_in
from lore.instructions.weigh_statements import urgency

_MAX_CAPS_SHOWN = 10


class ProposedChange(NamedTuple):
    group: CapGroup
    value: Value | None
    was: Value | None


class CapUse:
    """How much of one cap an import asks for."""

    def __init__(self, group: CapGroup, free: int) -> None:
        self.group = group
        self.free = free  # before the import
        self.wanted = 0  # by all of its proposals
        self.taken = 0  # by those that fit
        self.proposals = 0
        self.fitting = 0


class Fit(NamedTuple):
    """A step is the positions of the changes that are approved together or not at all."""

    steps: list[list[int]]  # that fit, in the order in which to approve them
    left_over: list[list[int]]
    caps: list[CapUse]


def choose(ctx: Context, changes: Sequence[ProposedChange]) -> Fit:
    """Return which changes fit. What frees room comes first, and otherwise they keep their order."""
    uses: dict[tuple[str, str, str], CapUse] = {}

    def costs(step: list[int]) -> dict[CapUse, int]:
        by_cap: dict[CapUse, int] = {}
        for group, value, was in (changes[position] for position in step):
            for version, sign in ((value, 1), (was, -1)):
                if version and group.cap is not None:
                    use = _use_of(ctx, group.for_globs(version.glob_set), uses)
                    by_cap[use] = by_cap.get(use, 0) + sign * cost_against_cap(version.statement)
        return by_cap

    def priority(step: list[int]) -> tuple[object, ...]:
        value = changes[step[-1]].value
        return sum(costs(step).values()) > 0, urgency(value.statement if value else ""), step[-1]

    fitting: list[list[int]] = []
    left_over: list[list[int]] = []
    for step in sorted(_steps(changes), key=priority):
        by_cap = costs(step)
        fits = all(cost <= 0 or use.taken + cost <= use.free for use, cost in by_cap.items())
        for use, cost in by_cap.items():
            use.wanted += cost
            use.proposals += len(step)
            if fits:
                use.taken += cost
                use.fitting += len(step)
        (fitting if fits else left_over).append(step)
    fitting.sort(key=lambda step: (min(costs(step).values(), default=0) >= 0, step[-1]))
    return Fit(fitting, left_over, list(uses.values()))


def _use_of(ctx: Context, group: CapGroup, uses: dict[tuple[str, str, str], CapUse]) -> CapUse:
    key = group.cls, group.scopes[0], group.glob_set
    if key not in uses:
        used, _ = facts_query.cap_usage(ctx.store.db(), group, ctx.clock())
        uses[key] = CapUse(group, (group.cap or 0) - used)
    return uses[key]


def _steps(changes: Sequence[ProposedChange]) -> list[list[int]]:
    """Put each removal before the text that takes its fact in, so that the fact stays if that text does not fit."""
    steps = {position: [position] for position, change in enumerate(changes)}
    texts = [
        (position, change.group.scopes, change.value.text) for position, change in enumerate(changes) if change.value
    ]
    for position, (group, value, was) in enumerate(changes):
        if value or not was:
            continue
        heirs = [
            (len(text), heir) for heir, scopes, text in texts if scopes == group.scopes and takes_in(text, was.text)
        ]
        if heirs:
            steps[min(heirs)[1]].insert(0, steps.pop(position)[0])
    return list(steps.values())


def fit_lines(caps: Sequence[CapUse]) -> list[str]:
    """Say how much fits: a line for each cap that is too small, or one line if none is."""
    if not caps:
        return []
    too_small = [use for use in caps if use.fitting < use.proposals]
    if not too_small:
        return [f"All of it fits: {sum(use.wanted for use in caps):+,} characters."]
    lines = []
    for use in too_small[:_MAX_CAPS_SHOWN]:
        room = f"{use.wanted:,} characters, and {max(use.free, 0):,} of {use.group.cap:,} are free"
        lines.append(f"{use.fitting:,} of {use.proposals:,} fit in {_cap_name(use.group)}: they have {room}.")
    if len(too_small) > _MAX_CAPS_SHOWN:
        lines.append(f"{len(too_small) - _MAX_CAPS_SHOWN:,} more caps are too small.")
    return [*lines, "Bans and orders go in first, and the others wait for room."]


def _cap_name(group: CapGroup) -> str:
    name = f"the memory of {Scope(group.scopes[0]).name or 'the user'}"
    if group.name == "filemap":
        name = f"the file map of {Scope(group.scopes[0]).name}"
    if group.glob_set:
        name += f" for {', '.join(group.glob_set.splitlines())}"
    return name
