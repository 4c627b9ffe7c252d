from tests.skills.conftest import home, other_home  # noqa: F401
