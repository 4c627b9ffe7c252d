"""lore for an agent of the OpenAI Agents SDK, through dynamic instructions. It needs the extra `openai-agents`."""

import asyncio
from typing import TypeVar

from lore.adapters.agent_memory import AgentMemory
from lore.adapters.extras import needs_extra
from lore.api import Lore

with needs_extra("openai-agents"):
    from agents import Agent, RunContextWrapper, function_tool

__all__ = ["with_lore"]

RunContext = TypeVar("RunContext")


def with_lore(agent: Agent[RunContext], lore: Lore) -> Agent[RunContext]:
    """Return a copy of the agent that has lore's tools, and the facts after its own instructions in each request."""
    memory = AgentMemory(lore)

    async def instructions(context: RunContextWrapper[RunContext], running: Agent[RunContext]) -> str:
        own_text = await running.clone(instructions=agent.instructions).get_system_prompt(context)
        return await asyncio.to_thread(memory.added_to, own_text)

    lore_tools = [function_tool(function) for function in memory.tools()]
    names = {tool.name for tool in lore_tools}
    other_tools = [tool for tool in agent.tools if tool.name not in names]
    return agent.clone(instructions=instructions, tools=[*other_tools, *lore_tools])
