import pytest

from tests.support.scripted import approve, ask, done, plan, reject, unit, write

API, CLI = unit("api", context_group="core"), unit("cli")
DOCS = unit("docs", after=["api", "cli"], context_group="core")


def test_a_plan_is_asked_about_reviewed_revised_and_approved_step_by_step(project):
    project.planner.will(ask("CSV or JSON?"), plan(API, CLI), plan(API, CLI, DOCS))
    project.reviewer.will(reject("no docs"), approve("F1"))

    asked = project.rolemux("plan", "start", "--task", "Add export", "--id", "job")
    assert (asked.exit_code, asked.next_action, asked.role) == (3, "plan_answer", "planner")
    planned = project.rolemux("plan", "answer", "job", "--answer", "CSV")
    assert (planned.status, planned.next_action) == ("planned", "plan_review")
    revised = project.follow(planned)
    assert (revised.status, revised.review_kind, revised.review_round) == ("revised", "plan", 1)
    gate = project.follow(revised)
    assert project.rolemux("work", "start", "job", "api").exit_code == 2
    approved = project.decide(gate)

    assert (gate.approval_kind, approved.status, approved.next_action) == ("plan", "approved", "advance")
    assert len({request.session for request in project.planner.requests}) == 1
    assert project.planner.last_request.turn.write_scope is None
    delta = project.reviewer.last_request.prompt
    assert "Instructions for docs" in delta and "Instructions for api" not in delta


def test_the_graph_has_waves_ready_units_and_a_critical_path(project):
    job = project.approved_plan(API, unit("cli", estimated_minutes=30), DOCS)

    graph = project.rolemux("plan", "graph", job)

    assert (graph.complexity, graph.waves) == ("medium", [["api", "cli"], ["docs"]])
    assert (graph.ready, graph.critical_path) == (["cli", "api"], ["cli", "docs"])
    assert "instructions" not in graph.units[0]
    assert project.rolemux("plan", "graph", job, "--full").units[0]["instructions"] == "Instructions for api"
    assert "cli → docs" in project.printed("plan", "graph", job, "--full")[1]


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (plan(API, CLI, complexity="trivial"), "at most 1"),
        (plan(API, CLI, DOCS, complexity="small"), "at most 2"),
        (plan(), "at least one"),
        (plan(unit("x", after=["y"]), unit("y", after=["x"])), "cycle"),
        (plan(unit("x", after=["ghost"])), "unknown unit"),
        (plan(unit("x"), unit("x")), "Two units"),
        (plan(unit("x", "src"), unit("y", "src/*.py")), "overlap"),
        (plan(API, unit("y", context_group="core")), "context_group"),
        (plan(unit("x", "the parser and its tests")), "prose"),
        (plan(unit("x", "../other")), "'..'"),
        (plan(unit("x", "**")), "whole repository"),
        (plan(unit("integration")), "reserved"),
        (plan(unit("a b; rm")), "cannot be a unit id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_plan_gets_one_repair_request_that_says_why(project, bad, told):
    project.planner.will(bad, bad)

    result = project.rolemux("plan", "start", "--task", "Add export")

    assert (result.exit_code, result.code) == (5, "BAD_REPLY")
    assert told in project.planner.last_request.prompt and len(project.planner.requests) == 2


def test_following_next_command_takes_a_plan_through_its_units_to_completed(project):
    job = project.approved_plan(API, CLI, DOCS)
    for name in ("api", "cli", "docs"):
        project.implementer.will(write(f"{name}.py", f"{name} = 1\n"), done(), when=f"Unit: {name}")
    project.reviewer.will(*[approve()] * 4)
    assert (
        "waits for the approval of api, cli" in project.rolemux("work", "start", job, "docs").error["message"]
    )
    assert project.rolemux("work", "integrate", job).exit_code == 2

    result = project.rolemux("status", job)
    while result.next_command:
        result = project.follow(result)

    assert (result.approval_task_id, result.changed_files) == (
        "job--integration",
        ["api.py", "cli.py", "docs.py"],
    )
    assert project.decide(project.rolemux("approval", "show", job)).phase == "completed"
    assert project.rolemux("status", job).phase == "completed"
    assert project.rolemux("usage", job).totals["requests"] == 9
    api, cli, docs = (
        project.implementer.requests_about(f"Unit: {name}")[0] for name in ("api", "cli", "docs")
    )
    assert docs.session == api.session != cli.session
    assert "Instructions for cli" not in docs.history and "The whole job" not in docs.prompt
    assert len({request.session for request in project.reviewer.requests}) == 5


def test_a_fix_resumes_its_own_units_session_not_the_latest(project):
    job = project.approved_plan(API, CLI)
    project.implementer.will(
        write("api.py", "1\n"), done(), write("cli.py", "1\n"), done(), write("api.py", "2\n"), done()
    )
    project.reviewer.will(reject("wrong"))
    for name in ("api", "cli"):
        project.follow(project.rolemux("work", "start", job, name))

    project.rolemux("code", "review", "job--api")

    api, cli, fix = project.implementer.requests
    assert fix.session == api.session != cli.session


def test_integration_has_its_own_fixer_and_each_paths_first_baseline(project):
    project.write("a.py", "a = 'the users edit'\n")
    job = project.approved_plan(unit("one", "a.py"), unit("two", "a.py", after=["one"]))
    project.approved_unit(job, "one", {"a.py": "a = 'one'\n"})
    project.approved_unit(job, "two", {"a.py": "a = 'two'\n"})
    project.reviewer.will(reject("they clash"), approve("F1"))
    project.implementer.will(write("a.py", "a = 'whole'\n"), done())

    fixed = project.rolemux("work", "integrate", job)

    assert "-a = 'the users edit'\n+a = 'two'" in project.reviewer.last_request.prompt
    assert (fixed.status, fixed.next_action, fixed.review_round) == ("fixed", "work_integrate", 1)
    assert project.implementer.last_request.turn.session is None
    assert project.follow(fixed).status == "approval_required"
    assert project.rolemux("status", "job--two").status == "approved"
    assert "+a = 'whole'" in project.rolemux("diff", job).diff


def test_a_unit_runs_its_own_checks_and_integration_runs_all(project, tmp_path):
    log = tmp_path / "log"
    project.configure(f'checks = ["echo configured >> {log}"]')
    job = project.approved_plan(*(unit(name, checks=[f"echo {name} >> {log}"]) for name in ("api", "cli")))
    assert not log.exists()
    project.approved_unit(job, "api")
    project.approved_unit(job, "cli")
    project.reviewer.will(approve())

    project.rolemux("work", "integrate", job)

    assert log.read_text().split() == ["api", "cli", "api", "cli", "configured"]


def test_the_plan_gate_shows_every_command_that_approving_lets_run(project):
    project.planner.will(plan(unit("api", checks=["make test-api"], generate=["make lock"])))
    project.reviewer.will(approve())

    gate = project.rolemux("run", "Add export", "--check", "make all")

    report = project.rolemux("approval", "show", gate.id).report
    assert all(command in report for command in ("make test-api", "make lock", "make all"))


def test_a_one_unit_plan_reaches_the_last_gate_with_no_further_model_call(project):
    job = project.approved_plan(API, complexity="small")
    project.approved_unit(job, "api")
    calls = project.provider.request_count

    gate = project.rolemux("work", "integrate", job)

    assert (gate.status, project.provider.request_count) == ("approval_required", calls)
    project.implementer.will(write("api.py", "api = 2\n"), done())
    project.reviewer.will(approve("F1"))
    fixed = project.decide(gate, "request_changes", "Make it two")
    assert len({request.session for request in project.implementer.requests}) == 1
    assert project.follow(fixed).review_round == 1


@pytest.mark.parametrize(("complexity", "edit"), [("small", "api = 'later'\n"), ("medium", "api = 1\n")])
def test_otherwise_a_one_unit_plans_integration_is_reviewed(project, complexity, edit):
    job = project.approved_plan(API, complexity=complexity)
    project.approved_unit(job, "api")
    project.write("api.py", edit)
    project.reviewer.will(approve())

    assert project.rolemux("work", "integrate", job).review_round == 1
    assert f"+{edit}" in project.reviewer.last_request.prompt


def test_request_changes_at_the_plan_gate_resumes_the_planner(project):
    project.planner.will(plan(API), plan(API, CLI))
    project.reviewer.will(approve(), approve())
    gate = project.rolemux("run", "Add export")

    revised = project.decide(gate, "request_changes", "Add a command too")

    assert revised.status == "revised" and "Add a command too" in project.planner.last_request.prompt
    assert project.follow(revised).approval_id != gate.approval_id


def test_revise_reopens_only_the_units_that_have_not_started(project):
    job = project.approved_plan(API, CLI)
    project.approved_unit(job, "api")
    project.planner.will(plan(unit("api", "other.py")), plan(unit("web", after=["api"])))
    project.reviewer.will(approve())

    revised = project.rolemux("plan", "revise", job, "--feedback", "A web page, not a command")

    assert "already started" in project.planner.last_request.prompt
    assert project.rolemux("work", "start", job, "web").exit_code == 2
    project.decide(project.follow(revised))
    graph = project.rolemux("plan", "graph", job)
    assert [(each["id"], each["status"]) for each in graph.units] == [
        ("api", "approved"),
        ("web", "not_started"),
    ]


def test_an_abandoned_unit_can_be_planned_anew(project):
    job = project.approved_plan(API, CLI)
    project.approved_unit(job, "api")
    project.rolemux("abandon", project.rolemux("work", "start", job, "cli").id)
    assert "plan revise" in project.rolemux("status", job).hint
    project.planner.will(plan(CLI), plan(unit("shell")))
    project.reviewer.will(approve())

    approved = project.decide(project.follow(project.rolemux("plan", "revise", job, "--feedback", "Again")))

    assert approved.next_command == "rolemux resume job --json"
    assert project.rolemux("plan", "graph", job).ready == ["shell"]
    assert "job--cli" in [task["id"] for task in project.rolemux("list").tasks]


def test_a_units_minor_findings_show_at_the_last_gate(project):
    job = project.approved_plan(API, complexity="trivial")
    project.implementer.will(write("api.py", "api = 1\n"), done())
    project.reviewer.will(approve(minor="a clearer name"))

    gate = project.rolemux("resume", job)

    assert [(each["unit"], each["message"]) for each in gate.findings] == [("api", "a clearer name")]


def test_a_stray_write_into_a_later_units_file_is_named_at_the_last_gate(project):
    job = project.approved_plan(API, unit("cli", after=["api"]))
    project.implementer.will(write("cli.py", "slipped_in = 1\n", reported=False))
    project.approved_unit(job, "api")
    project.implementer.will(write("api.py", "api = 'reviewed at integration'\n", reported=False))
    project.approved_unit(job, "cli", {"cli.py": "slipped_in = 1\ncli = 1\n"})
    project.reviewer.will(approve())

    assert project.rolemux("work", "integrate", job).out_of_scope == ["cli.py"]


def test_what_an_abandoned_unit_left_behind_is_reviewed_before_the_last_gate(project):
    job = project.approved_plan(unit("first", "src"))
    project.implementer.will(write("src/left.py", "left = 1\n"), done())
    project.rolemux("abandon", project.follow(project.rolemux("work", "start", job, "first")).id)
    project.planner.will(plan(unit("second", "src"), complexity="small"))
    project.reviewer.will(approve())
    project.decide(project.follow(project.rolemux("plan", "revise", job, "--feedback", "Again")))
    project.approved_unit(job, "second", {"src/b.py": "import left\n"})

    project.reviewer.will(approve())
    assert project.rolemux("work", "integrate", job).changed_files == ["src/b.py", "src/left.py"]
    assert "+left = 1" in project.reviewer.last_request.prompt


def test_a_reopened_plan_may_stay_as_it_was(project):
    job = project.approved_plan(API)
    project.planner.will(plan(API))
    project.reviewer.will(approve())

    assert project.rolemux("plan", "revise", job, "--feedback", "Is it enough?").status == "no_progress"
    assert project.rolemux("plan", "review", job).status == "approval_required"


def test_an_answer_to_the_planner_reaches_the_units_roles(project):
    project.planner.will(ask("Which separator?"), plan(API, complexity="trivial"))
    project.reviewer.will(approve())
    job = project.rolemux("plan", "start", "--task", "Add export").id
    project.decide(project.follow(project.rolemux("plan", "answer", job, "--answer", "Semicolons")))

    project.approved_unit(job, "api")

    assert all("Semicolons" in role.last_request.prompt for role in (project.implementer, project.reviewer))


def test_a_planners_commands_are_kept_as_written_and_its_paths_made_relative(project, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    check = f"cd src && ls {project.root}/a.py"
    job = project.approved_plan(
        unit("db", "postgres.py", checks=[check], context_files=[f"{project.root}/a.py"])
    )

    (stored,) = project.rolemux("plan", "graph", job, "--full").units

    assert (stored["scope"], stored["checks"], stored["context_files"]) == (
        ["postgres.py"],
        [check],
        ["a.py"],
    )
