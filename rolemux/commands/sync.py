"""`approval sync`: a pull request's new comments become one Request changes."""

from collections.abc import Sequence

from msgspec import field
from msgspec.structs import asdict

from rolemux.commands.finishing import finish_pull_requests
from rolemux.engine.driver import operate
from rolemux.engine.recovery import claimed
from rolemux.engine.standing import standing
from rolemux.errors import RoleMuxError
from rolemux.github.comments import new_comments
from rolemux.github.drafts import pointing_to_local_review, pulls_of
from rolemux.github.pulls import Pull, Pulls
from rolemux.gitstore.review_branches import remove_leftover_worktree
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.publishing import branches_of, comments_imported, is_decided, reason_to_wait
from rolemux.tasks.pull_request import Comment, Skip, Sorting, as_feedback
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Task
from rolemux.text import counted
from rolemux.tree.place import require_trusted
from rolemux.workspace.privacy import portable
from rolemux.workspace.workspace import Workspace, timestamp


class Synced(Standing, frozen=True, kw_only=True):
    imported: int = 0
    waiting: int | None = None
    skipped: dict[Skip, int] = field(default_factory=dict)


def sync(workspace: Workspace, task_id: str, *, detach: bool = False) -> Outcome[Synced]:
    remove_leftover_worktree(workspace.repo)
    owner_id = workspace.gate_owner(task_id).id
    with claimed(workspace, owner_id, anywhere=True):
        advisories = finish_pull_requests(workspace, task_id)
        task = workspace.tasks.load(owner_id)
        if is_decided(task) and any(each.pull_request for each in workspace.family(task_id).members):
            outcome = standing(workspace, task_id).advising(*advisories)
            return outcome.with_result(Synced(**asdict(outcome.result)))
        if task.pull_request is None or task.pull_request.closed:
            raise _not_published(task_id)
        is_here = not workspace.is_elsewhere(task)
        if is_here:
            require_trusted(workspace, task)
        with pointing_to_local_review(task_id):
            pulls = pulls_of(workspace, task)
            pull = pulls.find(branches_of(task).head)
            if pull is None:
                raise _not_published(task_id)
            review_bots = workspace.config.values.github.review_bots
            sorting = new_comments(pulls, pull, task.pull_request.imported, review_bots)
        wait = reason_to_wait(task)
        sent = _import(workspace, task, sorting.eligible) if sorting.eligible and not wait else ()
        if sent:
            advisories += _acknowledge(pulls, pull, task, len(sent))
        if sent and is_here:
            task = workspace.tasks.load(task.id)
            outcome = operate(workspace, task, task, "approval sync", detach=detach)
        else:
            outcome = standing(workspace, task_id, recheck=True)
        return _with_account(outcome, sorting, len(sent), wait).advising(*advisories)


def _not_published(task_id: str) -> RoleMuxError:
    return RoleMuxError(
        "NOT_PUBLISHED",
        f"{task_id} has no pull request. At a gate, run `rolemux approval publish {task_id}`.",
    )


def _import(workspace: Workspace, task: Task, comments: Sequence[Comment]) -> Sequence[Comment]:
    """Records the comments as a request for changes. That lifts `exhausted`, which would refuse the fix."""
    assert task.pull_request
    feedback, sent = as_feedback(task.pull_request, comments)
    feedback = portable(workspace, feedback)
    workspace.record(
        task.id,
        f"Request changes: {counted(len(sent), 'comment')} from the pull request",
        lambda task: comments_imported(task, sent, feedback, timestamp()),
    )
    return sent


def _acknowledge(pulls: Pulls, pull: Pull, task: Task, count: int) -> list[Advisory]:
    try:
        pulls.say(pull, f"RoleMux took {counted(count, 'comment')} as a request for changes to `{task.id}`.")
    except RoleMuxError as error:
        return [Advisory("NOT_ACKNOWLEDGED", f"The pull request may lack a note of this import. {error}")]
    return []


def _with_account(
    outcome: Outcome[Standing], sorting: Sorting, sent: int, wait: str | None
) -> Outcome[Synced]:
    waiting = len(sorting.eligible) - sent
    why = wait or "one request holds no more"
    notes = []
    if sent:
        notes.append(
            Advisory("COMMENTS_IMPORTED", f"Imported {counted(sent, 'comment')} as Request changes.")
        )
    if not sorting.eligible:
        notes.append(Advisory("NO_NEW_COMMENTS", "There are no new comments to act on."))
    if waiting:
        left = f"Left {counted(waiting, 'comment')} for the next sync: {why}."
        notes.append(Advisory("COMMENTS_WAITING", left))
    if sorting.skipped:
        notes.append(Advisory("COMMENTS_SKIPPED", f"Skipped comments: {sorting.skipped_in_words}."))
    synced = Synced(
        **asdict(outcome.result), imported=sent, waiting=waiting or None, skipped=dict(sorting.skipped)
    )
    return outcome.with_result(synced).advising(*notes)
