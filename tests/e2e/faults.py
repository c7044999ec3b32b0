"""Kills the workflow with SIGKILL at seeded random points, and checks that nothing is lost."""

import argparse
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

from tests.busy import machine
from tests.e2e.killer import preload
from tests.e2e.trials import MirroredTrial, RaceTrial, WorktreeTrial

KINDS = {
    "mirrored, quick, run": partial(MirroredTrial, "quick", "run"),
    "worktree, quick, steps": partial(WorktreeTrial, "quick", "steps"),
    "race": RaceTrial,
    "mirrored, planned, run": partial(MirroredTrial, "planned", "run"),
    "worktree, quick, run": partial(WorktreeTrial, "quick", "run"),
    "mirrored, quick, steps": partial(MirroredTrial, "quick", "steps"),
    "worktree, planned, steps": partial(WorktreeTrial, "planned", "steps"),
    "mirrored, planned, steps": partial(MirroredTrial, "planned", "steps"),
}


def _isolate(folder):
    """No configuration, login or identity of the user's reaches a trial."""
    (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(folder), GIT_CONFIG_NOSYSTEM="1", ROLEMUX_DEBUG="1")
    tempfile.tempdir = str(folder)


def main():
    parser = argparse.ArgumentParser("scripts/faults", description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=500, help="how many kills have to land (default 500)")
    parser.add_argument("--per-task", type=int, default=40, help="the most kills for one task (default 40)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--signal", choices=["KILL", "TERM", "INT"], default="KILL")
    parser.add_argument("--only", default="", metavar="WORD", help="only tasks whose kind has this word")
    busy = parser.add_argument_group("a busy user, instead of kills")
    busy.add_argument("--sequences", type=int, metavar="N", help="play N sequences of commands and git")
    busy.add_argument(
        "--replay", type=json.loads, metavar="STEPS", help="play the steps that a failure printed"
    )
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="rolemux-faults-")).resolve()
    _isolate(folder)
    if options.replay:
        print(*machine.replay(folder, options.replay), "No promise was broken.", sep="\n")
    elif options.sequences:
        _be_busy(folder, options)
    else:
        _kill(folder, options)
    shutil.rmtree(folder)


def _be_busy(folder, options):
    began = time.monotonic()
    reached = machine.run(folder, options.sequences, options.seed)
    print(
        f"{options.sequences} sequences, no promise broken ({time.monotonic() - began:.0f} s). They reached:"
    )
    for place, count in reached.most_common():
        print(f"{count:6}  {place}")


def _kill(folder, options):
    preload()
    kinds = [kind for kind in KINDS if options.only in kind]
    if not kinds:
        sys.exit(f"No kind has that word. They are: {'; '.join(KINDS)}.")
    landed, tasks, began = Counter(), 0, time.monotonic()
    while (left := options.kills - landed.total()) > 0:
        kind, tasks = kinds[tasks % len(kinds)], tasks + 1
        chance, sent = random.Random(f"{options.seed}/{tasks}"), signal.Signals[f"SIG{options.signal}"]
        trial = KINDS[kind](folder / str(tasks), chance, min(left, options.per_task), sent)
        try:
            trial.run()
        except Exception:
            traceback.print_exc()
            sys.exit(f"Task {tasks} ({kind}) failed. It is kept in {trial.project.root}.")
        finally:
            trial.project.end_what_a_failed_test_left()
        landed += trial.project.landed
        print(f"task {tasks} ({kind}): {trial.project.landed.total()} kills", flush=True)
    seconds, processor = time.monotonic() - began, sum(os.times()[:4])
    print(f"{landed.total()} kills, {tasks} tasks completed, nothing lost.")
    print(f"That took {seconds:.0f} s, and {processor:.0f} s of processor time. Open at the kills:")
    for place, count in landed.most_common():
        print(f"{count:6}  {place}")


if __name__ == "__main__":
    main()
