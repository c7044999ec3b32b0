"""A race that is killed at an awkward moment carries on as it was asked to."""

import multiprocessing
import os
import signal
from pathlib import Path

import pytest

from rolemux.engine import starting
from rolemux.gitstore import checkout
from tests.race.test_races import by_model, judged_race, race, writes
from tests.support.scripted import approve, done


def killed(command, module, function, when):
    """Runs `command` in a process that gets SIGKILL as soon as `function` returns while `when()` holds."""
    real = getattr(module, function)

    def then_die(*arguments, **options):
        result = real(*arguments, **options)
        if when():
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    def doomed():
        setattr(module, function, then_die)
        command()

    process = multiprocessing.get_context("fork").Process(target=doomed)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


@pytest.mark.parametrize("recorded", [1, 2], ids=["only the task", "and one candidate"])
def test_a_race_that_is_killed_as_it_is_recorded_still_has_every_model(project, recorded):
    writes(project, "ant")
    project.provider.actor("bee").will(done("I changed nothing."))
    project.reviewer.will(approve())

    def is_recorded():
        return len(project.git("for-each-ref", "refs/rolemux/tasks/").splitlines()) == recorded

    killed(lambda: race(project, models=("claude/ant", "codex/bee")), starting, "settle_in", is_recorded)

    gate = project.rolemux("resume", "job")

    assert (gate.status, gate.changed_files) == ("approval_required", ["ant.py"]), gate
    assert {model: row["result"] for model, row in by_model(project).items()} == {
        "ant": "passed",
        "bee": "stopped",
    }
    assert not project.implementer.requests


@pytest.mark.parametrize("function", ["_place", "_remove"], ids=["half written", "all written"])
def test_a_pick_that_is_killed_as_it_writes_files_is_finished_by_resume(project, function):
    first = judged_race(project, approve(), approve())
    label = by_model(project)["ant"]["label"]
    is_written = Path(first.worktree, "one.py").exists
    killed(lambda: project.rolemux("pick", label, "--human-confirmed"), checkout, function, is_written)
    assert Path(first.worktree, "two.py").exists() == (function == "_place")

    gate = project.rolemux("resume", "job")

    assert (gate.status, gate.changed_files) == ("approval_required", ["one.py"]), gate
    assert not Path(gate.worktree, "two.py").exists()
    assert project.rolemux("compare", "job").winner == label
