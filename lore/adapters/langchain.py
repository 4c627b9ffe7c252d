"""lore as middleware for LangChain's `create_agent`. It needs the extra `langchain`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from lore.adapters.agent_memory import AgentMemory
from lore.adapters.extras import needs_extra
from lore.api import Lore

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.messages import SystemMessage
    from langchain.tools import tool

__all__ = ["LoreMiddleware"]


class LoreMiddleware(AgentMiddleware[Any, Any, Any]):
    """Adds lore's tools, and puts the facts in the system message of each request. The agent's state never has them."""

    def __init__(self, lore: Lore) -> None:
        super().__init__()
        self._memory = AgentMemory(lore)
        self.tools = [tool(function) for function in self._memory.tools()]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._with_facts(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._with_facts, request))

    def _with_facts(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        message = request.system_message or SystemMessage("")
        content: str | list[Any]
        if isinstance(message.content, str):
            content = self._memory.added_to(message.content)
        else:  # blocks, which may carry marks for a provider's cache
            content = [*message.content, {"type": "text", "text": self._memory.prompt()}]
        return request.override(system_message=message.model_copy(update={"content": content}))
