import json
import shutil
import subprocess

import pytest

from rolemux.tree import landing
from tests.sharing.conftest import completed, edited
from tests.support.machine import how_checks_run
from tests.support.scripted import approve, done, write


def notes(project):
    return project.git("notes", "--ref=rolemux", "list").splitlines()


def test_the_commit_is_an_ordinary_one_with_a_note_and_is_made_once(author):
    author.git("config", "user.name", "Author")
    author.hook("commit-msg", 'echo "Hooked: yes" >> "$1"')
    author.implementer.will(write("stray.txt", "stray\n", reported=False))
    completed(author, "fix", None, "--check", "true")

    made = author.rolemux("commit", "fix")

    assert made.commit == author.git("rev-parse", "HEAD").strip() and made.out_of_scope == ["stray.txt"]
    assert author.git("log", "-1", "--format=%an: %B") == "Author: Change a\n\nDone.\nHooked: yes\n\n"
    assert author.git("status", "--porcelain") == ""
    note = json.loads(author.git("notes", "--ref=rolemux", "show"))
    assert (note["task"], note["gate"]["decided_by"]) == ("fix", "Author")
    assert note["models"] == {"implementer": ["claude/implementer"], "code_reviewer": ["codex/reviewer"]}
    assert note["verdicts"][0]["verdict"] == "approved"
    assert note["checks"] == [{"command": "true", "exit_code": 0, "ran": how_checks_run()}]
    author.commit({"a.py": "a = 3\n"})
    again = author.rolemux("commit", "fix")
    assert (again.commit, again.already_committed) == (made.commit, True)


def test_what_the_user_staged_and_edited_stays_theirs_even_in_the_same_file(author):
    author.write("long.txt", edited(l1="staged"))
    author.write("notes.txt", "staged\n")
    author.git("add", ".")
    author.write("long.txt", edited(l1="staged", l20="unstaged"))
    final = edited(l1="staged", l10="task", l20="unstaged")
    completed(author, "fix", {"long.txt": final, "new.py": "new\n"})
    author.git("add", "-N", "new.py")

    assert author.rolemux("commit", "fix", "-m", "#1: --amend it").subject == "#1: --amend it"

    assert author.git("show", "--format=", "--name-only") == "long.txt\nnew.py\n"
    assert author.git("show", "HEAD:long.txt") == edited(l10="task")
    assert author.git("show", ":long.txt") == edited(l1="staged", l10="task")
    assert author.read("long.txt") == final
    assert author.git("status", "--porcelain") == "MM long.txt\nM  notes.txt\n"
    assert author.rolemux("verify").commits[0]["match"] == "same_patch"


@pytest.mark.parametrize("task", ["task", "line 10\ntask"], ids=["replaces", "inserts"])
def test_the_users_edits_on_the_very_next_lines_stay_out_of_the_commit(author, task):
    author.write("long.txt", edited(l11="staged"))
    author.git("add", ".")
    author.write("long.txt", edited(l9="line 9\nunstaged", l11="staged"))
    final = edited(l9="line 9\nunstaged", l10=task, l11="staged")
    completed(author, "fix", {"long.txt": final})

    assert author.rolemux("commit", "fix").exit_code == 0
    assert author.rolemux("commit", "fix").already_committed

    assert author.git("show", "HEAD:long.txt") == edited(l10=task)
    assert author.git("show", ":long.txt") == edited(l10=task, l11="staged")
    assert author.read("long.txt") == final and author.rolemux("verify").exit_code == 0


def test_a_change_that_builds_on_an_uncommitted_edit_is_committed_after_it(author):
    author.write("a.py", "a = 'mine'\n")
    completed(author)
    refused = author.rolemux("commit", "fix")
    assert (refused.code, refused.paths) == ("CONFLICT", ["a.py"])

    author.rolemux("undo", "fix")
    author.commit()
    author.rolemux("apply", "fix")

    assert author.rolemux("commit", "fix").exit_code == 0
    assert author.rolemux("verify").commits[0]["match"] == "exact"


def test_commit_refuses_without_approval_after_an_edit_mid_merge_and_over_a_conflict(author):
    gate = author.at_gate("Change a", "--id", "fix")
    before = author.users_state()
    assert author.rolemux("commit", "fix").code == "WRONG_PHASE"
    author.decide(gate)

    author.write("a.py", "a = 2 \n")
    assert author.rolemux("commit", "fix").code == "LOCAL_EDITS"
    author.write("a.py", "a = 2\n")
    author.hook("pre-commit", "echo 'lint failed'; exit 1")
    assert "lint failed" in author.rolemux("commit", "fix").error["message"]
    assert author.users_state() == before and notes(author) == []
    author.hook("pre-commit", "true")

    side = author.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Side").strip()
    author.git("merge", "--no-ff", "--no-commit", side)
    assert author.rolemux("commit", "fix").code == "GIT_BUSY"
    author.commit({"a.py": "a = 'upstream'\n"})
    author.write("a.py", "a = 2\n")
    assert author.rolemux("commit", "fix").code == "CONFLICT"


@pytest.mark.parametrize("path", ["a.py", "notes.txt"])
def test_a_commit_that_a_hook_altered_is_taken_back_and_the_advice_leads_on(author, path):
    completed(author)
    author.hook("pre-commit", f"grep -q extra {path} || {{ echo extra >> {path} && git add {path}; }}")
    before = author.users_state(), author.read("a.py")

    result = author.rolemux("commit", "fix")

    assert (result.exit_code, result.code, result.paths) == (5, "UNVERIFIED", [path])
    assert (author.users_state(), author.read("a.py")) == before and notes(author) == []
    assert "+extra" in author.git("log", "-p", "refs/rolemux-saved/fix")
    assert "rolemux resume fix" in result.error["message"]
    author.reviewer.will(approve())
    author.decide(author.rolemux("resume", "fix"))
    assert author.rolemux("commit", "fix").exit_code == 0
    assert "extra" in author.git("show", f"HEAD:{path}") and author.rolemux("verify", "HEAD").exit_code == 0


def test_a_repeat_finishes_a_commit_that_was_cut_short(author, monkeypatch):
    completed(author)

    def crash(repo, files):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(landing, "stage", crash)
        assert author.rolemux("commit", "fix").code == "INTERRUPTED"
    head = author.git("rev-parse", "HEAD").strip()

    assert author.rolemux("commit", "fix").commit == head
    assert author.git("status", "--porcelain") == "" and len(notes(author)) == 1


@pytest.mark.needs("ssh-keygen")
def test_the_first_commit_of_a_repository_is_signed_as_the_user_has_set(project, tmp_path):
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


def test_a_change_that_was_partly_committed_on_the_way_is_finished(author):
    gate = author.at_gate("Change a", "--id", "fix")
    author.commit()
    author.implementer.will(write("a.py", "a = 3\n"), done())
    author.reviewer.will(approve("F1"))
    author.decide(author.follow(author.decide(gate, "request_changes", "Three")))

    assert author.rolemux("commit", "fix").exit_code == 0

    assert author.git("show", "HEAD:a.py") == "a = 3\n"
    assert ["match" in each for each in author.rolemux("verify", "HEAD~2..").commits] == [False, True]


def test_the_rest_of_a_reviewed_branch_is_committed(author):
    author.commit({"a.py": "a = 'committed'\n"})
    author.write("a.py", "a = 'not yet'\n")
    author.reviewer.will(approve())
    author.decide(author.rolemux("review", "--base", "HEAD~1", "--id", "mine"))

    assert author.rolemux("commit", "mine").subject == "Change a.py"

    assert author.git("status", "--porcelain") == "" and author.rolemux("verify").exit_code == 0


def test_the_note_holds_no_path_of_this_machine(author):
    author.rolemux("commit", completed(author, "fix", None, "--check", f"test -f {author.root}/a.py"))

    assert json.loads(author.git("notes", "--ref=rolemux", "show"))["checks"][0]["command"] == "test -f a.py"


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
