"""Digests of an approved change, and a commit's files checked against them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from rolemux.gitstore.changes import Change, read_change
from rolemux.gitstore.patches import patch_digest, renames
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import Entry
from rolemux.tasks.approval import Approval, FileProof, Match, approval_of, match
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.workspace.privacy import without_local_paths
from rolemux.workspace.workspace import Workspace


class Evidence(NamedTuple):
    approvals: list[Approval]
    matches: dict[str, Match]
    unapproved: list[str]


def _proof(repo: Repository, change: Change, path: str, old_path: str = "") -> FileProof:
    before, after = change[old_path or path][0], change[path][1]
    return FileProof(
        path, patch_digest(repo, before, after), _mode_and_blob(before), _mode_and_blob(after), old_path
    )


def _mode_and_blob(entry: Entry | None) -> str:
    return f"{entry.mode:o}:{entry.id}" if entry else ""


def proofs(repo: Repository, change: Change) -> Iterator[FileProof]:
    """A rename is given twice: as a removal and an addition, and as one file, which survives a rebase."""
    yield from (_proof(repo, change, path) for path in change)
    yield from (_proof(repo, change, new, old) for new, old in renames(repo, change).items())


def approval_record(workspace: Workspace, family: Family, task: Task) -> Approval:
    runs = (replace(run, command=without_local_paths(workspace, run.command)) for run in task.check_runs)
    files = proofs(workspace.repo, read_change(workspace.repo, task.snapshot))
    return approval_of(family, replace(task, check_runs=tuple(runs)), files)


def evidence(repo: Repository, change: Change, candidates: Iterable[Approval]) -> Evidence:
    """Reads `candidates` only until every file is accounted for. One that covers the whole commit wins."""
    found = cache(lambda path, old_path: _proof(repo, change, path, old_path))
    partial: list[tuple[Approval, dict[str, Match]]] = []
    for approval in candidates if change else ():
        matches: dict[str, Match] = {}
        for proof in (*approval.files, *approval.committed):
            is_there = proof.path in change and (not proof.old_path or _moved(change, proof))
            if is_there and (how := match(approval, found(proof.path, proof.old_path))):
                matches = dict.fromkeys(filter(None, (proof.path, proof.old_path)), how) | matches
        if matches.keys() == change.keys():
            return Evidence([approval], matches, [])
        partial.append((approval, matches))
    return _combined(change, partial)


def _moved(change: Change, proof: FileProof) -> bool:
    return proof.old_path in change and change[proof.old_path][1] is None and change[proof.path][0] is None


def _combined(change: Change, partial: Iterable[tuple[Approval, Mapping[str, Match]]]) -> Evidence:
    approvals: list[Approval] = []
    covered: dict[str, Match] = {}
    for approval, matches in partial:
        if matches.keys() - covered.keys():
            approvals.append(approval)
            covered = {**matches, **covered}
    return Evidence(approvals, covered, [path for path in change if path not in covered])
