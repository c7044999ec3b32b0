"""`commit` and `rebase` of a task that has a worktree."""

from pathlib import Path

import pytest

from tests.sharing.conftest import edited
from tests.support.scripted import approve, done, plan, unit, write
from tests.worktrees.conftest import approved, at_gate, head, inside, worktrees

CALLS_OLD = "! grep -q old_name user.py || grep -q old_name a.py"


def everything(project):
    return (
        project.users_state(),
        project.git("diff"),
        project.git("status", "--porcelain"),
        project.stored_state(),
    )


def test_a_change_lands_on_a_moved_branch_under_the_persons_staged_and_unstaged_edits(author):
    approved(
        author, "fix", {"long.txt": edited(l1="task"), "new.py": "new\n"}, "--check", "grep task long.txt"
    )
    author.commit({"long.txt": edited(l5="committed")})
    author.write("long.txt", edited(l5="committed", l10="staged"))
    author.git("add", "long.txt")
    author.write("long.txt", edited(l5="committed", l10="staged", l15="unstaged"))

    landed = author.rolemux("commit", "fix")

    assert author.git("show", "HEAD:long.txt") == edited(l1="task", l5="committed")
    assert author.git("show", ":long.txt") == edited(l1="task", l5="committed", l10="staged")
    assert author.read("long.txt") == edited(l1="task", l5="committed", l10="staged", l15="unstaged")
    assert (author.git("status", "--porcelain"), worktrees(author)) == ("MM long.txt\n", [])
    assert author.rolemux("verify", "HEAD").exit_code == 0
    again = author.rolemux("commit", "fix")
    assert (again.commit, again.already_committed) == (landed.commit, True)


@pytest.mark.parametrize("path", ["a.py", "new.py"])
def test_uncommitted_work_in_the_way_stops_the_landing(project, path):
    approved(project, "fix", {"a.py": "a = 2\n", "new.py": "new\n"})
    project.write(path, "mine\n")
    before = everything(project)

    refused = project.rolemux("commit", "fix")

    assert (refused.code, refused.paths, everything(project)) == ("LOCAL_EDITS", [path], before)


def test_a_hook_sees_the_change_and_its_refusal_puts_the_files_back(project):
    approved(project, "fix", {"a.py": "a = 2\n", "new.py": "new\n"})
    project.hook("pre-commit", "cat a.py; exit 1")
    before = everything(project)

    assert "a = 2" in project.rolemux("commit", "fix").error["message"]
    assert (everything(project), len(worktrees(project))) == (before, 1)


def test_a_commit_that_comes_during_the_checks_is_checked_too(project, tmp_path):
    script = tmp_path / "person.sh"
    script.write_text("")
    approved(project, "fix", {"a.py": "a = 2\n"}, "--check", f"sh {script}; test ! -e late.txt")
    project.commit({"other.txt": "other\n"})
    script.write_text(f"cd {project.root}; touch late.txt; git add late.txt; git commit -qm Late")

    assert project.rolemux("commit", "fix").code == "CHECK_FAILED"
    assert project.git("log", "-1", "--format=%s") == "Late\n"


def test_two_changes_that_pass_alone_and_fail_together_do_not_both_land(project):
    project.commit({"a.py": "old_name = 1\n", "user.py": "\n"})
    approved(project, "rename", {"a.py": "new_name = 1\n"}, "--check", CALLS_OLD)
    approved(project, "use", {"user.py": "print(old_name)\n"}, "--check", CALLS_OLD)
    assert project.rolemux("commit", "rename").exit_code == 0
    before, requests = everything(project), project.provider.request_count

    refused = project.rolemux("commit", "use")

    assert (refused.exit_code, refused.failed_check) == (5, CALLS_OLD)
    assert (everything(project), project.provider.request_count, len(worktrees(project))) == (
        before,
        requests,
        1,
    )

    project.implementer.will(write("user.py", "print(new_name)\n"), done())
    project.reviewer.will(approve())
    gate = project.follow(refused)
    assert gate.status == "approval_required" and "A check failed" in project.implementer.last_request.prompt
    assert project.rolemux("commit", "use").code == "WRONG_PHASE"
    project.decide(gate)
    assert project.rolemux("commit", "use").exit_code == 0
    assert project.rolemux("verify", "HEAD~2..").exit_code == 0


def test_a_conflict_goes_to_the_session_that_wrote_the_change_and_markers_never_pass(author):
    tree = approved(author, "fix", {"long.txt": edited(l3="task"), "new.py": "new\n"})
    session = author.implementer.last_request.session
    author.commit({"long.txt": edited(l3="person", l18="far away")})
    before = everything(author)
    refused = author.rolemux("commit", "fix")
    assert (refused.exit_code, refused.code, refused.paths) == (5, "CONFLICT", ["long.txt"])
    assert everything(author) == before
    half, whole = edited(l3="person\n=======\ntask", l18="far away"), edited(l3="both", l18="far away")
    author.implementer.will(done(), write("long.txt", half), done(), write("long.txt", whole), done())
    author.reviewer.will(approve())

    gate = author.follow(refused)

    assert (gate.status, gate.review_round, len(author.reviewer.requests)) == ("approval_required", 2, 2)
    assert (author.implementer.last_request.session, head(tree)) == (session, head(author))
    delta = author.reviewer.last_request.prompt
    assert "-person\n+both" in delta and "new.py" not in delta and "far away" not in delta
    author.decide(gate)
    assert author.rolemux("commit", "fix").exit_code == author.rolemux("verify", "HEAD").exit_code == 0
    assert author.read("long.txt") == whole


def test_an_implementer_that_leaves_the_markers_runs_out_of_tries(project):
    approved(project, "fix", {"a.py": "a = 2\n"})
    project.commit({"a.py": "a = 3\n"})
    project.implementer.will(*[done()] * 5)

    assert project.rolemux("rebase", "fix").status == "exhausted"
    assert len(project.reviewer.requests) == 1


def test_a_file_that_the_base_deleted_is_a_conflict_that_a_review_settles(project):
    approved(project, "fix", {"a.py": "a = 2\n"})
    (project.root / "a.py").unlink()
    project.commit()
    project.implementer.will(done())
    project.reviewer.will(approve())

    assert project.rolemux("rebase", "fix").status == "approval_required"
    assert "+a = 2" in project.reviewer.last_request.prompt


def test_a_clean_rebase_keeps_the_approval_and_calls_no_model(author, tmp_path):
    runs = tmp_path / "runs"
    tree = approved(author, "fix", {"long.txt": edited(l3="task")}, "--check", f"echo run >> {runs}")
    tree.write("scratch.txt", "mine\n")
    author.commit({"long.txt": edited(l18="person")})
    requests, earlier = author.provider.request_count, runs.read_text()

    assert author.rolemux("rebase", "fix").phase == "completed"
    assert author.rolemux("resume", "fix").phase == "completed"

    assert (head(tree), tree.read("long.txt")) == (head(author), edited(l3="task", l18="person"))
    assert "scratch.txt" in author.rolemux("commit", "fix").advisories["WORKTREE_KEPT"]
    assert (author.provider.request_count, runs.read_text()) == (requests, earlier + "run\n")
    assert author.rolemux("verify", "HEAD").exit_code == 0


@pytest.mark.parametrize("taking_back", [("reset", "-q", "--hard", "HEAD~"), ("revert", "--no-edit", "HEAD")])
def test_a_commit_that_was_taken_back_after_a_rebase_does_not_land_with_the_task(author, taking_back):
    at_gate(author, "fix", {"long.txt": edited(l3="task")})
    author.commit({"long.txt": edited(l18="regretted")})
    assert author.decide(author.rolemux("rebase", "fix")).phase == "completed"
    author.git(*taking_back)

    assert author.rolemux("commit", "fix").exit_code == 0

    assert author.git("show", "HEAD:long.txt") == author.read("long.txt") == edited(l3="task")
    assert author.rolemux("verify", "HEAD").exit_code == 0


@pytest.mark.parametrize("moved", ["long.txt", "other.txt"])
def test_a_gate_stays_open_over_a_clean_rebase(author, moved):
    at_gate(author, "fix", {"long.txt": edited(l3="task")}, "--check", "true")
    author.commit({moved: edited(l18="person")})

    gate = author.rolemux("rebase", "fix")

    assert (gate.status, author.provider.request_count) == ("approval_required", 2)
    assert "person" not in author.rolemux("diff", "fix").diff
    assert author.decide(gate).phase == "completed"


def test_rebase_keeps_edits_that_are_not_recorded(project):
    tree = approved(project, "fix", {"a.py": "a = 2\n"})
    tree.write("notes.txt", "by hand\n")
    project.commit({"other.txt": "other\n"})

    assert project.rolemux("rebase", "fix").exit_code == 0
    assert (tree.read("notes.txt"), tree.read("other.txt")) == ("by hand\n", "other\n")


def test_a_plans_conflict_goes_to_the_implementer_of_that_unit(project):
    project.planner.will(plan(unit("one", "a.py"), unit("two", after=["one"], context_group="other")))
    project.reviewer.will(*[approve()] * 5)
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("two.py", "2\n"), done())
    project.decide(project.rolemux("run", "The job", "--id", "job", "--worktree"))
    project.commit({"early.txt": "early\n"})
    assert project.rolemux("rebase", "job").exit_code == 0
    project.decide(project.rolemux("resume", "job"))
    project.commit({"a.py": "a = 3\n"})
    project.implementer.will(write("a.py", "a = 5\n"), done())

    gate = project.rolemux("rebase", "job")

    assert (gate.approval_kind, gate.changed_files) == ("code", ["a.py", "two.py"])
    assert project.implementer.last_request.session == project.implementer.requests[0].session
    assert "EDITED_BETWEEN_TURNS" not in gate.advisories
    project.decide(gate)
    assert project.rolemux("commit", "job").exit_code == project.rolemux("verify", "HEAD").exit_code == 0


@pytest.mark.parametrize("where", ["--worktree", "--no-worktree"])
def test_a_new_branch_at_the_base_leaves_the_checkout_alone(project, where):
    base = head(project)
    project.decide(project.at_gate("Change a", "--id", "fix", where))
    project.write("other.txt", "other\n")
    project.git("add", "other.txt")
    project.git("commit", "-qm", "Other")
    project.hook("commit-msg", 'echo Hooked >> "$1"')
    before = project.users_state()[:2], project.read("a.py")

    made = project.rolemux("commit", "fix", "--branch", "topic/fix")

    assert project.git("rev-parse", "topic/fix", "topic/fix^").split() == [made.commit, base]
    assert "Hooked" in project.git("log", "-1", "topic/fix")
    assert ((project.users_state()[:2], project.read("a.py")), worktrees(project)) == (before, [])
    assert project.rolemux("verify", "topic/fix").exit_code == 0
    assert project.rolemux("commit", "fix", "--branch", "topic/fix").already_committed


@pytest.mark.parametrize("name", ["main", "main/below", "two words", "-D", "HEAD", "@{-1}", ""])
def test_a_branch_that_exists_or_cannot_is_refused(project, name):
    approved(project, "fix", {"a.py": "a = 2\n"})
    before = everything(project)

    assert project.rolemux("commit", "fix", f"--branch={name}").exit_code == 2
    assert everything(project) == before


def test_from_inside_the_worktree_the_change_lands_in_the_checkout(project):
    gate = at_gate(project, "fix", {"a.py": "a = 2\n"})
    project.decide(gate)

    assert "WORKTREE_KEPT" in inside(project, gate).rolemux("commit", "fix").advisories
    assert project.git("show", "HEAD:a.py") == project.read("a.py") == "a = 2\n"
    assert project.rolemux("prune").kept == 0 and not Path(gate.worktree).exists()


def test_a_change_that_has_landed_is_not_rebased_over_later_work(project):
    approved(project, "fix", {"a.py": "a = 2\n"})
    project.rolemux("commit", "fix")
    project.commit({"a.py": "a = 3\n"})
    before = everything(project)

    assert project.rolemux("rebase", "fix").code == "WRONG_PHASE"
    assert (everything(project), worktrees(project)) == (before, [])


@pytest.mark.parametrize(("tasks", "persons"), [("new/c.py", "new"), ("new", "new/c.py")])
def test_a_file_that_meets_a_folder_stops_a_rebase_until_one_is_renamed(project, tasks, persons):
    tree = approved(project, "fix", {tasks: "c = 1\n"})
    project.commit({persons: "mine\n"})
    before = everything(project)

    refused = project.rolemux("rebase", "fix")

    assert (refused.code, refused.paths) == ("CONFLICT", ["new"])
    assert (everything(project), tree.read(tasks)) == (before, "c = 1\n")
    project.git("mv", "new", "renamed")
    project.commit()
    assert "REBASED" in project.rolemux("rebase", "fix").advisories
    assert project.rolemux("commit", "fix").changed_files == [tasks]


def test_the_reviewer_sees_what_a_renamed_files_conflict_drops_of_the_new_base(author):
    def remove_the_old(turn):
        (turn.root / "long.txt").unlink()
        return []

    author.implementer.will(remove_the_old, write("moved.txt", edited(l3="task")), done())
    author.reviewer.will(approve())
    author.rolemux("run", "Move it", "--id", "fix", "--worktree", "--scope", "long.txt,moved.txt")
    author.commit({"long.txt": edited(l3="person")})
    author.implementer.will(write("moved.txt", edited(l3="task")), write("long.txt", "gone\n"), done())
    author.reviewer.will(approve())

    assert author.rolemux("rebase", "fix").status == "approval_required"

    assert "\n-person\n" in author.reviewer.last_request.prompt


def test_a_conflict_on_apply_points_to_rebase(project):
    approved(project, "fix", {"a.py": "a = 2\n"})
    project.commit({"a.py": "a = 3\n"})
    assert "`rolemux rebase fix`" in project.rolemux("apply", "fix").error["message"]
    project.implementer.will(write("a.py", "a = 5\n"), done())
    project.reviewer.will(approve())

    project.rolemux("rebase", "fix")

    assert project.rolemux("apply", "fix").status == "approval_required"
    assert project.read("a.py") == "a = 5\n"
