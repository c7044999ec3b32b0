"""A failed check that the implementer disowns is tried without the change, and a person is asked."""

import subprocess
import sys

import pytest

from tests.support.scripted import approve, ask, done, plan, unit, write

ALWAYS_RED = "echo FAILED test_old in $PWD after $$ ms; exit 1"
DISOWNS = done("test_old is not my doing.")


def run(project, check, *answers):
    project.implementer.will(write("a.py", "a = 2\n"), done(), *answers)
    return project.rolemux(
        "run", "Change a", "--scope", "a.py", "--check", check, "--check", "true", "--id", "job"
    )


@pytest.mark.confined
def test_the_question_names_the_sandbox_when_it_cannot_tell_what_a_check_lacks(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "blue-horse-7")
    assert "`sandbox.variables`" in run(project, 'test -n "$DB_PASSWORD"', DISOWNS).question

    project.configure('[sandbox]\nvariables = ["DB_PASSWORD"]')
    project.reviewer.will(approve())
    assert project.rolemux("retry", "job").status == "approval_required"


@pytest.mark.parametrize("answer", [DISOWNS, ask("Is test_old my doing?")])
def test_one_yes_goes_on_without_a_check_that_fails_at_the_base_too(project, answer):
    project.write("notes.txt", "the person's own\n")
    before = project.users_state()

    asked = run(project, ALWAYS_RED, answer)

    assert (asked.status, asked.needs) == ("needs_input", {"without_checks": [ALWAYS_RED]})
    assert "my doing" in asked.question and "fails in the same way" in asked.question
    assert project.users_state() == before and "trial" not in project.git("worktree", "list")
    assert (project.read("a.py"), project.read("notes.txt")) == ("a = 2\n", "the person's own\n")
    project.reviewer.will(approve())
    gate = project.rolemux("implement", "answer", "job", "--grant", "--human-confirmed")
    assert (gate.status, len(project.implementer.requests)) == ("approval_required", 2)
    assert f"dropped\n```\n{ALWAYS_RED}" in project.rolemux("approval", "show", "job").report


def test_a_check_that_the_change_broke_is_not_offered_for_dropping(project):
    asked = run(project, "grep 'a = 1' a.py", DISOWNS, write("a.py", "a = 1\nb = 2\n"), done())

    assert "the change is the likely cause" in asked.question and asked.needs is None
    assert project.rolemux("implement", "answer", "job", "--answer", "Mend it.").status == "fixed"
    assert "the change is the likely cause" in project.implementer.last_request.prompt


def test_another_failure_at_the_base_is_not_taken_for_the_same(project):
    project.write("new.sh", "echo FAILED test_new; false\n")

    asked = run(project, "sh new.sh", DISOWNS)

    assert "in another way" in asked.question
    (failed,) = project.rolemux("log", "job", "--checks").checks
    assert failed["output"] == "FAILED test_new\n" and "new.sh" in failed["output_at_base"]


def test_a_further_failure_is_not_taken_for_the_same(project):
    asked = run(project, "echo FAILED old; grep -q 'a = 1' a.py || echo FAILED new; false", DISOWNS)

    assert "in another way" in asked.question


def test_the_base_gets_the_set_up_of_a_worktree(project):
    project.configure("[worktree]\nsetup = ['echo true > venv']")
    project.commit({".gitignore": "venv\n"})
    project.write("venv", "true\n")

    assert "likely cause" in run(project, "sh venv && grep 'a = 1' a.py", DISOWNS).question


def test_a_cause_that_the_person_has_mended_needs_only_a_retry(project, tmp_path):
    run(project, f"ls {tmp_path}/database", DISOWNS)
    (tmp_path / "database").touch()
    project.reviewer.will(approve())

    assert project.rolemux("retry", "job").status == "approval_required"


def test_a_question_about_a_file_that_the_fix_needs_is_left_as_it_is(project):
    asked = run(project, ALWAYS_RED, ask("May I mend it?", paths=["notes.txt"]))

    assert (asked.question, asked.needs) == ("May I mend it?", {"paths": ["notes.txt"]})


@pytest.mark.parametrize(
    "way_on",
    [
        ["resume", "job"],
        ["retry", "job"],
        ["code", "review", "job"],
        ["work", "adopt", "job", "--note", "By hand."],
        ["amend", "job", "--check", "true", "--human-confirmed"],
    ],
)
def test_each_way_on_from_a_stalled_fix_also_leads_on_from_the_question(project, way_on):
    run(project, "grep 'a = 3' a.py", DISOWNS)
    assert project.rolemux("resume", "job").status == "needs_input"
    project.write("a.py", "a = 3\n")
    project.reviewer.will(approve())

    went_on = project.rolemux(*way_on)

    assert (went_on if went_on.approval_id else project.follow(went_on)).status == "approval_required"
    assert len(project.implementer.requests) == 2


def test_an_answer_that_the_cause_is_mended_has_the_check_run_again(project, tmp_path):
    run(project, f"ls {tmp_path}/database", DISOWNS, done("Then there is nothing to change."))
    (tmp_path / "database").touch()
    project.reviewer.will(approve())

    assert project.rolemux("tell", "job", "The database is up now.").status == "approval_required"


def test_answers_that_mend_nothing_come_to_an_end(project):
    stands = run(project, ALWAYS_RED, *[DISOWNS] * 20)

    while stands.question:
        stands = project.rolemux("tell", "job", "Do as you see fit.")

    assert stands.code == "CHECKS_EXHAUSTED"


def test_feedback_on_the_plan_costs_no_further_turn_before_the_question(project):
    project.planner.will(ask("Which?"), plan(unit("a"), checks=[ALWAYS_RED]))
    project.reviewer.will(approve())
    project.rolemux("run", "The whole job", "--id", "job")
    project.decide(project.rolemux("tell", "job", "The first."))
    project.approved_unit("job", "a", {"a.py": "a = 2\n"})
    project.implementer.will(DISOWNS)

    assert "fails in the same way" in project.rolemux("resume", "job").question


@pytest.fixture
def environment(project):
    """An ignored `.venv` with an editable install of the checkout."""
    project.commit({".gitignore": ".venv\n__pycache__\n", "a.py": "a = 1\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    packages = next(project.root.glob(".venv/lib/*/site-packages"))
    (packages / "__editable__.a.pth").write_text(f"{project.root}\n")


@pytest.mark.parametrize(
    "python", [".venv/bin/python", "./.venv/bin/python", "source .venv/bin/activate && cd / && python"]
)
def test_the_base_borrows_the_environment_and_still_tests_its_own_files(project, environment, python):
    asked = run(project, f"{python} -B -c 'import a; assert a.a == 1'", DISOWNS)

    assert "likely cause" in asked.question


def test_a_command_that_installs_leaves_the_checkouts_environment_alone(project, environment):
    project.commit({"test.sh": 'echo "pip install -e $PWD" > "$VIRTUAL_ENV/log"; false\n'})

    run(project, "source .venv/bin/activate && sh test.sh", DISOWNS)

    assert not (project.root / ".venv/log").exists()
