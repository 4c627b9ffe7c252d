import anyio
from mcp import Client, StdioServerParameters

from lore.agents.wiring import TOOLS
from tests.support.homes import PROGRAMS


def test_the_tools_list_and_search_facts_and_only_ever_stage(home):
    home.add("Use pnpm", "--tag", "js")
    home.add("Be brief", "--scope", "user")
    server = StdioServerParameters(
        command=str(PROGRAMS / "lore"), args=["mcp"], env=home.env | {"LORE_WRITE_GATE": "off"}, cwd=home.cwd
    )
    calls = [
        ("lore_remember", {"text": "Use tabs", "scope": "user"}),
        ("lore_remember", {"text": "use PNPM."}),
        ("lore_remember", {"text": "x" * 2001}),
        ("lore_memory_list", {}),
        ("lore_memory_list", {"match": "JS"}),
    ]

    async def converse():
        async with Client(server) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    tools, results = anyio.run(converse)

    staged, known, refused, listed, searched = (result.content[0].text for result in results)
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict(
        zip(TOOLS, (True, False), strict=True)
    )
    assert "is staged" in staged and "already has this" in known
    assert results[2].is_error and "too_large" in refused
    assert "Use pnpm" in listed and "Be brief" in listed and "Use tabs" not in listed
    assert "Use pnpm" in searched and "Be brief" not in searched
    assert [(each["scope"], each["origin"]["via"]) for each in home.pending()] == [("user", "mcp")]
