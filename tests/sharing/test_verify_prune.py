import time

from rolemux.workspace.workspace import Workspace
from tests.sharing.conftest import LINES, completed, edited
from tests.support.scripted import in_the_tree, unit


def matches(project, *arguments):
    return [each.get("match") for each in project.rolemux("verify", *arguments).commits]


def unapproved(commit):
    return {each["rule"]: each["paths"] for each in commit.get("failures", ())}.get("not_approved")


def upstream_gets(project, files):
    """Commits to main, and goes back to the branch `work`."""
    project.git("switch", "-q", "main")
    project.commit(files)
    project.git("switch", "-q", "work")


def test_a_commit_verifies_after_prune_and_a_rebase_and_not_once_a_byte_is_amended(author):
    author.git("switch", "-qc", "work")
    author.rolemux("commit", completed(author, "fix", {"long.txt": edited(l15="task")}))
    assert matches(author, "main..") == ["exact"]
    author.rolemux("prune")
    upstream_gets(author, {"long.txt": "first\n" + edited(l13="upstream")})

    author.git("rebase", "-q", "main")
    assert matches(author, "main..") == ["same_patch"]
    head = author.git("rev-parse", "HEAD").strip()
    assert author.rolemux("verify", "main..", "--annotate").annotated == [head]
    assert author.rolemux("verify", "main..", "--annotate").annotated is None

    author.git("config", "notes.rewriteRef", "refs/notes/rolemux")
    upstream_gets(author, {"a.py": "a = 'upstream'\n"})
    author.git("rebase", "-q", "main")
    assert matches(author, "main..") == ["same_patch"]

    author.write("long.txt", author.read("long.txt").replace("task", "tusk"))
    author.git("commit", "-qa", "--amend", "--no-edit")
    assert '"task":"fix"' in author.git("notes", "--ref=rolemux", "show")
    failed = author.rolemux("verify", "main..")
    assert (failed.exit_code, failed.code, unapproved(failed.commits[0])) == (5, "UNVERIFIED", ["long.txt"])


def test_only_the_approved_lines_modes_and_bytes_pass(author):
    approved = {"long.txt": LINES + "task\n", "data.bin": b"\0\1"}
    completed(author, "fix", approved)
    base = author.git("rev-parse", "HEAD").strip()

    def by_hand(files, executable=None, onto=None):
        author.git("reset", "-q", "--hard", base)
        if onto:
            author.commit(onto)
        author.write("data.bin", approved["data.bin"])
        if executable:
            (author.root / executable).chmod(0o755)
        author.commit(approved | files)
        return unapproved(author.rolemux("verify", "--annotate").commits[0])

    other = edited(l1="other")
    assert by_hand({"long.txt": "task\n" + LINES}) == ["long.txt"]
    assert by_hand({"long.txt": other + "task"}, onto={"long.txt": other}) == ["long.txt"]
    assert by_hand({}, onto={"long.txt": other}) == ["long.txt"]
    assert by_hand({"long.txt": other + "task\n"}, "long.txt", onto={"long.txt": other}) == ["long.txt"]
    assert by_hand({"data.bin": b"\0\2"}) == by_hand({}, "data.bin") == ["data.bin"]
    assert by_hand({"extra.py": ""}) == ["extra.py"]
    assert author.git("notes", "--ref=rolemux", "list") == ""

    assert by_hand({"long.txt": LINES}) is None
    half = author.rolemux("verify")
    assert (half.exit_code, half.commits[0]["failures"]) == (5, [{"rule": "partial", "paths": ["long.txt"]}])
    assert by_hand({}) is None
    assert '"task":"fix"' in author.git("notes", "--ref=rolemux", "show")


def test_a_task_that_no_person_approved_proves_nothing(author):
    author.at_gate()
    author.commit()

    assert author.rolemux("verify").code == "UNVERIFIED"
    assert author.rolemux("verify", "nowhere..HEAD").code == "USAGE"
    assert author.printed("verify", "--", "--all")[0] == 2


def test_a_rename_survives_a_rebase_over_an_edit_to_the_old_file(author):
    author.git("switch", "-qc", "work")
    author.implementer.will(in_the_tree(lambda root: (root / "long.txt").unlink()))
    gate = author.at_gate("Move", "--id", "fix", scope="*.txt", files={"moved.txt": edited(l2="task")})
    author.decide(gate)
    assert author.rolemux("commit", "fix").exit_code == 0
    assert author.git("status", "--porcelain") == ""
    upstream_gets(author, {"long.txt": edited(l19="upstream")})

    author.git("rebase", "-q", "main")

    assert matches(author, "main..") == ["same_patch"]


def test_a_merge_passes_unless_it_adds_something_or_brings_in_an_unapproved_commit(author):
    author.git("switch", "-qc", "work")
    author.rolemux("commit", completed(author))
    upstream_gets(author, {"notes.txt": "upstream\n"})
    author.git("merge", "-q", "main")

    assert matches(author, "main..") == ["exact", "merge"]
    assert matches(author, "HEAD") == [None, "merge"]

    author.write("src/b.py", "smuggled\n")
    author.git("commit", "-qa", "--amend", "--no-edit")
    assert unapproved(author.rolemux("verify", "main..").commits[-1]) == ["src/b.py"]


def test_ci_verifies_from_the_notes_alone_and_says_when_its_clone_is_too_shallow(author, clone):
    for name in ("one", "two"):
        author.rolemux("commit", completed(author, name, {f"{name}.py": "x = 1\n"}))
    assert matches(author) == ["exact", "exact"]
    author.git("push", "-q")
    author.rolemux("push")
    ci = clone("--depth=1")

    assert ci.rolemux("verify").code == ci.rolemux("verify", "HEAD~2..").code == "SHALLOW"
    ci.git("fetch", "-q", "--unshallow")
    assert "no notes" in ci.rolemux("verify").error["message"]
    ci.git("fetch", "-q", "origin", "refs/notes/rolemux:refs/notes/rolemux")

    assert matches(ci, "HEAD~2..HEAD") == ["exact", "exact"]


def test_prune_removes_all_of_a_finished_task_and_nothing_that_is_open(author, monkeypatch):
    author.approved_plan(unit("one"), unit("two"))
    author.approved_unit("job", "one")
    author.rolemux("commit", completed(author))
    author.rolemux("abandon", author.started("Dropped", "--id", "dropped"))
    transcripts = author.root / ".git/rolemux/transcripts"
    for session in ("implementer-1", "implementer-2"):
        author.write(transcripts / f"{session}.json", "[]")
    assert author.rolemux("prune", "--older-than", "1").pruned is None

    with Workspace(author.root).claim("dropped"):
        pruned = author.rolemux("prune")
    assert [each["id"] for each in pruned.pruned] == ["fix"]
    assert "fix" not in author.stored_state() and not (author.root / ".git/rolemux/tasks/fix").exists()
    assert [file.name for file in transcripts.iterdir()] == ["implementer-1.json"]
    assert author.read("a.py") == "a = 2\n"

    author.rolemux("abandon", "job")
    later = time.time() + 2 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert len(author.rolemux("prune", "--older-than", "1").pruned) == 2
    assert author.stored_state() == ""


def test_a_pruned_task_comes_back_only_when_it_is_named(author, remote):
    gate = author.at_gate("Change a", "--id", "fix")
    author.rolemux("push")
    author.rolemux("pull")
    author.decide(gate)
    author.commit()
    author.rolemux("prune")
    assert "fix" not in author.git("for-each-ref")

    assert author.rolemux("pull").tasks == [{"id": "fix", "state": "pruned_here"}]
    assert author.rolemux("list").tasks is None
    assert author.rolemux("pull", "fix").tasks == [{"id": "fix", "state": "back"}]
