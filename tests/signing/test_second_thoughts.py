"""A signed change is followed up, edited, rebased or landed elsewhere, and its signatures still say so."""

import pytest

from tests.sharing.conftest import edited
from tests.signing.conftest import approved, broken, cosigned, listing, signed, verified
from tests.signing.test_approving import statement
from tests.support.scripted import approve, done, plan, unit, write
from tests.worktrees.conftest import at_gate

FIRST = {"a.py": "a = 2\n", "notes.txt": "a first try\n"}


@pytest.fixture
def first_try(alice, keys):
    """Signed, and not committed."""
    listing(alice, keys.ssh(alice, "alice"))
    approved(alice, alice.at_gate("Change a", "--id", "fix", scope=",".join(FIRST), files=FIRST), "--sign")


def followed_up(project, files):
    project.implementer.will(*(write(path, text) for path, text in files.items()), done())
    project.reviewer.will(approve())
    gate = project.rolemux("tell", "fix", "Not quite")
    assert approved(project, gate, "--sign").signature and project.rolemux("commit", gate.id).exit_code == 0
    return gate.id


@pytest.mark.parametrize("notes", ["a second try\n", "notes\n"], ids=["changed again", "put back"])
def test_a_follow_up_counts_in_place_of_the_change_that_it_took_over(alice, first_try, notes):
    follow_up = followed_up(alice, {"notes.txt": notes})

    assert broken(alice) == [] and verified(alice).commits[0]["tasks"] == [follow_up]


@pytest.mark.parametrize("notes", ["a second try\n", "notes\n"], ids=["changed again", "put back"])
def test_the_approval_after_a_retry_counts_in_place_of_the_first(alice, first_try, notes):
    alice.write("notes.txt", notes)
    alice.reviewer.will(approve())
    approved(alice, alice.rolemux("retry", "fix"), "--sign")
    alice.rolemux("commit", "fix")

    assert broken(alice) == []


@pytest.mark.parametrize("notes", ["a second try\n", "notes\n"], ids=["changed again", "put back"])
def test_a_squash_passes_over_a_signed_change_that_was_replaced(alice, first_try, notes):
    follow_up = followed_up(alice, {"notes.txt": notes})
    signed(alice, "more", {"a.py": "a = 3\n"})
    alice.git("reset", "-q", "--soft", "main")
    alice.git("commit", "-qm", "Squashed")

    assert broken(alice) == [] and set(verified(alice).commits[0]["tasks"]) == {follow_up, "more"}


def test_a_follow_up_says_that_nobody_read_the_plan_of_the_change_that_it_took_over(alice, keys):
    keys.ssh(alice, "alice")
    alice.planner.will(plan(unit("one")))
    alice.implementer.will(write("one.py", "one = 1\n"), done())
    alice.implementer.will(write("one.py", "one = 2\n"), done())
    alice.reviewer.will(approve(), approve(), approve(), approve())
    approved(alice, alice.rolemux("run", "The whole job", "--id", "job", "--approve-plan"))
    gate = alice.rolemux("tell", "job", "Not quite")
    alice.rolemux("prune")

    said = statement(alice, approved(alice, gate, "--sign").signature)["predicate"]

    assert (said["plan"], said["models"]["planner"]) == ("not_read_by_person", ["codex/planner"])


@pytest.mark.parametrize("way", ["landed", "rebased", "on a branch"])
def test_two_signatures_add_up_around_a_move_of_the_base(alice, keys, way):
    lines = keys.ssh(alice, "carol"), keys.ssh(alice, "bob")
    listing(alice, *lines)
    approved(alice, at_gate(alice, "fix", {"long.txt": edited(l9="task")}, "--check", "true"), "--sign")
    alice.commit({"long.txt": edited(l7="upstream")})
    alice.git("branch", "-f", "main")
    if way == "rebased":
        assert alice.rolemux("rebase", "fix").phase == "completed"
    made = alice.rolemux("commit", "fix", *(["--branch", "apart"] if way == "on a branch" else [])).commit

    alice.git("config", "user.signingkey", keys.folder / "key-0")
    cosigned(alice)

    assert broken(alice, "--approvals", "2", revisions=f"main..{made}") == []


def test_a_signature_from_before_a_conflict_does_not_vouch_for_its_resolution(alice, keys):
    listing(alice, keys.ssh(alice, "carol"), keys.ssh(alice, "bob"))
    files = {"a.py": "a = 2\n", "long.txt": edited(l9="task")}
    approved(alice, at_gate(alice, "fix", files), "--sign")
    alice.commit({"long.txt": edited(l9="upstream")})
    alice.git("branch", "-f", "main")
    alice.implementer.will(write("long.txt", edited(l9="both")), done())
    alice.reviewer.will(approve())
    alice.git("config", "user.signingkey", keys.folder / "key-0")
    approved(alice, alice.rolemux("rebase", "fix"), "--sign")
    alice.rolemux("commit", "fix")

    assert broken(alice, "--approvals", "2") == ["too_few_approvals"]
    assert broken(alice) == [] and verified(alice).commits[0]["approved_by"] == ["carol@example.com"]


def test_a_signed_change_that_was_committed_among_other_lines_is_not_called_unsigned(alice, keys, clone):
    listing(alice, keys.ssh(alice, "alice"))
    alice.write("long.txt", edited(l8="my own edit"))
    signed(alice, files={"long.txt": edited(l8="my own edit", l9="task")})
    assert broken(alice) == []
    alice.git("push", "-q", "origin", "main", "work", "refs/notes/rolemux", "refs/rolemux/signatures")
    ci = clone()
    ci.rolemux("pull")

    assert broken(ci, revisions="main..origin/work") == ["other_base"]
