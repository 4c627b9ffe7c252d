"""A new agent is one folder and one line of the registry."""

import ast
import json
import re

import pytest

from lore.agents import detect_caller, registry
from tests.support.homes import REPOSITORY

PACKAGE = REPOSITORY / "lore"
# lore/llm drives two agents' programs as models, and an importer reads one program's own format.
MAY_NAME_AGENTS = ("agents/", "llm/", "transfer/formats/")
EXCEPTIONS = {
    # These lie below lore/agents, and cannot ask the registry.
    "base/files.py": {"CLAUDE_CONFIG_DIR"},  # the default store is in that folder
    "base/model_names.py": {"claude", "codex"},  # as providers of models
    "base/wake_worker.py": {"CODEX_SANDBOX_NETWORK_DISABLED"},  # a worker started there would have no network
    "admin/guarded_environment.py": {"CLAUDE_CONFIG_DIR"},  # it chooses the default store
}
SUPPORTED = registry.with_setup()


def string_literals(path):
    nodes = ast.walk(ast.parse(path.read_text("utf-8")))
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def other_modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith(MAY_NAME_AGENTS):
            yield name, path


def test_no_other_module_spells_out_an_agents_name_or_variable():
    words = {agent.name for agent in registry.all_agents()} | detect_caller.marker_variables()
    words |= {name for name in registry.folder_variables() if not name.startswith("XDG_")}

    spelled_out = {
        name: (string_literals(path) & words) - EXCEPTIONS.get(name, set()) for name, path in other_modules()
    }

    assert {name: literals for name, literals in spelled_out.items() if literals} == {}


def test_no_other_module_imports_from_an_agents_folder():
    folders = [path.parent.name for path in PACKAGE.glob("agents/*/description.py")]
    an_agents_module = re.compile(rf"\blore\.agents(?:\.| import )(?:{'|'.join(folders)})\b")

    importers = [name for name, path in other_modules() if an_agents_module.search(path.read_text("utf-8"))]

    # It offers to import two agents' own notes.
    assert set(importers) <= {"transfer/run_import.py"}


@pytest.mark.parametrize("agent", SUPPORTED, ids=[agent.name for agent in SUPPORTED])
def test_all_that_a_description_promises_can_be_loaded(agent, tmp_path):
    assert registry.get(agent.name) is agent
    assert agent.setup({"HOME": str(tmp_path)}).agent is agent
    if agent.transcripts:
        assert registry.reader_of(agent.name).engine == agent.name
    if agent.hooks and agent.hooks.load_context_reader:
        with pytest.raises(FileNotFoundError):
            agent.hooks.load_context_reader().read(str(tmp_path / "missing.jsonl"))


def test_an_unknown_agent_can_do_nothing_and_its_transcripts_are_in_lores_own_form():
    agent = registry.get("my-own")

    assert (agent.hooks, agent.transcripts, agent.load_setup) == (None, None, None)
    assert agent.resume_commands("s-1", "s-1.jsonl") == []
    assert registry.reader_of("my-own") is registry.readers()[-1]


def test_the_prompt_hook_loads_only_the_description_of_the_agent_that_called_it(home):
    home.add("Use pnpm")
    home.start()
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s-1", "cwd": str(home.cwd), "prompt": "hi"}

    done = home.run("lore-hook", "--engine", "claude", input=json.dumps(event), env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert set(re.findall(r"lore\.agents\.(\S+)", done.stderr)) == {
        "registry",
        "description",
        "claude",
        "claude.description",
    }
