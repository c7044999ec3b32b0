"""`pr`."""

from typing import TYPE_CHECKING

import click

from rolemux.cli.options import confirmation, confirmed_option, task_argument
from rolemux.cli.output import reports
from rolemux.cli.printing import say
from rolemux.cli.working import working
from rolemux.outcome import Outcome

if TYPE_CHECKING:
    from rolemux.commands.pr import Delivered

_VERBS = {"opened": "Opened", "updated": "Updated", "unchanged": "Up to date:", "merged": "Already merged:"}


def _show_pr(outcome: "Outcome[Delivered]") -> None:
    result = outcome.result
    say(f"{_VERBS[result.status]} {result.pull_request_url}")
    say(f"  {result.commit[:12]} on {result.branch}, for {result.base}{' (draft)' if result.draft else ''}")


@click.command("pr")
@task_argument(own=True)
@click.option("--base", metavar="BRANCH", help="The branch to merge into; by default the repository's own.")
@click.option("--draft", is_flag=True, help="Open it as a draft.")
@confirmed_option
@reports(_show_pr)
def pr_command(task_id: str, base: str | None, draft: bool, human_confirmed: bool) -> "Outcome[Delivered]":
    """Open a GitHub pull request for an approved change.

    It commits on a branch of its own, leaving your checkout alone, and pushes that with the proof of the
    approval. After a follow-up it updates the same pull request.
    """
    # `--help` loads this module, and should not wait for GitHub's client.
    from rolemux.commands.pr import pr

    with working() as workspace:
        return pr(workspace, task_id, confirmation(human_confirmed), base=base, draft=draft)
