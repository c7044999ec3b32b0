"""Code never goes past the endpoint that a repository's settings name."""

import json

import pytest

from tests.e2e.driving import StandIns

GATEWAY = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9/gateway"}


def naming(repository, variables):
    repository.commit({".gitignore": ".claude/settings.local.json\n"})
    repository.write(".claude/settings.local.json", json.dumps({"env": variables}))


@pytest.mark.parametrize("variables", [GATEWAY, {"CLAUDE_CODE_USE_BEDROCK": "1"}])
def test_no_turn_starts_until_the_person_has_adopted_it(repository, tmp_path, monkeypatch, variables):
    stand_ins = StandIns(tmp_path / "stand-ins")
    naming(repository, variables)
    [(name, value)] = variables.items()

    stop = repository.rolemux("run", "Build a", "--scope", "a.py")

    assert f".claude/settings.local.json sets {name}" in stop.error["message"]
    assert not (stand_ins.folder / "log").read_text()
    monkeypatch.setenv(name, value)
    assert repository.rolemux("resume", stop.id).status == "approval_required"


def test_one_that_is_turned_off_stops_nothing(repository, tmp_path):
    StandIns(tmp_path / "stand-ins")
    naming(repository, {"CLAUDE_CODE_USE_BEDROCK": "0"})

    assert repository.rolemux("run", "Build a", "--scope", "a.py").status == "approval_required"
