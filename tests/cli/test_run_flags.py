"""`run --quick`, the role flags and `resume`."""

import pytest

from tests.support.scripted import approve, done, write


def models(project):
    profiles = project.rolemux("status", "--full").settings["profiles"]
    return {role: "/".join(each.values()) for role, each in profiles.items()}


def test_a_quick_run_needs_no_plan_and_no_scope(project):
    project.implementer.will(write("a.py", "a = 2\n"), write("deep/new.py", "n = 1\n"), done())
    project.reviewer.will(approve())

    gate = project.rolemux("run", "Change things", "--quick")

    assert (gate.approval_kind, gate.scope, gate.changed_files) == ("code", ["**"], ["a.py", "deep/new.py"])
    project.decide(gate)
    assert project.rolemux("commit").changed_files == ["a.py", "deep/new.py"]


def test_a_role_flag_holds_for_one_task_and_is_split_at_the_first_slash(project):
    project.configure('[profiles.code_reviewer]\nprovider = "codex"\nmodel = "strict"\neffort = "high"')

    project.started("Change a", "--reviewer", "openrouter/meta/llama")
    assert models(project) == {"implementer": "claude/implementer", "code_reviewer": "openrouter/meta/llama"}
    project.rolemux("abandon")
    project.started("Change a", "--reviewer", "codex/strict")
    assert models(project)["code_reviewer"] == "codex/strict/high"


def test_role_flags_need_no_configuration(project, home):
    (home / ".rolemux" / "config.toml").unlink()

    project.started("Change a", "--implementer", "claude/x", "--reviewer", "codex/y")

    assert models(project) == {"implementer": "claude/x", "code_reviewer": "codex/y"}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--implementer", "opus"], "provider/model"),
        (["--implementer", "claude/--yolo"], "provider/model"),
        (["--reviewer", "codx/y"], "codex"),
        (["--planner", "claude/x"], "no plan is made"),
    ],
)
def test_a_bad_role_flag_starts_nothing(project, flags, said):
    refused = project.rolemux("run", "Change a", "--quick", *flags)

    assert refused.exit_code == 2 and said in refused.error["message"]
    assert not project.stored_state()


def test_resume_has_an_edit_after_the_approval_reviewed(project):
    project.decide(project.at_gate())
    assert project.rolemux("resume").phase == "completed"
    project.write("a.py", "a = 3\n")
    project.reviewer.will(approve())

    assert project.rolemux("resume").status == "approval_required"
