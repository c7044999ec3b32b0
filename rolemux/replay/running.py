"""Works through a replay's tasks. Each result is saved as it comes, so that a kill repeats none."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from msgspec.structs import replace

from rolemux.config.flags import with_models
from rolemux.config.schema import Config, ConfigRole
from rolemux.engine import starting
from rolemux.engine.driver import require_providers
from rolemux.engine.recovery import claimed
from rolemux.engine.scheduler import take_step
from rolemux.errors import RoleMuxError
from rolemux.outcome import Problem, explained
from rolemux.process.child import Stopped
from rolemux.replay.attempts import attempt_in, score, work_on
from rolemux.replay.benches import Benches
from rolemux.replay.records import Attempt, PastTask, Replay
from rolemux.replay.requests import request_in, write_request
from rolemux.replay.store import save_replay
from rolemux.tasks.roles import Profile, Role
from rolemux.tasks.task import Halt, QuickKind, Task
from rolemux.tasks.turns import without_halt
from rolemux.tasks.usage_limits import A_DAY
from rolemux.tree.line_edits import allow_a_large_copy
from rolemux.workspace.workspace import Workspace

_TASK = "task"
"""The id of a bench's only task."""
_PLANNER = "the planner"
# A provider that is down would otherwise be waited for in every task.
_MOST_FAILURES_IN_A_ROW = 3


def config_for(workspace: Workspace, implementer: Profile, reviewer: Profile | None) -> Config:
    """The person's settings with these models."""
    models: dict[ConfigRole, Profile] = {"implementer": implementer}
    if reviewer:
        models["reviewer"] = reviewer
    return with_models(workspace.config, models)


def require_models(workspace: Workspace, implementers: list[Profile], reviewer: Profile | None) -> None:
    """Refuses, before anything is mined or spent, a role that has no usable model."""
    roles: list[Role] = ["planner", "implementer", "code_reviewer"]
    for implementer in implementers:
        there = workspace.at(workspace.repo.root)
        there.config = config_for(workspace, implementer, reviewer)
        require_providers(there, starting.new_task(there, QuickKind(), "Replay", None, roles))


class Runner:
    def __init__(self, benches: Benches, replay: Replay, *, may_sleep: bool) -> None:
        self._benches, self._replay, self._workspace = benches, replay, benches.workspace
        self._values = self._workspace.config.values
        self._sleep_seconds = max(self._values.wait_on_limit_seconds, A_DAY if may_sleep else 0)
        self._failures: Counter[str] = Counter()
        self._problem: Problem | None = None
        self._saving, self._scoring = threading.Lock(), threading.Lock()

    def run(self) -> Problem | None:
        """Does all that can be done now. Returns what kept the rest from being done, if anything."""
        for past in self._replay.tasks:
            self._count_what_a_kill_left(past)
        # Turns that run side by side could each spend all that is left of the cap.
        workers = 1 if self._values.task_max_tokens else self._values.max_parallel
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(self._do_task, self._replay.tasks))
        if not self._replay.attempts_left:
            return None
        if self._workspace.interrupted.is_set():
            return Problem("INTERRUPTED", "Interrupted.", retryable=True)
        if self._is_at_the_cap():
            message = f"The replay has reached task_max_tokens = {self._values.task_max_tokens}. Raise that."
            return Problem("BUDGET_EXHAUSTED", message)
        return self._problem

    def _count_what_a_kill_left(self, past: PastTask) -> None:
        """Closes the operations that were cut short, so that the cap counts their tokens."""
        for implementer in (None, *self._replay.implementers):
            if not self._benches.exists(self._name(past, implementer)):
                continue
            if implementer and self._replay.attempt(past, implementer).stage == "ended":
                continue
            if self._is_done(past, implementer):
                self._benches.remove(self._name(past, implementer))
                continue
            bench = self._open(past, implementer)
            if bench.tasks.tip(_TASK):
                with claimed(bench, _TASK):
                    self._note(bench, past, implementer)

    def _do_task(self, past: PastTask) -> None:
        """With no implementer, a step is the writing of the request."""
        for implementer in (None, *self._replay.implementers):
            if self._is_done(past, implementer) or not self._may_start(past, implementer):
                continue
            try:
                if implementer:
                    self._attempt(past, implementer)
                else:
                    self._request(past)
            except Stopped:
                return
            except (RoleMuxError, OSError) as error:
                known = explained(error)
                self._fail(implementer, Problem(known.code, known.message, known.retryable))
            if self._is_done(past, implementer):
                self._failures[_who(implementer)] = 0
                self._benches.remove(self._name(past, implementer))

    def _is_done(self, past: PastTask, implementer: Profile | None) -> bool:
        if implementer is None:
            return self._replay.request(past).is_settled
        return implementer not in self._replay.unscored(past)

    def _may_start(self, past: PastTask, implementer: Profile | None) -> bool:
        if self._workspace.interrupted.is_set():
            return False
        if implementer and self._replay.attempt(past, implementer).stage == "ended":
            return True  # A score costs no token.
        if implementer and not self._replay.request(past).text:
            return False
        return self._failures[_who(implementer)] < _MOST_FAILURES_IN_A_ROW and not self._is_at_the_cap()

    def _request(self, past: PastTask) -> None:
        bench = self._ready_bench(past, None)
        work = partial(write_request, self._workspace, past, self._replay.suite)
        try:
            take_step(bench, _TASK, "implement", work, chained=True)
        finally:
            self._note(bench, past, None)
        self._note_halt(None, bench.tasks.load(_TASK).halt)

    def _attempt(self, past: PastTask, implementer: Profile) -> None:
        if self._replay.attempt(past, implementer).stage == "open" or not self._has_bench(past, implementer):
            bench = self._ready_bench(past, implementer)
            try:
                work_on(bench, _TASK)
            finally:
                self._note(bench, past, implementer)
        bench, attempt = self._open(past, implementer), self._replay.attempt(past, implementer)
        task = bench.tasks.load(_TASK)
        if attempt.stage == "open":
            self._note_halt(implementer, task.halt)
            return
        with self._scoring:  # Tests that run side by side may share a port, or run out of time.
            bench.announce(_TASK, "Run the hidden tests")
            first, final = score(self._benches, bench, task, past, self._replay.suite)
        self._save(
            past, implementer, replace(attempt, stage="scored", solved=final, solved_first_draft=first)
        )
        bench.announce(_TASK, "Solved" if final else "Not solved")

    def _ready_bench(self, past: PastTask, implementer: Profile | None) -> Workspace:
        """The step's bench, with a task that has today's limits."""
        if not self._has_bench(past, implementer):
            self._benches.make(self._name(past, implementer), past.parent, runs_tests=bool(implementer))
        bench = self._open(past, implementer)
        if not bench.tasks.tip(_TASK):
            text, checks = "Write the request for a past commit.", []
            if implementer:
                text = self._replay.request(past).text
                checks = [self._benches.command_for(bench, check) for check in past.checks]
            terms = [partial(_with_models, bench.config, implementer)]
            starting.start_task(
                bench, text, scope=None, quick=True, checks=checks, task_id=_TASK, worktree=True, terms=terms
            )
        with claimed(bench, _TASK) as task:
            allow_a_large_copy(bench, task)
            bench.record(_TASK, "Take the replay's limits", self._with_limits)
        return bench

    def _with_limits(self, task: Task) -> Task:
        """The task may spend what is left of the replay's cap."""
        cap = self._values.task_max_tokens
        if cap:
            cap += task.usage().tokens.total_tokens - self._spent()
        if task.halt and task.halt.limit == "task_max_tokens":
            task = without_halt(task)
        settings = replace(task.settings, task_max_tokens=cap, wait_on_limit_seconds=self._sleep_seconds)
        return replace(task, settings=settings)

    def _spent(self) -> int:
        with self._saving:
            return self._replay.usage.tokens.total_tokens

    def _is_at_the_cap(self) -> bool:
        return 0 < self._values.task_max_tokens <= self._spent()

    def _name(self, past: PastTask, implementer: Profile | None) -> str:
        return f"{self._replay.id} {past.commit} {_who(implementer)}"

    def _has_bench(self, past: PastTask, implementer: Profile | None) -> bool:
        return self._benches.exists(self._name(past, implementer))

    def _open(self, past: PastTask, implementer: Profile | None) -> Workspace:
        replay = self._replay
        config = config_for(self._workspace, implementer or replay.implementers[0], replay.reviewer)
        label = f"{replay.tasks.index(past) + 1}/{len(replay.tasks)}"
        if implementer:
            label += f" {implementer.label}"
        return self._benches.open(self._name(past, implementer), config, label)

    def _note(self, bench: Workspace, past: PastTask, implementer: Profile | None) -> None:
        task = bench.tasks.load(_TASK)
        if implementer:
            self._save(past, implementer, attempt_in(bench, task))
            return
        with self._saving:
            self._replay.requests[past.commit] = request_in(task)
            save_replay(self._workspace.repo, self._replay)

    def _save(self, past: PastTask, implementer: Profile, attempt: Attempt) -> None:
        with self._saving:
            self._replay.attempts.setdefault(past.commit, {})[implementer.label] = attempt
            save_replay(self._workspace.repo, self._replay)

    def _note_halt(self, implementer: Profile | None, halt: Halt | None) -> None:
        if halt:
            self._fail(implementer, Problem(halt.code, halt.message, retryable=True, retry_at=halt.retry_at))

    def _fail(self, implementer: Profile | None, problem: Problem) -> None:
        self._failures[_who(implementer)] += 1
        self._problem = problem


def _who(implementer: Profile | None) -> str:
    return implementer.label if implementer else _PLANNER


def _with_models(config: Config, implementer: Profile | None, task: Task) -> Task:
    """An attempt's task gets an implementer with no fallback, whose work would count as its own.

    A request's task gets the planner.
    """
    profiles, budgets = dict(task.settings.profiles), dict(task.settings.budgets)
    if implementer:
        profiles["implementer"] = replace(implementer, fallback=())
    elif planner := config.profile("planner"):
        profiles["planner"], budgets["planner"] = planner, config.budget("planner")
    return replace(task, settings=replace(task.settings, profiles=profiles, budgets=budgets))
