"""What must not pass `verify --signers`."""

import hashlib

import pytest

from rolemux.gitstore.repository import Repository
from rolemux.tasks.statement import predicate_in
from rolemux.workspace.signatures import Signature, keep
from tests.sharing.conftest import completed, edited
from tests.signing.conftest import SIGNERS, broken, cosigned, listing, signed, verified
from tests.support.project import Project


def statement(project, signature):
    return project.git("show", f"{signature}:statement.json")


def file_as_signature(project, commit):
    """As anybody who may push can do."""
    keep(Repository(project.root), Signature(commit, predicate_in(statement(project, commit).encode())))


def with_statement(project, signature, text, *, resealed):
    """A copy of the signed commit, with the same signature and another statement."""
    blob = project.git("hash-object", "-w", "--stdin", stdin=text).strip()
    tree = project.git("mktree", stdin=f"100644 blob {blob}\tstatement.json\n").strip()
    raw = f"tree {tree}\n" + project.git("cat-file", "commit", signature).partition("\n")[2]
    if resealed:
        old, new = (
            hashlib.sha256(each.encode()).hexdigest() for each in (statement(project, signature), text)
        )
        raw = raw.replace(old, new)
    return project.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=raw).strip()


def forget_signatures(project):
    project.git("update-ref", "-d", "refs/rolemux/signatures")


def test_an_approval_with_no_signature(alice, new_key):
    listing(alice, new_key(alice, "lead"))
    alice.rolemux("commit", completed(alice))

    assert broken(alice) == ["unsigned"]
    (commit,) = alice.rolemux("verify").commits
    assert (commit["verified"], commit["approved_by"], commit["signature"]) == (True, ["Lead"], "none")


def test_an_unlisted_key_with_a_listed_e_mail(alice, new_key):
    listing(alice, new_key(alice, "lead"))
    new_key(alice, "lead")
    signed(alice)

    assert broken(alice) == ["unlisted_key"]
    assert "not checked" in alice.printed("verify")[1]


def test_a_key_that_the_range_itself_adds(alice, new_key):
    listing(alice, new_key(alice, "lead"))
    signed(alice, "add-me", {SIGNERS: alice.read(SIGNERS) + new_key(alice, "mallory")})
    signed(alice)

    assert broken(alice) == ["unlisted_key", "unlisted_key"]


def test_a_signers_file_that_the_range_turns_into_a_link(alice, keys, home):
    listing(alice, keys.ssh(alice, "lead"))
    (home / "signers").write_text(keys.ssh(alice, "mallory"))
    signed(alice)
    alice.git("rm", "-rq", ".github")
    (alice.root / ".github").symlink_to(home)
    (home / "checkout").symlink_to(alice.root)

    assert broken(alice) == ["unlisted_key"]
    assert alice.rolemux("verify", "main..", "--signers", home / "checkout" / SIGNERS).exit_code == 5
    assert alice.rolemux("verify", "main..", "--signers", f"../{SIGNERS}", folder="src").exit_code == 5
    assert alice.rolemux("verify", "main..", "--signers", home / "signers").exit_code == 0


def test_a_signer_who_was_removed_after_the_branch_began(alice, keys):
    lead = keys.ssh(alice, "lead")
    listing(alice, lead, keys.ssh(alice, "leaver"))
    signed(alice)
    assert broken(alice) == []
    alice.git("switch", "-q", "main")

    alice.commit({SIGNERS: lead})

    assert broken(alice, revisions="main..work") == ["unlisted_key"]


@pytest.mark.parametrize("resealed", [False, True])
def test_an_edited_statement(alice, new_key, resealed):
    listing(alice, new_key(alice, "lead"))
    signature = signed(alice)
    forget_signatures(alice)
    flattering = statement(alice, signature).replace("codex/reviewer", "codex/a-better-one")

    file_as_signature(alice, with_statement(alice, signature, flattering, resealed=resealed))

    assert broken(alice) == ["bad_signature"]


def test_a_signature_moved_from_another_change(alice, new_key):
    listing(alice, new_key(alice, "lead"))
    good = signed(alice, "good")
    new_key(alice, "mallory")
    bad = signed(alice, "bad", {"a.py": "a = 666\n"})
    forget_signatures(alice)

    for commit in (good, with_statement(alice, good, statement(alice, bad), resealed=True)):
        file_as_signature(alice, commit)

    assert broken(alice) == ["bad_signature"]
    assert [each["verified"] for each in verified(alice).commits] == [True, False]


def test_a_signature_moved_from_another_repository(alice, new_key, tmp_path):
    lead = new_key(alice, "lead")
    listing(alice, lead)
    signed(alice)
    other = Project(tmp_path)
    other.git("init", "-q")
    other.write("a.py", "a = 1\n")
    listing(other, lead)
    other.commit({"a.py": "a = 2\n"})

    other.git("fetch", "-q", alice.root, "refs/rolemux/signatures:refs/rolemux/signatures")

    assert broken(other) == ["other_repository"]


def test_an_ordinary_signed_commit_that_holds_a_statement(alice, keys):
    listing(alice, keys.ssh(alice, "lead"))
    text = statement(alice, signed(alice))
    forget_signatures(alice)
    alice.write("statement.json", text)
    alice.git("add", "-A")
    alice.git(
        "commit", "-S", "-qm", f"Merge\n\nStatement-SHA256: {hashlib.sha256(text.encode()).hexdigest()}"
    )

    file_as_signature(alice, alice.git("rev-parse", "HEAD").strip())

    assert broken(alice, revisions="HEAD~") == ["bad_signature"]


@pytest.mark.parametrize("upstream", [{}, {"l1": "upstream"}], ids=["same base", "rebased"])
def test_one_changed_byte(alice, new_key, upstream):
    listing(alice, new_key(alice, "lead"))
    signed(alice, files={"long.txt": edited(l9="task")})
    alice.git("reset", "-q", "--hard", "main")
    if upstream:
        alice.commit({"long.txt": edited(**upstream)})

    alice.commit({"long.txt": edited(l9="tusk", **upstream)})

    assert broken(alice, revisions="HEAD") == ["not_approved"]


def test_a_part_of_a_signed_change_or_a_second_use(alice, keys):
    listing(alice, keys.ssh(alice, "lead"))
    signed(alice, files={"a.py": "a = 2\n", "guard.py": "check(a)\n"})
    alice.git("rm", "-q", "guard.py")
    alice.git("commit", "-q", "--amend", "--no-edit")
    assert broken(alice) == ["partial"]

    alice.commit({"guard.py": "check(a)\n"})
    assert broken(alice) == []

    signed(alice, "back", {"a.py": "a = 1\n"})
    alice.commit({"a.py": "a = 2\n"})
    assert broken(alice) == ["already_used"]


def test_the_authors_own_approval_under_any_of_their_addresses(alice, new_key):
    listing(alice, new_key(alice, "alice").replace("alice@", "a@home.example,Alice@", 1))
    signed(alice)

    assert broken(alice) == []
    assert broken(alice, "--not-author") == ["own_approval"]


def test_the_authors_own_approval_when_they_commit_under_an_unlisted_address(alice, new_key):
    listing(alice, new_key(alice, "alice"))
    alice.git("config", "user.email", "1234+alice@users.noreply.example.com")
    signed(alice)

    assert broken(alice, "--not-author") == ["own_approval"]


def test_one_person_twice_even_with_two_keys(alice, keys, home):
    alice.git("switch", "-qc", "work")
    lines = [keys.ssh(alice, "bob")]
    signed(alice)
    cosigned(alice)
    lines.append(keys.gpg(alice, "bob").replace("bob@", "b@home.example,BOB@", 1))
    cosigned(alice)

    def by_two():
        (home / "signers").write_text("".join(lines))
        return alice.rolemux("verify", "main..", "--signers", home / "signers", "--approvals", "2").commits[0]

    assert by_two()["failures"] == [{"rule": "too_few_approvals", "paths": ["a.py"]}]
    lines.append(keys.ssh(alice, "carol"))
    cosigned(alice)
    assert by_two()["approved_by"] == ["bob@example.com", "carol@example.com"]


def test_one_key_under_two_names(alice, new_key):
    line = new_key(alice, "bob")
    listing(alice, line, line.replace("bob@", "robert@", 1))
    signed(alice)
    cosigned(alice)

    assert broken(alice, "--approvals", "2") == ["too_few_approvals"]


def test_a_second_signer_vouches_only_for_what_they_signed(alice, keys):
    bob, mallory = keys.ssh(alice, "bob"), keys.ssh(alice, "mallory")
    listing(alice, bob, mallory)
    bad = statement(alice, signed(alice, "bad", {"a.py": "a = 666\n"}))
    alice.git("switch", "-qc", "honest", "main")
    alice.git("config", "user.signingkey", keys.folder / "key-0")
    good = signed(alice, "good")
    ours, theirs = (predicate_in(text.encode()) for text in (bad, statement(alice, good)))
    disguised = bad.replace(ours.gate["id"], theirs.gate["id"]).replace('"bad"', '"good"')
    forged = with_statement(alice, good, disguised, resealed=True)
    alice.git("config", "user.signingkey", keys.folder / "key-1")
    message = alice.git("log", "-1", "--format=format:%B", forged)

    file_as_signature(alice, alice.git("commit-tree", "-S", f"{forged}^{{tree}}", stdin=message).strip())

    alice.git("switch", "-q", "work")
    assert broken(alice) == []
    assert broken(alice, "--approvals", "2") == ["too_few_approvals"]


def test_flags_and_files_that_say_nobody(alice, keys, home, clone):
    line = keys.ssh(alice, "lead")
    signed(alice)
    for flags in (
        ["--not-author"],
        ["--approvals", "2"],
        ["--signers", ""],
        ["--signers=x", "--approvals=0"],
    ):
        assert alice.rolemux("verify", *flags).code == "USAGE"
    alice.write(SIGNERS, line)
    assert verified(alice, revisions="HEAD").code == "BAD_SIGNERS"
    (home / "no-name").write_text(line.partition(" ")[2])
    for name in ("missing", "no-name"):
        assert alice.rolemux("verify", "--signers", home / name).code == "BAD_SIGNERS"

    saved_on_windows = f"\ufeff# Ours\n\n{line.partition(' ')[2]}bob@example.com openpgp 0123ABCD\n  {line}"
    (home / "signers").write_text(saved_on_windows, newline="\r\n")
    result = alice.rolemux("verify", "--signers", home / "signers")
    assert result.exit_code == 0 and result.advisories["BAD_SIGNERS"].endswith("3, 4.")

    alice.git("push", "-q")
    assert clone("--depth=2").rolemux("verify", "--signers", home / "signers").code == "SHALLOW"
