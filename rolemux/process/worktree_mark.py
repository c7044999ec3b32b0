"""The small file by which a task's worktree is known, read without loading git."""

import json
import os
from pathlib import Path

import msgspec
from msgspec import Struct


class Mark(Struct, frozen=True):
    name: str
    """The id of the task that the worktree belongs to."""
    checkout: str
    """The root of the person's checkout that it was made from."""


def mark_file(git_dir: Path) -> Path:
    return git_dir / "rolemux" / "worktree.json"


def linked_git_dir(folder: Path) -> Path | None:
    """Where the `.git` file of a linked worktree points, whether or not that exists."""
    try:
        link = os.fsdecode((folder / ".git").read_bytes())
    except OSError:
        return None
    return (folder / link.removeprefix("gitdir: ").rstrip("\n")).resolve()


def is_linked(common_dir: Path, folder: str) -> bool:
    """Whether `folder` is a worktree of that repository."""
    git_dir = linked_git_dir(Path(folder))
    return git_dir is not None and git_dir.parent == common_dir / "worktrees" and git_dir.is_dir()


def mark_of(folder: Path) -> Mark | None:
    """None unless `folder` is the root of a task's worktree."""
    if (git_dir := linked_git_dir(folder)) is None:
        return None
    try:
        return msgspec.convert(json.loads(mark_file(git_dir).read_bytes()), Mark)
    except (OSError, ValueError):
        return None
