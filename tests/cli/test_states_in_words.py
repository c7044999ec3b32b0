"""`status` and `list` describe each state truly, and alike."""

from tests.support.scripted import approve, done, reject, unit, write


def described(project, task):
    return project.printed("status", task)[1].splitlines()[0], project.rolemux("list").tasks[0]["stage"]


def test_a_rejected_review(project):
    project.write("a.py", "a = 2\n")
    project.reviewer.will(reject("Wrong"))
    task = project.rolemux("review").id

    for text in described(project, task):
        assert "changes requested" in text and "failed" not in text and "implementing" not in text
    assert project.rolemux("list").tasks[0]["status"] == "failed"


def test_a_plan_whose_units_wait(project):
    for text in described(project, project.approved_plan(unit("one"), unit("two"))):
        assert "paused" in text and "plan review" not in text


def test_a_stale_gate(project):
    task = project.at_gate().id
    project.write("a.py", "a = 3\n")

    assert all("files changed" in text for text in described(project, task))


def test_an_empty_list_mentions_pull_where_there_is_a_remote(project):
    assert "pull" not in project.printed("list")[1]
    project.git("remote", "add", "origin", "../elsewhere")

    assert "rolemux pull" in project.printed("list")[1]


def test_list_marks_only_the_gate_whose_files_have_changed(project):
    project.at_gate("Double a", "--id", "edited")
    project.implementer.will(write("src/b.py", "b = 2\n"), done())
    project.reviewer.will(approve())
    project.rolemux("run", "Double b", "--scope", "src", "--id", "untouched")

    project.write("a.py", "a = 3\n")

    listed = {task["id"]: task["status"] for task in project.rolemux("list").tasks}
    assert listed == {"edited": "review_needed", "untouched": "approval_required"}
