"""A pull request follows the project's conventions: its template, its sign-off and the person's message."""

import pytest

from rolemux.github.template_text import Description, filled
from rolemux.github.templates import template_in
from rolemux.gitstore.repository import Repository
from rolemux.proposals.project import Project
from rolemux.proposals.signoff import asks_for_signoff
from tests.github.test_pr import JOINER, approved

TEMPLATE = """\
<!--
## Summary of our rules
-->
## What type of change is this?
- [ ] A fix

## Description
<!-- Say what it does. -->

## Related issues
Fixes #123

**How was it tested?**

## Checklist
- [x] I have the right to submit this
"""


def in_order(text, *pieces):
    places = [text.index(piece) for piece in pieces]
    return places == sorted(places)


def test_the_bases_template_is_filled_in_and_its_boxes_stay_the_persons(hub, project, github):
    path = ".github/PULL_REQUEST_TEMPLATE.md"
    project.commit({path: TEMPLATE})
    project.git("push", "-q", "origin", "main")
    run = (
        "run",
        "--issue",
        github.open_issue("a is wrong", "Mend it."),
        "--quick",
        "--check",
        "test -f a.py",
    )
    files = {"a.py": "a = 2\n", path: "The task's own template\n"}
    approved(project, *run, "--worktree", files=files, description="Sets a.\n\n- [x] I agree")

    assert "TEMPLATE" in project.rolemux("pr").advisories

    body = hub.pull.body
    assert in_order(body, "A fix", "Say what it does", "Sets a.", "## Related", "\nCloses acme/widgets#100\n")
    assert "test -f a.py" in body.partition("How was it tested?")[2].partition("## Checklist")[0]
    assert "[x]" not in body and "- [ ] I have the right" in body and "own template" not in body
    assert f"Fixes #{JOINER}123" in body and body.count("Closes acme") == 1
    assert project.rolemux("pr").status == "unchanged"

    hub.pull.body = body.replace("[ ] A fix", "[x] A fix")
    approved(project, "tell", "Also add c", files={"c.py": "c = 1\n"}, description="Adds c.")
    project.rolemux("pr")

    assert in_order(hub.pull.body, "[x] A fix", "Sets a.", "Adds c.", "## Related")
    assert hub.pull.body.count("## Checklist") == 1


def test_a_template_is_found_wherever_github_looks(repository):
    def found_with(files):
        repository.commit(files)
        repo = Repository(repository.root)
        return template_in(repo, repo.commit_id("HEAD"))

    assert found_with({"src/pull_request_template.md": "elsewhere"}) is None
    assert found_with({".github/PULL_REQUEST_TEMPLATE/fix.md": "the only one"}) == "the only one"
    assert found_with({".github/PULL_REQUEST_TEMPLATE/feature.md": "a second"}) == ""
    assert found_with({"docs/Pull_Request_Template.txt": "docs"}) == "docs"
    assert found_with({"PULL_REQUEST_TEMPLATE": "\ufeffroot\r\n"}) == "root\n"
    assert found_with({".github/pull_request_template.md": "hidden"}) == "hidden"


@pytest.mark.parametrize("private", [False, True])
def test_the_owners_default_counts_if_it_is_public(hub, project, github, private):
    defaults = hub.add_repository("acme/.github")
    project.commit({".github/pull_request_template.md": "## Why\nOur house rules"})
    project.git("push", "-q", str(defaults.root), "HEAD:refs/heads/main")
    project.git("reset", "-q", "--hard", "HEAD~")
    github.private = {"acme/.github"} if private else set()
    approved(project)

    assert project.rolemux("pr").status == "opened"
    assert ("Our house rules" in hub.pull.body) is not private


@pytest.mark.parametrize(
    ("template", "before"),
    [
        ("", ""),
        ("Thanks!\n- [ ] Tests", ""),
        ("Summary\n-------\nText", "Summary\n-------"),
        ("```\n## Summary\n```", ""),
        ("## Summary\n<!-- never closed", "## Summary"),
        ("<!-- rolemux -->\n## Why <!-- briefly -->\n" + "long " * 20_000, "## Why <!-- briefly -->"),
    ],
    ids=range(6),
)
def test_the_description_shows_whatever_the_templates_shape(template, before):
    body = filled(template, Description("The summary", "The checks", "Closes it"))

    assert body.partition("<!-- rolemux -->\n\nThe summary\n\nCloses it")[0].strip() == before
    assert len(body) < 20_000


def test_a_message_and_a_sign_off_reach_the_commit_also_after_it_was_pushed(hub, project):
    def pushed_message():
        return hub.remote.git("log", "--format=%B", "main..rolemux/fix").strip()

    signed = "Signed-off-by: " + project.git("var", "GIT_COMMITTER_IDENT").rpartition(">")[0] + ">"
    approved(project, "run", "Change a", "--quick", "--worktree", "--id", "fix")
    project.rolemux("pr", "-m", "fix: set a\n\nIt was wrong.")
    assert (hub.pull.title, pushed_message()) == ("fix: set a", "fix: set a\n\nIt was wrong.")

    assert project.rolemux("pr", "--signoff").status == "updated"
    assert pushed_message() == f"fix: set a\n\nIt was wrong.\n\n{signed}"

    reworded = project.rolemux("pr", "--message", "fix: set a")
    assert pushed_message() == f"fix: set a\n\n{signed}"
    assert (
        project.rolemux("pr", "-s", "-m", "fix: set a").status == project.rolemux("pr").status == "unchanged"
    )
    assert project.rolemux("verify", f"main..{reworded.commit}").exit_code == 0


def test_a_commit_on_the_persons_branch_is_theirs_to_amend(hub, project):
    approved(project)
    project.rolemux("commit")

    assert "git commit --amend" in project.rolemux("pr", "fix", "--signoff").error["message"]
    project.git("commit", "-q", "--amend", "--no-edit", "--signoff")
    assert project.rolemux("pr", "fix", "--signoff").commit == project.git("rev-parse", "HEAD").strip()


def test_a_repository_gets_the_persons_sign_off_only_with_their_yes(project):
    def is_signed_off():
        return "\nSigned-off-by: " in project.git("log", "-1", "--format=%B")

    project.commit({"CONTRIBUTING.md": "Commit with `git commit -s`.\n", ".rolemux.toml": "signoff = true\n"})
    approved(project)
    assert project.rolemux("commit").code == "UNTRUSTED"
    assert project.rolemux("commit", "--signoff").exit_code == 0 and is_signed_off()

    project.commit({".rolemux.toml": "checks = []\n"})
    assert "Signed-off-by, in your name  (from CONTRIBUTING.md)" in project.rolemux("init").error["message"]
    project.rolemux("init", "--human-confirmed")
    approved(project, "run", "Again", "--quick", files={"a.py": "a = 3\n"})
    assert project.rolemux("commit").exit_code == 0 and is_signed_off()


@pytest.mark.parametrize(
    ("path", "text", "asks"),
    [
        (".github/CONTRIBUTING.rst", "We follow the Developer\nCertificate of Origin.", True),
        (".github/dco.yml", "", True),
        (".github/workflows/dco.yml", "steps:\n  - uses: somebody/dco-action@v1", True),
        ("CONTRIBUTING.md", "We cannot merge a commit that does not have a Signed-off-by line.", True),
        ("CONTRIBUTING.md", "We do not require a Signed-off-by line.", False),
        ("CONTRIBUTING.md", "Sign with `git commit -S`. A maintainer will sign off on it.", False),
        ("vendor/lib/CONTRIBUTING.md", "Use git commit --signoff", False),
        (".github/workflows/bump.yml", "steps:\n  - run: git commit --signoff -m Bump", False),
    ],
)
def test_what_counts_as_asking_for_a_sign_off(path, text, asks):
    project = Project(frozenset([path]), lambda _: text, lambda _: False)

    assert asks_for_signoff(project) == (path if asks else None)
