import json
import shutil
import subprocess

import pytest

from rolemux.commands import commit as committing
from tests.sharing.conftest import completed, edited
from tests.support.scripted import approve, done, write


def notes(project):
    return project.git("notes", "--ref=rolemux", "list").splitlines()


def test_the_commit_is_an_ordinary_one_with_a_note_and_is_made_once(alice):
    alice.git("config", "user.name", "Alice")
    alice.hook("commit-msg", 'echo "Hooked: yes" >> "$1"')
    alice.implementer.will(write("stray.txt", "stray\n", reported=False))
    completed(alice, "fix", None, "--check", "true")

    made = alice.rolemux("commit", "fix")

    assert made.commit == alice.git("rev-parse", "HEAD").strip() and made.out_of_scope == ["stray.txt"]
    assert alice.git("log", "-1", "--format=%an: %B") == "Alice: Change a\n\nDone.\nHooked: yes\n\n"
    assert alice.git("status", "--porcelain") == "?? stray.txt\n"
    note = json.loads(alice.git("notes", "--ref=rolemux", "show"))
    assert (note["task"], note["gate"]["decided_by"]) == ("fix", "Alice")
    assert note["models"] == {"implementer": ["claude/implementer"], "code_reviewer": ["codex/reviewer"]}
    assert note["verdicts"][0]["verdict"] == "approved"
    assert note["checks"] == [{"command": "true", "exit_code": 0, "ran": "unconfined"}]
    alice.commit({"a.py": "a = 3\n"})
    again = alice.rolemux("commit", "fix")
    assert (again.commit, again.already_committed) == (made.commit, True)


def test_what_the_user_staged_and_edited_stays_theirs_even_in_the_same_file(alice):
    alice.write("long.txt", edited(l1="staged"))
    alice.write("notes.txt", "staged\n")
    alice.git("add", ".")
    alice.write("long.txt", edited(l1="staged", l20="unstaged"))
    final = edited(l1="staged", l10="task", l20="unstaged")
    completed(alice, "fix", {"long.txt": final, "new.py": "new\n"})
    alice.git("add", "-N", "new.py")

    assert alice.rolemux("commit", "fix", "-m", "#1: --amend it").subject == "#1: --amend it"

    assert alice.git("show", "--format=", "--name-only") == "long.txt\nnew.py\n"
    assert alice.git("show", "HEAD:long.txt") == edited(l10="task")
    assert alice.git("show", ":long.txt") == edited(l1="staged", l10="task")
    assert alice.read("long.txt") == final
    assert alice.git("status", "--porcelain") == "MM long.txt\nM  notes.txt\n"
    assert alice.rolemux("verify").commits[0]["match"] == "same_patch"


@pytest.mark.parametrize("task", ["task", "line 10\ntask"], ids=["replaces", "inserts"])
def test_the_users_edits_on_the_very_next_lines_stay_out_of_the_commit(alice, task):
    alice.write("long.txt", edited(l11="staged"))
    alice.git("add", ".")
    alice.write("long.txt", edited(l9="line 9\nunstaged", l11="staged"))
    final = edited(l9="line 9\nunstaged", l10=task, l11="staged")
    completed(alice, "fix", {"long.txt": final})

    assert alice.rolemux("commit", "fix").exit_code == 0
    assert alice.rolemux("commit", "fix").already_committed

    assert alice.git("show", "HEAD:long.txt") == edited(l10=task)
    assert alice.git("show", ":long.txt") == edited(l10=task, l11="staged")
    assert alice.read("long.txt") == final and alice.rolemux("verify").exit_code == 0


def test_a_change_that_builds_on_an_uncommitted_edit_is_committed_after_it(alice):
    alice.write("a.py", "a = 'mine'\n")
    completed(alice)
    refused = alice.rolemux("commit", "fix")
    assert (refused.code, refused.paths) == ("CONFLICT", ["a.py"])

    alice.rolemux("undo", "fix")
    alice.commit()
    alice.rolemux("apply", "fix")

    assert alice.rolemux("commit", "fix").exit_code == 0
    assert alice.rolemux("verify").commits[0]["match"] == "exact"


def test_commit_refuses_without_approval_after_an_edit_mid_merge_and_over_a_conflict(alice):
    gate = alice.at_gate("Change a", "--id", "fix")
    before = alice.users_state()
    assert alice.rolemux("commit", "fix").code == "WRONG_PHASE"
    alice.decide(gate)

    alice.write("a.py", "a = 2 \n")
    assert alice.rolemux("commit", "fix").code == "LOCAL_EDITS"
    alice.write("a.py", "a = 2\n")
    alice.hook("pre-commit", "echo 'lint failed'; exit 1")
    assert "lint failed" in alice.rolemux("commit", "fix").error["message"]
    assert alice.users_state() == before and notes(alice) == []
    alice.hook("pre-commit", "true")

    side = alice.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Side").strip()
    alice.git("merge", "--no-ff", "--no-commit", side)
    assert alice.rolemux("commit", "fix").code == "GIT_BUSY"
    alice.commit({"a.py": "a = 'upstream'\n"})
    alice.write("a.py", "a = 2\n")
    assert alice.rolemux("commit", "fix").code == "CONFLICT"


@pytest.mark.parametrize("path", ["a.py", "notes.txt"])
def test_a_commit_that_a_hook_altered_gets_no_note(alice, path):
    completed(alice)
    alice.hook("pre-commit", f"echo extra >> {path} && git add {path}")

    result = alice.rolemux("commit", "fix")

    assert (result.exit_code, result.code, result.paths) == (5, "UNVERIFIED", [path])
    assert alice.rolemux("commit", "fix").exit_code == 2
    assert notes(alice) == [] and alice.git("status", "--porcelain") == ""
    assert alice.rolemux("verify").code == "UNVERIFIED"


def test_a_repeat_finishes_a_commit_that_was_cut_short(alice, monkeypatch):
    completed(alice)

    def crash(repo, files):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(committing, "stage", crash)
        assert alice.rolemux("commit", "fix").code == "INTERRUPTED"
    head = alice.git("rev-parse", "HEAD").strip()

    assert alice.rolemux("commit", "fix").commit == head
    assert alice.git("status", "--porcelain") == "" and len(notes(alice)) == 1


def test_the_first_commit_of_a_repository_is_signed_as_the_user_has_set(project, tmp_path):
    if not shutil.which("ssh-keygen"):
        pytest.skip("signing needs ssh-keygen")
    shutil.rmtree(project.root / ".git")
    project.git("init", "-q")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    for name, value in {
        "commit.gpgSign": "true",
        "gpg.format": "ssh",
        "user.signingKey": tmp_path / "key",
    }.items():
        project.git("config", name, value)
    completed(project, "fix", {"new.py": "new\n"})

    assert project.rolemux("commit", "fix").exit_code == 0

    assert "SSH SIGNATURE" in project.git("cat-file", "commit", "HEAD")
    assert project.git("ls-files") == project.git("ls-tree", "--name-only", "HEAD") == "new.py\n"
    assert project.rolemux("verify").exit_code == 0


def test_a_change_that_was_partly_committed_on_the_way_is_finished(alice):
    gate = alice.at_gate("Change a", "--id", "fix")
    alice.commit()
    alice.implementer.will(write("a.py", "a = 3\n"), done())
    alice.reviewer.will(approve("F1"))
    alice.decide(alice.follow(alice.decide(gate, "request_changes", "Three")))

    assert alice.rolemux("commit", "fix").exit_code == 0

    assert alice.git("show", "HEAD:a.py") == "a = 3\n"
    assert [each["verified"] for each in alice.rolemux("verify", "HEAD~2..").commits] == [False, True]


def test_the_rest_of_a_reviewed_branch_is_committed(alice):
    alice.commit({"a.py": "a = 'committed'\n"})
    alice.write("a.py", "a = 'not yet'\n")
    alice.reviewer.will(approve())
    alice.decide(alice.rolemux("review", "--base", "HEAD~1", "--id", "mine"))

    assert alice.rolemux("commit", "mine").subject == "Change a.py"

    assert alice.git("status", "--porcelain") == "" and alice.rolemux("verify").exit_code == 0


def test_the_note_holds_no_path_of_this_machine(alice):
    alice.rolemux("commit", completed(alice, "fix", None, "--check", f"test -f {alice.root}/a.py"))

    assert json.loads(alice.git("notes", "--ref=rolemux", "show"))["checks"][0]["command"] == "test -f a.py"


def test_edit_opens_the_message_and_keeps_it_if_the_commit_fails(project, monkeypatch):
    project.decide(project.at_gate("Change a"))
    monkeypatch.setenv("GIT_EDITOR", "sed -i.bak '1s/$/, edited/'")
    project.hook("pre-commit", "exit 1")
    assert "needs a terminal" in project.rolemux("commit", "--edit").error["message"]
    assert "Your message is kept" in project.typing("", "commit", "--edit")[1]
    project.hook("pre-commit", "exit 0")

    assert project.typing("", "commit", "--edit")[0] == 0
    assert project.git("log", "-1", "--format=%s") == "Change a, edited, edited\n"


def test_an_emptied_message_commits_nothing(project, monkeypatch):
    project.decide(project.at_gate())
    before = project.users_state()
    monkeypatch.setenv("GIT_EDITOR", ": >")

    assert project.typing("", "commit", "--edit")[0] == 2 and project.users_state() == before
