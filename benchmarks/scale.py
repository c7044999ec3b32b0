"""How RoleMux fares with many files, tasks and rounds."""

import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path

import pygit2
from msgspec.structs import replace

from benchmarks.figures import Row, in_turns
from benchmarks.overhead import one_write, seconds
from benchmarks.stage import APPROVED, DONE, Run, Stage
from rolemux.gitstore.local_record import read_local, update_local
from rolemux.workspace.workspace import Workspace
from tests.support.model_server import Reply, Write


def _with_tasks(stage: Stage, count: int, *, finished: bool = False) -> Path:
    """One task awaits its review. The others are copies of one that ran to its gate, or to its end."""
    root = stage.repository()
    for name in ("gated", "open")[-count:]:
        stage.server.script("writer", Write(Path(f"{name}.py"), "x = 1\n"), DONE)
        stage.rolemux(root, "quick", "start", "--task", "Write it", "--scope", f"{name}.py", "--id", name)
        stage.rolemux(root, "implement", name)
    if count > 1:
        stage.server.script("judge", APPROVED)
        stage.rolemux(root, "code", "review", "gated")
        if finished:
            stage.rolemux(root, "abandon", "gated")
        workspace = Workspace(root)
        pygit2.settings.enable_fsync_gitdir(False)
        task, local = workspace.tasks.load("gated"), read_local(workspace.repo, "gated")
        for name in (f"copy-{number}" for number in range(count - 2)):
            update_local(workspace.repo, name, lambda _: local)
            workspace.tasks.create(replace(task, id=name), "Copy")
    return root


def status(stage: Stage, runs: int) -> Iterator[Row]:
    root = _with_tasks(stage, 1)
    mine, imports = in_turns(
        runs * 15,  # Fewer cannot tell the ratio from its target.
        lambda: stage.rolemux(root, "status", "open"),
        lambda: stage.run(root, "python", "-c", "import pygit2, click"),
    )
    yield Row(
        "`status --json`",
        "ms",
        _milliseconds(mine),
        1.2,
        "importing pygit2 and click",
        _milliseconds(imports),
    )


def many_files(stage: Stage, runs: int) -> Iterator[Row]:
    large, tiny = stage.repository(files=100_000), stage.repository()
    there, here, git_status = in_turns(
        runs,
        lambda: one_write(stage, large),
        lambda: one_write(stage, tiny),
        lambda: stage.run(large, "git", "status"),
    )
    added = [slow.seconds - quick.seconds for slow, quick in zip(there, here, strict=True)]
    yield Row("What `implement` adds with 100,000 files", "s", added, 3, "`git status`", seconds(git_status))


def worktree(stage: Stage, runs: int) -> Iterator[Row]:
    root, numbers = stage.repository(files=20_000), itertools.count()
    mine, gits = in_turns(
        runs,
        lambda: stage.rolemux(root, "quick", "start", "--task", "Write it", "--scope", "a.py", "--worktree"),
        lambda: stage.run(root, "git", "worktree", "add", "--detach", f"../tree-{next(numbers)}"),
    )
    yield Row(
        "Starting a task in a worktree of 20,000 files",
        "s",
        seconds(mine),
        2,
        "`git worktree add`",
        seconds(gits),
    )


def many_tasks(stage: Stage, runs: int) -> Iterator[Row]:
    """The tasks share a scope. Each further scope that has an open gate costs `list` a look at the files."""
    one, some, many = (_with_tasks(stage, count) for count in (1, 1000, 10_000))
    long, short = in_turns(runs, lambda: stage.rolemux(many, "list"), lambda: stage.rolemux(some, "list"))
    assert len(long[0].json["result"]["tasks"]) == 10_000
    yield Row("`list` with 10,000 tasks: time", "s", seconds(long), 11, "with 1,000", seconds(short))
    peaks = in_turns(
        3,
        lambda: stage.peak_megabytes(many, "list"),
        lambda: stage.peak_megabytes(some, "list"),
        warm_up=False,
    )
    yield Row("The same: peak memory", "MB", peaks[0], 11, "with 1,000", peaks[1])
    crowded, alone = in_turns(
        runs * 3, lambda: stage.rolemux(many, "status", "open"), lambda: stage.rolemux(one, "status", "open")
    )
    yield Row(
        "`status` with 10,000 tasks", "ms", _milliseconds(crowded), 1.2, "with one", _milliseconds(alone)
    )


def finished_tasks(stage: Stage, runs: int) -> Iterator[Row]:
    """The warm-up makes the memo of finished tasks."""
    many, none = _with_tasks(stage, 10_001, finished=True), _with_tasks(stage, 1)

    def after_a_change() -> Run:
        os.utime(many / ".git/refs/rolemux/tasks")
        return stage.rolemux(many, "status")

    time.sleep(2)  # Only what has been still for so long is remembered.
    bare, named = in_turns(
        runs * 3, lambda: stage.rolemux(many, "status"), lambda: stage.rolemux(many, "status", "open")
    )
    assert bare[0].json == named[0].json
    title = "`status` with no id, among 10,000 finished tasks"
    yield Row(title, "ms", _milliseconds(bare), 1.5, "with the id", _milliseconds(named))
    crowded, alone = in_turns(
        runs * 3, lambda: stage.rolemux(many, "list", "--open"), lambda: stage.rolemux(none, "list", "--open")
    )
    assert [task["id"] for task in crowded[0].json["result"]["tasks"]] == ["open"]
    title = "`list --open` with 10,000 finished tasks"
    yield Row(title, "ms", _milliseconds(crowded), 2, "with none", _milliseconds(alone))
    bare, named = in_turns(runs * 3, after_a_change, lambda: stage.rolemux(many, "status", "open"))
    title = "That `status`, right after a task has changed"
    yield Row(title, "ms", _milliseconds(bare), 1.5, "with the id", _milliseconds(named))


def many_rounds(stage: Stage, runs: int) -> Iterator[Row]:
    stage.configure("review_max_rounds = 0")

    def task_of(rounds: int) -> Run:
        root = stage.repository()
        for number in range(1, rounds + 1):
            stage.server.script("writer", Write(Path("a.py"), f"a = {number}\n"), DONE)
            verdict = {"verdict": "approved", "resolved": [f"F{number - 1}"] if number > 1 else []}
            if number < rounds:
                finding = {"severity": "major", "path": "a.py", "line": 1, "message": f"Not {number}."}
                verdict |= {"verdict": "changes_requested", "findings": [finding]}
            stage.server.script("judge", Reply(verdict))
        run = stage.rolemux(root, "run", "Guess a", "--scope", "a.py")
        assert run.json["result"]["approval_id"] and len(run.request_bytes) == 3 * rounds
        return run

    long, short = in_turns(min(runs, 3), lambda: task_of(40), lambda: task_of(4), warm_up=False)
    yield Row("A task of 40 rounds of writing and review", "s", seconds(long), 12, "of 4", seconds(short))


def _milliseconds(runs: list[Run]) -> list[float]:
    return [run.seconds * 1000 for run in runs]
