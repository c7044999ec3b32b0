"""The person's secret files that a role must not read: those in a change, and those beside it."""

import os
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from rolemux.config.disk import replace_bytes
from rolemux.gitstore.changes import Change, read_change
from rolemux.gitstore.trees import SUBMODULE, TreeReader, read_blob
from rolemux.sandbox.forbidden import matches
from rolemux.sandbox.vendor_rules import unreadable_paths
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


def denied_files(workspace: Workspace, task: Task, change: Change) -> set[str]:
    """The paths of `change` that `sandbox.hidden` or a vendor's rules keep from every role.

    A file that a model created is not one, for the same reason.
    """
    root = workspace.checkout.repo.root
    rules, hidden = unreadable_paths(root), workspace.config.values.sandbox.hidden
    patterns = [os.path.realpath(root / os.path.expanduser(each)) for each in hidden]
    whole = read_change(workspace.repo, task.work.snapshot)
    if task.is_review and task.work.base_commit:
        # Commits that are checked out may bring rules of their own, which must not hide their code.
        for path, (old, _) in whole.items():
            if rules.pop(root / path, None) is not None and old:
                patterns += _rules_in(read_blob(workspace.repo, old.id), path, root)
    denied = (*patterns, *chain.from_iterable(rules.values()))
    persons = {*task.work.edited_between_turns, *task.work.already_modified}
    created = {path for path, (old, _) in whole.items() if not (old or task.is_review or path in persons)}
    return {path for path in change if path not in created and matches(denied, root / path)}


def _rules_in(settings: bytes, path: str, root: Path) -> list[str]:
    """What the settings file at `path` would keep from the roles if it had that content."""
    with TemporaryDirectory() as folder:
        file = Path(folder, path)
        replace_bytes(file, settings)
        return [each.replace(folder, str(root), 1) for each in unreadable_paths(Path(folder))[file]]
