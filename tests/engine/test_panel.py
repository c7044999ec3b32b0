import threading

import pytest

from tests.support.scripted import approve, done, fail, meanwhile, plan, reject, unit, write


@pytest.fixture
def member(project):
    project.configure('[[panel]]\nprovider = "claude"\nmodel = "member"\n')
    return project.provider.actor("member")


def test_the_panel_reviews_at_the_same_time_as_one_round_and_one_blocker_blocks(project, member):
    together = meanwhile(threading.Barrier(2, timeout=60).wait)
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(together, approve(), approve())
    member.will(together, reject("a race"), approve("F1"))

    fixed = project.rolemux("code", "review", project.implemented())

    assert (fixed.status, fixed.review_round) == ("fixed", 1)
    assert (fixed.findings[0]["reviewer"], fixed.findings[0]["model"]) == ("panel_1", "claude/member")
    assert project.follow(fixed).status == "approval_required"
    assert [request.session for request in member.requests] == ["member-1"] * 2
    assert (
        "+a = 3" in project.reviewer.last_request.prompt
        and "a race" not in project.reviewer.last_request.history
    )


def test_only_its_own_reviewer_resolves_a_finding(project, member):
    for number in (2, 3, 4):
        project.implementer.will(write("a.py", f"a = {number}\n"), done())
    project.reviewer.will(approve(), approve("F1"))
    member.will(reject("a race"), reject())

    result = project.follow(project.rolemux("code", "review", project.implemented()))

    assert (result.status, [each["id"] for each in result.findings]) == ("fixed", ["F1"])


def test_a_member_that_fails_is_no_approval_and_retry_asks_only_that_member(project, member):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    member.will(fail("RATE_LIMITED"), approve())

    failed = project.rolemux("code", "review", project.implemented())

    assert (failed.code, failed.role, failed.review_round) == ("RATE_LIMITED", "panel_1", 0)
    assert project.follow(failed).status == "approval_required"
    assert (len(project.reviewer.requests), len(member.requests)) == (1, 2)


def test_a_kept_verdict_is_dropped_when_the_files_change_before_the_retry(project, member):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve(), approve())
    member.will(fail("RATE_LIMITED"), approve())
    failed = project.rolemux("code", "review", project.implemented())
    project.write("a.py", "a = 'later'\n")

    assert project.follow(failed).status == "approval_required"
    assert "+a = 'later'" in project.reviewer.last_request.prompt


def test_the_panel_joins_only_the_final_review_of_a_plan(project, member):
    job = project.approved_plan(unit("api"), unit("cli"))
    project.approved_unit(job, "api")
    project.approved_unit(job, "cli")
    assert member.requests == []
    project.reviewer.will(approve())
    member.will(approve())

    assert project.rolemux("work", "integrate", job).status == "approval_required"
    assert len(member.requests) == 1


def test_for_a_one_unit_plan_that_is_the_units_review(project, member):
    job = project.approved_plan(unit("api"), complexity="trivial")
    member.will(approve())
    project.approved_unit(job, "api")

    assert project.rolemux("work", "integrate", job).status == "approval_required"
    assert len(member.requests) == 1


def test_the_panel_joins_a_review_of_ones_own_change(project, member):
    project.write("a.py", "a = 2\n")
    project.reviewer.will(approve())
    member.will(reject("a race"))

    assert project.rolemux("review").code == "CHANGES_REQUESTED"


def test_a_plan_that_shrinks_to_one_approved_unit_still_meets_the_panel(project, member):
    job = project.approved_plan(unit("api"), unit("cli"))
    project.approved_unit(job, "api")
    project.planner.will(plan(complexity="small"))
    project.reviewer.will(approve(), approve())
    member.will(approve())
    project.decide(project.follow(project.rolemux("plan", "revise", job, "--feedback", "Drop the command")))

    assert project.rolemux("work", "integrate", job).status == "approval_required"
    assert len(member.requests) == 1
