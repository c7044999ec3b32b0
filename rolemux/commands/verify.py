"""`verify`: whether a range holds nothing but its base and whole approved changes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

import click
from msgspec import Struct

from rolemux.commands.terminal.options import complete_path
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.commits import commits_in, default_range, range_base
from rolemux.gitstore.notes import add_notes, has_notes
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.signing import SIGNERS, lists_signers
from rolemux.outcome import Advisory, Outcome
from rolemux.process.worker import refuse_in_worker
from rolemux.proof.judging import Failure, Judgement, Rule, judge_range
from rolemux.proof.known_approvals import KnownApprovals
from rolemux.proof.signing_policy import Demand, SigningPolicy, policy_at
from rolemux.text import counted, listed, one_line
from rolemux.workspace.workspace import Workspace

BROKEN: dict[Rule, str] = {
    "not_approved": "no approval covers the change",
    "already_used": "an earlier commit of the range has used the approval",
    "partial": "approved together with files that these commits leave out",
    "lost": "an approved change is lost in a merge",
    "unsigned": "the approval is not signed",
    "other_base": "the change was signed among other lines, and needs a review as it is now",
    "bad_signature": "the signature does not fit its statement",
    "other_repository": "the approval was signed for another repository",
    "unlisted_key": "the key that signed is not in the signers' file, or is no longer valid",
    "expired_key": "the OpenPGP key that signed has expired",
    "own_approval": "only the commit's author signed",
    "too_few_approvals": "too few different people signed",
}
_WAYS_ON: dict[Rule, str] = {
    "partial": "Commit the rest of the change, or have this part reviewed with `rolemux review --base REV`.",
    "lost": "Rebase in place of merging. A merge that was made by hand may get `rolemux review BRANCH`.",
    "expired_key": (
        "The key's holder extends it with `gpg --quick-set-expire`, and its new export replaces the old one "
        "in the signers' file. Its signatures then count again. Give --signers a copy outside the "
        "repository for a range whose base has the old file."
    ),
}


class CheckedCommit(Struct, frozen=True):
    commit: str
    subject: str
    match: str | None = None
    tasks: list[str] = []
    approved_by: list[str] = []
    signature: Literal["verified", "unchecked", "none"] | None = None
    failures: list[Failure] = []


class Verified(Struct, frozen=True):
    range: str
    commits: list[CheckedCommit]
    annotated: list[str]
    rests_on: Literal["signatures", "records"] = "records"
    """A record is only what somebody who may push wrote down."""


def verify(
    workspace: Workspace, revisions: str, *, annotate: bool = False, demand: Demand | None = None
) -> Outcome[Verified]:
    """Judges each commit of a range. Without a `demand`, any record of an approval counts."""
    repo, known = workspace.repo, KnownApprovals(workspace)
    commits = commits_in(repo, revisions)
    if not commits:
        message = f"{revisions} holds no commits, so nothing was verified."
        return Outcome(Verified(revisions, [], [])).advising(Advisory("EMPTY_RANGE", message))
    with ExitStack() as stack:
        policy = None
        if demand:
            base = range_base(repo, revisions)
            policy = stack.enter_context(policy_at(repo, demand, base, commits[0], known.signatures))
        judgements = judge_range(repo, commits, known, policy)
        rows = [_checked(each, known, policy) for each in judgements]
    annotated = _annotate(repo, known, judgements) if annotate else []
    outcome = Outcome(Verified(revisions, rows, annotated, "signatures" if policy else "records"))
    if failed := [row for row in rows if row.failures]:
        advice = _advice(repo, failed, policy)
        if any(each.commit.is_merge and each.evidence.unapproved for each in judgements):
            advice += " To have a merge that was made by hand reviewed, run `rolemux review BRANCH`."
        outcome = outcome.failing(_unverified(failed, advice))
    return outcome.advising(*_unreadable_signers(policy))


def _checked(judgement: Judgement, known: KnownApprovals, policy: SigningPolicy | None) -> CheckedCommit:
    commit, found = judgement.commit, judgement.evidence
    if judgement.failures:
        return CheckedCommit(commit.id, commit.subject, failures=judgement.failures)
    if not found.covers:
        return CheckedCommit(commit.id, commit.subject, "merge" if commit.is_merge else "empty")
    approvals = judgement.approvals
    names: list[str] = []
    signature: Literal["verified", "unchecked", "none"] = "verified" if policy else "unchecked"
    for approval in approvals:
        if policy:
            names += [person.names[0] for person in policy.approvers(commit, approval)]
            continue
        signers = sorted(each.predicate.signer for each in known.signatures.of(approval))
        names += [approval.gate.get("decided_by", ""), *signers]
        if not signers:
            signature = "none"
    is_exact = all(cover.match == "exact" for cover in found.covers.values())
    return CheckedCommit(
        commit.id,
        commit.subject,
        match="exact" if is_exact else "same_patch",
        tasks=[approval.task for approval in approvals],
        approved_by=list(dict.fromkeys(filter(None, names))),
        signature=signature,
    )


def _annotate(repo: Repository, known: KnownApprovals, judgements: Sequence[Judgement]) -> list[str]:
    """Writes the notes that passing commits lack, and returns those commits."""
    notes = {}
    for judgement in judgements:
        noted = {approval.key for approval in known.noted_on(judgement.commit)}
        lines = [each.line() for each in judgement.approvals if each.key not in noted]
        if lines and not judgement.failures:
            notes[judgement.commit.id] = lines
    if notes:
        add_notes(repo, notes)
    return list(notes)


def _unreadable_signers(policy: SigningPolicy | None) -> Iterator[Advisory]:
    if policy and policy.unreadable_lines:
        lines = listed(map(str, policy.unreadable_lines))
        message = (
            f"These lines of the signers' file are not `E-MAIL TYPE KEY`, and were passed over: {lines}."
        )
        yield Advisory("BAD_SIGNERS", message)


def _unverified(failed: Sequence[CheckedCommit], advice: str) -> RoleMuxError:
    named = (f"{row.commit[:12]} ({', '.join(each.rule for each in row.failures)})" for row in failed)
    message = f"No approval covers {counted(len(failed), 'commit')}: {listed(named)}. {advice}"
    return RoleMuxError("UNVERIFIED", message, exit_code=EXIT_FAILED)


def _advice(repo: Repository, failed: Sequence[CheckedCommit], policy: SigningPolicy | None) -> str:
    rules: set[Rule] = set()
    for row in failed:
        rules.update(failure.rule for failure in row.failures)
    ways_on = [way for rule, way in _WAYS_ON.items() if rule in rules]
    if rules - _WAYS_ON.keys():
        ways_on.append(_how_to_get_approvals(repo, policy))
    return " ".join(ways_on)


def _how_to_get_approvals(repo: Repository, policy: SigningPolicy | None) -> str:
    if policy:
        return (
            "A listed person signs with `rolemux approve ID --sign` and runs `rolemux push`; then run "
            "`rolemux pull`. A change that has no task gets one from `rolemux review --base REV`."
        )
    if has_notes(repo):
        return (
            "Have the change reviewed with `rolemux review --base REV`, and commit exactly what is approved."
        )
    return "This clone has no notes. Whoever made the commits runs `rolemux push`; then run `rolemux pull`."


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
    if not outcome.error and outcome.result.rests_on == "records":
        say("This is only a record, which anybody who may push can write under any name.")
        say(f"To have signatures checked, list the signers in {SIGNERS}.")
    if annotated := outcome.result.annotated:
        say(f"Wrote {counted(len(annotated), 'note')}.")
        say_next("rolemux push")


@click.command("verify")
@click.argument("revisions", metavar="[RANGE]", required=False)
@click.option(
    "--signers",
    metavar="PATH",
    shell_complete=complete_path,
    help=f"Whose signatures count; by default {SIGNERS}, if the base has it.",
)
@click.option("--unsigned", is_flag=True, help="Check no signature, and count any record of an approval.")
@click.option("--approvals", metavar="N", type=click.IntRange(min=1), help="Ask for N different signers.")
@click.option("--not-author", is_flag=True, help="Do not count the signature of the commit's author.")
@click.option("--annotate", is_flag=True, help="Write the note on commits made or rebased by hand.")
@reports(_show_verify, read_only=True)
def verify_command(
    revisions: str | None,
    signers: str | None,
    unsigned: bool,
    approvals: int | None,
    not_author: bool,
    annotate: bool,
) -> Outcome[Verified]:
    """Check that commits hold only whole approved changes.

    RANGE is one commit, or a range such as origin/main..HEAD. By default it is what the upstream lacks,
    or else HEAD. A signers' file inside the repository is read at the range's base. Exits 5 if a commit is
    not approved.
    """
    if annotate:
        refuse_in_worker()
    if signers == "":
        raise click.UsageError("--signers needs a path.")
    if unsigned and (signers or approvals or not_author):
        raise click.UsageError("--unsigned does not go with --signers, --approvals or --not-author.")
    workspace = Workspace.here()
    repo = workspace.repo
    if revisions is None:
        revisions = default_range(repo)
    demand = None
    if signers:
        demand = Demand(Path(signers).expanduser(), approvals or 1, not_author)
    elif not unsigned and lists_signers(repo, range_base(repo, revisions)):
        demand = Demand(repo.root / SIGNERS, approvals or 1, not_author)
    elif approvals or not_author:
        raise click.UsageError(
            f"--approvals and --not-author need to know who is who. Give --signers, or commit {SIGNERS} "
            "to the base branch."
        )
    return verify(workspace, revisions, annotate=annotate, demand=demand)
