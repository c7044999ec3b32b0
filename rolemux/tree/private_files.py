"""The person's secret files that a role must not read: those in a change, and those beside it."""

from rolemux.gitstore.changes import Change, afters, befores, diff, fetch_missing, read_change
from rolemux.gitstore.local_record import Line
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.revisions import Span, is_changed_by_others
from rolemux.gitstore.trees import SUBMODULE, Entry, read_blob, size_of_file, tree_of, versions_in
from rolemux.tasks.family import tree_owner
from rolemux.tasks.task import Task
from rolemux.tree.line import is_readable, shares_of_others
from rolemux.tree.other_tasks import work_of_other_tasks
from rolemux.tree.place import line_here
from rolemux.tree.untracked_secrets import is_secret
from rolemux.workspace.workspace import Workspace

_LARGEST_KEY_FILE = 1024 * 1024


def private_files(workspace: Workspace, task: Task) -> list[str]:
    """No file of a model's or of somebody else's commit is one, or a name could keep code from its review."""
    repo, line = workspace.checkout.repo, line_here(workspace, task)
    paths = list(line.worktree.left_out) if line else []
    line = line if line and is_readable(repo, line) else None
    if task.is_review:
        return paths + _in_a_review(repo, task, line)
    secrets = _beside_the_work(repo, task, line) if line and line.mirror else []
    if persons := {path for path, share in task.work.edited_between_turns.items() if share == "all"}:
        change = read_change(repo, task.work.snapshot)
        secrets += _secret(repo, {path: sides for path, sides in change.items() if path in persons})
    # A scope that names the file is meant to edit it.
    return paths + [path for path in dict.fromkeys(secrets) if path not in task.scope]


def _beside_the_work(repo: Repository, task: Task, line: Line) -> list[str]:
    """Those with uncommitted edits of the person's, which a mirrored task's tree has too."""
    tip, own = repo.tree_id(line.tip), set(task.work.changed_files)
    uncommitted = diff(repo, tree_of(repo, line.base), tip)
    secrets = _secret(repo, {path: (None, new) for path, (_, new) in uncommitted.items() if path not in own})
    if not secrets:
        return []
    since = {path: sides for path, sides in diff(repo, line.start, tip).items() if path in secrets}
    shares = shares_of_others(repo, line, since)
    of_models = work_of_other_tasks(repo, tree_owner(task), line, afters(secrets))
    of_models.update(path for path in since if shares.get(path) != "all")
    return [path for path in secrets if path not in of_models]


def _in_a_review(repo: Repository, task: Task, line: Line | None) -> list[str]:
    secrets = _secret(repo, read_change(repo, task.work.snapshot))
    if secrets and line:
        secrets = {path: secrets[path] for path in shares_of_others(repo, line, secrets)}
    is_staged = task.only_gives_a_verdict  # Then its commit stands for the index.
    commit = (None if is_staged else task.work.base_commit) or repo.commit_id("HEAD")
    if not (commit and line):
        return list(secrets)
    span, committed = Span(line.began_on, commit), versions_in(repo, repo.tree_id(commit), secrets)
    return [
        path
        for path, (_, after) in secrets.items()
        if after != committed[path] or not is_changed_by_others(repo, path, span)
    ]


def _secret(repo: Repository, change: Change) -> Change:
    """The diff of a file that was a secret shows it as much as that of one that has become one."""

    def is_one(path: str, entry: Entry | None) -> bool:
        if entry is None or entry.mode == SUBMODULE:
            return False
        is_small = size_of_file(repo, entry) <= _LARGEST_KEY_FILE
        return is_secret(path, read_blob(repo, entry.id) if is_small else b"")

    fetch_missing(repo, list(befores(change).values()))
    return {path: sides for path, sides in change.items() if any(is_one(path, each) for each in sides)}
