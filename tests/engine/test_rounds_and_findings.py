import json

import pytest

from tests.support.scripted import approve, done, finding, meanwhile, reject, reply, say, silence, write


def edits(*numbers):
    return [step for number in numbers for step in (write("a.py", f"a = {number}\n"), done())]


def test_approval_in_the_last_round_stands(project):
    project.configure("review_max_rounds = 2")
    project.implementer.will(*edits(2, 3))
    project.reviewer.will(reject("wrong"), approve("F1"))

    gate = project.rolemux("run", "Change a", "--scope", "a.py")

    assert (gate.status, gate.review_round, gate.can_review) == ("approval_required", 2, False)
    assert project.decide(gate).phase == "completed"


def test_rejection_in_the_last_round_is_exhausted_until_a_person_adds_rounds(project):
    project.configure("review_max_rounds = 1")
    project.implementer.will(*edits(2, 3))
    project.reviewer.will(reject("wrong"), approve("F1"))

    spent = project.rolemux("run", "Change a", "--scope", "a.py")
    assert (spent.exit_code, spent.status, spent.next_action, spent.next_command) == (
        7,
        "exhausted",
        "stop",
        None,
    )
    for again in (["code", "review"], ["retry"], ["implement"], ["resume"]):
        assert project.rolemux(*again, spent.id).status == "exhausted"
    assert project.provider.request_count == 2
    reopened = project.rolemux("budget", "extend", spent.id, "--review-rounds", "1", "--human-confirmed")

    assert project.follow(reopened).status == "approval_required"
    assert "wrong" in project.implementer.last_request.prompt


def test_a_limit_of_zero_is_unlimited(project):
    project.configure("review_max_rounds = 0")
    project.implementer.will(*edits(*range(2, 9)))
    project.reviewer.will(reject("wrong"), *[reject()] * 5, approve("F1"))

    gate = project.rolemux("run", "Change a", "--scope", "a.py")

    assert (gate.status, gate.review_round, gate.max_rounds) == ("approval_required", 7, 0)


def test_a_task_keeps_the_settings_that_it_started_with(project, home):
    project.implementer.will(*edits(2))
    task = project.started()
    (home / ".rolemux/config.toml").write_text("review_max_rounds = 1\npxpipe = false\n")

    result = project.rolemux("implement", task)

    assert (result.status, result.max_rounds) == ("implemented", 5)


def test_a_stored_task_without_a_round_limit_has_five(project):
    project.configure("review_max_rounds = 9")
    task = project.started()

    project.rewrite_record(task, lambda stored: stored["settings"].pop("review_max_rounds"))

    assert project.rolemux("status", task).max_rounds == 5


def test_findings_are_numbered_and_stay_open_until_resolved(project):
    project.implementer.will(*edits(2, 3, 4))
    project.reviewer.will(reject("first", "second"), reject("third", resolved=["F1"]))
    task = project.implemented()
    project.rolemux("code", "review", task)

    result = project.rolemux("code", "review", task)

    assert [(each["id"], each["message"]) for each in result.findings] == [("F2", "second"), ("F3", "third")]


def test_a_minor_finding_starts_no_fix_and_shows_at_the_gate(project):
    project.implementer.will(*edits(2))
    project.reviewer.will(approve(minor="a clearer name"))

    gate = project.rolemux("code", "review", project.implemented())

    assert (gate.status, gate.findings[0]["severity"]) == ("approval_required", "minor")
    assert "a clearer name" in project.rolemux("approval", "show", gate.id).report
    assert len(project.implementer.requests) == 1


def test_the_next_review_hears_why_a_finding_is_disputed(project):
    project.implementer.will(*edits(2), done(disputed={"F1": "n is inclusive here"}))
    project.reviewer.will(reject("off by one"), approve("F1"))

    fixed = project.rolemux("code", "review", project.implemented())

    assert fixed.status == "fixed"
    assert project.follow(fixed).status == "approval_required"
    assert "n is inclusive here" in project.reviewer.last_request.prompt


@pytest.fixture
def stalled(project):
    project.implementer.will(*edits(2), done("Looks right to me", disputed={"F9": "no such finding"}))
    project.reviewer.will(reject("wrong"), approve("F1"))
    result = project.rolemux("code", "review", project.implemented())
    assert (result.exit_code, result.status, result.next_action) == (5, "no_progress", "inspect")
    assert project.rolemux("retry", result.id).exit_code == 2
    assert project.rolemux("code", "review", result.id).exit_code == 2
    return result.id


def test_feedback_goes_on_after_no_progress(project, stalled):
    project.implementer.will(*edits(3))

    result = project.rolemux("retry", stalled, "--feedback", "Look at line 1")

    assert "Look at line 1" in project.implementer.last_request.prompt
    assert project.follow(result).status == "approval_required"


@pytest.mark.parametrize("command", [["retry"], ["code", "review"], ["resume"]])
def test_an_edit_by_hand_goes_on_after_no_progress(project, stalled, command):
    project.write("a.py", "a = 'by hand'\n")

    assert project.rolemux(*command, stalled).status == "approval_required"
    assert "by hand" in project.reviewer.last_request.prompt


def verdict(word, *findings):
    return reply({"verdict": word, "summary": "", "resolved": [], "findings": findings})


@pytest.mark.parametrize(
    "bad",
    [
        silence(),
        say("LGTM, approved!"),
        say('```json\n{"verdict": "approved"}\n``` or ```json\n{"verdict": "changes_requested"}\n```'),
        say(json.dumps({"verdict": "approved", "summary": "x" * 1_100_000})),
        reply(["approved"]),
        reply({"summary": "approved"}),
        verdict("APPROVED"),
        verdict("approved", finding("data loss", "blocker")),
        verdict("changes_requested"),
        verdict("changes_requested", finding("taste", "minor")),
    ],
    ids=range(10),
)
def test_an_invalid_verdict_gets_one_repair_request_and_then_is_a_bad_reply(project, bad):
    project.implementer.will(*edits(2))
    project.reviewer.will(bad, bad)

    result = project.rolemux("code", "review", project.implemented())

    assert (result.exit_code, result.code, result.review_round) == (5, "BAD_REPLY", 0)
    first, repair = project.reviewer.requests
    assert repair.session == first.session and "cannot be used" in repair.prompt


def test_an_approval_that_leaves_a_finding_open_is_repaired(project):
    project.implementer.will(*edits(2, 3))
    project.reviewer.will(reject("wrong"), approve(), approve("F1"))

    gate = project.rolemux("run", "Change a", "--scope", "a.py")

    assert (gate.status, gate.review_round) == ("approval_required", 2)
    assert "F1 would stay open" in project.reviewer.last_request.prompt


def test_a_reply_in_one_fenced_block_is_accepted(project):
    project.implementer.will(write("a.py", "a = 2\n"), say('Here:\n```json\n{"status": "done"}\n```'))

    assert project.rolemux("implement", project.started()).status == "implemented"


def test_a_review_is_void_when_scoped_files_change_under_it(project):
    project.implementer.will(*edits(2))
    project.reviewer.will(
        meanwhile(lambda: project.write("a.py", "a = 'slipped in'\n")), approve(), approve()
    )

    void = project.rolemux("code", "review", project.implemented())

    assert (void.exit_code, void.status, void.next_action, void.review_round) == (
        4,
        "review_needed",
        "retry",
        0,
    )
    assert project.follow(void).review_round == 1
    assert "slipped in" in project.reviewer.last_request.prompt
