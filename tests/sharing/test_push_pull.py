import pytest

from rolemux.gitstore import inspection
from rolemux.workspace.workspace import Workspace
from tests.sharing.conftest import LINES, completed, edited
from tests.support.scripted import approve, done, unit, write


def states(result):
    return {each["id"]: each["state"] for each in result.tasks or ()}


def tip(project, task):
    return project.git("rev-parse", f"refs/rolemux/tasks/{task}").strip()


def every_object(remote):
    return remote.git("cat-file", "--batch-all-objects", "--batch")


def push_plainly(project):
    project.git("push", "-q", "origin", "refs/rolemux/*:refs/rolemux/*")


def test_a_gate_is_decided_in_another_clone_and_comes_back_completed(alice, bob):
    gate = alice.at_gate("Change a", "--id", "fix")
    untouched = alice.users_state(), bob.users_state()

    assert states(alice.rolemux("push")) == {"fix": "pushed"}
    assert states(bob.rolemux("pull")) == {"fix": "new"}
    assert "+a = 2" in bob.rolemux("diff", "fix").diff
    assert bob.decide(gate).phase == "completed"
    assert states(bob.rolemux("push")) == {"fix": "pushed"}
    assert states(alice.rolemux("push")) == {"fix": "behind"}
    assert states(alice.rolemux("pull")) == {"fix": "updated"}

    assert alice.rolemux("status", "fix").phase == "completed"
    assert bob.read("a.py") == "a = 1\n"
    assert (alice.users_state(), bob.users_state()) == untouched


def test_nothing_private_reaches_the_remote(alice, remote, monkeypatch, home):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret-value")
    alice.commit({"src/b.py": "UNPUSHED\n"}, "UNPUSHED subject")
    alice.git("tag", "-am", "UNPUSHED tag", "v1", "origin/main")
    alice.git("config", "push.followTags", "true")
    alice.write("notes.txt", "UNCOMMITTED\n")
    alice.write("src/draft.py", "UNTRACKED\n")
    alice.reviewer.will(approve())
    alice.rolemux("review", "--id", "mine")
    text = f"Add c in {alice.root} with sk-very-secret-value"
    alice.decide(alice.at_gate(text, "--id", "fix", scope="src,notes.txt", files={"src/c.py": "c = 1\n"}))
    alice.rolemux("commit", "fix")

    pushed = alice.rolemux("push")

    assert states(pushed) == {"fix": "pushed", "mine": "kept_here"} and pushed.notes
    objects = every_object(remote)
    private = ("UNPUSHED", "UNCOMMITTED", "UNTRACKED", "very-secret", str(alice.root), str(home))
    assert "c = 1" in objects and [word for word in private if word in objects] == []
    remote.git("fsck", "--strict")
    assert states(alice.rolemux("push", "mine")) == {"mine": "pushed"}


def test_a_private_before_needs_a_person_even_if_only_an_earlier_state_holds_it(alice, remote):
    alice.write("notes.txt", "PRIVATE\n")
    gate = alice.at_gate("Change", "--id", "fix", scope="notes.txt,a.py", files={"notes.txt": "changed\n"})
    alice.implementer.will(write("notes.txt", "PRIVATE\n"), write("a.py", "a = 2\n"), done())
    alice.reviewer.will(approve("F1"))
    gate = alice.follow(alice.decide(gate, "request_changes", "Leave the notes"))
    assert gate.changed_files == ["a.py"]

    refused = alice.rolemux("push")
    assert (refused.exit_code, refused.code) == (2, "CONFIRMATION_REQUIRED")
    assert "notes.txt" in refused.error["message"] and "a.py" not in refused.error["message"]
    assert remote.git("for-each-ref", "refs/rolemux") == ""

    assert "notes.txt" in alice.rolemux("push", "--human-confirmed").advisories["UNPUSHED_CONTENT"]
    alice.decide(gate)
    assert states(alice.rolemux("push")) == {"fix": "pushed"}


def test_a_unit_takes_its_plan_along_and_an_earlier_units_work_is_not_private(alice, bob):
    alice.started("Another", "--id", "job-2")
    alice.approved_plan(unit("one", "long.txt"), unit("two", "long.txt", after=["one"]))
    alice.approved_unit("job", "one", {"long.txt": edited(l1="one")})
    alice.approved_unit("job", "two", {"long.txt": LINES})

    assert states(alice.rolemux("push", "job--two")) == {"job": "pushed"}
    assert states(bob.rolemux("pull", "job--one")) == {"job": "new"}

    assert [task["id"] for task in bob.rolemux("list").tasks] == ["job", "job--one", "job--two"]
    assert bob.rolemux("pull", "job-2").code == "UNKNOWN_TASK"


@pytest.mark.parametrize(("side", "phase"), [("ours", "abandoned"), ("theirs", "completed")])
def test_divergence_changes_nothing_until_a_side_is_chosen_and_loses_neither(alice, remote, bob, side, phase):
    gate = alice.at_gate("Change a", "--id", "fix")
    alice.rolemux("push")
    bob.rolemux("pull")
    bob.decide(gate)
    bob.started("Other", "--id", "other")
    bob.rolemux("push")
    alice.rolemux("abandon", "fix")
    ours, theirs = tip(alice, "fix"), tip(bob, "fix")

    pushed, pulled = alice.rolemux("push"), alice.rolemux("pull")
    assert (pushed.exit_code, pushed.code, pulled.exit_code, pulled.code) == (5, "DIVERGED", 5, "DIVERGED")
    assert states(pulled) == {"fix": "diverged", "other": "new"}
    assert (tip(alice, "fix"), tip(remote, "fix")) == (ours, theirs)

    assert alice.rolemux("pull", "fix", "--prefer", side).exit_code == 0
    assert alice.git("log", "-1", "--format=%P", tip(alice, "fix")).split() == [ours, theirs]
    alice.rolemux("push")
    bob.rolemux("pull")
    assert alice.rolemux("status", "fix").phase == bob.rolemux("status", "fix").phase == phase


def test_two_unrelated_tasks_of_one_name_are_never_joined(alice, bob):
    alice.started("Hers", "--id", "fix")
    bob.started("His", "--id", "fix")
    alice.rolemux("push")
    before = bob.stored_state()

    result = bob.rolemux("pull", "--prefer", "theirs")

    assert result.code == "DIVERGED" and "unrelated" in result.error["message"]
    assert bob.stored_state() == before


def test_a_pull_destroys_nothing_whatever_git_is_set_to_prune(alice, remote, bob):
    alice.started("Hers", "--id", "hers")
    push_plainly(alice)
    bob.started("His", "--id", "his")
    bob.git("tag", "local-only")
    for setting in ("fetch.prune", "fetch.pruneTags"):
        bob.git("config", setting, "true")
    bob.git("config", "--add", "remote.origin.fetch", "+refs/rolemux/*:refs/rolemux/*")

    assert states(bob.rolemux("pull")) == {"hers": "new"}
    remote.git("update-ref", "-d", "refs/rolemux/tasks/hers")
    bob.rolemux("pull")

    assert {task["id"] for task in bob.rolemux("list").tasks} == {"his", "hers"}
    assert bob.git("tag") == "local-only\n"


def test_a_task_that_is_claimed_here_is_not_moved(alice, bob):
    alice.started("Change a", "--id", "fix")
    alice.rolemux("push")
    bob.rolemux("pull")
    bob.rolemux("abandon", "fix")
    bob.rolemux("push")

    with Workspace(alice.root).claim("fix"):
        busy = alice.rolemux("pull")
        assert (busy.exit_code, alice.rolemux("status", "fix").phase) == (6, "implementing")
    assert states(alice.rolemux("pull")) == {"fix": "updated"}


def forge(project, name, *, after=None, embedded=True, **fields):
    """Copies the first state of `fix` under another name, with other fields or another snapshot."""
    ref = f"refs/rolemux/tasks/{name}"
    project.git("update-ref", ref, "refs/rolemux/tasks/fix")
    empty = project.git("mktree").strip()
    if after:
        fields["snapshot"] = {"before": empty, "after": after}
    project.rewrite_record(name, lambda record: record.update(id=name, **fields))
    listing = project.git("ls-tree", ref)
    if after and embedded:
        snapshots = tree(project, current=tree(project, before=empty, after=after))
        listing += f"040000 tree {snapshots}\tsnapshots\n"
    whole = project.git("mktree", stdin=listing).strip()
    project.git("update-ref", ref, project.git("commit-tree", whole, "-m", "Forged").strip())


def tree(project, **folders):
    lines = "".join(f"040000 tree {each}\t{name}\n" for name, each in folders.items())
    return project.git("mktree", stdin=lines).strip()


def test_unfit_records_are_refused_by_name_and_the_others_arrive(alice, bob, monkeypatch):
    alice.started("Change src", "--id", "fix", scope="src")
    blob = alice.git("rev-parse", "HEAD:a.py").strip()
    file = alice.git("mktree", stdin=f"100644 blob {blob}\tx\n").strip()
    twice = f"120000 blob {blob}\td\n040000 tree {file}\td\n"
    repeated = file
    for _ in range(6):
        repeated = tree(alice, **dict.fromkeys("abcdefghij", repeated))
    src = tree(alice, src=file)
    forge(alice, "sound", after=src, changed_files=["src/x"])
    forge(alice, "newer", format=99)
    forge(alice, "huge", text="x" * (inspection.RECORD_BYTES + 1))
    forge(alice, "unheld", after=src, changed_files=["src/x"], embedded=False)
    forge(alice, "unlisted", after=src)
    forge(alice, "outside", after=file, changed_files=["x"])
    forge(alice, "upwards", after=tree(alice, src=tree(alice, **{"..": file})), changed_files=["src/../x"])
    forge(
        alice, "dot-git", after=tree(alice, src=tree(alice, **{".GIT": file})), changed_files=["src/.GIT/x"]
    )
    forge(
        alice,
        "linked",
        after=tree(alice, src=alice.git("mktree", stdin=twice).strip()),
        changed_files=["src/d/x"],
    )
    forge(alice, "hollow", after=tree(alice, src=tree(alice)))
    forge(alice, "endless", after=tree(alice, src=repeated))
    forge(alice, "buried", phase="nonsense")
    alice.rewrite_record("buried", lambda record: record.update(phase="implementing"))
    alice.git("update-ref", "refs/rolemux/tasks/blob", blob)
    push_plainly(alice)
    monkeypatch.setattr(inspection, "MOST_ENTRIES", 500)

    pulled = bob.rolemux("pull")

    assert pulled.exit_code == 0
    assert {task["id"] for task in bob.rolemux("list").tasks} == {"fix", "sound"}
    reasons = {
        "newer": "format 99",
        "huge": "over the limit",
        "unheld": "not the trees that it holds",
        "unlisted": "list of changed files",
        **dict.fromkeys(["outside", "upwards", "dot-git"], "outside its scope"),
        "linked": "not valid",
        "hollow": "well-formed",
        "endless": "over 500 paths",
        "buried": "nonsense",
        "blob": "no commit",
    }
    said = [each["message"] for each in pulled.json["advisories"]]
    assert [name for name, why in reasons.items() if not any(name in m and why in m for m in said)] == []
    named = bob.rolemux("pull", "newer")
    assert (named.exit_code, named.code) == (2, "NEWER_FORMAT")

    bob.git("fetch", "-q", "origin", "refs/rolemux/tasks/upwards:refs/rolemux/tasks/upwards")
    bob.rolemux("trust", "upwards", "--human-confirmed")
    assert bob.rolemux("apply", "upwards").code == "BAD_STATE"
    assert not (bob.root / "x").exists()


def test_notes_from_two_clones_merge_line_by_line(alice, bob):
    for person, name in ((alice, "hers"), (bob, "his")):
        person.git("notes", "--ref=rolemux", "add", "-m", f"from {name}")
        person.rolemux("commit", completed(person, name, {f"{name}.py": "x = 1\n"}))

    assert [person.rolemux("push").exit_code for person in (alice, bob)] == [0, 0]
    assert alice.rolemux("pull").notes

    assert len(alice.git("notes", "--ref=rolemux", "list").splitlines()) == 3
    shared = alice.git("notes", "--ref=rolemux", "show", "HEAD~1")
    assert sorted(shared.splitlines()) == ["from hers", "from his"]


def test_a_remote_that_refuses_says_why_and_gets_nothing(alice, remote):
    alice.started("Change a", "--id", "fix")
    remote.hook("pre-receive", "echo 'no custom refs here'\nexit 1")

    result = alice.rolemux("push")

    assert (result.exit_code, result.code) == (5, "REMOTE_FAILED")
    assert "no custom refs here" in result.error["message"]
    assert alice.rolemux("push", "--remote", "--mirror").code == "UNKNOWN_REMOTE"


def test_a_worker_cannot_share_or_deliver(alice, monkeypatch):
    alice.started("Change a", "--id", "fix")
    monkeypatch.setenv("ROLEMUX_WORKER", "1")

    commands = ("push", "pull", "prune", "apply fix", "undo fix", "commit fix", "verify --annotate")
    assert {alice.rolemux(*command.split()).code for command in commands} == {"WORKER"}


def test_the_users_own_work_needs_a_person_also_where_only_the_after_holds_it(alice, remote):
    alice.commit({".gitignore": ".env\n"})
    alice.git("push", "-q")
    alice.write(".env", "secret\n")
    alice.write("notes.txt", "private\n")
    alice.implementer.will(write(".gitignore", ""), done())
    alice.implemented("Tidy", "--id", "fix", scope=".gitignore")
    alice.rolemux("scope", "extend", "fix", "--scope", "notes.txt,.env", "--human-confirmed")
    alice.reviewer.will(approve())
    alice.rolemux("code", "review", "fix")

    refused = alice.rolemux("push")

    assert refused.exit_code == 2 and remote.git("for-each-ref", "refs/rolemux") == ""
    assert "  .env\n  notes.txt\n" in refused.error["message"]


def test_a_unit_begun_under_a_plan_that_the_other_side_changed_is_divergence(alice, bob):
    alice.approved_plan(unit("one"), unit("two"))
    alice.rolemux("push")
    bob.rolemux("pull")
    bob.rolemux("abandon", "job")
    bob.rolemux("push")
    alice.approved_unit("job", "one")

    assert alice.rolemux("pull").code == alice.rolemux("push").code == "DIVERGED"

    assert states(alice.rolemux("pull", "--prefer", "ours")) == {"job": "kept_ours"}
    alice.rolemux("push")
    bob.rolemux("pull")
    assert bob.rolemux("status", "job").phase == "working"
