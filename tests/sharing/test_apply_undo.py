import os
import shutil

import pytest

from rolemux.gitstore import checkout
from tests.sharing.conftest import LINES, carried_over, completed, edited
from tests.support.project import Project
from tests.support.scripted import approve, done, in_the_tree, meanwhile, unit, write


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

    def rearrange(root):
        (root / "long.txt").rename(root / "moved.txt")
        (root / "a.py").chmod(0o755)
        shutil.rmtree(root / "src")
        (root / "src").symlink_to("notes.txt")
        (root / "notes.txt").unlink()
        Project(root).write("notes.txt/inner \udcff.bin", b"\0\1\2")

    project.implementer.will(in_the_tree(rearrange), done())
    project.reviewer.will(approve())
    task = project.implemented("Rearrange", "--id", "fix", scope="a.py,long.txt,moved.txt,s*/**,notes.txt")
    return project.rolemux("code", "review", task)


def test_a_pulled_task_is_trusted_applied_and_carried_on_and_then_goes_home(author, teammate):
    files = {"a.py": "a = 2\n", "src/extra.py": "extra\n"}
    gate = author.at_gate("Change a", "--id", "fix", scope="a.py,src", files=files)
    author.rolemux("push")
    teammate.rolemux("pull")
    teammate.write("src/draft.py", "the teammate's own\n")
    before = teammate.users_state()

    assert teammate.rolemux("apply", "fix").code == "UNTRUSTED"
    applied = carried_over(teammate, "fix")
    assert (applied.exit_code, applied.status, applied.approval_id) == (0, gate.status, gate.approval_id)
    assert (applied.written, applied.elsewhere) == (["a.py", "src/extra.py"], None)
    stored = teammate.stored_state()
    assert teammate.rolemux("apply", "fix").written is None and teammate.stored_state() == stored

    teammate.implementer.will(
        write("a.py", "a = 3\n"), in_the_tree(lambda root: (root / "src/extra.py").unlink()), done()
    )
    assert teammate.decide(gate, "request_changes", "Three").changed_files == ["a.py"]
    assert teammate.implementer.last_request.session == "implementer-1"
    assert teammate.users_state() == before
    teammate.rolemux("push")

    author.rolemux("pull")
    assert "Three" in author.rolemux("trust", "fix", "--human-confirmed").shown
    assert author.rolemux("code", "review", "fix").code == "NOT_APPLIED"
    assert author.rolemux("apply", "fix").status == "fixed"
    assert author.read("a.py") == "a = 3\n" and not (author.root / "src/extra.py").exists()


def test_every_kind_of_change_is_applied_after_a_crash_and_undone_and_applied_again(
    author, teammate, monkeypatch
):
    start = files_of(teammate)
    gate = awkward_gate(author)
    author.rolemux("push")

    def crash(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkout, "_keep_permissions", crash)
        assert carried_over(teammate, "fix").code == "INTERRUPTED"
    assert files_of(teammate) not in (start, files_of(author))

    assert teammate.rolemux("apply", "fix").status == "approval_required"
    assert files_of(teammate) == files_of(author)
    assert teammate.rolemux("undo", "fix").status == "review_needed"
    assert files_of(teammate) == start
    teammate.rolemux("apply", "fix")
    assert teammate.decide(gate).phase == "completed"
    assert teammate.rolemux("commit", "fix").exit_code == 0
    assert teammate.git("status", "--porcelain") == ""
    assert teammate.rolemux("verify").commits[0]["match"] == "exact"


def test_apply_overwrites_nothing_of_the_users_and_writes_through_no_link(author, teammate, tmp_path):
    files = {"a.py": "a = 2\n", "long.txt": edited(l1="task"), "new/c.py": "c = 1\n"}
    author.at_gate("Change", "--id", "fix", scope="a.py,long.txt,n*/*", files=files)
    author.rolemux("push")

    def refused():
        before = files_of(teammate)
        result = carried_over(teammate, "fix")
        assert result.exit_code == 2 and files_of(teammate) == before
        return result

    teammate.write("long.txt", edited(l1="Teammate"))
    assert refused().paths == ["long.txt"]
    teammate.git("update-index", "--assume-unchanged", "long.txt")
    assert "long.txt" in refused().error["message"]
    teammate.write("long.txt", LINES)

    teammate.write(".git/info/exclude", "new\n")
    teammate.write("new/c.py", "ignored, and the teammate's\n")
    assert refused().paths == ["new/c.py"]
    shutil.rmtree(teammate.root / "new")

    (tmp_path / "outside").mkdir()
    (teammate.root / "new").symlink_to(tmp_path / "outside")
    assert refused().code == "IN_THE_WAY"
    assert list((tmp_path / "outside").iterdir()) == []
    assert teammate.rolemux("status", "fix").elsewhere


def test_apply_writes_through_gits_filters_and_keeps_a_private_file_private(author, clone):
    author.at_gate("Change a", "--id", "fix")
    author.rolemux("push")
    teammate = clone("-c", "core.autocrlf=true", "--filter=blob:none")
    (teammate.root / "a.py").chmod(0o600)

    assert carried_over(teammate, "fix").status == "approval_required"

    assert (teammate.root / "a.py").read_bytes() == b"a = 2\r\n"
    assert (teammate.root / "a.py").stat().st_mode & 0o777 == 0o600


def test_on_another_head_the_change_is_merged_and_reviewed_again_or_else_refused(author, teammate):
    author.at_gate("Change", "--id", "fix", scope="long.txt", files={"long.txt": edited(l2="task")})
    author.rolemux("push")
    teammate.commit({"long.txt": edited(l2="Teammate")})
    assert (carried_over(teammate, "fix").code, teammate.read("long.txt")) == (
        "CONFLICT",
        edited(l2="Teammate"),
    )
    teammate.commit({"long.txt": edited(l19="Teammate")})

    applied = teammate.rolemux("apply", "fix")

    assert (applied.exit_code, applied.status) == (0, "review_needed") and "MERGED" in applied.advisories
    assert teammate.rolemux("undo", "fix").exit_code == 0 and teammate.read("long.txt") == edited(
        l19="Teammate"
    )
    applied = teammate.rolemux("apply", "fix")
    assert teammate.read("long.txt") == edited(l2="task", l19="Teammate")
    teammate.reviewer.will(approve())
    assert teammate.follow(applied).status == "approval_required"
    assert "Teammate" not in teammate.rolemux("diff", "fix").diff


def test_an_operation_that_was_open_elsewhere_is_interrupted_here(author, teammate):
    author.implementer.will(meanwhile(lambda: author.git("push", "-q", "origin", "refs/rolemux/*")), done())
    author.rolemux("implement", author.started("Change a", "--id", "fix"))
    teammate.rolemux("pull")
    assert teammate.rolemux("status", "fix").status == "in_flight"

    applied = carried_over(teammate, "fix")

    assert (applied.exit_code, applied.failure["code"]) == (0, "INTERRUPTED")
    teammate.implementer.will(write("a.py", "a = 2\n"), done())
    assert teammate.follow(applied).changed_files == ["a.py"]


def test_a_plan_whose_units_share_a_file_is_finished_undone_and_committed_in_another_clone(author, teammate):
    author.approved_plan(
        unit("one", "*.txt"), unit("two", "*.txt", after=["one"]), unit("three", after=["two"])
    )
    author.approved_unit("job", "one", {"long.txt": edited(l1="one")})
    author.implementer.will(
        write("long.txt", edited(l1="one", l9="two")), write("notes.txt", "two\n"), done()
    )
    author.follow(author.rolemux("work", "start", "job", "two"))
    author.rolemux("push")
    start = files_of(teammate)

    applied = carried_over(teammate, "job")
    assert "+one" not in teammate.rolemux("diff", "job--two").diff
    teammate.reviewer.will(approve())
    assert teammate.follow(applied).status == "approved"
    teammate.approved_unit("job", "three")
    teammate.reviewer.will(approve())
    gate = teammate.rolemux("work", "integrate", "job")
    assert gate.changed_files == ["long.txt", "notes.txt", "three.py"]
    assert "+one" in teammate.rolemux("diff", "job").diff

    assert teammate.rolemux("undo", "job--one").code == "LOCAL_EDITS"
    assert teammate.rolemux("undo", "job").exit_code == 0 and files_of(teammate) == start
    assert teammate.rolemux("apply", "job").approval_id == gate.approval_id
    teammate.decide(gate)
    assert teammate.rolemux("commit", "job--one").code == "WRONG_PHASE"
    assert teammate.rolemux("commit", "job").exit_code == 0
    assert teammate.git("show", "HEAD:long.txt") == edited(l1="one", l9="two")
    assert teammate.rolemux("verify").commits[0]["tasks"] == ["job"]


def test_a_task_moves_to_a_linked_worktree(author, tmp_path):
    author.at_gate("Change a", "--id", "fix")
    author.git("worktree", "add", "-q", tmp_path / "side")
    side = Project(tmp_path / "side")

    assert side.rolemux("undo", "fix").code == "NOT_APPLIED"
    assert side.rolemux("apply", "fix").status == "approval_required"

    assert side.read("a.py") == "a = 2\n" and author.rolemux("status", "fix").elsewhere


def test_undo_brings_back_the_users_earlier_edits_and_touches_nothing_else(author):
    author.write("long.txt", edited(l1="mine"))
    files = {"long.txt": edited(l1="mine", l9="task"), "src/deep/new.py": "new\n"}
    gate = author.at_gate("Change", "--id", "fix", scope="long.txt,src", files=files)
    author.write("src/b.py", "b = 'mine, later'\n")
    before = author.users_state()

    assert author.rolemux("undo", "fix").restored == ["long.txt", "src/deep/new.py"]

    assert (author.read("long.txt"), author.read("src/b.py")) == (edited(l1="mine"), "b = 'mine, later'\n")
    assert not (author.root / "src/deep").exists() and author.users_state() == before
    assert author.rolemux("undo", "fix").restored is None
    assert author.rolemux("apply", "fix").status == "review_needed"
    author.write("src/b.py", "b = 1\n")
    assert author.decide(gate).phase == "completed"


@pytest.mark.parametrize("code", ["LOCAL_EDITS", "HEAD_MOVED"])
def test_undo_refuses_after_an_edit_or_a_commit(author, code):
    completed(author, "fix", {"a.py": "a = 2\n", "notes.txt": "task\n"})
    author.write("notes.txt", "mine\n") if code == "LOCAL_EDITS" else author.commit()
    before = files_of(author)

    result = author.rolemux("undo", "fix")

    assert (result.exit_code, result.code) == (2, code) and files_of(author) == before


def test_undo_leaves_a_file_that_was_modified_before_the_scope_reached_it(author):
    author.write("notes.txt", "mine\n")
    author.at_gate("Change a", "--id", "fix")
    extended = author.rolemux("scope", "extend", "fix", "--scope", "notes.txt", "--human-confirmed")
    author.reviewer.will(approve())
    assert author.follow(extended).changed_files == ["a.py"]

    assert author.rolemux("undo", "fix").exit_code == 0

    assert (author.read("a.py"), author.read("notes.txt")) == ("a = 1\n", "mine\n")


def test_undo_never_takes_out_the_work_that_a_review_examined(author):
    author.write("a.py", "a = 'mine'\n")
    author.reviewer.will(approve())
    author.rolemux("review", "--id", "mine")

    assert author.rolemux("undo", "mine").exit_code == 2
    assert author.read("a.py") == "a = 'mine'\n"


def test_a_file_that_the_task_stopped_ignoring_is_never_deleted(author):
    author.commit({"src/.gitignore": "*.env\ncache/\n"})
    mine = {"src/my.env": "secret\n", "src/cache/data": "hours of work\n"}
    for path, text in mine.items():
        author.write(path, text)
    gate = author.at_gate(
        "Tidy", "--id", "fix", scope="src", files={"src/.gitignore": "", "src/new.py": "new\n"}
    )
    assert all(path in gate.advisories["LEFT_OUT"] for path in mine)
    assert gate.changed_files == ["src/.gitignore", "src/new.py"]

    assert author.rolemux("undo", "fix").restored == ["src/.gitignore", "src/new.py"]
    assert author.rolemux("apply", "fix").status == "approval_required"
    author.implementer.will(write("src/.gitignore", "*.env\ncache/\n"), done())
    assert author.decide(gate, "request_changes", "Ignore them again").changed_files == ["src/new.py"]
    assert author.rolemux("apply", "fix").written is None

    assert {path: author.read(path) for path in mine} == mine


def test_a_step_after_undo_does_not_cost_the_change(author):
    author.at_gate("Change a", "--id", "fix")
    undone = author.rolemux("undo", "fix")
    assert (undone.next_action, undone.next_command) == ("stop", None)
    assert author.rolemux("retry", "fix").status == "review_needed"

    assert author.rolemux("apply", "fix").status == "approval_required"

    assert author.read("a.py") == "a = 2\n"


def test_a_script_stays_executable_where_git_does_not_track_modes(author):
    author.git("config", "core.fileMode", "false")
    (author.root / "a.py").chmod(0o750)
    completed(author)

    for command in ("undo", "apply"):
        assert author.rolemux(command, "fix").exit_code == 0
        assert (author.root / "a.py").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(("rule", "end"), [("text=auto", b"\r\n"), ("text eol=crlf", b"\n")])
def test_undo_keeps_and_saves_the_line_ends_that_git_drops(project, rule, end):
    file = project.root / "a.py"
    file.write_bytes(b"a = 1\nb = 1\n".replace(b"\n", end))
    project.commit({".gitattributes": f"*.py {rule}\n"})
    before = file.read_bytes()
    project.at_gate("Change a", "--id", "fix", files={"a.py": "a = 2\nb = 1\n"})
    changed = file.read_bytes()
    assert changed == before.replace(b"a = 1", b"a = 2")

    project.rolemux("undo", "fix")

    assert file.read_bytes() == before and not project.git("status", "--porcelain")
    assert project.git("cat-file", "-s", "refs/rolemux-saved/fix:a.py").strip() == str(len(changed))
