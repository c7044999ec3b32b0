"""The models and the check, which play the scene that they are given and tell the oracle what they saw."""

import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.busy.checkout import Checkout
from tests.support.scripted import Actor, ScriptedProvider, approve, done, reject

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
        self._actors = {
            name: Improviser(name, self.sessions, play)
            for name, play in (("implementer", self._implement), ("reviewer", self._review))
        }

    def _implement(self, request):
        with self._stage() as (task, scene):
            before = task.checkout.files()
            task.checkout.keep_both_sides()
            for how, path, where in scene.pop("edits", [("add", "src/a.py", 0)]):
                if task.covers(path):
                    self._edit(task.checkout, task.id, (how, path, where))
            self._person(scene.pop("during the turn", ()))
            task.note_turn(before)
        return done()

    def _review(self, request):
        with self._stage() as (task, scene):
            task.prompted.update(request.prompt.splitlines())
            self._person(scene.pop("during the review", ()))
        resolved = sorted(set(re.findall(r"\bF\d+\b", request.prompt)))
        return reject("Not yet.", resolved=resolved) if scene.pop("rejected", False) else approve(*resolved)

    def _check(self, folder):
        with self._stage() as (task, scene):
            self._person(scene.pop("as the check starts", ()))
            seen = task.scoped_files(Checkout(folder))
            self._person(scene.pop("as the check ends", ()))
        if scene.pop("check fails", False):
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
