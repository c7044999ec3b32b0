"""The first operation of a race's task: run the candidates, choose one, and take over its change."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rolemux.engine.applying import apply_in_worktree
from rolemux.engine.ask import ask
from rolemux.engine.operation import Halted, Operation
from rolemux.engine.reading import read_judgement
from rolemux.engine.setting_up import build_worktree
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import read_change
from rolemux.gitstore.merging import carry
from rolemux.outcome import Advisory, Outcome, explained
from rolemux.tasks import races
from rolemux.tasks.ids import child_id
from rolemux.tasks.next_step import Step, next_step
from rolemux.tasks.standing import Standing, as_it_stands
from rolemux.tasks.steps import can_resume
from rolemux.tasks.task import Task
from rolemux.tasks.turns import INTERRUPTED, without_sessions
from rolemux.text import listed
from rolemux.tree.base_files import start_of
from rolemux.tree.place import line_here, require_trusted
from rolemux.tree.recorded import inspect_records
from rolemux.workspace.workspace import Workspace

TakeStep = Callable[[Workspace, str, Step], Outcome[Standing]]


def run_race(operation: Operation, take_step: TakeStep) -> None:
    """Each part records its result, so that a retry repeats none that has ended."""
    assert operation.task.race
    if not operation.task.race.winner:
        operation.take_notes()
        _for_each_candidate(operation, lambda task_id: _prepare(operation, task_id))
        _for_each_candidate(operation, lambda task_id: _run(operation.workspace.checkout, task_id, take_step))
        _choose(operation)
    if operation.task.is_running:
        _take_over(operation)


def _for_each_candidate(operation: Operation, work: Callable[[str], list[Advisory]]) -> None:
    """One that fails does not stop the others."""
    workspace = operation.workspace
    candidates = workspace.family(operation.task.id).candidates
    with ThreadPoolExecutor(workspace.config.values.max_parallel) as pool:
        working = {label: pool.submit(work, each.id) for label, each in candidates.items()}
    for label, future in working.items():
        try:
            advisories = future.result()
        except (RoleMuxError, OSError) as error:
            known = explained(error)
            advisories = [Advisory(known.code, known.message)]
        operation.advisories += [
            Advisory(each.code, f"Candidate {label}: {each.message}") for each in advisories
        ]
    if operation.is_stopped():
        raise Halted(INTERRUPTED)


def _prepare(operation: Operation, task_id: str) -> list[Advisory]:
    """All worktrees exist before any model starts, so that each sandbox can hide the others."""
    workspace, root = operation.workspace.checkout, operation.task
    with workspace.claim(task_id):
        if (old := workspace.tasks.load(task_id)).phase == "abandoned":
            return []
        require_trusted(workspace, old)
        workspace.record(task_id, "Follow the race's task", lambda task: races.in_step(task, root))
        family = workspace.family(task_id)
        if family.elsewhere:  # Its race has moved here.
            inspect_records(workspace, family)
            apply_in_worktree(workspace, family)
        build_worktree(workspace, task_id)
    return []


def _run(workspace: Workspace, task_id: str, take_step: TakeStep) -> list[Advisory]:
    advisories: list[Advisory] = []
    with workspace.claim(task_id):
        line = line_here(workspace, workspace.tasks.load(task_id))
        if line is None or line.worktree.stage != "ready":
            return []  # It has no worktree here, and `_prepare` has said why.
        task = as_it_stands(workspace.family(task_id), workspace.tasks.load(task_id))
        step: Step | None = "retry" if can_resume(task) else next_step(task).step
        while step and not workspace.interrupted.is_set():
            advisories += take_step(workspace, task_id, step).advisories
            step = next_step(workspace.tasks.load(task_id)).step
    return advisories


def _choose(operation: Operation) -> None:
    workspace = operation.workspace
    candidates = workspace.family(operation.task.id).candidates
    survivors = races.survivors(candidates)
    if not survivors:
        operation.record(
            "Stop: no candidate has passed", lambda task: races.without_a_winner(task, candidates)
        )
        return
    if len(survivors) == 1:
        subject = f"Candidate {survivors[0]} wins: no other passed the checks"
        operation.record(subject, lambda task: races.with_race(task, winner=survivors[0], chosen_by="checks"))
        return
    operation.take_notes()
    operation.record("Call the judge", lambda task: without_sessions(task, "judge"), quietly=True)
    (winner, reasons), ending = ask(operation, "judge", partial(read_judgement, workspace, survivors))
    subject = f"The judge chooses candidate {winner}: {reasons}"
    operation.record(subject, ending.counted, lambda task: races.judged(task, winner, reasons))


def files_of(workspace: Workspace, root: Task, candidate: Task) -> str:
    """The tree of the candidate's change on the task's start, which a rebase may have moved."""
    require_trusted(workspace, candidate)
    change = read_change(workspace.repo, candidate.work.snapshot)
    merged = carry(workspace.repo, change, start_of(workspace, root), history=root.work.base_commit)
    if merged.conflicts:
        message = f"{root.id} was rebased, and {candidate.id} conflicts there in {listed(merged.conflicts)}."
        raise RoleMuxError("CONFLICT", f"{message} Pick another candidate, or start a new task.")
    return merged.tree


def _take_over(operation: Operation) -> None:
    operation.require_files()
    workspace, task, race = operation.workspace, operation.task, operation.task.race
    assert race
    winner = workspace.tasks.load(child_id(task.id, race.winner))
    operation.tree.put(task, files_of(workspace, task, winner))
    operation.require_files()
    operation.record(
        f"Take over candidate {race.winner}'s change", lambda task: races.taken_over(task, winner)
    )
