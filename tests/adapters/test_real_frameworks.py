"""The adapters' examples in docs/frameworks.md, each on its real framework, installed with only its own extra."""

import json
import re
import subprocess
import sys
from typing import NamedTuple

import pytest

from lore.errors import EmptyText
from tests.support.homes import PROGRAMS, REPOSITORY
from tests.support.installs import index_variables
from tests.support.mock_api import MockApi, Raw
from tests.support.transcripts import ClaudeTranscript

CONSTRAINTS = REPOSITORY / "tests/adapters/constraints.txt"
LATER_CREWAI = "crewai==1.15.44"
NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TESTING": "true",  # or its first run offers to upload a trace
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "OTEL_SDK_DISABLED": "true",
}
ONLY_LOOPBACK = """
import os, sys

def end_at_another_host(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        print("It looked for", arguments[0], file=sys.stderr, flush=True)
        os._exit(1)

sys.addaudithook(end_at_another_host)
"""


class Framework(NamedTuple):
    """`before` the example comes code that defines `model`. The code `after` it makes one more request."""

    extra: str
    heading: str
    clients: list[str]
    before: str
    after: str


LANGCHAIN = Framework(
    "langchain",
    "LangChain",
    ["langchain-openai"],
    before="""
from langchain_openai import ChatOpenAI
model = ChatOpenAI(model="gpt-4o", use_responses_api=False)
""",
    after="""
import asyncio
from langchain.messages import SystemMessage
assert "lore-memory" not in str(result)
blocks = SystemMessage([{"type": "text", "text": "You plan releases."}])
agent = create_agent(model, system_prompt=blocks, middleware=[LoreMiddleware(lore)])
asyncio.run(agent.ainvoke({"messages": [*result["messages"], "Go on."]}))
""",
)
PYDANTIC_AI = Framework(
    "pydantic-ai",
    "Pydantic AI",
    ["pydantic-ai-slim[openai]"],
    before='model = "openai-chat:gpt-4o"',
    after='agent.run_sync("Go on.", message_history=result.all_messages())',
)
OPENAI_AGENTS = Framework(
    "openai-agents",
    "OpenAI Agents SDK",
    [],
    before="""
from agents import set_default_openai_api
set_default_openai_api("chat_completions")
model = "gpt-4o"
""",
    after="""
async def instructions(context, agent):
    return f"You plan {context.context}."

wrapped_twice = with_lore(with_lore(agent.clone(instructions=instructions), lore), lore)
Runner.run_sync(wrapped_twice, [*result.to_input_list(), {"role": "user", "content": "Go on."}], context="releases")
""",
)
CREWAI = Framework(
    "crewai",
    "CrewAI",
    [],
    before='model = "openai/gpt-4o"',
    after="""
lore_tools(lore)
crew.copy().kickoff()
other = Agent(role="Bystander", goal="Watch", backstory="You have no memory.", llm=model)
Crew(agents=[other], tasks=[Task(description="Watch.", expected_output="Nothing", agent=other)]).kickoff()
""",
)
EACH_FRAMEWORK = pytest.mark.parametrize(
    "framework", [LANGCHAIN, PYDANTIC_AI, OPENAI_AGENTS, CREWAI], ids=lambda framework: framework.extra
)


def install(folder, framework, *options):
    """Make an environment with lore and the framework, and return its Python."""
    python = folder / "bin/python"
    packages = ["--editable", f"{REPOSITORY}[{framework.extra}]", *framework.clients, *options]
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder.parent)} | index_variables()
    del env["UV_CONSTRAINT"]
    for command in (["venv", "--python", sys.executable, folder], ["pip", "install", "--python", python, *packages]):
        done = subprocess.run([PROGRAMS / "uv", *command], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return python


def example(framework):
    section = (REPOSITORY / "docs/frameworks.md").read_text("utf-8").partition(f"## {framework.heading}\n")[2]
    return re.search(r"(?s)```python\n(.*?)```", section)[1]


def reply(name=None, first=None, **arguments):
    """Return a reply that calls a tool, or with no name ends the turn. `first` happens while the model thinks."""

    def answer(request):
        if first:
            first()
        message = {"role": "assistant", "content": "Thought: Done.\nFinal Answer: OK."}
        if name and request.body.get("tools"):
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"id": f"call_{len(request.body['messages'])}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        elif name:  # CrewAI 1.6 has tools called in the text
            message["content"] = f"Thought: A tool.\nAction: {name}\nAction Input: {json.dumps(arguments)}"
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11}
        body = {"id": "c-1", "object": "chat.completion", "created": 1, "model": "gpt-4o", "usage": usage}
        return Raw(200, body | {"choices": [choice]}, (("Content-Type", "application/json"),))

    return answer


def check_a_conversation(home, cleanup, framework, python):
    old_fact = home.add("Deploy from main")
    ClaudeTranscript(home).user("Why did the checkout fail?").assistant("The stripe webhook timed out.")
    model = MockApi()
    cleanup.callback(model.close)
    cleanup.callback(home.dismiss_worker)
    model.replies = [
        reply("lore_search", query="stripe webhook"),
        reply("lore_remember", text=" "),
        reply(
            "lore_remember",
            text="Refunds need a sign-off",
            why="The user said so.",
            first=lambda: home.json("memory", "replace", "--id", old_fact, "Deploy from a tag"),
        ),
        reply(first=lambda: home.add("Releases are on Tuesdays")),
        reply(),
    ]
    program = home.path / "planner.py"
    program.write_text("\n".join([ONLY_LOOPBACK, framework.before, example(framework), framework.after]))
    env = NO_TELEMETRY | {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "mock"}

    done = home.run(python, program, env=env, timeout=280)

    assert done.returncode == 0, done.stdout + done.stderr
    sent = [json.dumps(request.body["messages"]) for request in model.requests]
    if framework is CREWAI:
        assert "Bystander" in sent[-1] and "lore-memory" not in sent.pop()
    assert [text.count("<lore-memory>") for text in sent] == [1] * 5
    assert [text.count("Deploy from main") for text in sent] == [1, 1, 1, 0, 0]
    assert [text.count("Deploy from a tag") for text in sent] == [0, 0, 0, 1, 1]
    assert [text.count("Releases are on Tuesdays") for text in sent] == [0, 0, 0, 0, 1]
    for request in model.requests[:5]:
        system = json.dumps([message for message in request.body["messages"] if message["role"] == "system"])
        assert system.index("You plan releases.") < system.index("<lore-memory>")
        assert "Refunds" not in system
        offered = [tool["function"]["name"] for tool in request.body.get("tools", ())]
        assert (offered or re.findall(r"Tool Name: (\w+)", system)) == ["lore_search", "lore_remember"]
        assert "It is only staged" in json.dumps(request.body)
    assert "webhook timed out" in sent[1]
    assert EmptyText.hint in sent[2]
    assert "Staged as" in sent[3]
    (proposal,) = home.pending()
    assert (proposal["text"], proposal["why"]) == ("Refunds need a sign-off", "The user said so.")
    assert (proposal["origin"]["actor"], proposal["origin"]["engine"]) == ("agent", "planner")
    assert sorted(home.facts()) == ["Deploy from a tag", "Releases are on Tuesdays"]


@EACH_FRAMEWORK
@pytest.mark.usefixtures("installation")
def test_the_model_gets_fresh_facts_once_and_can_search_and_only_propose(home, cleanup, tmp_path, framework):
    python = install(tmp_path / "venv", framework, "--constraint", CONSTRAINTS)
    check_a_conversation(home, cleanup, framework, python)


@pytest.mark.usefixtures("agent_installs")
def test_a_later_crewai_works_once_the_version_of_mcp_is_overridden(home, cleanup, tmp_path):
    (tmp_path / "overrides.txt").write_text("mcp<2\n")
    python = install(tmp_path / "venv", CREWAI, "--override", tmp_path / "overrides.txt", LATER_CREWAI)
    check_a_conversation(home, cleanup, CREWAI, python)


@EACH_FRAMEWORK
@pytest.mark.usefixtures("agent_installs")
def test_an_adapter_fits_its_frameworks_types(tmp_path, framework):
    python = install(tmp_path / "venv", framework, "--constraint", CONSTRAINTS)
    adapter = REPOSITORY / "lore/adapters" / f"{framework.extra.replace('-', '_')}.py"
    options = ["--strict", "--config-file=", "--follow-imports=silent", "--cache-dir", tmp_path / "cache"]

    command = [PROGRAMS / "mypy", *options, "--python-executable", python, adapter]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
