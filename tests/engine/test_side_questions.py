"""A question about a task gets an answer, and changes nothing but the usage."""

import pytest
from msgspec.structs import replace

from rolemux.engine.side_question import ask_about
from rolemux.errors import RoleMuxError
from rolemux.tasks.approval import models_of
from rolemux.tasks.task import with_agents
from rolemux.workspace.workspace import Workspace
from tests.support.scripted import TURN_TOKENS, approve, done, fail, say, unit, write


def test_the_session_that_wrote_the_change_answers_and_only_the_usage_changes(project):
    project.implementer.reports_cumulatively = True
    gate = project.at_gate("Double a")
    workspace = Workspace(project.root)
    before = workspace.tasks.load(gate.id)
    project.implementer.will(say("Because a was 1."))

    answer = ask_about(workspace, gate.id, "Why two?").result

    assert (answer.answer, answer.from_session) == ("Because a was 1.", True)
    asked = project.implementer.last_request
    assert "Double a" in asked.history and "Double a" not in asked.prompt and "Why two?" in asked.prompt
    assert asked.turn.write_scope is None and asked.turn.root != project.root
    after = workspace.tasks.load(gate.id)
    assert with_agents(after, spending=before.agents.spending) == before
    assert replace(after.usage("question").tokens, cost_usd=None) == TURN_TOKENS
    assert "question" not in models_of(workspace.family(gate.id))

    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve("F1"))
    assert project.rolemux("tell", gate.id, "Make it 3", "--human-confirmed").status == "approval_required"
    assert "Why two?" not in project.implementer.last_request.history + project.reviewer.last_request.history
    assert workspace.tasks.load(gate.id).usage("implementer").tokens == TURN_TOKENS + TURN_TOKENS


@pytest.mark.parametrize("why", ["the session is lost", "the provider cannot copy one"])
def test_without_that_session_a_fresh_one_is_given_the_request_and_the_diff(project, why):
    gate = project.at_gate("Double a")
    if why == "the session is lost":
        project.provider.sessions.clear()
    else:
        project.provider.copies_sessions = False
    project.implementer.will(fail("RATE_LIMITED"), say("It doubles a."))
    workspace = Workspace(project.root)

    with pytest.raises(RoleMuxError, match="scripted failure"):
        ask_about(workspace, gate.id, "What is it?")
    answer = ask_about(workspace, gate.id, "What is it?").result

    asked = project.implementer.last_request
    assert not answer.from_session and asked.turn.session is None and asked.turn.write_scope is None
    assert "Double a" in asked.prompt and "+a = 2" in asked.prompt
    assert project.decide(gate).phase == "completed"


def test_a_plans_only_unit_answers_for_its_integration(project):
    plan = project.approved_plan(unit("one"))
    project.approved_unit(plan, "one")
    project.reviewer.will(approve())
    assert project.rolemux("resume", plan).approval_kind == "code"
    project.implementer.will(say("One is one."))

    answer = ask_about(Workspace(project.root), plan, "Why?").result

    assert answer.from_session and "Instructions for one" in project.implementer.last_request.history
