"""The files of a change that the person's settings keep from every role, and so from a prompt."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rolemux.config.disk import replace_bytes
from rolemux.config.files import PROJECT_FILE_NAME, config_files, read_table
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, read_change
from rolemux.gitstore.diffs import renames
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import SUBMODULE, Entry, TreeReader, read_blob
from rolemux.sandbox.forbidden import matches
from rolemux.sandbox.vendor_rules import unreadable_paths
from rolemux.tasks.task import ReviewKind, Task
from rolemux.workspace.workspace import Workspace


def denied_files(workspace: Workspace, task: Task) -> set[str]:
    """Those that a rule names, or that were moved from such a path.

    A file that a model created is not one, or its name could keep code from its review.
    """
    repo, root = workspace.repo, workspace.checkout.repo.root
    change = read_change(repo, task.work.snapshot)
    rules = _rules(workspace, task, change)
    denied = set()
    for path, (old, _) in change.items():
        is_the_persons = (
            task.work.edited_between_turns.get(path) == "all" or path in task.work.already_modified
        )
        if (old or task.is_review or is_the_persons) and matches(rules, root / path):
            denied.add(path)
    moved = renames(repo, change) if denied else {}
    return denied | {new for new, old in moved.items() if old in denied}


def _rules(workspace: Workspace, task: Task, change: Change) -> tuple[str, ...]:
    """The checkout's. Commits under review can neither add a rule, which would hide code, nor lift one."""
    repo, root = workspace.repo, workspace.checkout.repo.root
    rules = _rules_by_file(root, config_files(root))
    if isinstance(task.kind, ReviewKind):
        last = (task.kind.has_gate and task.work.base_commit) or workspace.checkout.repo.commit_id("HEAD")
        for path, (old, _) in change.items():
            if last and root / path in rules:
                versions = (old, TreeReader(repo).file(last, path))
                before, after = (_rules_in(repo, entry, path, root) for entry in versions)
                rules[root / path] = (rules[root / path] - after) | before
    return tuple(sorted(set().union(*rules.values())))


def _rules_by_file(root: Path, own_files: list[Path]) -> dict[Path, set[str]]:
    rules = unreadable_paths(root)
    for file in own_files:
        rules[file] = {os.path.realpath(root / os.path.expanduser(each)) for each in _hidden_in(file)}
    return rules


def _hidden_in(file: Path) -> list[str]:
    with suppress(RoleMuxError):  # An earlier version may be broken.
        match read_table(file):
            case {"sandbox": {"hidden": list(hidden)}}:
                return list(map(str, hidden))
    return []


def _rules_in(repo: Repository, settings: Entry | None, path: str, root: Path) -> set[str]:
    """What the file at `path` would keep from the roles if it were that version."""
    if settings is None or settings.mode == SUBMODULE:
        return set()
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        replace_bytes(folder / path, read_blob(repo, settings.id))
        rules = _rules_by_file(folder, [folder / PROJECT_FILE_NAME]).get(folder / path, ())
        return {each.replace(str(folder), str(root), 1) for each in rules}
