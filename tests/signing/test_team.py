"""Signatures travel, and outlive what a forge does to commits."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.sharing.conftest import edited
from tests.signing.conftest import SIGNERS, approved, broken, cosigned, listing, run, signed, verified
from tests.support.scripted import approve

PROJECT = Path(__file__).parents[2]


def squashed_onto_main(project):
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--squash", "work")
    project.git("commit", "-qm", "Squashed")


def test_a_teammate_signs_in_their_clone_and_a_fresh_one_verifies_after_prune_and_a_squash(
    alice, clone, new_key, monkeypatch, tmp_path_factory
):
    bob = clone()
    listing(alice, new_key(alice, "alice"), new_key(bob, "bob"))
    for name, lines in (("one", {"l3": "one"}), ("two", {"l3": "one, two", "l9": "two"})):
        gate = alice.at_gate("Change it", "--id", name, scope="long.txt", files={"long.txt": edited(**lines)})
        alice.rolemux("push", "--human-confirmed")
        bob.rolemux("pull")
        assert approved(bob, gate, "--sign").phase == "completed"
        assert bob.rolemux("push", "--human-confirmed").signatures and alice.rolemux("pull").signatures
        alice.rolemux("commit", name)
        alice.git("push", "-q", "origin", f":refs/rolemux/tasks/{name}")
        for person in (alice, bob):
            assert [each["id"] for each in person.rolemux("prune").pruned] == [name]
    alice.git("switch", "-q", "main")
    alice.commit({"long.txt": edited(l20="upstream")})
    squashed_onto_main(alice)
    alice.git("push", "-q", "origin", "main", ":refs/notes/rolemux")

    monkeypatch.setenv("GNUPGHOME", str(tmp_path_factory.mktemp("no-keys")))
    ci = clone()
    assert broken(ci, revisions="HEAD") == ["not_approved"]
    assert ci.rolemux("pull").tasks is None
    (commit,) = verified(ci, "--not-author", revisions="HEAD").commits

    assert (commit["verified"], commit["tasks"]) == (True, ["one", "two"])
    assert (commit["approved_by"], commit["signature"]) == (["bob@example.com"], "verified")


def test_two_people_sign_apart_and_both_count(alice, clone, keys):
    bob, carol = clone(), clone()
    listing(alice, keys.ssh(alice, "alice"), keys.ssh(bob, "bob"), keys.gpg(carol, "carol"))
    signed(alice)
    alice.rolemux("push")
    for person in (bob, carol):
        person.rolemux("pull")
        cosigned(person)
    bob.rolemux("push")
    alice.rolemux("pull")
    assert broken(alice, "--approvals", "2", "--not-author") == ["too_few_approvals"]

    carol.rolemux("push")
    alice.rolemux("pull")

    (commit,) = verified(alice, "--approvals", "2", "--not-author").commits
    assert commit["approved_by"] == ["bob@example.com", "carol@example.com"]
    assert alice.rolemux("verify").commits[0]["approved_by"] == ["Alice", "Bob", "Carol"]
    assert not alice.rolemux("push").signatures
    alice.git("fsck", "--strict")


def test_the_proof_holds_after_a_rebase_and_a_queues_merge(alice, keys):
    listing(alice, keys.ssh(alice, "alice"))
    signed(alice, files={"long.txt": edited(l9="task"), "new.py": ""})
    alice.rolemux("prune")
    alice.git("update-ref", "-d", "refs/notes/rolemux")
    alice.git("switch", "-q", "main")
    alice.commit({"long.txt": edited(l7="upstream")})

    alice.git("switch", "-qc", "queue")
    alice.git("merge", "-q", "--no-ff", "work")
    assert [each["match"] for each in verified(alice).commits] == ["exact", "merge"]

    alice.git("rebase", "-q", "main", "work")
    assert [each["match"] for each in verified(alice).commits] == ["same_patch"]


def test_tasks_that_changed_one_file_side_by_side_verify_as_one_squash_if_each_is_signed(alice, keys):
    listing(alice, keys.ssh(alice, "alice"), keys.ssh(alice, "bob"))
    for name, lines in (("one", {"l3": "one", "l15": "one"}), ("two", {"l9": "two"})):
        alice.git("reset", "-q", "--hard", "main")
        signed(alice, name, {"long.txt": edited(**lines)})
    alice.git("reset", "-q", "--hard", "main")

    alice.commit({"long.txt": edited(l3="one", l9="two", l15="one")})
    assert verified(alice).commits[0]["tasks"] == ["one", "two"]

    alice.git("reset", "-q", "--hard", "main")
    alice.commit({"long.txt": edited(l3="one", l9="two")})
    assert broken(alice) == ["not_approved"]


def test_a_squash_may_skip_a_file_that_one_task_changed_and_the_next_put_back(alice, keys):
    listing(alice, keys.ssh(alice, "alice"))
    signed(alice, "one", {"a.py": "a = 2\n", "notes.txt": "for now\n"})
    signed(alice, "two", {"a.py": "a = 3\n", "notes.txt": "notes\n"})

    squashed_onto_main(alice)

    assert broken(alice, revisions="HEAD") == []


def test_an_authoritys_certificates_name_different_people(alice, keys):
    authority = keys.ssh(alice, "authority").partition(" ")[2]
    listing(alice, f'*@example.com cert-authority,namespaces="git" {authority}')
    for number, name in enumerate(("bob", "carol"), 1):
        keys.ssh(alice, name)
        key = keys.folder / f"key-{number}"
        run("ssh-keygen", "-s", keys.folder / "key-0", "-I", name, "-n", f"{name}@example.com", f"{key}.pub")
        alice.git("config", "user.signingkey", f"{key}-cert.pub")
        (signed if name == "bob" else cosigned)(alice)

    assert broken(alice, "--approvals", "2") == []
    assert verified(alice, "--not-author").commits[0]["approved_by"] == ["carol@example.com"]


def test_odd_names_a_removal_and_a_rename_are_signed_too(alice, keys):
    listing(alice, keys.ssh(alice, "alice"))
    alice.git("mv", "long.txt", "moved.txt")
    alice.git("rm", "-q", "notes.txt")
    alice.write(os.fsdecode(b"caf\xe9 \n.txt"), "x\n")
    (alice.root / "link").symlink_to("a.py")
    alice.reviewer.will(approve())
    assert approved(alice, alice.rolemux("review", "--id", "mine"), "--sign").signature
    alice.commit()
    alice.rolemux("prune")
    alice.git("switch", "-q", "main")
    alice.commit({"long.txt": edited(l20="upstream")})

    alice.git("rebase", "-q", "main", "work")

    assert broken(alice) == []


def test_a_ref_of_signatures_that_is_no_commit_does_not_stop_a_pull(alice, remote):
    remote.git("update-ref", "refs/rolemux/signatures", remote.git("rev-parse", "main:a.py").strip())

    pulled = alice.rolemux("pull")

    assert pulled.exit_code == 0 and "BAD_SIGNATURES" in pulled.advisories


def test_the_manuals_commands_check_an_approval_with_git_alone(alice, keys):
    listing(alice, keys.ssh(alice, "alice"), keys.gpg(alice, "bob"), keys.ssh(alice, "carol"))
    signed(alice, "fix-parser", {"parser.py": "fixed = True\n"})
    manual = (PROJECT / "docs/signing.md").read_text()
    script = re.search(r"## With git alone.*?```sh\n(.*?)```", manual, re.DOTALL)[1]

    done = subprocess.run(["sh", "-ec", script], cwd=alice.root, capture_output=True, text=True)

    assert done.returncode == 0 and "carol@example.com" in done.stderr
    digest = done.stdout.splitlines()[-1].split()[0]
    assert f'"sha256": "{digest}"' in done.stdout


@pytest.fixture
def action(clone, tmp_path):
    """Runs the Action's last step in a shallow checkout, with the installed RoleMux in place of its first."""
    step = YAML(typ="safe").load((PROJECT / "action.yml").read_text())["runs"]["steps"][-1]
    (tmp_path / "rolemux").symlink_to(Path(sys.executable).parents[1])

    def on(head, **inputs):
        summary = tmp_path / "summary.md"
        summary.write_text("")
        given = (
            dict.fromkeys(step["env"], "") | {"BASE": "main", "HEAD": head, "NOT_AUTHOR": "false"} | inputs
        )
        env = os.environ | given | {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary)}
        shell = ["bash", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(shell, cwd=clone("--depth=1").root, env=env, capture_output=True)
        return done.returncode, summary.read_text()

    return on


def test_the_action_fetches_what_it_needs_and_writes_a_summary(alice, keys, action):
    listing(alice, keys.ssh(alice, "alice"))
    signed(alice)
    alice.git("push", "-q", "origin", "main", "HEAD:refs/pull/1/head")
    head = alice.git("rev-parse", "HEAD").strip()
    code, summary = action(head)
    assert code == 5 and "Not verified" in summary and "no notes" in summary

    alice.rolemux("push")

    code, summary = action(head, SIGNERS=SIGNERS)
    assert code == 0 and "Every commit is approved" in summary and "alice@example.com" in summary
    code, summary = action(head, SIGNERS=SIGNERS, NOT_AUTHOR="true")
    assert code == 5 and "only the commit's author signed: a.py" in summary


def test_the_action_takes_the_base_branch_and_not_a_tag_of_its_name(alice, keys, action):
    listing(alice, keys.ssh(alice, "alice"))
    alice.commit({"a.py": "nobody approved this\n"})
    alice.git("push", "-q", "origin", "main", "HEAD:refs/pull/1/head")
    alice.git("push", "-q", "origin", "HEAD:refs/tags/main")

    code, summary = action(alice.git("rev-parse", "HEAD").strip(), SIGNERS=SIGNERS)

    assert code == 5 and "no approval covers the change: a.py" in summary
