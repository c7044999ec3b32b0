"""A colleague's pull request gets one review."""

import shlex
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.hosts.test_mcp import in_process
from tests.support.project import Project
from tests.support.scripted import approve, fail, finding, reply


def rejects(*findings):
    return reply(
        {"verdict": "changes_requested", "summary": "No, @boss.", "resolved": [], "findings": findings}
    )


@pytest.fixture
def colleague(hub, project, github):
    """Their clone, from which they have opened pull request 1."""
    project.git("clone", "-q", str(hub.remote.root), str(hub.folder / "theirs"))
    clone = Project(hub.folder / "theirs")
    clone.git("switch", "-qc", "theirs")
    clone.commit({"a.py": "a = 1\nb = 1 / 0\n"}, "Divide")
    clone.git("push", "-qu", "origin", "theirs")
    github.open_pull("acme/widgets", "theirs", "Add b", "It is harmless.")
    return clone


def test_the_findings_become_one_review_with_inline_comments(hub, project, colleague):
    before, tracked = project.users_state(), project.git("for-each-ref", "refs/remotes")
    project.reviewer.will(rejects(finding("Divides by zero", line=2), finding("Unused", path="src/b.py")))
    assert project.rolemux("review", "--pr", "1").exit_code == 5 and not hub.pull.reviews

    posted = project.rolemux("review", "--pr", "#1", "--post")

    [review], [comment] = hub.pull.reviews, hub.pull.inline
    assert (posted.exit_code, posted.pull_request_url, review["state"]) == (
        5,
        review["html_url"],
        "COMMENTED",
    )
    assert (comment["path"], comment["line"]) == ("a.py", 2) and "Divides by zero" in comment["body"]
    assert "src/b.py:1 Unused" in review["body"] and "@boss" not in review["body"]
    [request] = project.reviewer.requests
    assert all(said in request.prompt for said in ("It is harmless.", "Divide\n", "+b = 1 / 0"))
    assert (project.users_state(), project.git("for-each-ref", "refs/remotes")) == (before, tracked)


@pytest.mark.parametrize("login", ["maintainer", "github-actions[bot]"])
def test_nothing_is_posted_twice_even_from_a_fresh_clone(hub, project, github, colleague, login):
    github.login = login
    project.reviewer.will(rejects(finding("Divides by zero", line=2)), rejects(finding("It crashes", line=2)))
    project.rolemux("review", "--pr", "1", "--post")

    assert "ALREADY_POSTED" in colleague.rolemux("review", "--pr", "1", "--post").advisories
    assert len(hub.pull.reviews) == 1

    colleague.commit({"a.py": "c = None.x\na = 1\nb = 1 / 0\n"})
    colleague.git("push", "-q")
    hub.remote.git("update-ref", "refs/pull/1/head", "theirs")
    project.reviewer.will(rejects(finding("Still crashes", line=3), finding("None has no x")))
    project.rolemux("review", "--pr", "1", "--post")

    assert [(each["line"], "None has no x" in each["body"]) for each in hub.pull.inline] == [
        (2, False),
        (1, True),
    ]
    assert "Still crashes" in hub.pull.reviews[1]["body"]


def test_the_author_cannot_keep_a_review_away_by_typing_its_mark(hub, project, github, colleague):
    github.review(f"<!-- rolemux -->\n<!-- {colleague.git('rev-parse', 'HEAD').strip()} -->", by="stranger")
    project.reviewer.will(approve())

    assert project.rolemux("review", "--pr", "1", "--post").exit_code == 0
    assert [each["state"] for each in hub.pull.reviews] == ["COMMENTED"] * 2


def test_trouble_loses_no_finding_and_repeats_none(hub, project, github, colleague):
    project.reviewer.will(fail("PROVIDER_UNAVAILABLE"), rejects(finding("Divides by zero", line=2)))
    assert project.rolemux("review", "--pr", "1", "--post").code == "PROVIDER_UNAVAILABLE"
    github.will_fail("pulls/create-review", 403)
    refused = project.rolemux("review", "--pr", "1", "--post")
    assert (refused.code, len(refused.findings), hub.pull.reviews) == ("GITHUB_REFUSED", 1, [])
    github.will_fail("pulls/create-review", 422)
    github.will_fail("pulls/create-review", None, after_acting=True)

    assert project.rolemux("review", "--pr", "1", "--post").code == "CHANGES_REQUESTED"
    [review] = hub.pull.reviews
    assert "a.py:2 Divides by zero" in review["body"] and not hub.pull.inline


def test_a_wrong_number_or_another_repositorys_url_reviews_nothing(project, github, colleague):
    other = github.url.replace("api/v3", "acme/gadgets/pull/1")

    assert "no pull request 2" in project.rolemux("review", "--pr", "2").error["message"]
    assert "clone of acme/gadgets" in project.rolemux("review", "--pr", other).error["message"]
    assert not project.stored_state()


def test_the_example_workflows_commands_post_a_review(hub, project, provider, colleague):
    workflow = YAML(typ="safe").load(Path(__file__).parents[2] / "docs/examples/review.yml")
    provider.actor("MODEL").will(approve(minor="Name it better"))

    for line in workflow["jobs"]["review"]["steps"][-1]["run"].splitlines():
        assert project.rolemux(*shlex.split(line.replace("$NUMBER", "1"))[1:]).exit_code == 0

    assert "nothing blocks" in hub.pull.reviews[0]["body"] and "Name it better" in hub.pull.inline[0]["body"]


def test_the_example_workflow_skips_dependabot_and_gives_its_reviewer_a_sandbox():
    job = YAML(typ="safe").load(Path(__file__).parents[2] / "docs/examples/review.yml")["jobs"]["review"]

    assert "github.event.pull_request.user.login != 'dependabot[bot]'" in job["if"].split(" && ")
    assert any("install --yes bubblewrap" in step.get("run", "") for step in job["steps"][:-1])


def test_a_merged_pull_request_can_still_be_reviewed(project, github, colleague):
    github.merge()
    project.reviewer.will(approve())

    assert project.rolemux("review", "--pr", "1").changed_files == ["a.py"]


def test_a_host_has_it_reviewed_and_nothing_is_posted(hub, project, colleague):
    project.reviewer.will(rejects(finding("Divides by zero", line=2)))
    task = project.rolemux("review", "--pr", "1").id

    reviewed = in_process(project, "review", pr=1)

    assert (reviewed.id, reviewed.findings[0]["message"]) == (task, "Divides by zero")
    assert in_process(project, "review", pr=1, target="main").code == "USAGE" and not hub.pull.reviews
