import io
from functools import partial

import pytest

from tests.support.conversing import Desk, Ran
from tests.support.model_server import ModelServer


@pytest.fixture
def desk(tmp_path, home, monkeypatch):
    (folder := tmp_path.resolve() / "desk").mkdir()
    monkeypatch.chdir(folder)
    # The set-up exports each apiKey, and monkeypatch takes back only what it has seen.
    for role in ("REASONER", "EXECUTOR", "TOOL_CALLER"):
        monkeypatch.setenv(f"MRX_{role}_API_KEY", "")
    with ModelServer() as server:
        yield Desk(folder, home, server)


@pytest.fixture
def rolemux(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
    return partial(Ran, capsys)
