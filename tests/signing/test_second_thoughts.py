"""A signed change is followed up, edited, rebased or landed elsewhere, and its signatures still say so."""

import pytest

from tests.sharing.conftest import edited
from tests.signing.conftest import approved, broken, cosigned, listing, signed, verified
from tests.signing.test_approving import statement
from tests.support.scripted import approve, done, plan, unit, write
from tests.worktrees.conftest import at_gate

FIRST = {"a.py": "a = 2\n", "notes.txt": "a first try\n"}


@pytest.fixture
def first_try(author, keys):
    """Signed, and not committed."""
    listing(author, keys.ssh(author, "author"))
    approved(author, author.at_gate("Change a", "--id", "fix", scope=",".join(FIRST), files=FIRST), "--sign")


def followed_up(project, files):
    project.implementer.will(*(write(path, text) for path, text in files.items()), done())
    project.reviewer.will(approve())
    gate = project.rolemux("tell", "fix", "Not quite")
    assert approved(project, gate, "--sign").signature and project.rolemux("commit", gate.id).exit_code == 0
    return gate.id


@pytest.mark.parametrize("notes", ["a second try\n", "notes\n"], ids=["changed again", "put back"])
def test_a_follow_up_counts_in_place_of_the_change_that_it_took_over(author, first_try, notes):
    follow_up = followed_up(author, {"notes.txt": notes})

    assert broken(author) == [] and verified(author).commits[0]["tasks"] == [follow_up]


@pytest.mark.parametrize("notes", ["a second try\n", "notes\n"], ids=["changed again", "put back"])
def test_the_approval_after_a_retry_counts_in_place_of_the_first(author, first_try, notes):
    author.write("notes.txt", notes)
    author.reviewer.will(approve())
    approved(author, author.rolemux("retry", "fix"), "--sign")
    author.rolemux("commit", "fix")

    assert broken(author) == []


@pytest.mark.parametrize("notes", ["a second try\n", "notes\n"], ids=["changed again", "put back"])
def test_a_squash_passes_over_a_signed_change_that_was_replaced(author, first_try, notes):
    follow_up = followed_up(author, {"notes.txt": notes})
    signed(author, "more", {"a.py": "a = 3\n"})
    author.git("reset", "-q", "--soft", "main")
    author.git("commit", "-qm", "Squashed")

    assert broken(author) == [] and set(verified(author).commits[0]["tasks"]) == {follow_up, "more"}


def test_a_follow_up_says_that_nobody_read_the_plan_of_the_change_that_it_took_over(author, keys):
    keys.ssh(author, "author")
    author.planner.will(plan(unit("one")))
    author.implementer.will(write("one.py", "one = 1\n"), done())
    author.implementer.will(write("one.py", "one = 2\n"), done())
    author.reviewer.will(approve(), approve(), approve(), approve())
    approved(author, author.rolemux("run", "The whole job", "--id", "job", "--approve-plan"))
    gate = author.rolemux("tell", "job", "Not quite")
    author.rolemux("prune")

    said = statement(author, approved(author, gate, "--sign").signature)["predicate"]

    assert (said["plan"], said["models"]["planner"]) == ("not_read_by_person", ["codex/planner"])


@pytest.mark.parametrize("way", ["landed", "rebased", "on a branch"])
def test_two_signatures_add_up_around_a_move_of_the_base(author, keys, way):
    lines = keys.ssh(author, "tester"), keys.ssh(author, "teammate")
    listing(author, *lines)
    approved(author, at_gate(author, "fix", {"long.txt": edited(l9="task")}, "--check", "true"), "--sign")
    author.commit({"long.txt": edited(l7="upstream")})
    author.git("branch", "-f", "main")
    if way == "rebased":
        assert author.rolemux("rebase", "fix").phase == "completed"
    made = author.rolemux("commit", "fix", *(["--branch", "apart"] if way == "on a branch" else [])).commit

    author.git("config", "user.signingkey", keys.folder / "key-0")
    cosigned(author)

    assert broken(author, "--approvals", "2", revisions=f"main..{made}") == []


def test_a_signature_from_before_a_conflict_does_not_vouch_for_its_resolution(author, keys):
    listing(author, keys.ssh(author, "tester"), keys.ssh(author, "teammate"))
    files = {"a.py": "a = 2\n", "long.txt": edited(l9="task")}
    approved(author, at_gate(author, "fix", files), "--sign")
    author.commit({"long.txt": edited(l9="upstream")})
    author.git("branch", "-f", "main")
    author.implementer.will(write("long.txt", edited(l9="both")), done())
    author.reviewer.will(approve())
    author.git("config", "user.signingkey", keys.folder / "key-0")
    approved(author, author.rolemux("rebase", "fix"), "--sign")
    author.rolemux("commit", "fix")

    assert broken(author, "--approvals", "2") == ["too_few_approvals"]
    assert broken(author) == [] and verified(author).commits[0]["approved_by"] == ["tester@example.com"]


def test_a_signed_change_that_was_committed_among_other_lines_is_not_called_unsigned(author, keys, clone):
    listing(author, keys.ssh(author, "author"))
    author.write("long.txt", edited(l8="my own edit"))
    signed(author, files={"long.txt": edited(l8="my own edit", l9="task")})
    assert broken(author) == []
    author.git("push", "-q", "origin", "main", "work", "refs/notes/rolemux", "refs/rolemux/signatures")
    ci = clone()
    ci.rolemux("pull")

    assert broken(ci, revisions="main..origin/work") == ["other_base"]
