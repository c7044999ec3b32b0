import pytest

from rolemux.providers.protocol import FileWritten
from tests.support.scripted import approve, done, in_the_tree, meanwhile, plan, unit, write


def test_a_reported_write_outside_the_scope_is_a_violation_that_never_reaches_the_checkout(project):
    project.implementer.will(write("a.py", "a = 2\n"), write("notes.txt", "overwritten\n"), done(), done())
    project.reviewer.will(approve())

    failed = project.rolemux("implement", project.started())

    assert (failed.exit_code, failed.code, failed.out_of_scope) == (5, "SCOPE_VIOLATION", ["notes.txt"])
    assert project.read("notes.txt") == "notes\n"
    assert project.rolemux("resume", failed.id).code == "SCOPE_VIOLATION"
    gate = project.follow(project.rolemux("retry", failed.id))
    assert (gate.changed_files, gate.out_of_scope) == (["a.py"], ["notes.txt"])


@pytest.mark.parametrize(
    "path", ["src/../notes.txt", "src/up/notes.txt", "src/out/file", "src/alias", "SRC/b.py"]
)
def test_a_write_counts_where_it_really_lands(project, tmp_path, path):
    (project.root / "src/up").symlink_to("..")
    (project.root / "src/out").symlink_to(tmp_path)
    (project.root / "src/alias").symlink_to("../notes.txt")
    project.git("config", "core.ignorecase", "false")
    project.implementer.will(write(path, "escaped\n"), done())

    assert project.rolemux("implement", project.started(scope="src")).code == "SCOPE_VIOLATION"


def test_on_a_disk_that_ignores_case_another_spelling_is_inside_the_scope(project):
    project.git("config", "core.ignorecase", "true")
    project.implementer.will(write("src/b.py", "b = 2\n"), FileWritten("Src/B.py"), done())
    project.reviewer.will(approve())

    gate = project.rolemux("run", "Change b", "--scope", "SRC")

    assert (gate.changed_files, project.decide(gate).phase) == (["src/b.py"], "completed")


def test_a_scope_through_a_symlink_is_refused(project, tmp_path):
    (project.root / "out").symlink_to(tmp_path)
    (project.root / "lib").symlink_to("src")
    (project.root / "hooks").symlink_to(".git/hooks")

    for scope in ("out", "out/*.py", "lib/b.py", "hooks"):
        refused = project.rolemux("quick", "start", "--task", "Change it", "--scope", scope)
        assert refused.code == "BAD_SCOPE" and "symlink" in refused.error["message"]


def test_a_users_edit_during_a_turn_outside_the_scope_is_kept_and_not_reviewed(project):
    project.write("draft.txt", "dirty before\n")
    project.write("untouched.txt", "dirty before\n")

    def the_user_edits():
        project.write("notes.txt", "MINE\n")
        project.write("draft.txt", "MINE too\n")

    project.implementer.will(write("a.py", "a = 2\n"), meanwhile(the_user_edits), done())
    project.reviewer.will(approve())

    gate = project.rolemux("run", "Change a", "--scope", "a.py")

    assert (gate.changed_files, gate.out_of_scope) == (["a.py"], None)
    assert project.read("notes.txt") == "MINE\n" and "MINE" not in project.reviewer.last_request.prompt


def test_a_rename_across_the_border_shows_on_both_sides(project):
    project.implementer.will(in_the_tree(lambda root: (root / "src/b.py").rename(root / "b.py")), done())

    result = project.rolemux("implement", project.started(scope="src"))

    assert (result.changed_files, result.out_of_scope) == (["src/b.py"], ["b.py"])


def test_a_reviewer_that_writes_gives_no_verdict(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(write("a.py", "a = 'by the reviewer'\n"), approve(), approve())

    result = project.rolemux("code", "review", project.implemented())

    assert (result.code, result.review_round) == ("SCOPE_VIOLATION", 0)
    assert project.rolemux("retry", result.id).out_of_scope == ["a.py"]


def test_a_planner_that_writes_gives_no_plan(project):
    project.planner.will(write("a.py", "a = 2\n"), plan(unit("api")))

    result = project.rolemux("plan", "start", "--task", "Add export")

    assert (result.code, result.out_of_scope) == ("SCOPE_VIOLATION", ["a.py"])


def test_writes_that_git_cannot_see_are_named_at_the_gate(project):
    project.commit({".gitignore": "*.env\n", "src/pinned.py": "1\n"})
    project.git("update-index", "--skip-worktree", "src/pinned.py")
    project.git("clone", "-q", ".", "src/sub")
    files = dict.fromkeys(["src/b.py", "src/local.env", "src/pinned.py", "src/sub/a.py"], "changed\n")

    gate = project.at_gate(scope="src", files=files)

    assert gate.changed_files == ["src/b.py", "src/pinned.py"]
    assert gate.unseen == ["src/local.env", "src/sub/a.py"]
    assert "src/local.env" in gate.advisories["UNSEEN_CHANGE"]


def test_scope_extend_brings_a_violation_under_review(project):
    project.implementer.will(write("src/b.py", "b = 2\n"), done(), done())
    project.reviewer.will(approve())
    task = project.rolemux("implement", project.started()).id

    assert project.rolemux("scope", "extend", task, "--scope", "src").exit_code == 2
    extended = project.rolemux("scope", "extend", task, "--scope", "src", "--human-confirmed")
    gate = project.follow(project.follow(extended))

    assert (gate.scope, gate.changed_files, gate.out_of_scope) == (["a.py", "src"], ["src/b.py"], None)
    assert "-b = 1\n+b = 2" in project.reviewer.last_request.prompt


def test_scope_extend_voids_the_gate_and_leaves_earlier_edits_out(project):
    project.write("notes.txt", "edited before the task\n")
    gate = project.at_gate()
    project.reviewer.will(approve())

    extended = project.rolemux("scope", "extend", gate.id, "--scope", "notes.txt", "--human-confirmed")

    assert (extended.exit_code, extended.status) == (0, "review_needed")
    assert project.decide(gate).code == "STALE_GATE"
    assert project.follow(extended).changed_files == ["a.py"]
    assert "edited before the task" not in project.reviewer.last_request.prompt


def test_a_units_scope_cannot_grow_into_a_parallel_units(project):
    job = project.approved_plan(unit("api"), unit("cli"))
    task = project.rolemux("work", "start", job, "api").id

    assert (
        project.rolemux("scope", "extend", task, "--scope", "*.py", "--human-confirmed").code == "BAD_SCOPE"
    )
