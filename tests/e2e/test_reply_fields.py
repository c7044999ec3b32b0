"""The story, a question's needs and a repro, through the real Claude Code and Codex in their sandbox."""

import pytest

from tests.sandbox.world import working_sandbox
from tests.support.model_server import Shell
from tests.support.scripted import approve, ask, done, finding, plan, reply, unit
from tests.support.vendors import on_request

SUITE, LOCK = "test -f a.lock", "echo locked > a.lock"
REPRO = "python3 - <<'END'\nfrom a import a\nassert a == 2, f'a is {a}'\nEND"


@pytest.mark.parametrize(("implementer", "others"), [("claude", "codex"), *on_request(("codex", "claude"))])
def test_a_plan_goes_from_a_sentence_to_its_commit_message(installed, team, implementer, others):
    working_sandbox()
    team = team(planner=others, implementer=implementer, reviewer=others)
    author, write = team.implementer, team.implementer.write
    team.planner.will(plan(unit("two", "a.py"), complexity="small", title="Count", checks=[SUITE]))
    proven = finding("It is off by one.") | {"repro": REPRO}
    team.reviewer.will(
        approve(), reply({"verdict": "changes_requested", "findings": [proven]}), approve("F1")
    )
    author.will(write("notes.txt", "Two.\n"), ask("May I?", paths=["notes.txt", "a.lock"], commands=[LOCK]))
    story = {"title": "Count from two", "description": "One was too few.", "caveats": ["Not on Windows."]}
    author.will(write("notes.txt", "Two.\n"), write("a.py", "a = 3\n"), Shell("rev a.py"), done(**story))
    author.will(write("a.py", "a = 2\n"), done("Fixed F1.", title=None, description=None, caveats=None))

    asked = installed.follow(installed.decide(installed.rolemux("run", "Count apples", "--id", "job")))
    assert asked.needs == {"paths": ["notes.txt", "a.lock"], "commands": [LOCK]}, asked
    gate = installed.rolemux("implement", "answer", "job", "--grant", "--human-confirmed")

    assert gate.changed_files == ["a.lock", "a.py", "notes.txt"], gate
    assert "AssertionError: a is 3" in author.requests[-1] and "it passes" in team.reviewer.requests[-1]
    report = installed.look("approval", "show", "job").report
    assert all(text in report for text in ("Its repro passes.", f"s: {SUITE}", "refused 1 "))
    said = {(each["kind"], each["text"]) for each in installed.look("log", "job", "--transcript").transcript}
    for kind, text in (("refusal", "notes.txt"), ("call", "rev a.py"), ("result", "3 = a")):
        assert any(each[0] == kind and text in each[1] for each in said), said
    installed.decide(gate)
    installed.rolemux("commit", "job")
    message = "Count from two\n\nOne was too few.\n\nNot verified:\n- Not on Windows."
    assert installed.git("log", "-1", "--format=%B").strip() == message
