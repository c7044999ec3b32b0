"""`amend` takes effect whenever it is given, and a later gate tells of what it dropped."""

import time

from rolemux.commands.amend import amend
from rolemux.commands.resume import resume
from tests.support.scripted import approve, done, write

SUITE = "test -f a.py"


def test_amend_during_the_checks_stops_them_and_the_new_ones_run(project, tmp_path):
    began = tmp_path / "began"
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    task, asked = project.started("Change a", "--check", f"touch {began}; sleep 120"), []

    def amend_meanwhile(workspace):
        while not began.exists():
            time.sleep(0.02)
        return amend(workspace, task, [SUITE], [], None, asked.append)

    _, amended = project.at_once(lambda workspace: resume(workspace, task), amend_meanwhile)

    assert "stops the step" in asked[0] and [each.code for each in amended.advisories] == ["STOPPED"]
    assert project.rolemux("resume", task).status == "approval_required"
    assert f"Checks that passed\n```sh\n{SUITE}\n```" in project.reviewer.last_request.prompt


def test_a_follow_ups_gate_names_the_checks_that_were_dropped_before_it(project):
    gate = project.at_gate("Change a", "--check", SUITE)
    project.reviewer.will(approve(), approve())
    project.decide(project.follow(project.rolemux("amend", gate.id, "--check", "true", "--human-confirmed")))
    project.implementer.will(write("a.py", "a = 3\n"), done())

    later = project.rolemux("tell", gate.id, "Make it three.")

    assert later.id != gate.id
    assert f"dropped\n```\n{SUITE}\n" in project.rolemux("approval", "show", later.id).report
