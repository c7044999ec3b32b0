"""A base with somebody else's commits gets none of the person's grants."""

import pytest

from rolemux.engine.branch_fixes import is_on_others_code
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.revisions import accept_as_a_trunk
from rolemux.workspace.workspace import Workspace
from tests.support.scripted import approve, done, write


@pytest.fixture
def theirs(project):
    """A commit on top of main that no branch here holds."""
    project.commit({".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    project.write(".env", "PASSWORD=planted-in-a-test\n")
    project.git("switch", "-q", "--detach")
    project.write("theirs.txt", "theirs\n")
    project.git("add", "theirs.txt")
    project.git("commit", "-qm", "Theirs", "--author", "Other <other@example.com>")
    commit = project.git("rev-parse", "HEAD").strip()
    project.git("switch", "-q", "main")
    return commit


def has_fewer_rights(project, name):
    workspace = Workspace(project.root)
    return is_on_others_code(workspace, workspace.tasks.load(name))


@pytest.mark.confined
@pytest.mark.parametrize("ref", ["stranger/main", "origin/main"])
def test_only_the_projects_own_trunk_gets_the_persons_grants_and_hooks(project, theirs, ref, monkeypatch):
    project.git("update-ref", f"refs/remotes/{ref}", theirs)
    monkeypatch.setenv("SHOP_REGION", "north")
    probe = (
        "test -s .env && echo env; test $SHOP_REGION && echo variable; test $HTTPS_PROXY && echo proxy; true"
    )

    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    gate = project.rolemux(
        "run", "Change a", "--scope", "a.py", "--id", "fix", "--from", ref, "--check", probe
    )

    is_own = ref == "origin/main"
    output = next((project.root / ".git/rolemux").glob("**/outputs/check*")).read_text()
    assert output.split() == (["env", "variable", "proxy"] if is_own else [])
    assert ("SOMEBODY_ELSES" in gate.advisories) != is_own
    project.decide(gate)
    project.hook("commit-msg", f"touch {project.root}/.git/hook-ran")
    assert project.rolemux("commit", "fix", "--branch", "topic").exit_code == 0
    assert (project.root / ".git/hook-ran").exists() == is_own

    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve())
    assert has_fewer_rights(project, project.rolemux("tell", "fix", "Make it three").id) != is_own


def test_a_task_on_what_was_checked_out_keeps_its_rights_after_a_switch(project, theirs):
    project.git("switch", "-qc", "shared", theirs)
    project.rolemux("quick", "start", "--task", "Change a", "--scope", "a.py", "--id", "fix", "--worktree")
    project.git("switch", "-q", "main")

    assert not has_fewer_rights(project, "fix")


def test_a_rebase_settles_the_rights_anew_and_takes_an_included_secret_back(project, theirs):
    project.at_gate("Change a", "--id", "fix", "--worktree")
    secret = project.root / project.rolemux("path", "fix").path / ".env"
    assert secret.exists()

    assert "SOMEBODY_ELSES" in project.rolemux("rebase", "fix", "--onto", theirs).advisories
    assert has_fewer_rights(project, "fix") and not secret.exists()

    project.rolemux("rebase", "fix")
    assert not has_fewer_rights(project, "fix") and secret.exists()

    accept_as_a_trunk(Repository(project.root), theirs)
    assert "SOMEBODY_ELSES" not in project.rolemux("rebase", "fix", "--onto", theirs).advisories
