"""`verify`."""

import click

from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next, say_table
from rolemux.commands.verify import Verified, verify
from rolemux.outcome import Outcome
from rolemux.process.worker import refuse_in_worker
from rolemux.text import counted, listed, one_line
from rolemux.workspace.workspace import Workspace

_MATCHES = {
    "exact": "byte for byte",
    "same_patch": "same patch",
    "merge": "clean merge",
    "empty": "no change",
}


def _show_verify(outcome: Outcome[Verified]) -> None:
    commits = outcome.result.commits
    if not commits:
        return
    rows = [
        [
            each.commit[:12],
            _MATCHES.get(each.match or "", "UNVERIFIED"),
            ", ".join(each.tasks),
            one_line(each.subject, 40),
        ]
        for each in commits
    ]
    say_table(["COMMIT", "MATCH", "TASK", "SUBJECT"], rows)
    for each in (each for each in commits if each.unapproved):
        say(f"Not approved in {each.commit[:12]}: {listed(each.unapproved)}")
    if not outcome.error:
        say(f"{counted(len(commits), 'commit')} verified in {outcome.result.range}.", fg="green")
    if annotated := outcome.result.annotated:
        say(f"Wrote {counted(len(annotated), 'note')}.")
        say_next("rolemux push")


@click.command("verify")
@click.argument("revisions", metavar="[RANGE]", required=False)
@click.option("--annotate", is_flag=True, help="Write the note on commits made or rebased by hand.")
@reports(_show_verify, read_only=True)
def verify_command(revisions: str | None, annotate: bool) -> Outcome[Verified]:
    """Check that each commit holds only approved changes.

    RANGE is one commit, or a range such as origin/main..HEAD. By default it is what the upstream lacks,
    or else HEAD. Exits 5 if a commit is not approved.
    """
    if annotate:
        refuse_in_worker()
    return verify(Workspace.here(), revisions, annotate=annotate)
