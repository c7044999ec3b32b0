"""What trying a change's tests adds to its checks."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Row, few, in_turns
from benchmarks.overhead import seconds
from benchmarks.stage import APPROVED, DONE, Run, Stage
from tests.support.model_server import Write

_FILES = 20
_CHECK = "python -m pytest -q"
_BUSY_FOR_A_SECOND = """\
import time

import calc


def test_busy():
    end = time.process_time() + 1
    while time.process_time() < end:
        assert calc.half(4) == 2
"""
_NEW_TEST = "\n\ndef test_odd():\n    assert calc.half(3) == 1.5\n"


def _project(stage: Stage) -> Path:
    root = stage.repository()
    (root / "calc.py").write_text("def half(a):\n    return a // 2\n")
    (root / ".gitignore").write_text("__pycache__\n")
    for number in range(_FILES):
        (root / f"test_{number}.py").write_text(_BUSY_FOR_A_SECOND)
    stage.run(root, "sh", "-c", "git add -A && git commit -qm Tests")
    return root


def evidence(stage: Stage, runs: int) -> Iterator[Row]:
    def ours() -> Run:
        fix = Write(Path("calc.py"), "def half(a):\n    return a / 2\n")
        test = Write(Path("test_0.py"), _BUSY_FOR_A_SECOND + _NEW_TEST)
        stage.server.script("writer", fix, test, DONE)
        stage.server.script("judge", APPROVED)
        root = _project(stage)
        stage.rolemux(root, "quick", "start", "--task", "Mend half", "--scope", "*.py", "--check", _CHECK)
        stage.rolemux(root, "implement")
        run = stage.rolemux(root, "code", "review")
        found = run.json["result"]["evidence"]
        assert (found["new_tests"], found["old_tests"]) == ("fail_before", "pass"), found
        return run

    def plain() -> Run:
        return stage.run(_project(stage), *_CHECK.split())

    mine, theirs = in_turns(few(runs), ours, plain, warm_up=False)
    measure = "`code review` with a suite of 20 s, and evidence on one of its 20 files"
    yield Row(measure, "s", seconds(mine), 1.3, "the suite alone", seconds(theirs))
