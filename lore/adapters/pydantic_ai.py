"""lore as a capability of a Pydantic AI agent. It needs the extra `pydantic-ai`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lore.adapters.agent_memory import AgentMemory
from lore.adapters.extras import needs_extra
from lore.api import Lore

with needs_extra("pydantic-ai"):
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.toolsets import FunctionToolset

__all__ = ["LoreCapability"]


@dataclass
class LoreCapability(AbstractCapability[Any]):
    """Adds lore's tools, and the facts as instructions, which Pydantic AI asks for anew before each request."""

    lore: Lore

    def __post_init__(self) -> None:
        self._memory = AgentMemory(self.lore)

    @classmethod
    def get_serialization_name(cls) -> None:
        """Keep it out of agent specs, which cannot hold a `Lore`."""

    def get_instructions(self) -> Callable[[], str]:
        return self._memory.prompt

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset(self._memory.tools())
