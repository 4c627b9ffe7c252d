import pytest

from tests.support.homes import PROGRAMS
from tests.support.machines import KEY
from tests.support.servers import Server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Let `--quick` know which kinds of `remote` start a server. That fixture asks for its server only as it runs."""
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("remote") in ("hub", "peer", "ssh"):
            item.fixturenames = [*item.fixturenames, "own_server"]


@pytest.fixture
def hub_remote(hub):
    return {"sync_url": hub.url, "sync_token": hub.token()}


@pytest.fixture
def folder_remote(tmp_path):
    return {"sync_url": str(tmp_path / "shared folder")}


@pytest.fixture
def git_remote(tmp_path, home):
    home.git("init", "-q", "--bare", tmp_path / "memory.git")
    return {"sync_url": f"git+{(tmp_path / 'memory.git').as_uri()}"}


@pytest.fixture
def peer(other_home, start):
    other_home.json("config", "set", "sync_hmac_key", KEY)
    return start(Server([PROGRAMS / "lore", "sync", "serve"], other_home.env, other_home.path / "peer.log"))


@pytest.fixture
def peer_remote(peer):
    return {"sync_url": peer.url}


@pytest.fixture
def ssh_remote(sshd, other_home):
    other_home.json("config", "set", "sync_hmac_key", KEY)
    return {"sync_url": sshd.url, "sync_ssh": sshd.ssh}


@pytest.fixture(params=["hub", "folder", "git", "peer", "ssh"])
def remote(request, laptop, desktop):
    """Each kind in turn, with `laptop` and `desktop` set up for it."""
    settings = request.getfixturevalue(f"{request.param}_remote")
    for each in (laptop, desktop):
        each.configure(**settings)
    return settings
