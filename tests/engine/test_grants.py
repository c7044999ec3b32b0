"""A question says what it needs, and one yes grants exactly that."""

import io

import pytest

from rolemux.commands.answer import answer_question
from rolemux.errors import RoleMuxError
from rolemux.tasks.needs import Needs
from rolemux.workspace.workspace import Workspace
from tests.support.scripted import approve, ask, done, fail, plan, unit, write

LOCK = "echo locked > a.lock"
QUESTION = ask("May I note it and lock it?", paths=["./notes.txt", "a.py", "a.lock"], commands=[LOCK])


@pytest.fixture
def asking(project):
    project.implementer.will(write("a.py", "a = 2\n"), QUESTION)
    return project.rolemux("run", "Change a", "--scope", "a.py", "--id", "job")


def test_one_yes_grants_the_paths_and_the_commands_and_goes_on(project, asking):
    assert asking.needs == {"paths": ["notes.txt", "a.lock"], "commands": [LOCK]} and "--grant" in asking.hint
    unconfirmed = project.rolemux("implement", "answer", "job", "--grant")
    assert unconfirmed.code == "CONFIRMATION_REQUIRED" and LOCK in unconfirmed.error["message"]
    project.implementer.will(write("notes.txt", "Changed a.\n"), done())
    project.reviewer.will(approve())

    answered = project.rolemux("implement", "answer", "job", "--grant", "--human-confirmed")

    assert project.implementer.last_request.turn.generators == (LOCK,)
    assert answered.status == "approval_required"
    assert answered.changed_files == ["a.lock", "a.py", "notes.txt"]


def test_an_answer_alone_grants_nothing_and_both_sides_hear_so(project, asking):
    project.implementer.will(done())

    answered = project.rolemux("implement", "answer", "job", "--answer", "yes")

    request = project.implementer.last_request
    assert (request.turn.write_scope.entries, request.turn.generators) == (("a.py",), ())
    assert "Not granted" in request.prompt and "notes.txt" in answered.advisories["NOT_GRANTED"]


def test_a_yes_to_an_earlier_question_grants_nothing(project, asking):
    before = project.stored_state()

    with pytest.raises(RoleMuxError, match="something else"):
        answer_question(Workspace(project.root), "job", "Yes.", until="step", grant=Needs(("notes.txt",)))

    assert project.stored_state() == before


def test_there_is_nothing_to_grant_to_a_plain_question(project):
    project.implementer.will(ask("Tabs?"))
    task = project.rolemux("run", "Change a", "--scope", "a.py").id

    refused = project.rolemux("implement", "answer", task, "--grant", "--human-confirmed")

    assert refused.exit_code == 2 and "--answer TEXT" in refused.error["message"]


def test_a_path_that_no_scope_may_hold_goes_back_to_the_implementer(project):
    project.implementer.will(ask("May I?", paths=[".git/hooks"]), ask("May I?", paths=["notes.txt"]))

    assert project.rolemux("run", "Change a", "--scope", "a.py").needs == {"paths": ["notes.txt"]}
    assert "git's own folder" in project.implementer.last_request.prompt


def test_a_unit_is_not_granted_the_files_of_one_that_may_run_beside_it(project):
    job = project.approved_plan(unit("api"), unit("cli"))
    project.implementer.will(ask("May I?", paths=["cli.py"]))
    project.follow(project.rolemux("work", "start", job, "api"))

    assert project.rolemux("implement", "answer", job, "--grant", "--human-confirmed").code == "BAD_SCOPE"
    assert project.rolemux("status", job).status == "needs_input"


def test_a_planner_is_granted_a_generator(project):
    project.planner.will(ask("May it lock?", paths=["a.lock"], commands=[LOCK]), plan(unit("api")))
    project.reviewer.will(approve())
    project.rolemux("run", "The whole job", "--id", "job")

    answered = project.rolemux("plan", "answer", "job", "--grant", "--answer", "Once.", "--human-confirmed")

    assert answered.status == "approval_required" and "a.lock" in project.planner.last_request.prompt
    assert project.rolemux("status", "job", "--full").generate == [LOCK]


@pytest.mark.parametrize(("typed", "scope"), [("y\n", 3), ("Keep it short\ny\n", 3), ("Leave them\n\n", 1)])
def test_on_a_terminal_the_person_sees_what_a_yes_grants(project, asking, monkeypatch, typed, scope):
    monkeypatch.setattr("rolemux.commands.terminal.working.on_a_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{typed}d\n"))
    project.implementer.will(done())
    project.reviewer.will(approve())

    code, out, _ = project.printed("resume", "job")

    assert code == 3 and "  Change notes.txt\n" in out and LOCK in out
    assert len(project.rolemux("status", "job").scope) == scope


def test_run_is_advised_only_to_those_who_use_it(project):
    project.implementer.will(fail("PROVIDER_UNAVAILABLE"), write("a.py", "a = 2\n"), done())
    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve())
    project.rolemux("run", "Change a", "--scope", "a.py", "--id", "job")

    assert project.rolemux("retry", "job").next_command == "rolemux resume job --json"
    by_steps = project.decide(project.rolemux("code", "review", "job"), "request_changes", "Three.")
    assert by_steps.next_command == "rolemux code review job --json"
