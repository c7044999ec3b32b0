"""Refs that every clone adds to, so that two versions of one are merged and never conflict."""

from collections.abc import Callable

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.repository import Repository

# Makes the commit that joins ours, theirs and their merge base.
Join = Callable[[Repository, str, str, str | None], str]


def take_in(
    repo: Repository, name: str, theirs: str, inspect: Callable[[Repository, str], None], join: Join
) -> bool:
    """Merges their version of a ref into ours, and says if any of it was new. `inspect` may refuse it."""
    with refs.writing(repo):
        ours = refs.target(repo, name)
        if ours == theirs:
            return False
        inspect(repo, theirs)
        base = ours and repo.merge_base(ours, theirs)
        if base == theirs:
            return False
        if ours is None or base == ours:
            move(repo, name, ours, theirs)
        else:
            move(repo, name, ours, join(repo, ours, theirs, base))
        return True


def move(repo: Repository, name: str, old: str | None, new: str) -> None:
    if not refs.swap(repo, name, old, new):
        message = f"Another git command changed {name} meanwhile. Run the command again."
        raise RoleMuxError("GIT_FAILED", message, exit_code=EXIT_FAILED, retryable=True)
