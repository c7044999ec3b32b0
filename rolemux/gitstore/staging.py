"""What the next commit would hold that the working tree does not."""

import os

from rolemux.gitstore.git import git, nul_split
from rolemux.gitstore.repository import Repository


def is_in_a_commit_hook() -> bool:
    """git tells a commit's hooks which index it is committing; `git commit -a` makes a temporary one."""
    return "GIT_INDEX_FILE" in os.environ


def partly_staged(repo: Repository) -> list[str]:
    index = {"GIT_INDEX_FILE": os.path.abspath(os.environ["GIT_INDEX_FILE"])} if is_in_a_commit_hook() else {}
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules")
    return [line[3:] for line in nul_split(git(repo.root, *status, env=index)) if " " not in line[:2]]


def uncommitted_paths(repo: Repository) -> list[str]:
    """An untracked folder stands for all that it holds."""
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
    return [line[3:] for line in nul_split(git(repo.root, *status))]
