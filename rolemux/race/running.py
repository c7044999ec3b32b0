"""The first operation of a race's task: enter the candidates, run them, and take over the winner's change."""

import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rolemux.config.flags import with_models
from rolemux.engine import author, starting
from rolemux.engine.applying import apply_in_worktree
from rolemux.engine.driver import check_review_and_fix
from rolemux.engine.operation import Halted, Operation
from rolemux.engine.scheduler import chain
from rolemux.engine.setting_up import build_worktree
from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.changes import read_change
from rolemux.gitstore.merging import carry
from rolemux.outcome import Advisory, explained
from rolemux.providers.registry import check_provider
from rolemux.race import rules
from rolemux.race.judging import choose_winner
from rolemux.tasks.ids import child_id
from rolemux.tasks.roles import Profile
from rolemux.tasks.task import Task
from rolemux.tasks.turns import INTERRUPTED
from rolemux.text import listed
from rolemux.tree.base_files import start_of
from rolemux.tree.place import is_ready, require_trusted
from rolemux.tree.recorded import inspect_records
from rolemux.workspace.workspace import Workspace, new_mark


def entrants(workspace: Workspace, named: Sequence[Profile]) -> list[Profile]:
    """The profiles of a race that may start, shuffled so that a label says nothing of its model."""
    if len(named) > len(rules.LABELS):
        raise RoleMuxError("USAGE", f"A race has at most {len(rules.LABELS)} candidates.")
    profiles = []
    for each in named:
        check_provider(each.provider, workspace.config, where="In --implementer, ")
        if profile := with_models(workspace.config, {"implementer": each}).profile("implementer"):
            profiles.append(profile)
    random.shuffle(profiles)
    return profiles


def enter_candidates(workspace: Workspace, root: Task) -> None:
    """Records a task for each entrant that has none yet, as after a kill."""
    race = root.race
    if race is None or not race.entrants:
        return
    assert root.work.base_commit
    with refs.writing(workspace.repo):
        for label, profile in zip(race.labels, race.entrants, strict=True):
            candidate = rules.candidate_task(root, label, profile, new_mark())
            if not workspace.tasks.tip(candidate.id):
                starting.settle_in_worktree(workspace, candidate, root.work.base_commit)
        subject = f"Enter {len(race.labels)} candidates"
        workspace.record(root.id, subject, lambda task: rules.with_race(task, entrants=()))


def race_or_implement(operation: Operation) -> None:
    """Writes a task's change: by a race until it has a winner's, and otherwise by the implementer's turn.

    Each part of a race records its result, so that a retry repeats none that has ended.
    """
    race = operation.task.race
    if race is None or race.taken_over:
        author.implement(operation)
        return
    if not race.winner:
        # A candidate that has done its writing would not hear them, so they then wait for the winner.
        candidates = operation.workspace.family(operation.task.id).candidates.values()
        if not any(each.phase in ("code_review", "raced") for each in candidates):
            operation.take_notes()
        enter_candidates(operation.workspace.checkout, operation.task)
        _for_each_candidate(operation, partial(_prepare, operation))
        _for_each_candidate(operation, partial(_run, operation.workspace.checkout))
        choose_winner(operation)
    if operation.task.is_running:
        _take_over(operation)


def _for_each_candidate(operation: Operation, work: Callable[[str], list[Advisory]]) -> None:
    """Does `work` for all candidates, side by side. One that fails does not stop the others."""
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
        for each in advisories:
            operation.advisories.append(Advisory(each.code, f"Candidate {label}: {each.message}"))
    if operation.is_stopped():
        raise Halted(INTERRUPTED)


def _prepare(operation: Operation, task_id: str) -> list[Advisory]:
    """Builds a candidate's worktree. All exist before any model starts, so that each can hide the others."""
    workspace, root = operation.workspace.checkout, operation.task
    with workspace.claim(task_id):
        if (old := workspace.tasks.load(task_id)).phase == "abandoned":
            return []
        require_trusted(workspace, old)
        workspace.record(task_id, "Follow the race's task", lambda task: rules.in_step(task, root))
        family = workspace.family(task_id)
        if family.elsewhere:  # Its race has moved here.
            inspect_records(workspace, family)
            apply_in_worktree(workspace, family)
        build_worktree(workspace, task_id)
    return []


def _run(workspace: Workspace, task_id: str) -> list[Advisory]:
    if workspace.interrupted.is_set() or not is_ready(workspace, workspace.tasks.load(task_id)):
        return []  # If it has no worktree here, `_prepare` has said why.
    return chain(workspace, task_id, check_review_and_fix)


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
        f"Take over candidate {race.winner}'s change", lambda task: rules.taken_over(task, winner)
    )
