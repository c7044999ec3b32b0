import os
import shutil

import pytest

from rolemux.gitstore import checkout
from tests.sharing.conftest import LINES, carried_over, completed, edited
from tests.support.project import Project
from tests.support.scripted import approve, done, meanwhile, unit, write


def files_of(project):
    found = (file for file in project.root.rglob("*") if ".git" not in file.parts)
    return {
        str(file.relative_to(project.root)): os.readlink(file)
        if file.is_symlink()
        else (file.read_bytes(), os.access(file, os.X_OK))
        for file in found
        if file.is_symlink() or file.is_file()
    }


def awkward_gate(project):
    """A change with every kind of file operation."""

    def rearrange():
        (project.root / "long.txt").rename(project.root / "moved.txt")
        (project.root / "a.py").chmod(0o755)
        shutil.rmtree(project.root / "src")
        (project.root / "src").symlink_to("notes.txt")
        (project.root / "notes.txt").unlink()
        project.write("notes.txt/inner \udcff.bin", b"\0\1\2")

    project.implementer.will(meanwhile(rearrange), done())
    project.reviewer.will(approve())
    task = project.implemented("Rearrange", "--id", "fix", scope="a.py,long.txt,moved.txt,s*/**,notes.txt")
    return project.rolemux("code", "review", task)


def test_a_pulled_task_is_trusted_applied_and_carried_on_and_then_goes_home(alice, bob):
    files = {"a.py": "a = 2\n", "src/extra.py": "extra\n"}
    gate = alice.at_gate("Change a", "--id", "fix", scope="a.py,src", files=files)
    alice.rolemux("push")
    bob.rolemux("pull")
    bob.write("src/draft.py", "Bob's own\n")
    before = bob.users_state()

    assert bob.rolemux("apply", "fix").code == "UNTRUSTED"
    applied = carried_over(bob, "fix")
    assert (applied.exit_code, applied.status, applied.approval_id) == (0, gate.status, gate.approval_id)
    assert (applied.written, applied.elsewhere) == (["a.py", "src/extra.py"], None)
    stored = bob.stored_state()
    assert bob.rolemux("apply", "fix").written is None and bob.stored_state() == stored

    bob.implementer.will(write("a.py", "a = 3\n"), meanwhile((bob.root / "src/extra.py").unlink), done())
    assert bob.decide(gate, "request_changes", "Three").changed_files == ["a.py"]
    assert bob.implementer.last_request.session == "implementer-1"
    assert bob.users_state() == before
    bob.rolemux("push")

    alice.rolemux("pull")
    assert "Three" in alice.rolemux("trust", "fix", "--human-confirmed").shown
    assert alice.rolemux("code", "review", "fix").code == "NOT_APPLIED"
    assert alice.rolemux("apply", "fix").status == "fixed"
    assert alice.read("a.py") == "a = 3\n" and not (alice.root / "src/extra.py").exists()


def test_every_kind_of_change_is_applied_after_a_crash_and_undone_and_applied_again(alice, bob, monkeypatch):
    start = files_of(bob)
    gate = awkward_gate(alice)
    alice.rolemux("push")

    def crash(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkout, "_keep_permissions", crash)
        assert carried_over(bob, "fix").code == "INTERRUPTED"
    assert files_of(bob) not in (start, files_of(alice))

    assert bob.rolemux("apply", "fix").status == "approval_required"
    assert files_of(bob) == files_of(alice)
    assert bob.rolemux("undo", "fix").status == "review_needed"
    assert files_of(bob) == start
    bob.rolemux("apply", "fix")
    assert bob.decide(gate).phase == "completed"
    assert bob.rolemux("commit", "fix").exit_code == 0
    assert bob.git("status", "--porcelain") == ""
    assert bob.rolemux("verify").commits[0]["match"] == "exact"


def test_apply_overwrites_nothing_of_the_users_and_writes_through_no_link(alice, bob, tmp_path):
    files = {"a.py": "a = 2\n", "long.txt": edited(l1="task"), "new/c.py": "c = 1\n"}
    alice.at_gate("Change", "--id", "fix", scope="a.py,long.txt,n*/*", files=files)
    alice.rolemux("push")

    def refused():
        before = files_of(bob)
        result = carried_over(bob, "fix")
        assert result.exit_code == 2 and files_of(bob) == before
        return result

    bob.write("long.txt", edited(l20="Bob"))
    assert refused().paths == ["long.txt"]
    bob.git("update-index", "--assume-unchanged", "long.txt")
    assert "long.txt" in refused().error["message"]
    bob.write("long.txt", LINES)

    bob.write(".git/info/exclude", "new\n")
    bob.write("new/c.py", "ignored, and Bob's\n")
    assert refused().paths == ["new/c.py"]
    shutil.rmtree(bob.root / "new")

    (tmp_path / "outside").mkdir()
    (bob.root / "new").symlink_to(tmp_path / "outside")
    assert refused().code == "IN_THE_WAY"
    assert list((tmp_path / "outside").iterdir()) == []
    assert bob.rolemux("status", "fix").elsewhere


def test_apply_writes_through_gits_filters_and_keeps_a_private_file_private(alice, clone):
    alice.at_gate("Change a", "--id", "fix")
    alice.rolemux("push")
    bob = clone("-c", "core.autocrlf=true", "--filter=blob:none")
    (bob.root / "a.py").chmod(0o600)

    assert carried_over(bob, "fix").status == "approval_required"

    assert (bob.root / "a.py").read_bytes() == b"a = 2\r\n"
    assert (bob.root / "a.py").stat().st_mode & 0o777 == 0o600


def test_on_another_head_the_change_is_merged_and_reviewed_again_or_else_refused(alice, bob):
    alice.at_gate("Change", "--id", "fix", scope="long.txt", files={"long.txt": edited(l2="task")})
    alice.rolemux("push")
    bob.commit({"long.txt": edited(l2="Bob")})
    assert (carried_over(bob, "fix").code, bob.read("long.txt")) == ("CONFLICT", edited(l2="Bob"))
    bob.commit({"long.txt": edited(l19="Bob")})

    applied = bob.rolemux("apply", "fix")

    assert (applied.exit_code, applied.status) == (0, "review_needed") and "MERGED" in applied.advisories
    assert bob.rolemux("undo", "fix").exit_code == 0 and bob.read("long.txt") == edited(l19="Bob")
    applied = bob.rolemux("apply", "fix")
    assert bob.read("long.txt") == edited(l2="task", l19="Bob")
    bob.reviewer.will(approve())
    assert bob.follow(applied).status == "approval_required"
    assert "Bob" not in bob.rolemux("diff", "fix").diff


def test_an_operation_that_was_open_elsewhere_is_interrupted_here(alice, bob):
    alice.implementer.will(meanwhile(lambda: alice.git("push", "-q", "origin", "refs/rolemux/*")), done())
    alice.rolemux("implement", alice.started("Change a", "--id", "fix"))
    bob.rolemux("pull")
    assert bob.rolemux("status", "fix").status == "in_flight"

    applied = carried_over(bob, "fix")

    assert (applied.exit_code, applied.failure["code"]) == (0, "INTERRUPTED")
    bob.implementer.will(write("a.py", "a = 2\n"), done())
    assert bob.follow(applied).changed_files == ["a.py"]


def test_a_plan_whose_units_share_a_file_is_finished_undone_and_committed_in_another_clone(alice, bob):
    alice.approved_plan(
        unit("one", "*.txt"), unit("two", "*.txt", after=["one"]), unit("three", after=["two"])
    )
    alice.approved_unit("job", "one", {"long.txt": edited(l1="one")})
    alice.implementer.will(write("long.txt", edited(l1="one", l9="two")), write("notes.txt", "two\n"), done())
    alice.follow(alice.rolemux("work", "start", "job", "two"))
    alice.rolemux("push")
    start = files_of(bob)

    applied = carried_over(bob, "job")
    assert "+one" not in bob.rolemux("diff", "job--two").diff
    bob.reviewer.will(approve())
    assert bob.follow(applied).status == "approved"
    bob.approved_unit("job", "three")
    bob.reviewer.will(approve())
    gate = bob.rolemux("work", "integrate", "job")
    assert gate.changed_files == ["long.txt", "notes.txt", "three.py"]
    assert "+one" in bob.rolemux("diff", "job").diff

    assert bob.rolemux("undo", "job--one").code == "LOCAL_EDITS"
    assert bob.rolemux("undo", "job").exit_code == 0 and files_of(bob) == start
    assert bob.rolemux("apply", "job").approval_id == gate.approval_id
    bob.decide(gate)
    assert bob.rolemux("commit", "job--one").code == "WRONG_PHASE"
    assert bob.rolemux("commit", "job").exit_code == 0
    assert bob.git("show", "HEAD:long.txt") == edited(l1="one", l9="two")
    assert bob.rolemux("verify").commits[0]["tasks"] == ["job"]


def test_a_task_moves_to_a_linked_worktree(alice, tmp_path):
    alice.at_gate("Change a", "--id", "fix")
    alice.git("worktree", "add", "-q", tmp_path / "side")
    side = Project(tmp_path / "side")

    assert side.rolemux("undo", "fix").code == "NOT_APPLIED"
    assert side.rolemux("apply", "fix").status == "approval_required"

    assert side.read("a.py") == "a = 2\n" and alice.rolemux("status", "fix").elsewhere


def test_undo_brings_back_the_users_earlier_edits_and_touches_nothing_else(alice):
    alice.write("long.txt", edited(l1="mine"))
    files = {"long.txt": edited(l1="mine", l9="task"), "src/deep/new.py": "new\n"}
    gate = alice.at_gate("Change", "--id", "fix", scope="long.txt,src", files=files)
    alice.write("src/b.py", "b = 'mine, later'\n")
    before = alice.users_state()

    assert alice.rolemux("undo", "fix").restored == ["long.txt", "src/deep/new.py"]

    assert (alice.read("long.txt"), alice.read("src/b.py")) == (edited(l1="mine"), "b = 'mine, later'\n")
    assert not (alice.root / "src/deep").exists() and alice.users_state() == before
    assert alice.rolemux("undo", "fix").restored is None
    assert alice.rolemux("apply", "fix").status == "review_needed"
    alice.write("src/b.py", "b = 1\n")
    assert alice.decide(gate).phase == "completed"


@pytest.mark.parametrize("code", ["LOCAL_EDITS", "HEAD_MOVED"])
def test_undo_refuses_after_an_edit_or_a_commit(alice, code):
    completed(alice, "fix", {"a.py": "a = 2\n", "notes.txt": "task\n"})
    alice.write("notes.txt", "mine\n") if code == "LOCAL_EDITS" else alice.commit()
    before = files_of(alice)

    result = alice.rolemux("undo", "fix")

    assert (result.exit_code, result.code) == (2, code) and files_of(alice) == before


def test_undo_leaves_a_file_that_was_modified_before_the_scope_reached_it(alice):
    alice.write("notes.txt", "mine\n")
    alice.at_gate("Change a", "--id", "fix")
    extended = alice.rolemux("scope", "extend", "fix", "--scope", "notes.txt", "--human-confirmed")
    alice.reviewer.will(approve())
    assert alice.follow(extended).changed_files == ["a.py", "notes.txt"]

    assert "notes.txt" in alice.rolemux("undo", "fix").advisories["ALREADY_MODIFIED"]

    assert (alice.read("a.py"), alice.read("notes.txt")) == ("a = 1\n", "mine\n")


def test_undo_never_takes_out_the_work_that_a_review_examined(alice):
    alice.write("a.py", "a = 'mine'\n")
    alice.reviewer.will(approve())
    alice.rolemux("review", "--id", "mine")

    assert alice.rolemux("undo", "mine").exit_code == 2
    assert alice.read("a.py") == "a = 'mine'\n"


def test_a_file_that_the_task_stopped_ignoring_is_never_deleted(alice):
    alice.commit({"src/.gitignore": "*.env\ncache/\n"})
    mine = {"src/my.env": "secret\n", "src/cache/data": "hours of work\n"}
    for path, text in mine.items():
        alice.write(path, text)
    gate = alice.at_gate(
        "Tidy", "--id", "fix", scope="src", files={"src/.gitignore": "", "src/new.py": "new\n"}
    )
    assert all(path in gate.advisories["ALREADY_MODIFIED"] for path in mine)

    assert alice.rolemux("undo", "fix").restored == ["src/.gitignore", "src/new.py"]
    assert alice.rolemux("apply", "fix").status == "approval_required"
    alice.implementer.will(write("src/.gitignore", "*.env\ncache/\n"), done())
    assert alice.decide(gate, "request_changes", "Ignore them again").changed_files == ["src/new.py"]
    assert alice.rolemux("apply", "fix").written is None

    assert {path: alice.read(path) for path in mine} == mine


def test_a_step_after_undo_does_not_cost_the_change(alice):
    alice.at_gate("Change a", "--id", "fix")
    undone = alice.rolemux("undo", "fix")
    assert (undone.next_action, undone.next_command) == ("stop", None)
    assert alice.rolemux("retry", "fix").status == "review_needed"

    assert alice.rolemux("apply", "fix").status == "approval_required"

    assert alice.read("a.py") == "a = 2\n"


def test_a_script_stays_executable_where_git_does_not_track_modes(alice):
    alice.git("config", "core.fileMode", "false")
    (alice.root / "a.py").chmod(0o750)
    completed(alice)

    for command in ("undo", "apply"):
        assert alice.rolemux(command, "fix").exit_code == 0
        assert (alice.root / "a.py").stat().st_mode & 0o777 == 0o750
