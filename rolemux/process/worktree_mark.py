"""The small files that say whose a worktree is and what it has borrowed, read without loading git."""

import json
import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

Kind = Literal["dependencies", "environments", "build", "configured", "generated", "included"]
"""What a borrowed path holds.

- dependencies: installed packages, such as `node_modules` or `.venv`.
- environments: those that a test runner installs into by itself, such as `.tox`.
- build: a build folder that only saves time, such as Cargo's `target`.
- configured: a build folder without which the build cannot start, such as CMake's.
- generated: generated code, or a lock file.
- included: anything else that `.worktreeinclude` names.
"""


class Mark(Struct, frozen=True):
    name: str
    """The id of the task that the worktree belongs to."""
    checkout: str
    """The root of the person's checkout that it was made from."""


class Copy(Struct, frozen=True):
    """One file or folder that a worktree has borrowed."""

    kind: Kind
    stamp: str = ""
    """A digest of the checkout's version when it was copied. Empty until the copy is whole."""
    sources: dict[str, str] = {}
    """For generated code, a digest of each file that it may have been made from."""


class Borrowing(Struct):
    """All that a worktree has borrowed."""

    copies: dict[str, Copy] = {}
    siblings: dict[str, str] = {}
    head: str = ""
    """The checkout's commit when its manifests were searched for siblings."""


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


def borrowing_file(git_dir: Path) -> Path:
    return git_dir / "rolemux" / "borrowed.json"


def borrowing_of(tree: Path) -> Borrowing:
    """Empty unless `tree` is a worktree that has borrowed something."""
    if (git_dir := linked_git_dir(tree)) is None:
        return Borrowing()
    try:
        return msgspec.convert(json.loads(borrowing_file(git_dir).read_bytes()), Borrowing)
    except (OSError, ValueError):
        return Borrowing()


def borrowed(tree: Path) -> list[str]:
    """The files and folders that were copied from the checkout, relative to the root."""
    return sorted(borrowing_of(tree).copies)


def borrowed_dependencies(tree: Path) -> list[str]:
    """The borrowed paths that hold installed packages, which no role may change."""
    return sorted(path for path, copy in borrowing_of(tree).copies.items() if copy.kind == "dependencies")


def included(tree: Path) -> list[str]:
    """The borrowed paths that only `.worktreeinclude` brought. These alone may hold secrets."""
    return sorted(path for path, copy in borrowing_of(tree).copies.items() if copy.kind == "included")


def siblings(tree: Path) -> dict[Path, Path]:
    """Each dependency beside the checkout, with the link beside the tree through which it is found."""
    return {Path(folder): Path(link) for folder, link in borrowing_of(tree).siblings.items()}
