"""What commands print about facts: a listing, and the answer to a write."""

from lore.cli.run_command import CommandOutput
from lore.core.model.facts import StoredFact
from lore.core.scope import AGENT, MACHINE, Scope
from lore.core.write.changes import WriteResult
from lore.memory import edit_facts, fact_shapes, render_facts


def write_output(*results: WriteResult) -> CommandOutput:
    """Return what to print after some writes."""
    lines = [line for result in results for line in render_facts.result_lines(result)]
    return CommandOutput(fact_shapes.write_json(results), lines or ["Nothing to change."])


def listing_output(
    listings: list[edit_facts.FactListing], key: str, match: str, *, everything: bool, host: str = ""
) -> CommandOutput:
    """List the facts with the words of `match`, under `key` in the JSON. `everything` adds those not in force."""
    in_force = []
    inactive = []
    usage = {}
    lines = []
    for listing in listings:
        why_foreign = _why_not_read_here(listing.space.scopes[0], host, is_alone=len(listings) == 1)
        inactive_groups: dict[str, list[StoredFact]]
        if why_foreign:
            inactive_groups = {why_foreign: listing.facts + listing.overflow + listing.expired}
        else:
            inactive_groups = {"over the cap": listing.overflow, "expired": listing.expired}
            facts = edit_facts.containing(listing.facts, match)
            in_force += [fact_shapes.fact_json(fact) for fact in facts]
            usage[fact_shapes.usage_key(listing)] = fact_shapes.usage_json(listing)
            lines.append(render_facts.fill_meter(listing))
            lines += [render_facts.fact_line(fact) for fact in facts]
        for state, group in inactive_groups.items():
            if group and everything:
                facts = edit_facts.containing(group, match)
                inactive += [fact_shapes.fact_json(fact, state=state) for fact in facts]
                lines.append(f"  Not in force, {state}:")
                lines += [render_facts.fact_line(fact) for fact in facts]
            elif group:
                lines.append(f"  Not in force, {state}: {len(group):,}. --all lists them.")
    shape = {key: in_force, "usage": usage}
    if everything:
        shape["inactive"] = inactive
    return CommandOutput(shape, lines)


def _why_not_read_here(scope: str, host: str, *, is_alone: bool) -> str:
    """Say why a scope is not read here, if it is not. An agent's scope counts as read when it is listed alone."""
    owner = Scope(scope)
    if owner.kind == MACHINE and owner.name != host:
        return f"of another host ({owner.name})"
    if owner.kind == AGENT and not is_alone:
        return f"only for {scope}"
    return ""
