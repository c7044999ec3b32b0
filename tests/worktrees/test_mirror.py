"""A task without `--worktree`: it works in a tree of its own, and its change is merged into the checkout."""

import shutil
import subprocess

import pytest

from tests.support.project import Project
from tests.support.scripted import approve, done, fail, in_the_tree, meanwhile, reject, reply, unit, write
from tests.worktrees.conftest import approved, at_gate, head, inside

MIDDLE = "".join(f"line{number} = 1\n" for number in range(8))


def shell(script):
    return in_the_tree(lambda root: subprocess.run(["sh", "-c", script], cwd=root, check=True))


def under_refs(project):
    """The text of every object that `git push --mirror` would send, but for what is saved for the person."""
    listing = project.git(
        "rev-list", "--objects", "--no-object-names", "--exclude=refs/rolemux-saved/*", "--all"
    )
    return project.git("cat-file", "--batch", stdin=listing)


def land(project, gate):
    assert project.decide(gate).phase == "completed"
    committed = project.rolemux("commit", gate.id)
    assert committed.exit_code == 0, committed


def committed_files(project, commit="HEAD"):
    return project.git("show", "--format=", "--name-only", commit).split()


def test_a_task_starts_from_the_checkout_as_it_is_and_looks_as_if_it_worked_there(project):
    project.write("src/b.py", "b = 'uncommitted'\n")
    project.write("untracked.txt", "mine\n")
    before = project.users_state()
    project.implementer.will(shell("cat src/b.py untracked.txt > a.py"), done())

    result = project.rolemux("implement", project.started())

    assert project.implementer.last_request.turn.root != project.root
    assert project.read("a.py") == "b = 'uncommitted'\nmine\n"
    assert (result.changed_files, result.worktree, project.users_state()) == (["a.py"], None, before)
    assert project.printed("path", result.id)[1] == f"{project.root}\n"


def test_a_step_that_halts_is_mirrored_too(project):
    project.implementer.will(write("a.py", "a = 'half'\n"), fail("AUTH_REQUIRED"))

    assert project.rolemux("implement", project.started()).code == "AUTH_REQUIRED"
    assert project.read("a.py") == "a = 'half'\n"


def test_an_edit_between_steps_is_taken_in_as_the_persons(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    task = project.implemented("Change a", "--check", "grep mine src/b.py", scope="a.py,src")
    project.write("src/b.py", "b = 'mine'\n")

    gate = project.rolemux("code", "review", task)

    assert gate.changed_files == ["a.py", "src/b.py"]
    assert gate.advisories["EDITED_BETWEEN_TURNS"].endswith(": src/b.py")


def test_a_break_outside_the_scope_does_not_fail_the_tasks_checks(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    task = project.implemented("Change a", "--check", "! grep -r broken src && test -f notes.txt")
    project.git("commit", "-q", "--allow-empty", "-m", "This moves HEAD")
    project.write("src/b.py", "broken\n")
    project.write("src/new.py", "broken\n")

    land(project, project.rolemux("code", "review", task))

    assert project.read("src/b.py") == "broken\n"


def test_the_cause_of_a_failed_check_can_be_mended_outside_the_scope(project):
    project.implementer.will(write("a.py", "a = 2\n"), done(), done("That is not mine to mend."))
    project.reviewer.will(approve())
    task = project.implemented("Change a", "--check", "grep mended src/b.py")
    assert project.rolemux("code", "review", task).exit_code != 0
    project.write("src/b.py", "mended\n")

    gate = project.rolemux("retry", task)

    assert (gate.status, gate.changed_files) == ("approval_required", ["a.py"]), gate


def test_a_file_that_is_saved_while_the_implementer_writes_it_has_both_versions(project):
    project.commit({"a.py": f"a = 1\n{MIDDLE}"})
    saving = meanwhile(lambda: project.write("a.py", f"a = 1\n{MIDDLE}mine = 1\n"))
    project.implementer.will(saving, write("a.py", f"a = 2\n{MIDDLE}"), done())
    project.reviewer.will(approve())

    gate = project.rolemux("code", "review", project.implemented())

    assert project.read("a.py") == f"a = 2\n{MIDDLE}mine = 1\n"
    assert "a.py" in gate.advisories["EDITED_BETWEEN_TURNS"]


@pytest.mark.parametrize("options", [[], ["--worktree"]])
def test_an_edit_that_the_implementer_rewrites_is_saved_and_named(project, options):
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(reject("No."))
    first = project.rolemux("implement", project.started("Change a", *options))
    (inside(project, first) if options else project).write("a.py", "a = 2\nmine = 1\n")

    fixed = project.rolemux("code", "review", first.id)

    assert "a.py" in fixed.advisories["WORK_SAVED"]
    assert project.git("show", f"refs/rolemux-saved/{first.id}:a.py") == "a = 2\nmine = 1\n"


def test_an_edit_from_before_the_task_is_saved_too_and_the_tasks_own_drafts_are_not(project):
    project.write("src/b.py", "b = 'mine'\n")
    project.implementer.will(write("a.py", "a = 2\n"), write("src/b.py", "b = 2\n"), done())
    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(reject("No."))
    task = project.implemented(scope="a.py,src")

    assert "WORK_SAVED" not in project.rolemux("code", "review", task).advisories
    assert project.git("grep", "", f"refs/rolemux-saved/{task}").endswith(":src/b.py:b = 'mine'\n")
    assert project.git("ls-tree", "-r", "--name-only", f"refs/rolemux-saved/{task}") == "src/b.py\n"


def test_a_pick_saves_the_edits_that_it_replaces(project):
    for model in ("ant", "bee"):
        project.provider.actor(model).will(write("a.py", f"a = '{model}'\n"), done())
    project.reviewer.will(reply({"winner": "a", "summary": "Plain."}), *[approve()] * 3)
    racers = ("--implementer", "claude/ant", "--implementer", "claude/bee")
    gate = project.rolemux("run", "Change a", "--id", "job", "--scope", "a.py", *racers)
    inside(project, gate).write("a.py", "a = 'mine'\n")
    project.rolemux("resume", "job")

    picked = project.rolemux("pick", "job", "b", "--human-confirmed")

    assert "a.py" in picked.advisories["WORK_SAVED"]
    assert project.git("show", "refs/rolemux-saved/job:a.py") == "a = 'mine'\n"


def in_conflict(project):
    saving = meanwhile(lambda: project.write("a.py", "a = 'mine'\n"))
    project.implementer.will(saving, write("a.py", "a = 2\n"), write("src/b.py", "b = 2\n"), done())
    halted = project.rolemux("implement", project.started(scope="a.py,src"))
    assert halted.code == "CONFLICT", halted
    return halted


def test_a_conflict_writes_nothing_and_keeps_both_versions(project):
    halted = in_conflict(project)

    assert (project.read("a.py"), project.read("src/b.py")) == ("a = 'mine'\n", "b = 1\n")
    assert "+a = 2" in project.rolemux("diff", halted.id).diff
    assert f"rolemux resume {halted.id}" in halted.hint


@pytest.mark.parametrize("command", ["retry", "resume"])
def test_the_implementer_can_merge_a_conflict(project, command):
    halted = in_conflict(project)
    markers = "grep -q '^<<<<<<<' a.py && grep -q mine a.py && grep -q 'a = 2' a.py"
    project.implementer.will(shell(markers), write("a.py", "a = 'mine', 2\n"), done())
    project.reviewer.will(approve())

    assert project.rolemux(command, halted.id).status in ("implemented", "fixed", "approval_required")

    assert (project.read("a.py"), project.read("src/b.py")) == ("a = 'mine', 2\n", "b = 2\n")
    land(project, project.rolemux("resume", halted.id))
    assert project.git("status", "--porcelain") == ""


def test_the_person_can_take_their_side_of_a_conflict_back(project):
    halted = in_conflict(project)
    project.git("checkout", "a.py")
    project.implementer.will(done())
    project.reviewer.will(approve())

    gate = project.rolemux("resume", halted.id)

    assert gate.changed_files == ["a.py", "src/b.py"]
    assert (project.read("a.py"), project.read("src/b.py")) == ("a = 2\n", "b = 2\n")


@pytest.mark.parametrize("role", ["implementer", "reviewer"])
@pytest.mark.parametrize("path", ["src/todo.txt", "todo.txt"])
def test_a_file_that_is_created_during_a_step_stays_the_persons(project, role, path):
    getattr(project, role).will(meanwhile(lambda: project.write(path, "my private thought\n")))

    gate = project.at_gate(scope="a.py,src")
    land(project, gate)

    assert (gate.changed_files, gate.out_of_scope, committed_files(project)) == (["a.py"], None, ["a.py"])
    assert "private thought" not in project.reviewer.last_request.history + under_refs(project)
    assert project.read(path) == "my private thought\n"
    assert ("LEFT_OUT" in gate.advisories) == path.startswith("src/")


def test_a_file_that_was_left_out_stays_out_after_a_stash_and_joins_when_it_is_added(project):
    project.implementer.will(meanwhile(lambda: project.write("src/todo.txt", "mine\n")))
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(reject("No."), approve("F1"), approve())
    task = project.implemented(scope="a.py,src")
    project.git("stash", "-qu", "--", "src/todo.txt")
    project.rolemux("code", "review", task)
    project.git("stash", "pop", "-q")

    assert project.rolemux("code", "review", task).changed_files == ["a.py"]
    project.git("add", "src/todo.txt")
    assert project.rolemux("resume", task).changed_files == ["a.py", "src/todo.txt"]


def test_a_role_cannot_destroy_the_persons_ignored_files(project):
    project.commit({".gitignore": ".env\ndata/\nout/\n", ".env.example": "KEY=\n"})
    mine = {".env": "KEY=mine\n", "data/db.sqlite": "rows\n", "out/report.txt": "report\n"}
    for path, text in mine.items():
        project.write(path, text)
    project.implementer.will(shell("cp .env.example .env; rm -rf data out/*"))

    land(project, project.at_gate())

    assert {path: project.read(path) for path in mine} == mine


def test_the_mirror_overwrites_no_ignored_file(project):
    project.commit({".gitignore": "src/local.py\n"})
    project.write("src/local.py", "mine\n")
    project.implementer.will(write(".gitignore", ""), write("src/local.py", "the task's\n"), done())

    halted = project.rolemux("implement", project.started(scope=".gitignore,src"))

    assert (halted.code, project.read("src/local.py")) == ("LOCAL_EDITS", "mine\n")


@pytest.mark.parametrize("away", ["stash -qu", "clean -qf", "stash -qu -- one.py"])
def test_an_approved_units_work_cannot_drop_out(project, away):
    job = project.approved_plan(unit("one"), unit("two", after=["one"]))
    project.approved_unit(job, "one")
    project.git(*away.split())
    project.implementer.will(write("two.py", "two = 1\n"), done())
    project.reviewer.will(approve(), approve())

    land(project, project.rolemux("resume", job))

    assert committed_files(project) == ["one.py", "two.py"]
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("at_its_gate", [False, True])
@pytest.mark.parametrize("away", ["stash -q", "reset -q --hard"])
def test_resume_mirrors_work_that_was_put_away(project, away, at_its_gate):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    task = project.implemented()
    if at_its_gate:
        project.rolemux("code", "review", task)
    project.git(*away.split())

    gate = project.rolemux("resume", task)

    assert (gate.status, gate.changed_files) == ("approval_required", ["a.py"])
    assert (project.read("a.py"), len(project.reviewer.requests)) == ("a = 2\n", 1)


def test_a_moved_head_is_merged_and_is_no_part_of_the_change(project):
    project.commit({"a.py": f"a = 1\n{MIDDLE}"})
    project.git("switch", "-qc", "team")
    project.commit({"a.py": f"a = 1\n{MIDDLE}team = 1\n"})
    project.git("switch", "-q", "main")
    project.implementer.will(write("a.py", f"a = 2\n{MIDDLE}"), done())
    project.reviewer.will(approve())
    task = project.implemented("Change a", "--check", "grep team a.py")
    project.git("merge", "-q", "--autostash", "team")

    gate = project.rolemux("code", "review", task)

    assert "+team" not in project.rolemux("diff", task).diff
    land(project, gate)
    assert project.git("show", "HEAD:a.py") == f"a = 2\n{MIDDLE}team = 1\n"


def test_a_gate_that_is_applied_beside_a_failing_file_needs_new_checks(project):
    options = ("--check", "! grep -q bad src/b.py", "--scope", "a.py,src")
    gate = at_gate(project, "job", {"a.py": "a = 2\n"}, *options)
    project.commit({"src/b.py": "bad\n"})

    applied = project.rolemux("apply", "job")

    assert applied.status == project.rolemux("status", "job").status == "review_needed"
    assert project.decide(gate).phase != "completed"


@pytest.mark.parametrize("options", [[], ["--worktree"]])
@pytest.mark.parametrize("is_approved", [False, True])
def test_a_change_lands_in_a_file_that_the_branch_has_renamed(project, options, is_approved):
    project.commit({"a.py": f"a = 1\n{MIDDLE}"})
    project.git("switch", "-qc", "team")
    project.git("mv", "a.py", "renamed.py")
    project.commit()
    project.git("switch", "-q", "main")
    gate = project.at_gate("Change a", *options, files={"a.py": f"a = 2\n{MIDDLE}"})
    if is_approved:
        project.decide(gate)
    project.git("merge", "-q", "--autostash", "team")
    if not is_approved:
        project.reviewer.will(approve())
        project.decide(project.rolemux("resume", gate.id))

    assert project.rolemux("commit", gate.id).exit_code == 0
    assert project.git("show", "HEAD:renamed.py") == project.read("renamed.py") == f"a = 2\n{MIDDLE}"
    assert project.git("status", "--porcelain") == ""
    assert project.rolemux("verify", "HEAD~1..HEAD").exit_code == 0


def test_no_ref_holds_a_file_of_the_persons_that_the_task_did_not_change(project, tmp_path):
    project.write("src/private.txt", "an untracked thought\n")
    project.write("src/b.py", "b = 'an uncommitted thought'\n")
    project.write("notes.txt", "an outside thought\n")
    gate = project.at_gate("Change a", "--check", "test -f a.py", scope="a.py,src")
    project.git("init", "-q", "--bare", str(tmp_path))

    project.git("push", "-q", "--mirror", str(tmp_path))

    sent = Project(tmp_path).git("cat-file", "--batch-all-objects", "--batch")
    assert "a = 2" in sent and " thought" not in sent
    project.git("gc", "-q", "--prune=now")
    land(project, gate)
    assert " thought" not in under_refs(project)


ACTED_ON = (
    *(".githooks/pre-push", ".husky/pre-commit", ".pre-commit-config.yaml", "tools/hooks/post-checkout"),
    *(".envrc", "src/.envrc", ".claude/settings.json", ".codex/config.toml", ".mcp.json", "AGENTS.md"),
    *(".vscode/tasks.json", ".worktreeinclude", ".gitattributes"),
)


def test_files_that_a_program_would_act_on_reach_the_checkout_only_after_approval(project):
    project.git("config", "core.hooksPath", "tools/hooks")
    files = {path: "{}\n" if path.endswith("json") else "# new\n" for path in ACTED_ON}

    gate = project.at_gate(scope=",".join(["a.py", *files]), files={"a.py": "a = 2\n", **files})

    assert project.git("status", "--porcelain") == " M a.py\n"
    assert all(path in gate.advisories["WITHHELD"] for path in files)
    assert project.rolemux("resume", gate.id).approval_id == gate.approval_id
    project.rolemux("apply", gate.id)
    assert project.git("status", "--porcelain") == " M a.py\n"
    assert project.decide(gate).phase == "completed"
    assert {path: project.read(path) for path in files} == files


def test_a_held_back_file_never_arrives_from_an_abandoned_task(project):
    gate = project.at_gate(scope="a.py,.envrc", files={"a.py": "a = 2\n", ".envrc": "echo hello\n"})

    project.rolemux("abandon", gate.id)
    project.rolemux("apply", gate.id)

    assert not (project.root / ".envrc").exists()


def test_the_script_that_a_hook_links_to_is_held_back_too(project):
    project.commit({"tools/check.sh": "true\n"})
    (project.root / ".git/hooks/pre-push").symlink_to("../../tools/check.sh")

    project.at_gate(scope="tools", files={"tools/check.sh": "echo new\n"})

    assert project.read("tools/check.sh") == "true\n"


def test_a_link_cannot_carry_a_settings_folder_into_the_checkout(project):
    project.implementer.will(
        shell("mkdir src/x && echo {} > src/x/tasks.json && ln -s src/x .vscode"), done()
    )

    project.implemented(scope="src,.vscode")

    assert not (project.root / ".vscode").is_symlink()


def test_what_a_role_deletes_outside_its_scope_stays_in_the_checkout(project):
    project.implementer.will(in_the_tree(lambda root: shutil.rmtree(root / "src")), done())
    project.write("src/mine.txt", "mine\n")

    project.rolemux("implement", project.started())

    assert (project.read("src/b.py"), project.read("src/mine.txt")) == ("b = 1\n", "mine\n")


@pytest.mark.parametrize("beneath_is_mirrored", [False, True])
def test_a_stacked_task_lands_as_its_own_commit_after_the_one_beneath(project, beneath_is_mirrored):
    first = head(project)
    if beneath_is_mirrored:
        project.decide(project.at_gate("Change a", "--id", "lower"))
    else:
        approved(project, "lower", {"a.py": "a = 2\n"})
    files = {"a.py": "a = 2\nmore = 1\n", "new.py": "new\n"}
    gate = at_gate(project, "upper", files, "--from", "lower", "--check", "grep -q 'a = 2' a.py")
    assert "+a = 2" not in project.rolemux("diff", "upper").diff
    project.decide(gate)

    early = project.rolemux("commit", "upper")

    assert "`rolemux commit lower`" in early.error["message"] and head(project) == first
    assert [project.rolemux("commit", name).exit_code for name in ("lower", "upper")] == [0, 0]
    assert (committed_files(project, "HEAD~1"), committed_files(project)) == (["a.py"], ["a.py", "new.py"])
    assert (project.read("a.py"), project.git("status", "--porcelain")) == (files["a.py"], "")
    assert project.rolemux("verify", f"{first}..HEAD").exit_code == 0


def test_a_stacked_task_is_applied_only_after_the_one_beneath(project):
    at_gate(project, "lower", {"a.py": "a = 2\n"})
    project.at_gate("More", "--id", "upper", "--from", "lower", scope="new.py", files={"new.py": "new\n"})

    assert "`rolemux apply lower`" in project.rolemux("apply", "upper").error["message"]
    assert project.git("status", "--porcelain") == ""
    assert [project.rolemux("apply", name).exit_code for name in ("lower", "upper")] == [0, 0]
    assert (project.read("a.py"), project.read("new.py")) == ("a = 2\n", "new\n")


def test_a_repository_that_a_role_nests_in_the_scope_is_named_and_left_out(project):
    def nest(root):
        project.git("init", "-q", str(root / "src/vendor"))
        identity = ("-c", "user.name=A", "-c", "user.email=a@example.com")
        project.git("-C", str(root / "src/vendor"), *identity, "commit", "-qm", "First", "--allow-empty")

    project.implementer.will(in_the_tree(nest), write("src/new.py", "new = 1\n"), done())
    project.reviewer.will(approve())
    gate = project.rolemux("run", "Add it", "--scope", "src", "--check", "true")

    assert gate.changed_files == ["src/new.py"] and "src/vendor" in gate.advisories["UNSEEN_CHANGE"]


def test_a_stacked_task_follows_a_later_fix_of_the_one_beneath(project):
    lower = at_gate(project, "lower", {"a.py": "a = 2\n"})
    upper = at_gate(project, "upper", {"new.py": "new\n"}, "--from", "lower", "--check", "test -f a.py")
    inside(project, lower).write("a.py", "a = 3\n")
    project.reviewer.will(approve())
    land(project, project.rolemux("resume", "lower"))

    land(project, upper)

    assert (committed_files(project), project.read("a.py")) == (["new.py"], "a = 3\n")


def test_a_stacked_task_goes_on_without_an_abandoned_one_beneath(project):
    project.at_gate("Change a", "--id", "first", "--worktree")
    options = ("--id", "second", "--from", "first", "--check", "grep 2 a.py")
    project.decide(project.at_gate("Change b", *options, scope="a.py,src", files={"src/b.py": "b = 2\n"}))
    project.rolemux("abandon", "first")
    assert "`rolemux rebase second`" in project.rolemux("commit", "second").error["message"]
    project.implementer.will(write("a.py", "a = 12\n"), done())
    project.reviewer.will(approve())

    project.decide(project.rolemux("rebase", "second"))

    assert project.rolemux("commit", "second").changed_files == ["a.py", "src/b.py"]
    assert project.git("show", "HEAD:a.py") == "a = 12\n"


def followed_up(project, name, files):
    """The id of an approved follow-up."""
    project.implementer.will(*(write(path, text) for path, text in files.items()), done())
    project.reviewer.will(approve())
    return project.decide(project.rolemux("tell", name, "More")).id


@pytest.mark.parametrize("branch", [(), ("--branch", "topic")])
def test_a_stacked_task_lands_after_a_follow_up_has_taken_over_the_one_beneath(project, branch):
    project.decide(project.at_gate("Change a", "--id", "first", "--worktree"))
    options = ("--id", "second", "--from", "first")
    project.decide(project.at_gate("Change b", *options, scope="src", files={"src/b.py": "b = 2\n"}))
    project.rolemux("commit", followed_up(project, "first", {"a.py": "a = 3\n"}))

    assert project.rolemux("commit", "first").code == "NOTHING_TO_COMMIT"
    made = project.rolemux("commit", "second", *branch).commit
    assert project.git("show", f"{made}:a.py", f"{made}:src/b.py") == "a = 3\nb = 2\n"


def test_a_follow_up_of_a_commit_on_another_branch_does_not_land_without_it(project):
    project.decide(project.at_gate("Change a", "--id", "first", "--worktree", scope="a.py,src"))
    project.rolemux("commit", "first", "--branch", "topic")
    later = followed_up(project, "first", {"src/b.py": "b = 2\n"})

    assert "`rolemux commit first`" in project.rolemux("commit", later).error["message"]

    assert project.rolemux("commit", "first").exit_code == project.rolemux("commit", later).exit_code == 0
    assert project.git("show", "HEAD:a.py", "HEAD:src/b.py") == "a = 2\nb = 2\n"


def test_an_edit_that_a_held_back_file_replaces_at_the_approval_is_named(project):
    project.commit({"CLAUDE.md": "old\n"})
    project.write("CLAUDE.md", "mine\n")
    gate = project.at_gate("Rules", "--id", "fix", scope="CLAUDE.md", files={"CLAUDE.md": "task\n"})

    assert "CLAUDE.md" in project.decide(gate).advisories["WORK_SAVED"]
    assert project.git("show", "refs/rolemux-saved/fix:CLAUDE.md") == "mine\n"
