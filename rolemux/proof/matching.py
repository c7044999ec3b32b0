"""Finds the approvals that account for a commit's files. docs/sharing.md has the rules."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import replace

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
    match: Match
    approvals: list[Approval]


class Evidence(NamedTuple):
    covers: dict[str, Cover]
    unapproved: list[str]

    @property
    def approvals(self) -> list[Approval]:
        return list({each.key: each for cover in self.covers.values() for each in cover.approvals}.values())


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
    def __init__(self, repo: Repository, change: Change, made_at: str = "") -> None:
        self._repo, self._change, self._made_at = repo, change, made_at
        self._found: dict[tuple[str, str], FileProof] = {}
        self._read_whole: set[str] = set()

    def evidence(self, sources: Sequence[Source], usable: Usable = lambda approval, path: True) -> Evidence:
        """A large file is read only if an approval names it and its bytes differ, as after a rebase."""
        found = self._evidence(sources, usable)
        large = {path for path in found.unapproved if is_too_large_to_diff(self._repo, *self._change[path])}
        named = {path for path in large - self._read_whole if any(each(by_path(path)) for each in sources)}
        if not named:
            return found
        self._read_whole |= named
        self._found.clear()
        return self._evidence(sources, usable)

    def _evidence(self, sources: Sequence[Source], usable: Usable) -> Evidence:
        """A source is read only if those before it leave a file unaccounted for."""
        covers: dict[str, Cover] = {}
        for source in sources:
            for path in self._change:
                if path not in covers:
                    for each, cover in self._by_one(path, source, usable).items():
                        covers.setdefault(each, cover)
        for path in self._change:
            if path not in covers and (several := self._by_several(path, sources, usable, covers)):
                covers[path] = several
        return Evidence(covers, [path for path in self._change if path not in covers])

    def _by_one(self, path: str, source: Source, usable: Usable) -> dict[str, Cover]:
        """All that one approval of `path` covers.

        A change that was approved, reworked and approved again fits both approvals in the files that stayed.
        So the one that covers the most wins, then the one that leaves out the least, then the later one.
        """
        fitting: list[tuple[tuple[int, int, str], dict[str, Cover]]] = []
        for approval in self._candidates(path, source):
            if any(self._covers(approval, usable, only=path)):
                covers = dict(self._covers(approval, usable))
                left_out = {proof.path for proof in approval.files} - covers.keys()
                fitting.append(((len(covers), -len(left_out), approval.decided_at()), covers))
                if not left_out:
                    break
        return max(fitting, key=itemgetter(0))[1] if fitting else {}

    def _candidates(self, path: str, source: Source) -> Iterator[Approval]:
        for key in keys_of_change(self._proof(path)):
            yield from sorted(source(key), key=self._shared_files, reverse=True)

    def _shared_files(self, approval: Approval) -> int:
        return sum(proof.path in self._change for proof in approval.files)

    def _covers(self, approval: Approval, usable: Usable, only: str = "") -> Iterator[tuple[str, Cover]]:
        by_name: dict[tuple[str, str], list[FileProof]] = defaultdict(list)
        for proof in (*approval.files, *approval.committed):
            if only in ("", proof.path) and self._is_there(proof):
                by_name[proof.path, proof.old_path].append(proof)
        approved = {(proof.path, proof.after) for proof in approval.files}
        # A file's own proof comes last, and so wins over that of its rename.
        for (path, old_path), proofs in sorted(by_name.items(), reverse=True):
            found, paths = self._proof(path, old_path), list(filter(None, (path, old_path)))
            if self._fits(found, proofs) and all(usable(approval, each) for each in paths):
                cover = Cover("exact" if (path, found.after) in approved else "same_patch", [approval])
                yield from ((each, cover) for each in paths)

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
        if not proof.places:
            return True
        result = self._comparison(found.path, found.old_path).carried_back(proof.base_blob)
        return result == proof.sha256 if result else proof.places == found.places

    def _by_several(
        self, path: str, sources: Sequence[Source], usable: Usable, covers: dict[str, Cover]
    ) -> Cover | None:
        """A squash of tasks that changed one file, each on the last one's result or each in its own lines."""
        found = self._proof(path)

        def anywhere(key: str) -> list[Approval]:
            latest_first = (approval for source in sources for approval in reversed(source(key)))
            return sorted(latest_first, key=lambda approval: self._strays(approval, covers))

        if chain := _chain(found, found, anywhere, usable):
            return Cover("exact", chain)
        if parts := self._side_by_side(found, anywhere, usable):
            return Cover("same_patch", parts)
        comparison = self._comparison(path)
        for start in self._earlier_bases(found, sources):
            result = comparison.carried_back(start.base_blob)
            if result and (chain := _chain(start, replace(found, sha256=result), anywhere, usable)):
                return Cover("same_patch", chain)
        return None

    def _strays(self, approval: Approval, covers: dict[str, Cover]) -> int:
        """How many of its files the commit lacks or has from other approvals, as after a rework."""
        paths = {proof.path for proof in approval.files}
        taken = (covers[path].approvals for path in paths & covers.keys())
        from_others = sum(all(each.key != approval.key for each in approvals) for approvals in taken)
        return len(paths - self._change.keys()) + from_others

    def _side_by_side(self, found: FileProof, source: Source, usable: Usable) -> list[Approval]:
        if len(found.places) < 2 or found.changes_mode:
            return []
        comparison = self._comparison(found.path)
        left, parts = dict(enumerate(found.places)), dict[tuple[str, str], Approval]()
        while left:
            for approval, proof in _proofs(source(by_place(found.path, left[min(left)])), found.path):
                if approval.key in parts or proof.changes_mode or not (own := _picked(left, proof.places)):
                    continue
                is_in_place = comparison.carried_back(proof.base_blob, own) in (None, proof.sha256)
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
        for every in (source(by_path(found.path)) for source in sources):
            at = bisect_left(every, self._made_at, key=Approval.decided_at)
            nearest += every[max(at - _NEAREST, 0) : at + _NEAREST]
        starts = (proof for _, proof in _proofs(nearest, found.path) if proof.modes[0] == found.modes[0])
        return {proof.before: proof for proof in starts}.values()

    def _proof(self, path: str, old_path: str = "") -> FileProof:
        if (path, old_path) not in self._found:
            self._found[path, old_path] = file_proof(self._comparison(path, old_path), path, old_path)
        return self._found[path, old_path]

    def _comparison(self, path: str, old_path: str = "") -> Comparison:
        before, after = self._change[old_path or path][0], self._change[path][1]
        return Comparison(self._repo, before, after, however_large=path in self._read_whole)


def _proofs(approvals: Iterable[Approval], path: str) -> Iterator[tuple[Approval, FileProof]]:
    for approval in approvals:
        for proof in (*approval.files, *approval.committed):
            if (proof.path, proof.old_path) == (path, ""):
                yield approval, proof


def _picked(left: dict[int, str], places: Sequence[str]) -> list[int]:
    """The numbers of `places` among those that are left, in order; empty unless all are there."""
    picked: list[int] = []
    for number in sorted(left):
        if len(picked) < len(places) and left[number] == places[len(picked)]:
            picked.append(number)
    return picked if len(picked) == len(places) else []


def _chain(start: FileProof, goal: FileProof, source: Source, usable: Usable) -> list[Approval]:
    """The shortest row of approved changes from the version before `start` to that after `goal`."""
    path, seen = start.path, {start.before}
    rows: list[tuple[str, list[Approval]]] = [(start.before, [])]
    for version, row in rows:
        for approval, proof in _proofs(source(by_base(path, version)), path):
            is_next = proof.before == version and proof.after not in seen
            if is_next and all(each.key != approval.key for each in row) and usable(approval, path):
                if proof.gives(goal):
                    return [*row, approval]
                seen.add(proof.after)
                if len(row) < _LONGEST_CHAIN:
                    rows.append((proof.after, [*row, approval]))
    return []
