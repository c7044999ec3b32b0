"""Whether a `--worktree` task's base holds somebody else's code.

It is settled when the base is chosen, so that a task's rights do not change when the person switches branch.
"""

from rolemux.gitstore.local_record import read_local
from rolemux.gitstore.revisions import has_other_authors
from rolemux.outcome import Advisory
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import Task
from rolemux.tree.place import line_here
from rolemux.workspace.workspace import Workspace


def is_others_base(workspace: Workspace, task: Task, commit: str) -> bool:
    """What the person has checked out is not, since a mirrored task would run it too."""
    repo, commits = workspace.checkout.repo, {commit}
    while task.work.stacked_on and (beneath := workspace.tasks.find(task.work.stacked_on)):
        task = beneath
        if task.is_review and task.work.base_commit:
            commits.add(task.work.base_commit)
    head = repo.commit_id("HEAD")
    return any(has_other_authors(repo, each, besides=head) for each in commits if each != head)


def inherits_others_base(workspace: Workspace, task: Task, commit: str) -> bool:
    """The same where an earlier line has chosen the base, as for a follow-up or a race's candidate."""
    lines = (read_local(workspace.repo, root_id(name)).line for name in (task.id, task.follows) if name)
    may_be = any(line and (line.on_others_code or line.branch) for line in lines)
    return may_be and is_others_base(workspace, task, commit)


def fewer_rights(workspace: Workspace, task: Task) -> list[Advisory]:
    line = line_here(workspace, task)
    if not (line and line.on_others_code):
        return []
    message = (
        "The base has commits that may be somebody else's, so no set-up runs, and no command gets a host, a "
        "port or a .env. Your hooks do not run for a commit on a new branch. To give that code your usual "
        "rights, check it out and start a task there."
    )
    return [Advisory("SOMEBODY_ELSES", message)]
