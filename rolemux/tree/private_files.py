"""The person's secret files that a role must not read: those in a change, and those beside it."""

from rolemux.gitstore.changes import Change, diff, read_change
from rolemux.gitstore.local_record import Line
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.revisions import has_other_authors
from rolemux.gitstore.trees import SUBMODULE, Entry, read_blob, tree_of, versions_in
from rolemux.tasks.task import Task
from rolemux.tree.line import is_readable, shares_of_others
from rolemux.tree.place import line_here
from rolemux.tree.untracked_secrets import is_secret
from rolemux.workspace.workspace import Workspace


def private_files(workspace: Workspace, task: Task) -> list[str]:
    """No file of a model's or of somebody else's commit is one, or a name could keep code from its review."""
    repo, line = workspace.checkout.repo, line_here(workspace, task)
    paths = list(line.worktree.left_out) if line else []
    line = line if line and is_readable(repo, line) else None
    if task.is_review:
        return paths + _in_a_review(repo, task, line)
    if line and line.mirror:
        paths += _edited_before(repo, task, line)
    if persons := {path for path, share in task.work.edited_between_turns.items() if share == "all"}:
        change = read_change(repo, task.work.snapshot)
        paths += _secret(repo, {path: sides for path, sides in change.items() if path in persons})
    return paths


def _edited_before(repo: Repository, task: Task, line: Line) -> list[str]:
    """Those with uncommitted edits from before the task, unless its scope names one or it has changed one."""
    earlier, own = diff(repo, tree_of(repo, line.base), line.start), {*task.scope, *task.work.changed_files}
    return list(_secret(repo, {path: (None, new) for path, (_, new) in earlier.items() if path not in own}))


def _in_a_review(repo: Repository, task: Task, line: Line | None) -> list[str]:
    secrets = _secret(repo, read_change(repo, task.work.snapshot))
    if secrets and line:
        secrets = {path: secrets[path] for path in shares_of_others(repo, line, secrets)}
    is_staged = task.only_gives_a_verdict  # Then its commit stands for the index.
    commit = (None if is_staged else task.work.base_commit) or repo.commit_id("HEAD")
    if not (secrets and commit and has_other_authors(repo, commit, besides=line.began_on if line else None)):
        return list(secrets)
    committed = versions_in(repo, repo.tree_id(commit), secrets)
    return [path for path, (before, _) in secrets.items() if committed[path] == before]


def _secret(repo: Repository, change: Change) -> Change:
    """The diff of a file that was a secret shows it as much as that of one that has become one."""

    def is_one(path: str, entry: Entry | None) -> bool:
        return entry is not None and entry.mode != SUBMODULE and is_secret(path, read_blob(repo, entry.id))

    return {path: sides for path, sides in change.items() if any(is_one(path, each) for each in sides)}
