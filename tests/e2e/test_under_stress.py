"""Random kills, and rival processes."""

import os
import subprocess
import sys
from collections import Counter
from itertools import cycle
from pathlib import Path

import pytest

from rolemux.workspace.workspace import Workspace
from tests.e2e.driving import ROLEMUX

CHECKOUT = Path(__file__).parents[2]
RIVALS = {"plan": 4, "shared": 4, "own1": 1, "own2": 1, "tree1": 1, "tree2": 1}
RACERS = int(os.environ.get("ROLEMUX_TEST_RACERS", "12"))


@pytest.mark.needs("ssh-keygen")
@pytest.mark.confined
def test_a_short_run_of_the_fault_script_loses_nothing(tmp_path):
    env = os.environ | {"PATH": f"{ROLEMUX.parent}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    command = [CHECKOUT / "scripts/faults", "--kills", "24", "--per-task", "6"]

    done = subprocess.run(command, env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "24 kills" in done.stdout and "(mirrored, planned, run)" in done.stdout


@pytest.mark.needs("ssh-keygen")
def test_rivals_beside_git_gc_lose_no_transition_and_run_no_step_twice(installed, stand_ins, tmp_path):
    signers = installed.sign_approvals(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    racer = [sys.executable, "-m", "tests.e2e.racer", installed.root]
    racers = [
        subprocess.Popen([*racer, name, ("steps", "run")[number % 2]], cwd=CHECKOUT, **pipes)
        for number, name in zip(range(RACERS), cycle(Counter(RIVALS).elements()))
    ]
    assert [each.stdout.readline() for each in racers] == ["ready\n"] * RACERS
    tips = set()

    for each in racers:
        each.stdin.close()
    while any(each.poll() is None for each in racers):
        subprocess.run(["git", "gc", "--quiet"], cwd=installed.root, capture_output=True)
        tips.update(installed.git("for-each-ref", "--format=%(objectname)", "refs/rolemux/tasks").split())

    assert not any(each.returncode for each in racers), "\n".join(each.stdout.read() for each in racers)
    assert list((installed.root / ".git/objects/pack").glob("*.pack"))
    assert tips <= set(installed.git("rev-list", "--glob=refs/rolemux/tasks/*").split())
    asked = Counter(entry["subject"] for entry in stand_ins.logged("asked"))
    # The plan, its three units and five quick tasks take four turns each, and the integration takes one.
    assert (len(asked), set(asked.values())) == (9 * 4 + 1, {1}), asked
    store = Workspace(installed.root).tasks
    tasks = [store.load(task_id) for task_id in store.ids()]
    assert sum(task.usage().requests for task in tasks) == asked.total()
    assert sum(len(task.review.verdicts) for task in tasks) == 9 * 2 + 1
    assert Counter(task.phase for task in tasks) == {"completed": 7, "approved": 3}
    assert {path for task in tasks for path in task.work.out_of_scope} <= {"tree1.py", "tree2.py"}
    landed = installed.look("verify", "HEAD~2..HEAD", "--signers", signers)
    assert landed.exit_code == 0 and sorted(each["tasks"] for each in landed.commits) == [
        ["tree1"],
        ["tree2"],
    ]
    installed.git("fsck", "--strict")
