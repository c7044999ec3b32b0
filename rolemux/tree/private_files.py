"""The person's secret files that have joined a change only because git does not ignore them."""

import os

from rolemux.gitstore.changes import read_change
from rolemux.gitstore.trees import SUBMODULE, TreeReader, read_blob
from rolemux.key_forms import is_private_key
from rolemux.sandbox.keys import is_secret_file_name
from rolemux.tasks.task import Task
from rolemux.text import decode_leniently
from rolemux.workspace.workspace import Workspace

_BYTES_READ = 2000


def private_files(workspace: Workspace, task: Task) -> list[str]:
    """No file that a model wrote or a commit holds is one, or a name could keep code from its review."""
    is_all_theirs = task.is_review and not task.work.base_commit
    if not (is_all_theirs or task.work.edited_between_turns):
        return []
    repo, paths = workspace.repo, []
    reader, head = TreeReader(repo), workspace.checkout.repo.commit_id("HEAD")
    for path, (old, new) in read_change(repo, task.work.snapshot).items():
        if old or not new or new.mode == SUBMODULE or (head and reader.file(repo.tree_id(head), path)):
            continue
        if not is_all_theirs and task.work.edited_between_turns.get(path) != "all":
            continue
        start = decode_leniently(read_blob(repo, new.id)[:_BYTES_READ])
        if is_secret_file_name(os.path.basename(path)) or is_private_key(start):
            paths.append(path)
    return paths
