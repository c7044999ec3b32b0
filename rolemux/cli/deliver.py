"""`apply`, `undo`, `commit` and `verify`."""

import click

from rolemux.cli.options import task_argument
from rolemux.cli.output import reports, say, say_next, say_table
from rolemux.cli.task_view import show_task
from rolemux.outcome import Outcome
from rolemux.text import counted, listed, one_line

_MATCHES = {
    "exact": "byte for byte",
    "same_patch": "same patch",
    "merge": "clean merge",
    "empty": "no change",
}


def _show_apply(outcome: Outcome) -> None:
    written = outcome.result["written"]
    say(f"Applied to {counted(len(written), 'file')}." if written else "No file needed changing.")
    show_task(outcome)


def _show_undo(outcome: Outcome) -> None:
    restored, task_id = outcome.result["restored"], outcome.task["id"]
    if not restored:
        say("No file needed putting back.")
        say_next(f"rolemux status {task_id}")
        return
    say(f"Put back {listed(restored, 12)}.")
    say("Ignored files and the effects of commands are not restored.")
    is_open = outcome.task["phase"] not in ("completed", "abandoned", "approved")
    drop = f", or rolemux abandon {task_id}" if is_open else ""
    say_next(f"rolemux apply {task_id} to get the change back{drop}")


def _show_commit(outcome: Outcome) -> None:
    result = outcome.result
    verb = "Already committed as" if result["already_committed"] else "Committed"
    say(f"{verb} {result['commit'][:12]}: {result['subject']}")
    say(f"  {listed(result['changed_files'], 12)}")
    say_next("git push && rolemux push")


def _show_verify(outcome: Outcome) -> None:
    commits = outcome.result["commits"]
    if not commits:
        say(f"There are no commits in {outcome.result['range']}.")
        return
    rows = [
        [
            each["commit"][:12],
            _MATCHES.get(each["match"], "UNVERIFIED"),
            ", ".join(each["tasks"] or ()),
            one_line(each["subject"], 40),
        ]
        for each in commits
    ]
    say_table(["COMMIT", "MATCH", "TASK", "SUBJECT"], rows)
    for each in (each for each in commits if each["unapproved"]):
        say(f"Not approved in {each['commit'][:12]}: {listed(each['unapproved'])}")
    if not outcome.error:
        say(f"{counted(len(commits), 'commit')} verified in {outcome.result['range']}.", fg="green")
    if annotated := outcome.result["annotated"]:
        say(f"Wrote {counted(len(annotated), 'note')}.")
        say_next("rolemux push")


@click.command("apply")
@task_argument()
@reports(_show_apply)
def apply_command(task_id: str) -> Outcome:
    """Bring a pulled or undone change into this working tree.

    The task then lives here. Your own edits are never overwritten.
    """
    from rolemux.workflow.sharing.applying import apply
    from rolemux.workflow.workspace import Workspace

    return apply(Workspace.here(), task_id)


@click.command("undo")
@task_argument()
@reports(_show_undo)
def undo_command(task_id: str) -> Outcome:
    """Put a task's changed files back as they were before it.

    `apply` brings the change back. Ignored files and the effects of commands cannot be restored.
    """
    from rolemux.workflow.sharing.undoing import undo
    from rolemux.workflow.workspace import Workspace

    return undo(Workspace.here(), task_id)


@click.command("commit")
@task_argument()
@click.option("-m", "--message", metavar="TEXT", help="The message; by default the task's text and summary.")
@reports(_show_commit)
def commit_command(task_id: str, message: str | None) -> Outcome:
    """Commit an approved change, with a note of who approved it.

    What you staged or edited yourself stays as it is, and out of the commit.
    """
    from rolemux.workflow.sharing.committing import commit
    from rolemux.workflow.workspace import Workspace

    return commit(Workspace.here(), task_id, message)


@click.command("verify")
@click.argument("revisions", metavar="[RANGE]", required=False)
@click.option("--annotate", is_flag=True, help="Write the note on commits made or rebased by hand.")
@reports(_show_verify)
def verify_command(revisions: str | None, annotate: bool) -> Outcome:
    """Check that each commit holds only approved changes.

    RANGE is one commit, or a range such as origin/main..HEAD. By default it is what the upstream lacks,
    or else HEAD. Exits 5 if a commit is not approved.
    """
    from rolemux.workflow.sharing.verifying import verify
    from rolemux.workflow.workspace import Workspace

    return verify(Workspace.here(), revisions, annotate=annotate)
