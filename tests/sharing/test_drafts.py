"""What lands when the person commits, stages or untracks files while a task or a review is open."""

import pytest

from tests.support.scripted import approve, done, in_the_tree, reject, write

LINES = "".join(f"line_{number} = {number}\n" for number in range(12))
DROPPED = {
    "a new file": ({"debug.py": "debug = 1\n"}, {"debug.py": None}),
    "a whole edit": ({"b.py": f"{LINES}debug = 1\n"}, {"b.py": LINES}),
    "a deletion": ({"b.py": None}, {"b.py": LINES}),
    "one line": ({"b.py": f"debug = 1\n{LINES}"}, {"b.py": f"{LINES}final = 1\n"}),
}


def put(project, files):
    for path, text in files.items():
        if text is None:
            (project.root / path).unlink()
        else:
            project.write(path, text)


@pytest.mark.parametrize(("draft", "final"), DROPPED.values(), ids=DROPPED)
def test_no_commit_leaves_in_head_what_a_draft_had_and_the_approved_files_have_not(project, draft, final):
    project.commit({"b.py": LINES})
    project.write("a.py", "a = 2\n")
    project.reviewer.will(approve(), approve(), approve())
    task = project.rolemux("review").id
    put(project, draft)
    project.commit()
    put(project, {**final, "a.py": "a = 3\n"})
    project.decide(project.rolemux("resume", task))

    refused = project.rolemux("commit", task)
    assert refused.paths == list(draft) and "`rolemux review`" in refused.error["message"]

    project.decide(again := project.rolemux("review"))
    assert project.rolemux("commit", again.id).exit_code == 0 and project.git("status", "--porcelain") == ""


def test_nor_a_file_that_the_implementer_was_told_to_take_out(project):
    gate = project.at_gate(scope="src", files={"src/new.py": "new = 1\n", "src/debug.py": "debug = 1\n"})
    project.commit()
    project.implementer.will(in_the_tree(lambda root: (root / "src/debug.py").unlink()), done())
    project.reviewer.will(approve("F1"))
    project.decide(project.rolemux("tell", gate.id, "Remove debug.py", "--human-confirmed"))

    assert project.rolemux("commit", gate.id).paths == ["src/debug.py"]


def test_a_fix_that_was_committed_and_then_reworded_lands(project):
    project.write("a.py", "a = 'wrong'\n")
    project.reviewer.will(reject("Wrong."), approve("F1"))
    project.implementer.will(write("a.py", "a = 'mended'\n"), done())
    task = project.rolemux("review", "--fix").id
    project.commit()
    project.write("a.py", "a = 'final'\n")
    project.decide(project.rolemux("resume", task))

    assert project.rolemux("commit", task).exit_code == 0

    assert project.git("show", "HEAD:a.py") == "a = 'final'\n"


def test_a_review_whose_change_is_stashed_asks_nobody_and_goes_on_once_it_is_back(project):
    project.write("a.py", "a = 2\n")
    project.reviewer.will(approve(), approve())
    task = project.rolemux("review").id
    project.git("stash", "-q")

    assert project.rolemux("resume", task).status == "no_progress" and len(project.reviewer.requests) == 1

    project.git("stash", "pop", "-q")
    project.decide(project.rolemux("resume", task))
    assert project.rolemux("commit", task).changed_files == ["a.py"]


def test_a_staged_file_that_the_task_has_git_ignore_stays_until_it_is_unstaged(project):
    gate = project.at_gate(scope="src", files={"src/rows.csv": "1\n"})
    project.git("add", "-A")
    project.implementer.will(write("src/.gitignore", "*.csv\n"), done())
    project.reviewer.will(approve("F1"), approve())

    gate = project.rolemux("tell", gate.id, "Ignore the rows", "--human-confirmed")
    assert gate.status == "approval_required" and gate.changed_files == ["src/.gitignore", "src/rows.csv"]

    project.git("rm", "-q", "--cached", "src/rows.csv")
    assert project.rolemux("resume", gate.id).changed_files == ["src/.gitignore"]
    assert project.read("src/rows.csv") == "1\n"


@pytest.mark.parametrize("local", ["shared\n", "mine\n"])
def test_a_file_that_was_only_untracked_stays_on_the_disk(project, local):
    project.commit({"local.cfg": "shared\n"})
    project.git("rm", "-q", "--cached", "local.cfg")
    put(project, {".gitignore": "*.cfg\n", "local.cfg": local})
    project.reviewer.will(approve())
    project.decide(gate := project.rolemux("review"))

    assert project.rolemux("commit", gate.id).changed_files == [".gitignore", "local.cfg"]

    assert project.read("local.cfg") == local and project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("how", ["a pull", "a part of it"])
def test_earlier_work_that_shares_lines_with_a_commit_is_no_draft(project, how):
    def function(name):
        return f"\ndef {name}():\n    return None\n"

    project.commit({"src/c.py": function("old") + LINES})
    project.git("switch", "-qc", "team")
    project.commit({"src/c.py": LINES})
    project.git("switch", "-q", "-")
    if how == "a part of it":
        project.write("src/c.py", LINES)
        project.git("add", "-A")
    project.write("src/c.py", mine := project.read("src/c.py") + function("unfinished"))
    project.implementer.will(write("src/b.py", "b = 2\n"), done())
    project.reviewer.will(approve())
    task = project.implemented(scope="src")
    project.git(*(("rebase", "-q", "--autostash", "team") if how == "a pull" else ("commit", "-qm", "Half")))
    project.decide(project.rolemux("code", "review", task))

    assert project.rolemux("commit", task).changed_files == ["src/b.py"]

    assert mine.endswith(project.read("src/c.py")) and "unfinished" in project.read("src/c.py")
