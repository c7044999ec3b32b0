import re
import subprocess
from pathlib import Path

import pytest

from tests.support.project import Project
from tests.support.scripted import approve, done, in_the_tree, write

SCRIPT = Path(__file__).parents[1] / "support" / "make_repos.sh"
CASES = re.findall(r"^case_(\w+)\(\)", SCRIPT.read_text(), re.MULTILINE)
WAYS_OUT = {"reftable": "git refs migrate", "sha256": "SHA-1", "dubious_owner": "safe.directory"}
# Nothing is mirrored in the middle of a merge, or over an edit that git overlooks.
NOT_MIRRORED = ("nested_unborn", "conflict", "skip_worktree", "assume_unchanged")


@pytest.fixture
def awkward(case, tmp_path, provider):
    subprocess.run(["bash", SCRIPT, tmp_path, case], check=True, capture_output=True)
    if not (tmp_path / case).exists():
        pytest.skip(f"this git, disk or user cannot build {case}")
    project = Project(tmp_path / case, provider)
    project.configure()
    return project


@pytest.mark.parametrize("case", [case for case in CASES if case not in WAYS_OUT])
def test_the_gate_holds_exactly_the_tasks_change(awkward):
    before = awkward.users_state()
    awkward.implementer.will(write("src/task.py", "by_the_task = 1\n"), done())
    awkward.reviewer.will(approve())

    gate = awkward.rolemux("run", "Add a module", "--scope", "src,docs")

    assert (gate.status, gate.changed_files, gate.out_of_scope) == (
        "approval_required",
        ["src/task.py"],
        None,
    )
    assert awkward.reviewer.last_request.prompt.count("diff --git") == 1
    assert awkward.decide(gate).phase == "completed"
    assert awkward.users_state() == before
    awkward.git("fsck", "--strict")


@pytest.mark.parametrize("case", [case for case in CASES if case not in (*WAYS_OUT, *NOT_MIRRORED)])
def test_a_snapshot_holds_what_git_itself_would_add(awkward, tmp_path, monkeypatch):
    def edit_everything(root):
        (root / "src").mkdir(exist_ok=True)
        (root / "src/task.py").write_text("")
        for file in (root / "src").iterdir():
            if file.is_file() and not file.is_symlink():
                file.write_bytes(
                    file.read_bytes() + (b"m\0\r\0\n\0" if file.name == "u.txt" else b"more\r\n")
                )

    def what_git_adds():
        index = awkward.root / awkward.git("rev-parse", "--git-path", "index").strip()
        subprocess.run(["cp", "-p", index, tmp_path / "index"], capture_output=True)
        with monkeypatch.context() as patch:
            patch.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
            awkward.git("-c", "core.safecrlf=false", "-c", "core.splitIndex=false", "add", "-A", "--sparse")
            return awkward.git("write-tree").strip()

    def raw_diff(old, new):
        return awkward.git("diff-tree", "-r", "-z", old, new)

    before = what_git_adds()
    awkward.implementer.will(in_the_tree(edit_everything), done())

    task = awkward.implemented(scope="src")

    snapshots = f"refs/rolemux/tasks/{task}:snapshots/current"
    assert raw_diff(f"{snapshots}/before", f"{snapshots}/after") == raw_diff(before, what_git_adds())
    assert awkward.rolemux("diff", task).diff


@pytest.mark.parametrize("case", WAYS_OUT)
def test_a_repository_that_libgit2_cannot_open_is_refused_with_the_way_out(awkward, case):
    refused = awkward.rolemux("run", "Add a module", "--scope", "src")

    assert (refused.exit_code, refused.code) == (2, "UNSUPPORTED_REPOSITORY")
    assert WAYS_OUT[case] in refused.error["message"]
