"""A command that is given no id."""

import time

import pytest

from rolemux.gitstore import finished
from tests.support.scripted import approve, done, unit, write


@pytest.fixture(autouse=True)
def every_ref_has_settled(monkeypatch):
    monkeypatch.setattr(finished, "_SETTLED_NANOSECONDS", 0)


def open_tasks(project):
    return [task["id"] for task in project.rolemux("list", "--open").tasks or []]


def test_the_one_open_task_is_meant_and_else_the_one_changed_last(project):
    project.started("First", "--id", "first")
    project.started("Second", "--id", "second", scope="b.py")
    project.rolemux("abandon", "second")

    assert project.rolemux("status").id == "first"
    assert project.rolemux("status").next_command == "rolemux implement first --json"
    assert project.rolemux("abandon").id == "first"
    assert project.rolemux("log").id == "first"
    assert open_tasks(project) == []


def test_several_open_tasks_are_listed_and_none_is_touched(project):
    project.started("First", "--id", "first")
    project.started("Second", "--id", "second", scope="b.py")
    before = project.stored_state()

    refused = project.rolemux("abandon")

    assert (refused.exit_code, refused.code, refused.json["command"]) == (2, "AMBIGUOUS_TASK", "abandon")
    assert sorted(refused.tasks) == ["first", "second"]
    assert "first  First" in refused.error["message"]
    assert project.stored_state() == before


def test_no_task_and_an_empty_id_are_errors(project):
    assert "rolemux run" in project.rolemux("diff").error["message"]
    project.started()

    assert project.rolemux("abandon", "").code == "UNKNOWN_TASK"


def test_an_open_review_does_not_count(project):
    project.write("b.py", "b = 2\n")
    project.reviewer.will(approve())
    review = project.rolemux("review").id
    assert project.rolemux("status").id == review

    task = project.started()

    assert project.rolemux("status").id == task
    assert set(open_tasks(project)) == {review, task}


def test_a_plan_is_one_task_with_its_units(project):
    job = project.approved_plan(unit("one"), unit("two"))

    assert project.rolemux("work", "start", "one").id == "job--one"
    assert project.rolemux("status").id == job
    assert project.rolemux("work", "start", job, "two", "three").code == "USAGE"


@pytest.mark.parametrize("packed", [False, True])
def test_a_finished_task_that_git_moves_is_seen_to_be_open_again(project, packed):
    task = project.started()
    ref = f"refs/rolemux/tasks/{task}"
    earlier = project.git("rev-parse", ref).strip()
    project.rolemux("abandon")
    pack = ["pack-refs", "--all"] if packed else ["status"]
    project.git(*pack)
    assert open_tasks(project) == []
    assert task in project.read(".git/rolemux/finished.json")

    project.git("update-ref", ref, earlier)
    project.git(*pack)

    assert open_tasks(project) == [task]


def test_a_damaged_memo_and_an_unreadable_task_hide_nothing(project):
    project.started("Bad", "--id", "bad", scope="b.py")
    project.rewrite_record("bad", lambda record: record.update(phase="lost"))
    task = project.started()
    project.write(".git/rolemux/finished.json", f'{{"{task}": [')

    assert project.rolemux("status").id == task
    assert "BAD_STATE" in project.rolemux("list", "--open").advisories


def test_usage_sums_over_all_tasks_or_the_recent_ones(project, monkeypatch):
    project.decide(project.at_gate())
    one = project.rolemux("usage").totals["total_tokens"]
    project.at_gate("Change b", scope="b.py", files={"b.py": "b = 2\n"})

    both = project.rolemux("usage", "--all", "--since", 1)

    assert (both.task_count, both.totals["total_tokens"]) == (2, 2 * one)
    assert both.models["codex/reviewer"]["requests"] == 2
    assert "Over 2 tasks." in project.printed("usage", "--all")[1]
    later = time.time() + 2 * 24 * 3600
    monkeypatch.setattr("time.time", lambda: later)
    assert project.rolemux("usage", "--all", "--since", 1).task_count == 0
    assert project.rolemux("usage", "--since", 1).code == "USAGE"


def test_after_a_review_of_something_else_the_persons_own_task_goes_on(project):
    task = project.decide(project.at_gate()).id
    project.write("notes.txt", "mine\n")
    project.git("add", "notes.txt")
    project.reviewer.will(approve(), approve())
    project.rolemux("review", "--staged")
    project.implementer.will(write("a.py", "a = 3\n"), done())

    assert project.rolemux("status").id == task
    assert project.rolemux("commit").id == task
    follow_up = project.rolemux("tell", "Make it three")

    assert follow_up.status == "approval_required" and follow_up.id.startswith("make-")


def test_a_mistyped_id_is_not_told_to_a_model(project, provider):
    project.started("Change a", "--id", "fix-the-banner")

    refused = project.rolemux("tell", "fix-the-baner")

    assert "Did you mean 'fix-the-banner'" in refused.error["message"] and not provider.request_count


def test_approving_twice_asks_nothing(project):
    project.decide(project.at_gate())

    exit_code, screen = project.typing("", "approve")

    assert exit_code == 0 and "approved already" in screen and "Next: rolemux commit" in screen


def test_a_review_that_the_person_has_approved_is_their_own(project):
    project.decide(project.at_gate())
    project.rolemux("commit")
    project.commit({"notes.txt": "mine\n"})
    project.reviewer.will(approve())

    review = project.decide(project.rolemux("review", "HEAD")).id

    assert project.rolemux("commit").id == review
