"""`tell`, and the six commands that need no id."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rolemux.commands.tell import tell
from rolemux.tasks.standing import state_in_words
from rolemux.workspace.workspace import Workspace
from tests.support.scripted import approve, ask, done, fail, meanwhile, reject, unit, write


def telling(project, task, text):
    """A step of a turn, during which somebody who does not hold the task speaks to it."""

    def from_elsewhere():
        with ThreadPoolExecutor(1) as pool:
            told = pool.submit(tell, Workspace(project.root), task, text, None).result()
        assert (told.exit_code, told.result.status) == (0, "in_flight")

    return meanwhile(from_elsewhere)


def approving(project, gate):
    return project.rolemux("approve", "--gate", gate.approval_id, "--human-confirmed")


def test_six_commands_take_a_task_through_a_fix_a_commit_and_a_follow_up(project):
    typing = project.typing
    project.implementer.will(write("a.py", "a = 2\n"), done(title="Raise a"), fail("PROVIDER_UNAVAILABLE"))
    project.implementer.will(
        write("notes.txt", "two\n"), done(), write("src/b.py", "b = 2\n"), done(title="Raise b")
    )
    project.reviewer.will(approve(), approve("F1"), approve())

    assert typing("n\nd\n", "run", "Raise a", "--quick", "--check", "true")[0] == 3
    assert "+a = 2" in typing("", "diff")[1]
    assert "Next: rolemux resume " in typing("", "tell", "Also the notes")[1]
    assert typing("d\n", "resume")[0] == 3
    assert typing("y\n", "approve")[0] == 0
    assert typing("", "commit")[0] == 0
    assert "Committed" in typing("a\n\n", "tell", "Now b")[1]

    log = project.git("log", "-2", "--format=%s", "--name-only").split()
    assert " ".join(log) == "Raise b src/b.py Raise a a.py notes.txt"
    assert len({request.session for request in project.implementer.requests}) == 1
    assert "Now b" in project.implementer.last_request.prompt
    assert project.printed("verify", "HEAD~2..HEAD")[0] == 0


def test_it_answers_a_question_and_goes_on(project):
    project.implementer.will(ask("Which?", paths=["notes.txt"]), write("notes.txt", "x\n"), done())
    project.reviewer.will(approve())
    project.rolemux("run", "Change a", "--scope", "a.py")

    assert project.rolemux("tell", "That one", "--grant").code == "CONFIRMATION_REQUIRED"
    assert project.rolemux("tell", "That one", "--grant", "--human-confirmed").changed_files == ["notes.txt"]
    assert "Answer: That one" in project.implementer.last_request.prompt


def test_at_a_gate_it_is_a_decision(project):
    gate = project.at_gate()

    assert project.rolemux("tell", "Three").code == "CONFIRMATION_REQUIRED"
    assert project.rolemux("status").approval_id == gate.approval_id


def test_a_note_reaches_the_implementer_then_the_reviewer_and_the_gate(project):
    project.implementer.will(telling(project, "job", "Mind the footer"), write("a.py", "a = 2\n"), done())
    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve())

    assert project.rolemux("run", "Change a", "--quick", "--id", "job").status == "approval_required"

    assert "Mind the footer" in project.reviewer.requests[0].prompt
    assert "Mind the footer" in project.implementer.last_request.prompt
    assert "## Asked for since\n> Mind the footer" in project.rolemux("approval", "show").report


def test_a_note_that_is_too_late_for_the_last_review_keeps_the_gate_shut(project):
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(telling(project, "job", "Make it three"), approve(), approve("F1"))

    gate = project.rolemux("run", "Change a", "--quick", "--id", "job")

    assert (gate.review_round, project.read("a.py")) == (2, "a = 3\n")
    assert "Make it three" in project.implementer.last_request.prompt


def test_a_note_to_a_plan_reaches_the_unit_at_work_and_those_that_follow(project):
    job = project.approved_plan(unit("one"), unit("two", after=["one"]))
    project.implementer.will(telling(project, job, "No globals"), write("one.py", "1\n"), done(), done())
    project.implementer.will(write("two.py", "2\n"), done())
    project.reviewer.will(approve(), approve(), approve())

    assert project.rolemux("resume").approval_kind == "code"

    later = [*project.reviewer.requests[1:], project.implementer.last_request]
    assert all("No globals" in request.prompt for request in later)


def test_longer_text_comes_from_the_editor_and_is_kept_if_nothing_can_run(project, monkeypatch):
    project.at_gate()
    monkeypatch.setenv("GIT_EDITOR", "printf 'One\\n\\nTwo\\n' >")
    project.configure("broken =")
    assert "One\n\nTwo" in project.typing("", "tell")[1]
    project.configure('[sandbox]\nmode = "required"')
    monkeypatch.setattr("rolemux.sandbox.self_test.shutil.which", lambda _: None)

    code, screen = project.typing("", "tell")

    assert code == 2 and "Your words are recorded" in screen
    assert project.rolemux("status").findings[0]["message"] == "One\n\nTwo"


def test_it_gets_a_stalled_task_going(project):
    project.implementer.will(done(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    assert project.rolemux("run", "Change a", "--quick").status == "no_progress"

    assert project.rolemux("tell", "It is in a.py").status == "approval_required"


def test_words_wait_for_a_limit_to_be_raised(project):
    project.configure("review_max_rounds = 1")
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(reject("No"), approve("F1"))
    project.rolemux("run", "Change a", "--quick")

    assert "KEPT_FOR_NEXT_TURN" in project.rolemux("tell", "Try three").advisories
    project.rolemux("budget", "extend", "--review-rounds", 1, "--human-confirmed")
    project.rolemux("resume")

    assert "Try three" in project.implementer.last_request.prompt


def test_a_follow_up_takes_over_a_change_that_is_not_committed(project):
    first = project.decide(project.at_gate("Change a", "--check", "true", scope="a.py,notes.txt"))
    project.provider.sessions.clear()
    project.implementer.will(write("notes.txt", "two\n"), done())
    project.reviewer.will(approve())

    gate = project.rolemux("tell", "Also the notes")

    assert gate.id != first.id and "FRESH_SESSION" in gate.advisories
    assert "Change a" in project.implementer.last_request.prompt
    assert project.rolemux("status", "--full").checks == ["true"]
    approving(project, gate)
    assert project.rolemux("commit").changed_files == ["a.py", "notes.txt"]
    assert not project.git("status", "--short")


def committed_by_hand(project):
    project.commit()


def beside_another_commit(project):
    project.write("src/b.py", "b = 2\n")
    project.git("commit", "-qm", "Other", "src/b.py")


def on_a_branch_only(project):
    project.rolemux("commit", "--branch", "side")
    project.git("checkout", "a.py")


@pytest.mark.parametrize(
    ("afterwards", "changed"),
    [
        (committed_by_hand, ["notes.txt"]),
        (beside_another_commit, ["a.py", "notes.txt", "src/b.py"]),
        (on_a_branch_only, ["notes.txt"]),
    ],
)
def test_a_follow_up_starts_from_the_result_wherever_that_is(project, afterwards, changed):
    project.decide(project.at_gate(scope="a.py,notes.txt,src"))
    afterwards(project)
    project.implementer.will(write("notes.txt", "two\n"), done())
    project.reviewer.will(approve())

    assert project.rolemux("tell", "Also the notes").changed_files == changed
    assert (project.implementer.last_request.turn.root / "a.py").read_text() == "a = 2\n"


@pytest.mark.parametrize("words", [[], [" "], ["job"], ["fix", "the", "footer"], ["jbo", "Fix it"]])
def test_bad_words_change_nothing(project, words):
    project.started("Change a", "--id", "job")
    before = project.stored_state()

    assert project.rolemux("tell", *words).exit_code == 2
    assert project.stored_state() == before


def test_a_follow_up_names_the_earlier_worktree_if_that_has_to_stay(project):
    project.write(".git/info/exclude", "mine.txt\n")
    gate = project.at_gate("Change a", "--worktree")
    project.decide(gate)
    Path(gate.worktree, "mine.txt").write_text("my notes\n")
    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve())

    followed = project.rolemux("tell", gate.id, "Make it three")

    assert followed.status == "approval_required", followed
    assert "mine.txt" in followed.advisories["WORKTREE_KEPT"]


def test_words_during_an_integration_do_not_say_that_units_are_being_built(project):
    job = project.approved_plan(unit("one", "a.py"), unit("two", "b.py"))
    project.approved_unit(job, "one", {"a.py": "a = 2\n"})
    project.approved_unit(job, "two", {"b.py": "b = 2\n"})
    said = []

    def from_elsewhere():
        with ThreadPoolExecutor(1) as pool:
            told = pool.submit(tell, Workspace(project.root), job, "Be brief", None).result()
        said.append(state_in_words(told))

    project.reviewer.will(meanwhile(from_elsewhere), approve(), approve("F1"))
    project.implementer.will(done())
    project.rolemux("resume", job)

    assert said == ["working (integrating)"]
