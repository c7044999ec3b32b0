"""Words given while a task works reach its author first, once, and then its reviewers."""

import pytest

from rolemux.engine import checks, steering
from rolemux.providers.protocol import ToolCall, ToolResult
from rolemux.workspace.workspace import Workspace
from tests.engine.test_tell import telling
from tests.engine.test_usage_limits import limited, with_fallback
from tests.support.scripted import approve, done, fail, listen, meanwhile, plan, unit, write
from tests.support.waiting import wait_until

RUN = ("run", "Change a", "--quick", "--id", "job")
WORDS = "Mind the footer"


def until_recorded(project):
    return meanwhile(lambda: wait_until(lambda: not Workspace(project.root).tasks.load("job").notes))


def test_words_arrive_within_the_turn_and_cost_no_other(project):
    project.implementer.will(telling(project, "job", WORDS), listen(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    gate = project.rolemux(*RUN)

    assert (gate.status, gate.review_round, project.provider.request_count) == ("approval_required", 1, 2)
    assert project.implementer.last_request.history.count(WORDS) == 1
    assert project.reviewer.last_request.prompt.count(WORDS) == 1
    assert f"Was told: {WORDS}" in project.printed("log", "job", "--transcript")[1]


@pytest.mark.parametrize("first_turn", [[write("a.py", "a = 2\n")], []], ids=["changed", "stalled"])
def test_a_provider_that_cannot_listen_gets_them_before_any_check_or_review(project, first_turn):
    def nothing_has_run():
        assert not project.reviewer.requests and not Workspace(project.root).tasks.load("job").checks.runs

    project.implementer.will(telling(project, "job", WORDS), *first_turn, done())
    project.implementer.will(meanwhile(nothing_has_run), write("a.py", "a = 2\n"), done("It is minded."))
    project.reviewer.will(approve())

    gate = project.rolemux(*RUN, "--check", "true")

    assert (gate.status, gate.review_round, gate.findings or []) == ("approval_required", 1, [])
    assert [WORDS in each.prompt for each in project.implementer.requests] == [False, True]
    assert WORDS in project.reviewer.last_request.prompt


def test_words_during_the_checks_go_to_the_implementer_before_the_review(project, monkeypatch):
    def run_checks(operation, real=checks.run_checks):
        if len(project.implementer.requests) == 1:
            telling(project, "job", WORDS)(None)
        real(operation)

    monkeypatch.setattr(checks, "run_checks", run_checks)
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve())

    assert project.rolemux(*RUN, "--check", "true").review_round == 1

    assert WORDS in project.implementer.last_request.prompt
    assert "+a = 3" in project.reviewer.last_request.prompt


def test_the_planner_has_them_before_its_reviewer(project):
    project.planner.will(telling(project, "job", WORDS), plan(unit("one")), plan(unit("one"), unit("footer")))
    project.reviewer.will(approve())

    assert project.rolemux("run", "The whole job", "--id", "job").approval_kind == "plan"

    assert WORDS in project.planner.last_request.prompt and len(project.reviewer.requests) == 1


@pytest.mark.parametrize("fresh", [[], ["--fresh-session"]])
def test_a_retry_gives_a_session_exactly_the_words_that_it_lacks(project, fresh):
    project.implementer.will(telling(project, "job", WORDS), listen(), until_recorded(project))
    project.implementer.will(telling(project, "job", "And the header"), fail("PROVIDER_UNAVAILABLE"))
    project.implementer.will(write("a.py", "a = 2\n"), done())
    assert project.rolemux(*RUN).code == "PROVIDER_UNAVAILABLE"

    assert project.rolemux("retry", "job", *fresh).status == "implemented"

    history = project.implementer.last_request.history
    assert (history.count(WORDS), history.count("And the header")) == (1, 1)


def test_a_fallback_gets_once_what_the_first_model_had(project):
    with_fallback("codex/spare")
    spare = project.provider.actor("spare")
    project.implementer.will(telling(project, "job", WORDS), listen(), limited())
    spare.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    assert project.rolemux(*RUN).status == "approval_required"

    assert [each.history.count(WORDS) for each in spare.requests] == [1]


def test_words_during_a_race_reach_its_winner_before_the_reviewer(project):
    ant, bee = map(project.provider.actor, ("ant", "bee"))
    ant.will(telling(project, "job", WORDS), write("a.py", "a = 2\n"), done())
    ant.will(write("a.py", "a = 3\n"), done())
    bee.will(done())
    project.reviewer.will(approve())

    gate = project.rolemux(*RUN, "--implementer", "claude/ant", "--implementer", "codex/bee")

    assert (gate.status, gate.review_round) == ("approval_required", 1)
    assert WORDS in ant.last_request.prompt and "+a = 3" in project.reviewer.last_request.prompt


class Killed(BaseException):
    pass


def test_words_that_arrived_just_before_a_kill_are_not_given_again(project, monkeypatch):
    def die():
        raise Killed

    project.implementer.will(telling(project, "job", WORDS), listen(), meanwhile(die))
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    with monkeypatch.context() as before_the_kill, pytest.raises(Killed):
        before_the_kill.setattr(steering._Courier, "_has_arrived", lambda *_: False)
        project.rolemux(*RUN)
    assert Workspace(project.root).tasks.load("job").notes == (WORDS,)

    assert project.rolemux("resume", "job").status == "approval_required"

    assert project.implementer.last_request.history.count(WORDS) == 1
    assert project.reviewer.last_request.prompt.count(WORDS) == 1


def test_the_transcript_shows_each_output_of_parallel_calls_under_its_call(project):
    calls = [ToolCall("Bash", name, name) for name in ("slow", "quick")]
    results = [ToolResult(f"from {name}", name) for name in ("quick", "slow")]
    project.implementer.will(*calls, *results, write("a.py", "a = 2\n"), done())
    project.implemented("Change a", "--id", "job")

    lines = project.printed("log", "job", "--transcript")[1].splitlines()

    assert lines[1:5] == ["  $ Bash slow", "    from slow", "  $ Bash quick", "    from quick"]
