"""`review` finds a branch's own commits."""

import pytest

from rolemux.gitstore.repository import Repository
from rolemux.gitstore.revisions import span_of
from tests.support.scripted import approve


def head(project):
    return project.git("rev-parse", "HEAD").strip()


def on_remote(project, remote, branch):
    project.git("config", f"remote.{remote}.url", "../nowhere")
    project.git("update-ref", f"refs/remotes/{remote}/{branch}", "HEAD")
    project.git("symbolic-ref", f"refs/remotes/{remote}/HEAD", f"refs/remotes/{remote}/{branch}")


def base_of(project, branch):
    return span_of(Repository(project.root), branch, None).base


def test_a_local_trunk_that_is_ahead_of_the_remote_is_not_the_branchs(project):
    project.git("branch", "-M", "main")
    on_remote(project, "origin", "main")
    pushed = head(project)
    project.commit({"trunk.py": ""})
    fork = head(project)
    project.git("switch", "-qc", "topic")
    project.commit({"own.py": ""})
    project.git("update-ref", "refs/remotes/origin/topic", "HEAD")

    assert base_of(project, "topic") == base_of(project, "origin/topic") == fork
    assert base_of(project, "main") == pushed


@pytest.mark.parametrize(("remote", "trunk"), [("upstream", "main"), ("work/hub", "stable")])
def test_a_stale_fork_does_not_hide_the_remote_that_the_branch_began_on(project, remote, trunk):
    on_remote(project, "origin", "main")
    project.git("switch", "-qc", "topic")
    project.commit({"trunk.py": ""})
    on_remote(project, remote, trunk)
    fork = head(project)
    project.commit({"own.py": ""})

    assert base_of(project, "topic") == fork


def test_on_a_clean_branch_it_reviews_the_branch_and_not_the_new_settings(project):
    project.write(".rolemux.toml", "[worktree]\ndefault = true\n")
    assert project.rolemux("review").code == "NOTHING_TO_REVIEW"
    project.git("switch", "-qc", "topic")
    project.write("own.py", "own = 1\n")
    project.git("add", "own.py")
    project.git("commit", "-qm", "Add own")
    project.reviewer.will(approve())

    reviewed = project.rolemux("review")

    diff = project.printed("diff", reviewed.id)[1]
    assert reviewed.exit_code == 0 and "+own = 1" in diff and ".rolemux.toml" not in diff
