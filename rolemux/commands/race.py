"""Starting a race, `compare`, and `pick`."""

import random
from collections.abc import Sequence

from msgspec import Struct

from rolemux.config.flags import with_models
from rolemux.engine import starting
from rolemux.engine.detaching import detach_operation
from rolemux.engine.racing import files_of
from rolemux.engine.recovery import recovered
from rolemux.engine.scheduler import run_to_a_stop
from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.diffs import file_diffs
from rolemux.outcome import Confirm, Outcome
from rolemux.providers.registry import check_provider
from rolemux.tasks import races
from rolemux.tasks.ids import root_id
from rolemux.tasks.roles import Profile
from rolemux.tasks.standing import Standing, about, as_it_stands
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import FINAL, CheckRun, Race, Task, with_kind
from rolemux.tree.place import require_here, worktree_path
from rolemux.tree.view import view
from rolemux.workspace.activity import with_open_turns_counted
from rolemux.workspace.workspace import Workspace, new_mark


class Candidate(Struct, frozen=True):
    label: str
    id: str
    implementer: str
    result: races.Result
    problem: str
    checks: tuple[CheckRun, ...]
    changed_files: tuple[str, ...]
    added: int
    removed: int
    total_tokens: int
    cost_usd: float | None
    seconds: float
    """In its model's turns."""
    worktree: str | None


class Comparison(Struct, frozen=True):
    candidates: list[Candidate]
    winner: str
    chosen_by: str | None
    judges_choice: str
    summary: str
    """The judge's reasons."""


def entrants(workspace: Workspace, named: Sequence[Profile], *, is_plan: bool) -> list[Profile]:
    """The profiles of a race that may start, in the order of their labels."""
    if is_plan:
        raise RoleMuxError(
            "USAGE", "Several --implementer flags start a race, which needs --quick or --scope."
        )
    if len(named) > len(races.LABELS):
        raise RoleMuxError("USAGE", f"A race has at most {len(races.LABELS)} candidates.")
    for each in named:
        check_provider(each.provider, workspace.config, where="In --implementer, ")
    profiles = [with_models(workspace.config, {"implementer": each}).profile("implementer") for each in named]
    return random.sample([each for each in profiles if each], len(named))


def enter(workspace: Workspace, root: Task, profiles: Sequence[Profile]) -> None:
    """Makes a race of a task that has only just been recorded."""
    race = Race(tuple(races.LABELS[: len(profiles)]))
    with refs.writing(workspace.repo):
        root = workspace.record(
            root.id, f"Make it a race of {len(profiles)}", lambda task: with_kind(task, race=race)
        )
        assert root.work.base_commit
        for label, profile in zip(race.labels, profiles, strict=True):
            candidate = races.candidate_task(root, label, profile, new_mark())
            starting.settle_in_worktree(workspace, candidate, root.work.base_commit)


def compare(workspace: Workspace, task_id: str) -> Outcome[Comparison]:
    root, race = _race_of(workspace, task_id)
    rows = [_row(workspace, label, each.id) for label, each in workspace.family(root.id).candidates.items()]
    return Outcome(
        Comparison(rows, race.winner, race.chosen_by, race.judges_choice, race.reasons), about(root)
    )


def _race_of(workspace: Workspace, task_id: str) -> tuple[Task, Race]:
    root = workspace.tasks.load(root_id(workspace.tasks.load(task_id).id))
    if root.race is None:
        message = f"{root.id} is no race. Start one with `rolemux run` and several --implementer flags."
        raise RoleMuxError("WRONG_PHASE", message)
    return root, root.race


def _row(workspace: Workspace, label: str, task_id: str) -> Candidate:
    family = workspace.family(task_id)
    task = as_it_stands(family, with_open_turns_counted(workspace, family.root))
    diffs = file_diffs(workspace.repo, task.work.snapshot) if task.work.snapshot else []
    used = task.usage().counts()
    return Candidate(
        label=label,
        id=task.id,
        implementer=task.served_profile("implementer").label,
        result=races.result_of(task),
        problem=races.trouble_of(task),
        checks=task.checks.runs,
        changed_files=task.work.changed_files,
        added=sum(diff.added for diff in diffs),
        removed=sum(diff.removed for diff in diffs),
        total_tokens=used.total_tokens,
        cost_usd=used.cost_usd,
        seconds=used.seconds,
        worktree=worktree_path(workspace, task),
    )


def pick(
    workspace: Workspace, task_id: str, label: str, confirm: Confirm, *, detach: bool = False
) -> Outcome[Standing]:
    """The picked change goes through the checks and a review of its own."""
    root, race = _race_of(workspace, task_id)
    label = label.strip().lower().removeprefix(f"{root.id}--")
    candidate = _pickable(workspace, root, label)
    model = candidate.served_profile("implementer").label
    instead = f" It replaces candidate {race.winner}, with its fixes and its review." if race.winner else ""
    confirm(
        f"This makes candidate {label} ({model}) the change of {root.id}.{instead * (race.winner != label)}"
    )
    with workspace.claiming([root, candidate]):
        root, race = _race_of(workspace, task_id)
        require_here(workspace, root)
        files_of(workspace, root, _pickable(workspace, root, label))
        if race.winner != label:
            _require_no_edits(workspace, root)
            subject = f"Pick candidate {label}"
            workspace.record_over(root, races.picked(recovered(workspace, root), label), subject)
        return (
            detach_operation(workspace, root.id, "run")
            if detach
            else run_to_a_stop(workspace, root.id, "pick")
        )


def _pickable(workspace: Workspace, root: Task, label: str) -> Task:
    candidates = workspace.family(root.id).candidates
    if root.phase in FINAL:
        raise refusal(root, "pick", "it is finished")
    if label not in candidates:
        message = f"{root.id} has no candidate {label[:80]!r}. Choose from {', '.join(candidates)}."
        raise RoleMuxError("USAGE", message)
    if not candidates[label].work.changed_files:
        raise RoleMuxError(
            "USAGE", f"Candidate {label} has changed nothing. See `rolemux compare {root.id}`."
        )
    return candidates[label]


def _require_no_edits(workspace: Workspace, root: Task) -> None:
    if root.work.baseline_fixed and view(workspace, root).edited:
        message = (
            f"{worktree_path(workspace, root)} holds edits that {root.id} has not recorded. "
            f"Take them back, or have `rolemux resume {root.id}` record them, then pick again."
        )
        raise RoleMuxError("LOCAL_EDITS", message)
