"""Finds the approvals that account for a commit's files. docs/sharing.md has the rules."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from operator import itemgetter, methodcaller
from typing import NamedTuple

from rolemux.gitstore.changes import Change
from rolemux.gitstore.comparison import Comparison
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import Entry, is_too_large_to_diff
from rolemux.tasks.approval import (
    Approval,
    FileProof,
    Match,
    by_base,
    by_path,
    by_place,
    keys_in_any_file,
    keys_of,
    keys_of_change,
)

# Gives the approvals that are filed under a key, the oldest first.
Source = Callable[[str], Sequence[Approval]]
# Whether an approval whose content fits may stand for a path.
Usable = Callable[[Approval, str], bool]
# A squashed and rebased file is tried against this many of its approvals on each side of the commit's date.
_NEAREST = 20
_LONGEST_CHAIN = 50


class Cover(NamedTuple):
    """The approvals that together account for one file's change."""

    match: Match
    approvals: list[Approval]


class Evidence(NamedTuple):
    """A change's files, divided into those that approvals account for and the rest."""

    covers: dict[str, Cover]
    unapproved: list[str]

    @property
    def approvals(self) -> list[Approval]:
        found = {}
        for cover in self.covers.values():
            for approval in cover.approvals:
                found[approval.key] = approval
        return list(found.values())


def source_of(approvals: Iterable[Approval]) -> Source:
    filed: dict[str, list[Approval]] = defaultdict(list)
    for approval in sorted(approvals, key=Approval.decided_at):
        for key in keys_of(approval):
            filed[key].append(approval)
    return lambda key: filed.get(key, ())


def file_proof(comparison: Comparison, path: str, old_path: str = "") -> FileProof:
    before, after = mode_and_blob(comparison.before), mode_and_blob(comparison.after)
    return FileProof(path, comparison.patch, before, after, old_path, comparison.sha256, comparison.places)


def mode_and_blob(entry: Entry | None) -> str:
    return f"{entry.mode:o}:{entry.id}" if entry else ""


class Matcher:
    """Matches one change against approvals. `made_at` is the time of its commit."""

    def __init__(self, repo: Repository, change: Change, made_at: str = "") -> None:
        self._repo, self._change, self._made_at = repo, change, made_at
        self._found: dict[tuple[str, str], FileProof] = {}
        self._read_whole: set[str] = set()
        # These go by an approval's identity. Without them a refusal reads each approval once per file.
        self._covered: dict[int, dict[str, Cover]] = {}
        self._shared_counts: dict[int, int] = {}
        self._stray_counts: dict[int, int] = {}

    def evidence(self, sources: Sequence[Source], usable: Usable = lambda approval, path: True) -> Evidence:
        """What the approvals of `sources` account for.

        A large file is read only if an approval names it and its bytes differ, as after a rebase.
        """
        found = self._evidence(sources, usable)
        named = set()
        for path in set(found.unapproved) - self._read_whole:
            is_large = is_too_large_to_diff(self._repo, *self._change[path])
            if is_large and any(source(by_path(path)) for source in sources):
                named.add(path)
        if not named:
            return found
        self._read_whole |= named
        self._found.clear()
        return self._evidence(sources, usable)

    def paths_approved_with(self, paths: Iterable[str], sources: Sequence[Source]) -> set[str]:
        """The files of each approval that edits some file as the change edits one of `paths`."""
        keys = set()
        for path in paths:
            keys.update(keys_in_any_file(self._proof(path)))
        found: set[frozenset[str]] = set()
        for key, source in product(keys, sources):
            found.update(approval.paths for approval in source(key))
        return set().union(*found)

    def _evidence(self, sources: Sequence[Source], usable: Usable) -> Evidence:
        """Matches each file with the approvals.

        A source is read only if those before it leave a file unaccounted for.
        """
        self._covered.clear()
        self._shared_counts.clear()
        self._stray_counts.clear()
        covers: dict[str, Cover] = {}
        for source in sources:
            for path in self._change:
                if path not in covers:
                    for each, cover in self._by_one(path, source, usable).items():
                        covers.setdefault(each, cover)
        for path in self._change:
            if path in covers:
                continue
            if several := self._by_several(path, sources, usable, covers):
                covers[path] = several
        return Evidence(covers, [path for path in self._change if path not in covers])

    def _by_one(self, path: str, source: Source, usable: Usable) -> dict[str, Cover]:
        """All that one approval of `path` covers.

        A change that was approved, reworked and approved again fits both approvals in the files that stayed.
        So the one that covers the most wins, then the one that leaves out the least, then the later one.
        """
        fitting: list[tuple[tuple[int, int, str], dict[str, Cover]]] = []
        for approval in self._candidates(path, source):
            covers = self._covers(approval, usable)
            if path in covers:
                left_out = approval.paths - covers.keys()
                fitting.append(((len(covers), -len(left_out), approval.decided_at()), covers))
                if not left_out:
                    break
        if not fitting:
            return {}
        return max(fitting, key=itemgetter(0))[1]

    def _candidates(self, path: str, source: Source) -> Iterator[Approval]:
        for key in keys_of_change(self._proof(path)):
            yield from sorted(source(key), key=self._count_shared_files, reverse=True)

    def _count_shared_files(self, approval: Approval) -> int:
        if id(approval) not in self._shared_counts:
            self._shared_counts[id(approval)] = sum(path in self._change for path in approval.paths)
        return self._shared_counts[id(approval)]

    def _covers(self, approval: Approval, usable: Usable) -> dict[str, Cover]:
        """The files of the change that `approval` accounts for by itself."""
        if id(approval) in self._covered:
            return self._covered[id(approval)]
        by_name: dict[tuple[str, str], list[FileProof]] = defaultdict(list)
        for proof in (*approval.files, *approval.committed):
            if self._is_there(proof):
                by_name[proof.path, proof.old_path].append(proof)
        approved = {(proof.path, proof.after) for proof in approval.files}
        covers = self._covered[id(approval)] = {}
        # A file's own proof comes last, and so wins over that of its rename.
        for (path, old_path), proofs in sorted(by_name.items(), reverse=True):
            found, paths = self._proof(path, old_path), list(filter(None, (path, old_path)))
            if self._fits(found, proofs) and all(usable(approval, each) for each in paths):
                cover = Cover("exact" if (path, found.after) in approved else "same_patch", [approval])
                covers.update(dict.fromkeys(paths, cover))
        return covers

    def _is_there(self, proof: FileProof) -> bool:
        change = self._change
        if proof.path not in change or not proof.old_path:
            return proof.path in change
        return (
            proof.old_path in change and change[proof.old_path][1] is None and change[proof.path][0] is None
        )

    def _fits(self, found: FileProof, proofs: Sequence[FileProof]) -> bool:
        """On a base that the record knows, only its very bytes pass; on any other, the same lines do."""
        if known := [proof for proof in proofs if proof.before == found.before]:
            return any(proof.gives(found) for proof in known)
        return any(proof.patch == found.patch and self._is_in_place(found, proof) for proof in proofs)

    def _is_in_place(self, found: FileProof, proof: FileProof) -> bool:
        """Whether the same lines were changed where they were approved."""
        if not found.places:
            return True  # A new, removed or binary file, or a change of mode, has no place.
        result = self._comparison(found.path, found.old_path).carried_back(proof.base_blob)
        if result is None:
            return proof.places == found.places
        return proof.is_content(result)

    def _by_several(
        self, path: str, sources: Sequence[Source], usable: Usable, covers: dict[str, Cover]
    ) -> Cover | None:
        """A squash of tasks that changed one file, each on the last one's result or each in its own lines."""
        found = self._proof(path)

        def anywhere(key: str) -> list[Approval]:
            latest_first: list[Approval] = []
            for source in sources:
                latest_first += reversed(source(key))
            return sorted(latest_first, key=lambda approval: self._strays(approval, covers))

        if chain := find_chain(path, found.before, lambda proof: proof.gives(found), anywhere, usable):
            return Cover("exact", chain)
        if parts := self._side_by_side(found, anywhere, usable):
            return Cover("same_patch", parts)
        comparison = self._comparison(path)
        for start in self._earlier_bases(found, sources):
            result = comparison.carried_back(start.base_blob)
            if result is None:
                continue
            is_goal = methodcaller("gives", found.ending_in(result))
            if chain := find_chain(path, start.before, is_goal, anywhere, usable):
                return Cover("same_patch", chain)
        return None

    def _strays(self, approval: Approval, covers: dict[str, Cover]) -> int:
        """How many of its files the commit lacks or has from other approvals, as after a rework."""
        if id(approval) not in self._stray_counts:
            count = 0
            for path in approval.paths:
                if path in covers:
                    count += all(each.key != approval.key for each in covers[path].approvals)
                else:
                    count += path not in self._change
            self._stray_counts[id(approval)] = count
        return self._stray_counts[id(approval)]

    def _side_by_side(self, found: FileProof, source: Source, usable: Usable) -> list[Approval]:
        if len(found.places) < 2 or found.changes_mode:
            return []
        comparison = self._comparison(found.path)
        left = dict(enumerate(found.places))
        parts: dict[tuple[str, ...], Approval] = {}
        while left:
            for approval, proof in _proofs(source(by_place(found.path, left[min(left)])), found.path):
                if approval.key in parts or proof.changes_mode:
                    continue
                own = _picked(left, proof.places)
                if not own:
                    continue
                result = comparison.carried_back(proof.base_blob, own)
                is_in_place = result is None or proof.is_content(result)
                if is_in_place and usable(approval, found.path):
                    left = {number: left[number] for number in left.keys() - own}
                    parts[approval.key] = approval
                    break
            else:
                return []
        return list(parts.values())

    def _earlier_bases(self, found: FileProof, sources: Sequence[Source]) -> Iterable[FileProof]:
        """One proof for each version on which such a row of tasks may have begun, before a rebase."""
        nearest: list[Approval] = []
        for source in sources:
            every = source(by_path(found.path))
            at = bisect_left(every, self._made_at, key=Approval.decided_at)
            nearest += every[max(at - _NEAREST, 0) : at + _NEAREST]
        starts = {}
        for _, proof in _proofs(nearest, found.path):
            if proof.modes[0] == found.modes[0]:
                starts[proof.before] = proof
        return starts.values()

    def _proof(self, path: str, old_path: str = "") -> FileProof:
        if (path, old_path) not in self._found:
            self._found[path, old_path] = file_proof(self._comparison(path, old_path), path, old_path)
        return self._found[path, old_path]

    def _comparison(self, path: str, old_path: str = "") -> Comparison:
        before, after = self._change[old_path or path][0], self._change[path][1]
        return Comparison(self._repo, before, after, however_large=path in self._read_whole)


def _proofs(approvals: Iterable[Approval], path: str) -> Iterator[tuple[Approval, FileProof]]:
    for approval in approvals:
        for proof in approval.proofs_in_place(path):
            yield approval, proof


def _picked(left: dict[int, str], places: Sequence[str]) -> list[int]:
    """The numbers of `places` among those that are left, in order; empty unless all are there."""
    picked: list[int] = []
    for number in sorted(left):
        if len(picked) < len(places) and left[number] == places[len(picked)]:
            picked.append(number)
    return picked if len(picked) == len(places) else []


def find_chain(
    path: str, start: str, is_last: Callable[[FileProof], bool], source: Source, usable: Usable
) -> list[Approval]:
    """The shortest row of approved changes to `path` that begins with the version `start`."""
    seen = {start}
    rows: list[tuple[str, list[Approval]]] = [(start, [])]
    for version, row in rows:
        for approval, proof in _proofs(source(by_base(path, version)), path):
            is_new = all(each.key != approval.key for each in row)
            if proof.before != version or not is_new or not usable(approval, path):
                continue
            if is_last(proof):
                return [*row, approval]
            if proof.after not in seen and len(row) < _LONGEST_CHAIN:
                seen.add(proof.after)
                rows.append((proof.after, [*row, approval]))
    return []
