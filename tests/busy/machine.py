"""A Hypothesis machine that mixes RoleMux's commands with what a busy person does to a repository."""

import json
import shlex
import sys
from collections import Counter
from contextlib import suppress
from unittest import mock

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)

from tests.busy.checkout import GIT_ACTS, OPPOSITES, PATHS, PLACES, make_template
from tests.busy.day import ANOTHER_TASK, Day
from tests.support.project import Project

# Hypothesis mixes in constants from the loaded source, so that any edit would give a seed other sequences.
_CONSTANTS_OF_THE_SOURCE = "hypothesis.internal.conjecture.providers.HypothesisProvider._maybe_draw_constant"

# What is listed twice is drawn twice as often. Most edits meet in one file.
KINDS = ["quick", "quick", "quick", "quick", "review", "quick --worktree", "quick --worktree"]
FILES = [*[PATHS[0]] * 4, *PATHS]
SCOPES = ["src", "src", "src/a.py"]
WAYS = ["add", "add", "add", "add", "replace", "replace", "overwrite", "delete", "revert", "rename"]
ACTS = [*GIT_ACTS, "pop", "pop", ANOTHER_TASK]
INTERRUPTIONS = ["stash", "stash", *OPPOSITES]
COMMANDS = [
    *("retry ID", "code review ID", "resume ID", "approve", "request_changes", "commit ID"),
    *("undo ID", "undo ID", "undo ID --human-confirmed", "apply ID", "apply ID", "abandon ID", "prune"),
    "rebase ID",
]

edit = st.tuples(st.sampled_from(WAYS), st.sampled_from(FILES), st.integers(0, PLACES - 1))
act = st.one_of(edit, st.sampled_from(ACTS), st.sampled_from(INTERRUPTIONS))
acts = st.lists(act, min_size=1, max_size=2)
which = st.integers(0, 1)
new_task = st.tuples(st.sampled_from(KINDS), st.sampled_from(SCOPES), st.booleans())


@st.composite
def scenes(draw):
    """What the models reply during one command, and what the person does meanwhile."""
    scene = {"edits": draw(st.lists(edit, min_size=1, max_size=2))}
    for mishap in ("rejected", "check fails"):
        if draw(st.sampled_from([False, False, False, True])):
            scene[mishap] = True
    moments = [
        "during the turn",
        "as the check starts",
        "as the check ends",
        "during the review",
        "afterwards",
    ]
    for moment in moments:
        if draw(st.sampled_from([False, False, True])):
            scene[moment] = draw(acts)
    if draw(st.booleans()):
        interruptions = [act for moment in moments for act in scene.get(moment, ()) if act in OPPOSITES]
        scene["afterwards"] = [*scene.get("afterwards", ()), *map(OPPOSITES.get, reversed(interruptions))]
    return scene


class Enough(BaseException):
    """All the sequences that were asked for have run."""


class BusyUser(RuleBasedStateMachine):
    def __init__(self, template, wanted, played, reached):
        super().__init__()
        self.template, self.wanted, self.played, self.reached = template, wanted, played, reached
        self.day, self.steps = None, []

    def play(self, *step):
        if not self.day:
            return
        self.steps.append(step)
        try:
            play(self.day, step)
        except Exception as error:
            again = f"scripts/faults --replay {shlex.quote(json.dumps(self.steps))}"
            error.add_note(f"That was sequence {len(self.played) + 1}. To play it again:\n{again}")
            raise

    @initialize(
        mark=st.binary(min_size=8, max_size=8),
        own_work=st.lists(edit, max_size=2),
        task=new_task,
        scene=scenes(),
    )
    def begin(self, mark, own_work, task, scene):
        # Hypothesis follows each sequence with near copies, which keep its mark. They are skipped.
        self.mark = mark
        if mark not in self.played:
            self.day = Day(self.template)
        self.play("person_does", own_work)
        self.play("start", *task)
        self.play("go_on", 0, scene)

    @rule(task=new_task)
    def start_a_task(self, task):
        self.play("start", *task)

    @rule(acts=acts)
    def be_busy(self, acts):
        self.play("person_does", acts)

    @rule(which=which, scenes=st.lists(scenes(), min_size=1, max_size=2))
    def go_on(self, which, scenes):
        for scene in scenes:
            self.play("go_on", which, scene)

    @rule(which=which, words=st.sampled_from(COMMANDS), scene=scenes())
    def give_a_command(self, which, words, scene):
        self.play("command", which, words, scene)

    def teardown(self):
        if not self.day:
            return
        with self.day:
            if not sys.exception():
                self.play("end")
                self.played.add(self.mark)
                self.reached.update(self.day.reached)
        if len(self.played) == self.wanted:
            raise Enough


def play(day, step):
    name, *arguments = step
    try:
        getattr(day, name)(*arguments)
    except Exception as error:
        error.add_note("\n".join(day.diary))
        raise


def prepare(folder):
    Project(folder).configure()
    return make_template(folder / "template")


def replay(folder, steps):
    with Day(prepare(folder)) as day:
        for step in steps:
            play(day, step)
    return day.diary


def run(folder, sequences, seed):
    """How many of the sequences got to a gate, to a commit, and so on."""
    template, played, reached = prepare(folder), set(), Counter()

    @hypothesis.seed(seed)
    def next_machine():
        return BusyUser(template, sequences, played, reached)

    limits = settings(
        max_examples=sequences * 100,
        stateful_step_count=7,
        phases=[Phase.generate],
        verbosity=Verbosity.quiet,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    with suppress(Enough), mock.patch(_CONSTANTS_OF_THE_SOURCE, return_value=None):
        run_state_machine_as_test(next_machine, settings=limits)
    return reached
