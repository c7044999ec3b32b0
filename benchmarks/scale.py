"""How RoleMux fares with many files, tasks and rounds."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Row, few, in_turns
from benchmarks.overhead import seconds
from benchmarks.stage import APPROVED, DONE, Run, Stage
from tests.support.model_server import Reply, Shell, Write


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
        stage.run(root, "python", str(Path(__file__).with_name("copy_task.py")), "gated", str(count - 2))
    return root


def status(stage: Stage, runs: int) -> Iterator[Row]:
    root = _with_tasks(stage, 1)
    mine, imports = in_turns(
        runs * 4,
        lambda: stage.rolemux(root, "status", "open"),
        lambda: stage.run(root, "python", "-c", "import pygit2, click"),
    )
    yield Row(
        "`status --json`",
        "ms",
        _milliseconds(mine),
        None,
        "importing pygit2 and click",
        _milliseconds(imports),
    )


def inbox(stage: Stage, runs: int) -> Iterator[Row]:
    many, one = _with_tasks(stage, 100), _with_tasks(stage, 1)
    crowded, alone = in_turns(
        runs * 3, lambda: stage.rolemux(many, "status"), lambda: stage.rolemux(one, "status")
    )
    assert len(crowded[0].json["result"]["tasks"]) == 100
    title = "The inbox with 100 open tasks"
    yield Row(title, "ms", _milliseconds(crowded), 2, "with one", _milliseconds(alone))


def many_tasks(stage: Stage, runs: int) -> Iterator[Row]:
    """The tasks share a scope. Each further scope that has an open gate costs `list` a look at the files."""
    one, some, many = (_with_tasks(stage, count) for count in (1, 100, 1000))
    long, short = in_turns(
        few(runs), lambda: stage.rolemux(many, "list"), lambda: stage.rolemux(some, "list"), warm_up=False
    )
    assert len(long[0].json["result"]["tasks"]) == 1000
    yield Row("`list` with 1,000 tasks: time", "s", seconds(long), None, "with 100", seconds(short))
    peaks = in_turns(
        few(runs),
        lambda: stage.peak_megabytes(many, "list"),
        lambda: stage.peak_megabytes(some, "list"),
        warm_up=False,
    )
    yield Row("The same: peak memory", "MB", peaks[0], None, "with 100", peaks[1])
    crowded, alone = in_turns(
        runs * 2, lambda: stage.rolemux(many, "status", "open"), lambda: stage.rolemux(one, "status", "open")
    )
    yield Row(
        "`status` with 1,000 tasks", "ms", _milliseconds(crowded), None, "with one", _milliseconds(alone)
    )


def finished_tasks(stage: Stage, runs: int) -> Iterator[Row]:
    """The warm-up makes the memo of finished tasks."""
    many, none = _with_tasks(stage, 1001, finished=True), _with_tasks(stage, 1)

    def after_a_change() -> Run:
        os.utime(many / ".git/refs/rolemux/tasks")
        return stage.rolemux(many, "status")

    time.sleep(2)  # Only what has been still for so long is remembered.
    bare, named = in_turns(
        runs + 2, lambda: stage.rolemux(many, "status"), lambda: stage.rolemux(many, "status", "open")
    )
    assert bare[0].json == named[0].json
    title = "`status` with no id, among 1,000 finished tasks"
    yield Row(title, "ms", _milliseconds(bare), None, "with the id", _milliseconds(named))
    crowded, alone = in_turns(
        runs + 2, lambda: stage.rolemux(many, "list", "--open"), lambda: stage.rolemux(none, "list", "--open")
    )
    assert [task["id"] for task in crowded[0].json["result"]["tasks"]] == ["open"]
    title = "`list --open` with 1,000 finished tasks"
    yield Row(title, "ms", _milliseconds(crowded), None, "with none", _milliseconds(alone))
    bare, named = in_turns(runs + 2, after_a_change, lambda: stage.rolemux(many, "status", "open"))
    title = "That `status`, right after a task has changed"
    yield Row(title, "ms", _milliseconds(bare), None, "with the id", _milliseconds(named))


def many_rounds(stage: Stage, runs: int) -> Iterator[Row]:
    stage.configure("review_max_rounds = 0")

    def task_of(rounds: int) -> Run:
        root = stage.repository()
        for number in range(1, rounds + 1):
            stage.server.script("writer", Shell(f"echo a = {number} > a.py"), DONE)
            verdict = {"verdict": "approved", "resolved": [f"F{number - 1}"] if number > 1 else []}
            if number < rounds:
                finding = {"severity": "major", "path": "a.py", "line": 1, "message": f"Not {number}."}
                verdict |= {"verdict": "changes_requested", "findings": [finding]}
            stage.server.script("judge", Reply(verdict))
        run = stage.rolemux(root, "run", "Guess a", "--scope", "a.py")
        assert run.json["result"]["approval_id"] and len(run.request_bytes) == 3 * rounds
        return run

    long, short = in_turns(few(runs), lambda: task_of(10), lambda: task_of(1), warm_up=False)
    yield Row("A task of 10 rounds of writing and review", "s", seconds(long), None, "of one", seconds(short))


def _milliseconds(runs: list[Run]) -> list[float]:
    return [run.seconds * 1000 for run in runs]
