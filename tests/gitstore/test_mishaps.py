"""Damaged, vanished and read-only repositories, and other encodings."""

import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pygit2
import pytest

from rolemux.config.disk import replace_text
from rolemux.errors import RoleMuxError
from rolemux.gitstore import diffs
from rolemux.gitstore.git import run_git
from rolemux.providers.briefing import note_briefed
from tests.support.scripted import done, in_the_tree, meanwhile, write


def lose(project, revision):
    name = project.git("rev-parse", revision).strip()
    (project.root / ".git/objects" / name[:2] / name[2:]).unlink()


def test_a_task_that_lacks_an_object_is_named_and_the_others_work(project):
    for task in ("hurt", "whole"):
        project.rolemux("abandon", project.started("Change a", "--id", task))
    lose(project, "refs/rolemux/tasks/hurt~1")

    assert "hurt is damaged" in project.rolemux("log", "hurt").error["message"]
    pruned = project.rolemux("prune")
    assert [each["id"] for each in pruned.pruned] == ["whole"] and "hurt" in pruned.advisories["BAD_STATE"]


def test_a_lost_snapshot_is_named_too(project):
    task = project.at_gate().id
    lose(project, f"refs/rolemux/tasks/{task}:snapshots/current/after")

    assert {project.rolemux(command, task).code for command in ("status", "diff")} == {"BAD_STATE"}
    assert task in project.rolemux("list").advisories["BAD_STATE"]


@pytest.mark.parametrize("take_away", [shutil.rmtree, lambda root: root.rename(f"{root}-renamed")])
def test_a_checkout_that_goes_during_a_turn_is_named_and_not_made_again(project, take_away):
    project.implementer.will(meanwhile(lambda: take_away(project.root)), done())

    assert project.rolemux("implement", project.started()).code == "CHECKOUT_GONE"
    assert not project.root.exists()


def test_looking_stores_no_object(project):
    task = project.at_gate().id
    project.implementer.will(write("notes.txt", "more\n"), done())
    under_way = project.implemented(scope="notes.txt")
    project.write("a.py", "a = 3\n")
    project.write("notes.txt", "by hand\n")
    objects = set((project.root / ".git/objects").rglob("*"))

    assert project.rolemux("status", task).status == "review_needed"
    assert project.rolemux("approval", "show", task).exit_code == 0
    assert "+by hand" in project.rolemux("diff", under_way).diff
    assert set((project.root / ".git/objects").rglob("*")) == objects


def test_another_process_writing_through_a_draft_is_not_out_of_scope(project):
    def begin_a_write():
        project.write(".notes.txt.0123abcd.tmp", "")
        threading.Timer(0.5, (project.root / ".notes.txt.0123abcd.tmp").unlink).start()

    project.implementer.will(write("a.py", "a = 2\n"), meanwhile(begin_a_write), done())

    assert project.rolemux("implement", project.started()).out_of_scope is None


def test_processes_that_write_side_by_side_do_not_name_each_others_drafts(project):
    names = [f"file-{number}" for number in range(6)]
    tasks = [project.started(f"Write {name}.", scope=f"{name}.py") for name in names]
    forking = multiprocessing.get_context("fork")
    results = forking.Queue()

    def implement(task, name, writes):
        def as_the_file_tools_do(root):
            for count in range(writes):
                replace_text(root / f"{name}.py", f"count = {count}\n", durable=False)

        project.implementer.will(in_the_tree(as_the_file_tools_do), done())
        result = project.rolemux("implement", task)
        results.put((result.status, result.out_of_scope))

    # The turns differ in length, so that each ends while others still write.
    lengths = itertools.cycle([1, 300, 3000])
    rivals = [
        forking.Process(target=implement, args=each) for each in zip(tasks, names, lengths, strict=False)
    ]
    for each in rivals:
        each.start()
    for each in rivals:
        each.join()

    assert [results.get(timeout=5) for _ in rivals] == [("implemented", None)] * len(rivals)


def test_a_name_in_latin_1_can_approve(project):
    with (project.root / ".git/config").open("ab") as config:
        config.write(b"[user]\nname = Ren\xe9\n")

    assert project.decide(project.at_gate()).phase == "completed"


@pytest.mark.parametrize(
    "locale",
    [{"PYTHONIOENCODING": "latin-1"}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "latin-1"}],
)
def test_text_that_the_locale_lacks_is_printed_as_an_escape(project, locale):
    task = project.at_gate("Café ☃", scope="src", files={"src/☃.py": "x = 1\n"}).id

    command = [sys.executable, "-m", "rolemux", "status", task, "--full"]
    printed = subprocess.run(command, cwd=project.root, env=os.environ | locale, capture_output=True).stdout

    assert b"approval required" in printed and b"Caf\xe9 \\u2603" in printed


def test_a_providers_own_files_do_not_make_a_lost_checkout_again(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.implemented()
    turn = project.implementer.last_request.turn
    shutil.rmtree(project.root)

    with pytest.raises(RoleMuxError) as refused:
        note_briefed(turn, "session")

    assert refused.value.code == "CHECKOUT_GONE" and not project.root.exists()


def test_ctrl_c_while_git_starts_does_not_leave_it_running(repository, monkeypatch):
    started, start = [], subprocess.Popen.__init__

    def interrupted(process, *arguments, **options):
        start(process, *arguments, **options)
        started.append(process)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(subprocess.Popen, "__init__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_git(repository.root, "cat-file", "--batch", without_terminal=True)

    assert started[0].wait(timeout=5) == -signal.SIGTERM


def test_an_object_that_gc_is_moving_is_found_at_the_next_look(project, monkeypatch):
    gate = project.at_gate()
    blob = project.git("hash-object", "a.py").strip()
    size, missed = diffs._size, []

    def misses_once(objects, side):
        if not missed and str(side.id) == blob:
            missed.append(blob)
            raise pygit2.NotFoundError(blob)
        return size(objects, side)

    monkeypatch.setattr(diffs, "_size", misses_once)

    assert "+a = 2" in project.rolemux("diff", gate.id).diff and missed


def test_a_worktree_is_made_although_gc_takes_the_lists_folder_away(project, tmp_path, monkeypatch):
    failed, git = tmp_path / "failed", tmp_path / "git"
    once = f'case "$*" in *"worktree add"*) mkdir {failed} 2>/dev/null && exit 128; esac'
    git.write_text(f'#!/bin/sh\n{once}\nexec {shutil.which("git")} "$@"\n')
    git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    assert project.at_gate().changed_files == ["a.py"] and failed.exists()


def test_a_task_lands_though_each_object_is_missed_at_the_first_look(project, monkeypatch):
    project.decide(gate := project.at_gate())
    look, misses = pygit2.Repository.git_object_lookup_prefix, itertools.cycle([True, False])
    monkeypatch.setattr(
        pygit2.Repository,
        "git_object_lookup_prefix",
        lambda lib, key: None if next(misses) else look(lib, key),
    )

    assert project.rolemux("commit", gate.id).exit_code == 0

    assert project.git("show", "HEAD:a.py") == "a = 2\n"


def test_status_works_although_gc_takes_the_folder_of_the_refs_away_as_it_looks(project, monkeypatch):
    gate, folder, stat = project.at_gate(), project.root / ".git/refs/rolemux/tasks", Path.stat
    project.git("pack-refs", "--all")
    folder.mkdir(parents=True, exist_ok=True)

    def last_look(path, **options):
        found = stat(path, **options)
        if path == folder:
            folder.rmdir()
        return found

    monkeypatch.setattr(Path, "stat", last_look)

    assert project.rolemux("status").approval_id == gate.approval_id and not os.path.exists(folder)
