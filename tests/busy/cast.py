"""The models and the check, which play the scene that they are given and tell the oracle what they saw."""

import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.busy.checkout import PATHS, Checkout, unmet_needs
from tests.support.scripted import Actor, ScriptedProvider, approve, done, plan, reject, reply, unit

RACERS = ("ant", "bee")
# The second unit may build on the first one's file.
UNITS = {"one": "src/a.py", "two": "src"}
_ENOUGH = "no more checks"


class Improviser(Actor):
    def __init__(self, name, sessions, play):
        super().__init__(name, sessions)
        self._play = play

    def _next_step(self, request):
        return self._play(request)


class Cast(ScriptedProvider):
    """`stage()` is a context that gives the task at work and its scene, whose parts are each played once."""

    def __init__(self, folder, stage, person, edit):
        super().__init__()
        self._stage, self._person, self._edit = stage, person, edit
        self._asks, self._answers = folder / "asks", folder / "answers"
        parts = {"planner": self._plan, "reviewer": self._review}
        parts |= dict.fromkeys(("implementer", *RACERS), self._implement)
        self._actors = {name: Improviser(name, self.sessions, play) for name, play in parts.items()}

    def _plan(self, request):
        revision = f"Instructions for one, as of turn {len(self.actor('planner').requests)}"
        return plan(
            unit("one", UNITS["one"], instructions=revision), unit("two", UNITS["two"], after=["one"])
        )

    def _implement(self, request):
        with self._stage() as (task, scene):
            tree = Checkout(request.turn.root, task.checkout.numbers)
            scope = task.scope
            if task.kind == "plan" and "Instructions for two" not in request.history:
                scope = UNITS["one"] if "Instructions for one" in request.history else scope
            task.turns_scope = scope
            before = tree.files()
            tree.keep_both_sides()
            mending = [("stand alone", path, 0) for path in PATHS]
            for how, path, where in (*mending, *scene.pop("edits", [("add", "src/a.py", 0)])):
                if path.startswith(scope):
                    self._edit(tree, task.id, (how, path, where))
            task.note_turn(tree, before)
            self._person(scene.pop("during the turn", ()))
        return done()

    def _review(self, request):
        if "# Candidate" in request.history:
            return reply({"winner": "a", "summary": "Plain."})
        with self._stage() as (task, scene):
            task.prompted.update(request.prompt.splitlines())
            self._person(scene.pop("during the review", ()))
        resolved = sorted(set(re.findall(r"\bF\d+\b", request.prompt)))
        return reject("Not yet.", resolved=resolved) if scene.pop("rejected", False) else approve(*resolved)

    def _check(self, folder):
        with self._stage() as (task, scene):
            self._person(scene.pop("as the check starts", ()))
            seen, unmet = Checkout(folder).files(), unmet_needs(Checkout(folder).all_files())
            self._person(scene.pop("as the check ends", ()))
        if scene.pop("check fails", False) or unmet:
            return 1
        task.passed_on.append(seen)
        return 0

    @property
    def check_command(self):
        """It waits on a pipe, so that the person acts at an exact moment of its run."""
        asks, answers = (shlex.quote(str(each)) for each in (self._asks, self._answers))
        return f"pwd > {asks}; read code < {answers}; exit $code"

    @contextmanager
    def answering_checks(self):
        os.mkfifo(self._asks)
        os.mkfifo(self._answers)
        with ThreadPoolExecutor(1) as pool:
            answering = pool.submit(self._answer_checks)
            try:
                yield
            finally:
                self._asks.write_text(_ENOUGH)
                answering.result()

    def _answer_checks(self):
        failures = []
        while (folder := self._asks.read_text()) != _ENOUGH:
            try:
                code = self._check(folder.strip())
            except Exception as failure:  # The check must get its answer all the same, or it would hang.
                failures.append(failure)
                code = 1
            self._answers.write_text(f"{code}\n")
        if failures:
            raise failures[0]
