import pytest

from tests.github.hub import Hub, signed_in_github


@pytest.fixture
def github(monkeypatch):
    with signed_in_github(monkeypatch) as server:
        yield server


@pytest.fixture
def hub(project, github, tmp_path):
    """`project` with a bare remote that holds its one commit, which `github` serves as acme/widgets."""
    return Hub(project, github, tmp_path)
