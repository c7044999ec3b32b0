"""What the next commit would hold that the working tree does not."""

import os
from pathlib import Path

from rolemux.gitstore.git import git, nul_split
from rolemux.gitstore.repository import Repository
from rolemux.process.worker import WORKER_VARIABLE

APPROVED_TREE = "ROLEMUX_APPROVED_TREE"


def is_in_a_commit_hook() -> bool:
    """git tells a commit's hooks which index it is committing; `git commit -a` makes a temporary one."""
    return "GIT_INDEX_FILE" in os.environ


def index_file(repo: Repository) -> Path:
    """The one that the next commit takes."""
    return Path(os.environ["GIT_INDEX_FILE"]).absolute() if is_in_a_commit_hook() else repo.git_dir / "index"


def is_approved_already(tree: str) -> bool:
    """Whether `rolemux commit` has set off this hook, for that very tree."""
    return os.environ.get(APPROVED_TREE) == tree


def is_the_early_hook() -> bool:
    """Whether a task is trying this hook on its change, in the sandbox, where no commit can last."""
    return APPROVED_TREE in os.environ and WORKER_VARIABLE in os.environ


def partly_staged(repo: Repository) -> list[str]:
    index = {"GIT_INDEX_FILE": str(index_file(repo))}
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules")
    return [line[3:] for line in nul_split(git(repo.root, *status, env=index)) if " " not in line[:2]]


def uncommitted_paths(repo: Repository) -> list[str]:
    """An untracked folder stands for all that it holds."""
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
    return [line[3:] for line in nul_split(git(repo.root, *status))]
