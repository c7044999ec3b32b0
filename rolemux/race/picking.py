"""A person's part in a race: comparing the candidates, and picking one."""

from msgspec import Struct

from rolemux.engine.recovery import claimed
from rolemux.errors import RoleMuxError
from rolemux.gitstore.diffs import file_diffs
from rolemux.outcome import Confirm, Outcome
from rolemux.race import rules
from rolemux.race.running import files_of
from rolemux.tasks.family import CandidateResult, as_it_stands, result_of
from rolemux.tasks.ids import root_id
from rolemux.tasks.standing import about
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import FINAL, CheckRun, Race, Task
from rolemux.tree.place import worktree_path
from rolemux.tree.view import view
from rolemux.workspace.activity import with_open_turns_counted
from rolemux.workspace.workspace import Workspace


class Candidate(Struct, frozen=True):
    """One row of `compare`."""

    label: str
    id: str
    implementer: str
    result: CandidateResult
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


class RaceComparison(Struct, frozen=True):
    candidates: list[Candidate]
    winner: str
    chosen_by: str | None
    judges_choice: str
    summary: str
    """The judge's reasons."""


def compare(workspace: Workspace, task_id: str) -> Outcome[RaceComparison]:
    root, race = _race_of(workspace, task_id)
    rows = [_row(workspace, label, each.id) for label, each in workspace.family(root.id).candidates.items()]
    return Outcome(
        RaceComparison(rows, race.winner, race.chosen_by, race.judges_choice, race.reasons), about(root)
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
        result=result_of(task),
        problem=rules.trouble_of(task),
        checks=task.checks.runs,
        changed_files=task.work.changed_files,
        added=sum(diff.added for diff in diffs),
        removed=sum(diff.removed for diff in diffs),
        total_tokens=used.total_tokens,
        cost_usd=used.cost_usd,
        seconds=used.seconds,
        worktree=worktree_path(workspace, task),
    )


def record_pick(workspace: Workspace, task_id: str, label: str, confirm: Confirm) -> Task:
    """Makes a candidate the winner, and returns the race's task, whose next step takes the change over."""
    root, race = _race_of(workspace, task_id)
    label = label.strip().lower().removeprefix(f"{root.id}--")
    candidate = _pickable(workspace, root, label)
    model = candidate.served_profile("implementer").label
    effect = f"This makes candidate {label} ({model}) the change of {root.id}."
    if race.winner and race.winner != label:
        effect += f" It replaces candidate {race.winner}, with its fixes and its review."
    confirm(effect)
    with claimed(workspace, root.id) as root, workspace.claim(candidate.id):
        files_of(workspace, root, _pickable(workspace, root, label))
        if root.race and root.race.winner == label:
            return root
        _require_no_edits(workspace, root)
        return workspace.record_over(root, rules.picked(root, label), f"Pick candidate {label}")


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
