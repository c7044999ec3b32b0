"""The person's hooks never meet a model's unapproved code in a push or a pull."""

import pytest

from tests.sharing.conftest import completed
from tests.support.scripted import unit


@pytest.fixture
def ran(author, remote, tmp_path):
    """What the pre-push hook found in a.py, each time that it ran."""
    log = tmp_path / "ran"
    log.touch()
    author.hook("pre-push", f"cat a.py >> {log}")
    return log.read_text


def test_the_hook_waits_for_the_approval(author, ran):
    gate = author.at_gate("Change a", "--id", "fix")

    assert "fix" in author.rolemux("push").advisories["HOOK_NOT_RUN"] and ran() == ""
    author.decide(gate)
    assert not author.rolemux("push").advisories and ran() == "a = 2\n"


def test_another_tasks_change_holds_the_hook_back_even_after_an_edit(author, ran):
    completed(author, "done", {"new.py": "new = 1\n"})
    author.at_gate("Change a", "--id", "open")
    author.write("a.py", "a = 2\nmine = 1\n")

    assert "open" in author.rolemux("push", "done").advisories["HOOK_NOT_RUN"] and ran() == ""


@pytest.mark.parametrize("abandoned", [False, True])
def test_the_hook_runs_again_after_undo(author, ran, abandoned):
    before = author.read("a.py")
    completed(author, "done", {"new.py": "new = 1\n"})
    author.at_gate("Change a", "--id", "fix")
    author.rolemux("push", "fix")
    if abandoned:
        author.rolemux("abandon", "fix")
        assert "HOOK_NOT_RUN" in author.rolemux("push", "fix").advisories

    assert author.rolemux("undo", "fix").restored == ["a.py"]
    assert not author.rolemux("push", "done").advisories and ran() == before


def test_a_unit_that_only_a_model_approved_holds_the_hook_back(author, ran):
    author.approved_unit(author.approved_plan(unit("one"), unit("two")), "one")

    assert "job" in author.rolemux("push").advisories["HOOK_NOT_RUN"] and ran() == ""


def test_the_hook_runs_beside_a_task_that_is_not_mirrored(author, ran):
    author.at_gate("Change a", "--worktree")

    assert not author.rolemux("push").advisories and ran() == author.read("a.py") != "a = 2\n"


def test_no_hook_hears_of_the_refs_that_are_fetched(author, remote, tmp_path):
    author.at_gate()
    author.hook("reference-transaction", f"touch {tmp_path / 'ran'}")

    assert [author.rolemux(command).exit_code for command in ("push", "pull")] == [0, 0]
    assert not (tmp_path / "ran").exists()


@pytest.mark.needs("git-lfs")
def test_files_in_lfs_go_without_the_hook(author, remote):
    author.git("remote", "set-url", "origin", remote.root.as_uri())
    author.git("lfs", "install")
    author.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    author.git("push", "-q")
    author.at_gate(scope="big.bin", files={"big.bin": "large\n"})

    assert "HOOK_NOT_RUN" in author.rolemux("push").advisories
    assert [file.read_text() for file in remote.root.glob("lfs/objects/*/*/*")] == ["large\n"]
