import threading

from tests.support.scripted import approve, ask, done, fail, meanwhile, unit, write


def builds(project, name, *first):
    project.implementer.will(*first, write(f"{name}.py", f"{name} = 1\n"), done(), when=f"Unit: {name}")


def test_ready_units_run_at_the_same_time_and_explain_each_others_files(project):
    job = project.approved_plan(
        unit("api", context_group="core"), unit("cli"), unit("docs", after=["api"], context_group="core")
    )
    together = threading.Barrier(2, timeout=60)
    for name in ("api", "cli"):
        project.implementer.will(
            write(f"{name}.py", "1\n"), meanwhile(together.wait), done(), when=f"Unit: {name}"
        )
    builds(project, "docs")
    project.reviewer.will(*[approve()] * 4)

    gate = project.rolemux("resume", job)

    assert (gate.id, gate.approval_task_id, gate.out_of_scope) == (job, "job--integration", None)
    assert project.decide(gate).phase == "completed"


def test_the_longest_critical_path_starts_first_within_max_parallel(project):
    project.configure("max_parallel = 1")
    job = project.approved_plan(
        unit("short", estimated_minutes=10),
        unit("head", estimated_minutes=2),
        unit("tail", after=["head"], estimated_minutes=20),
    )
    for name in ("short", "head", "tail"):
        builds(project, name)
    project.reviewer.will(*[approve()] * 4)

    project.rolemux("resume", job)

    scopes = [request.turn.write_scope.entries[0] for request in project.implementer.requests]
    assert scopes == ["head.py", "tail.py", "short.py"]


def test_run_returns_at_a_units_question_and_resumes_after_the_answer(project):
    job = project.approved_plan(unit("api"), unit("cli", after=["api"]))
    builds(project, "api", ask("Which version?"))
    builds(project, "cli")
    project.reviewer.will(*[approve()] * 3)

    asked = project.rolemux("resume", job)
    assert (asked.exit_code, asked.question, asked.task_id) == (3, "Which version?", "job--api")
    assert project.rolemux("implement", "answer", job, "--answer", "Two").status == "implemented"

    assert project.rolemux("resume", job).approval_kind == "code"


def test_run_stops_at_a_failure_keeps_the_other_units_work_and_resumes(project):
    job = project.approved_plan(unit("api"), unit("cli"), unit("docs", after=["api", "cli"]))
    builds(project, "api", fail("PROVIDER_UNAVAILABLE"))
    builds(project, "cli")
    builds(project, "docs")
    project.reviewer.will(*[approve()] * 4)

    failed = project.rolemux("resume", job)
    assert (failed.code, failed.next_command) == ("PROVIDER_UNAVAILABLE", "rolemux retry job--api --json")
    assert project.rolemux("status", "job--cli").status == "approved"

    assert project.rolemux("resume", job).approval_kind == "code"
    assert len(project.implementer.requests_about("Unit: cli")) == 1
