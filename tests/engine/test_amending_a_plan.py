"""`amend` of a plan's checks takes effect, and pays for no review of a change that is as it was."""

from tests.support.scripted import unit


def test_a_plans_new_check_runs_and_no_model_is_asked_again(project, tmp_path):
    job = project.approved_plan(unit("one"), complexity="small")
    project.approved_unit(job, "one")
    assert project.rolemux("resume", job).status == "approval_required"
    requests, ran = project.provider.request_count, tmp_path / "ran"

    project.rolemux("amend", job, "--check", f"touch {ran}", "--human-confirmed")
    gate = project.rolemux("resume", job)

    assert ran.exists() and gate.status == "approval_required"
    assert project.provider.request_count == requests
