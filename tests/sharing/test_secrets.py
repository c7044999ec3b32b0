"""Secrets are struck from what is stored, and stop a push if they are in a file."""

from pathlib import Path

import pytest

from rolemux.gitstore.large_files import PIECE
from tests.sharing.conftest import carried_over, completed
from tests.sharing.test_key_forms import BODY, PEM
from tests.support.project import Project
from tests.support.scripted import approve, done, fail, reject, write

TOKEN = "ghp_" + "a1" * 18
CHECK = "test $(printf %s pg://me:hunter2-x9@db | wc -c) = 21"


def objects_of(project):
    return project.git("cat-file", "--batch-all-objects", "--batch")


def test_the_persons_secrets_are_used_as_typed_and_never_stored(author):
    author.implementer.will(write("a.py", "a = 2\n"), done("I logged in with hunter2-x9."))
    author.reviewer.will(approve())
    other = "test pg://me:another-pw-1@db != " + "x"
    checks = ["--check", CHECK, "--check", other, "--check", other.replace("-1", "-2")]

    gate = author.rolemux("run", f"{TOKEN} is the token", "--scope", "a.py", *checks)
    author.decide(gate)
    assert author.rolemux("commit", gate.id).exit_code == 0

    assert f"{TOKEN} is the token" in author.implementer.last_request.prompt
    assert author.git("notes", "--ref=rolemux", "show").count("pg://me:[key removed") == 3
    for secret in ("a1a1a1", "hunter2", "another-pw"):
        assert secret not in objects_of(author) + gate.id


def test_a_providers_error_is_struck_too(author):
    author.implementer.will(fail("AUTH_REQUIRED", f"Bad key {TOKEN}"))
    assert author.rolemux("run", "Change a", "--scope", "a.py").code == "AUTH_REQUIRED"
    assert "Bad key [key removed]" in objects_of(author) and TOKEN not in objects_of(author)


def test_a_pulled_command_asks_for_the_secret_that_it_lost(author, teammate):
    author.implementer.will(write("a.py", "a = 2\n"), done())
    task = author.implemented("Change a", "--check", CHECK)
    author.rolemux("push")
    teammate.rolemux("pull")
    assert "SECRET_MISSING" in teammate.rolemux("trust", task, "--human-confirmed").advisories
    carried_over(teammate, task)

    stopped = teammate.rolemux("resume", task)
    assert stopped.code == "SECRET_MISSING" and f"trust {task} --command" in stopped.error["message"]
    assert teammate.rolemux("trust", task, "--command", "true", "--human-confirmed").code == "USAGE"
    assert not teammate.rolemux("trust", task, "--command", CHECK, "--human-confirmed").advisories

    teammate.reviewer.will(approve())
    teammate.rolemux("retry", task)
    assert teammate.rolemux("resume", task).status == "approval_required"
    assert "hunter2" not in objects_of(teammate)


def test_a_rejected_key_and_an_abandoned_task_stay_here(author, remote):
    dropped = author.at_gate("Drop", scope="d.py", files={"d.py": "dropped = 1\n"}).id
    assert author.rolemux("undo", dropped, "--human-confirmed").exit_code == 0
    assert author.rolemux("abandon", dropped).phase == "abandoned"
    author.implementer.will(write("a.py", f"a = '{TOKEN}'\n"), done(), write("a.py", "a = 2\n"), done())
    author.reviewer.will(reject("A key."), approve("F1"))
    author.rolemux("run", "Change a", "--scope", "a.py")

    assert author.rolemux("push").exit_code == 0

    sent = objects_of(remote)
    assert "a = 2" in sent and TOKEN not in sent and "dropped = 1" not in sent


@pytest.mark.parametrize(
    "content", [f"a = 2\n{TOKEN}\n", f"a = 2\n{TOKEN}\n".encode("utf-16"), "a = 2\nblue-horse-7\n"]
)
def test_a_key_in_a_file_stops_a_push_until_a_person_has_seen_it(author, remote, content):
    author.write(".git/info/exclude", ".env\n")
    author.write(".env", "DB_PASSWORD=blue-horse-7\n")
    task = author.at_gate(files={"a.py": content}).id

    unseen, unconfirmed = author.rolemux("push", "--human-confirmed"), author.rolemux("push")

    for stopped in (unseen, unconfirmed):
        assert stopped.code == "CONFIRMATION_REQUIRED"
        assert f"a.py:2 ({task}, after the change)" in stopped.error["message"]
        assert TOKEN not in repr(stopped) and "blue-horse" not in repr(stopped)
    assert not remote.stored_state()
    assert author.rolemux("push", "--human-confirmed").exit_code == 0
    assert author.git("hash-object", "a.py").strip() in objects_of(remote)
    author.rolemux("approve", task, "--human-confirmed")
    assert author.rolemux("push").exit_code == 0


def test_a_fixture_that_the_remote_has_stops_nothing(author, remote):
    author.commit({"a.py": f"key = '{TOKEN}'\n"})
    author.git("push", "-q")
    completed(author, files={"a.py": f"key = '{TOKEN}'\na = 2\n"})

    assert author.rolemux("push").exit_code == 0


def test_a_key_in_an_older_record_stops_a_push(author, remote):
    task = completed(author)
    author.rewrite_record(task, lambda record: record.update(text=f"Use\n{TOKEN}"))

    assert f"task.json:1 (the record of {task})" in author.rolemux("push").error["message"]
    assert not remote.stored_state()


def test_a_review_leaves_untracked_secrets_out_until_they_are_added(author):
    author.write(".env.local", "DB_PASSWORD=blue-horse-7\n")
    author.write("deploy", PEM)
    assert author.rolemux("review").error["code"] == "NOTHING_TO_REVIEW"
    author.write("a.py", "a = 2\n")
    author.reviewer.will(approve(), approve())

    gate = author.rolemux("review")
    author.decide(gate)
    assert author.rolemux("commit", gate.id).exit_code == 0

    assert gate.advisories["LEFT_OUT"].endswith(".env.local, deploy")
    assert author.git("show", "--name-only", "--format=").split() == ["a.py"]
    assert "blue-horse" not in objects_of(author) and BODY not in objects_of(author)

    author.git("add", "deploy")
    assert author.rolemux("review").changed_files == ["deploy"]
    request = author.reviewer.last_request
    assert BODY not in request.prompt and "deploy" in request.turn.hidden


def test_an_untracked_file_with_a_key_in_it_stays_here_until_it_is_added(author):
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5"
    author.write("scratch.sh", "true\n" * 1000 + f"export GH_TOKEN={token}\n")
    author.write("a.py", "a = 2\n")
    author.reviewer.will(approve(), approve())

    assert author.rolemux("review").advisories["LEFT_OUT"].endswith("scratch.sh")
    assert token not in author.reviewer.last_request.prompt + objects_of(author)

    author.git("add", "scratch.sh")
    author.rolemux("review")
    assert "+export GH_TOKEN=" in author.reviewer.last_request.prompt


def test_a_task_has_an_earlier_tasks_fixture_and_names_the_file_with_a_key_that_it_lacks(author):
    text = "KEY = 'ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7'\n"
    author.decide(author.at_gate(scope="src", files={"src/fixture.py": text}))
    author.write("scratch.py", text)
    author.implementer.will(write("a.py", "a = 2\n"), done())
    author.reviewer.will(approve())
    check = "test -e src/fixture.py && test ! -e scratch.py"

    gate = author.rolemux("run", "Change a", "--scope", "a.py", "--check", check)

    assert gate.status == "approval_required" and gate.advisories["LEFT_OUT"].endswith("them: scratch.py")


@pytest.mark.parametrize("where", ["--no-worktree", "--worktree"])
def test_a_task_leaves_the_persons_secrets_out_until_they_are_added(author, where):
    author.write("src/early.env", "DB_PASSWORD=blue-horse-1\n")
    gate = author.at_gate("Change b", where, scope="src", files={"src/b.py": "b = 2\n"})
    folder = Path(gate.worktree) if where == "--worktree" else author.root
    for name in ("early.env", "late.env"):
        (folder / "src" / name).write_text("DB_PASSWORD=blue-horse-2\n")
    author.implementer.will(write("src/b.py", "b = 3\n"), done())
    author.reviewer.will(approve("F1"), approve())

    gate = author.rolemux("tell", gate.id, "Make it three", "--human-confirmed")

    assert gate.changed_files == ["src/b.py"] and "blue-horse" not in objects_of(author)
    assert gate.advisories["LEFT_OUT"].endswith("src/early.env, src/late.env")

    author.git("-C", str(folder), "add", "src/late.env")
    gate = author.rolemux("resume", gate.id)
    author.decide(gate)
    assert author.rolemux("commit", gate.id).exit_code == 0

    assert gate.changed_files == ["src/b.py", "src/late.env"]
    assert "early.env" not in author.git("log", "--all", "--name-only", "--format=")
    assert (folder / "src/early.env").is_file()


def test_a_name_does_not_keep_a_models_file_from_review(author):
    author.at_gate(scope="auth.json", files={"auth.json": '{"admin": "anybody"}\n'})
    assert "anybody" in author.reviewer.last_request.prompt


def test_an_attachment_loses_only_real_keys_and_the_person_is_told(author, tmp_path):
    ordinary = "It starts with -----BEGIN PRIVATE KEY----- and has the class sk-loading-spinner-wrapper-2."
    (tmp_path / "plain.txt").write_text(ordinary)
    (tmp_path / "log.txt").write_text(f"Before {TOKEN} after")
    author.implementer.will(write("a.py", "a = 2\n"), done())
    author.reviewer.will(approve())
    attached = ["--attach", tmp_path / "plain.txt", "--attach", tmp_path / "log.txt"]

    gate = author.rolemux("run", "Change a", "--scope", "a.py", *attached)

    prompt = author.implementer.last_request.prompt
    assert ordinary in prompt and "Before [key removed] after" in prompt
    assert "log.txt with 1 key struck" in gate.advisories["KEYS_STRUCK"]
    assert "plain.txt" not in repr(gate.json["advisories"])


@pytest.mark.parametrize("options", [(), ("--worktree",)])
def test_a_push_at_the_gate_runs_only_the_approved_hook(author, remote, tmp_path, options):
    ran = tmp_path / "ran"
    author.git("config", "core.hooksPath", ".githooks")
    author.hook("pre-push", f"echo approved >> {ran}")
    author.commit()
    author.git("push", "-q", "--no-verify")
    edited = {".githooks/pre-push": f"#!/bin/sh\necho unapproved >> {ran}\n"}
    task = author.at_gate("Change it", *options, scope=".githooks/pre-push", files=edited).id
    inside = Project(author.implementer.last_request.turn.root)
    assert "unapproved" in inside.read(".githooks/pre-push")

    for place in (author, inside):
        assert place.rolemux("push", task).exit_code == 0
        remote.git("update-ref", "-d", f"refs/rolemux/tasks/{task}")

    assert ran.read_text().split() == ["approved", "approved"]


@pytest.mark.needs("git-lfs")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_key_in_lfs_stops_a_push_though_it_lies_across_two_pieces(author, remote, encoding):
    author.git("remote", "set-url", "origin", remote.root.as_uri())
    author.git("lfs", "install")
    author.commit({".gitattributes": "*.csv filter=lfs -text\n"})
    author.git("push", "-q")
    rows = PIECE // 2 - 13
    author.write("rows.csv", ("1\n" * rows + f"{TOKEN}\n").encode(encoding))
    author.reviewer.will(approve())

    message = author.rolemux("push", author.rolemux("review").id, "--human-confirmed").error["message"]

    assert message.count("rows.csv:") == 1 and f"rows.csv:{rows + 1} " in message
    assert not remote.stored_state() and not list(remote.root.glob("lfs/objects/*/*/*"))


PASSWORD = "DB_PASSWORD=blue-horse-7\n"


@pytest.mark.parametrize("where", ["--no-worktree", "--worktree"])
def test_a_secret_file_that_is_unstaged_again_leaves_the_change(author, where):
    gate = author.at_gate("Change b", where, scope="src", files={"src/b.py": "b = 2\n"})
    folder = Path(gate.worktree) if where == "--worktree" else author.root
    (folder / "src/.env").write_text(PASSWORD)
    author.git("-C", str(folder), "add", "-A")
    author.reviewer.will(approve(), approve())
    assert "src/.env" in author.rolemux("resume", gate.id).changed_files
    author.git("-C", str(folder), "reset", "-q")

    author.decide(gate := author.rolemux("resume", gate.id))

    assert gate.advisories["LEFT_OUT"].endswith("src/.env")
    assert "will not touch them:\n- src/.env" in author.reviewer.last_request.prompt
    assert author.rolemux("commit", gate.id).changed_files == ["src/b.py"]
    assert (folder / "src/.env").read_text() == PASSWORD


@pytest.mark.parametrize(
    "how", ["staged", "committed", "on a branch", "edited", "untracked again", "renamed"]
)
def test_no_review_shows_a_secret_file_of_the_persons(author, how):
    author.git("switch", "-qc", "mine")
    author.write("a.py", "a = 2\n")
    author.git("commit", "-qam", "Unrelated", "--author", "Other <other@example.com>")
    settings = "".join(f"PORT_{number}=80\n" for number in range(9))
    if how == "edited":
        author.commit({".env": settings})
    author.write(".env", settings + PASSWORD)
    author.git("add", "-A")
    if how not in ("staged", "edited"):
        author.commit()
    if how == "untracked again":
        author.git("rm", "-q", "--cached", ".env")
        author.write(".gitignore", ".env\n")
    if how == "renamed":
        author.git("mv", ".env", ".env.example")
        author.write(".env.example", f"{settings}DB_PASSWORD=\n")
    author.reviewer.will(approve())
    what = {"staged": ["--staged"], "committed": ["--base", "HEAD~1"], "on a branch": ["mine"]}

    result = author.rolemux("review", *what.get(how, []))

    assert ".env" in result.advisories["NOT_IN_PROMPT"]
    request = author.reviewer.last_request
    assert "blue-horse" not in request.prompt and "holds secrets" in request.prompt
    assert ".env" in request.turn.hidden


def test_a_name_does_not_keep_somebody_elses_file_from_review(author):
    author.write("auth.json", '{"admin": "anybody"}\n')
    author.git("add", "-A")
    author.git("commit", "-qm", "Open up", "--author", "Other <other@example.com>")
    author.reviewer.will(approve(), approve())

    for what in (["HEAD"], ["--base", "HEAD~1"]):
        author.rolemux("review", *what)
        assert "anybody" in author.reviewer.last_request.prompt

    author.write("auth.json", PASSWORD)
    author.reviewer.will(approve())
    author.rolemux("review", "--base", "HEAD~1")
    assert "blue-horse" not in author.reviewer.last_request.prompt


def test_nor_a_file_that_a_fix_has_made(author):
    author.write("a.py", "a = 2\n")
    author.reviewer.will(reject("Wrong."), approve("F1"))
    author.implementer.will(write("auth.json", '{"admin": "anybody"}\n'), done())

    author.rolemux("resume", author.rolemux("review", "--fix").id)

    assert "anybody" in author.reviewer.last_request.prompt


@pytest.mark.parametrize(("scope", "is_hidden"), [("a.py", True), ("a.py,.env", False)])
def test_no_role_reads_an_edited_secret_file_unless_the_scope_names_it(author, scope, is_hidden):
    author.commit({".env": "DB_PASSWORD=\n"})
    author.write(".env", PASSWORD)

    author.at_gate(scope=scope)

    for role in (author.implementer, author.reviewer):
        assert (".env" in role.last_request.turn.hidden) == is_hidden


def test_an_earlier_tasks_edit_of_such_a_file_is_not_hidden(author):
    author.commit({"src/prod.tfvars": "size = 1\n"})
    author.decide(author.at_gate(scope="src", files={"src/prod.tfvars": "size = 2\n"}))

    author.at_gate("Change b", scope="src", files={"src/b.py": "b = 2\n"})

    assert "src/prod.tfvars" not in author.implementer.last_request.turn.hidden


def test_a_secret_file_that_the_person_added_outlasts_a_rebase(author):
    gate = author.at_gate("Change b", "--worktree", scope="src", files={"src/b.py": "b = 2\n"})
    Path(gate.worktree, "src/fixture.pem").write_text(PEM)
    author.git("-C", gate.worktree, "add", "-A")
    author.reviewer.will(approve(), approve(), approve())
    author.rolemux("resume", gate.id)
    author.commit({"a.py": "a = 3\n"})

    author.rolemux("rebase", gate.id)

    assert author.rolemux("resume", gate.id).changed_files == ["src/b.py", "src/fixture.pem"]
