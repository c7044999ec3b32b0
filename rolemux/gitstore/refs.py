"""Writes RoleMux's refs: by compare-and-swap, under one OS lock for the whole repository."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import pygit2
from pygit2.enums import ObjectType

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import write_object
from rolemux.process.locks import FileLock

TASKS = "refs/rolemux/tasks/"
LOCAL = "refs/rolemux-local/"
# git's own pack-refs holds a ref's lock for a moment, so only an older one was left by a killed writer.
_STALE_LOCK_SECONDS = 3
_PATIENCE_SECONDS = 20
_holding = threading.local()


@contextmanager
def writing(repo: Repository) -> Iterator[None]:
    """Excludes every other RoleMux writer. A thread may nest it."""
    if getattr(_holding, "folder", None) == repo.local_dir:
        yield
        return
    with FileLock(repo.local_dir / "write.lock"):
        outer, _holding.folder = getattr(_holding, "folder", None), repo.local_dir
        try:
            yield
        finally:
            _holding.folder = outer


def target(repo: Repository, name: str) -> str | None:
    try:
        ref = repo.lib.references.get(name)
        return None if ref is None else str(ref.resolve().target)
    except pygit2.GitError as error:
        if "corrupt" not in str(error):
            raise
        remedy = f"Restore or delete {repo.common_dir / name}; `git fsck --lost-found` lists stray commits."
        raise RoleMuxError("BAD_STATE", f"{name} is damaged. {remedy}") from None


def names_under(repo: Repository, prefix: str) -> list[str]:
    """The rest of each ref's name after `prefix`, sorted."""
    names = map(os.fsdecode, repo.lib.raw_listall_references())
    return sorted(name.removeprefix(prefix) for name in names if name.startswith(prefix))


def write_commit(
    repo: Repository, tree_id: str, subject: str, parents: Sequence[str], *, author: str = "rolemux"
) -> str:
    """Under RoleMux's own name, since a user may have none. `author` is the first part of the address."""
    signature = pygit2.Signature("RoleMux", f"{author}@localhost")
    # Not `create_commit`, which returns an id even when it could not write the object.
    text = repo.lib.create_commit_string(signature, signature, f"{subject}\n", tree_id, list(parents))
    return write_object(repo, ObjectType.COMMIT, str(text).encode())


def swap(repo: Repository, name: str, old: str | None, new: str | None) -> bool:
    """Moves, creates or deletes a ref, unless it is no longer at `old`."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with writing(repo):
        while True:
            try:
                return _swap_once(repo, name, old, new)
            except (pygit2.GitError, OSError, KeyError) as error:
                if time.monotonic() > deadline:
                    message = f"Cannot update {name}: {error}. Let other git commands finish, then try again."
                    raise RoleMuxError("GIT_FAILED", message, exit_code=EXIT_FAILED, retryable=True) from None
                _remove_stale_lock(repo, name)
                time.sleep(0.02)


def _swap_once(repo: Repository, name: str, old: str | None, new: str | None) -> bool:
    with repo.lib.transaction() as transaction:
        transaction.lock_ref(name)
        if (current := target(repo, name)) != old:
            return current == new
        if new:
            transaction.set_target(name, new)
        elif old:
            transaction.remove(name)
    return True


def _remove_stale_lock(repo: Repository, name: str) -> None:
    lock = repo.common_dir / f"{name}.lock"
    with suppress(FileNotFoundError):
        if abs(time.time() - lock.stat().st_mtime) > _STALE_LOCK_SECONDS:
            lock.unlink()
