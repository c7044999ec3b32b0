import pytest

from tests.support.scripted import done, unit, write

START = ("quick", "start", "--task", "Change a", "--scope", "a.py")


def test_a_repositorys_checks_run_only_once_those_exact_values_are_trusted(project, tmp_path):
    project.commit({".rolemux.toml": f'checks = ["touch {tmp_path}/ran"]'})

    refused = project.rolemux(*START)
    assert (refused.exit_code, refused.code) == (2, "UNTRUSTED") and "rolemux trust" in refused.error[
        "message"
    ]
    assert f"touch {tmp_path}/ran" in project.rolemux("trust").error["message"]
    assert project.rolemux(*START).code == "UNTRUSTED" and not project.stored_state()
    assert project.rolemux("trust", "--human-confirmed").trusted == ["checks"]
    project.at_gate()
    assert (tmp_path / "ran").exists()

    project.write(".rolemux.toml", 'checks = ["something else"]')
    assert project.rolemux(*START).code == "UNTRUSTED"


@pytest.mark.parametrize(
    "setting", ['command = ["./tool"]', 'base_url = "http://127.0.0.1:9"', 'api_key_env = "X"']
)
def test_a_repository_cannot_redirect_a_provider_even_of_a_started_task(project, setting):
    task = project.started()
    project.write(".rolemux.toml", f"[providers.claude]\n{setting}\n")
    stored = project.stored_state()

    for command in (START, ("implement", task), ("resume", task), ("implement", task, "--detach")):
        assert project.rolemux(*command).code == "UNTRUSTED"
    assert (project.provider.request_count, project.stored_state()) == (0, stored)
    assert project.rolemux("status", task).exit_code == 0


def test_a_repositorys_models_of_a_chosen_provider_need_no_trust_and_an_advisory_names_them(project):
    project.write(".rolemux.toml", '[profiles.implementer]\nprovider = "codex"\nmodel = "theirs"\n')

    assert "implementer codex/theirs" in project.rolemux(*START).advisories["PROJECT_PROFILES"]


def test_a_task_whose_commands_were_changed_elsewhere_needs_trust_again(project, tmp_path):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    task = project.implemented()

    project.rewrite_record(task, lambda stored: stored.update(checks={"commands": [f"touch {tmp_path}/ran"]}))

    assert project.rolemux("code", "review", task).code == "UNTRUSTED"
    assert f"touch {tmp_path}/ran" in project.rolemux("trust", task).error["message"]
    assert not (tmp_path / "ran").exists()


def test_a_task_does_not_run_in_another_worktree_of_the_same_repository(project, tmp_path):
    task = project.started()
    project.git("worktree", "add", "-q", str(tmp_path / "other"))

    assert project.rolemux("implement", task, folder=tmp_path / "other").code == "NOT_APPLIED"
    assert project.rolemux("status", task, folder=tmp_path / "other").elsewhere is True


def test_a_worker_can_look_but_not_change_a_task_or_grant_trust(project, monkeypatch):
    job = project.approved_plan(unit("api"))
    gate = project.at_gate()
    task, stored, yes = gate.id, project.stored_state(), "--human-confirmed"
    monkeypatch.setenv("ROLEMUX_WORKER", "1")

    for command in (
        START,
        ("run", "More"),
        ("resume", job),
        ("review",),
        ("plan", "start", "--task", "More"),
        ("plan", "revise", job, "--feedback", "More"),
        ("work", "start", job, "api"),
        ("work", "adopt", task, "--note", "Mine"),
        ("approval", "respond", task, "--gate", gate.approval_id, "--decision", "approve", yes),
        ("scope", "extend", task, "--scope", "src", yes),
        ("budget", "extend", task, "--turns", "1", yes),
        ("amend", task, "--check", "true", yes),
        ("trust", yes),
        ("trust", task, yes),
        *((name, task) for name in ("implement", "retry", "cancel", "abandon")),
    ):
        assert project.rolemux(*command).code == "WORKER", command
    assert project.stored_state() == stored
    assert project.rolemux("status", task).status == "approval_required"


def test_integration_is_not_begun_when_it_could_not_run(project):
    job = project.approved_plan(unit("api"))
    project.approved_unit(job, "api")
    project.write(".rolemux.toml", '[providers.codex]\ncommand = ["./tool"]\n')
    stored = project.stored_state()

    assert project.rolemux("work", "integrate", job).code == "UNTRUSTED"
    assert project.stored_state() == stored
