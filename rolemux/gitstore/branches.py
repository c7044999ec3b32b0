"""A new branch for a commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.git import git, run_git
from rolemux.gitstore.repository import Repository

_HEADS = "refs/heads/"


def branch_tip(repo: Repository, name: str) -> str | None:
    """Refuses a name that no branch can have."""
    is_valid = run_git(repo.root, "check-ref-format", _HEADS + name).returncode == 0
    if not is_valid or name.startswith("-") or name in ("HEAD", "@"):
        raise RoleMuxError("USAGE", f"{name[:100]!r} cannot name a branch. Choose one such as fix/banner.")
    return refs.target(repo, _HEADS + name) if name in refs.names_under(repo, _HEADS) else None


def require_free_branch(repo: Repository, name: str) -> None:
    for other in refs.names_under(repo, _HEADS):
        if f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/"):
            raise RoleMuxError("BRANCH_EXISTS", f"The branch {other} exists. Choose another name.")


@contextmanager
def on_a_new_branch(scratch: Repository, name: str, reminder: Path) -> Iterator[None]:
    """Puts a scratch tree on a new branch, whose name hooks may read. After an error the branch is gone.

    Meanwhile the file `reminder` names it, so that a repeat can tell what a kill has left.
    """
    start = scratch.commit_id("HEAD")
    reminder.write_text(f"{name} {start}", errors="surrogateescape")
    try:
        git(scratch.root, "branch", "--no-track", "--", name, "HEAD")
    except RoleMuxError:
        reminder.unlink()
        raise
    try:
        git(scratch.root, "symbolic-ref", "HEAD", _HEADS + name)
        yield
    except BaseException:
        git(scratch.root, "update-ref", "-d", _HEADS + name)
        reminder.unlink()
        raise
    reminder.unlink()


def unfinished_branch(repo: Repository, reminder: Path) -> tuple[str, str] | None:
    """The name and start of the branch that a killed commit has left."""
    if not reminder.exists():
        return None
    name, _, start = reminder.read_text(errors="surrogateescape").partition(" ")
    return (name, start) if start and branch_tip(repo, name) else None


def delete_branch(repo: Repository, name: str) -> None:
    git(repo.root, "branch", "--delete", "--force", "--", name)
