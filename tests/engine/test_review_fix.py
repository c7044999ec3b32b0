"""The findings on a branch are mended in a tree of their own, and land as one more commit on it."""

import pytest

from rolemux.gitstore.repository import Repository
from rolemux.gitstore.revisions import has_other_authors
from tests.support.scripted import approve, done, reject, write


@pytest.fixture
def mine(project):
    """A branch with one commit, while the checkout is on main."""
    project.git("switch", "-qc", "mine")
    project.commit({"a.py": "a = 2\n", "new.py": "new = 1\n"}, "My work")
    project.git("switch", "-q", "main")
    return project.git("rev-parse", "mine").strip()


def will_mend(project, *resolved, text="a = 3\n"):
    project.implementer.will(write("a.py", text), done())
    project.reviewer.will(approve(*resolved))


def test_a_fix_is_checked_approved_and_one_more_commit_on_the_branch(project, mine):
    project.configure('checks = ["test -f new.py"]')
    project.write("a.py", "my own edit\n")
    before = project.users_state()
    project.reviewer.will(reject("It should be three"))
    will_mend(project, "F1")

    gate = project.rolemux("review", "mine", "--fix")

    assert (gate.exit_code, gate.changed_files) == (3, ["a.py"])
    assert [run["command"] for run in project.rolemux("status", "--full").check_runs] == ["test -f new.py"]
    assert project.rolemux("commit").code == "WRONG_PHASE" and project.users_state() == before
    assert project.rolemux("review", "mine", "--fix").approval_id == gate.approval_id
    assert project.provider.request_count == 3

    project.decide(gate)
    made = project.rolemux("commit")

    assert made.branch == "mine" and project.git("rev-parse", "mine", "mine~").split() == [made.commit, mine]
    assert project.git("show", "mine:a.py") == "a = 3\n" and project.read("a.py") == "my own edit\n"
    assert project.users_state()[:2] == before[:2]
    assert project.rolemux("verify", "mine~..mine").exit_code == 0
    assert project.rolemux("commit").already_committed and not project.rolemux("list", "--open").tasks

    will_mend(project, text="a = 4\n")
    project.decide(project.rolemux("tell", "Make it four"))
    assert project.rolemux("commit").branch == "mine" and project.git("show", "mine:a.py") == "a = 4\n"


@pytest.mark.parametrize("read_again", [False, True])
def test_tell_goes_to_the_review_just_read(project, mine, read_again):
    project.write("notes.txt", "edited\n")
    project.reviewer.will(reject("First"), reject("Second"))
    if read_again:
        project.rolemux("review", "mine")
    older = project.rolemux("review").id
    review = project.rolemux("review", "mine").id
    will_mend(project, "F1", "F2")

    gate = project.rolemux("tell", "fix F1")

    assert (gate.id, gate.status) == (review, "approval_required")
    assert project.read("a.py") == "a = 1\n" and project.rolemux("status", older).code is None
    assert project.git("status", "--porcelain") == " M notes.txt\n"


def test_changes_requested_at_a_branchs_gate_land_on_it_after_it_has_moved(project, mine, tmp_path):
    project.reviewer.will(approve())
    passed = project.rolemux("review", "mine", "--fix")
    assert (passed.exit_code, passed.status) == (0, "approval_required")
    will_mend(project, "F1")
    project.decide(passed, "request_changes", "Make it three")
    project.decide(project.rolemux("resume"))
    project.git("worktree", "add", "-q", str(tmp_path / "other"), "mine")
    project.git("-C", str(tmp_path / "other"), "commit", "-q", "--allow-empty", "-m", "More")

    refused = project.rolemux("commit")
    project.git("worktree", "remove", str(tmp_path / "other"))
    project.git("switch", "-q", "mine")

    assert refused.code == "GIT_BUSY" and "other" in refused.error["message"]
    assert project.rolemux("commit").exit_code == 0
    assert project.read("a.py") == "a = 3\n" and not project.git("status", "--porcelain")
    assert project.git("rev-parse", "mine~2").strip() == mine


def test_only_a_local_branch_can_be_fixed(project, mine):
    assert "local branch" in project.rolemux("review", mine, "--fix").error["message"]
    assert project.provider.request_count == 0


def test_on_a_clean_branch_review_passes_over_the_settings_that_the_first_run_left(project, mine):
    project.git("switch", "-q", "mine")
    project.write(".rolemux.toml", "checks = []\n")
    project.reviewer.will(reject("Wrong"))

    assert project.rolemux("review").changed_files == ["a.py", "new.py"]

    will_mend(project, "F1")
    assert project.rolemux("review", "--fix").status == "approval_required"
    assert project.read("a.py") == "a = 2\n"


@pytest.mark.confined
@pytest.mark.parametrize("others", ["never", "before", "after the gate"])
def test_a_branch_with_somebody_elses_commit_is_mended_with_a_reviewers_rights(project, others, monkeypatch):
    def commit_as_somebody_else():
        project.git("switch", "-q", "topic")
        project.write("theirs.txt", "theirs\n")
        project.git("add", "theirs.txt")
        project.git("commit", "-qm", "Theirs", "--author", "Other <other@example.com>")
        project.git("switch", "-q", "main")

    def rights():
        file = next((project.root / ".git/rolemux").glob("**/outputs/check*"))
        return set(file.read_text().split()) & {"env", "variable", "proxy", "set-up", "packages"}

    monkeypatch.setenv("SHOP_REGION", "north")
    probe = """test -s .env && echo env; test $SHOP_REGION && echo variable; test $HTTPS_PROXY && echo proxy
        test -f out/set-up && echo set-up; test -f node_modules/x.js && echo packages; mkdir -p out/built"""
    project.commit({".gitignore": ".env\nout\nnode_modules\n", ".worktreeinclude": ".env\n", "probe": probe})
    project.write(".env", "PASSWORD=planted-in-a-test\n")
    project.write("node_modules/x.js", "x\n")
    project.configure("checks = ['sh probe']\n[worktree]\nsetup = ['mkdir out; touch out/set-up']")
    project.git("switch", "-qc", "topic")
    project.commit({"a.py": "a = 2\n"})
    project.git("switch", "-q", "main")
    if others == "before":
        commit_as_somebody_else()
    project.reviewer.will(reject("It should be three"))
    will_mend(project, "F1")

    project.decide(project.rolemux("review", "topic", "--fix"))
    if others == "after the gate":
        commit_as_somebody_else()

    project.hook("commit-msg", f"touch {project.root}/.git/hook-ran")

    committed = project.rolemux("commit")
    assert committed.branch == "topic"
    has_run = (project.root / ".git/hook-ran").exists()
    assert has_run == (others == "never") == ("HOOK_NOT_RUN" not in committed.advisories)
    assert rights() == ({"env", "variable", "proxy", "set-up"} if others == "never" else {"packages"})


def test_a_commit_is_the_persons_only_if_it_was_made_here_whatever_address_it_bears(project):
    def is_others():
        return has_other_authors(Repository(project.root), project.git("rev-parse", "topic").strip())

    for branch in ("topic", "main"):
        project.git("switch", "-qC", branch, "main")
        project.commit({f"{branch}.txt": "mine\n"})
    project.git("rebase", "-q", "main", "topic")
    assert not is_others()

    arrived = project.git("commit-tree", "-p", "topic", "-m", "commit: mine", "topic^{tree}").strip()
    project.git("merge", "-q", "--ff-only", arrived)
    assert is_others()
