"""A reviewer proves a finding with a command, which RoleMux runs in the real sandbox."""

import pytest

from tests.sandbox.world import working_sandbox
from tests.support.scripted import approve, done, fail, finding, reply, unit, write

REPRO = "grep -q 'a = 2' a.py || { echo \"wanted 2, got $(cat a.py)\"; exit 1; }"
WRONG, RIGHT = (write("a.py", "a = 3\n"), done()), (write("a.py", "a = 2\n"), done())


@pytest.fixture(autouse=True)
def sandboxed():
    working_sandbox()


def proves(repro, message="Off by one.", resolved=()):
    findings = [finding(message) | {"repro": repro}]
    return reply({"verdict": "changes_requested", "resolved": resolved, "findings": findings})


def run(project):
    return project.rolemux("run", "Change a", "--scope", "a.py", "--id", "job")


def test_a_repro_fails_for_the_implementer_and_passes_for_the_reviewer_and_the_gate(project):
    project.implementer.will(*WRONG, *RIGHT)
    project.reviewer.will(proves(REPRO), approve("F1"))

    fixed = project.rolemux("code", "review", project.implemented("Change a", "--id", "job"))

    assert [(each["repro"], each["repro_result"]) for each in fixed.findings] == [(REPRO, "fails")]
    assert "`repro`" in project.reviewer.last_request.turn.instructions
    assert all(text in project.implementer.last_request.prompt for text in (REPRO, "wanted 2, got a = 3"))
    project.follow(fixed)
    assert "it passes" in project.reviewer.last_request.prompt
    report = project.rolemux("approval", "show", "job").report
    assert "Off by one. Its repro passes." in report and REPRO in report
    assert "got a = 3" not in project.git("log", "-p", "refs/rolemux/tasks/job")


def test_only_the_reviewer_resolves_a_finding_whatever_its_repro_says(project):
    project.implementer.will(*WRONG, *RIGHT, write("a.py", "a = 4\n"), done())
    project.reviewer.will(proves(REPRO), reply({"verdict": "changes_requested"}), approve("F1"))

    gate = run(project)

    assert gate.review_round == 3 and "wanted 2, got a = 4" in project.reviewer.last_request.prompt
    report = project.rolemux("approval", "show", "job").report
    assert "Its repro FAILS." in report and "wanted 2, got a = 4" in report


@pytest.mark.parametrize("useless", ["echo all is well", "pyhton -c 1"])
def test_a_repro_that_shows_nothing_goes_back_and_the_finding_can_be_withdrawn(project, useless):
    project.implementer.will(*RIGHT)
    project.reviewer.will(proves(useless), approve())

    gate = run(project)

    assert (gate.status, gate.review_round, gate.findings) == ("approval_required", 1, None)
    assert (
        useless in project.reviewer.last_request.prompt
        and "+a = 2" not in project.reviewer.last_request.prompt
    )


def test_it_goes_back_only_once_even_across_a_failure(project):
    project.implementer.will(*WRONG, *RIGHT)
    project.reviewer.will(proves("true"), fail("PROVIDER_UNAVAILABLE"), proves("true # again"))
    task = project.implemented()
    assert project.rolemux("code", "review", task).code == "PROVIDER_UNAVAILABLE"

    fixed = project.rolemux("retry", task)

    assert (fixed.status, len(project.reviewer.requests)) == ("fixed", 3)
    assert [each["repro_result"] for each in fixed.findings] == ["passes"]


def test_a_session_that_is_lost_meanwhile_is_briefed_afresh(project):
    project.implementer.will(*RIGHT)
    project.reviewer.will(proves("true"), fail("SESSION_LOST"), approve())
    lost = project.rolemux("code", "review", project.implemented())
    project.provider.sessions.clear()

    assert project.follow(lost).status == "approval_required"
    assert all(text in project.reviewer.last_request.prompt for text in ("+a = 2", "show nothing"))


def test_a_later_fix_that_brings_a_fault_back_is_told_to_the_reviewer(project):
    project.implementer.will(*WRONG, *RIGHT, *WRONG)
    project.reviewer.will(proves(REPRO), proves(None, "A name.", resolved=["F1"]), approve("F2"))

    run(project)

    assert "Resolved findings whose repro fails" in project.reviewer.last_request.prompt


def test_a_units_proof_reaches_the_last_gate(project):
    job = project.approved_plan(unit("api", "a.py"), complexity="small")
    project.implementer.will(*WRONG, *RIGHT)
    project.reviewer.will(proves(f"{REPRO}; echo it is two"), approve("F1"))

    project.rolemux("resume", job)

    report = project.rolemux("approval", "show", job).report
    assert "api F1: Its repro passes." in report and "\nit is two\n" in report
    assert [each["finding"] for each in project.rolemux("log", job, "--checks").checks] == ["F1"]


def test_a_later_unit_that_brings_a_fault_back_is_caught_at_integration(project):
    job = project.approved_plan(unit("api", "a.py"), unit("more", "a.py", after=["api"]))
    project.implementer.will(*WRONG, *RIGHT, write("a.py", "a = 4\n"), done())
    project.reviewer.will(proves(REPRO), approve("F1"), approve(), approve())

    project.rolemux("resume", job)

    assert "whose repro fails" in project.reviewer.last_request.prompt
    assert "wanted 2, got a = 4" in project.rolemux("approval", "show", job).report


def test_a_repro_changes_nothing_and_sees_no_key(project, home, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "planted-key-1")
    project.implementer.will(*WRONG, *RIGHT)
    repro = f"echo x > notes.txt; echo x > {home}/planted; echo key=${{SHOP_API_KEY:-none}}; exit 1"
    project.reviewer.will(proves(repro), approve("F1"))

    run(project)

    assert project.read("notes.txt") == "notes\n" and not (home / "planted").exists()
    assert "key=none" in project.implementer.last_request.prompt


@pytest.mark.parametrize("mode", ["listed", "off"])
def test_without_a_sandbox_no_repro_is_asked_for_or_run(project, tmp_path, mode):
    project.configure(f'[sandbox]\nmode = "{mode}"')
    project.implementer.will(*WRONG, *RIGHT)
    project.reviewer.will(proves(f"touch {tmp_path}/ran"), approve("F1"))

    run(project)

    assert (
        not (tmp_path / "ran").exists() and "`repro`" not in project.reviewer.last_request.turn.instructions
    )
    assert "Its repro could not be run." in project.rolemux("approval", "show", "job").report
