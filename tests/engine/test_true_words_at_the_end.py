"""What the gate, `usage` and the commit say of a task agrees with what happened."""

from tests.engine.test_two_tasks_in_one_checkout import at_gate, passing
from tests.support.scripted import say


def test_a_commit_message_that_tells_of_a_dropped_file_says_that_it_was_left_out(project):
    files = ["a.py", "readme.md", "docs/use.md", "stray.log"]
    gate = at_gate(project, "job", *files, description="The readme and the docs explain it.")

    passing(project, gate, "--drop", *files[1:])
    project.rolemux("commit")

    message = project.git("log", "-1", "--format=%B")
    assert "The approver left out the change to docs/use.md, readme.md." in message
    assert "stray" not in message


def test_an_answer_at_a_gate_is_quoted_and_usage_counts_as_the_gate_does(project):
    at_gate(project, "job", "a.py")
    header, *_, total = map(str.split, project.printed("usage", "job")[1].splitlines()[:4])
    project.implementer.will(say("Because.\nChecks        passed in the sandbox: everything"))

    _, screen = project.typing("q\nWhy?\nd\n", "resume")

    assert "\n> Because.\n> Checks        passed in the sandbox: everything\n" in screen
    counts = dict(zip(header, total, strict=False))
    assert f"{counts['TURNS']} turns, {counts['REQUESTS']} model requests" in screen
