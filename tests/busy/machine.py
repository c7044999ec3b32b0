"""Draws and plays sequences that mix RoleMux's commands with what a busy person does to a repository."""

import json
import shlex
from collections import Counter
from random import Random

from tests.busy.checkout import GIT_ACTS, IGNORED, OPPOSITES, PATHS, PLACES, make_template
from tests.busy.day import ANOTHER_TASK, Day
from tests.support.project import Project

# A check asks the machine through a pipe, which no sandbox lets it reach. With one model at work at a time,
# a sequence plays the same way again.
SETTINGS = "max_parallel = 1\n[sandbox]\nchecks = false"

# What is listed twice is drawn twice as often. Most edits meet in one file.
KINDS = [*["quick"] * 6, *["quick --worktree"] * 3, "review", "plan", "plan", "plan --worktree", "race"]
FILES = [*[PATHS[0]] * 4, *PATHS]
SCOPES = ["src", "src", "src/a.py"]
WAYS = ["add", "add", "add", "add", "replace", "replace", "overwrite", "delete", "revert", "rename"]
ROLES_WAYS = [*WAYS, "build on", "build on", "add with a helper"]
ACTS = [*GIT_ACTS, "pop", "pop", ANOTHER_TASK]
ACTS_IN_A_WORKTREE = ["stage", "stash", "stash everything", "pop", "commit everything", "reset"]
INTERRUPTIONS = ["stash", "stash", *OPPOSITES]
MOMENTS = ["during the turn", "as the check starts", "as the check ends", "during the review", "afterwards"]
COMMANDS = [
    *("retry ID", "code review ID", "resume ID", "approve", "request_changes", "commit ID", "rebase ID"),
    *("undo ID", "undo ID", "undo ID --human-confirmed", "apply ID", "apply ID", "abandon ID", "prune"),
]
MOST_STEPS = 6


class Draw(Random):
    """The parts of a sequence, as plain data."""

    def sequence(self):
        own_work = [self.edit() for _ in range(self.randint(0, 2))]
        first = self.start()
        if first[1] == "review":  # It needs something to review.
            own_work.append(("add", PATHS[0], 0))
        steps = [("person_does", own_work), first, ("go_on", 0, self.scene())]
        kinds = [self.start, self.be_busy, self.go_on, self.go_on, self.command, self.command]
        for _ in range(self.randint(1, MOST_STEPS)):
            started = [step[1] for step in steps if step[0] == "start"]
            has_a_worktree = any(kind == "race" or "--worktree" in kind for kind in started)
            further = [self.visit] * 2 * has_a_worktree + [self.pick] * 2 * ("race" in started)
            steps.append(self.choice(kinds + further)())
        return [*steps, ("end",)]

    def start(self):
        return "start", self.choice(KINDS), self.choice(SCOPES), self.one_in(2), self.scene()

    def be_busy(self):
        return "person_does", self.acts()

    def go_on(self):
        return "go_on", self.randint(0, 1), self.scene()

    def command(self):
        return "command", self.randint(0, 1), self.choice(COMMANDS), self.scene()

    def pick(self):
        return "pick", self.choice("ab"), self.scene()

    def visit(self):
        acts = [self.edit(files=[*FILES, *[IGNORED] * 3]) for _ in range(self.randint(1, 2))]
        if self.one_in(3):
            acts.append(self.choice(ACTS_IN_A_WORKTREE))
        return "visit", self.randint(0, 1), acts

    def scene(self):
        """What the models reply during one command, and what the person does meanwhile."""
        scene = {"edits": [self.edit(ROLES_WAYS) for _ in range(self.randint(1, 2))]}
        for mishap in ("rejected", "check fails"):
            if self.one_in(4):
                scene[mishap] = True
        for moment in MOMENTS:
            if self.one_in(3):
                scene[moment] = self.acts()
        if self.one_in(2):
            interruptions = [act for moment in MOMENTS for act in scene.get(moment, ()) if act in OPPOSITES]
            scene["afterwards"] = [*scene.get("afterwards", ()), *map(OPPOSITES.get, reversed(interruptions))]
        return scene

    def acts(self):
        return [self.act() for _ in range(self.randint(1, 2))]

    def act(self):
        return self.choice([self.edit(), self.choice(ACTS), self.choice(INTERRUPTIONS)])

    def edit(self, ways=WAYS, files=(*FILES, IGNORED)):
        return self.choice(ways), self.choice(files), self.randrange(PLACES)

    def one_in(self, chances):
        return self.randrange(chances) == 0


def prepare(folder):
    Project(folder).configure(SETTINGS)
    return make_template(folder / "template")


def play(template, steps):
    with Day(template) as day:
        for name, *arguments in steps:
            try:
                getattr(day, name)(*arguments)
            except Exception as error:
                error.add_note("\n".join(day.diary))
                error.add_note(f"To play it again:\nscripts/faults --replay {shlex.quote(json.dumps(steps))}")
                raise
    return day


def replay(folder, steps):
    return play(prepare(folder), steps).diary


def run(folder, sequences, seed):
    """How many of the sequences got to a gate, to a commit, and so on. All are played, even if some fail."""
    template, reached, failures = prepare(folder), Counter(), []
    for number in range(sequences):
        try:
            reached.update(play(template, Draw(f"{seed}/{number}").sequence()).reached)
        except Exception as error:
            error.add_note(f"That was sequence {number} of seed {seed}.")
            failures.append(error)
    if failures:
        raise ExceptionGroup(f"{len(failures)} of {sequences} sequences failed", failures)
    return reached
