"""Starts the review of commits, or of what is staged, in a worktree apart from the person's checkout."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from rolemux.engine import starting
from rolemux.engine.open_tasks import OpenTasks
from rolemux.engine.recovery import recovered
from rolemux.engine.review_config import config_for_review
from rolemux.errors import RoleMuxError
from rolemux.gitstore.commits import is_ancestor
from rolemux.gitstore.revisions import Span, messages_in
from rolemux.gitstore.trees import EMPTY_TREE
from rolemux.tasks.amendments import abandoned
from rolemux.tasks.digests import digest, profile_terms
from rolemux.tasks.inputs import Inputs, Quote, quoted
from rolemux.tasks.scope import WHOLE_REPOSITORY
from rolemux.tasks.task import ReviewKind, Task, Work, with_work
from rolemux.tree.place import line_here
from rolemux.tree.removal import remove_worktree
from rolemux.tree.restoring import for_review, worktree_line
from rolemux.tree.worktree import worktrees_folder
from rolemux.workspace.claims import Busy
from rolemux.workspace.privacy import harmless
from rolemux.workspace.workspace import Workspace


class Reviewed(Struct, frozen=True):
    """What is to be reviewed."""

    span: Span
    what: str
    name: str = "review"
    """The beginning of its task's id."""
    quotes: tuple[Quote, ...] = ()
    is_staged: bool = False
    branch: str = ""
    """The local branch whose tip is reviewed."""


def base_tree(workspace: Workspace, span: Span) -> str:
    return workspace.repo.tree_id(span.base) if span.base else EMPTY_TREE


def review_task(workspace: Workspace, reviewed: Reviewed, task_id: str | None) -> Task:
    """A new one, unless the same reviewers have been asked about the same change before."""
    repo, span = workspace.repo, reviewed.span
    if base_tree(workspace, span) == repo.tree_id(span.head):
        message = f"There is nothing to review in {reviewed.what}. Name an earlier commit with --base."
        raise RoleMuxError("NOTHING_TO_REVIEW", message)
    if _checkout_has_some_of(workspace, span):
        workspace.config = config_for_review(repo, span.base)
    quotes = reviewed.quotes
    if not reviewed.is_staged:
        quotes += (quoted("the commit messages", harmless(workspace, messages_in(repo, span))),)
    text = f"Review {reviewed.what}. No task was given, so judge the change by its evident purpose."
    kind = ReviewKind(may_fix=False, has_gate=not reviewed.is_staged)
    task = starting.new_task(workspace, kind, text, task_id, ["code_reviewer"], name=reviewed.name)
    task = replace(task, scope=WHOLE_REPOSITORY, inputs=Inputs(quotes=quotes), work=Work(baseline_fixed=True))
    if task_id is None:
        task = replace(task, id=_id_of(workspace, reviewed, task))
    if (earlier := workspace.tasks.find(task.id)) and _is_about(workspace, earlier, reviewed):
        return earlier
    if reviewed.is_staged:
        _abandon_earlier_attempts(workspace)
    worktrees_folder(workspace)
    line = for_review(repo, worktree_line(workspace, task, task.id, span.head), span.base)
    line = replace(line, worktree=replace(line.worktree, prepared=False))
    return starting.settle_in(workspace, with_work(task, base_commit=span.head), line)


def _checkout_has_some_of(workspace: Workspace, span: Span) -> bool:
    """Then its configuration may be the change's own."""
    head = workspace.repo.commit_id("HEAD")
    shared = head and workspace.repo.merge_base(head, span.head)
    return bool(shared) and not is_ancestor(workspace.repo, shared or "", span.base)


def _id_of(workspace: Workspace, reviewed: Reviewed, task: Task) -> str:
    """An abandoned review gives way to a new one, and so does one that came from another clone."""
    reviewers = [profile_terms(task.profile(role)) for role in task.reviewers]
    task_id = ""
    while True:
        terms = [reviewed.span.base, _content(workspace, reviewed), reviewers, task_id]
        task_id = f"{reviewed.name}-{digest(terms)[:8]}"
        earlier = workspace.tasks.find(task_id)
        if earlier is None or _is_about(workspace, earlier, reviewed):
            return task_id


def _content(workspace: Workspace, reviewed: Reviewed) -> str:
    """The commit of what is staged is a new one each time."""
    return workspace.repo.tree_id(reviewed.span.head) if reviewed.is_staged else reviewed.span.head


def _is_about(workspace: Workspace, task: Task, reviewed: Reviewed) -> bool:
    if (
        not isinstance(task.kind, ReviewKind)
        or task.phase == "abandoned"
        or task.id in workspace.family(task.id).elsewhere
    ):
        return False
    line = line_here(workspace, task)
    if (
        not (task.work.base_commit and line)
        or task.story.written_by
        or task.kind.has_gate == reviewed.is_staged
    ):
        return False
    theirs = replace(reviewed, span=Span(line.began_on, task.work.base_commit))
    return (theirs.span.base, _content(workspace, theirs)) == (
        reviewed.span.base,
        _content(workspace, reviewed),
    )


def _abandon_earlier_attempts(workspace: Workspace) -> None:
    """Or each commit that the hook refused would stay among the open tasks."""
    for family in OpenTasks(workspace).unfinished([]):
        task = family.root
        if not task.only_gives_a_verdict:
            continue
        with suppress(Busy), workspace.claims.hold(task.id):
            subject = "Abandon: something else is staged now"
            workspace.record(task.id, subject, lambda task: abandoned(recovered(workspace, task)))
            remove_worktree(workspace, task.id)
