"""The person's own branches: which one a revision names, and where one is checked out."""

import os

from rolemux.gitstore.git import git, run_git
from rolemux.gitstore.repository import Repository

_HEADS = "refs/heads/"


def branch_named(repo: Repository, revision: str) -> str:
    """The local branch that a revision, or the end of a range, stands for. Empty if it is none."""
    end = revision.replace("...", "..", 1).rpartition("..")[2] or "HEAD"
    asking = ("rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", end)
    name = os.fsdecode(run_git(repo.root, *asking).stdout).strip()
    return name.removeprefix(_HEADS) if name.startswith(_HEADS) else ""


def checked_out_in(repo: Repository, branch: str) -> str:
    """The folder of the working tree that is on a branch. Empty if none is."""
    listing = git(repo.root, "for-each-ref", "--format=%(worktreepath)", _HEADS + branch)
    return os.fsdecode(listing).strip()


def attach_head(scratch: Repository, branch: str) -> None:
    """Has the next commit in a scratch tree go to a branch."""
    git(scratch.root, "-c", "core.hooksPath=/dev/null", "symbolic-ref", "HEAD", _HEADS + branch)
