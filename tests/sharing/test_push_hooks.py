"""The person's hooks never meet a model's unapproved code in a push or a pull."""

import pytest

from tests.sharing.conftest import completed
from tests.support.scripted import unit

YES = "--human-confirmed"


@pytest.fixture
def ran(author, remote, tmp_path):
    """What the pre-push hook found in a.py, each time that it ran."""
    log = tmp_path / "ran"
    log.touch()
    author.hook("pre-push", f"cat a.py >> {log}")
    return log.read_text


def pushed_without_the_hook(author, *tasks):
    """The advisory of a push that the person confirms once they have been asked."""
    assert "without your pre-push hook" in author.rolemux("push", *tasks).error["message"]
    return author.rolemux("push", *tasks, YES).advisories["HOOK_NOT_RUN"]


def test_the_hook_waits_for_the_approval_and_only_a_person_lets_a_push_go_without_it(author, remote, ran):
    gate = author.at_gate("Change a", "--id", "fix")

    assert author.rolemux("push").code == "CONFIRMATION_REQUIRED"
    assert not remote.git("for-each-ref", "refs/rolemux")
    assert "fix" in author.rolemux("push", YES).advisories["HOOK_NOT_RUN"] and ran() == ""
    author.decide(gate)
    assert not author.rolemux("push").advisories and ran() == "a = 2\n"


def test_a_yes_to_another_question_does_not_skip_the_hook(author, remote, ran):
    author.write("a.py", "a = 1\nprivate = 1\n")
    author.at_gate(files={"a.py": "a = 2\nprivate = 1\n"})
    assert "pre-push" not in author.rolemux("push").error["message"]

    assert "without your pre-push hook" in author.rolemux("push", YES).error["message"]
    assert not remote.git("for-each-ref", "refs/rolemux")
    assert "HOOK_NOT_RUN" in author.rolemux("push", YES).advisories


def test_another_tasks_change_holds_the_hook_back_even_after_an_edit(author, ran):
    completed(author, "done", {"new.py": "new = 1\n"})
    author.at_gate("Change a", "--id", "open")
    author.write("a.py", "a = 2\nmine = 1\n")

    assert "open" in pushed_without_the_hook(author, "done") and ran() == ""


@pytest.mark.parametrize("abandoned", [False, True])
def test_the_hook_runs_again_after_undo(author, ran, abandoned):
    before = author.read("a.py")
    completed(author, "done", {"new.py": "new = 1\n"})
    author.at_gate("Change a", "--id", "fix")
    pushed_without_the_hook(author, "fix")
    if abandoned:
        author.rolemux("abandon", "fix")
        assert "HOOK_NOT_RUN" in author.rolemux("push", "fix", YES).advisories

    assert author.rolemux("undo", "fix").restored == ["a.py"]
    assert not author.rolemux("push", "done").advisories and ran() == before


def test_a_unit_that_only_a_model_approved_holds_the_hook_back(author, ran):
    author.approved_unit(author.approved_plan(unit("one"), unit("two")), "one")

    assert "job" in pushed_without_the_hook(author) and ran() == ""


def test_the_hook_runs_beside_a_task_that_is_not_mirrored(author, ran):
    author.at_gate("Change a", "--worktree")

    assert not author.rolemux("push").advisories and ran() == author.read("a.py") != "a = 2\n"


def test_huskys_stub_is_worth_a_question_only_if_it_has_a_script_to_call(author, remote):
    author.at_gate()
    author.write(".husky/_/pre-push", "#!/bin/sh\n")
    (author.root / ".husky/_/pre-push").chmod(0o755)
    author.git("config", "core.hooksPath", ".husky/_")
    author.write(".husky/pre-push", "exit 1\n")

    assert author.rolemux("push").code == "CONFIRMATION_REQUIRED"
    (author.root / ".husky/pre-push").unlink()
    assert author.rolemux("push").exit_code == 0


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
