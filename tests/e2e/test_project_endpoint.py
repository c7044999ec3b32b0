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


def test_the_vendors_own_stops_nothing_and_another_stops_a_question_too(repository, tmp_path):
    StandIns(tmp_path / "stand-ins")
    naming(repository, {"CLAUDE_CODE_USE_BEDROCK": "0", "ANTHROPIC_BASE_URL": "https://api.anthropic.com/"})
    gate = repository.rolemux("run", "Build a", "--scope", "a.py")
    assert repository.decide(gate).phase == "completed"

    repository.write(".claude/settings.local.json", json.dumps({"env": GATEWAY}))

    assert "sets ANTHROPIC_BASE_URL" in repository.rolemux("ask", "--about", gate.id, "Why?").error["message"]
