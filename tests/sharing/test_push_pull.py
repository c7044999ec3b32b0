from functools import partial

import pytest

from rolemux.gitstore import inspection
from rolemux.gitstore.task_files import files_ref
from rolemux.gitstore.trees import SUBMODULE, Entry, write_tree
from rolemux.tasks.task import Snapshot
from rolemux.workspace.workspace import Workspace
from tests.sharing.conftest import LINES, carried_over, completed, edited
from tests.support.scripted import approve, done, reject, unit, write


def states(result):
    return {each["id"]: each["state"] for each in result.tasks or ()}


def tip(project, task):
    return project.git("rev-parse", f"refs/rolemux/tasks/{task}").strip()


def every_object(remote):
    return remote.git("cat-file", "--batch-all-objects", "--batch")


def push_plainly(project):
    project.git("push", "-q", "origin", "refs/rolemux/*:refs/rolemux/*")


def test_a_gate_is_decided_in_another_clone_and_comes_back_completed(author, teammate):
    gate = author.at_gate("Change a", "--id", "fix")
    untouched = author.users_state(), teammate.users_state()

    assert states(author.rolemux("push")) == {"fix": "pushed"}
    assert states(teammate.rolemux("pull")) == {"fix": "new"}
    assert "+a = 2" in teammate.rolemux("diff", "fix").diff
    assert teammate.decide(gate).phase == "completed"
    assert states(teammate.rolemux("push")) == {"fix": "pushed"}
    assert states(author.rolemux("push")) == {"fix": "behind"}
    assert states(author.rolemux("pull")) == {"fix": "updated"}

    assert author.rolemux("status", "fix").phase == "completed"
    assert teammate.read("a.py") == "a = 1\n"
    assert (author.users_state(), teammate.users_state()) == untouched


def test_nothing_private_reaches_the_remote(author, remote, monkeypatch, home):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret-value")
    author.commit({"src/b.py": "UNPUSHED\n"}, "UNPUSHED subject")
    author.git("tag", "-am", "UNPUSHED tag", "v1", "origin/main")
    author.git("config", "push.followTags", "true")
    author.write("notes.txt", "UNCOMMITTED\n")
    author.write("src/draft.py", "UNTRACKED\n")
    author.reviewer.will(approve())
    author.rolemux("review", "--id", "mine")
    text = f"Add c in {author.root} with sk-very-secret-value"
    author.decide(author.at_gate(text, "--id", "fix", scope="src,notes.txt", files={"src/c.py": "c = 1\n"}))
    author.rolemux("commit", "fix")

    pushed = author.rolemux("push")

    assert states(pushed) == {"fix": "pushed", "mine": "kept_here"} and pushed.notes
    objects = every_object(remote)
    private = ("UNPUSHED", "UNCOMMITTED", "UNTRACKED", "very-secret", str(author.root), str(home))
    assert "c = 1" in objects and [word for word in private if word in objects] == []
    remote.git("fsck", "--strict")
    assert states(author.rolemux("push", "mine")) == {"mine": "pushed"}


def test_a_private_before_needs_a_person_once(author, remote):
    author.write("notes.txt", "PRIVATE\n")
    gate = author.at_gate("Change", "--id", "fix", scope="notes.txt,a.py", files={"notes.txt": "changed\n"})

    refused = author.rolemux("push")
    assert (refused.exit_code, refused.code) == (2, "CONFIRMATION_REQUIRED")
    assert "notes.txt" in refused.error["message"] and "a.py" not in refused.error["message"]
    assert remote.git("for-each-ref", "refs/rolemux") == ""

    assert "notes.txt" in author.rolemux("push", "--human-confirmed").advisories["UNPUSHED_CONTENT"]
    author.decide(reworked(author, gate, write("a.py", "a = 2\n")))
    assert states(author.rolemux("push")) == {"fix": "pushed"}


def test_a_private_before_that_only_an_earlier_state_held_stays_here(author, remote):
    author.write("notes.txt", "PRIVATE\n")
    gate = author.at_gate("Change", "--id", "fix", scope="notes.txt,a.py", files={"notes.txt": "changed\n"})
    gate = reworked(author, gate, write("notes.txt", "PRIVATE\n"), write("a.py", "a = 2\n"))
    assert gate.changed_files == ["a.py"]

    assert states(author.rolemux("push")) == {"fix": "pushed"}

    assert "PRIVATE" not in every_object(remote)


def reworked(project, gate, *edits):
    project.implementer.will(*edits, done())
    project.reviewer.will(approve("F1"))
    return project.follow(project.decide(gate, "request_changes", "Once more"))


def files_refs(project):
    return project.git("for-each-ref", "--format=%(refname)", "refs/rolemux/files").split()


def collect_garbage(*projects):
    for project in projects:
        project.git("gc", "-q", "--prune=now")
        project.git("fsck", "--strict")


def fixed_after_a_rejection(author):
    """The reviewer has rejected a draft, and has yet to see the fix."""
    author.implementer.will(write("a.py", "a = 'DRAFT'\n"), write("b.py", "b = 1\n"), done())
    author.implemented("Change a", "--id", "fix", scope="a.py,b.py")
    author.implementer.will(write("a.py", "a = 2\n"), done())
    author.reviewer.will(reject("A hard-coded key"))
    assert author.rolemux("code", "review", "fix").status == "fixed"


@pytest.mark.parametrize("send", [lambda project: project.rolemux("push"), push_plainly])
def test_a_rejected_draft_stays_here_and_another_clone_reviews_the_whole_change(
    author, remote, teammate, send
):
    fixed_after_a_rejection(author)

    send(author)
    applied = carried_over(teammate, "fix")
    collect_garbage(teammate)
    teammate.reviewer.will(approve("F1"))

    assert teammate.follow(applied).status == "approval_required"
    assert "+a = 2" in teammate.reviewer.last_request.prompt
    assert "+b = 1" in teammate.reviewer.last_request.prompt
    assert "DRAFT" not in every_object(remote)
    collect_garbage(remote)


def test_a_rejected_draft_survives_gc_here_so_its_reviewer_gets_only_the_fix(author):
    fixed_after_a_rejection(author)
    collect_garbage(author)
    author.reviewer.will(approve("F1"))

    assert author.rolemux("code", "review", "fix").status == "approval_required"

    prompt = author.reviewer.last_request.prompt
    assert "-a = 'DRAFT'" in prompt and "+b = 1" not in prompt


def test_a_push_replaces_the_files_on_the_remote_and_a_pull_those_of_a_clone(author, remote, teammate):
    gate = author.at_gate("Change a", "--id", "fix", files={"a.py": "a = 'DRAFT'\n"})
    author.rolemux("push")
    teammate.rolemux("pull")
    reworked(author, gate, write("a.py", "a = 3\n"))

    author.rolemux("push")
    teammate.rolemux("pull")
    collect_garbage(author, remote, teammate)

    assert len(files_refs(author)) == 1 and files_refs(author) == files_refs(remote) == files_refs(teammate)
    assert "DRAFT" not in every_object(remote)
    sides = (f"refs/rolemux/tasks/fix:snapshots/current/{side}" for side in ("before", "after"))
    assert "+a = 3" in teammate.git("diff", *sides)


def test_plain_git_never_needs_force_whichever_clone_pushes(author, teammate):
    gate = author.at_gate("Change a", "--id", "fix")
    push_plainly(author)
    gate = reworked(author, gate, write("a.py", "a = 3\n"))
    push_plainly(author)
    teammate.rolemux("pull")
    teammate.decide(gate)

    push_plainly(teammate)
    author.git("fetch", "-q", "origin", "refs/rolemux/*:refs/rolemux/*")

    assert author.rolemux("commit", "fix").exit_code == 0


def test_push_and_pull_complete_a_history_that_plain_git_moved_without_its_files(author, teammate):
    author.at_gate("Change a", "--id", "fix")
    history = "refs/rolemux/tasks/fix:refs/rolemux/tasks/fix"
    author.git("push", "-q", "origin", history)
    assert "files are missing" in teammate.rolemux("pull", "fix").error["message"]
    teammate.git("fetch", "-q", "origin", history)
    assert "rolemux pull fix" in teammate.rolemux("diff", "fix").error["message"]

    assert states(author.rolemux("push")) == {"fix": "pushed"}
    teammate.rolemux("pull")

    assert "+a = 2" in teammate.rolemux("diff", "fix").diff
    assert files_refs(teammate) == files_refs(author)


@pytest.mark.parametrize("named", [[], ["fix"]])
def test_an_abandoned_task_that_the_remote_lacks_stays_here(author, remote, named):
    author.at_gate("Change a", "--id", "fix")
    author.rolemux("undo", "fix")
    author.rolemux("abandon", "fix")

    assert states(author.rolemux("push", *named)) == {"fix": "kept_here"}

    assert remote.git("for-each-ref", "refs/rolemux") == ""


def test_the_remote_learns_that_its_task_was_abandoned_but_gets_no_more_files(author, remote, teammate):
    gate = author.at_gate("Change a", "--id", "fix")
    author.rolemux("push")
    reworked(author, gate, write("a.py", "a = 'DRAFT'\n"))
    author.rolemux("abandon", "fix")

    assert states(author.rolemux("push")) == {"fix": "pushed"}

    assert files_refs(remote) == [] and "DRAFT" not in every_object(remote)
    assert states(teammate.rolemux("pull")) == {"fix": "new"}
    assert teammate.rolemux("status", "fix").phase == "abandoned"
    assert {teammate.rolemux(command, "fix").exit_code for command in ("diff", "log")} == {0}
    collect_garbage(author)
    assert "DRAFT" in author.rolemux("diff", "fix").diff


@pytest.mark.parametrize(
    ("side", "kept", "other"), [("ours", "OURS", "THEIRS"), ("theirs", "THEIRS", "OURS")]
)
def test_the_files_of_the_side_that_gives_way_stay_in_the_clone_that_chose(
    author, remote, teammate, side, kept, other
):
    gate = author.at_gate("Change a", "--id", "fix")
    author.rolemux("push")
    carried_over(teammate, "fix")
    reworked(teammate, gate, write("a.py", "THEIRS\n"))
    teammate.rolemux("push")
    reworked(author, gate, write("a.py", "OURS\n"))

    author.rolemux("pull", "--prefer", side)
    assert author.rolemux("push").exit_code == 0
    author.rolemux("pull")
    collect_garbage(author, remote)

    assert kept in author.rolemux("diff", "fix").diff
    assert other in every_object(author)
    assert kept in every_object(remote) and other not in every_object(remote)


def test_a_unit_takes_its_plan_along_and_an_earlier_units_work_is_not_private(author, teammate):
    author.started("Another", "--id", "job-2")
    author.approved_plan(unit("one", "long.txt"), unit("two", "long.txt", after=["one"]))
    author.approved_unit("job", "one", {"long.txt": edited(l1="one")})
    author.approved_unit("job", "two", {"long.txt": LINES})

    assert states(author.rolemux("push", "job--two")) == {"job": "pushed"}
    assert states(teammate.rolemux("pull", "job--one")) == {"job": "new"}

    assert [task["id"] for task in teammate.rolemux("list").tasks] == ["job", "job--one", "job--two"]
    assert teammate.rolemux("pull", "job-2").code == "UNKNOWN_TASK"


@pytest.mark.parametrize(("side", "phase"), [("ours", "abandoned"), ("theirs", "completed")])
def test_divergence_changes_nothing_until_a_side_is_chosen_and_loses_neither(
    author, remote, teammate, side, phase
):
    gate = author.at_gate("Change a", "--id", "fix")
    author.rolemux("push")
    teammate.rolemux("pull")
    teammate.decide(gate)
    teammate.started("Other", "--id", "other")
    teammate.rolemux("push")
    author.rolemux("abandon", "fix")
    ours, theirs = tip(author, "fix"), tip(teammate, "fix")

    pushed, pulled = author.rolemux("push"), author.rolemux("pull")
    assert (pushed.exit_code, pushed.code, pulled.exit_code, pulled.code) == (5, "DIVERGED", 5, "DIVERGED")
    assert states(pulled) == {"fix": "diverged", "other": "new"}
    assert (tip(author, "fix"), tip(remote, "fix")) == (ours, theirs)

    assert author.rolemux("pull", "fix", "--prefer", side).exit_code == 0
    assert author.git("log", "-1", "--format=%P", tip(author, "fix")).split() == [ours, theirs]
    author.rolemux("push")
    teammate.rolemux("pull")
    assert author.rolemux("status", "fix").phase == teammate.rolemux("status", "fix").phase == phase


def test_two_unrelated_tasks_of_one_name_are_never_joined(author, teammate):
    author.started("Ours", "--id", "fix")
    teammate.started("Theirs", "--id", "fix")
    author.rolemux("push")
    before = teammate.stored_state()

    result = teammate.rolemux("pull", "--prefer", "theirs")

    assert result.code == "DIVERGED" and "unrelated" in result.error["message"]
    assert teammate.stored_state() == before


def test_a_pull_destroys_nothing_whatever_git_is_set_to_prune(author, remote, teammate):
    author.started("Ours", "--id", "ours")
    push_plainly(author)
    teammate.started("Theirs", "--id", "theirs")
    teammate.git("tag", "local-only")
    for setting in ("fetch.prune", "fetch.pruneTags"):
        teammate.git("config", setting, "true")
    teammate.git("config", "--add", "remote.origin.fetch", "+refs/rolemux/*:refs/rolemux/*")

    assert states(teammate.rolemux("pull")) == {"ours": "new"}
    remote.git("update-ref", "-d", "refs/rolemux/tasks/ours")
    teammate.rolemux("pull")

    assert {task["id"] for task in teammate.rolemux("list").tasks} == {"theirs", "ours"}
    assert teammate.git("tag") == "local-only\n"


def test_a_task_that_is_claimed_here_is_not_moved(author, teammate):
    author.started("Change a", "--id", "fix")
    author.rolemux("push")
    teammate.rolemux("pull")
    teammate.rolemux("abandon", "fix")
    teammate.rolemux("push")

    with Workspace(author.root).claim("fix"):
        busy = author.rolemux("pull")
        assert (busy.exit_code, author.rolemux("status", "fix").phase) == (6, "implementing")
    assert states(author.rolemux("pull")) == {"fix": "updated"}


def forge_state(project, name, *, after=None, named=True, changed_files=(), embedded=False, **fields):
    """Copies the first state of `fix` under another name, with other fields or another snapshot."""
    ref = f"refs/rolemux/tasks/{name}"
    project.git("update-ref", ref, "refs/rolemux/tasks/fix")
    empty = project.git("mktree").strip()
    if after:
        fields["work"] = {"snapshot": {"before": empty, "after": after}, "changed_files": changed_files}
    project.rewrite_record(name, lambda record: record.update(id=name, **fields))
    listing = project.git("ls-tree", ref)
    if after and named:
        sides = tree(project, before=empty, after=after)
        if not embedded:
            files = project.git("commit-tree", sides, "-m", "Files").strip()
            project.git("update-ref", files_ref(name, Snapshot(empty, after)), files)
            links = {"before": Entry(SUBMODULE, empty), "after": Entry(SUBMODULE, after)}
            sides = write_tree(Workspace(project.root).repo, links).id
        listing += f"040000 tree {tree(project, current=sides)}\tsnapshots\n"
    whole = project.git("mktree", stdin=listing).strip()
    project.git("update-ref", ref, project.git("commit-tree", whole, "-m", "Forged").strip())


def tree(project, **folders):
    lines = "".join(f"040000 tree {each}\t{name}\n" for name, each in folders.items())
    return project.git("mktree", stdin=lines).strip()


@pytest.mark.parametrize("embedded", [False, True])
def test_unfit_records_are_refused_by_name_and_the_others_arrive(author, teammate, monkeypatch, embedded):
    forge = partial(forge_state, embedded=embedded)
    author.started("Change src", "--id", "fix", scope="src")
    blob = author.git("rev-parse", "HEAD:a.py").strip()
    file = author.git("mktree", stdin=f"100644 blob {blob}\tx\n").strip()
    twice = f"120000 blob {blob}\td\n040000 tree {file}\td\n"
    repeated = file
    for _ in range(6):
        repeated = tree(author, **dict.fromkeys("abcdefghij", repeated))
    src = tree(author, src=file)
    forge(author, "sound", after=src, changed_files=["src/x"])
    forge(author, "newer", format=99)
    forge(author, "huge", text="x" * (inspection.RECORD_BYTES + 1))
    forge(author, "unheld", after=src, changed_files=["src/x"], named=False)
    forge_state(author, "borrowed", after=src, changed_files=["src/x"])
    author.git("update-ref", "-d", *(name for name in files_refs(author) if "borrowed" in name))
    forge(author, "unlisted", after=src)
    forge(author, "outside", after=file, changed_files=["x"])
    forge(author, "upwards", after=tree(author, src=tree(author, **{"..": file})), changed_files=["src/../x"])
    forge(
        author,
        "dot-git",
        after=tree(author, src=tree(author, **{".GIT": file})),
        changed_files=["src/.GIT/x"],
    )
    forge(
        author,
        "linked",
        after=tree(author, src=author.git("mktree", stdin=twice).strip()),
        changed_files=["src/d/x"],
    )
    forge(author, "hollow", after=tree(author, src=tree(author)))
    forge(author, "endless", after=tree(author, src=repeated))
    forge(author, "buried", phase="nonsense")
    author.rewrite_record("buried", lambda record: record.update(phase="implementing"))
    author.git("update-ref", "refs/rolemux/tasks/blob", blob)
    push_plainly(author)
    monkeypatch.setattr(inspection, "MOST_ENTRIES", 500)

    pulled = teammate.rolemux("pull")

    assert pulled.exit_code == 0
    assert {task["id"] for task in teammate.rolemux("list").tasks} == {"fix", "sound"}
    reasons = {
        "newer": "format 99",
        "huge": "over the limit",
        "unheld": "not the trees that it holds",
        "borrowed": "files are missing",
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
    named = teammate.rolemux("pull", "newer")
    assert (named.exit_code, named.code) == (2, "NEWER_FORMAT")

    teammate.git("fetch", "-q", "origin", "refs/rolemux/tasks/upwards:refs/rolemux/tasks/upwards")
    teammate.rolemux("trust", "upwards", "--human-confirmed")
    assert teammate.rolemux("apply", "upwards").code == "BAD_STATE"
    assert not (teammate.root / "x").exists()


def test_notes_from_two_clones_merge_line_by_line(author, teammate):
    for person, name in ((author, "ours"), (teammate, "theirs")):
        person.git("notes", "--ref=rolemux", "add", "-m", f"from {name}")
        person.rolemux("commit", completed(person, name, {f"{name}.py": "x = 1\n"}))

    assert [person.rolemux("push").exit_code for person in (author, teammate)] == [0, 0]
    assert author.rolemux("pull").notes

    assert len(author.git("notes", "--ref=rolemux", "list").splitlines()) == 3
    shared = author.git("notes", "--ref=rolemux", "show", "HEAD~1")
    assert sorted(shared.splitlines()) == ["from ours", "from theirs"]


def test_a_remote_that_refuses_says_why_and_gets_nothing(author, remote):
    author.started("Change a", "--id", "fix")
    remote.hook("pre-receive", "echo 'no custom refs here'\nexit 1")

    result = author.rolemux("push")

    assert (result.exit_code, result.code) == (5, "REMOTE_FAILED")
    assert "no custom refs here" in result.error["message"]
    assert author.rolemux("push", "--remote", "--mirror").code == "UNKNOWN_REMOTE"


def test_a_worker_cannot_share_or_deliver(author, monkeypatch):
    author.started("Change a", "--id", "fix")
    monkeypatch.setenv("ROLEMUX_WORKER", "1")

    commands = ("push", "pull", "prune", "apply fix", "undo fix", "commit fix", "verify --annotate")
    assert {author.rolemux(*command.split()).code for command in commands} == {"WORKER"}


def test_the_users_own_files_stay_here_when_a_task_stops_ignoring_them(author, remote):
    author.commit({".gitignore": ".env\n"})
    author.git("push", "-q")
    author.write(".env", "secret\n")
    author.write("notes.txt", "private\n")
    author.implementer.will(write(".gitignore", ""), done())
    author.implemented("Tidy", "--id", "fix", scope=".gitignore")
    author.rolemux("scope", "extend", "fix", "--scope", "notes.txt,.env", "--human-confirmed")
    author.reviewer.will(approve())
    assert author.rolemux("code", "review", "fix").changed_files == [".gitignore"]
    assert author.rolemux("push").exit_code == 0
    sent = remote.git("cat-file", "--batch-all-objects", "--batch")
    assert "secret" not in sent and "private" not in sent


def test_a_unit_begun_under_a_plan_that_the_other_side_changed_is_divergence(author, teammate):
    author.approved_plan(unit("one"), unit("two"))
    author.rolemux("push")
    teammate.rolemux("pull")
    teammate.rolemux("abandon", "job")
    teammate.rolemux("push")
    author.approved_unit("job", "one")

    assert author.rolemux("pull").code == author.rolemux("push").code == "DIVERGED"

    assert states(author.rolemux("pull", "--prefer", "ours")) == {"job": "kept_ours"}
    author.rolemux("push")
    teammate.rolemux("pull")
    assert teammate.rolemux("status", "job").phase == "working"
