import threading

from rolemux.commands.code import code_review
from rolemux.commands.implement import implement
from tests.support.scripted import approve, ask, done, meanwhile, unit, write
from tests.support.waiting import wait_until

WANTS_TWO = "grep -q 'a = 2' a.py || { echo expected two; exit 3; }"


def test_a_failed_check_gets_one_fix_with_no_review_and_no_round(project):
    project.implementer.will(write("a.py", "a = 3\n"), done(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    fixed = project.rolemux("code", "review", project.implemented("Change a", "--check", WANTS_TWO))

    assert (fixed.status, fixed.review_round, project.reviewer.requests) == ("fixed", 0, [])
    assert "exited with 3" in project.implementer.last_request.prompt
    assert "\nexpected two\n" in project.implementer.last_request.prompt
    assert project.follow(fixed).status == "approval_required"


def test_the_implementer_may_answer_a_failed_check_with_a_question(project):
    project.implementer.will(write("a.py", "a = 3\n"), done(), ask("Is the check right?"))

    result = project.rolemux("code", "review", project.implemented("Change a", "--check", "false"))

    assert result.status == "needs_input" and result.question.startswith("Is the check right?")


def test_five_failures_in_a_row_are_exhausted_and_amend_corrects_the_check(project):
    for number in range(2, 7):
        project.implementer.will(write("a.py", f"a = {number}\n"), done())
    project.reviewer.will(approve())

    spent = project.rolemux("run", "Change a", "--scope", "a.py", "--check", "false")
    assert (spent.exit_code, spent.status, len(project.implementer.requests)) == (7, "exhausted", 5)
    amended = project.rolemux("amend", spent.id, "--check", "true", "--human-confirmed")

    assert project.follow(amended).status == "approval_required"


def test_generators_run_before_checks_and_the_snapshot_comes_last(project):
    gate = project.at_gate(
        "Change a",
        *("--generate", "echo GENERATED | tr A-Z a-z | rev > a.gen"),
        *("--check", "test -f a.gen && echo from_the_check > a.out"),
        scope="a.*",
    )

    assert gate.changed_files == ["a.gen", "a.out", "a.py"]
    prompt = project.reviewer.last_request.prompt
    assert "a.gen: added, generated, 10 bytes" in prompt and "detareneg" not in prompt
    assert "a.gen" in gate.advisories["NOT_IN_PROMPT"]


def test_a_formatter_cannot_hide_hand_written_code_from_the_reviewer(project):
    project.at_gate("Change a", "--generate", "echo '# formatted' >> a.py", files={"a.py": "by_hand = 1\n"})

    assert "+by_hand = 1" in project.reviewer.last_request.prompt


def test_configured_checks_run_for_a_quick_task(project, tmp_path):
    project.configure(f'checks = ["echo $ROLEMUX_WORKER > {tmp_path}/ran"]')

    project.at_gate()

    assert (tmp_path / "ran").read_text() == "1\n"


def test_a_check_that_hangs_times_out_and_fails(project):
    project.configure("check_timeout_seconds = 1")
    project.implementer.will(write("a.py", "a = 2\n"), done(), ask("Why does it hang?"))

    project.rolemux("code", "review", project.implemented("Change a", "--check", "sleep 600"))

    assert "timed out" in project.implementer.last_request.prompt


def test_checks_of_two_tasks_do_not_overlap(project, tmp_path):
    alone = f"mkdir {tmp_path}/busy && sleep 0.3 && rmdir {tmp_path}/busy"
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("c.py", "c = 1\n"), done())
    project.reviewer.will(approve(), approve())
    tasks = [project.implemented("Change it", "--check", alone, scope=path) for path in ("a.py", "c.py")]

    results = project.at_once(*(lambda ws, task=task: code_review(ws, task) for task in tasks))

    assert [outcome.result.status for outcome in results] == ["approval_required"] * 2


def test_a_check_that_fails_while_another_unit_writes_runs_again_after_that_turn(project):
    broken, announced = threading.Event(), []
    project.approved_plan(unit("a", checks=["grep -q mended c.py"]), unit("c"))
    project.implementer.will(write("a.py", "a = 2\n"), done(), when="Build a")
    project.implementer.will(
        write("c.py", "broken\n"),
        meanwhile(broken.set),
        meanwhile(lambda: wait_until(lambda: project_has_output(project, "job--a"))),
        write("c.py", "mended\n"),
        done(),
        when="Build c",
    )
    project.reviewer.will(approve())
    project.follow(project.rolemux("work", "start", "job", "a"))
    project.rolemux("work", "start", "job", "c")

    def review_a(workspace):
        broken.wait(60)
        workspace.announce = lambda _, line: announced.append(line)
        return code_review(workspace, "job--a")

    review, _ = project.at_once(review_a, lambda ws: implement(ws, "job--c"))
    assert announced.count("$ grep -q mended c.py") == 2
    assert review.result.status == "approved" and not review.result.out_of_scope


def project_has_output(project, task):
    return any(project.root.glob(f".git/rolemux/tasks/{task}/outputs/check-*"))


def test_amend_corrects_a_generator(project):
    project.implementer.will(write("a.py", "a = 2\n"), done(), done())
    project.reviewer.will(approve())
    stalled = project.rolemux("run", "Change a", "--scope", "a.py", "--generate", "lokc", "--check", "true")

    amended = project.rolemux("amend", stalled.id, "--generate", "echo lock", "--human-confirmed")

    assert project.follow(amended).status == "approval_required"
    assert project.rolemux("status", stalled.id, "--full").checks == ["true"]
