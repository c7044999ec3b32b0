import pytest

from rolemux.providers.protocol import ModelTurn, Output, ToolCall, UsageReport
from rolemux.tasks.usage import Tokens
from tests.support.scripted import approve, ask, done, fail, hang, unit, write


@pytest.mark.parametrize(
    ("setting", "spending", "flag"),
    [
        ("[budgets.implementer]\nmax_turns = 2", [ModelTurn()] * 2, "--turns"),
        ("[budgets.implementer]\nmax_tool_calls = 2", [ToolCall("Read")] * 2, "--tool-calls"),
        ("[budgets.implementer]\nmax_output_bytes = 10", [Output(11)], "--output-bytes"),
        ("[budgets.implementer]\ntimeout_seconds = 1", [hang()], "--seconds"),
        ("task_max_tokens = 50", [UsageReport(Tokens(input_tokens=51))], "--tokens"),
    ],
)
def test_a_limit_stops_the_turn_while_it_streams_until_a_person_raises_it(project, setting, spending, flag):
    project.configure(setting)
    project.implementer.will(write("a.py", "a = 2\n"), *spending, done())

    spent = project.rolemux("implement", project.started())

    assert (spent.exit_code, spent.status, spent.next_action) == (5, "budget_exhausted", "budget_extend")
    assert (spent.role, spent.next_command) == ("implementer", None) and spent.limit in setting
    assert flag in spent.hint and spent.changed_files == ["a.py"]
    assert project.rolemux("retry", spent.id).status == "budget_exhausted"
    assert project.rolemux("budget", "extend", spent.id, flag, "1000").exit_code == 2
    assert project.rolemux("budget", "extend", spent.id, flag, "1000", "--human-confirmed").exit_code == 0
    assert project.rolemux("retry", spent.id).status == "implemented"
    assert [request.session for request in project.implementer.requests] == ["implementer-1"] * 2


def test_turns_count_over_the_task_and_tool_calls_per_invocation(project):
    project.configure("[budgets.implementer]\nmax_turns = 4\nmax_tool_calls = 1")
    project.implementer.will(write("a.py", "1\n"), ask("More?"), write("a.py", "2\n"), ask("More?"))
    task = project.rolemux("implement", project.started()).id

    assert project.rolemux("implement", "answer", task, "--answer", "Yes").status == "needs_input"
    spent = project.rolemux("implement", "answer", task, "--answer", "Yes")

    assert (spent.limit, len(project.implementer.requests)) == ("max_turns", 2)
    project.rolemux("budget", "extend", task, "--turns", "3", "--human-confirmed")
    roles = project.rolemux("budget", "show", task).roles
    assert (roles["implementer"]["max_turns"], roles["implementer"]["used_turns"]) == (7, 4)
    assert roles["code_reviewer"]["max_turns"] == 400


def test_the_token_cap_is_one_over_all_roles_and_units(project):
    project.configure("task_max_tokens = 400")
    job = project.approved_plan(unit("api"), unit("cli"))
    project.approved_unit(job, "api")
    project.implementer.will(write("cli.py", "1\n"), done())
    project.reviewer.will(approve(), approve())

    spent = project.rolemux("resume", job)
    assert (spent.limit, spent.task_id, project.provider.request_count) == ("task_max_tokens", "job--cli", 4)
    project.rolemux("budget", "extend", "job--cli", "--tokens", "300", "--human-confirmed")

    assert project.rolemux("resume", job).status == "approval_required"
    shown = project.rolemux("budget", "show", job)
    assert (shown.used_tokens, shown.task_max_tokens) == (700, 700)


def test_running_totals_are_counted_once(project):
    project.implementer.reports_cumulatively = True
    project.implementer.will(ask("One?"), ask("Two?"), done())
    task = project.rolemux("implement", project.started()).id
    for _ in range(2):
        project.rolemux("implement", "answer", task, "--answer", "Yes")

    totals = project.rolemux("usage", task).totals

    assert (totals["requests"], totals["total_tokens"], totals["unreported_requests"]) == (3, 300, 0)
    assert totals["prompt_bytes"] == sum(len(request.prompt) for request in project.implementer.requests)
    assert "cost_usd" not in totals


def test_a_lanes_running_total_is_not_counted_again_for_its_next_unit(project):
    project.implementer.reports_cumulatively = True
    job = project.approved_plan(unit("api", context_group="g"), unit("cli", after=["api"], context_group="g"))
    project.approved_unit(job, "api")
    project.approved_unit(job, "cli")

    assert project.rolemux("usage", job).roles["implementer"]["total_tokens"] == 200


def test_failed_turns_are_counted_with_or_without_reported_usage(project):
    spent = UsageReport(Tokens(input_tokens=7, cost_usd=0.5))
    project.implementer.will(spent, fail("RATE_LIMITED"), fail("RATE_LIMITED"))
    task = project.follow(project.rolemux("implement", project.started())).id

    totals = project.rolemux("usage", task).totals

    assert [totals[name] for name in ("requests", "unreported_requests", "input_tokens", "cost_usd")] == [
        2,
        1,
        7,
        0.5,
    ]
