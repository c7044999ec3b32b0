"""A task in a worktree of its own, up to its gate."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.project import Project
from tests.support.scripted import approve, ask, done, fail, meanwhile, plan, unit, write
from tests.worktrees.conftest import approved, at_gate, head, inside, worktrees


def test_nothing_of_the_task_reaches_the_checkout_and_nothing_of_the_checkout_the_task(project):
    def the_person_goes_on():
        project.git("switch", "-qc", "other")
        project.commit({"a.py": "a = 'mine'\n", "new.py": "new\n"})

    project.write("notes.txt", "uncommitted\n")
    project.implementer.will(meanwhile(the_person_goes_on), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    gate = project.rolemux("run", "Change a", "--worktree", "--scope", "a.py", "--check", "grep 2 a.py")

    assert (gate.status, gate.changed_files, gate.out_of_scope) == ("approval_required", ["a.py"], None)
    assert "notes.txt" in gate.advisories["EDITS_LEFT_OUT"]
    assert worktrees(project) == [Path(gate.worktree)] == [project.implementer.last_request.turn.root]
    assert inside(project, gate).read("notes.txt") == "notes\n"
    assert project.git("status", "--porcelain") == ""
    assert "-a = 1\n+a = 2\n" in project.rolemux("diff", gate.id).diff


def test_the_units_of_a_plan_share_its_worktree(project):
    before = project.users_state()
    project.planner.will(plan(unit("one"), unit("two", after=["one"], checks=["test -f one.py"])))
    project.reviewer.will(*[approve()] * 4)
    project.implementer.will(write("one.py", "1\n"), done(), write("two.py", "2\n"), done())

    first = project.rolemux("run", "The job", "--id", "job", "--worktree")
    project.decide(first)
    last = project.rolemux("resume", "job")

    assert (last.approval_kind, last.changed_files, last.worktree) == (
        "code",
        ["one.py", "two.py"],
        first.worktree,
    )
    assert (project.users_state(), project.git("status", "--porcelain")) == (before, "")
    project.decide(last)
    assert project.rolemux("commit", "job").exit_code == 0
    assert (project.read("two.py"), worktrees(project)) == ("2\n", [])


def test_the_configuration_chooses_and_a_flag_overrules_it(project):
    project.configure("[worktree]\ndefault = true\nroot = '~/trees'")
    start = ("quick", "start", "--task", "Change a", "--scope", "a.py")

    assert Path(project.rolemux(*start).worktree).is_relative_to(Path.home().resolve() / "trees")
    here = project.rolemux(*start, "--no-worktree")
    assert here.worktree is None
    assert project.printed("path", here.id)[1] == f"{project.root}\n"


def test_from_names_the_base_and_implies_a_worktree(project):
    first = head(project)
    project.commit({"a.py": "a = 'later'\n"})

    started = project.rolemux("quick", "start", "--task", "Change a", "--scope", "a.py", "--from", "HEAD~1")

    assert (head(inside(project, started)), inside(project, started).read("a.py")) == (first, "a = 1\n")


@pytest.mark.parametrize(
    ("settings", "options", "code"),
    [
        ("", ["--from", "nowhere"], "USAGE"),
        ("", ["--from", ""], "USAGE"),
        ("", ["--from", "HEAD", "--no-worktree"], "USAGE"),
        ("[worktree]\nroot = 'trees'", ["--worktree"], "BAD_CONFIG"),
    ],
)
def test_a_start_that_is_refused_leaves_nothing(project, settings, options, code):
    project.configure(settings)

    assert project.rolemux("run", "Change a", "--scope", "a.py", *options).code == code
    assert (project.stored_state(), worktrees(project)) == ("", [])


def test_every_step_works_from_any_checkout(project, tmp_path):
    project.git("worktree", "add", "-q", tmp_path / "second")
    second = Project(tmp_path / "second", project.provider)
    project.implementer.will(ask("Which?"), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    task = project.started("Change a", "--worktree")
    own = Project(project.rolemux("path", task).path)

    assert second.rolemux("implement", task).status == "needs_input"
    assert own.rolemux("implement", "answer", task, "--answer", "Two").status == "implemented"
    gate = second.rolemux("code", "review", task)
    assert (gate.status, gate.elsewhere) == ("approval_required", None)
    assert own.decide(gate).phase == "completed"
    assert second.rolemux("commit", task).exit_code == 0

    assert (second.read("a.py"), project.read("a.py")) == ("a = 2\n", "a = 1\n")


def test_an_edit_in_the_worktree_voids_the_gate_wherever_one_stands(project):
    gate = at_gate(project, "fix", {"a.py": "a = 2\n"})
    inside(project, gate).write("a.py", "a = 'unreviewed'\n")

    assert project.rolemux("status", "fix").status == "review_needed"
    assert project.decide(gate).status == "review_needed"


def test_undo_and_apply_stay_inside_the_worktree(project):
    gate = at_gate(project, "fix", {"a.py": "a = 2\n"})

    assert project.rolemux("undo", "fix").restored == ["a.py"]
    assert inside(project, gate).read("a.py") == "a = 1\n"
    assert "apply fix --worktree" in project.rolemux("status", "fix").hint
    assert project.rolemux("apply", "fix", "--worktree").approval_id == gate.approval_id
    assert (inside(project, gate).read("a.py"), project.read("a.py")) == ("a = 2\n", "a = 1\n")


def test_a_deleted_worktree_is_rebuilt_in_its_place_even_once_its_base_is_on_no_branch(project):
    project.git("switch", "-qc", "topic")
    project.commit({"topic.txt": "topic\n"})
    gate = at_gate(project, "fix", {"a.py": "a = 2\n", "new.py": "new\n"})
    shutil.rmtree(gate.worktree)
    project.git("switch", "-q", "main")
    project.git("branch", "-qD", "topic")
    project.git("worktree", "prune")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    project.implementer.will(write("a.py", "a = 3\n"), done())

    assert project.rolemux("status", "fix").approval_id == gate.approval_id
    fixed = project.decide(gate, "request_changes", "Three")

    assert (fixed.status, fixed.worktree, fixed.changed_files) == ("fixed", gate.worktree, ["a.py", "new.py"])
    assert inside(project, gate).read("topic.txt") == "topic\n"


def test_a_worktree_follows_a_repository_that_was_moved_and_not_one_that_was_copied(project, tmp_path):
    gate = at_gate(project, "fix", {"a.py": "a = 2\n"})
    inside(project, gate).write("mine.txt", "by hand\n")
    copy = Project(shutil.copytree(project.root, tmp_path / "copy"))

    assert copy.rolemux("path", "fix").path != gate.worktree
    moved = Project(shutil.move(project.root, tmp_path / "moved"))
    assert moved.rolemux("path", "fix").path == gate.worktree
    assert inside(project, gate).git("status", "--porcelain") == " M a.py\n?? mine.txt\n"


def test_the_checkouts_trust_holds_and_the_tasks_own_configuration_does_not_count(project):
    project.commit(
        {".rolemux.toml": "checks = ['true']\n[worktree]\nsetup = ['touch ready']\n", ".gitignore": "ready\n"}
    )
    assert project.rolemux("run", "Change a", "--scope", "a.py", "--worktree").code == "UNTRUSTED"
    project.rolemux("trust", "--human-confirmed")

    gate = at_gate(project, "fix", {"a.py": "a = 2\n"})
    inside(project, gate).write(".rolemux.toml", "not even TOML")
    project.implementer.will(write("a.py", "a = 3\n"), done())

    assert inside(project, gate).decide(gate, "request_changes", "Three").status == "fixed"


def test_abandon_removes_the_worktree_and_the_record_keeps_the_change(project):
    gate = at_gate(project, "fix", {"a.py": "a = 2\n"})

    assert project.rolemux("abandon", "fix").worktree is None
    assert not worktrees(project) and not Path(gate.worktree).exists()
    assert project.rolemux("path", "fix").code == "NO_WORKTREE"
    assert project.rolemux("apply", "fix").written == ["a.py"]


def test_a_worktree_with_work_that_is_not_recorded_outlives_abandon_and_prune(project):
    project.implementer.will(write("a.py", "a = 2\n"), fail("PROVIDER_UNAVAILABLE"))
    stopped = project.rolemux("run", "Change a", "--id", "fix", "--scope", "a.py", "--worktree")
    inside(project, stopped).write("idea.txt", "mine\n")

    assert "idea.txt" in project.rolemux("abandon", "fix").advisories["WORKTREE_KEPT"]
    assert project.rolemux("prune").kept == 1
    assert inside(project, stopped).read("idea.txt") == "mine\n"

    Path(stopped.worktree, "idea.txt").unlink()
    assert project.rolemux("prune").kept == 0
    assert (worktrees(project), project.stored_state()) == ([], "")


def test_prune_keeps_an_approved_change_that_only_its_worktree_has(project):
    approved(project, "fix", {"a.py": "a = 2\n"})

    assert "rolemux commit fix" in project.rolemux("prune").advisories["NEVER_COMMITTED"]
    assert project.rolemux("list").tasks[0]["worktree"] == str(worktrees(project)[0])
    assert project.rolemux("abandon", "fix").phase == "abandoned"
    assert (project.rolemux("prune").kept, worktrees(project)) == (0, [])


def test_a_pulled_task_goes_on_in_a_worktree_once_the_clone_has_its_base(author, teammate):
    author.commit({"later.txt": "later\n"})
    gate = at_gate(author, "fix", {"a.py": "a = 2\n"})
    author.rolemux("push", "--human-confirmed")
    teammate.write("a.py", "a = 'The teammate is busy'\n")
    before = teammate.users_state()
    teammate.rolemux("pull")

    assert teammate.rolemux("apply", "fix", "--worktree").code == "UNTRUSTED"
    _, shown, advice = teammate.printed("trust", "fix", "--human-confirmed")
    assert head(author) in shown and "rolemux apply fix --worktree" in shown + advice
    assert (
        f"git fetch origin {head(author)}" in teammate.rolemux("apply", "fix", "--worktree").error["message"]
    )
    author.git("push", "-q")
    teammate.git("fetch", "-q")
    applied = teammate.rolemux("apply", "fix", "--worktree")

    assert (applied.approval_id, inside(teammate, applied).read("a.py")) == (gate.approval_id, "a = 2\n")
    teammate.implementer.will(write("a.py", "a = 3\n"), done())
    assert teammate.decide(gate, "request_changes", "Three").status == "fixed"
    assert (teammate.users_state(), teammate.read("a.py")) == (before, "a = 'The teammate is busy'\n")


def test_a_task_moves_from_the_checkout_into_a_worktree_and_back(project):
    gate = project.at_gate("Change a", "--id", "fix")
    project.git("checkout", "a.py")

    there = project.rolemux("apply", "fix", "--worktree")
    assert (there.approval_id, inside(project, there).read("a.py")) == (gate.approval_id, "a = 2\n")
    assert project.read("a.py") == "a = 1\n"

    back = project.rolemux("apply", "fix")
    assert (back.approval_id, back.worktree, worktrees(project)) == (gate.approval_id, None, [])
    assert project.read("a.py") == "a = 2\n"


@pytest.mark.parametrize("landing", [None, [], ["--branch", "topic"]])
def test_the_everyday_commands_take_a_task_through_a_fix_and_a_follow_up(project, landing):
    at_gate(project, "fix", {"a.py": "a = 2\n"})
    project.implementer.will(write("a.py", "a = 3\n"), done(), write("a.py", "a = 3\nb = 4\n"), done())
    project.reviewer.will(approve("F1"), approve())
    gate = project.rolemux("tell", "Three", "--human-confirmed")
    inside(project, gate).rolemux("approve", "--gate", gate.approval_id, "--human-confirmed")
    if landing is not None:
        project.rolemux("commit", *landing)

    later = project.rolemux("tell", "Also b")

    assert (later.status, worktrees(project)) == ("approval_required", [Path(later.worktree)])
    assert ("+a = 3" in project.rolemux("diff").diff) == (landing is None)
    assert project.git("status", "--porcelain") == ""


def test_a_task_whose_files_are_in_use_is_offered_a_worktree(project):
    first, second = project.started("Task one"), project.started("Task two")
    seen = []

    def take_the_offer():
        [refused] = project.at_once(lambda _: project.rolemux("implement", second))
        offer = re.search(r"`rolemux (apply .*?)`", refused.error["message"])[1]
        seen.extend([refused.code, project.rolemux(*offer.split()), project.rolemux("implement", second)])

    project.implementer.will(write("a.py", "a = 2\n"), meanwhile(take_the_offer), done(), when="Task one")
    project.implementer.will(write("a.py", "a = 3\n"), done(), when="Task two")

    assert project.rolemux("implement", first).status == seen[2].status == "implemented"
    assert (seen[0], project.read("a.py"), inside(project, seen[1]).read("a.py")) == (
        "FILES_IN_USE",
        "a = 2\n",
        "a = 3\n",
    )


def test_list_doctor_and_prune_tell_of_the_disk_that_a_worktree_takes(project, monkeypatch):
    gate = at_gate(project, "fix", {"a.py": "a = 2\n", "big.bin": "\0" * 600_001})
    project.decide(gate)

    assert project.rolemux("list").tasks[0]["worktree_bytes"] > 600_000
    (Path.home() / ".rolemux/config.toml").unlink()
    monkeypatch.setattr("rolemux.hosts.doctor.installed_clis", list)
    [check] = (each for each in project.rolemux("doctor").checks if each["name"] == "worktrees")
    assert (check["status"], check["detail"]) == ("warning", "1 worktree, 0.6 MB; finished: fix")
    inside(project, gate).rolemux("commit")
    assert project.rolemux("prune").freed_bytes > 600_000


def test_comments_on_the_draft_pull_request_are_mended_in_the_worktree(project, github, hub):
    gate = at_gate(project, "fix", {"a.py": "a = 2\n"})
    assert project.rolemux("approval", "publish", "fix", "--human-confirmed").pull_request_url
    github.comment("Make it three.")
    project.implementer.will(write("a.py", "a = 3\n"), done())

    assert project.rolemux("approval", "sync", "fix").status == "fixed"
    assert (inside(project, gate).read("a.py"), project.read("a.py")) == ("a = 3\n", "a = 1\n")
