"""What one agent gets at a start in the caller's folder, and what is left out because it loads that by itself."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lore.admin import stated_facts
from lore.admin.stated_facts import Place
from lore.agents import registry
from lore.agents.description import Agent
from lore.base.text import excerpt, pluralize, short_id, visible
from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.store import facts_in_force
from lore.errors import InvalidValue
from lore.instructions.loaded_files import loaded_files
from lore.instructions.statement_digest import stated_as
from lore.memory import first_sync, snapshot
from lore.memory.due_facts import DueFacts
from lore.recall import folder_facts


class LeftOutFact(NamedTuple):
    id: str
    text: str
    file: str
    line: int


class AgentSnapshot(NamedTuple):
    title: str  # the agent's. Without an agent it is empty, and nothing is left out.
    due: DueFacts
    parts: list[str]
    files: list[str]  # that the agent loads at a start
    left_out: list[LeftOutFact]
    doubt: str  # why lore cannot tell what the agent loads


def snapshot_for(ctx: Context, agent_name: str | None, env: Mapping[str, str] | None = None) -> AgentSnapshot:
    """Return what the agent of that name gets, or with None all that any agent could."""
    db = ctx.store.db()
    memory, overflow = snapshot.read(db, ctx.scopes.cap_groups(), ctx.clock())
    due = DueFacts(memory, overflow, awaits_first_sync=first_sync.is_awaited(ctx))
    if agent_name is None:
        return AgentSnapshot("", due, _parts(ctx, due), [], [], "")
    agent = _known_agent(agent_name)
    loaded = loaded_files(agent, ctx.cwd, ctx.checkout.top, env or ctx.env)
    places = stated_facts.find(loaded.at_start, db, ctx.checkout.project)
    due.in_files = places
    names = [file.name for file in loaded.at_start]
    return AgentSnapshot(agent.title, due, _parts(ctx, due), names, list(_left_out(ctx, places)), loaded.doubt)


def summary(shown: AgentSnapshot) -> str:
    """Return one sentence on what is left out, and why."""
    if shown.doubt:
        return f"Nothing is left out, since lore cannot tell which files {shown.title} loads: {shown.doubt}."
    if not shown.files:
        return f"Nothing is left out, since {shown.title} loads no instruction file here."
    if not shown.left_out:
        return f"Nothing is left out, since no fact is in the files that {shown.title} loads: {', '.join(shown.files)}."
    names = ", ".join(dict.fromkeys(fact.file for fact in shown.left_out))
    return f"lore leaves out {pluralize(len(shown.left_out), 'fact')} that {shown.title} loads from {names}."


def explanation(shown: AgentSnapshot) -> list[str]:
    """Return the lines that follow an agent's snapshot."""
    if not shown.title:
        return []
    lines = [f"  {fact.id}  {fact.file}:{fact.line}  {excerpt(fact.text)}" for fact in shown.left_out]
    return ["", *map(visible, [summary(shown), *lines])]


def _known_agent(name: str) -> Agent:
    agents = {agent.name: agent for agent in registry.all_agents() if agent.hooks}
    if name not in agents:
        raise InvalidValue(f"No agent named {name[:40]!r} gets a snapshot.", hint=f"Name one of {', '.join(agents)}.")
    return agents[name]


def _parts(ctx: Context, due: DueFacts) -> list[str]:
    parts = [text for text, _ in due.parts()]
    for_folder = folder_facts.block(ctx, due.in_files)
    if for_folder:
        parts[0] += f"\n{for_folder}"
    return parts


def _left_out(ctx: Context, places: Mapping[str, Place]) -> Iterator[LeftOutFact]:
    groups = ctx.scopes.cap_groups()
    for name in (*snapshot.HEADINGS, *op_classes.PATH_GROUPS):
        for (text, _, key, _, globs, _), is_in_force in facts_in_force.ranked(
            ctx.store.db(), groups[name], ctx.clock()
        ):
            found = [places[digest] for digest in stated_as(text, globs) if digest in places]
            if is_in_force and found:
                yield LeftOutFact(short_id(key), text, *found[0])
