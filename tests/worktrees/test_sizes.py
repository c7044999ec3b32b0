"""A limit strikes by a file's size, before the file is read or stored."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.scripted import approve, done, in_the_tree, write
from tests.worktrees.conftest import approved, worktrees

SIZES = pytest.mark.parametrize("size", [150_000_000, 5_000_000_000], ids=["150 MB", "5 GB"])
PLACES = pytest.mark.parametrize("options", [[], ["--worktree"]], ids=["mirrored", "worktree"])
RUN = ("run", "Change a", "--id", "fix", "--scope", "a.py,big.bin")


def make_large(file, size):
    with open(file, "wb") as sparse:
        sparse.truncate(size)


@pytest.fixture(autouse=True)
def _nothing_large_is_read_or_stored(project, tmp_path):
    """git has to pass a file through its clean filter to hash it, so the filter notes each large one."""
    read = tmp_path / "read"
    project.git("config", "filter.spy.clean", f"find %f -size +1M >> {read}; head -c 1000")
    project.commit({".gitattributes": "big.bin filter=spy\na.py filter=spy\n"})
    yield
    assert not read.exists() or not read.read_text()
    sizes = project.git("cat-file", "--batch-all-objects", "--batch-check=%(objectsize)").split()
    assert max(map(int, sizes)) < 1_000_000


@SIZES
@PLACES
def test_a_large_file_of_the_implementers_stops_the_task_and_goes_with_it(project, size, options):
    project.implementer.will(in_the_tree(lambda root: make_large(root / "big.bin", size)), done())

    stopped = project.rolemux(*RUN, *options)

    assert stopped.code == "CHANGE_TOO_LARGE" and "big.bin" in stopped.error["message"]
    assert project.rolemux("status", "fix").exit_code == 0
    assert (project.rolemux("abandon", "fix").advisories, worktrees(project)) == ({}, [])


@SIZES
@PLACES
@pytest.mark.parametrize("name", ["big.bin", "a.py"])
def test_a_large_file_of_the_persons_stops_the_task_and_stays(project, size, options, name):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    gate = project.rolemux(*RUN, *options)
    file = Path(gate.worktree or project.root, name)
    make_large(file, size)

    assert project.rolemux("status", "fix").status == "review_needed"
    assert project.rolemux("resume", "fix").code == "CHANGE_TOO_LARGE"
    project.rolemux("undo", "fix", "--human-confirmed")
    project.rolemux("abandon", "fix")
    project.rolemux("prune")
    assert file.stat().st_size == size


@SIZES
@pytest.mark.parametrize("command", ["apply", "commit"])
def test_a_large_file_in_the_way_of_a_change_is_not_read(project, size, command):
    approved(project, "fix", {"big.bin": "small\n"})
    make_large(project.root / "big.bin", size)

    refused = project.rolemux(command, "fix")

    assert refused.code == "LOCAL_EDITS" and "big.bin" in refused.error["message"]
    assert (project.root / "big.bin").stat().st_size == size


@SIZES
def test_a_large_file_that_was_there_first_is_not_read(project, size):
    make_large(project.root / "big.bin", size)
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    assert project.rolemux(*RUN).status == "approval_required"


@PLACES
def test_a_task_asks_before_it_copies_more_than_2_gb(project, options, monkeypatch):
    project.commit({".gitignore": "node_modules/\n", "package.json": "{}\n"})
    project.write("node_modules/model/weights.bin", "")
    os.truncate(project.root / "node_modules/model/weights.bin", 2 * 1024**3 + 1)
    monkeypatch.setattr("rolemux.tree.copying._clone", lambda source, target: False)
    # The copy is as sparse as its original, to spare the disk.
    monkeypatch.setattr("shutil.copyfile", lambda *files: subprocess.run(["cp", *files], check=True))
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    asked = project.rolemux(*RUN, "--check", "test -s node_modules/model/weights.bin", *options)

    assert (asked.status, project.provider.request_count) == ("needs_input", 0)
    assert "node_modules" in asked.question and "worktree.setup" in asked.question
    assert not (worktrees(project)[0] / "node_modules").exists()
    assert project.rolemux("tell", "fix", "--grant", "--human-confirmed").status == "approval_required"
