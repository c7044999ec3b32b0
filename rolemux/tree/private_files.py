"""The person's secret files that a role must not read: those in a change, and those beside it."""

from rolemux.gitstore.changes import read_change
from rolemux.gitstore.trees import SUBMODULE, TreeReader, read_blob
from rolemux.tasks.task import Task
from rolemux.tree.place import line_here
from rolemux.tree.untracked_secrets import is_secret
from rolemux.workspace.workspace import Workspace


def private_files(workspace: Workspace, task: Task) -> list[str]:
    """No file that a model wrote or a commit holds is one, or a name could keep code from its review."""
    line = line_here(workspace, task)
    paths = list(line.worktree.left_out) if line else []
    is_all_theirs = task.is_review and not task.work.base_commit
    if not (is_all_theirs or task.work.edited_between_turns):
        return paths
    repo = workspace.repo
    reader, head = TreeReader(repo), workspace.checkout.repo.commit_id("HEAD")
    for path, (old, new) in read_change(repo, task.work.snapshot).items():
        if old or not new or new.mode == SUBMODULE or (head and reader.file(repo.tree_id(head), path)):
            continue
        if not is_all_theirs and task.work.edited_between_turns.get(path) != "all":
            continue
        if is_secret(path, read_blob(repo, new.id)):
            paths.append(path)
    return paths
