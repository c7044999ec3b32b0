import time

from rolemux.workspace.workspace import Workspace
from tests.sharing.conftest import LINES, completed, edited
from tests.support.scripted import meanwhile, unit


def matches(project, *arguments):
    return [each.get("match") for each in project.rolemux("verify", *arguments).commits]


def upstream_gets(project, files):
    """Commits to main, and goes back to the branch `work`."""
    project.git("switch", "-q", "main")
    project.commit(files)
    project.git("switch", "-q", "work")


def test_a_commit_verifies_after_prune_and_a_rebase_and_not_once_a_byte_is_amended(alice):
    alice.git("switch", "-qc", "work")
    alice.rolemux("commit", completed(alice, "fix", {"long.txt": edited(l15="task")}))
    assert matches(alice, "main..") == ["exact"]
    alice.rolemux("prune")
    upstream_gets(alice, {"long.txt": "first\n" + edited(l13="upstream")})

    alice.git("rebase", "-q", "main")
    assert matches(alice, "main..") == ["same_patch"]
    head = alice.git("rev-parse", "HEAD").strip()
    assert alice.rolemux("verify", "main..", "--annotate").annotated == [head]
    assert alice.rolemux("verify", "main..", "--annotate").annotated is None

    alice.git("config", "notes.rewriteRef", "refs/notes/rolemux")
    upstream_gets(alice, {"a.py": "a = 'upstream'\n"})
    alice.git("rebase", "-q", "main")
    assert matches(alice, "main..") == ["same_patch"]

    alice.write("long.txt", alice.read("long.txt").replace("task", "tusk"))
    alice.git("commit", "-qa", "--amend", "--no-edit")
    assert '"task":"fix"' in alice.git("notes", "--ref=rolemux", "show")
    failed = alice.rolemux("verify", "main..")
    assert (failed.exit_code, failed.code, failed.commits[0]["unapproved"]) == (5, "UNVERIFIED", ["long.txt"])


def test_only_the_approved_lines_modes_and_bytes_pass(alice):
    approved = {"long.txt": LINES + "task\n", "data.bin": b"\0\1"}
    completed(alice, "fix", approved)
    base = alice.git("rev-parse", "HEAD").strip()

    def by_hand(files, executable=None, onto=None):
        alice.git("reset", "-q", "--hard", base)
        if onto:
            alice.commit(onto)
        alice.write("data.bin", approved["data.bin"])
        if executable:
            (alice.root / executable).chmod(0o755)
        alice.commit(approved | files)
        return alice.rolemux("verify", "--annotate").commits[0].get("unapproved")

    other = edited(l1="other")
    assert by_hand({"long.txt": "task\n" + LINES}) == ["long.txt"]
    assert by_hand({"long.txt": other + "task"}, onto={"long.txt": other}) == ["long.txt"]
    assert by_hand({}, onto={"long.txt": other}) == ["long.txt"]
    assert by_hand({"long.txt": other + "task\n"}, "long.txt", onto={"long.txt": other}) == ["long.txt"]
    assert by_hand({"data.bin": b"\0\2"}) == by_hand({}, "data.bin") == ["data.bin"]
    assert by_hand({"extra.py": ""}) == ["extra.py"]
    assert alice.git("notes", "--ref=rolemux", "list") == ""

    assert by_hand({"long.txt": LINES}) is None
    assert "long.txt" in alice.rolemux("verify").advisories["PARTIAL"]
    assert by_hand({}) is None
    assert '"task":"fix"' in alice.git("notes", "--ref=rolemux", "show")


def test_a_task_that_no_person_approved_proves_nothing(alice):
    alice.at_gate()
    alice.commit()

    assert alice.rolemux("verify").code == "UNVERIFIED"
    assert alice.rolemux("verify", "nowhere..HEAD").code == "USAGE"
    assert alice.printed("verify", "--", "--all")[0] == 2


def test_a_rename_survives_a_rebase_over_an_edit_to_the_old_file(alice):
    alice.git("switch", "-qc", "work")
    alice.implementer.will(meanwhile(lambda: alice.git("mv", "long.txt", "moved.txt")))
    gate = alice.at_gate("Move", "--id", "fix", scope="*.txt", files={"moved.txt": edited(l2="task")})
    alice.decide(gate)
    assert alice.rolemux("commit", "fix").exit_code == 0
    assert alice.git("status", "--porcelain") == ""
    upstream_gets(alice, {"long.txt": edited(l19="upstream")})

    alice.git("rebase", "-q", "main")

    assert matches(alice, "main..") == ["same_patch"]


def test_a_merge_passes_unless_it_adds_something_or_brings_in_an_unapproved_commit(alice):
    alice.git("switch", "-qc", "work")
    alice.rolemux("commit", completed(alice))
    upstream_gets(alice, {"notes.txt": "upstream\n"})
    alice.git("merge", "-q", "main")

    assert matches(alice, "main..") == ["exact", "merge"]
    assert matches(alice, "HEAD") == [None, "merge"]

    alice.write("src/b.py", "smuggled\n")
    alice.git("commit", "-qa", "--amend", "--no-edit")
    assert alice.rolemux("verify", "main..").commits[-1]["unapproved"] == ["src/b.py"]


def test_ci_verifies_from_the_notes_alone_and_says_when_its_clone_is_too_shallow(alice, clone):
    for name in ("one", "two"):
        alice.rolemux("commit", completed(alice, name, {f"{name}.py": "x = 1\n"}))
    assert matches(alice) == ["exact", "exact"]
    alice.git("push", "-q")
    alice.rolemux("push")
    ci = clone("--depth=1")

    assert ci.rolemux("verify").code == ci.rolemux("verify", "HEAD~2..").code == "SHALLOW"
    ci.git("fetch", "-q", "--unshallow")
    assert "no notes" in ci.rolemux("verify").error["message"]
    ci.git("fetch", "-q", "origin", "refs/notes/rolemux:refs/notes/rolemux")

    assert matches(ci, "HEAD~2..HEAD") == ["exact", "exact"]


def test_prune_removes_all_of_a_finished_task_and_nothing_that_is_open(alice, monkeypatch):
    alice.approved_plan(unit("one"), unit("two"))
    alice.approved_unit("job", "one")
    completed(alice)
    alice.rolemux("abandon", alice.started("Dropped", "--id", "dropped"))
    transcripts = alice.root / ".git/rolemux/transcripts"
    for session in ("implementer-1", "implementer-2"):
        alice.write(transcripts / f"{session}.json", "[]")
    assert alice.rolemux("prune", "--older-than", "1").pruned is None

    with Workspace(alice.root).claim("dropped"):
        pruned = alice.rolemux("prune")
    assert [each["id"] for each in pruned.pruned] == ["fix"] and "NEVER_COMMITTED" in pruned.advisories
    assert "fix" not in alice.stored_state() and not (alice.root / ".git/rolemux/tasks/fix").exists()
    assert [file.name for file in transcripts.iterdir()] == ["implementer-1.json"]
    assert alice.read("a.py") == "a = 2\n"

    alice.rolemux("abandon", "job")
    later = time.time() + 2 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert len(alice.rolemux("prune", "--older-than", "1").pruned) == 2
    assert alice.stored_state() == ""


def test_a_pruned_task_comes_back_only_when_it_is_named(alice, remote):
    gate = alice.at_gate("Change a", "--id", "fix")
    alice.rolemux("push")
    alice.rolemux("pull")
    alice.decide(gate)
    alice.rolemux("prune")
    assert "fix" not in alice.git("for-each-ref")

    assert alice.rolemux("pull").tasks == [{"id": "fix", "state": "pruned_here"}]
    assert alice.rolemux("list").tasks is None
    assert alice.rolemux("pull", "fix").tasks == [{"id": "fix", "state": "back"}]
