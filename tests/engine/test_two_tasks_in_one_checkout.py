"""One task's change, mirrored into the checkout, is never taken for the person's edit of another's."""

import pytest

from tests.support.scripted import approve, done, write


def at_gate(project, name, *paths, description="It is done."):
    project.implementer.will(*(write(path, f"{name}\n") for path in paths), done(description=description))
    project.reviewer.will(approve())
    gate = project.rolemux("run", f"Task {name}", "--quick", "--id", name)
    assert gate.status == "approval_required", gate
    return gate


def passing(project, gate, *options):
    return project.rolemux("approve", gate.id, *options, "--gate", gate.approval_id, "--human-confirmed")


def committed_files(project):
    return project.git("show", "--name-only", "--format=").split()


@pytest.mark.parametrize("later_task", ["at its gate", "approved", "committed"])
def test_the_earlier_task_is_approved_and_committed_without_the_later_ones_files(project, later_task):
    one, two = at_gate(project, "one", "one.txt"), at_gate(project, "two", "two.txt", "a.py")
    if later_task != "at its gate":
        assert passing(project, two).phase == "completed"
    if later_task == "committed":
        project.rolemux("commit", "two")

    assert project.printed("diff", "one", "--name-only")[1] == "one.txt\n"
    if later_task == "committed":  # The checks have yet to run on top of that commit.
        one = project.rolemux("resume", "one")
    assert passing(project, one).phase == "completed"
    project.rolemux("commit", "one")

    assert committed_files(project) == ["one.txt"] and len(project.reviewer.requests) == 2
    assert project.read("two.txt") == project.read("a.py") == "two\n"
    assert project.printed("diff", "two", "--name-only")[1] == "a.py\ntwo.txt\n"


def test_the_persons_own_edit_beside_the_other_task_still_counts(project):
    one = at_gate(project, "one", "one.txt")
    at_gate(project, "two", "two.txt")
    (project.root / "mine.txt").write_text("mine\n")

    assert project.printed("diff", "one", "--name-only")[1] == "mine.txt\none.txt\n"
    assert passing(project, one).phase != "completed"
