"""A command that is cut short at a chosen point. `scripts/faults` kills at random ones."""

from unittest import mock

import pytest

from tests.support.scripted import approve, done, write
from tests.worktrees.conftest import approved, at_gate, head, inside, worktrees


class Killed(BaseException):
    pass


def cut_short(project, at, *arguments, by=Killed):
    with mock.patch(f"rolemux.{at}", side_effect=by):
        if by is KeyboardInterrupt:
            assert project.rolemux(*arguments).code == "INTERRUPTED"
            return
        with pytest.raises(Killed):
            project.rolemux(*arguments)


@pytest.fixture
def with_a_set_up(project):
    project.commit({".gitignore": "ready\n"})
    project.configure("[worktree]\nsetup = ['touch ready']")


@pytest.mark.usefixtures("with_a_set_up")
@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize(
    ("at", "by"),
    [
        ("commands.rebase.build_worktree", KeyboardInterrupt),
        ("gitstore.task_worktrees.move_head", KeyboardInterrupt),
        ("gitstore.task_worktrees.fill_submodules", KeyboardInterrupt),
        ("tree.worktree._note_set_up", Killed),
    ],
)
def test_edits_after_a_rebase_that_was_cut_short_outlive_commit(project, at, by, repeated):
    tree = approved(project, "fix", {"a.py": "a = 2\n"})
    project.commit({"later.txt": "later\n"})
    cut_short(project, at, "rebase", "fix", by=by)
    tree.write("notes.txt", "mine\n")
    tree.write("idea.txt", "mine\n")
    if repeated:
        assert project.rolemux("rebase", "fix").phase == "completed"

    committed = project.rolemux("commit", "fix")

    assert "idea.txt, notes.txt" in committed.advisories["WORKTREE_KEPT"]
    assert (tree.read("notes.txt"), tree.read("idea.txt")) == ("mine\n", "mine\n")
    assert project.git("show", "--format=", "--name-only") == "a.py\n"


@pytest.mark.usefixtures("with_a_set_up")
def test_an_edit_of_the_tasks_own_file_after_a_killed_set_up_is_saved_and_named(project):
    tree = approved(project, "fix", {"a.py": "a = 2\n"})
    project.commit({"later.txt": "later\n"})
    cut_short(project, "tree.worktree._note_set_up", "rebase", "fix")
    tree.write("a.py", "a = 'mine'\n")

    exit_code, _, progress = project.printed("rebase", "fix")

    assert (exit_code, head(tree), tree.read("a.py")) == (0, head(project), "a = 2\n")
    assert "is saved: a.py" in progress
    assert project.git("show", "refs/rolemux-saved/fix:a.py") == "a = 'mine'\n"


def test_a_worktree_that_a_killed_removal_left_is_still_looked_into(project):
    tree = inside(project, at_gate(project, "fix", {"a.py": "a = 2\n"}))
    cut_short(project, "gitstore.task_worktrees.remove", "abandon", "fix")
    tree.write("idea.txt", "mine\n")

    assert "idea.txt" in project.rolemux("abandon", "fix").advisories["WORKTREE_KEPT"]
    assert tree.read("idea.txt") == "mine\n"


@pytest.mark.parametrize("at", ["gitstore.task_worktrees.git_dirs_of", "tree.removal.release_private"])
def test_a_repeat_finishes_a_killed_prune(project, at):
    approved(project, "fix", {"a.py": "a = 2\n"})
    with mock.patch("rolemux.commands.commit.remove_worktree", return_value=[]):
        project.rolemux("commit", "fix")
    cut_short(project, at, "prune")

    assert project.rolemux("prune").kept == 0
    assert (worktrees(project), project.stored_state()) == ([], "")


@pytest.mark.parametrize("options", [[], ["--worktree"]])
@pytest.mark.parametrize("at", ["gitstore.task_worktrees._mark", "gitstore.task_worktrees.fill_submodules"])
def test_resume_finishes_a_killed_start(project, at, options):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    cut_short(project, at, "run", "Change a", "--id", "fix", "--scope", "a.py", *options)

    project.decide(project.rolemux("resume", "fix"))

    assert project.rolemux("commit", "fix").advisories == {}
    assert (project.read("a.py"), worktrees(project)) == ("a = 2\n", [])
