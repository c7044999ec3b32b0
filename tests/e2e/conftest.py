import pytest

pytest.register_assert_rewrite("tests.e2e.driving", "tests.e2e.team")

from tests.e2e.driving import Installed, StandIns  # noqa: E402
from tests.e2e.team import Team  # noqa: E402
from tests.support.machine import missing_sandbox  # noqa: E402
from tests.support.model_server import ModelServer  # noqa: E402


@pytest.fixture
def installed(repository):
    if missing_sandbox():  # RoleMux would refuse to start, and a test would wait for it in vain.
        pytest.skip("It needs a sandbox.")
    checkout = Installed(repository.root)
    yield checkout
    checkout.end_what_a_failed_test_left()


@pytest.fixture
def stand_ins(tmp_path):
    return StandIns(tmp_path / "stand-ins")


@pytest.fixture
def team(installed, home, monkeypatch):
    """Call it with each role's provider."""
    with ModelServer() as server:
        yield lambda **providers: Team(server, home, monkeypatch, providers)
