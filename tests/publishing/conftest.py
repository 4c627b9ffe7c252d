import pytest

from tests.support.homes import Home


@pytest.fixture
def teammate(tmp_path, home):
    """Returns a function that gives a second person a clone of `home`'s repository, and a store of their own."""

    def clone(*options):
        made = Home(tmp_path / "teammate", remote=None)
        made.git("clone", "-q", *options, f"file://{home.cwd}", "shop")
        made.cwd = made.path / "shop"
        return made

    return clone
