"""Bare `status`, the true state of an approved task, and which task a command means."""

from tests.support.scripted import approve, ask, done, meanwhile, reject, unit, write


def states(project, *options):
    return {task["id"]: task["state"] for task in project.rolemux("list", *options).tasks or ()}


def test_the_inbox_leads_with_what_needs_the_person(project):
    project.implementer.will(ask("Which \x1b[2Jone?"))
    project.rolemux("run", "Ask me", "--scope", "notes.txt", "--id", "asks")
    project.approved_unit(project.approved_plan(unit("one"), unit("two")), "one")
    project.decide(project.at_gate("Done", "--id", "done"))
    seen = []
    project.implementer.will(
        meanwhile(lambda: seen.extend([project.rolemux("status"), project.printed("status")[1]])),
        ask("Well?"),
    )
    project.rolemux("run", "Busy", "--scope", "src", "--id", "busy")
    inbox, screen = seen

    rows = [(task["state"], task["id"], task["hint"]) for task in inbox.tasks]
    assert inbox.exit_code == 0 and sorted(rows[:2]) + rows[2:] == [
        ("needs you", "asks", "rolemux tell asks TEXT"),
        ("needs you", "job", "rolemux resume job"),
        ("ready to commit", "done", "rolemux commit done"),
        ("working", "busy", "rolemux wait busy"),
    ]
    assert r"Which \x1b[2Jone?" in screen and "asks  now  question" in screen
    assert "job--one" not in project.printed("list")[1]


def test_an_approved_task_is_open_until_a_commit_holds_it(project):
    project.decide(project.at_gate("One", "--id", "one", "--worktree"))
    project.decide(project.at_gate("Two", "--id", "two", scope="c.py", files={"c.py": "c = 1\n"}))
    assert states(project, "--open") == {"one": "ready to commit", "two": "ready to commit"}
    assert project.printed("status", "one")[1].endswith("Next: rolemux commit one\n")

    project.rolemux("commit", "one", "--branch", "apart")
    assert "rolemux commit" not in project.printed("status", "one")[1]
    assert project.rolemux("status").id == "two"

    project.commit({"c.py": "c = 1\nby_hand = 2\n"})
    assert states(project) == {"one": "committed", "two": "committed"} and not states(project, "--open")


def test_a_follow_up_stands_for_the_change_that_it_took_over(project):
    project.decide(project.at_gate("One", "--id", "one"))
    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve())
    gate = project.rolemux("tell", "More")
    assert states(project, "--open") == {gate.id: "needs you"}

    project.decide(gate)
    project.rolemux("commit")

    assert states(project) == {"one": "committed", gate.id: "committed"}
    assert "rolemux commit" not in project.printed("status", "one")[1]


def test_a_bare_command_asks_when_it_could_mean_the_task_just_dealt_with(project):
    project.started("Old", "--id", "old", scope="src")
    project.decide(project.at_gate("New", "--id", "new"))

    assert project.rolemux("commit").id == "new"
    for command in (["tell", "Add docs"], ["undo"], ["abandon"]):
        assert sorted(project.rolemux(*command).tasks) == ["new", "old"]
    assert project.rolemux("diff").id == "old"

    project.reviewer.will(reject("Wrong"))
    review = project.rolemux("review", "HEAD").id
    assert sorted(project.rolemux("resume").tasks) == ["old", review]


def test_a_unique_prefix_stands_for_an_id(project):
    project.started("One", "--id", "fix-parser")
    project.started("Two", "--id", "fix-printer", scope="src")
    project.approved_unit(project.approved_plan(unit("one"), unit("two")), "one")

    assert [project.rolemux("status", typed).id for typed in ("fix-pa", "j", "job--o")] == [
        "fix-parser",
        "job",
        "job--one",
    ]
    refused = project.rolemux("abandon", "fix-p")
    assert refused.code == "AMBIGUOUS_TASK" and sorted(refused.tasks) == ["fix-parser", "fix-printer"]
    assert "TEXT" in project.rolemux("tell", "fix-pa").error["message"]


def test_resume_goes_on_after_each_kind_of_hand_edit(project):
    task = project.at_gate(scope="a.py,notes.txt", files={"a.py": "a = 2\n", "notes.txt": "stray\n"}).id
    project.reviewer.will(approve(), approve(), reject("Wrong"), approve("F1"))

    project.git("stash", "-q")
    assert project.rolemux("resume").changed_files == ["a.py", "notes.txt"]

    project.git("stash", "drop", "-q")
    project.git("checkout", "notes.txt")
    gate = project.rolemux("resume")
    assert (gate.status, gate.changed_files) == ("approval_required", ["a.py"])

    project.decide(gate)
    project.write("a.py", "a = 3\n")
    assert f"`rolemux resume {task}`" in project.rolemux("commit").error["message"]
    project.decide(project.rolemux("resume"))
    project.rolemux("commit")

    project.write("a.py", "a = 4\n")
    assert "rolemux resume" in project.rolemux("review").hint
    project.write("a.py", "a = 5\n")
    assert project.rolemux("resume").status == "approval_required"


def test_edits_that_a_worktree_leaves_out_are_named_before_the_first_turn(project):
    project.write("notes.txt", "mine\n")
    project.implementer.will(ask("Which?"))

    progress = project.printed("run", "Change a", "--quick", "--worktree", "--json")[2].splitlines()

    assert "without your uncommitted edits: notes.txt" in progress[0] and len(progress) > 1
