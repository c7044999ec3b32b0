"""What must not pass `verify --signers`."""

import hashlib

import pytest

from rolemux.gitstore.repository import Repository
from rolemux.proof.signatures import Signature, keep
from rolemux.proof.statement import predicate_in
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


def test_an_approval_with_no_signature(author, new_key):
    listing(author, new_key(author, "lead"))
    author.rolemux("commit", completed(author))

    assert broken(author) == ["unsigned"]
    (commit,) = author.rolemux("verify", "--unsigned").commits
    assert (commit["match"], commit["approved_by"], commit["signature"]) == ("exact", ["Lead"], "none")


def test_an_unlisted_key_with_a_listed_e_mail(author, new_key):
    listing(author, new_key(author, "lead"))
    new_key(author, "lead")
    signed(author)

    assert broken(author) == ["unlisted_key"]
    assert "not checked" in author.printed("verify", "--unsigned")[1]


def test_a_key_that_the_range_itself_adds(author, new_key):
    listing(author, new_key(author, "lead"))
    signed(author, "add-me", {SIGNERS: author.read(SIGNERS) + new_key(author, "stranger")})
    signed(author)

    assert broken(author) == ["unlisted_key", "unlisted_key"]


def test_a_signers_file_that_the_range_turns_into_a_link(author, keys, home):
    listing(author, keys.ssh(author, "lead"))
    (home / "signers").write_text(keys.ssh(author, "stranger"))
    signed(author)
    author.git("rm", "-rq", ".github")
    (author.root / ".github").symlink_to(home)
    (home / "checkout").symlink_to(author.root)

    assert broken(author) == ["unlisted_key"]
    assert author.rolemux("verify", "main..", "--signers", home / "checkout" / SIGNERS).exit_code == 5
    assert author.rolemux("verify", "main..", "--signers", f"../{SIGNERS}", folder="src").exit_code == 5
    assert author.rolemux("verify", "main..", "--signers", home / "signers").exit_code == 0


def test_a_signer_who_was_removed_after_the_branch_began(author, keys):
    lead = keys.ssh(author, "lead")
    listing(author, lead, keys.ssh(author, "leaver"))
    signed(author)
    assert broken(author) == []
    author.git("switch", "-q", "main")

    author.commit({SIGNERS: lead})

    assert broken(author, revisions="main..work") == ["unlisted_key"]


@pytest.mark.parametrize("resealed", [False, True])
def test_an_edited_statement(author, new_key, resealed):
    listing(author, new_key(author, "lead"))
    signature = signed(author)
    forget_signatures(author)
    flattering = statement(author, signature).replace("codex/reviewer", "codex/a-better-one")

    file_as_signature(author, with_statement(author, signature, flattering, resealed=resealed))

    assert broken(author) == ["bad_signature"]


def test_a_signature_moved_from_another_change(author, new_key):
    listing(author, new_key(author, "lead"))
    good = signed(author, "good")
    new_key(author, "stranger")
    bad = signed(author, "bad", {"a.py": "a = 666\n"})
    forget_signatures(author)

    for commit in (good, with_statement(author, good, statement(author, bad), resealed=True)):
        file_as_signature(author, commit)

    assert broken(author) == ["bad_signature"]
    assert ["match" in each for each in verified(author).commits] == [True, False]


def test_a_signature_moved_from_another_repository(author, new_key, tmp_path):
    lead = new_key(author, "lead")
    listing(author, lead)
    signed(author)
    other = Project(tmp_path)
    other.git("init", "-q")
    other.write("a.py", "a = 1\n")
    listing(other, lead)
    other.commit({"a.py": "a = 2\n"})

    other.git("fetch", "-q", author.root, "refs/rolemux/signatures:refs/rolemux/signatures")

    assert broken(other) == ["other_repository"]


def test_an_ordinary_signed_commit_that_holds_a_statement(author, keys):
    listing(author, keys.ssh(author, "lead"))
    text = statement(author, signed(author))
    forget_signatures(author)
    author.write("statement.json", text)
    author.git("add", "-A")
    author.git(
        "commit", "-S", "-qm", f"Merge\n\nStatement-SHA256: {hashlib.sha256(text.encode()).hexdigest()}"
    )

    file_as_signature(author, author.git("rev-parse", "HEAD").strip())

    assert broken(author, revisions="HEAD~") == ["bad_signature"]


@pytest.mark.parametrize("upstream", [{}, {"l1": "upstream"}], ids=["same base", "rebased"])
def test_one_changed_byte(author, new_key, upstream):
    listing(author, new_key(author, "lead"))
    signed(author, files={"long.txt": edited(l9="task")})
    author.git("reset", "-q", "--hard", "main")
    if upstream:
        author.commit({"long.txt": edited(**upstream)})

    author.commit({"long.txt": edited(l9="tusk", **upstream)})

    assert broken(author, revisions="HEAD") == ["not_approved"]


def test_a_part_of_a_signed_change_or_a_second_use(author, keys):
    listing(author, keys.ssh(author, "lead"))
    signed(author, files={"a.py": "a = 2\n", "guard.py": "check(a)\n"})
    author.git("rm", "-q", "guard.py")
    author.git("commit", "-q", "--amend", "--no-edit")
    assert broken(author) == ["partial"]

    author.commit({"guard.py": "check(a)\n"})
    assert broken(author) == []

    signed(author, "back", {"a.py": "a = 1\n"})
    author.commit({"a.py": "a = 2\n"})
    assert broken(author) == ["already_used"]


def test_the_authors_own_approval_under_any_of_their_addresses(author, new_key):
    listing(author, new_key(author, "author").replace("author@", "a@home.example,Author@", 1))
    signed(author)

    assert broken(author) == []
    assert broken(author, "--not-author") == ["own_approval"]


def test_the_authors_own_approval_when_they_commit_under_an_unlisted_address(author, new_key):
    listing(author, new_key(author, "author"))
    author.git("config", "user.email", "1234+author@users.noreply.example.com")
    signed(author)

    assert broken(author, "--not-author") == ["own_approval"]


def test_one_person_twice_even_with_two_keys(author, keys, home):
    author.git("switch", "-qc", "work")
    lines = [keys.ssh(author, "teammate")]
    signed(author)
    cosigned(author)
    lines.append(keys.gpg(author, "teammate").replace("teammate@", "b@home.example,TEAMMATE@", 1))
    cosigned(author)

    def by_two():
        (home / "signers").write_text("".join(lines))
        return author.rolemux("verify", "main..", "--signers", home / "signers", "--approvals", "2").commits[
            0
        ]

    assert by_two()["failures"] == [{"rule": "too_few_approvals", "paths": ["a.py"]}]
    lines.append(keys.ssh(author, "tester"))
    cosigned(author)
    assert by_two()["approved_by"] == ["teammate@example.com", "tester@example.com"]


def test_one_key_under_two_names(author, new_key):
    line = new_key(author, "teammate")
    listing(author, line, line.replace("teammate@", "alias@", 1))
    signed(author)
    cosigned(author)

    assert broken(author, "--approvals", "2") == ["too_few_approvals"]


def test_a_second_signer_vouches_only_for_what_they_signed(author, keys):
    teammate, stranger = keys.ssh(author, "teammate"), keys.ssh(author, "stranger")
    listing(author, teammate, stranger)
    bad = statement(author, signed(author, "bad", {"a.py": "a = 666\n"}))
    author.git("switch", "-qc", "honest", "main")
    author.git("config", "user.signingkey", keys.folder / "key-0")
    good = signed(author, "good")
    ours, theirs = (predicate_in(text.encode()) for text in (bad, statement(author, good)))
    disguised = bad.replace(ours.gate["id"], theirs.gate["id"]).replace('"bad"', '"good"')
    forged = with_statement(author, good, disguised, resealed=True)
    author.git("config", "user.signingkey", keys.folder / "key-1")
    message = author.git("log", "-1", "--format=format:%B", forged)

    file_as_signature(author, author.git("commit-tree", "-S", f"{forged}^{{tree}}", stdin=message).strip())

    author.git("switch", "-q", "work")
    assert broken(author) == []
    assert broken(author, "--approvals", "2") == ["too_few_approvals"]


@pytest.mark.needs("gpg")
def test_flags_and_files_that_say_nobody(author, keys, home, clone):
    line = keys.ssh(author, "lead")
    signed(author)
    for flags in (
        ["--not-author"],
        ["--approvals", "2"],
        ["--signers", ""],
        ["--signers=x", "--approvals=0"],
    ):
        assert author.rolemux("verify", *flags).code == "USAGE"
    author.write(SIGNERS, line)
    assert verified(author, revisions="HEAD").code == "BAD_SIGNERS"
    (home / "no-name").write_text(line.partition(" ")[2])
    for name in ("missing", "no-name"):
        assert author.rolemux("verify", "--signers", home / name).code == "BAD_SIGNERS"

    saved_on_windows = (
        f"\ufeff# Ours\n\n{line.partition(' ')[2]}teammate@example.com openpgp 0123ABCD\n  {line}"
    )
    (home / "signers").write_text(saved_on_windows, newline="\r\n")
    result = author.rolemux("verify", "--signers", home / "signers")
    assert result.exit_code == 0 and result.advisories["BAD_SIGNERS"].endswith("3, 4.")

    author.git("push", "-q")
    assert clone("--depth=2").rolemux("verify", "--signers", home / "signers").code == "SHALLOW"
