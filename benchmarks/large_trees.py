"""What a task's worktree costs in a large project."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.figures import Row, in_turns
from benchmarks.overhead import seconds
from benchmarks.stage import Run, Stage
from tests.support.model_server import Reply, Write

_ASKS = Reply({"status": "needs_input", "summary": "Wrote one.", "question": "Another?"})
_START = ("quick", "start", "--task", "Write it", "--scope", "a.py", "--worktree")


def worktree(stage: Stage, runs: int) -> Iterator[Row]:
    root, numbers = stage.repository(files=20_000), itertools.count()
    mine, gits = in_turns(
        runs,
        lambda: stage.rolemux(root, *_START),
        lambda: stage.run(root, "git", "worktree", "add", "--detach", f"../tree-{next(numbers)}"),
        warm_up=False,
    )
    measure = "Starting a task in a worktree of 20,000 files"
    yield Row(measure, "s", seconds(mine), 2, "`git worktree add`", seconds(gits))


def _with_dependencies(stage: Stage) -> Path:
    """The files are text, which RoleMux searches for the checkout's path."""
    root = stage.repository()
    (root / ".gitignore").write_text("node_modules\n")
    (root / "package.json").write_text('{"name": "shop"}\n')
    stage.run(root, "sh", "-c", "git add -A && git commit -qm Package")
    for number in range(50_000):
        file = root / f"node_modules/package{number // 100}/part{number // 10 % 10}/module{number}.js"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(os.urandom(5000).hex())
    return root


def borrowing(stage: Stage, runs: int) -> Iterator[Row]:
    """The time is that of the whole command that starts the task."""
    root, numbers = _with_dependencies(stage), itertools.count()
    mine, copies = in_turns(
        runs,
        lambda: stage.rolemux(root, *_START),
        lambda: stage.run(root, "cp", "-a", "node_modules", f"../copy-{next(numbers)}"),
        warm_up=False,
    )
    last_files = stage.home.glob(".rolemux/worktrees/*/*/node_modules/package499/part9/module49999.js")
    assert len(list(last_files)) == runs
    yield Row("Borrowing 500 MB in 50,000 files", "s", seconds(mine), 1.5, "`cp -a`", seconds(copies))
    peak = stage.peak_megabytes(root, *_START)
    yield Row("The same: peak memory", "MB", [peak], 150)


def _stepping(stage: Stage, root: Path) -> Callable[[], Run]:
    """Makes a task and its worktree. Each call is then one more step, which writes one file."""
    task, numbers = stage.start(root, "new"), itertools.count()
    stage.server.script("writer", _ASKS)
    stage.rolemux(root, "implement", task)

    def step() -> Run:
        file = Path(f"new/module{next(numbers)}.py")
        stage.server.script("writer", Write(file, "x = 1\n"), _ASKS)
        run = stage.rolemux(root, "implement", "answer", task, "--answer", "Yes.")
        assert (root / file).exists()
        return run

    return step


def mirrored_step(stage: Stage, runs: int) -> Iterator[Row]:
    large, tiny = stage.repository(files=100_000), stage.repository()
    there, here, git_status = in_turns(
        runs, _stepping(stage, large), _stepping(stage, tiny), lambda: stage.run(large, "git", "status")
    )
    added = [slow.seconds - quick.seconds for slow, quick in zip(there, here, strict=True)]
    measure = "What a mirrored step adds in 100,000 files"
    yield Row(measure, "s", added, 4, "`git status`", seconds(git_status))
