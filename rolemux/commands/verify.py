"""`verify`: whether each commit of a range holds only what a person approved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import click
from msgspec import Struct

from rolemux.commands.terminal.options import complete_path
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.commits import Commit, commits_in, default_range, own_change, range_base
from rolemux.gitstore.notes import add_notes, has_notes
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import TreeReader
from rolemux.outcome import Advisory, Outcome
from rolemux.process.worker import refuse_in_worker
from rolemux.proof.known_approvals import KnownApprovals, Uses
from rolemux.proof.matching import Evidence, Matcher, mode_and_blob
from rolemux.proof.signing_policy import Demand, Policy, Shortfall, policy_at
from rolemux.tasks.approval import Approval
from rolemux.text import counted, listed, one_line
from rolemux.workspace.workspace import Workspace, timestamp

Rule = Shortfall | Literal["not_approved", "already_used", "partial", "other_base"]
BROKEN: dict[Rule, str] = {
    "not_approved": "no approval covers the change",
    "already_used": "an earlier commit of the range has used the approval",
    "partial": "approved together with files that these commits leave out",
    "unsigned": "the approval is not signed",
    "other_base": "the change was signed among other lines, and needs a review as it is now",
    "bad_signature": "the signature does not fit its statement",
    "other_repository": "the approval was signed for another repository",
    "unlisted_key": "the key that signed is not in the signers' file, or is no longer valid",
    "own_approval": "only the commit's author signed",
    "too_few_approvals": "too few different people signed",
}


class Failure(Struct, frozen=True):
    rule: Rule
    paths: list[str]


class CheckedCommit(Struct, frozen=True):
    commit: str
    subject: str
    verified: bool
    match: str | None = None
    tasks: list[str] = []
    approved_by: list[str] = []
    signature: Literal["verified", "unchecked", "none"] | None = None
    unapproved: list[str] = []
    failures: list[Failure] = []


class Verified(Struct, frozen=True):
    range: str
    commits: list[CheckedCommit]
    annotated: list[str]


class _Finding(NamedTuple):
    commit: Commit
    evidence: Evidence
    failures: list[Failure]


def verify(
    workspace: Workspace, revisions: str | None, *, annotate: bool = False, demand: Demand | None = None
) -> Outcome[Verified]:
    repo, known = workspace.repo, KnownApprovals(workspace)
    revisions = default_range(repo) if revisions is None else revisions
    commits = commits_in(repo, revisions)
    if not commits:
        message = f"{revisions} holds no commits, so nothing was verified. A range is written OLD..NEW."
        return Outcome(Verified(revisions, [], [])).advising(Advisory("EMPTY_RANGE", message))
    with ExitStack() as stack:
        policy = None
        if demand:
            base = range_base(repo, revisions)
            policy = stack.enter_context(policy_at(repo, demand, base, commits[0], known.signatures))
        verifier = _Verifier(repo, known, policy)
        findings = [verifier.examine(commit) for commit in commits]
        advisories = [*verifier.left_out(findings), *_unreadable_signers(policy)]
        rows = [verifier.row(finding) for finding in findings]
    outcome = Outcome(Verified(revisions, rows, _annotate(repo, known, findings) if annotate else []))
    if failed := [row for row in rows if not row.verified]:
        outcome = outcome.failing(_unverified(failed, _advice(repo, policy)))
    return outcome.advising(*advisories)


class _Verifier:
    def __init__(self, repo: Repository, known: KnownApprovals, policy: Policy | None) -> None:
        self._repo, self._known, self._policy = repo, known, policy
        self._uses = Uses(repo)

    def examine(self, commit: Commit) -> _Finding:
        """Give it the oldest commit first."""
        matcher = Matcher(self._repo, own_change(self._repo, commit), timestamp(commit.time))
        sources = [self._known.signatures.approvals] if self._policy else self._known.sources(commit)
        found = matcher.evidence(sources, lambda approval, path: not self._broken(commit, approval, path))
        failures = self._failures(commit, matcher, found.unapproved) if found.unapproved else []
        self._uses.add(commit, found)
        return _Finding(commit, found, failures)

    def _broken(self, commit: Commit, approval: Approval, path: str) -> Rule | None:
        if not self._uses.is_free(commit, approval, path):
            return "already_used"
        return self._policy.shortfall(commit, approval) if self._policy else None

    def _failures(self, commit: Commit, matcher: Matcher, paths: Sequence[str]) -> list[Failure]:
        """Matches once more, by content alone, to find what is wrong with the approvals that would fit."""
        covers = matcher.evidence(self._known.sources(commit)).covers
        by_rule: dict[Rule, list[str]] = {}
        for path in paths:
            rule: Rule = "not_approved"
            if path in covers:
                broken = map(partial(self._broken, commit, path=path), covers[path].approvals)
                # With none broken, the file fits only what a note adds to a signed statement.
                rule = next(filter(None, broken), "other_base" if self._policy else rule)
            by_rule.setdefault(rule, []).append(path)
        return [Failure(*each) for each in by_rule.items()]

    def left_out(self, findings: Sequence[_Finding]) -> list[Advisory]:
        """Each file was approved only together with the others, so a part of a signed change fails."""
        passed = [each for each in findings if not each.failures]
        last = {approval.key: (approval, each) for each in passed for approval in each.evidence.approvals}
        failed = {path for each in findings for path in each.evidence.unapproved}
        reached = _versions_behind(self._repo, findings[-1].commit, [each for each, _ in last.values()])
        advisories = []
        for approval, finding in last.values():
            absent = {proof.path for proof in approval.files if (proof.path, proof.after) not in reached}
            if missing := sorted(path for path in absent - failed if not self._uses.has(approval, path)):
                message = f"Approved with {approval.task}, but not in these commits: {listed(missing)}"
                advisories.append(Advisory("PARTIAL", message))
                if self._policy:
                    finding.failures.append(Failure("partial", missing))
        return advisories

    def row(self, finding: _Finding) -> CheckedCommit:
        commit, found, failures = finding
        if failures:
            return CheckedCommit(
                commit.id, commit.subject, False, unapproved=found.unapproved, failures=failures
            )
        if not found.covers:
            return CheckedCommit(commit.id, commit.subject, True, "merge" if commit.parents[1:] else "empty")
        is_exact = all(cover.match == "exact" for cover in found.covers.values())
        names = [name for approval in found.approvals for name in self._approvers(commit, approval)]
        return CheckedCommit(
            commit.id,
            commit.subject,
            verified=True,
            match="exact" if is_exact else "same_patch",
            tasks=[approval.task for approval in found.approvals],
            approved_by=list(dict.fromkeys(filter(None, names))),
            signature=self._signature(found.approvals),
        )

    def _approvers(self, commit: Commit, approval: Approval) -> list[str]:
        if self._policy:
            return [person.names[0] for person in self._policy.approvers(commit, approval)]
        signers = sorted(each.predicate.signer for each in self._known.signatures.of(approval))
        return [approval.gate.get("decided_by", ""), *signers]

    def _signature(self, approvals: Sequence[Approval]) -> Literal["verified", "unchecked", "none"]:
        if self._policy:
            return "verified"
        return "unchecked" if all(map(self._known.signatures.of, approvals)) else "none"


def _versions_behind(repo: Repository, tip: Commit, approvals: Sequence[Approval]) -> set[tuple[str, str]]:
    """Each approved path as `tip` holds it, and the versions from which approved changes lead to that.

    Such a version need not be in any commit: a squash skips it, or the base had it already.
    """
    earlier = defaultdict(list)
    for proof in (proof for approval in approvals for proof in approval.files if not proof.old_path):
        earlier[proof.path, proof.after].append((proof.path, proof.before))
    reader = TreeReader(repo)
    reached = list({(path, mode_and_blob(reader.file(tip.id, path))) for path, _ in earlier})
    for version in reached:
        reached += earlier.pop(version, ())
    return set(reached)


def _annotate(repo: Repository, known: KnownApprovals, findings: Sequence[_Finding]) -> list[str]:
    notes = {}
    for commit, found, failures in findings:
        noted = {approval.key for approval in known.noted_on(commit)}
        if not failures and (lines := [each.line() for each in found.approvals if each.key not in noted]):
            notes[commit.id] = lines
    if notes:
        add_notes(repo, notes)
    return list(notes)


def _unreadable_signers(policy: Policy | None) -> Iterator[Advisory]:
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


def _advice(repo: Repository, policy: Policy | None) -> str:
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
