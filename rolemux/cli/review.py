"""`review`."""

import click

from rolemux.cli.first_run import set_up_if_new
from rolemux.cli.options import complete_task_id, detach_option
from rolemux.cli.output import reports
from rolemux.cli.working import working
from rolemux.commands.review import review, review_commits, review_staged
from rolemux.outcome import Outcome
from rolemux.workspace.workspace import Workspace


@click.command("review")
@click.argument("target", required=False)
@click.option("--staged", is_flag=True, help="Review what the next commit would hold.")
@click.option("--pr", metavar="N", help="Review a GitHub pull request, by its number or URL.")
@click.option("--post", is_flag=True, help="With --pr, leave the findings there as one review.")
@click.option("--base", metavar="REV", help="Review everything since the branch parted from REV.")
@click.option("--fix", is_flag=True, help="On a rejection, let the implementer make one fix.")
@click.option(
    "--id",
    "task_id",
    metavar="ID",
    shell_complete=complete_task_id,
    help="Name the task; with an earlier one, review what changed.",
)
@detach_option
@reports()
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
    """Review your edits, a branch, a commit, a range or a pull request.

    Without TARGET, --staged or --pr it reviews your uncommitted changes. Exits 0 on approval, and 5 with the
    findings on a rejection.
    """
    subjects = (target is not None) + staged + (pr is not None)
    mistakes = {
        "Give only one of TARGET, --staged and --pr.": subjects > 1,
        "--fix changes your own files, so it takes no TARGET, --staged or --pr.": fix and subjects,
        "--staged and --pr have their own base, so leave out --base.": base is not None and (staged or pr),
        "--post needs --pr.": post and pr is None,
        "--post waits for the verdict, so leave out --detach.": post and detach,
    }
    if mistake := next((words for words, is_made in mistakes.items() if is_made), None):
        raise click.UsageError(mistake)
    set_up_if_new(Workspace.here().repo.root)
    with working() as workspace:
        if pr is not None:
            # Only this needs GitHub's client, which is slow to load.
            from rolemux.commands.review_pr import review_pr

            return review_pr(workspace, pr, task_id, post=post, detach=detach)
        if staged:
            return review_staged(workspace, task_id, detach=detach)
        if target is not None:
            return review_commits(workspace, target, base, task_id, detach=detach)
        return review(workspace, base, task_id, fix=fix, detach=detach)
