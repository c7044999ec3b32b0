"""Signatures travel, and outlive what a forge does to commits."""

import base64
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.sharing.conftest import completed, edited
from tests.signing.conftest import SIGNERS, approved, broken, cosigned, listing, run, signed, verified
from tests.support.scripted import approve

PROJECT = Path(__file__).parents[2]


def squashed_onto_main(project):
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--squash", "work")
    project.git("commit", "-qm", "Squashed")


def test_a_teammate_signs_in_their_clone_and_a_fresh_one_verifies_after_prune_and_a_squash(
    author, clone, new_key, monkeypatch, tmp_path_factory
):
    teammate = clone()
    listing(author, new_key(author, "author"), new_key(teammate, "teammate"))
    for name, lines in (("one", {"l3": "one"}), ("two", {"l3": "one, two", "l9": "two"})):
        gate = author.at_gate(
            "Change it", "--id", name, scope="long.txt", files={"long.txt": edited(**lines)}
        )
        author.rolemux("push", "--human-confirmed")
        teammate.rolemux("pull")
        assert approved(teammate, gate, "--sign").phase == "completed"
        assert teammate.rolemux("push", "--human-confirmed").signatures and author.rolemux("pull").signatures
        author.rolemux("commit", name)
        author.git("push", "-q", "origin", f":refs/rolemux/tasks/{name}")
        for person in (author, teammate):
            assert [each["id"] for each in person.rolemux("prune").pruned] == [name]
    author.git("switch", "-q", "main")
    author.commit({"long.txt": edited(l20="upstream")})
    squashed_onto_main(author)
    author.git("push", "-q", "origin", "main", ":refs/notes/rolemux")

    monkeypatch.setenv("GNUPGHOME", str(tmp_path_factory.mktemp("no-keys")))
    ci = clone()
    assert broken(ci, revisions="HEAD") == ["not_approved"]
    assert ci.rolemux("pull").tasks is None
    (commit,) = verified(ci, "--not-author", revisions="HEAD").commits

    assert commit["tasks"] == ["one", "two"]
    assert (commit["approved_by"], commit["signature"]) == (["teammate@example.com"], "verified")


def test_two_people_sign_apart_and_both_count(author, clone, keys):
    teammate, tester = clone(), clone()
    listing(author, keys.ssh(author, "author"), keys.ssh(teammate, "teammate"), keys.gpg(tester, "tester"))
    signed(author)
    author.rolemux("push")
    for person in (teammate, tester):
        person.rolemux("pull")
        cosigned(person)
    teammate.rolemux("push")
    author.rolemux("pull")
    assert broken(author, "--approvals", "2", "--not-author") == ["too_few_approvals"]

    tester.rolemux("push")
    author.rolemux("pull")

    (commit,) = verified(author, "--approvals", "2", "--not-author").commits
    assert commit["approved_by"] == ["teammate@example.com", "tester@example.com"]
    assert author.rolemux("verify", "--unsigned").commits[0]["approved_by"] == [
        "Author",
        "Teammate",
        "Tester",
    ]
    assert not author.rolemux("push").signatures
    author.git("fsck", "--strict")


def test_the_proof_holds_after_a_rebase_and_a_queues_merge(author, keys):
    listing(author, keys.ssh(author, "author"))
    signed(author, files={"long.txt": edited(l9="task"), "new.py": ""})
    author.rolemux("prune")
    author.git("update-ref", "-d", "refs/notes/rolemux")
    author.git("switch", "-q", "main")
    author.commit({"long.txt": edited(l7="upstream")})

    author.git("switch", "-qc", "queue")
    author.git("merge", "-q", "--no-ff", "work")
    assert [each["match"] for each in verified(author).commits] == ["exact", "merge"]

    author.git("rebase", "-q", "main", "work")
    assert [each["match"] for each in verified(author).commits] == ["same_patch"]


def test_tasks_that_changed_one_file_side_by_side_verify_as_one_squash_if_each_is_signed(author, keys):
    listing(author, keys.ssh(author, "author"), keys.ssh(author, "teammate"))
    for name, lines in (("one", {"l3": "one", "l15": "one"}), ("two", {"l9": "two"})):
        author.git("reset", "-q", "--hard", "main")
        signed(author, name, {"long.txt": edited(**lines)})
    author.git("reset", "-q", "--hard", "main")

    author.commit({"long.txt": edited(l3="one", l9="two", l15="one")})
    assert verified(author).commits[0]["tasks"] == ["one", "two"]

    author.git("reset", "-q", "--hard", "main")
    author.commit({"long.txt": edited(l3="one", l9="two")})
    assert broken(author) == ["not_approved"]


def test_a_squash_may_skip_a_file_that_one_task_changed_and_the_next_put_back(author, keys):
    listing(author, keys.ssh(author, "author"))
    signed(author, "one", {"a.py": "a = 2\n", "notes.txt": "for now\n"})
    signed(author, "two", {"a.py": "a = 3\n", "notes.txt": "notes\n"})

    squashed_onto_main(author)

    assert broken(author, revisions="HEAD") == []


def test_an_authoritys_certificates_name_different_people(author, keys):
    authority = keys.ssh(author, "authority").partition(" ")[2]
    listing(author, f'*@example.com cert-authority,namespaces="git" {authority}')
    for number, name in enumerate(("teammate", "tester"), 1):
        keys.ssh(author, name)
        key = keys.folder / f"key-{number}"
        run("ssh-keygen", "-s", keys.folder / "key-0", "-I", name, "-n", f"{name}@example.com", f"{key}.pub")
        author.git("config", "user.signingkey", f"{key}-cert.pub")
        (signed if name == "teammate" else cosigned)(author)

    assert broken(author, "--approvals", "2") == []
    assert verified(author, "--not-author").commits[0]["approved_by"] == ["tester@example.com"]


def test_odd_names_a_removal_and_a_rename_are_signed_too(author, keys):
    listing(author, keys.ssh(author, "author"))
    author.git("mv", "long.txt", "moved.txt")
    author.git("rm", "-q", "notes.txt")
    author.write(os.fsdecode(b"caf\xe9 \n.txt"), "x\n")
    (author.root / "link").symlink_to("a.py")
    author.reviewer.will(approve())
    assert approved(author, author.rolemux("review", "--id", "mine"), "--sign").signature
    author.commit()
    author.rolemux("prune")
    author.git("switch", "-q", "main")
    author.commit({"long.txt": edited(l20="upstream")})

    author.git("rebase", "-q", "main", "work")

    assert broken(author) == []


def test_a_ref_of_signatures_that_is_no_commit_does_not_stop_a_pull(author, remote):
    remote.git("update-ref", "refs/rolemux/signatures", remote.git("rev-parse", "main:a.py").strip())

    pulled = author.rolemux("pull")

    assert pulled.exit_code == 0 and "BAD_SIGNATURES" in pulled.advisories


def test_the_manuals_commands_check_an_approval_with_git_alone(author, keys):
    listing(author, keys.ssh(author, "author"), keys.gpg(author, "teammate"), keys.ssh(author, "tester"))
    signed(author, "fix-parser", {"parser.py": "fixed = True\n"})
    manual = (PROJECT / "docs/signing.md").read_text()
    script = re.search(r"## With git alone.*?```sh\n(.*?)```", manual, re.DOTALL)[1]

    done = subprocess.run(["sh", "-ec", script], cwd=author.root, capture_output=True, text=True)

    assert done.returncode == 0 and "tester@example.com" in done.stderr
    digest = done.stdout.splitlines()[-1].split()[0]
    assert f'"sha256": "{digest}"' in done.stdout


@pytest.fixture
def action(clone, tmp_path):
    """Runs the Action's last step in a shallow checkout, with the installed RoleMux in place of its first."""
    step = YAML(typ="safe").load((PROJECT / "action.yml").read_text())["runs"]["steps"][-1]
    (tmp_path / "rolemux").symlink_to(Path(sys.executable).parents[1])

    def on(head, *, origin=None, **inputs):
        summary = tmp_path / "summary.md"
        summary.write_text("")
        given = (
            dict.fromkeys(step["env"], "") | {"BASE": "main", "HEAD": head, "NOT_AUTHOR": "false"} | inputs
        )
        env = os.environ | given | {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary)}
        shell = ["bash", "-eo", "pipefail", "-c", step["run"]]
        checkout = clone("--depth=1")
        if origin:
            checkout.git("remote", "set-url", "origin", origin)
        done = subprocess.run(shell, cwd=checkout.root, env=env, capture_output=True, text=True)
        return done.returncode, summary.read_text() or done.stdout

    return on


def test_the_action_fetches_what_it_needs_and_writes_a_summary(author, keys, action):
    listing(author, keys.ssh(author, "author"))
    signed(author)
    author.git("push", "-q", "origin", "main", "HEAD:refs/pull/1/head")
    head = author.git("rev-parse", "HEAD").strip()
    code, summary = action(head)
    assert code == 5 and "Not verified" in summary and "rolemux push" in summary

    author.rolemux("push")

    code, summary = action(head)
    assert code == 0 and "Every commit is approved" in summary and "author@example.com" in summary
    code, summary = action(head, SIGNERS=SIGNERS, NOT_AUTHOR="true")
    assert code == 5 and "only the commit's author signed: a.py" in summary


def test_the_action_fails_without_signers_unless_it_is_told_to_accept_records(author, action):
    author.git("switch", "-qc", "work")
    author.rolemux("commit", completed(author))
    author.git("push", "-q", "origin", "HEAD:refs/pull/1/head", "refs/notes/rolemux")

    code, said = action("refs/pull/1/head")
    assert code == 2 and "unsigned: true" in said

    code, summary = action("refs/pull/1/head", UNSIGNED="true")
    assert code == 0 and "no signature was checked" in summary


@pytest.fixture
def private_host(remote):
    """The address of a server on loopback, which serves the remote only to the token `sesame`."""
    password = "Basic " + base64.b64encode(b"x-access-token:sesame").decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != password:
                self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
                return
            path, _, query = self.path.partition("?")
            env = os.environ | {
                "GIT_PROJECT_ROOT": str(remote.root.parent),
                "GIT_HTTP_EXPORT_ALL": "1",
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "REQUEST_METHOD": self.command,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply.stdout)

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_action_needs_no_stored_credentials_and_gives_its_token_to_no_other_host(
    author, keys, action, private_host, monkeypatch
):
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")
    listing(author, keys.ssh(author, "author"))
    signed(author)
    author.git("push", "-q", "origin", "main", "HEAD:refs/pull/1/head", "refs/rolemux/signatures")
    given = {"origin": f"{private_host}/origin.git", "FETCH_TOKEN": "sesame"}

    assert action("refs/pull/1/head", GITHUB_SERVER_URL=private_host, **given)[0] == 0
    assert action("refs/pull/1/head", GITHUB_SERVER_URL="https://github.example", **given)[0] == 128


def test_the_action_takes_the_base_branch_and_not_a_tag_of_its_name(author, keys, action):
    listing(author, keys.ssh(author, "author"))
    author.commit({"a.py": "nobody approved this\n"})
    author.git("push", "-q", "origin", "main", "HEAD:refs/pull/1/head")
    author.git("push", "-q", "origin", "HEAD:refs/tags/main")

    code, summary = action(author.git("rev-parse", "HEAD").strip(), SIGNERS=SIGNERS)

    assert code == 5 and "no approval covers the change: a.py" in summary
