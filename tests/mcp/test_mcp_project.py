"""The MCP server takes its project from the client's roots or from --folder, and never guesses one."""

import pytest
from mcp.types import METHOD_NOT_FOUND, ErrorData, ListRootsResult, Root

from lore.mcp.roots import Roots, folders
from tests.support import surfaces
from tests.support.transcripts import ClaudeTranscript

SHOP, BLOG = "example.com/acme/shop", "example.com/acme/blog"
pytestmark = pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")


@pytest.fixture
def blog(home):
    return home.repository("my blog é", f"https://{BLOG}.git")


def started(home, engine, cwd, *args, roots=None, **options):
    async def list_roots(context):
        if isinstance(roots, ErrorData):
            return roots
        return ListRootsResult(roots=[Root(uri=folder.as_uri()) for folder in roots])

    callback = None if roots is None else list_roots
    return surfaces.tools(home, args=["--engine", engine, *args], cwd=cwd, list_roots_callback=callback, **options)


def filed(home):
    return {proposal["text"]: proposal["project"] for proposal in home.pending("--all")}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_each_call_goes_to_the_folder_that_the_client_has_open(home, blog, mode, own_server):
    home.add("Use pnpm")
    roots = [home.cwd]
    with started(home, "cursor", "/", roots=roots, mode=mode) as tools:
        assert "Use pnpm" in tools.call("memory_list")
        tools.call("remember", text="One")
        tools.answer = "skip"
        assert "still waits" in tools.call("review")
        roots[:] = [blog]
        assert "Use pnpm" not in tools.call("memory_list")
        tools.call("remember", text="Two")
    assert filed(home) == {"One": SHOP, "Two": BLOG}


def test_with_no_project_the_rest_of_memory_works_and_nothing_is_filed_under_a_guess(home, own_server):
    home.add("Be brief", "--scope", "user")
    home.add("Use pnpm")
    ClaudeTranscript(home).user("Where is the okapi?")
    with started(home, "claude-desktop", "/") as tools:
        listed = tools.call("memory_list")
        assert "Be brief" in listed and "pnpm" not in listed and "--folder" in listed
        assert "--folder" in tools.call("context", task="pnpm")
        assert "is staged" in tools.call("remember", text="Mine", scope="user")
        assert "okapi" in tools.call("session_search", query="okapi", all_projects=True)
        for name, arguments in (
            ("remember", {"text": "Ours"}),
            ("remember", {"text": "The cart", "path": "cart.py"}),
            ("remember", {"text": "Ours", "folder": str(home.cwd)}),
            ("observe", {"claim": "The cart rounds up"}),
            ("link", {"source": "file:a.py", "relation": "relates_to", "target": "file:b.py"}),
            ("session_search", {"query": "okapi"}),
            ("filemap", {}),
        ):
            assert "No project is open" in tools.call(name, fails=True, **arguments)
    assert filed(home) == {"Mine": None} and home.beliefs("--all") == []


@pytest.mark.parametrize(
    ("engine", "folder", "roots", "project"),
    [
        ("cursor", "shop", None, None),
        ("cursor", ".", ErrorData(code=METHOD_NOT_FOUND, message="Method not found"), None),
        ("vscode", ".", [], None),
        ("vscode", ".", ["."], None),
        ("vscode", ".", ["gone"], None),
        ("vscode", ".", ["shop/cart", "shop"], SHOP),
        ("claude", ".", None, None),
        ("claude", "shop", ["my blog é", "shop"], SHOP),
        ("codex", "shop", None, SHOP),
        ("planner", "shop", None, SHOP),
        ("planner", "Downloads", None, None),
    ],
)
def test_the_folder_that_it_starts_in_counts_only_where_the_client_means_it(
    home, blog, engine, folder, roots, project, own_server
):
    home.repository(".", "https://example.com/me/dotfiles.git")
    (home.path / "Downloads").mkdir()
    (home.cwd / "cart").mkdir()
    if isinstance(roots, list):
        roots = [home.path / name for name in roots]
    with started(home, engine, home.path / folder, roots=roots, mode="legacy") as tools:
        tools.call("remember", text="Ours", fails=project is None)
    assert filed(home) == ({"Ours": project} if project else {})


def test_among_several_open_projects_a_call_has_to_name_one(home, blog, own_server):
    home.add("Use hugo", cwd=blog)
    with started(home, "vscode", home.cwd, roots=[home.cwd, blog]) as tools:
        refusal = tools.call("remember", text="Ours", fails=True)
        assert "match_ambiguous" in refusal and str(blog) in refusal and str(blog) in tools.call("memory_list")
        assert "one open folder" in tools.call("remember", text="Ours", folder=str(home.path), fails=True)
        assert "Use hugo" in tools.call("memory_list", folder=blog.name)
        tools.call("remember", text="One", folder=str(home.cwd / "cart"))
        tools.call("remember", text="Two", folder=str(blog))
    assert filed(home) == {"One": SHOP, "Two": BLOG}


def test_a_root_may_be_a_plain_path_and_one_that_is_elsewhere_spoils_nothing(home, blog):
    uris = ["vscode-remote://box/srv", f"file://box{home.path}", ".", str(home.cwd), blog.as_uri(), f"{blog.as_uri()}/"]
    assert folders(Roots.model_validate({"roots": [{"uri": uri} for uri in uris]})) == [home.cwd, blog]


def test_folder_decides_over_roots_and_has_to_exist(home, blog, serve):
    with started(home, "windsurf", "/", "--folder", "~/shop", roots=[blog]) as tools:
        tools.call("remember", text="One")
    served = serve("mcp", "--http", "--folder", blog)
    with surfaces.tools(home, served.url, served.token("bot", "propose", "all")) as tools:
        tools.call("remember", text="Two")
    assert filed(home) == {"One": SHOP, "Two": BLOG}
    assert home.error("mcp", "--folder", "${workspaceFolder}")["code"] == "bad_file"
