"""`approval publish`: shows the open gate's plan or change on a draft pull request."""

from collections.abc import Iterator

from msgspec.structs import replace

from rolemux.commands.disclosure import confirm_disclosure, guard_push, users_content
from rolemux.engine.standing import reported, standing
from rolemux.errors import RoleMuxError
from rolemux.github.draft_text import body_of, plan_file, title_of
from rolemux.github.drafts import pointing_to_local_review, pulls_of
from rolemux.github.pulls import Pull, Pulls
from rolemux.gitstore.changes import Change, read_change
from rolemux.gitstore.review_branches import ReviewBranches, Round, remove_leftover_worktree
from rolemux.gitstore.trees import write_blob
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.tasks.publishing import branches_of, with_pull_request
from rolemux.tasks.pull_request import PullRequest
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import Task
from rolemux.workspace.workspace import Workspace


def publish(workspace: Workspace, task_id: str, confirm: Confirm) -> Outcome[Standing]:
    remove_leftover_worktree(workspace.repo)
    outcome = standing(workspace, task_id, recheck=True)
    if outcome.result.status in ("in_flight", "review_needed"):
        return outcome
    task = workspace.gate_owner(task_id)
    if task.open_gate is None:
        raise refusal(task, "approval publish", "no gate is open")
    with pointing_to_local_review(task_id):
        pulls = pulls_of(workspace, task)
        confirm_disclosure(
            workspace.repo, pulls.remote, users_content(workspace.repo, task, task.work.snapshot), confirm
        )
    with workspace.claim(task.id):
        if workspace.tasks.load(task.id).open_gate != task.open_gate:
            raise RoleMuxError(
                "STALE_GATE", f"The gate of {task.id} changed meanwhile. Run the command again."
            )
        with pointing_to_local_review(task_id):
            advisories = _publish(workspace, task, pulls, confirm)
        return reported(workspace, task_id).advising(*advisories)


def _publish(workspace: Workspace, task: Task, pulls: Pulls, confirm: Confirm) -> list[Advisory]:
    names, gate = branches_of(task), task.gates[-1]
    branches = ReviewBranches(workspace.repo, pulls.remote, names)
    commits = branches.next_round(_shown(workspace, task), f"{task.id} at gate {gate.id}")
    earlier = pulls.find(names.head)
    # Before the push: GitHub may refuse to reopen one whose branch has moved since.
    pull = earlier if earlier is None or earlier.is_open else pulls.reopened(earlier)
    # Before the push too, so that the final decision removes the branches even if this is killed.
    workspace.record(task.id, "Begin publishing", lambda task: _published_to(task, pulls))
    advisories: list[Advisory] = []
    branches.push(commits, guard_push(workspace, confirm, advisories))
    body = body_of(workspace, workspace.family(task.id), task)
    pull = pulls.updated(pull, names, body) if pull else pulls.create(names, title_of(task), body)
    subject = f"Publish {gate.id} as {pull.html_url}"
    workspace.record(task.id, subject, lambda task: with_pull_request(task, url=pull.html_url))
    return [*advisories, *_advisories(pulls, pull, commits)]


def _shown(workspace: Workspace, task: Task) -> Change:
    if task.is_plan:
        return {f"{task.id}.plan.md": (None, write_blob(workspace.repo, plan_file(workspace, task)))}
    return read_change(workspace.repo, task.work.snapshot)


def _published_to(task: Task, pulls: Pulls) -> Task:
    if task.pull_request and pulls.is_at(task.pull_request.host, task.pull_request.repository):
        return with_pull_request(task, repository=pulls.repository, closed=False)
    return replace(task, pull_request=PullRequest(pulls.host, pulls.repository))


def _advisories(pulls: Pulls, pull: Pull, commits: Round) -> Iterator[Advisory]:
    if pulls.in_a_fork:
        yield Advisory(
            "IN_FORK",
            f"The pull request is in your fork, {pulls.repository}, since its base branch has to be in "
            "its own repository. Only the comments of the fork's collaborators are imported. If you may "
            "push to the parent, name its remote in github.remote.",
        )
    if not pull.draft:
        yield Advisory("NOT_A_DRAFT", "The pull request is not a draft, so take care that nobody merges it.")
    if commits.replaces_anothers_commit:
        message = (
            "Someone committed to the pull request's branch. That is in its history, but not in the task."
        )
        yield Advisory("COMMIT_NOT_IMPORTED", message)
