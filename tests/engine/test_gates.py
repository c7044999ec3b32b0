from pathlib import Path

from tests.support.scripted import approve, done, write


def test_approve_and_discuss_call_no_model_and_discuss_leaves_the_gate_open(project):
    gate = project.at_gate()

    discussed = project.decide(gate, "discuss", "Why two?")

    assert (discussed.exit_code, discussed.approval_id) == (3, gate.approval_id)
    assert "Why two?" in Path(discussed.artifact_path).read_text()
    assert project.decide(gate).phase == "completed"
    assert project.provider.request_count == 2


def test_request_changes_is_a_major_finding_that_needs_a_new_review_and_gate(project):
    gate = project.at_gate()
    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve("F1"))

    fixed = project.decide(gate, "request_changes", "Make it three")

    assert (fixed.status, fixed.findings[0]["severity"]) == ("fixed", "major")
    assert len({request.session for request in project.implementer.requests}) == 1
    assert "Make it three" in project.implementer.last_request.prompt
    second = project.follow(fixed)
    assert "Make it three" in project.reviewer.last_request.prompt
    assert second.approval_id != gate.approval_id
    assert (project.decide(gate).exit_code, project.decide(gate).code) == (2, "STALE_GATE")


def test_request_changes_adds_a_round_when_none_is_left(project):
    project.configure("review_max_rounds = 1")
    gate = project.at_gate()
    project.implementer.will(write("a.py", "a = 3\n"), done())

    fixed = project.decide(gate, "request_changes", "Make it three")

    assert (fixed.status, fixed.max_rounds, fixed.can_review) == ("fixed", 2, True)


def test_repeating_a_decision_is_harmless_and_a_conflicting_one_is_refused(project):
    gate = project.at_gate()
    project.decide(gate)
    stored = project.stored_state()

    assert project.decide(gate).phase == "completed"
    assert project.decide(gate, "request_changes", "No").code == "STALE_GATE"
    assert project.decide(gate, "discuss").code == "STALE_GATE"
    assert project.stored_state() == stored


def test_repeating_request_changes_makes_no_second_fix(project):
    gate = project.at_gate()
    project.implementer.will(write("a.py", "a = 3\n"), done())

    results = [project.decide(gate, "request_changes", "Three") for _ in range(2)]

    assert [result.status for result in results] == ["fixed", "fixed"]
    assert len(project.implementer.requests) == 2


def test_approving_after_scoped_files_changed_needs_new_checks_and_a_review_of_the_delta(project, tmp_path):
    project.configure("review_max_rounds = 1")
    gate = project.at_gate("Change a", "--check", f"echo ran >> {tmp_path}/log")
    project.write("a.py", "a = 'unreviewed'\n")
    project.reviewer.will(approve())

    assert project.rolemux("status", gate.id).status == "review_needed"
    refused = project.decide(gate)
    assert (refused.exit_code, refused.status, refused.phase) == (4, "review_needed", "code_review")
    second = project.follow(refused)

    assert "-a = 2\n+a = 'unreviewed'" in project.reviewer.last_request.prompt
    assert (tmp_path / "log").read_text() == "ran\nran\n"
    assert project.decide(second).phase == "completed"


def test_a_new_file_or_a_mode_change_in_the_scope_voids_the_gate_too(project):
    gate = project.at_gate(scope="a.py,src")

    project.write("src/new.py", "")
    assert project.rolemux("approval", "show", gate.id).status == "review_needed"
    (project.root / "src/new.py").unlink()
    project.write("notes.txt", "outside the scope\n")
    assert project.rolemux("approval", "show", gate.id).status == "approval_required"
    (project.root / "a.py").chmod(0o755)
    assert project.decide(gate).status == "review_needed"


def test_a_decision_needs_a_person(project):
    gate = project.at_gate()

    refused = project.rolemux(
        "approval", "respond", gate.id, "--gate", gate.approval_id, "--decision", "approve"
    )

    assert refused.exit_code == 2 and "--human-confirmed" in refused.error["message"]
    assert project.rolemux("status", gate.id).status == "approval_required"


def test_the_report_shows_summary_findings_checks_files_and_usage(project):
    project.implementer.will(write("a.py", "a = 2\n"), done("Doubled a <!-- hidden --> \x1b[2J"))
    project.reviewer.will(approve(minor="a clearer name"))

    gate = project.rolemux("run", "Change a", "--scope", "a.py", "--check", "test -f a.py")

    report = Path(gate.artifact_path).read_text()
    for expected in (
        "Doubled a \\<!--",
        "a.py:1: a clearer name",
        "test -f a.py",
        "M  a.py  +1 -1",
        "100 tokens",
    ):
        assert expected in report
    assert "\x1b" not in report


def test_commits_made_meanwhile_count_and_the_gate_names_them(project):
    project.implementer.will(write("src/b.py", "b = 2\n"), done())
    project.reviewer.will(approve())
    task = project.implemented(scope="src")
    project.commit({"src/c.py": "c = 1\n"}, "Add c by hand")
    project.commit({"notes.txt": "more\n"}, "Unrelated")

    gate = project.rolemux("code", "review", task)

    assert gate.changed_files == ["src/b.py", "src/c.py"]
    assert (
        "Add c by hand" in gate.advisories["HEAD_MOVED"] and "Unrelated" not in gate.advisories["HEAD_MOVED"]
    )
