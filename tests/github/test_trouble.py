"""Closing, and what happens when GitHub, the token or the network fails."""

import time

import pytest
from msgspec.structs import replace

from rolemux.workspace.workspace import Workspace
from tests.support.github_server import TOKEN


def points_to_local_review(result, task):
    return f"rolemux approval show {task}" in result.error["message"]


def test_abandoning_closes_the_pull_request_and_discussing_does_not(hub, project):
    gate = hub.published()
    project.decide(gate, "discuss", "Hm.")
    assert hub.pull.state == "open"

    assert project.rolemux("abandon", gate.id).advisories == {}

    assert (hub.pull.state, hub.branches) == ("closed", ["main"])
    assert "abandoned" in hub.pull.conversation[-1]["body"]


def test_the_decision_stands_when_closing_fails_and_repeating_it_cleans_up(hub, project, github):
    gate = hub.published()
    github.will_fail("pulls/update", 502, times=3)
    approved = project.decide(gate)
    assert (approved.exit_code, approved.phase, hub.pull.state) == (0, "completed", "open")
    assert f"rolemux approval sync {gate.id}" in approved.advisories["PULL_REQUEST_LEFT"]

    hub.remote.git("config", "receive.denyDeletes", "true")
    assert "PULL_REQUEST_LEFT" in project.decide(gate).advisories
    assert (hub.pull.state, len(hub.branches)) == ("closed", 3)

    hub.remote.git("config", "receive.denyDeletes", "false")
    github.comment("Too late.")
    cleaned = hub.sync(gate.id)
    assert (cleaned.exit_code, cleaned.phase, cleaned.advisories) == (0, "completed", {})
    assert (hub.branches, len(hub.pull.conversation)) == (["main"], 2)

    github.asked.clear()
    assert project.decide(gate).exit_code == 0 and github.asked == []


def test_a_decision_in_another_clone_closes_it_too(hub):
    gate = hub.published()

    assert hub.second_clone().decide(gate).phase == "completed"

    assert (hub.pull.state, hub.branches) == ("closed", ["main"])


def test_branches_of_a_publish_that_failed_half_way_go_with_the_decision(hub, project, github):
    gate = project.at_gate()
    github.will_fail("pulls/create", 500)
    failed = hub.publish(gate.id)
    assert (failed.code, failed.error["retryable"], len(hub.branches)) == ("GITHUB_UNAVAILABLE", True, 3)
    assert github.asked.count("pulls/create") == 1

    assert project.decide(gate).advisories == {} and hub.branches == ["main"]


def test_a_stored_record_chooses_neither_host_nor_repository(hub, project, github):
    gate = hub.published()
    hub.add_repository("acme/other")
    record = Workspace(project.root).tasks.load(gate.id).pull_request

    def store(**fields):
        forged = replace(record, **fields)
        Workspace(project.root).record(gate.id, "Pulled", lambda task: replace(task, pull_request=forged))

    store(repository="acme/other")
    assert "acme/other" in hub.sync(gate.id).error["message"]
    store(host=record.host.replace("127.0.0.1", "localhost"))
    github.asked.clear()
    assert "localhost" in project.decide(gate).advisories["PULL_REQUEST_LEFT"]
    assert github.asked == ["repos/get"] and (hub.pull.state, len(hub.branches)) == ("open", 3)


@pytest.mark.parametrize("status", [502, None])
def test_a_post_whose_answer_is_lost_is_not_sent_twice(hub, project, github, status):
    github.will_fail("pulls/create", status, after_acting=True)
    github.will_fail("issues/create-comment", status, after_acting=True)
    github.will_fail("pulls/list-reviews", status, times=2)
    task = hub.published().id
    github.comment("Make it three.")
    hub.will_fix()

    synced = hub.sync(task)

    assert synced.status == "fixed" and "NOT_ACKNOWLEDGED" in synced.advisories
    assert (github.asked.count("pulls/create"), github.asked.count("issues/create-comment")) == (1, 1)


def test_a_sync_that_cannot_read_everything_imports_nothing_and_never_sleeps_for_long(
    hub, project, github, monkeypatch
):
    task = hub.published().id
    github.comment("One.")
    github.comment_inline("Two.")
    state, slept = project.stored_state(), []
    monkeypatch.setattr("rolemux.github.api.sleep", slept.append)
    used_up = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3600}
    mishaps = [
        (
            "RATE_LIMITED",
            "pulls/list-reviews",
            403,
            {"message": "API rate limit exceeded", "headers": used_up},
        ),
        ("RATE_LIMITED", "graphql", 429, {"headers": {"retry-after": 120}}),
        ("RATE_LIMITED", "pulls/list", 403, {"message": "You have exceeded a secondary rate limit."}),
        ("GITHUB_UNAVAILABLE", "graphql", 503, {"times": 3}),
        ("GITHUB_REFUSED", "repos/get-collaborator-permission-level", 403, {"message": f"No, {TOKEN}"}),
    ]
    for code, operation, status, details in mishaps:
        github.will_fail(operation, status, **details)
        failed = hub.sync(task)
        assert (failed.exit_code, failed.code, bool(failed.retry_at)) == (5, code, code == "RATE_LIMITED")
        assert points_to_local_review(failed, task) and TOKEN not in failed.error["message"]
    assert project.stored_state() == state

    github.will_fail("graphql", 429, headers={"retry-after": 2})
    hub.will_fix()
    assert hub.sync(task).imported == 2
    assert sum(slept) == 2


def test_without_github_a_token_or_a_network_the_error_points_to_local_review(
    hub, project, github, monkeypatch
):
    task = project.at_gate().id
    failures = []
    hub.configure(repository=None)
    failures.append(hub.publish(task))
    hub.configure(repository="acme/misspelt")
    failures.append(hub.publish(task))
    hub.configure()
    for token in ("", "expired-token", TOKEN):
        monkeypatch.setenv("GH_TOKEN", token)
        github.will_fail("repos/get", None, times=3 * (token == TOKEN))
        failures.append(hub.publish(task))
    hub.remote.root.rename(hub.folder / "unreachable")
    failures.append(hub.publish(task))

    assert [failure.code for failure in failures] == [
        *["NO_GITHUB"] * 2,
        *["AUTH_REQUIRED"] * 2,
        "GITHUB_UNAVAILABLE",
        "REMOTE_FAILED",
    ]
    assert all(points_to_local_review(failure, task) for failure in failures)
    assert project.rolemux("status", task).status == "approval_required" and not github.pulls


def test_a_repositorys_own_github_settings_need_trust(hub, project, github):
    task = project.at_gate().id
    project.write(".rolemux.toml", f'[github]\napi_url = "{github.url}/elsewhere"\n')

    assert hub.publish(task).code == "UNTRUSTED" and github.asked == []


def test_a_repository_without_drafts_gets_an_ordinary_pull_request(hub, github):
    github.has_drafts = False

    assert "NOT_A_DRAFT" in hub.published().advisories
    assert len(github.pulls) == 1


@pytest.mark.parametrize("named", ["acme/widgets", None])
def test_from_a_fork_the_pull_request_stays_in_the_fork(hub, project, github, named):
    hub.configure(repository=named)
    upstream, hub.remote = hub.remote, hub.add_repository("me/widgets")
    github.parents["me/widgets"] = "acme/widgets"
    url = github.url.replace("api/v3", "me/widgets.git")
    project.git("config", f"url.{hub.remote.root}.insteadOf", url)
    project.git("remote", "set-url", "origin", url)
    project.git("push", "-q", "origin", "HEAD:refs/heads/main")

    gate = hub.published()

    assert gate.pull_request_url.endswith("/me/widgets/pull/1")
    assert ("IN_FORK" in gate.advisories) == bool(named)
    assert hub.shown() == hub.reviewed_change(gate.id) and len(upstream.git("branch").splitlines()) == 1
    assert project.decide(gate).advisories == {} and (hub.pull.state, hub.branches) == ("closed", ["main"])


def test_a_fork_that_its_url_does_not_name_gets_a_way_to_its_pull_request(hub, project, github):
    hub.remote = hub.add_repository("me/widgets")
    project.git("remote", "set-url", "origin", str(hub.remote.root))
    project.git("push", "-q", "origin", "HEAD:refs/heads/main")
    task = project.at_gate().id
    assert "set github.repository to the fork" in hub.publish(task).error["message"]

    hub.configure(repository="me/widgets")

    assert hub.publish(task).exit_code == 0 and hub.shown() == hub.reviewed_change(task)
