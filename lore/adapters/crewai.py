"""lore for a CrewAI agent, through tools and a hook before each call of the model. It needs the extra `crewai`.

CrewAI's memory storage is not used: it is searched by embedding, and expects to read back at once what it saves.
"""

import inspect
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field, create_model

from lore.adapters.agent_memory import AgentMemory
from lore.adapters.extras import needs_extra
from lore.api import Lore

with needs_extra("crewai"):
    from crewai.hooks import LLMCallHookContext, get_before_llm_call_hooks, register_before_llm_call_hook
    from crewai.tools import BaseTool

__all__ = ["lore_tools"]


class _LoreTool(BaseTool):
    function: Callable[..., str] = Field(exclude=True)
    add_facts: Callable[[str], str] = Field(exclude=True)

    def _run(self, *positional: Any, **named: Any) -> str:
        return self.function(*positional, **named)


def lore_tools(lore: Lore) -> list[BaseTool]:
    """Return lore's tools. An agent that has them also gets the facts in each request."""
    memory = AgentMemory(lore)
    if _add_facts not in get_before_llm_call_hooks():
        register_before_llm_call_hook(_add_facts)
    return [
        _LoreTool(
            name=function.__name__,
            description=" ".join(str(function.__doc__).split()),
            args_schema=_arguments_model(function),
            cache_function=_never,
            function=function,
            add_facts=memory.added_to,
        )
        for function in memory.tools()
    ]


def _arguments_model(function: Callable[..., str]) -> type[BaseModel]:
    """Describe a tool's arguments. The model that CrewAI 1.6 would make loses their defaults."""
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        is_required = parameter.default is parameter.empty
        fields[name] = (parameter.annotation, ... if is_required else parameter.default)
    return create_model(function.__name__, **fields)


def _never(*_: object) -> bool:
    """Keep answers out of the crew's cache, which agents with another `Lore` share."""
    return False


def _add_facts(context: LLMCallHookContext) -> None:
    """Put the facts in the first message. Hooks are global and crews copy their agents, so the tools say for whom."""
    tools = getattr(context.agent, "tools", None) or ()
    lore_tool = next((each for each in tools if isinstance(each, _LoreTool)), None)
    if lore_tool is None or not context.messages:
        return
    first = context.messages[0]
    if isinstance(first["content"], str):
        first["content"] = lore_tool.add_facts(first["content"])
    else:
        context.messages.insert(0, {"role": "system", "content": lore_tool.add_facts("")})
