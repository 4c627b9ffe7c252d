"""A new agent is one folder and one line of the registry."""

import ast
import json
import re
import sys

import pytest

from lore.agents import registry, signs_of_use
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
    words = {"AI_AGENT"}.union(*({agent.name, *agent.markers.variables} for agent in registry.all_agents()))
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


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
@pytest.mark.parametrize("name", signs_of_use.SIGNS)
def test_an_agent_is_ruled_out_only_where_its_description_leads_to_nothing(name, platform, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", platform)
    agent = registry.get(name)
    env = {"HOME": str(tmp_path / "empty")}
    assert agent not in signs_of_use.among_variables(env) + signs_of_use.on_machine(env)
    assert agent not in signs_of_use.in_project(str(tmp_path))

    for variable in (*agent.markers.variables, *agent.folder_variables):
        assert agent in signs_of_use.among_variables([variable])
        assert agent in signs_of_use.on_machine(env | {variable: "set"})

    support = agent.transcripts
    if support and support.path_in_project:
        tmp_path.joinpath(*support.path_in_project).mkdir(parents=True)
        assert agent in signs_of_use.in_project(str(tmp_path))
    elif support:
        assert not support.setting and not support.archive_folder  # the signs know nothing of these
        for number in range(len(places_of(support, env))):
            env = {"HOME": str(tmp_path / str(number))}
            places_of(support, env)[number].mkdir(parents=True)
            assert agent in signs_of_use.on_machine(env)


def places_of(support, env):
    other_places = support.other_places(env) if support.other_places else []
    return [support.folder.absolute(env), *other_places]
