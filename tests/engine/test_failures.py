import pytest

from rolemux.providers.protocol import SessionKnown
from tests.support.scripted import approve, ask, done, fail, meanwhile, reject, write


@pytest.mark.parametrize(
    ("code", "action"),
    [
        ("RATE_LIMITED", "retry"),
        ("PROVIDER_UNAVAILABLE", "retry"),
        ("AUTH_REQUIRED", "inspect"),
        ("MODEL_MISMATCH", "inspect"),
    ],
)
def test_a_provider_failure_costs_no_round_and_changes_no_setting(project, code, action):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(fail(code), approve())

    failed = project.rolemux("code", "review", project.implemented())

    assert (failed.exit_code, failed.status, failed.code) == (5, "failed", code)
    assert (failed.next_action, failed.review_round) == (action, 0)
    assert project.rolemux("status", failed.id).failure["code"] == code
    assert project.rolemux("retry", failed.id).review_round == 1
    first, second = project.reviewer.requests
    assert (second.session, second.turn.profile) == (first.session, first.turn.profile)


def test_a_rate_limit_says_when_to_retry(project):
    project.implementer.will(fail("RATE_LIMITED", retry_at=1_800_000_000))

    error = project.rolemux("implement", project.started()).error

    assert (error["retry_at"], error["retryable"]) == ("2027-01-15T08:00:00Z", True)


def test_a_models_prose_is_never_taken_for_a_failure(project):
    project.implementer.will(write("a.py", "a = 2\n"), done("429: rate limit exceeded, please log in"))

    assert project.rolemux("implement", project.started()).status == "implemented"


def test_retry_finishes_a_failed_fix_without_asking_for_the_verdict_again(project):
    project.implementer.will(
        write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), fail("RATE_LIMITED"), done()
    )
    project.reviewer.will(reject("wrong"))
    failed = project.rolemux("code", "review", project.implemented())

    retried = project.follow(failed)

    assert (retried.status, retried.review_round, len(project.reviewer.requests)) == ("fixed", 1, 1)
    assert "cut short" in project.implementer.last_request.prompt


def test_an_answer_survives_the_failure_of_its_turn(project):
    project.implementer.will(ask("Which?"), fail("PROVIDER_UNAVAILABLE"), write("a.py", "a = 2\n"), done())
    task = project.rolemux("implement", project.started()).id

    failed = project.rolemux("implement", "answer", task, "--answer", "The second")

    assert project.follow(failed).status == "implemented"
    assert "The second" in project.implementer.last_request.prompt


def test_a_lost_session_is_replaced_only_on_request_and_briefed_from_the_task(project):
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(reject("off by one"), approve("F1"))
    task = project.implemented("Fix the loop")
    project.provider.sessions.clear()

    assert project.rolemux("code", "review", task).code == "SESSION_LOST"
    assert project.rolemux("retry", task).code == "SESSION_LOST"
    assert project.rolemux("resume", task).code == "SESSION_LOST"
    fixed = project.rolemux("retry", task, "--fresh-session")

    assert all(text in project.implementer.last_request.prompt for text in ("Fix the loop", "off by one"))
    assert project.follow(fixed).status == "approval_required"
    assert len({request.session for request in project.reviewer.requests}) == 1


def test_a_fresh_reviewer_gets_the_whole_diff_and_the_open_findings(project):
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(reject("off by one"), approve("F1"))
    fixed = project.rolemux("code", "review", project.implemented("Fix the loop"))
    project.provider.sessions.clear()

    project.follow(project.follow(fixed))

    assert all(
        text in project.reviewer.last_request.prompt for text in ("Fix the loop", "F1", "-a = 1\n+a = 3")
    )


def test_a_session_that_died_before_it_was_saved_simply_starts_again(project):
    project.implementer.will(fail("PROVIDER_UNAVAILABLE"), write("a.py", "a = 2\n"), done())
    failed = project.rolemux("implement", project.started())
    project.provider.sessions.clear()

    assert project.follow(failed).status == "implemented"


def test_a_provider_that_swaps_the_session_is_caught(project):
    project.implementer.will(ask("Which?"), SessionKnown("another"), done())
    task = project.rolemux("implement", project.started()).id

    assert project.rolemux("implement", "answer", task, "--answer", "This").code == "SESSION_LOST"


def test_amend_moves_a_stuck_task_to_another_model(project):
    project.implementer.will(write("a.py", "a = 2\n"), fail("RATE_LIMITED"))
    other = project.provider.actor("other")
    other.will(done())
    task = project.rolemux("implement", project.started("Fix the loop")).id
    move = ("amend", task, "--role", "implementer", "--runner", "codex", "--model", "other")

    assert project.rolemux(*move).code == "CONFIRMATION_REQUIRED"
    assert project.rolemux(*move, "--human-confirmed").exit_code == 0
    finished = project.rolemux("retry", task)

    assert (finished.status, finished.changed_files) == ("implemented", ["a.py"])
    assert other.last_request.turn.session is None and "Fix the loop" in other.last_request.prompt
    assert project.rolemux("usage", task).roles["implementer"]["models"] == [
        "claude/implementer",
        "codex/other",
    ]


def test_a_second_command_on_a_busy_task_is_in_flight_and_status_shows_the_work(project):
    seen = {}

    def look():
        seen.update({name: project.rolemux(name, task) for name in ("implement", "abandon", "status")})
        seen["wait"] = project.rolemux("wait", task, "--timeout", "0")

    project.implementer.will(write("a.py", "a = 2\n"), meanwhile(look), done())
    task = project.started()

    assert project.rolemux("implement", task).status == "implemented"
    assert {(result.status, result.next_action) for result in seen.values()} == {("in_flight", "wait")}
    assert [result.exit_code for result in seen.values()] == [6, 6, 0, 6]
    assert (seen["status"].role, seen["status"].last_activity) == ("implementer", "Write a.py")


def test_adopt_takes_files_finished_by_hand_on_to_review(project):
    task = project.started()
    assert project.rolemux("work", "adopt", task, "--note", "Nothing yet").exit_code == 2
    project.write("a.py", "a = 'by hand'\n")
    project.reviewer.will(approve())

    adopted = project.rolemux("work", "adopt", task, "--note", "I did it myself")

    assert (adopted.status, project.provider.request_count) == ("implemented", 0)
    assert project.follow(adopted).status == "approval_required"
    assert all(text in project.reviewer.last_request.prompt for text in ("I did it myself", "+a = 'by hand'"))


def test_abandon_ends_a_task_and_keeps_its_record_and_files(project):
    gate = project.at_gate()

    assert project.rolemux("abandon", gate.id).phase == "abandoned"
    assert project.decide(gate).exit_code == 2
    assert project.rolemux("code", "review", gate.id).exit_code == 2
    assert project.read("a.py") == "a = 2\n" and "+a = 2" in project.rolemux("diff", gate.id).diff
    assert project.rolemux("log", gate.id).entries[-1]["subject"] == "Abandon"


class Killed(BaseException):
    """Nothing catches it, so nothing is recorded."""


def test_a_verdict_that_had_arrived_when_rolemux_died_is_not_asked_for_again(project):
    def answer_then_die(turn):
        yield reject("off by one")
        raise Killed

    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(answer_then_die)
    task = project.implemented()
    with pytest.raises(Killed):
        project.rolemux("code", "review", task)

    assert project.rolemux("status", task).failure["code"] == "INTERRUPTED"
    fixed = project.rolemux("retry", task)
    assert (fixed.status, fixed.review_round, len(project.reviewer.requests)) == ("fixed", 1, 1)
