"""`approve --with-edits` and `plan edit`: what a person changes by hand, with no model called."""

import json

import pytest

from tests.support.scripted import approve, fail, plan, reject, unit

FILES = {"a.py": "a = 2\n", "extra.py": "x = 1\n"}
NOT_BAD = "! grep -q bad a.py"


def with_edits(project, gate):
    return project.rolemux("approve", "--with-edits", "--gate", gate.approval_id, "--human-confirmed")


def test_edits_and_dropped_files_are_checked_named_and_committed(project):
    gate = project.at_gate("Change a", "--check", NOT_BAD, scope="*.py", files=FILES | {"c.py": "c\n"})
    project.write("a.py", "a = 3\n")
    (project.root / "extra.py").unlink()
    requests = project.provider.request_count

    assert project.rolemux("approve", "--with-edits", "--human-confirmed").code == "CONFIRMATION_REQUIRED"
    assert with_edits(project, gate).phase == "completed"

    assert project.provider.request_count == requests
    assert project.rolemux("commit").changed_files == ["a.py", "c.py"]
    assert project.git("show", "HEAD:a.py") == "a = 3\n"
    note = json.loads(project.git("notes", "--ref=rolemux", "show"))
    assert note["person_only"] == ["a.py", "extra.py"]


def test_an_edit_that_fails_a_check_is_not_approved_until_it_is_mended(project):
    gate = project.at_gate("Change a", "--check", NOT_BAD)
    project.write("a.py", "a = bad\n")

    failed = with_edits(project, gate)

    assert (failed.exit_code, failed.code, failed.failed_check) == (5, "CHECK_FAILED", NOT_BAD)
    assert project.rolemux("commit").exit_code == 2
    project.write("a.py", "a = 3\n")
    assert with_edits(project, gate).phase == "completed"


def test_what_a_generator_makes_of_the_edits_needs_an_approval_of_its_own(project):
    gate = project.at_gate("Change a", "--generate", "cp a.py copy.py", scope="*.py")
    project.write("a.py", "a = 3\n")

    again = with_edits(project, gate)

    assert again.status == "approval_required" and again.approval_id != gate.approval_id
    assert again.advisories["PERSON_ONLY"].endswith("a.py, copy.py")


def test_on_a_terminal_the_person_sees_their_edits_before_they_accept_them(project):
    project.at_gate()
    project.write("a.py", "a = 3\n")
    assert "rolemux resume" in project.typing("n\n", "approve")[1]

    code, screen = project.typing("y\n", "approve")

    assert code == 0 and "-a = 2\n+a = 3" in screen


def test_edits_cannot_pass_a_reviewers_rejection(project):
    gate = project.at_gate()
    project.write("a.py", "a = 3\n")
    project.reviewer.will(reject("Wrong"))
    project.implementer.will(fail("PROVIDER_UNAVAILABLE"))
    project.rolemux("resume")

    assert with_edits(project, gate).code == "WRONG_PHASE"


@pytest.fixture
def gate(project):
    project.planner.will(plan(unit("one"), unit("two")))
    project.reviewer.will(approve())
    return project.rolemux("run", "The whole job", "--id", "job")


ONE_UNIT = "summary: Less\ncomplexity: small\nunits:\n- {id: one, objective: Just this, scope: [one.py]}\n"


def from_file(project, home, text):
    (home / "plan.yaml").write_bytes(text.encode())
    return project.rolemux("plan", "edit", "--from", home / "plan.yaml", "--human-confirmed")


@pytest.mark.parametrize(
    "text",
    [
        ONE_UNIT,
        ONE_UNIT.replace(": ", ":\N{NO-BREAK SPACE}"),
        "\ufeff" + ONE_UNIT.replace("\n", "\r\n"),
        '{\n\t"summary": "Less", "complexity": "small",\n\t"units": [{"id": "one", "objective": "Just this", '
        '"scope": ["one.py"]}]}',
    ],
)
def test_an_edited_plan_gets_a_new_gate_and_its_planner_hears_of_it(project, home, gate, text):
    edited = from_file(project, home, text)

    assert edited.status == "approval_required" and project.provider.request_count == 2
    assert edited.advisories["PERSON_ONLY"].endswith("one, two")
    assert project.decide(gate).code == "STALE_GATE"
    project.planner.will(plan(unit("three")))
    project.decide(edited, "request_changes", "More")
    assert "Just this" in project.planner.last_request.prompt


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "needs `summary`"),
        ("units: [", "line 1"),
        ('{"checks": ["make"], "checks": []}', "'checks' twice"),
        ("checks: [make]\nchecks: []", 'duplicate key "checks"'),
        (f"```yaml\n{ONE_UNIT}```", "Markdown fence"),
        (ONE_UNIT.replace("scope:", "check: [make], scope:"), "checks"),
        (ONE_UNIT.replace("one.py", "../x"), ".."),
        (ONE_UNIT.replace("scope:", "depends_on: [nine], scope:"), "nine"),
    ],
)
def test_a_bad_plan_changes_nothing(project, home, gate, text, said):
    refused = from_file(project, home, text)

    assert refused.code == "BAD_PLAN" and said in refused.error["message"]
    assert project.rolemux("status").approval_id == gate.approval_id


def test_an_invalid_edit_is_kept_for_another_try(project, gate, monkeypatch):
    monkeypatch.setenv("GIT_EDITOR", "sed -i.bak -e s/medium/middling/ -e 's/The plan/My plan/'")
    assert "is kept" in project.typing("", "plan", "edit")[1]

    monkeypatch.setenv("GIT_EDITOR", "sed -i.bak s/middling/medium/")

    assert project.typing("", "plan", "edit")[0] == 3
    assert project.rolemux("approval", "show").summary == "My plan."


@pytest.mark.parametrize(
    "text", ["First this.\nThen: that # too", "  Indented\n\n less \nEnd", "a\r\nb\x85c\n"]
)
def test_the_editor_gives_back_text_of_several_lines_as_it_was(project, monkeypatch, text):
    project.planner.will(plan(unit("one", instructions=text), summary="One line.\nAnother."))
    project.reviewer.will(approve())
    project.rolemux("run", "The whole job")
    monkeypatch.setenv("GIT_EDITOR", "grep -qx '  Another.'")

    assert "The plan is as it was" in project.typing("", "plan", "edit")[1]
