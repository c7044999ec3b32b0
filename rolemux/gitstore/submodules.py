"""Edits inside submodules, which no snapshot of the outer repository holds."""

from rolemux.gitstore.git import git, nul_split, run_git
from rolemux.gitstore.repository import Repository
from rolemux.tasks.scope import Scope


def edited_submodules(repo: Repository, scope: Scope) -> list[str]:
    if not (repo.root / ".gitmodules").is_file():
        return []
    listing = run_git(repo.root, "config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$").stdout
    declared = (entry.partition("\n")[2] for entry in nul_split(listing))
    if not (paths := [path for path in declared if scope.covers(path)]):
        return []
    status = ("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none")
    lines = nul_split(git(repo.root, "--literal-pathspecs", *status, "--", *paths))
    changed = (line.split(" ", 8) for line in lines if line.startswith("1 "))
    # The third field is S, then a letter each for a new commit, modified files and untracked files.
    return [fields[8] for fields in changed if fields[2][0] == "S" and fields[2][2:] != ".."]
