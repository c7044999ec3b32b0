"""Judges a range: first each commit, and then what they add up to. docs/sharing.md has the rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal

from msgspec import Struct

from rolemux.gitstore.changes import Change
from rolemux.gitstore.commits import (
    Commit,
    Renames,
    change_in,
    commits_between,
    gits_merge,
    is_ancestor,
    made_by_hand,
    own_change,
)
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import TreeReader
from rolemux.proof.known_approvals import KnownApprovals
from rolemux.proof.lost_lines import LineHistory
from rolemux.proof.matching import Evidence, Matcher, Source, find_chain, mode_and_blob
from rolemux.proof.signing_policy import Shortfall, SigningPolicy
from rolemux.tasks.approval import Approval, FileProof
from rolemux.workspace.workspace import timestamp

Rule = Shortfall | Literal["not_approved", "already_used", "partial", "lost", "other_base"]


class Failure(Struct, frozen=True):
    rule: Rule
    paths: list[str]


@dataclass
class Judgement:
    """What was found about one commit."""

    commit: Commit
    change: Change
    """What it brings that no earlier commit has brought."""
    evidence: Evidence
    """Its covers go by the names under which the files were approved."""
    failures: list[Failure]
    cancelling: list[Approval] = field(default_factory=list)
    """Approvals that leave no trace in a squash, since they take back a file of another one in it."""
    overruled: set[tuple[str, str]] = field(default_factory=set)
    """Each commit and path whose change gave way to an approved resolution in this merge."""

    @property
    def approvals(self) -> list[Approval]:
        found = {each.key: each for each in (*self.evidence.approvals, *self.cancelling)}
        return list(found.values())


def judge_range(
    repo: Repository, commits: Sequence[Commit], known: KnownApprovals, policy: SigningPolicy | None
) -> list[Judgement]:
    """Judges each commit of a range, and then what they add up to.

    `commits` come each after its parents, and end with the tip. Without a `policy`, any record counts.
    """
    judge = _Judge(repo, commits, known, policy)
    for commit in commits:
        judge.examine(commit)
    judge.require_whole_changes(commits[-1])
    if any(commit.is_merge for commit in commits):
        judge.require_nothing_undone(commits[-1])
    return list(judge.judgements.values())


class _Judge:
    def __init__(
        self, repo: Repository, commits: Sequence[Commit], known: KnownApprovals, policy: SigningPolicy | None
    ) -> None:
        self._repo, self._known, self._policy = repo, known, policy
        self._range = {commit.id for commit in commits}
        self._uses = Uses(repo)
        self._reader = TreeReader(repo)
        self._renames_at = cache(partial(Renames, repo))
        self.judgements: dict[str, Judgement] = {}

    def examine(self, commit: Commit) -> None:
        if commit.is_merge:
            judgement = self._judge_merge(commit)
        else:
            judgement = self._judge_change(commit, own_change(self._repo, commit), on=commit.id)
        for path, cover in judgement.evidence.covers.items():
            self._uses.add(commit.id, path, cover.approvals)
        self.judgements[commit.id] = judgement

    def _judge_change(self, commit: Commit, change: Change, *, on: str) -> Judgement:
        """Matches `change` with the approvals that the commit `on` and its ancestors have not used."""
        sources = self._sources(commit)

        def is_usable(approval: Approval, path: str) -> bool:
            return self._broken_rule(commit, approval, path, on) is None

        matcher = Matcher(self._repo, change, timestamp(commit.time))
        found = matcher.evidence(sources, is_usable)
        old_names = self._old_names(commit, change, matcher, found)
        if old_names:
            as_approved = {old_names.get(path, path): sides for path, sides in change.items()}
            matcher = Matcher(self._repo, as_approved, timestamp(commit.time))
            found = matcher.evidence(sources, is_usable)
        new_names = {old: new for new, old in old_names.items()}
        by_rule: dict[Rule, list[str]] = {}
        for path, rule in self._reasons(commit, matcher, found.unapproved, on):
            by_rule.setdefault(rule, []).append(new_names.get(path, path))
        found = Evidence(found.covers, [new_names.get(path, path) for path in found.unapproved])
        return Judgement(commit, change, found, [Failure(*each) for each in by_rule.items()])

    def _sources(self, commit: Commit) -> list[Source]:
        if self._policy:
            return [self._known.signatures.approvals]
        return self._known.sources(commit)

    def _broken_rule(self, commit: Commit, approval: Approval, path: str, on: str) -> Rule | None:
        if not self._uses.is_free(approval, path, on):
            return "already_used"
        if self._policy:
            return self._policy.shortfall(commit, approval)
        return None

    def _old_names(self, commit: Commit, change: Change, matcher: Matcher, found: Evidence) -> dict[str, str]:
        """For each edited file that was renamed before `commit`, the name that an approval has for it."""
        strangers = set(found.unapproved)
        for path, cover in found.covers.items():
            if any(path not in approval.paths for approval in cover.approvals):
                strangers.add(path)
        if not (strangers and commit.parents):
            return {}
        # Any record may suggest a name, since only the history decides whether it is the same file.
        suggested = matcher.paths_approved_with(strangers, self._known.sources(commit))
        renames = self._renames_at(commit.parents[0])
        names = {}
        for old in sorted(suggested - change.keys()):
            if (new := renames.name_now(old)) in strangers:
                names[new] = old
        return names

    def _reasons(
        self, commit: Commit, matcher: Matcher, paths: Sequence[str], on: str
    ) -> Iterator[tuple[str, Rule]]:
        """Matches once more, by content alone, to find what is wrong with the approvals that would fit."""
        if not paths:
            return
        covers = matcher.evidence(self._known.sources(commit)).covers
        for path in paths:
            if path not in covers:
                yield path, "not_approved"
                continue
            broken = (self._broken_rule(commit, each, path, on) for each in covers[path].approvals)
            # With none broken, the file fits only what a note adds to a signed statement.
            otherwise: Rule = "other_base" if self._policy else "not_approved"
            yield path, next(filter(None, broken), otherwise)

    def _judge_merge(self, commit: Commit) -> Judgement:
        """What was made by hand is an approved change, either to git's own merge or to a parent."""
        merge = gits_merge(self._repo, commit)
        paths = made_by_hand(self._repo, commit, merge)
        change = change_in(self._repo, merge.tree, commit.id, paths)
        if merge.conflicts:
            failures = [Failure("not_approved", paths)]
            judgement = Judgement(commit, change, Evidence({}, paths), failures)
        else:
            judgement = self._judge_change(commit, change, on=commit.id)
        if not judgement.failures:
            return judgement
        for parent in commit.parents:
            other = self._judge_from_parent(commit, parent, paths)
            if other and not other.failures:
                return other
            if other and len(other.evidence.unapproved) < len(judgement.evidence.unapproved):
                judgement = other
        return judgement

    def _judge_from_parent(self, commit: Commit, parent: str, paths: Sequence[str]) -> Judgement | None:
        """Judges a merge as a change to one of its parents.

        None unless `parent` has all that the merge has of the base, which could else be dropped unseen.
        """
        brought = [each for each in commits_between(self._repo, parent, commit.id) if each != commit.id]
        if not self._range.issuperset(brought):
            return None
        judgement = self._judge_change(commit, change_in(self._repo, parent, commit.id, paths), on=parent)
        if not judgement.failures:
            self._account_for(brought, judgement)
        return judgement

    def _account_for(self, brought: Sequence[str], judgement: Judgement) -> None:
        """Finds out what a hand-made merge did with the approved changes of the commits that it brings in."""
        renames = self._renames_at(judgement.commit.id)
        resolutions = {renames.name_now(path): cover for path, cover in judgement.evidence.covers.items()}
        dropped = set()
        shown_before: set[tuple[str, tuple[str, ...]]] = set()
        for other in brought:
            for name, earlier in self.judgements[other].evidence.covers.items():
                path = renames.name_now(name)
                if path not in resolutions:
                    continue
                approvals = resolutions[path].approvals
                shown_before.update((path, each.key) for each in earlier.approvals)
                if any(self._has_reviewed(each, other) for each in approvals):
                    judgement.overruled.add((other, name))
                    continue
                is_kept = {each.key for each in earlier.approvals} <= {each.key for each in approvals}
                if not is_kept or _is_half_a_rename(name, earlier.approvals, judgement.change):
                    dropped.add(path)
        if dropped:
            judgement.failures.append(Failure("lost", sorted(dropped)))
        new = set()
        for path, cover in resolutions.items():
            if any((path, each.key) not in shown_before for each in cover.approvals):
                new.add(path)
        judgement.change = {path: sides for path, sides in judgement.change.items() if path in new}

    def _has_reviewed(self, approval: Approval, commit: str) -> bool:
        """Whether it approves a branch that held `commit`, and so may alter what that commit did."""
        reviewed = approval.reviewed_commit
        return reviewed in self._range and self._uses.is_behind(commit, reviewed)

    def require_whole_changes(self, tip: Commit) -> None:
        """Fails the last commit that used a part of an approval whose other files the range lacks."""
        last: dict[tuple[str, ...], tuple[Approval, Judgement]] = {}
        refused: set[str] = set()
        for judgement in self.judgements.values():
            refused.update(judgement.evidence.unapproved)
            if not judgement.failures:
                for approval in judgement.evidence.approvals:
                    last[approval.key] = approval, judgement
        waiting = list(last.values())
        for approval, judgement in waiting:
            missing = []
            for proof in approval.files:
                if proof.old_path or proof.path in refused or self._uses.has(approval, proof.path):
                    continue
                rest = self._rest_of(approval, proof, judgement.commit, tip)
                if rest is None:
                    missing.append(proof.path)
                    continue
                self._uses.add(judgement.commit.id, proof.path, rest)
                for each in rest:
                    if each.key not in last:
                        last[each.key] = each, judgement
                        waiting.append(last[each.key])
                        judgement.cancelling.append(each)
            if missing:
                judgement.failures.append(Failure("partial", sorted(missing)))

    def _rest_of(
        self, approval: Approval, proof: FileProof, commit: Commit, tip: Commit
    ) -> list[Approval] | None:
        """The approvals that explain why no commit shows an approved file's change. None if there are none.

        It takes none if the base had the change already. In a squash, later changes may have put it back.
        """
        versions = set()
        for each in (commit, tip):
            name = self._renames_at(each.id).name_now(proof.path) if proof.before else proof.path
            if name in approval.paths:
                name = proof.path  # The rename is the approval's own.
            versions.add(mode_and_blob(self._reader.file(each.id, name)))
        if proof.after in versions:
            return []

        def is_usable(later: Approval, path: str) -> bool:
            if later.key == approval.key or later.decided_at() < approval.decided_at():
                return False
            return (
                not self._uses.has(later, path) and self._broken_rule(commit, later, path, commit.id) is None
            )

        def is_last(later: FileProof) -> bool:
            return later.after == proof.before or later.after in versions

        return find_chain(proof.path, proof.after, is_last, _joined(self._sources(commit)), is_usable) or None

    def require_nothing_undone(self, tip: Commit) -> None:
        """Fails each commit whose lines a merge has undone."""
        if any(each.failures for each in self.judgements.values()):
            return
        lines = LineHistory(self._repo, tip.id, self._uses.is_behind)
        overruled = set()
        for commit, judgement in self.judgements.items():
            lines.add(commit, judgement.change)
            overruled |= judgement.overruled
        undone: dict[str, list[str]] = {}
        for commit, path in lines.undone():
            if (commit, path) not in overruled:
                undone.setdefault(commit, []).append(path)
        for commit, paths in undone.items():
            self.judgements[commit].failures.append(Failure("lost", paths))


def _is_half_a_rename(path: str, approvals: Sequence[Approval], change: Change) -> bool:
    """Whether `change` adds a renamed file whose old name was gone already, which would bring it back."""
    for approval in approvals:
        for proof in approval.proofs_by_path.get(path, ()):
            if proof.old_path and change.get(proof.old_path, (None, None))[0] is None:
                return True
    return False


def _joined(sources: Sequence[Source]) -> Source:
    def look_up(key: str) -> list[Approval]:
        found: list[Approval] = []
        for source in sources:
            found += source(key)
        return found

    return look_up


class Uses:
    """The commits in which each approved file's change has passed. It passes once in a line of history."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._commits: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._behind: dict[tuple[str, str], bool] = {}

    def add(self, commit: str, path: str, approvals: Iterable[Approval]) -> None:
        for approval in approvals:
            for key in _keys_of_a_use(approval, path):
                self._commits[key].append(commit)

    def has(self, approval: Approval, path: str) -> bool:
        return any(key in self._commits for key in _keys_of_a_use(approval, path))

    def is_free(self, approval: Approval, path: str, on: str) -> bool:
        """Whether the commit `on` and its ancestors have left this file's approval unused."""
        for key in _keys_of_a_use(approval, path):
            if any(self.is_behind(commit, on) for commit in self._commits.get(key, ())):
                return False
        return True

    def is_behind(self, commit: str, other: str) -> bool:
        """Whether `commit` is `other` or an ancestor of it."""
        if (commit, other) not in self._behind:
            self._behind[commit, other] = is_ancestor(self._repo, commit, other)
        return self._behind[commit, other]


def _keys_of_a_use(approval: Approval, path: str) -> list[tuple[str, ...]]:
    """The keys under which the use of a file's approval is noted.

    Two people who decide one gate apart do so at different times, yet it is one approval.
    """
    keys: list[tuple[str, ...]] = [(path, "decided", *approval.key)]
    if approval.opened_at:
        keys.append((path, "opened", approval.task, approval.gate_id, approval.opened_at))
    return keys
