"""Starts a follow-up where the result of the completed task now is."""

from rolemux.engine import starting
from rolemux.engine.branch_fixes import branch_of, note_branch
from rolemux.engine.driver import require_providers
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import read_change
from rolemux.outcome import Advisory
from rolemux.tasks.follow_up import carrying, follow_up
from rolemux.tasks.rebasing import base_commit_of
from rolemux.tasks.task import Task, with_work
from rolemux.tree.line import committed_paths
from rolemux.tree.line_edits import line_for_a_follow_up
from rolemux.tree.place import has_worktree, is_mirrored, line_here, require_here, require_trusted
from rolemux.tree.recorded import has_landed, noted_commits
from rolemux.tree.removal import remove_worktree
from rolemux.tree.restoring import mirrored_line
from rolemux.tree.view import view
from rolemux.workspace.attachments import hand_on_attachments
from rolemux.workspace.workspace import Workspace, new_mark, timestamp


def start_follow_up(workspace: Workspace, last: Task, text: str) -> tuple[Task, list[Advisory]]:
    """Records a follow-up on the commit that holds the change, or else one that takes the change over.

    The advisories name what was saved or kept of the earlier task's worktree.
    """
    require_trusted(workspace, last)
    if not last.has_profile("implementer"):
        raise RoleMuxError("BAD_CONFIG", f"{last.id} had no implementer. Start a task with `rolemux run`.")
    family, checkout = workspace.family(last.id), workspace.checkout
    task = follow_up(family, last, text, starting.new_id(text), new_mark(), timestamp())
    require_providers(workspace, task)
    hand_on_attachments(workspace, last, task.id)
    repo, head, line = checkout.repo, checkout.repo.commit_id("HEAD"), line_here(checkout, last)
    if head and (has_landed(repo, family, head) or _is_committed_by_hand(checkout, last, head)):
        if has_worktree(checkout, last):
            return starting.settle_in_worktree(checkout, task, head), []
        name = line.worktree.name if line else task.id
        return starting.settle_in(checkout, task, mirrored_line(checkout, name)), []
    is_in_the_checkout = is_mirrored(checkout, last) and not view(checkout, last).missing
    if not is_in_the_checkout and (commits := noted_commits(repo, family)):
        task = starting.settle_in_worktree(checkout, task, commits[0])
        note_branch(checkout, task, branch_of(checkout, last))
        return task, []
    require_here(checkout, last)
    if is_mirrored(checkout, last) and not is_in_the_checkout:
        message = f"The result of {family.root.id} is not in these files, so nothing was started."
        command = "apply" if view(checkout, last).is_undone else "resume"
        way_on = f"Run `rolemux {command} {family.root.id}`, then tell it again."
        raise RoleMuxError("NOT_APPLIED", f"{message} {way_on}")
    with workspace.claim(family.root.id):
        task = carrying(task, family, last)
        task = with_work(task, base_commit=base_commit_of(family), stacked_on=family.root.work.stacked_on)
        task = starting.settle_in(checkout, task, line_for_a_follow_up(checkout, last, task.id))
        return task, remove_worktree(checkout, family.root.id)


def _is_committed_by_hand(checkout: Workspace, last: Task, head: str) -> bool:
    """Whether the person has committed some of the work in every changed file, perhaps with edits."""
    change = read_change(checkout.repo, last.work.snapshot)
    return is_mirrored(checkout, last) and len(committed_paths(checkout.repo, change, head)) == len(change)
