"""The whole project is checked, and a check that is not the task's fault leads somewhere."""

import pytest

from tests.support.scripted import approve, done, plan, unit, write

SUITE, LINT = "test -f api.py # the suite", "true # lint"


def planned(project, **fields):
    project.planner.will(plan(unit("api", checks=["true"]), complexity="small", **fields))
    project.reviewer.will(approve())
    return project.rolemux("run", "The whole job", "--id", "job")


def built(project, gate):
    project.decide(gate)
    project.implementer.will(write("api.py", "1\n"), done())
    project.reviewer.will(approve())
    return project.rolemux("resume", "job")


def checks_run(project, task):
    return [run["command"] for run in project.rolemux("status", task, "--full").check_runs]


def first_words(project, task):
    return project.rolemux("approval", "show", task).report.split("\n")[3]


def test_the_planners_checks_are_shown_offered_to_each_unit_and_run_on_the_whole(project):
    gate = planned(project, checks=[SUITE, LINT])
    report = project.rolemux("approval", "show", "job").report
    assert (
        f"run on the whole:\n```sh\n{SUITE}\n{LINT}\n" in report
        and first_words(project, "job") == "## Summary"
    )

    built(project, gate)

    request = project.implementer.last_request
    assert SUITE in request.prompt and LINT in request.prompt
    assert checks_run(project, "job--api") == ["true"]
    assert checks_run(project, "job--integration") == ["true", SUITE, LINT]


def test_the_planners_checks_need_trust_when_they_come_from_elsewhere(project):
    project.decide(planned(project, checks=[SUITE]))
    project.rolemux("work", "start", "job", "api")

    project.rewrite_record("job--api", lambda record: record["kind"].update(final_checks=["make evil"]))

    assert project.rolemux("implement", "job--api").code == "UNTRUSTED"
    assert "make evil" in project.rolemux("trust", "job").error["message"]


def test_a_gate_with_no_checks_says_so_first(project):
    planned(project)
    quick, checked = (
        project.at_gate(),
        project.at_gate("B", "--check", "true", scope="b.py", files={"b.py": "1"}),
    )

    assert "No check covers the whole project" in first_words(project, "job")
    assert "No checks were run" in first_words(project, quick.id)
    assert first_words(project, checked.id) == "## Summary"


def test_amend_adds_and_drops_one_check_and_the_gate_tells(project):
    gate = project.at_gate("Change a", "--check", "true", "--check", LINT)
    project.reviewer.will(approve())
    mistyped = project.rolemux("amend", gate.id, "--drop-check", "lint", "--human-confirmed")
    assert mistyped.exit_code == 2 and LINT in mistyped.error["message"]

    amended = project.rolemux(
        "amend", gate.id, "--drop-check", LINT, "--add-check", "pwd", "--human-confirmed"
    )

    report = project.rolemux("approval", "show", project.follow(amended).id).report
    assert checks_run(project, gate.id) == ["true", "pwd"] and f"dropped\n```\n{LINT}\n" in report


def test_a_planners_check_can_be_dropped_at_the_plans_gate(project):
    planned(project, checks=[SUITE, LINT])

    amended = project.rolemux("amend", "job", "--drop-check", LINT, "--add-check", "pwd", "--human-confirmed")

    assert (amended.status, len(project.reviewer.requests)) == ("approval_required", 1)
    assert "pwd" in project.rolemux("approval", "show", "job").report
    built(project, amended)

    assert checks_run(project, "job--integration") == ["true", SUITE, "pwd"]


@pytest.mark.parametrize(
    "check",
    [
        'source .venv/bin/activate && test "$ACTIVE" = yes',
        "cd . && [[ -f a.py ]]",
        "set -euo pipefail; true | true",
        "diff a.py <(cat a.py)",
        ". ./.venv/bin/activate",
    ],
)
def test_a_check_may_be_written_for_bash(project, check):
    project.write(".venv/bin/activate", "ACTIVE=yes\n")

    project.at_gate("Change a", "--check", check)


@pytest.mark.parametrize("words", ["--source src", "'; source x'", "source"])
def test_any_other_check_runs_in_sh_as_ever(project, words):
    project.at_gate("Change a", "--check", f'test "$(basename "$0")" = sh && echo {words}')


def test_the_task_may_create_what_its_check_runs(project):
    script = "#!/bin/sh\n"
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("t.sh", script), done())
    project.reviewer.will(approve())
    check = "test -f t.sh && chmod +x t.sh; ./t.sh"

    assert project.rolemux("run", "Change a", "--scope", "a.py,t.sh", "--check", check).approval_id


@pytest.mark.parametrize("fix", [[write("a.py", "a = 3\n"), done()], [done("pytest is not installed")]])
def test_a_check_that_cannot_start_gets_one_fix_and_then_stops(project, fix):
    project.implementer.will(write("a.py", "a = 2\n"), done(), *fix)

    stopped = project.rolemux("run", "Change a", "--scope", "a.py", "--check", "pytset", "--id", "job")

    assert (stopped.code, len(project.implementer.requests)) == ("CHECK_CANNOT_START", 2)
    assert "rolemux log job --checks" in stopped.error["message"] and "--drop-check" in stopped.hint
    assert project.rolemux("retry", "job").code == "CHECK_CANNOT_START"
    project.reviewer.will(approve())
    amended = project.rolemux(
        "amend", "job", "--drop-check", "pytset", "--add-check", "true", "--human-confirmed"
    )
    assert project.follow(amended).status == "approval_required"


@pytest.mark.parametrize("way_on", [["resume", "job"], ["tell", "job", "I have installed it."]])
def test_the_everyday_commands_go_on_once_the_missing_program_is_there(project, tmp_path, way_on):
    program = tmp_path / "pytset"
    project.implementer.will(write("a.py", "a = 2\n"), done(), done("It is not installed."))
    project.rolemux("run", "Change a", "--scope", "a.py", "--check", program, "--id", "job")
    assert project.rolemux("resume", "job").code == "CHECK_CANNOT_START"
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    project.implementer.will(done("Nothing to change."))
    project.reviewer.will(approve())

    assert project.rolemux(*way_on).status == "approval_required"
