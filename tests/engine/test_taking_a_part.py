"""`approve --drop`, `approve` after a hand edit, and `diff`. None of them calls a model."""

import json

import pytest

from tests.support.scripted import approve, done, in_the_tree, unit, write
from tests.worktrees.conftest import at_gate, inside

FILES = {"a.py": "a = 2\n", "notes.txt": "stray\n", "src/new.py": "new = 1\n"}
TEN = "".join(f"line {number}\n" for number in range(10))


def passing_on(project, gate, *options, folder="."):
    return project.rolemux(
        "approve", gate.id, *options, "--gate", gate.approval_id, "--human-confirmed", folder=folder
    )


def committed_files(project):
    return project.git("show", "--name-only", "--format=").split()


@pytest.mark.parametrize("where", ["--worktree", "--no-worktree"])
def test_dropped_files_are_saved_and_what_lands_is_checked_noted_and_verified(project, tmp_path, where):
    check = f"cat notes.txt >> {tmp_path}/log"
    project.implementer.will(*(write(*file) for file in FILES.items()), done(description="See notes.txt."))
    project.reviewer.will(approve())
    gate = project.rolemux("run", "Change a", "--quick", "--id", "job", where, "--check", check)
    requests = project.provider.request_count

    assert passing_on(project, gate, "--drop", "nothing.py").code == "USAGE"
    assert "abandon" in passing_on(project, gate, "--drop", ".").error["message"]
    assert project.rolemux("approve", "--drop", "notes.txt").code == "CONFIRMATION_REQUIRED"
    approved = passing_on(project, gate, "--drop", "../notes.txt", "new.py", folder="src")

    assert approved.phase == "completed" and project.provider.request_count == requests
    assert "notes.txt" in approved.advisories["MESSAGE_OUTDATED"]
    assert project.rolemux("commit").changed_files == committed_files(project) == ["a.py"]
    assert (tmp_path / "log").read_text() == "stray\nnotes\n" and project.git("status", "--short") == ""
    note = json.loads(project.git("notes", "--ref=rolemux", "show"))
    assert [file["path"] for file in note["files"]] == ["a.py"]
    assert note["person_only"] == ["notes.txt", "src/new.py"]
    assert project.rolemux("verify", "HEAD~1..HEAD").exit_code == 0
    project.git("gc", "-q", "--prune=now")
    project.git(*approved.advisories["DROPPED"].partition(": git ")[2].replace("PATH", "src/new.py").split())
    assert project.read("src/new.py") == "new = 1\n"


def test_a_drop_leaves_the_persons_own_lines_in_the_checkout_and_out_of_the_commit(project):
    project.commit({"notes.txt": TEN})
    earlier = TEN.replace("line 0", "mine, earlier")
    project.write("notes.txt", earlier)
    gate = project.at_gate(
        scope="a.py,notes.txt", files={"a.py": "a = 2\n", "notes.txt": earlier + "stray\n"}
    )
    project.write("notes.txt", earlier.replace("line 5", "mine, later") + "stray\n")

    assert passing_on(project, gate, "--drop", "notes.txt").phase == "completed"

    assert project.rolemux("commit").changed_files == committed_files(project) == ["a.py"]
    assert project.read("notes.txt") == earlier.replace("line 5", "mine, later")


def test_a_drop_refuses_entangled_lines_and_never_approves_another_edit_unasked(project):
    gate = project.at_gate(scope="a.py,notes.txt,src", files=FILES)
    project.write("src/new.py", "new = 'mine'\n")
    stored = project.stored_state()

    assert passing_on(project, gate, "--drop", "src").code == "LOCAL_EDITS"
    assert passing_on(project, gate, "--drop", "notes.txt").paths == ["src/new.py"]

    assert project.stored_state() == stored and project.read("src/new.py") == "new = 'mine'\n"
    assert passing_on(project, gate, "--drop", "notes.txt", "--with-edits").phase == "completed"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--check", "cat src/new.py"], "No such file"),
        (["--generate", "echo 'new = 1' > src/new.py"], "write src/new.py again"),
    ],
)
def test_a_drop_that_does_not_hold_changes_nothing(project, options, said):
    gate = project.at_gate("Change a", *options, scope="a.py,notes.txt,src", files=FILES)

    refused = passing_on(project, gate, "--drop", "src/new.py", "notes.txt")

    assert refused.code == "CHECK_FAILED" and said in refused.error["message"]
    assert {path: project.read(path) for path in FILES} == FILES
    assert project.rolemux("status").approval_id == gate.approval_id
    assert passing_on(project, gate).phase == "completed"
    assert project.rolemux("commit").changed_files == list(FILES)


def test_dropping_a_renamed_file_by_one_name_undoes_the_rename(project):
    moving = in_the_tree(lambda root: (root / "notes.txt").rename(root / "src/notes.txt"))
    project.implementer.will(write("a.py", "a = 2\n"), moving, done())
    project.reviewer.will(approve())
    gate = project.rolemux("run", "Change a", "--quick")

    assert passing_on(project, gate, "--drop", "src/notes.txt").phase == "completed"

    assert project.git("status", "--short") == " M a.py\n"


def test_a_plans_file_can_be_dropped_even_after_the_approval(project):
    job = project.approved_plan(unit("one"), unit("two"))
    for name in ("one", "two"):
        project.approved_unit(job, name)
    project.reviewer.will(approve())
    gate = project.rolemux("resume", job)
    project.decide(gate)

    assert passing_on(project, gate, "--drop", "two.py").phase == "completed"

    assert project.rolemux("commit").changed_files == ["one.py"] and project.git("status", "--short") == ""


def test_after_git_checkout_in_the_worktree_approve_offers_to_go_without_that_file(project):
    gate = at_gate(project, "job", FILES, "--check", "true")
    inside(project, gate).git("checkout", "notes.txt")
    assert "--with-edits --gate" in project.rolemux("approve").error["message"]
    project.typing("n\ny\n", "approve")
    assert inside(project, gate).read("notes.txt") == "stray\n"
    inside(project, gate).git("checkout", "notes.txt")

    code, screen = project.typing("y\n", "approve")

    assert code == 0 and "This approves job without notes.txt." in screen
    assert not any(word in screen for word in ("retry", "apply", "gone"))
    assert project.rolemux("commit").changed_files == ["a.py", "src/new.py"]
    assert project.git("show", "refs/rolemux-saved/job:notes.txt") == "stray\n"


def test_approve_brings_stashed_work_back_and_takes_an_edit_made_after_the_approval(project):
    project.at_gate()
    project.git("stash", "-q")

    assert project.typing("y\ny\n", "approve")[0] == 0 and project.read("a.py") == "a = 2\n"

    project.git("stash", "drop")
    project.write("a.py", "a = 3\n")
    assert "rolemux approve" in project.rolemux("commit").error["message"]
    code, screen = project.typing("y\n", "approve")
    assert code == 0 and "-a = 2\n+a = 3" in screen
    assert project.rolemux("commit").exit_code == 0 and project.git("show", "HEAD:a.py") == "a = 3\n"


def test_an_edit_during_the_checks_of_a_drop_is_neither_approved_nor_lost(project):
    check = f"test -f src/new.py || echo mine > {project.root}/a.py"
    gate = project.at_gate("Change a", "--check", check, scope="a.py,notes.txt,src", files=FILES)

    result = passing_on(project, gate, "--drop", "src/new.py")

    assert result.status == "approval_required" and "NOT_APPROVED" in result.advisories
    assert project.read("a.py") == "mine\n"


def test_diff_shows_hand_edits_and_takes_paths_and_shorter_forms(project):
    gate = at_gate(project, "job", FILES)
    tree = inside(project, gate)
    tree.write("a.py", "a = 'by hand'\n")

    _, patch, note = project.printed("diff")

    assert "+a = 'by hand'" in patch and "a.py" in note
    assert project.printed("diff", "--name-only")[1].split() == list(FILES)
    assert tree.printed("diff", "--name-only", "--", ".", folder="src")[1] == "src/new.py\n"
    assert project.printed("diff", "a.py", "--name-only")[1] == "a.py\n"
    assert project.printed("diff", "job", "--stat", "--", "a.py", "src")[1] == (
        "M  a.py        +1 -1\nA  src/new.py  +1 -0\n2 files, +2 -1\n"
    )
    assert project.rolemux("diff", "--stat").files[0] == {
        "path": "a.py",
        "status": "M",
        "added": 1,
        "removed": 1,
    }
    assert project.printed("diff", "--", "*.txt")[1].count("diff --git") == 1
