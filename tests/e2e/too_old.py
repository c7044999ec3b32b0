"""Real releases below the least. It is not collected with the tests: scripts/test-vendors too-old"""

import pytest

from rolemux.providers.versions import RELEASES
from tests.config.test_files import write_global
from tests.support.model_server import ModelServer
from tests.support.vendors import use_vendors


@pytest.mark.parametrize("name", ["claude", "copilot"])
def test_doctor_and_a_turn_both_name_the_update(repository, home, monkeypatch, name):
    profile = f'{{provider = "{name}", model = "opus"}}'
    write_global(f"profiles.implementer = {profile}\nprofiles.reviewer = {profile}\n")
    with ModelServer() as server:
        use_vendors(monkeypatch, server, home, name)

        found = repository.rolemux("doctor")
        stopped = repository.rolemux("run", "Make a 2", "--scope", "a.py")

    [check] = [each for each in found.checks if each["name"] == name]
    assert not found.ready and check["detail"].endswith("too old") and RELEASES[name].least in check["remedy"]
    assert check["remedy"] in stopped.error["message"]
