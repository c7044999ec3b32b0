"""No clean-up takes what the person put into a worktree, and what a step built goes with it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.project import Project
from tests.support.scripted import approve, done, in_the_tree, plan, reply, unit, write
from tests.worktrees.conftest import approved, at_gate, head, inside, worktrees

CHANGE = {"a.py": "a = 2\n"}
SAVED = "refs/rolemux-saved/fix"
BUILD = ("--check", "mkdir -p out/deep && date > out/deep/built && touch -c data/*")
ENDINGS = [("abandon", "fix"), ("commit", "fix"), ("commit", "fix", "--branch", "topic"), ("apply", "fix")]


@pytest.fixture(autouse=True)
def _ignoring(project):
    project.commit({".gitignore": "data/\nout/\n__pycache__/\nnode_modules/\n*.local\n"})


def said(result):
    return " ".join(each["message"] for each in result.json.get("advisories", []))


def collect_garbage(project):
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")


def repository_at(folder):
    folder.mkdir(parents=True, exist_ok=True)
    made = Project(folder)
    made.git("init", "-q")
    return made


@pytest.fixture
def with_a_submodule(project, tmp_path):
    library = repository_at(tmp_path / "library")
    library.commit({"lib.py": "lib = 1\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "vendor")
    project.commit()


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_ignored_file_keeps_its_folder_and_a_commit_is_saved(project, ending):
    tree = approved(project, "fix", CHANGE, *BUILD)
    tree.write("data/results.csv", "a week of work\n")
    tree.git("commit", "-q", "--allow-empty", "-m", "Mine")
    mine = head(tree)

    ended = project.rolemux(*ending)
    project.rolemux("prune")

    assert "data/results.csv" in ended.advisories["WORKTREE_KEPT"] and "out/" not in said(ended)
    assert mine[:12] in ended.advisories["WORK_SAVED"]
    assert tree.read("data/results.csv") == "a week of work\n"
    assert mine in project.git("rev-list", SAVED)


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_was_borrowed_or_built_by_a_step_goes(project, ending):
    project.commit({"package.json": "{}\n"})
    project.write("node_modules/left-pad/index.js", "pad\n")
    tree = approved(project, "fix", CHANGE, *BUILD)
    assert tree.read("out/deep/built") and tree.read("node_modules/left-pad/index.js")

    assert project.rolemux(*ending).advisories == {}
    assert not tree.root.exists() and not project.git("for-each-ref", SAVED)


@pytest.mark.parametrize(
    "path", ["__pycache__/thesis.txt", "out/deep/built", "out/deep/new", "node_modules/left-pad/index.js"]
)
def test_no_name_makes_a_file_expendable_not_even_after_a_further_step(project, path):
    project.commit({"package.json": "{}\n"})
    project.write("node_modules/left-pad/index.js", "pad\n")
    build_once = "mkdir -p out/deep; ls out/deep/built || date > out/deep/built"
    gate = at_gate(project, "fix", CHANGE, "--check", build_once)
    inside(project, gate).write(path, "mine\n")
    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.decide(gate, "request_changes", "Three")

    assert path in project.rolemux("abandon", "fix").advisories["WORKTREE_KEPT"]
    assert inside(project, gate).read(path) == "mine\n"


def test_an_ignored_file_stays_the_persons_when_a_step_touches_it(project):
    gate = at_gate(project, "fix", CHANGE, *BUILD)
    file = Path(gate.worktree, "out/deep/mine.db")
    file.write_text("mine\n")
    project.implementer.will(in_the_tree(lambda _: os.utime(file)), write("a.py", "a = 3\n"), done())
    project.decide(gate, "request_changes", "Three")

    assert "out/deep/mine.db" in project.rolemux("abandon", "fix").advisories["WORKTREE_KEPT"]
    file.unlink()
    assert (project.rolemux("prune").kept, worktrees(project)) == (0, [])


def test_what_a_set_up_linked_from_a_store_goes_although_it_was_linked_again_since(project, tmp_path):
    (tmp_path / "stored.js").write_text("pad\n")
    project.configure(f"[worktree]\nsetup = ['mkdir node_modules && ln {tmp_path}/stored.js node_modules']")
    approved(project, "fix", CHANGE)
    os.link(tmp_path / "stored.js", tmp_path / "for-another-project.js")

    assert (project.rolemux("commit", "fix").advisories, worktrees(project)) == ({}, [])


@pytest.mark.confined
def test_a_plans_worktree_goes_with_all_that_its_confined_checks_built(project):
    project.planner.will(plan(unit("one", checks=[BUILD[1]]), unit("two", checks=[BUILD[1]])))
    project.reviewer.will(*[approve()] * 4)
    for name in ("one", "two"):
        project.implementer.will(write(f"{name}.py", "1\n"), done(), when=f"Instructions for {name}")
    project.decide(project.rolemux("run", "The job", "--id", "job", "--worktree"))
    gate = project.rolemux("resume", "job")
    project.decide(gate)
    assert inside(project, gate).read("out/deep/built")

    assert (project.rolemux("commit", "job").advisories, worktrees(project)) == ({}, [])


def test_a_pull_request_leaves_the_persons_file_and_names_it(author, github, hub):
    tree = approved(author, "fix", CHANGE)
    tree.write("data/results.csv", "mine\n")
    author.write(".git/info/exclude", "data/\n")

    assert "data/results.csv" in author.rolemux("pr", "fix", "--human-confirmed").advisories["WORKTREE_KEPT"]
    assert tree.read("data/results.csv") == "mine\n"


def test_a_folder_that_was_filled_during_a_step_and_moved_in_later_is_the_persons(project, tmp_path):
    download = f"mkdir -p out {tmp_path}/set && echo rows > {tmp_path}/set/rows.csv"
    project.implementer.will(in_the_tree(lambda root: subprocess.run(download, shell=True, cwd=root)))
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    gate = project.rolemux("run", "Change a", "--id", "fix", "--worktree", "--scope", "a.py")
    shutil.move(tmp_path / "set", Path(gate.worktree, "out/set"))

    assert "out/set/rows.csv" in project.rolemux("abandon", "fix").advisories["WORKTREE_KEPT"]


@pytest.mark.parametrize("scope", ["a.py", "a.py,mine.txt"])
def test_a_file_of_ones_own_outlives_resume_abandon_and_prune(project, scope):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve(), approve())
    gate = project.rolemux("run", "Change a", "--id", "fix", "--worktree", "--scope", scope)
    inside(project, gate).write("mine.txt", "mine\n")

    project.rolemux("resume", "fix")
    assert "mine.txt" in project.rolemux("abandon", "fix").advisories["WORK_SAVED"]
    project.rolemux("prune")
    collect_garbage(project)

    assert project.git("show", f"{SAVED}:mine.txt") == "mine\n"


def test_commits_and_staged_versions_are_saved_when_the_worktree_goes(project):
    tree = approved(project, "fix", CHANGE)
    tree.commit({"idea.txt": "an idea\n"})
    mine = head(tree)
    tree.git("reset", "-q", "--hard", "HEAD~")
    tree.write("a.py", "a = 'staged'\n")
    tree.git("add", "a.py")
    tree.write("a.py", CHANGE["a.py"])

    committed = project.rolemux("commit", "fix")
    project.rolemux("prune")
    collect_garbage(project)

    assert mine[:12] in said(committed) and "a.py" in said(committed) and not tree.root.exists()
    assert project.git("show", f"{mine}:idea.txt") == "an idea\n"
    assert project.git("show", f"{SAVED}:a.py") == "a = 'staged'\n"


@pytest.mark.parametrize("command", ["abandon", "path", "rebase"])
def test_commits_are_saved_from_a_folder_that_was_deleted_or_is_rebased(project, command):
    tree = approved(project, "fix", CHANGE)
    tree.commit()
    mine = head(tree)
    project.commit({"later.txt": "later\n"})
    if command != "rebase":
        shutil.rmtree(tree.root)

    assert mine[:12] in "".join(project.printed(command, "fix")[1:])
    assert mine in project.git("rev-list", SAVED)


def test_an_edit_that_git_was_told_to_overlook_and_a_lock_keep_the_folder(project):
    tree = approved(project, "fix", CHANGE)
    tree.git("update-index", "--assume-unchanged", "notes.txt")
    tree.write("notes.txt", "mine\n")
    assert "notes.txt" in project.rolemux("commit", "fix").advisories["WORKTREE_KEPT"]

    tree.git("update-index", "--no-assume-unchanged", "notes.txt")
    tree.git("checkout", "notes.txt")
    project.git("worktree", "lock", str(tree.root))
    assert "git worktree unlock" in project.rolemux("prune").advisories["WORKTREE_KEPT"]


@pytest.mark.parametrize("options", [["--worktree"], []])
@pytest.mark.parametrize("putting_away", ["undo", "reset", "nothing"])
def test_an_approved_change_stays_until_a_commit_has_it(project, options, putting_away):
    gate = project.at_gate("Change a", "--id", "fix", *options)
    project.decide(gate)
    if putting_away == "undo":
        assert project.rolemux("undo", "fix").restored == ["a.py"]
    elif putting_away == "reset":
        Project(gate.worktree or project.root).git("reset", "-q", "--hard")

    assert "rolemux commit fix" in project.rolemux("prune").advisories["NEVER_COMMITTED"]
    collect_garbage(project)
    project.rolemux("apply", "fix", *options)
    assert project.rolemux("commit", "fix").exit_code == 0
    assert (project.git("show", "HEAD:a.py"), project.rolemux("prune").kept) == ("a = 2\n", 0)


@pytest.mark.parametrize("options", [["--worktree"], []])
@pytest.mark.parametrize(("ending", "kept"), [("abandon", 1), ("commit", 0)])
def test_an_approved_change_goes_with_a_follow_up_only_if_that_is_committed(project, options, ending, kept):
    project.decide(project.at_gate("Change a", "--id", "fix", *options))
    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve())
    later = project.rolemux("tell", "fix", "A three")
    project.decide(later)

    assert project.rolemux(ending, later.id).exit_code == 0
    assert project.rolemux("prune").kept == kept


def test_a_change_that_was_committed_by_hand_and_changed_again_is_pruned(project):
    project.decide(project.at_gate("Change a", "--id", "fix"))
    project.commit()
    project.commit({"a.py": "a = 'later'\n"})

    assert project.rolemux("prune").kept == 0


@pytest.mark.parametrize("path", ["notes/todo.txt", "notes/todo.local", "notes"])
def test_a_rebase_does_not_put_a_new_file_in_the_place_of_the_persons(project, path):
    tree = approved(project, "fix", CHANGE)
    tree.write(path, "mine\n")
    project.commit({"notes": "main's\n"})

    refused = project.rolemux("rebase", "fix")

    assert refused.exit_code and "notes" in refused.error["message"]
    assert tree.read(path) == "mine\n"
    (tree.root / "notes").rename(tree.root.parent / "elsewhere")
    assert project.rolemux("rebase", "fix").phase == "completed"
    assert project.rolemux("commit", "fix").advisories == {}


def test_an_edit_outside_the_scope_that_conflicts_with_main_gets_advice_that_works(project):
    tree = approved(project, "fix", CHANGE)
    tree.write("notes.txt", "mine\n")
    project.commit({"notes.txt": "main's\n"})

    refused = project.rolemux("rebase", "fix")
    assert (refused.code, tree.read("notes.txt")) == ("LOCAL_EDITS", "mine\n")
    subprocess.run(refused.error["message"].split("`")[1], shell=True, check=True, cwd=project.root)

    assert project.rolemux("rebase", "fix").phase == "completed"
    assert (tree.read("notes.txt"), tree.read("a.py")) == ("main's\n", "a = 2\n")
    assert project.git("show", f"{SAVED}:notes.txt") == "mine\n"


@pytest.mark.parametrize("folder", ["experiment", "src", "out/experiment"])
def test_a_nested_repository_with_no_commit_keeps_its_folder(project, folder):
    tree = approved(project, "fix", CHANGE)
    repository_at(tree.root / folder)

    assert folder in project.rolemux("commit", "fix").advisories["WORKTREE_KEPT"]
    assert (tree.root / folder / ".git/HEAD").exists()


@pytest.mark.usefixtures("with_a_submodule")
@pytest.mark.parametrize("work", ["branch", "stash", "none"])
def test_a_submodules_branch_and_stash_outlive_rebase_and_commit(project, work):
    tree = approved(project, "fix", CHANGE)
    vendor = Project(tree.root / "vendor")
    vendor.git("update-index", "--refresh", "--force-write-index")
    if work == "branch":
        vendor.git("branch", "mine")
    elif work == "stash":
        vendor.write("lib.py", "lib = 'mine'\n")
        vendor.git("stash", "-q")
    Project(project.root / "vendor").commit({"lib.py": "lib = 2\n"})
    project.commit()

    assert project.rolemux("rebase", "fix").phase == "completed"
    assert vendor.read("lib.py") == "lib = 2\n"
    committed = project.rolemux("commit", "fix")

    if work == "none":
        assert (committed.advisories, worktrees(project)) == ({}, [])
    else:
        assert "vendor" in committed.advisories["WORKTREE_KEPT"]
        assert vendor.git("rev-parse", "--verify", "mine" if work == "branch" else "stash")


def test_the_worktree_of_a_races_loser_is_treated_like_any_other(project):
    for model in ("one", "two"):
        project.provider.actor(model).will(write("a.py", f"a = '{model}'\n"), done())
    project.reviewer.will(reply({"winner": "a", "summary": "Neater."}), approve())
    rivals = ("--implementer", "claude/one", "--implementer", "claude/two")
    project.decide(project.rolemux("run", "Change a", "--id", "fix", "--scope", "a.py", *rivals))
    loser = Project(project.rolemux("path", "fix--b").path)
    loser.write("data/timings.csv", "mine\n")
    project.rolemux("commit", "fix")

    assert "data/timings.csv" in project.rolemux("prune").advisories["WORKTREE_KEPT"]
    assert worktrees(project) == [loser.root]


def test_an_edit_at_the_gate_is_seen_after_the_repository_has_moved(project, tmp_path):
    gate = at_gate(project, "fix", CHANGE)
    inside(project, gate).write("a.py", "a = 'unreviewed'\n")
    moved = Project(shutil.move(project.root, tmp_path / "moved"), project.provider)

    assert moved.decide(gate).status == "review_needed"


def test_a_worktree_does_not_take_the_name_of_a_folder_beside_the_checkout(project, tmp_path_factory):
    beside = tmp_path_factory.mktemp("money")
    assert beside.parent == project.root.parent

    assert Path(at_gate(project, beside.name, CHANGE).worktree).name == f"{beside.name}.2"


@pytest.mark.parametrize("ending", ["commit", "abandon"])
def test_what_the_person_wrote_outside_the_scope_during_a_turn_is_saved(project, ending):
    project.implementer.will(*(write(path, "mine\n", reported=False) for path in ("todo.txt", "notes.txt")))
    approved(project, "fix", CHANGE)

    assert "notes.txt, todo.txt" in project.rolemux(ending, "fix").advisories["WORK_SAVED"]

    assert project.rolemux("prune").kept == 0
    for path in ("todo.txt", "notes.txt"):
        assert project.git("show", f"refs/rolemux-saved/fix:{path}") == "mine\n"


def removed_files(home):
    store = home / ".rolemux/removed"
    return {"/".join(file.relative_to(store).parts[1:]): file.read_text() for file in store.glob("*/**/*.*")}


@pytest.mark.parametrize("where", ["--worktree", "--no-worktree"])
def test_an_ignored_file_from_during_a_step_is_kept_quietly_for_two_weeks(project, home, where):
    project.commit({"package.json": "{}\n"})
    project.write("node_modules/left-pad/index.js", "pad\n")
    mine = dict.fromkeys(["notes.local", "data/results.csv", "node_modules/left-pad/mine.js"], "mine\n")
    project.implementer.will(in_the_tree(lambda root: [Project(root).write(*each) for each in mine.items()]))
    project.decide(project.at_gate("Change a", "--id", "fix", where))

    assert (project.rolemux("commit", "fix").advisories, worktrees(project)) == ({}, [])
    project.rolemux("prune")
    assert removed_files(home) == mine and not project.git("for-each-ref", SAVED)

    os.utime(next(home.glob(".rolemux/removed/fix-*")), (1, 1))
    project.rolemux("abandon", project.at_gate(files={"a.py": "a = 3\n"}).id)
    assert removed_files(home) == {}


def test_what_is_large_is_named_and_goes_only_if_a_tool_owns_it(project, home, monkeypatch):
    monkeypatch.setattr("rolemux.tree.remainder.LARGE_BYTES", 3)
    monkeypatch.setattr("rolemux.tree.remainder._LINKED_BYTES", 3)
    filling = "mkdir -p data out; echo rows > data/rows.csv; echo Signature > out/CACHEDIR.TAG"
    approved(project, "fix", CHANGE, "--check", filling)

    assert "also held data. " in project.rolemux("commit", "fix").advisories["WORK_SAVED"]
    assert removed_files(home) == {"data/rows.csv": "rows\n"}


def test_installed_packages_and_bytecode_are_not_kept_and_git_never_sees_what_is(project, home):
    project.configure("[worktree]\nsetup = ['mkdir -p node_modules; echo pad > node_modules/pad.js']")
    filling = "mkdir -p data/__pycache__; touch data/__pycache__/a.pyc; echo key > data/key.txt"
    approved(project, "fix", CHANGE, "--check", filling)

    project.rolemux("commit", "fix")

    assert removed_files(home) == {"data/key.txt": "key\n"}
    project.git("init", "-q", str(home))
    assert not project.git("-C", str(home), "status", "--porcelain", ".rolemux/removed")


def test_what_the_person_put_into_a_mirrored_tasks_tree_is_kept_and_named(project, home):
    project.at_gate("Change a", "--id", "fix")
    mine = dict.fromkeys(["a.py", "idea.txt", "notes.local"], "mine\n")
    for path, text in mine.items():
        Project(worktrees(project)[0]).write(path, text)

    assert "a.py, idea.txt, notes.local" in project.rolemux("abandon", "fix").advisories["WORK_SAVED"]
    assert removed_files(home) == mine
