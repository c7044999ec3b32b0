"""A past commit in two parts: its tests, which are hidden, and its code, which is the answer."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from rolemux.evidence.versions import Versions, split_change
from rolemux.gitstore.changes import Change, befores, diff, write_snapshot
from rolemux.gitstore.diffs import file_diffs
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import read_blob
from rolemux.replay.leaks import Answer
from rolemux.workspace.workspace import Workspace

_PROSE = (".md", ".rst", ".txt", ".adoc")


def split_commit(workspace: Workspace, parent: str, commit: str, checks: Sequence[str]) -> Versions:
    """It writes trees, so the caller is to be `only_looking`."""
    repo, globs = workspace.repo, workspace.config.values.evidence.tests
    return split_change(repo, repo.tree_id(parent), repo.tree_id(commit), checks, globs)


def code_in(repo: Repository, versions: Versions) -> Change:
    """The part of a commit that is neither tests nor documents."""
    change = diff(repo, versions.new_tests_on_old_code, versions.new)
    return {path: sides for path, sides in change.items() if PurePosixPath(path).suffix not in _PROSE}


def patch_of(repo: Repository, change: Change) -> str:
    return "".join(each.text for each in file_diffs(repo, write_snapshot(repo, change)))


def answer_in(repo: Repository, versions: Versions) -> Answer:
    code = code_in(repo, versions)
    old_files = befores({path: versions.code[path] for path in code})
    before = b"\n".join(read_blob(repo, old.id) for old in old_files.values() if old)
    return Answer(
        lines=_added_lines(repo, code),
        before=before.decode(errors="replace"),
        test_lines=_added_lines(repo, diff(repo, versions.old, versions.new_tests_on_old_code)),
    )


def _added_lines(repo: Repository, change: Change) -> list[str]:
    lines = patch_of(repo, change).splitlines()
    return [line[1:] for line in lines if line.startswith("+") and not line.startswith("+++ ")]
