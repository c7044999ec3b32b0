"""The tasks whose unapproved work lies in the person's checkout, where a hook of theirs could run it."""

from rolemux.gitstore.changes import befores, read_change
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import hashed_files
from rolemux.gitstore.trees import tree_of, versions_in
from rolemux.tasks.family import Family
from rolemux.tasks.task import ReviewKind, Task
from rolemux.tree.place import is_mirrored
from rolemux.workspace.workspace import Workspace


def unapproved_in_checkout(workspace: Workspace) -> list[str]:
    """Their ids. A task that is at work counts, since its next step may arrive at any moment."""
    checkout = workspace.checkout
    found = []
    for family in checkout.families([]):
        if _may_hold_a_models_work(family) and is_mirrored(checkout, family.root):
            is_abandoned = family.root.phase == "abandoned"
            if any(_shows(checkout.repo, task, is_abandoned) for task in family.members):
                found.append(family.root.id)
    return found


def _may_hold_a_models_work(family: Family) -> bool:
    kind = family.root.kind
    if isinstance(kind, ReviewKind) and not kind.may_fix:
        return False
    return (family.integration or family.root).phase != "completed"


def _shows(repo: Repository, task: Task, is_abandoned: bool) -> bool:
    """What the person has edited or committed of an abandoned change is their own."""
    if task.is_running:
        return True
    change = read_change(repo, task.work.snapshot)
    on_disk = hashed_files(repo, repo.root, befores(change))
    if not is_abandoned:
        return any(on_disk[path] != before for path, (before, _) in change.items())
    committed = versions_in(repo, tree_of(repo, repo.commit_id("HEAD")), change)
    return any(on_disk[path] == after != committed[path] for path, (_, after) in change.items())
