"""A task's change as its record holds it, and the commits that have come of it."""

from collections.abc import Iterator
from contextlib import suppress

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, afters, befores, read_change
from rolemux.gitstore.commits import is_ancestor
from rolemux.gitstore.inspection import inspected_states
from rolemux.gitstore.local_record import read_local
from rolemux.gitstore.merging import carry
from rolemux.gitstore.notes import read_notes
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.revisions import rewrite_of
from rolemux.gitstore.trees import Entry
from rolemux.tasks.approval import approvals_in, approved_task
from rolemux.tasks.family import Family
from rolemux.tasks.rebasing import base_commit_of
from rolemux.tasks.task import Task
from rolemux.tree.place import commit_named, line_here
from rolemux.workspace.workspace import Workspace


def recorded_change(repo: Repository, family: Family, task: Task) -> Change:
    """The task's change as last recorded. A plan's is its integration's, or else the sum of its units'."""
    if task.is_plan and family.integration:
        task = family.integration
    if task.work.snapshot or not (task.is_plan or task == family.integration):
        return read_change(repo, task.work.snapshot)
    before: dict[str, Entry | None] = {}
    after: dict[str, Entry | None] = {}
    for unit in family.units_as_they_wrote:
        change = read_change(repo, unit.work.snapshot)
        before = befores(change) | before
        after = after | afters(change)
    return {path: (before[path], after[path]) for path in sorted(before) if before[path] != after[path]}


def began_on(workspace: Workspace, family: Family) -> str:
    """The commit that the change is based on. HEAD stands in where only another clone knows that.

    For a stacked task, that is the commit of the task beneath it, once there is one.
    """
    name = family.root.work.stacked_on
    if commit := base_commit_of(family):
        beneath = workspace.family(name) if name and workspace.tasks.tip(name) else None
        if beneath and not landed_through(workspace, beneath, commit):
            return next(_commits_holding(workspace, beneath), commit)
        return commit
    line = read_local(workspace.repo, family.root.id).line
    if line and line.began_on and workspace.repo.commit_id(line.began_on):
        return line.began_on
    return commit_named(workspace, None, "HEAD")


def _commits_holding(workspace: Workspace, family: Family) -> Iterator[str]:
    """The family's own commits, then those of its follow-ups."""
    yield from noted_commits(workspace.repo, family)
    for later in follow_ups(workspace, family.root):
        yield from _commits_holding(workspace, later)


def noted_commits(repo: Repository, family: Family) -> list[str]:
    """The commits, on any branch, whose note records the family's approval."""
    task = approved_task(family)
    if task is None:
        return []
    gate = task.gates[-1]
    commits = []
    for commit, lines in read_notes(repo).items():
        keys = [approval.key for approval in approvals_in(lines)]
        if (family.root.id, gate.id, gate.decided_at) in keys and repo.commit_id(commit):
            commits.append(commit)
    return commits


def noted_commit(repo: Repository, family: Family, tip: str | None) -> str | None:
    """The commit of the family's approval, if `tip` has it."""
    return next((each for each in noted_commits(repo, family) if is_ancestor(repo, each, tip)), None)


def has_landed(repo: Repository, family: Family, tip: str | None) -> bool:
    """Whether `tip` has the change: as its own commit, rewritten, squashed, or committed by hand."""
    if tip is None:
        return False
    for commit in noted_commits(repo, family):
        if is_ancestor(repo, commit, tip) or rewrite_of(repo, commit, tip):
            return True
    change = recorded_change(repo, family, family.root)
    merged = carry(repo, change, repo.tree_id(tip), history=tip)
    return bool(change) and not merged.conflicts and merged.tree == repo.tree_id(tip)


def follow_ups(workspace: Workspace, earlier: Task) -> list[Family]:
    """Those that were made or applied here. A damaged one is none."""
    families = []
    for task_id in workspace.tasks.ids():
        with suppress(RoleMuxError):
            task = workspace.tasks.load(task_id)
            if task.follows == earlier.id and line_here(workspace, task):
                families.append(workspace.family(task_id))
    return families


def landed_through(workspace: Workspace, family: Family, tip: str | None) -> str | None:
    """The task whose change in `tip` holds the family's: its own root, or a follow-up that took it over."""
    if has_landed(workspace.repo, family, tip):
        return family.root.id
    if noted_commits(workspace.repo, family):
        return None
    for later in follow_ups(workspace, family.root):
        if name := landed_through(workspace, later, tip):
            return name
    return None


def task_beneath(workspace: Workspace, family: Family) -> Family | None:
    """The one that has to land first: that of `--from`, or the one on whose commit a follow-up began."""
    root = family.root
    name = root.work.stacked_on or root.follows
    if not (name and workspace.tasks.tip(name)):
        return None
    beneath = workspace.family(name)
    if root.work.stacked_on or base_commit_of(family) in noted_commits(workspace.repo, beneath):
        return beneath
    return None


def inspect_records(workspace: Workspace, family: Family) -> None:
    """Refuses a record from elsewhere that is unfit, since a plain `git fetch` can bring anything."""
    for task_id in family.elsewhere:
        inspected_states(workspace.repo, task_id, workspace.tasks.tip(task_id) or "")
