"""`doctor --live`, on the real agent CLIs."""

import pytest

from tests.config.test_files import write_global
from tests.sandbox.world import working_sandbox
from tests.support.model_server import Fail, ModelServer, Reply, Say, Shell
from tests.support.vendors import use_vendors

BUILDER, REVIEWER = "claude-opus-5-6", "gpt-6.2-sol"
PROFILES = f"""
profiles.implementer = {{provider = "claude", model = "opus"}}
profiles.code_reviewer = {{provider = "codex", model = "{REVIEWER}"}}
"""
DONE, APPROVED = Reply({"status": "done"}), Reply({"verdict": "approved"})


@pytest.fixture
def server(home, monkeypatch):
    working_sandbox()
    with ModelServer() as running:
        use_vendors(monkeypatch, running, home, "claude", "codex")
        monkeypatch.setattr("rolemux.hosts.doctor.installed_clis", list)  # The others are slow to ask.
        write_global(PROFILES)
        yield running


def live_checks(repository):
    found = repository.rolemux("doctor", "--live")
    return found.ready, {check["name"]: check for check in found.checks if check["name"].startswith("live")}


def test_each_role_runs_a_command_and_replies_away_from_the_checkout(repository, server):
    server.script(BUILDER, Shell("cat word.txt"), DONE)
    server.script(REVIEWER, Shell("cat word.txt"), APPROVED)
    before = repository.users_state()

    ready, checks = live_checks(repository)

    assert ready and [check["status"] for check in checks.values()] == ["ok", "ok"]
    assert checks["live implementer"]["detail"].startswith(f"claude/{BUILDER} answered")
    assert checks["live code-reviewer"]["detail"].endswith("for 240 tokens")
    assert (repository.users_state(), repository.stored_state()) == (before, "")


def test_a_refused_model_fails_and_a_tool_that_does_not_work_warns(repository, server):
    server.script(BUILDER, Shell("cat missing.txt"), DONE)
    server.script(REVIEWER, Fail(400, {"message": "This model is not supported with a ChatGPT account."}))

    ready, checks = live_checks(repository)

    assert not ready and checks["live code-reviewer"]["detail"].endswith("MODEL_MISMATCH")
    assert checks["live implementer"]["status"] == "warning"
    assert "No such file" in checks["live implementer"]["remedy"]


def test_a_fallback_is_tried_once_and_its_failure_only_warns(repository, server):
    write_global(PROFILES.replace('"}', '", fallback = ["codex/gpt-5.5"]}'))
    server.script(BUILDER, DONE)
    server.script(REVIEWER, APPROVED)
    server.script("gpt-5.5", Fail(400, {"message": "This model is not supported with a ChatGPT account."}))

    ready, checks = live_checks(repository)

    fallback = checks["live fallback codex/gpt-5.5"]
    assert ready and fallback["status"] == "warning" and len(server.asked("gpt-5.5")) == 1
    assert "rolemux configure" in fallback["remedy"] and "amend" not in fallback["remedy"]


def test_a_rate_limit_is_not_met_with_advice_for_a_task(repository, server):
    server.script(BUILDER, DONE)
    server.script(
        REVIEWER, Fail(429, {"type": "usage_limit_reached", "message": "The usage limit is reached."})
    )

    reviewer = live_checks(repository)[1]["live code-reviewer"]

    assert reviewer["detail"].endswith("RATE_LIMITED")
    assert "rolemux configure" in reviewer["remedy"] and "amend" not in reviewer["remedy"]


def test_it_says_that_it_costs_tokens_and_a_worker_may_not_spend_them(repository, server, monkeypatch):
    write_global(f'profiles.code_reviewer = {{provider = "codex", model = "{REVIEWER}"}}')
    server.script(REVIEWER, Say("Looks fine."))

    _, printed, warning = repository.printed("doctor", "--live")
    monkeypatch.setenv("ROLEMUX_WORKER", "1")

    assert "costs tokens" in warning and "not in the role's form" in printed
    assert repository.rolemux("doctor", "--live").exit_code == 2 and len(server.requests) == 1
