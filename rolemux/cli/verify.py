"""`verify`."""

from pathlib import Path

import click

from rolemux.cli.options import complete_path
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next, say_table
from rolemux.commands.verify import BROKEN, CheckedCommit, Verified, verify
from rolemux.outcome import Outcome
from rolemux.process.worker import refuse_in_worker
from rolemux.text import counted, listed, one_line
from rolemux.workspace.signing_policy import Demand
from rolemux.workspace.workspace import Workspace

_MATCHES = {
    "exact": "byte for byte",
    "same_patch": "same patch",
    "merge": "clean merge",
    "empty": "no change",
}
_SIGNED = {"verified": "yes", "unchecked": "not checked", "none": "no"}


def _row(commit: CheckedCommit) -> list[str]:
    return [
        commit.commit[:12],
        _MATCHES.get(commit.match or "", "UNVERIFIED"),
        ", ".join(commit.tasks),
        ", ".join(one_line(name, 40) for name in commit.approved_by),
        _SIGNED.get(commit.signature or "", ""),
        one_line(commit.subject, 40),
    ]


def _show_verify(outcome: Outcome[Verified]) -> None:
    commits = outcome.result.commits
    if not commits:
        return
    say_table(["COMMIT", "MATCH", "TASK", "APPROVED BY", "SIGNED", "SUBJECT"], list(map(_row, commits)))
    for commit in commits:
        for failure in commit.failures:
            say(f"In {commit.commit[:12]}, {BROKEN[failure.rule]}: {listed(failure.paths)}")
    if not outcome.error:
        say(f"{counted(len(commits), 'commit')} verified in {outcome.result.range}.", fg="green")
    if any(commit.signature == "unchecked" for commit in commits):
        say("Without --signers no signature is checked, and the names are what people call themselves.")
    if annotated := outcome.result.annotated:
        say(f"Wrote {counted(len(annotated), 'note')}.")
        say_next("rolemux push")


@click.command("verify")
@click.argument("revisions", metavar="[RANGE]", required=False)
@click.option(
    "--signers",
    metavar="PATH",
    shell_complete=complete_path,
    help="Count only approvals signed by a key in this allowed-signers file.",
)
@click.option("--approvals", metavar="N", type=click.IntRange(min=1), help="Ask for N different signers.")
@click.option("--not-author", is_flag=True, help="Do not count the signature of the commit's author.")
@click.option("--annotate", is_flag=True, help="Write the note on commits made or rebased by hand.")
@reports(_show_verify, read_only=True)
def verify_command(
    revisions: str | None, signers: str | None, approvals: int | None, not_author: bool, annotate: bool
) -> Outcome[Verified]:
    """Check that each commit holds only approved changes.

    RANGE is one commit, or a range such as origin/main..HEAD. By default it is what the upstream lacks,
    or else HEAD. A signers' file inside the repository is read at the range's base. Exits 5 if a commit is
    not approved.
    """
    if annotate:
        refuse_in_worker()
    if signers == "":
        raise click.UsageError("--signers needs a path.")
    if signers is None and (approvals or not_author):
        raise click.UsageError("--approvals and --not-author need --signers, which says who is who.")
    demand = Demand(Path(signers).expanduser(), approvals or 1, not_author) if signers else None
    return verify(Workspace.here(), revisions, annotate=annotate, demand=demand)
