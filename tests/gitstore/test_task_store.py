import json
import os
from unittest import mock

import pytest
from msgspec.structs import replace

from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_format import json_blob
from rolemux.gitstore.task_store import TaskStore
from rolemux.gitstore.trees import read_blob
from tests.support.scripted import approve, done, write


def test_a_writer_that_loses_a_race_decides_again_on_the_winners_state(project):
    task = project.started()
    seen = []

    def change(stored):
        if not seen:
            project.rewrite_record(task, lambda record: record.update(story={"summary": "the winner"}))
        seen.append(stored.story.summary)
        return replace(stored, text="the loser")

    updated = TaskStore(Repository(project.root)).update(task, "Change the text", change)

    assert seen == ["", "the winner"]
    assert (updated.story.summary, updated.text) == ("the winner", "the loser")


def test_a_ref_lock_left_by_a_killed_writer_heals(project):
    task = project.started()
    lock = project.root / f".git/refs/rolemux/tasks/{task}.lock"
    lock.touch()
    os.utime(lock, (0, 0))

    assert project.rolemux("abandon", task).phase == "abandoned"
    assert not lock.exists()


def test_the_users_locked_index_and_a_hooks_variables_do_not_matter(project, monkeypatch):
    (project.root / ".git/index.lock").touch()
    monkeypatch.setenv("GIT_INDEX_FILE", "nowhere/index")

    assert project.at_gate().changed_files == ["a.py"]


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        ({"format": 99}, "NEWER_FORMAT"),
        ({"id": "x; rm -rf ~"}, "BAD_STATE"),
        ({"id": "another"}, "BAD_STATE"),
        ({"scope": ["../outside"]}, "BAD_STATE"),
        ({"phase": "code_approval"}, "BAD_STATE"),
        ({"settings": 3}, "BAD_STATE"),
    ],
)
def test_a_record_that_cannot_be_read_is_named_and_hides_no_other_task(project, damage, code):
    broken, sound = project.started(), project.started()

    project.rewrite_record(broken, lambda record: record.update(damage))

    assert project.rolemux("status", broken).code == code
    listing = project.rolemux("list")
    assert [task["id"] for task in listing.tasks] == [sound] and broken in listing.advisories[code]


def test_a_damaged_ref_is_named_and_hides_no_other_task(project):
    broken, homeless, sound = (
        project.started("Change a", "--id", name) for name in ("broken", "homeless", "sound")
    )
    (project.root / f".git/refs/rolemux/tasks/{broken}").write_text("")
    project.git("update-ref", f"refs/rolemux-local/{homeless}", "HEAD")

    assert project.rolemux("status", broken).code == "BAD_STATE"
    assert project.rolemux("status", homeless).elsewhere is True
    assert {task["id"] for task in project.rolemux("list").tasks} == {homeless, sound}


def test_a_kill_between_a_state_and_its_files_loses_nothing_and_is_swept_up(project):
    gate = project.at_gate()
    project.implementer.will(write("a.py", "a = 3\n"), done())
    with mock.patch("rolemux.gitstore.task_store.release_files"):
        assert project.decide(gate, "request_changes", "Three").status == "fixed"
    assert len(project.git("for-each-ref", "refs/rolemux/files").splitlines()) > 1

    project.git("gc", "-q", "--prune=now")
    project.reviewer.will(approve("F1"))

    assert project.rolemux("code", "review", gate.id).status == "approval_required"
    assert len(project.git("for-each-ref", "refs/rolemux/files").splitlines()) == 1


def test_deleting_a_task_removes_its_refs_and_no_others(project):
    project.at_gate("Change b", "--id", "fix-2", scope="b.py", files={"b.py": "b = 1\n"})
    others = project.git("for-each-ref", "refs/rolemux")
    project.at_gate("Change a", "--id", "fix")

    TaskStore(Repository(project.root)).delete("fix")

    assert project.git("for-each-ref", "refs/rolemux") == others


def test_a_mirror_gets_no_draft_and_no_abandoned_file_although_both_outlive_gc(project, tmp_path):
    gate = project.at_gate("Change a", "--id", "fix", files={"a.py": "a = 'first draft'\n"})
    first = project.git("rev-parse", "refs/rolemux/tasks/fix").strip()
    project.implementer.will(write("a.py", "a = 'second draft'\n"), done())
    project.decide(gate, "request_changes", "Again")
    project.rolemux("abandon", "fix")
    for collecting in (["gc"], ["repack", "-ad"], ["gc", "--prune=now"]):
        project.git(*collecting, "-q")
    project.git("init", "-q", "--bare", str(tmp_path / "mirror"))

    project.git("push", "-q", "--mirror", str(tmp_path / "mirror"))

    sent = project.git("-C", str(tmp_path / "mirror"), "cat-file", "--batch-all-objects", "--batch")
    assert "Change a" in sent and "first draft" not in sent and "second draft" not in sent
    sides = [f"{first}:snapshots/current/{side}" for side in ("before", "after")]
    assert "first draft" in project.git("diff", *sides)
    assert "second draft" in project.rolemux("diff", "fix").diff

    project.rolemux("prune")
    project.git("gc", "-q", "--prune=now")
    assert "draft" not in project.git("cat-file", "--batch-all-objects", "--batch")


@pytest.mark.parametrize("name", ["é \U0001f600\n", "not UTF-8: \udcff"])
def test_stored_json_keeps_its_layout_byte_for_byte(repository, name):
    repo = Repository(repository.root)
    value = {name: [name, 1.0, 1e22, None, True, [], {}, [{"a": '"\\'}]], "b": {}}

    assert read_blob(repo, json_blob(repo, value).id) == json.dumps(value, indent=1).encode() + b"\n"
