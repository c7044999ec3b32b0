import pytest

from tests.github.hub import Hub
from tests.support.github_server import TOKEN, GitHub


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    monkeypatch.setattr("rolemux.github.api.PAUSES", (0, 0))
    server = GitHub()
    yield server
    server.stop()
    assert not server.faults, server.faults[0]


@pytest.fixture
def hub(project, github, tmp_path):
    """`project` with a bare remote that holds its one commit, which `github` serves as acme/widgets."""
    return Hub(project, github, tmp_path)
