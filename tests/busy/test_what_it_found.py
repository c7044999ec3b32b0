"""Sequences on which the machine saw a promise broken, each cut down to its story."""

from pathlib import Path

import pytest

from tests.busy import machine
from tests.support.scripted import approve, done, in_the_tree, meanwhile, reject, write
from tests.worktrees.conftest import inside


def commit_on_team(project, files):
    project.git("switch", "-qc", "team")
    project.commit(files)
    project.git("switch", "-q", "-")


def renaming(old, new):
    return in_the_tree(lambda root: (root / old).rename(root / new))


def test_work_that_builds_on_an_earlier_edit_comes_back_after_a_reset(project):
    project.write("a.py", "a = 'mine'\n")
    gate = project.at_gate(files={"a.py": "a = 'mine, improved'\n"})
    project.git("reset", "-q", "--hard")

    applied = project.follow(project.rolemux("status", gate.id))

    assert project.read("a.py") == "a = 'mine, improved'\n"
    assert applied.approval_id == gate.approval_id
    assert "a.py" in applied.advisories["ALREADY_MODIFIED"]


def test_a_commit_that_conflicts_with_the_work_is_sent_to_rebase(project):
    gate = project.at_gate()
    project.commit({"a.py": "a = 3\n"})
    assert f"`rolemux rebase {gate.id}`" in project.rolemux("apply", gate.id).error["message"]
    project.implementer.will(write("a.py", "a = 2 + 3\n"), done())
    project.reviewer.will(approve())
    project.decide(project.rolemux("rebase", gate.id))
    assert project.rolemux("commit", gate.id).exit_code == 0
    assert project.git("show", "HEAD:a.py") == project.read("a.py") == "a = 2 + 3\n"


def test_apply_spares_an_edit_that_was_in_the_stash_while_the_task_went_on(project):
    project.write("src/b.py", "b = 'mine'\n")
    project.implementer.will(write("src/new.py", "new = 1\n"), done())
    project.reviewer.will(approve())
    task = project.implemented(scope="src")
    project.git("stash", "-q")
    project.rolemux("code", "review", task)
    project.git("stash", "pop", "-q")

    assert project.rolemux("apply", task).changed_files == ["src/new.py"]
    assert project.read("src/b.py") == "b = 'mine'\n"


def test_a_commit_that_is_made_again_keeps_an_earlier_edit_out_of_the_change(project):
    project.write("a.py", "a = 1\nmine = 1\n")
    project.implementer.will(write("a.py", "task = 1\na = 1\nmine = 1\n"), done())
    task = project.implemented()
    project.commit()
    project.git("reset", "-q", "--soft", "HEAD~1")
    project.commit(message="A better message")

    assert "+task" in project.rolemux("diff", task).diff
    assert "+mine" not in project.rolemux("diff", task).diff


def test_a_review_that_conflicts_with_head_is_not_sent_to_undo(project):
    project.write("a.py", "a = 'mine'\n")
    project.reviewer.will(approve())
    project.decide(project.rolemux("review", "--id", "mine"))
    project.commit({"a.py": "a = 'theirs'\n"})
    project.write("a.py", "a = 'mine'\n")

    refused = project.rolemux("commit", "mine")

    assert refused.code == "CONFLICT"
    assert "`rolemux review`" in refused.error["message"] and "undo" not in refused.error["message"]


def test_a_commit_that_is_made_again_and_then_rebased_keeps_its_lines_out_of_the_change(project):
    project.commit({"a.py": "a = 1\nteam = 1\n"})
    project.implementer.will(write("a.py", "task = 1\na = 1\nteam = 1\n"), done())
    task = project.implemented()
    project.git("reset", "-q", "--soft", "HEAD~1")
    elsewhere = project.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Elsewhere").strip()
    project.commit()
    project.git("rebase", "-q", elsewhere)

    assert "+task" in project.rolemux("diff", task).diff
    assert "+team" not in project.rolemux("diff", task).diff


def test_commit_takes_out_no_line_that_the_person_committed_with_a_draft(project):
    middle = "".join(f"line{number} = 1\n" for number in range(6))
    project.commit({"a.py": f"a = 1\n{middle}"})
    project.implementer.will(write("a.py", f"a = 2\n{middle}"), done())
    project.reviewer.will(reject("Also b"), approve("F1"))
    task = project.implemented(scope="a.py,src")
    project.write("a.py", f"a = 2\n{middle}hotfix = 1\n")
    committing = meanwhile(lambda: project.git("commit", "-qam", "Draft and hotfix"))
    project.implementer.will(
        committing, write("a.py", f"a = 2\n{middle}"), write("src/b.py", "b = 2\n"), done()
    )
    project.rolemux("code", "review", task)
    project.decide(project.rolemux("code", "review", task))
    assert "hotfix" not in project.rolemux("diff", task).diff

    assert project.rolemux("commit", task).paths == ["a.py"]

    assert project.git("show", "HEAD:a.py") == f"a = 2\n{middle}hotfix = 1\n"


def test_a_gate_falls_when_a_file_that_its_checks_saw_is_stashed_after_an_undone_commit(project):
    project.commit({"src/b.py": "b = 'soon uncommitted'\n"})
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    task = project.implemented("Change a", "--check", "grep soon src/b.py", scope="a.py,src")
    project.git("reset", "-q", "--soft", "HEAD~")
    assert project.rolemux("code", "review", task).status == "approval_required"

    project.git("stash", "-q", "--", "src/b.py")

    assert project.rolemux("status", task).status == "review_needed"
    project.git("stash", "pop", "-q")
    assert project.rolemux("status", task).status == "approval_required"


def test_a_file_that_the_person_edited_while_the_task_deleted_it_reaches_the_implementer(project):
    editing = meanwhile(lambda: project.write("a.py", "a = 1\nmine = 1\n"))
    moving = in_the_tree(lambda root: (root / "a.py").unlink())
    project.implementer.will(editing, moving, write("src/b.py", "b = 2\n"), done(), done())
    halted = project.rolemux("implement", project.started(scope="a.py,src"))
    assert halted.code == "CONFLICT"

    project.rolemux("retry", halted.id)

    tree = project.implementer.last_request.turn.root
    assert project.read("a.py") == (tree / "a.py").read_text() == "a = 1\nmine = 1\n"


def test_an_edit_in_a_worktree_from_before_the_first_turn_lands_with_the_change(project):
    started = project.rolemux("quick", "start", "--task", "Change a", "--scope", "a.py", "--worktree")
    inside(project, started).write("a.py", "a = 'mine'\n")
    project.implementer.will(write("a.py", "a = 'mine, improved'\n"), done())
    project.reviewer.will(approve())
    gate = project.rolemux("resume", started.id)
    project.decide(gate)

    assert "a.py" in gate.advisories["EDITED_BETWEEN_TURNS"]
    assert project.rolemux("commit", gate.id).exit_code == 0
    assert project.read("a.py") == "a = 'mine, improved'\n"


def test_what_the_person_commits_in_a_worktree_is_their_edit_and_not_lost_work(project):
    gate = project.at_gate("Change a", "--worktree")
    inside(project, gate).commit({"a.py": "a = 'mine'\n"})
    project.reviewer.will(approve())

    assert project.rolemux("resume", gate.id).status == "approval_required"
    assert inside(project, gate).read("a.py") == "a = 'mine'\n"


def test_a_pass_does_not_count_for_the_files_of_a_switch_that_came_while_the_check_ran(tmp_path):
    steps = [
        ("start", "quick", "src/a.py", True, {}),
        ("go_on", 0, {"edits": [("build on", "src/a.py", 0)]}),
        ("go_on", 0, {"as the check ends": ["switch to an older branch"]}),
        ("end",),
    ]

    assert "a commit" in machine.play(machine.prepare(tmp_path), steps).reached


def test_work_that_was_stashed_does_not_come_back_over_a_new_edit(project):
    gate = project.at_gate()
    project.git("stash", "-q")
    project.write("a.py", "a = 'mine'\n")

    assert project.rolemux("apply", gate.id).code == "LOCAL_EDITS"
    assert project.read("a.py") == "a = 'mine'\n"
    project.git("stash", "-q")
    assert project.rolemux("apply", gate.id).approval_id == gate.approval_id
    assert project.read("a.py") == "a = 2\n"


def test_an_edit_on_top_of_a_conflicting_switch_reaches_the_implementer(project):
    commit_on_team(project, {"a.py": "a = 'team'\n"})

    def switch_and_edit():
        project.git("switch", "-q", "team")
        project.write("a.py", "a = 'team'\nmine = 1\n")

    project.implementer.will(write("a.py", "a = 2\n"), meanwhile(switch_and_edit), done())
    stopped = project.rolemux("run", "Change a", "--scope", "a.py")
    seen = []
    look = in_the_tree(lambda root: seen.append((root / "a.py").read_text()))
    project.implementer.will(look, write("a.py", "a = 'team', 2\nmine = 1\n"), done())
    project.reviewer.will(approve())

    project.rolemux("retry", stopped.id)

    assert stopped.code == "CONFLICT" and "mine = 1" in seen[0] and "a = 2" in seen[0]


def test_an_uncommitted_file_that_a_task_only_moved_does_not_land_unread(project):
    project.write("src/mine.py", "".join(f"private_{number} = 1\n" for number in range(20)))
    project.implementer.will(renaming("src/mine.py", "src/new.py"), done())
    project.reviewer.will(approve())
    project.decide(project.rolemux("run", "Move it", "--scope", "src", "--id", "fix"))

    refused = project.rolemux("commit", "fix")

    assert "private_7" not in project.reviewer.last_request.prompt
    assert refused.code == "CONFLICT" and "builds on your uncommitted edits" in refused.error["message"]


def test_a_deletion_that_was_stashed_away_stays_in_the_change(project):
    remove = in_the_tree(lambda root: (root / "src/b.py").unlink())
    project.implementer.will(remove, write("src/new.py", "new = 1\n"), done())
    task = project.started(scope="src")
    project.rolemux("implement", task)
    project.git("stash", "-q")
    project.reviewer.will(approve())

    assert project.rolemux("resume", task).changed_files == ["src/b.py", "src/new.py"]
    assert not (project.root / "src/b.py").exists()


def test_a_committed_draft_that_fails_the_check_does_not_lead_to_rebase_for_ever(tmp_path):
    first = {"edits": [("add with a helper", "src/a.py", 1)], "during the turn": [("replace", "src/a.py", 3)]}
    steps = [
        ("person_does", [("overwrite", "src/a.py", 3), ("replace", "src/a.py", 1)]),
        ("start", "quick", "src", True, {}),
        ("go_on", 0, first),
        ("go_on", 0, {"edits": [("overwrite", "src/a.py", 3)], "as the check ends": ["commit everything"]}),
        ("end",),
    ]

    diary = machine.play(machine.prepare(tmp_path), steps).diary

    assert "keeps lines of a draft" in "".join(diary)


def test_a_file_that_the_person_renames_during_a_step_stays_in_the_change(project):
    project.implementer.will(write("src/b.py", "b = 2\n"), done())
    rename = meanwhile(lambda: (project.root / "src/b.py").rename(project.root / "src/c.py"))
    project.reviewer.will(rename, approve(), approve())
    stopped = project.rolemux("run", "Change b", "--scope", "src")

    assert project.rolemux("retry", stopped.id).changed_files == ["src/b.py", "src/c.py"]


def test_a_conflict_that_hand_edits_have_settled_leads_to_their_review(project):
    rest = "b = 1\nc = 1\nd = 1\n"
    project.commit({"a.py": f"a = 1\n{rest}"})
    gate = project.at_gate("Change a", "--id", "fix", "--worktree", files={"a.py": f"a = 2\n{rest}"})
    project.decide(gate)
    project.rolemux("undo", "fix")
    inside(project, gate).write("a.py", f"a = 1\n{rest}mine = 1\n")
    project.commit({"a.py": f"a = 3\n{rest}"})
    project.rolemux("rebase", "fix")

    assert "`rolemux resume fix`" in project.rolemux("commit", "fix").error["message"]
    project.reviewer.will(approve())
    project.decide(project.rolemux("retry", "fix"))
    project.rolemux("commit", "fix")
    assert project.git("show", "HEAD:a.py") == f"a = 3\n{rest}mine = 1\n"


def test_a_renamed_file_is_shown_again_when_its_base_has_changed(project):
    lines = "".join(f"line_{number} = 1\n" for number in range(20))
    project.commit({"src/b.py": f"{lines}extra = 1\n"})
    move = renaming("src/b.py", "src/c.py")
    project.implementer.will(move, done())
    project.reviewer.will(approve(), approve())
    gate = project.rolemux("run", "Move it", "--scope", "src", "--id", "fix")
    project.git("stash", "-qu")
    project.commit({"src/b.py": lines})
    project.rolemux("apply", gate.id)
    project.write("src/c.py", f"{lines}extra = 1\n")

    project.rolemux("retry", "fix")

    assert "+extra = 1" in project.reviewer.last_request.prompt


LINES = "".join(f"line_{number} = 1\n" for number in range(20))


def test_an_uncommitted_line_that_was_in_the_stash_for_a_while_stays_out_of_the_commit(project):
    project.commit({"src/b.py": LINES})
    project.commit({"src/b.py": f"{LINES}mine = 1\n"})
    project.implementer.will(write("src/new.py", "new = 1\n"), done())
    task = project.implemented(scope="src")
    project.git("reset", "-q", "--soft", "HEAD~1")
    project.reviewer.will(meanwhile(lambda: project.git("stash", "-q")), reject("Not yet."))
    project.implementer.will(write("src/new.py", "new = 2\n"), done())
    project.rolemux("code", "review", task)
    project.git("stash", "pop", "-q")
    project.reviewer.will(reject("Still not.", resolved=["F1"]), approve("F2"))
    project.implementer.will(write("src/b.py", f"task = 1\n{LINES}mine = 1\n"), done())
    project.decide(project.rolemux("resume", task))

    assert project.rolemux("commit", task).exit_code == 0
    assert project.git("show", "HEAD:src/b.py") == f"task = 1\n{LINES}"


def test_an_edit_of_a_file_that_the_task_moved_out_of_its_scope_is_a_conflict(project):
    project.commit({"a.py": LINES})
    project.implementer.will(renaming("a.py", "moved.py"), done())
    project.reviewer.will(approve())
    project.decide(project.rolemux("run", "Remove a", "--scope", "a.py", "--id", "fix", "--worktree"))
    project.commit({"a.py": f"{LINES}team = 1\n"})
    project.implementer.will(write("a.py", "team = 1\n"), done())
    project.reviewer.will(approve())

    project.decide(project.rolemux("rebase", "fix"))

    assert project.rolemux("commit", "fix").exit_code == 0
    assert project.git("show", "HEAD:a.py") == "team = 1\n"


def test_an_earlier_edit_that_is_committed_after_undo_is_not_doubled(project):
    project.commit({"a.py": LINES})
    project.write("a.py", f"mine = 1\n{LINES}")
    gate = project.at_gate("Rewrite a", "--id", "fix", files={"a.py": "task = 1\n"})
    project.decide(gate)
    project.rolemux("undo", "fix", "--human-confirmed")
    project.commit()

    assert project.rolemux("apply", "fix").exit_code == 0
    assert project.rolemux("commit", "fix").exit_code == 0
    assert project.git("show", "HEAD:a.py") == "task = 1\n"


def test_a_renamed_file_is_shown_whole_when_its_old_name_is_back(project):
    project.commit({"src/b.py": LINES})
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    project.reviewer.will(approve(), approve())
    project.rolemux("run", "Move it", "--scope", "src", "--id", "fix")
    project.write("src/b.py", f"{LINES}more = 1\n")

    project.rolemux("retry", "fix")

    assert "+++ b/src/c.py" in project.reviewer.last_request.prompt


def test_old_lines_that_a_task_keeps_of_a_deleted_file_are_named_at_the_gate(project):
    project.write("a.py", "a = 1\nmine = 1\n")
    project.implementer.will(write("a.py", "a = 1\nmine = 1\ntask = 1\n"), done())
    task = project.implemented()
    project.git("stash", "-q")
    project.git("rm", "-q", "a.py")
    project.commit()
    project.implementer.will(write("a.py", "a = 1\nmine = 1\ntask = 2\n"), done())
    project.reviewer.will(approve())

    project.rolemux("rebase", task)

    assert "a.py" in project.rolemux("resume", task).advisories["EDITED_BETWEEN_TURNS"]


def test_a_commit_to_the_old_name_of_a_renamed_file_is_not_taken_back(project):
    project.commit({"src/b.py": LINES})
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    task = project.implemented(scope="src")
    project.write("src/b.py", f"{LINES}mine = 1\n")
    project.git("commit", "-qm", "Mine", "src/b.py")
    project.reviewer.will(approve())

    project.decide(project.rolemux("resume", task))

    assert project.rolemux("commit", task).exit_code == 0
    assert project.git("show", "HEAD:src/c.py") == f"{LINES}mine = 1\n"


def test_an_earlier_edit_stays_in_a_renamed_file_when_git_brings_back_the_old_name(project):
    project.commit({"src/b.py": LINES})
    project.write("src/b.py", f"{LINES}mine = 1\n")
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    task = project.implemented(scope="src")
    project.git("stash", "-q")
    project.reviewer.will(approve())

    project.rolemux("resume", task)

    assert project.read("src/c.py") == f"{LINES}mine = 1\n"


def test_an_edit_of_a_change_that_is_partly_committed_is_sent_to_review(project):
    files = {"a.py": "a = 2\n", "src/b.py": "b = 2\n"}
    project.decide(project.at_gate("Change both", "--id", "fix", scope="a.py,src", files=files))
    project.git("commit", "-qm", "Half", "a.py")
    project.write("src/b.py", "b = 3\n")

    message = project.rolemux("commit", "fix").error["message"]

    assert "`rolemux review`" in message and "approve fix" not in message


def test_an_earlier_edit_stays_in_a_renamed_file_when_a_switch_conflicts_with_it(project):
    project.commit({"src/b.py": f"{LINES}last = 'old'\n"})
    project.commit({"src/b.py": f"{LINES}last = 'new'\n"})
    project.write("src/b.py", f"{LINES}last = 'mine'\n")
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    task = project.implemented(scope="src")
    project.git("switch", "-q", "--detach", "HEAD~1")

    project.rolemux("apply", task)

    assert project.read("src/c.py") == f"{LINES}last = 'mine'\n"


def test_a_version_from_before_the_start_is_not_replaced_as_if_it_were_a_draft(project):
    task = project.started()
    project.write("a.py", "a = 'mine'\n")
    project.rolemux("apply", task)
    project.commit()
    (project.root / "a.py").unlink()
    project.implementer.will(write("a.py", "task = 1\n"), done())
    project.reviewer.will(approve())
    project.decide(project.rolemux("resume", task))

    assert project.rolemux("commit", task).code == "CONFLICT"
    assert project.git("show", "HEAD:a.py") == "a = 'mine'\n"


def test_apply_brings_back_a_file_that_was_cleaned_away_before_undo(project):
    gate = project.at_gate(scope="a.py,src", files={"a.py": "a = 2\n", "src/new.py": "new = 1\n"})
    project.git("clean", "-qfd")
    project.rolemux("undo", gate.id)

    project.rolemux("apply", gate.id)

    assert (project.read("a.py"), project.read("src/new.py")) == ("a = 2\n", "new = 1\n")


def test_an_edit_in_a_worktree_whose_work_is_stashed_joins_the_change(project):
    project.commit({"a.py": LINES})
    gate = project.at_gate("Change it", "--worktree", files={"a.py": f"{LINES}task = 1\n"})
    worktree = Path(gate.worktree)
    project.git("-C", str(worktree), "stash", "-q")
    (worktree / "a.py").write_text(f"mine = 1\n{LINES}")
    project.reviewer.will(approve())

    again = project.rolemux("resume", gate.id)
    project.decide(again)
    project.rolemux("commit", gate.id)

    assert "a.py" in again.advisories["EDITED_BETWEEN_TURNS"]
    assert project.git("show", "HEAD:a.py") == f"mine = 1\n{LINES}task = 1\n"


def test_work_that_a_reset_took_is_kept_though_head_has_moved_on_since(project):
    project.commit({"a.py": LINES})
    project.commit({"a.py": f"first = 1\n{LINES}"})
    gate = project.at_gate(files={"a.py": f"first = 1\n{LINES}task = 1\n"})
    project.git("reset", "-q", "--hard")
    project.git("reset", "-q", "--soft", "HEAD~1")
    project.reviewer.will(approve())

    project.rolemux("resume", gate.id)

    assert project.read("a.py") == f"first = 1\n{LINES}task = 1\n"


def test_stashed_work_is_kept_though_it_put_back_lines_that_head_has(project):
    project.commit({"a.py": LINES})
    project.write("a.py", "mine = 1\n")
    gate = project.at_gate(files={"a.py": f"{LINES}task = 1\n"})
    project.git("stash", "-q")

    project.follow(project.rolemux("status", gate.id))

    assert project.read("a.py") == f"{LINES}task = 1\n"


def test_a_new_file_under_the_old_name_does_not_follow_a_committed_rename(project):
    project.commit({"src/b.py": LINES})
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    task = project.implemented(scope="src")
    project.write("src/b.py", "another = 1\n")
    project.commit()
    project.reviewer.will(approve())

    project.rolemux("resume", task)

    assert (project.read("src/b.py"), project.read("src/c.py")) == ("another = 1\n", LINES)


def test_a_new_file_under_the_old_name_is_no_edit_of_a_renamed_one(project):
    project.commit({"src/b.py": LINES})
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    task = project.implemented(scope="src")
    project.git("stash", "-q")
    project.write("src/b.py", "another = 1\n")

    project.rolemux("apply", task)

    assert (project.read("src/b.py"), project.read("src/c.py")) == ("another = 1\n", LINES)


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_moved_file_that_the_new_base_has_deleted_is_reviewed_as_a_new_one(project, is_approved):
    project.commit({"src/b.py": LINES})
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    project.reviewer.will(approve(), approve())
    gate = project.rolemux("run", "Move it", "--scope", "src", "--worktree")
    if is_approved:
        project.decide(gate)
    project.git("rm", "-q", "src/b.py")
    project.commit()

    project.decide(project.follow(project.rolemux("rebase", gate.id)))

    assert f"+{LINES.splitlines()[0]}" in project.reviewer.requests[-1].prompt
    assert project.rolemux("commit", gate.id).changed_files == ["src/c.py"]


def test_undo_asks_before_it_removes_the_last_copy_of_an_edit_that_the_task_moved(project):
    project.commit({"src/b.py": LINES})
    project.write("src/b.py", "mine = 1\n")
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    task = project.implemented(scope="src")
    project.git("reset", "-q", "--hard")

    assert project.rolemux("undo", task).code == "CONFIRMATION_REQUIRED"
    assert project.read("src/c.py") == "mine = 1\n"


def test_rebasing_an_approved_task_puts_no_markers_in_the_checkout(project):
    gate = project.at_gate()
    project.decide(gate)
    project.git("stash", "-q")
    project.commit({"a.py": "a = 3\n"})
    seen = []
    look = meanwhile(lambda: seen.append(project.read("a.py")))
    project.implementer.will(look, write("a.py", "a = 2 + 3\n"), done())
    project.reviewer.will(approve())

    project.rolemux("rebase", gate.id)

    assert seen == ["a = 3\n"]
    assert project.read("a.py") == "a = 2 + 3\n"


def test_a_commit_names_a_file_as_the_branch_has_renamed_it(project):
    project.commit({"a.py": LINES})
    project.implementer.will(write("a.py", f"{LINES}task = 1\n"), done())
    project.reviewer.will(approve())
    gate = project.rolemux("run", "Add to it", "--scope", "a.py", "--worktree")
    project.decide(gate)
    project.git("mv", "a.py", "moved.py")
    project.commit()

    assert project.rolemux("commit", gate.id).changed_files == ["moved.py"]


def test_work_that_a_switch_took_from_one_file_is_still_kept_by_the_next_command(project):
    project.commit({"src/b.py": LINES})
    commit_on_team(project, {"src/b.py": f"{LINES}team = 1\n"})
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    task = project.implemented(scope="src")
    project.reviewer.will(meanwhile(lambda: project.git("switch", "-q", "team")), approve(), approve())
    assert project.rolemux("code", "review", task).code == "HEAD_MOVED"

    assert project.rolemux("resume", task).changed_files == ["src/b.py", "src/c.py"]
    assert not (project.root / "src/b.py").exists()


def test_undone_work_comes_back_after_a_commit_of_part_of_its_file(project):
    project.commit({"a.py": LINES})
    project.write("a.py", "staged = 1\nmine = 1\n")
    gate = project.at_gate(files={"a.py": "task = 1\nstaged = 1\nmine = 1\n"})
    project.rolemux("undo", gate.id)
    project.commit({"a.py": f"staged = 1\n{LINES}"})
    project.write("a.py", "staged = 1\nmine = 1\n")

    project.rolemux("apply", gate.id)

    assert project.read("a.py") == "task = 1\nstaged = 1\nmine = 1\n"


def test_another_file_committed_under_the_new_name_puts_no_markers_in_the_old_one(project):
    project.commit({"src/b.py": LINES})
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    task = project.implemented(scope="src")
    project.write("src/c.py", "another = 1\n")
    project.commit()
    project.implementer.will(write("src/c.py", f"another = 1\n{LINES}"), done())
    project.reviewer.will(approve())

    project.rolemux("rebase", task)

    assert "<<<<<<<" not in project.rolemux("diff", task).diff


def test_the_gate_names_a_copy_into_which_a_merge_has_brought_lines(project):
    project.commit({"src/b.py": LINES})
    commit_on_team(project, {"src/b.py": f"{LINES}team = 1\n"})
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    task = project.implemented(scope="src")
    project.git("switch", "-q", "team")
    project.write("src/b.py", f"mine = 1\n{LINES}team = 1\n")
    project.reviewer.will(approve())

    gate = project.rolemux("code", "review", task)

    assert "+team = 1" in project.rolemux("diff", task).diff
    assert "src/c.py" in gate.advisories["EDITED_BETWEEN_TURNS"]


def test_a_merge_does_not_reach_a_copy_that_the_task_never_touched(project):
    project.commit({"src/b.py": LINES})
    commit_on_team(project, {"src/b.py": f"{LINES}team = 1\n"})
    (project.root / "src/b.py").unlink()
    project.write("src/c.py", f"{LINES}mine = 1\n")
    project.implementer.will(write("src/new.py", "new = 1\n"), done())
    task = project.implemented(scope="src")
    project.git("switch", "-q", "team")
    project.reviewer.will(approve())

    assert project.rolemux("code", "review", task).changed_files == ["src/new.py"]
    assert project.read("src/c.py") == f"{LINES}mine = 1\n"


def test_a_check_that_needs_an_earlier_edit_of_a_changed_file_says_so(project):
    project.commit({"a.py": LINES})
    project.write("a.py", f"mine = 1\n{LINES}")
    project.implementer.will(write("a.py", f"mine = 1\n{LINES}task = 1\n"), done())
    project.reviewer.will(approve())
    gate = project.rolemux("run", "Add to it", "--scope", "a.py", "--check", "grep -q mine a.py")
    project.decide(gate)

    assert f"`rolemux undo {gate.id}`" in project.rolemux("commit", gate.id).error["message"]
    project.rolemux("undo", gate.id)
    project.commit()
    project.rolemux("apply", gate.id)
    assert project.rolemux("commit", gate.id).exit_code == 0


def test_an_edit_under_the_old_name_after_a_stash_spares_the_earlier_one(project):
    project.commit({"src/b.py": LINES})
    project.write("src/b.py", f"earlier = 1\n{LINES}")
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    task = project.implemented(scope="src")
    project.git("stash", "-q")
    project.write("src/b.py", f"{LINES}later = 1\n")

    project.rolemux("apply", task)

    assert project.read("src/c.py") == f"earlier = 1\n{LINES}later = 1\n"


def test_an_earlier_edit_follows_a_rename_that_a_merge_brings(project):
    project.commit({"src/b.py": LINES})
    project.git("switch", "-qc", "team")
    project.git("mv", "src/b.py", "src/c.py")
    project.commit()
    project.git("switch", "-q", "-")
    project.write("src/b.py", f"mine = 1\n{LINES}")
    project.implementer.will(write("src/b.py", f"mine = 1\n{LINES}task = 1\n"), done())
    task = project.implemented(scope="src")
    project.git("merge", "-q", "--autostash", "team")

    diff = project.rolemux("diff", task).diff

    assert "+task" in diff and "mine" not in diff


def test_an_applied_rename_lands_beneath_the_edit_that_followed_it(project):
    project.commit({"src/b.py": LINES})
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    project.reviewer.will(approve())
    gate = project.rolemux("run", "Rename it", "--scope", "src", "--worktree")
    project.decide(gate)
    project.write("src/b.py", f"mine = 1\n{LINES}")
    assert project.rolemux("apply", gate.id).exit_code == 0

    assert project.rolemux("commit", gate.id).exit_code == 0

    assert project.git("show", "HEAD:src/c.py") == LINES and project.read("src/c.py") == f"mine = 1\n{LINES}"


def test_a_review_lands_no_line_of_its_base_on_an_older_branch(project):
    project.commit({"src/b.py": LINES})
    project.git("branch", "older")
    project.commit({"src/b.py": f"{LINES}newer = 1\n"})
    project.write("src/b.py", edited := f"mine = 1\n{LINES}newer = 1\n")
    project.reviewer.will(approve(), approve(), approve())
    task = project.rolemux("review").id
    project.git("switch", "-qf", "older")
    project.write("a.py", "a = 2\n")
    project.rolemux("retry", task)
    project.write("src/b.py", edited)
    project.decide(project.rolemux("retry", task))

    project.rolemux("commit", task)

    assert "newer" not in project.git("show", "HEAD:src/b.py")


def test_apply_deletes_a_file_again_that_a_stash_brought_back(project):
    project.commit({"src/b.py": LINES})
    gate = project.at_gate(files={"src/new.py": "new = 1\n"}, scope="src")
    (project.root / "src/b.py").unlink()
    project.rolemux("apply", gate.id)
    project.git("stash", "-qu")

    project.rolemux("apply", gate.id)

    assert project.git("status", "--porcelain") == " D src/b.py\n?? src/new.py\n"


@pytest.mark.parametrize(("step", "code"), [("retry", None), ("apply", "CONFLICT")])
def test_a_review_removes_a_line_that_was_committed_meanwhile_only_if_a_reviewer_saw_it(project, step, code):
    project.write("a.py", "a = 2\n")
    project.reviewer.will(approve(), approve(), approve())
    task = project.rolemux("review").id
    project.commit({"a.py": "a = 2\nmeanwhile = 1\n"})
    project.rolemux(step, task)
    project.write("a.py", "a = 3\n")
    project.decide(project.rolemux("retry", task))

    assert project.rolemux("commit", task).code == code

    assert ("meanwhile" in project.git("show", "HEAD:a.py")) == bool(code)


def test_the_gate_names_an_edit_whose_file_another_task_has_renamed(tmp_path):
    steps = [
        ("start", "quick --worktree", "src", False, {}),
        ("go_on", 0, {"edits": [("rename", "src/a.py", 2)]}),
        ("start", "quick", "src", False, {}),
        ("go_on", 1, {"edits": [("add", "src/a.py", 1)]}),
        ("go_on", 1, {"during the review": [("add", "src/a.py", 1)], "afterwards": ["commit everything"]}),
        ("end",),
    ]

    gate = machine.play(machine.prepare(tmp_path), steps).tasks[1].gate

    assert gate.advisories["EDITED_BETWEEN_TURNS"].endswith("src/new.py")


def test_a_reset_sets_the_work_aside_although_a_move_conflicts_with_the_persons_own_edit(project):
    project.commit({"src/b.py": LINES})
    project.write("src/b.py", f"earlier = 1\n{LINES}")
    project.implementer.will(write("src/new.py", "new = 1\n"), done())
    project.reviewer.will(approve(), approve())
    task = project.implemented(scope="src")
    (project.root / "src/b.py").unlink()
    project.rolemux("code", "review", task)
    project.git("reset", "-q", "--hard")
    project.git("clean", "-qfd")
    commit_on_team(project, {"src/b.py": f"{LINES}theirs = 1\n"})
    project.git("merge", "-q", "team")

    project.rolemux("resume", task)

    assert project.read("src/new.py") == "new = 1\n"


def test_a_check_runs_on_the_new_base_while_the_work_is_in_a_stash(tmp_path):
    acts = ["stash", ("replace", "src/a.py", 0), "commit everything"]
    steps = [
        ("start", "quick", "src", True, {}),
        ("go_on", 0, {"edits": [("add", "src/a.py", 2)]}),
        ("go_on", 0, {"as the check starts": acts}),
        ("end",),
    ]

    task = machine.play(machine.prepare(tmp_path), steps).tasks[0]

    assert task.passed_on[-1]["src/a.py"][0].startswith("person")


def test_undo_asks_about_a_file_of_the_persons_that_the_implementer_has_renamed(project):
    project.implementer.will(
        write("src/b.py", "b = 2\n"), done(), renaming("src/mine.py", "src/c.py"), done()
    )
    project.reviewer.will(reject("Rename it."), approve("F1"))
    task = project.implemented(scope="src")
    project.write("src/mine.py", LINES)
    project.rolemux("code", "review", task)

    assert project.rolemux("code", "review", task).advisories["EDITED_BETWEEN_TURNS"].endswith("src/c.py")
    assert project.rolemux("undo", task).code == "CONFIRMATION_REQUIRED"


def test_an_edit_in_a_worktree_that_keeps_stashed_work_away_is_said_to_be_there(project):
    gate = project.at_gate("Change a", "--worktree")
    mine = Path(gate.worktree, "a.py")
    project.git("-C", gate.worktree, "stash", "-q")
    mine.write_text("a = 'mine'\n")

    assert f"out of {gate.worktree}," in project.rolemux("resume", gate.id).error["message"]

    mine.unlink()
    assert project.rolemux("resume", gate.id).approval_id == gate.approval_id
    assert mine.read_text() == "a = 2\n"


def test_a_reviewer_sees_the_lines_go_that_a_rename_had_kept(project):
    project.commit({"src/b.py": LINES})
    project.implementer.will(renaming("src/b.py", "src/c.py"), done())
    project.reviewer.will(approve(), approve())
    gate = project.rolemux("run", "Rename it", "--scope", "src")
    project.write("src/b.py", "other = 1\n")
    project.write("src/c.py", "another = 1\n")

    project.rolemux("resume", gate.id)

    assert "-line_0 = 1" in project.reviewer.last_request.prompt


def test_undo_asks_about_an_edit_that_came_from_the_worktree_with_the_task(project):
    gate = project.at_gate("Change a", "--worktree")
    Path(gate.worktree, "a.py").write_text("a = 2\nmine = 1\n")
    project.reviewer.will(approve())
    project.rolemux("resume", gate.id)
    project.rolemux("apply", gate.id)

    assert project.rolemux("undo", gate.id).code == "CONFIRMATION_REQUIRED"
