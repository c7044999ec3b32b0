"""The record of an approved change, with the digests of its files."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from rolemux.gitstore.changes import Change, read_change
from rolemux.gitstore.comparison import Comparison
from rolemux.gitstore.diffs import renames
from rolemux.gitstore.repository import Repository
from rolemux.proof.matching import Evidence, Matcher, file_proof, source_of
from rolemux.tasks.approval import Approval, FileProof, approval_of
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task, with_checks
from rolemux.workspace.privacy import portable
from rolemux.workspace.workspace import Workspace


def proofs(repo: Repository, change: Change) -> Iterator[FileProof]:
    """The digests of each changed file.

    A rename is given twice: as a removal and an addition, and as one file, which survives a rebase.
    """
    for path, sides in change.items():
        yield file_proof(Comparison(repo, *sides), path)
    for new, old in renames(repo, change).items():
        yield file_proof(Comparison(repo, change[old][0], change[new][1]), new, old)


def approval_record(workspace: Workspace, family: Family, task: Task) -> Approval:
    runs = (replace(run, command=portable(workspace, run.command)) for run in task.checks.runs)
    files = proofs(workspace.repo, read_change(workspace.repo, task.work.snapshot))
    return approval_of(family, with_checks(task, runs=tuple(runs)), files)


def evidence(repo: Repository, change: Change, candidates: Iterable[Approval]) -> Evidence:
    return Matcher(repo, change).evidence([source_of(candidates)])
