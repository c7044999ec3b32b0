"""The candidates as a race's judge is shown them: by label, and with none of their authors' own words."""

from collections.abc import Iterator

from rolemux.gitstore.changes import read_change
from rolemux.prompts.diff import diff_for_prompt
from rolemux.prompts.texts import fragment
from rolemux.tasks.races import survivors
from rolemux.tasks.task import Task
from rolemux.tree.place import worktree_path
from rolemux.workspace.workspace import Workspace


def candidates_text(workspace: Workspace, task: Task) -> Iterator[str]:
    candidates = workspace.family(task.id).candidates
    for label in survivors(candidates):
        candidate = candidates[label]
        diff = diff_for_prompt(
            workspace, task, f"judge/{label}", read_change(workspace.repo, candidate.work.snapshot)
        )
        folder = worktree_path(workspace, candidate) or "none on this machine"
        yield fragment("candidate", label=label, folder=folder, diff=diff)
