"""`review`: the review loop, for a change that a person made."""

import click
from msgspec import Struct

from rolemux.commands.resume import resume
from rolemux.commands.terminal.first_run import set_up_if_new
from rolemux.commands.terminal.options import complete_task_id, detach_option
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import going_on, steerable
from rolemux.config.files import PROJECT_FILE_NAME
from rolemux.engine import starting
from rolemux.engine.branch_fixes import as_a_fix, branch_of, note_branch
from rolemux.engine.current import note_reread
from rolemux.engine.driver import operate, operation_standing, require_providers, taking
from rolemux.engine.gate_report import gate_warnings
from rolemux.engine.open_tasks import OpenTasks
from rolemux.engine.reviews_apart import Reviewed, base_tree, review_task
from rolemux.engine.standing import reported
from rolemux.errors import RoleMuxError
from rolemux.gitstore.local_branches import branch_named
from rolemux.gitstore.revisions import current_branch, fork_point, span_of, staged_span
from rolemux.gitstore.snapshots import read_status
from rolemux.gitstore.staging import (
    is_approved_already,
    is_in_a_commit_hook,
    is_the_early_hook,
    partly_staged,
    uncommitted_paths,
)
from rolemux.outcome import Advisory, Outcome
from rolemux.process.worker import refuse_in_worker
from rolemux.tasks import steps
from rolemux.tasks.standing import Standing, succeeded
from rolemux.tasks.task import ReviewKind, Task, with_kind
from rolemux.text import listed, one_line
from rolemux.tree.removal import remove_worktree
from rolemux.tree.untracked_secrets import secrets_among
from rolemux.tree.view import is_edited_for_a_step, view, waits_at_its_gate
from rolemux.workspace.workspace import Workspace


class NothingToReview(Struct, frozen=True):
    status: str = "nothing_to_review"


def review(
    workspace: Workspace, base: str | None, task_id: str | None, *, fix: bool, detach: bool = False
) -> Outcome[Standing]:
    task = workspace.tasks.find(task_id) if task_id else None
    advisories = _staged_but_unreviewed(workspace)
    if task is None:
        task = starting.start_review(workspace, base, task_id, fix=fix)
        advisories += starting.project_profiles(workspace.config, task)
    elif not isinstance(task.kind, ReviewKind):
        raise steps.refusal(task, "review", "`review` did not make it")
    elif base is not None and base != task.kind.base:
        message = f"{task.id} keeps the base that it began with. Leave out --base, or choose another --id."
        raise RoleMuxError("USAGE", message)
    elif waits_at_its_gate(workspace, task):
        note_reread(workspace, task.id)
        return reported(workspace, task.id).advising(*advisories)
    elif not fix and task.phase == "implementing" and not task.question and not view(workspace, task).edited:
        return _still_rejected(workspace, task)

    with taking(workspace, task.id) as task:
        ready = steps.for_review(
            with_kind(task, may_fix=fix), "review", is_edited_for_a_step(workspace, task)
        )
        return operate(workspace, task, ready, "review", detach=detach).advising(*advisories)


def review_commits(
    workspace: Workspace,
    target: str,
    base: str | None,
    task_id: str | None,
    *,
    fix: bool = False,
    detach: bool = False,
) -> Outcome[Standing]:
    span, branch = span_of(workspace.repo, target, base), branch_named(workspace.repo, target)
    reviewed = Reviewed(span, one_line(target.removeprefix("refs/heads/"), 200), branch=branch)
    if fix:
        return _review_and_fix(workspace.checkout, reviewed, task_id, detach=detach)
    return review_apart(workspace, reviewed, task_id, detach=detach)


def review_own_work(
    workspace: Workspace, base: str | None, task_id: str | None, *, fix: bool, detach: bool = False
) -> Outcome[Standing]:
    """Reviews the uncommitted changes, or if there are none, the branch."""
    if branch := _clean_branch(workspace, base, task_id):
        return review_commits(workspace, f"refs/heads/{branch}", None, task_id, fix=fix, detach=detach)
    return review(workspace, base, task_id, fix=fix, detach=detach)


def _review_and_fix(
    workspace: Workspace, reviewed: Reviewed, task_id: str | None, *, detach: bool
) -> Outcome[Standing]:
    """Reviews a branch, and takes the fix of a rejection to its gate. Asked again, it carries that fix on."""
    if not reviewed.branch:
        message = f"--fix commits on a local branch, and {reviewed.what} is none."
        raise RoleMuxError("USAGE", f"{message} Make one with `git branch NAME REVISION`, and review that.")
    for family in OpenTasks(workspace).families([]):
        fix = family.root
        is_on_it = fix.work.base_commit == reviewed.span.head and branch_of(workspace, fix) == reviewed.branch
        if is_on_it and not fix.is_review and task_id in (None, fix.id):
            return resume(workspace, fix.id, detach=detach, command="review")
    task = review_task(workspace, reviewed, task_id)
    note_branch(workspace, task, reviewed.branch, fix=True)
    require_providers(workspace, as_a_fix(workspace, task))  # Before the review is paid for.
    advisories = starting.project_profiles(workspace.config, task)
    if task.phase not in ("code_review", "implementing"):
        return _verdict(workspace, task.id).advising(*advisories)
    outcome = resume(workspace, task.id, detach=detach, command="review")
    task = workspace.tasks.load(task.id)
    if task.is_review and task.open_gate and not detach:
        outcome = _verdict(workspace, task.id).advising(*outcome.advisories)
    return outcome.advising(*advisories)


def _verdict(workspace: Workspace, task_id: str) -> Outcome[Standing]:
    """The result of a review that has ended, whose worktree can go."""
    with workspace.claim(task_id):
        advisories = remove_worktree(workspace, task_id)
    note_reread(workspace, task_id)
    if (task := workspace.tasks.load(task_id)).only_gives_a_verdict:  # No gate will name what went unread.
        advisories += gate_warnings(workspace, task)
    outcome = operation_standing(workspace, task_id).advising(*advisories)
    return succeeded(outcome) if outcome.result.approval_id else outcome


def review_staged(
    workspace: Workspace, task_id: str | None, *, detach: bool = False
) -> Outcome[Standing] | Outcome[NothingToReview]:
    """With nothing staged it passes, or as a hook it would block a commit that is only being reworded."""
    span = staged_span(workspace.repo)
    tree = workspace.repo.tree_id(span.head)
    if tree == base_tree(workspace, span):
        return _nothing_to_review("Nothing is staged, so nothing was reviewed.")
    if is_approved_already(tree):
        return _nothing_to_review("What is staged has been reviewed and approved already.")
    staged = Reviewed(span, "the staged changes", "review-staged", is_staged=True)
    return review_apart(workspace, staged, task_id, detach=detach)


def review_apart(
    workspace: Workspace, reviewed: Reviewed, task_id: str | None, *, detach: bool
) -> Outcome[Standing]:
    """In a worktree that lasts until the verdict. Asked again, it gives that verdict and calls no model."""
    workspace = workspace.checkout
    task = review_task(workspace, reviewed, task_id)
    if reviewed.branch:
        note_branch(workspace, task, reviewed.branch)
    advisories = starting.project_profiles(workspace.config, task)
    if task.phase == "code_review":
        with taking(workspace, task.id) as task:
            outcome = operate(workspace, task, task, "review", detach=detach).advising(*advisories)
        if detach or workspace.tasks.load(task.id).phase == "code_review":
            return outcome
        advisories = list(outcome.advisories)
    return _verdict(workspace, task.id).advising(*advisories)


def _is_clean(workspace: Workspace) -> bool:
    """An untracked secret or settings file, as `init` leaves one, is no change of the person's."""
    repo = workspace.repo
    paths = uncommitted_paths(repo)
    if not paths:
        return True
    untracked = read_status(repo, repo.root).untracked
    files = untracked.union(path for path in paths if not path.endswith("/"))
    others = files - secrets_among(repo.root, untracked)
    return others <= untracked & {PROJECT_FILE_NAME}


def _clean_branch(workspace: Workspace, base: str | None, task_id: str | None) -> str:
    """The branch that a bare `review` means, since nothing is uncommitted. Empty if it means the edits."""
    earlier = workspace.tasks.find(task_id) if task_id else None
    if base is not None or (earlier and not branch_of(workspace, earlier)) or not _is_clean(workspace):
        return ""
    repo = workspace.repo
    branch, head = current_branch(repo), repo.commit_id("HEAD")
    if branch and head and not is_in_a_commit_hook() and fork_point(repo, f"refs/heads/{branch}") != head:
        return branch
    message = "There is nothing to review. Make a change, or name an earlier commit with --base."
    raise RoleMuxError("NOTHING_TO_REVIEW", message)


def _nothing_to_review(why: str) -> Outcome[NothingToReview]:
    return Outcome(NothingToReview()).advising(Advisory("NOTHING_TO_REVIEW", why))


def _staged_but_unreviewed(workspace: Workspace) -> list[Advisory]:
    """A review reads the working tree, while a commit takes the index."""
    if not (paths := partly_staged(workspace.repo)):
        return []
    message = f"What is staged of {listed(paths)} differs from the working tree, which is what gets reviewed."
    if is_in_a_commit_hook():
        raise RoleMuxError("PARTLY_STAGED", f"{message} Stage the rest, or use `rolemux review --staged`.")
    return [Advisory("PARTLY_STAGED", message)]


def _still_rejected(workspace: Workspace, task: Task) -> Outcome[Standing]:
    """Nothing has changed since the findings, so no model is asked."""
    with workspace.claim(task.id):
        workspace.record(task.id, "Keep the findings: nothing has changed", steps.still_rejected)
        note_reread(workspace, task.id)
        return operation_standing(workspace, task.id)


@click.command("review")
@click.argument("target", required=False)
@click.option("--staged", is_flag=True, help="Review what the next commit would hold.")
@click.option("--pr", metavar="N", help="Review a GitHub pull request, by its number or URL.")
@click.option("--post", is_flag=True, help="With --pr, leave the findings there as one review.")
@click.option("--base", metavar="REV", help="Review everything since the branch parted from REV.")
@click.option("--fix", is_flag=True, help="On a rejection, have the implementer mend the findings.")
@click.option(
    "--id",
    "task_id",
    metavar="ID",
    shell_complete=complete_task_id,
    help="Name the task; with an earlier one, review what changed.",
)
@detach_option
@reports(read_only=True)
def review_command(
    target: str | None,
    staged: bool,
    pr: str | None,
    post: bool,
    base: str | None,
    fix: bool,
    task_id: str | None,
    detach: bool,
) -> Outcome[object]:
    """Review your edits, a branch, a commit or a pull request.

    Without TARGET, --staged or --pr it reviews your uncommitted changes, or if there are none, your branch.
    Exits 0 on approval, and 5 with the findings on a rejection.
    """
    if staged and is_the_early_hook():
        return _nothing_to_review("RoleMux is running this hook itself, and reviews the change next.")
    refuse_in_worker()
    subjects = (target is not None) + staged + (pr is not None)
    mistakes = {
        "Give only one of TARGET, --staged and --pr.": subjects > 1,
        "--fix mends your own files or a local branch, so it takes no --staged or --pr.": fix
        and (staged or pr),
        "--staged and --pr have their own base, so leave out --base.": base is not None and (staged or pr),
        "--post needs --pr.": post and pr is None,
        "--post waits for the verdict, so leave out --detach.": post and detach,
    }
    if mistake := next((words for words, is_made in mistakes.items() if is_made), None):
        raise click.UsageError(mistake)
    set_up_if_new(Workspace.here().repo.root)

    def begin(workspace: Workspace) -> Outcome[Standing]:
        if target is not None:
            return review_commits(workspace, target, base, task_id, fix=fix, detach=detach)
        return review_own_work(workspace, base, task_id, fix=fix, detach=detach)

    with steerable() as workspace:
        if pr is not None:
            # Only this needs GitHub's client, which is slow to load.
            from rolemux.commands.review_pr import review_pr

            return review_pr(workspace, pr, task_id, post=post, detach=detach)
        if staged:
            return review_staged(workspace, task_id, detach=detach)
        if not (fix and (target or _clean_branch(workspace, base, task_id))):
            return begin(workspace)
    # The fix of a branch goes on to its gate, where a person at the terminal is asked.
    return going_on(begin, detach=detach)
