"""One checkout of a git repository."""

import os
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

import pygit2

from rolemux.errors import RoleMuxError
from rolemux.gitstore.git import run_git
from rolemux.process.folders import never_make, require_folder
from rolemux.process.worktree_mark import mark_of

T = TypeVar("T")
P = ParamSpec("P")
_LOOKS = 3
_WAYS_OUT = {
    "refstorage": "It stores refs in a reftable. Convert it with `git refs migrate --ref-format=files`.",
    "sha256": "It uses SHA-256 object ids, which cannot be converted in place. Work in a SHA-1 repository.",
    "not owned": "It belongs to another user. If you trust it, run "
    "`git config --global --add safe.directory {folder}`.",
}


def looking_again(read: Callable[P, T]) -> Callable[P, T]:
    """Repeats a read that finds no object. libgit2 can miss one that `git gc` is moving between files."""

    @wraps(read)
    def look(*arguments: P.args, **options: P.kwargs) -> T:
        for _ in range(_LOOKS - 1):
            with suppress(KeyError):
                return read(*arguments, **options)
        return read(*arguments, **options)

    return look


class _Handle(pygit2.Repository):
    def git_object_lookup_prefix(self, key: pygit2.Oid | str) -> pygit2.Object:
        """Looks again for an object that `git gc` may be moving. `[]`, `in` and `get` all come here."""
        for _ in range(_LOOKS):
            if (found := super().git_object_lookup_prefix(key)) is not None:
                break
        return found


class Repository:
    def __init__(self, folder: Path) -> None:
        # After a power cut, a ref must not name objects that never reached the disk.
        pygit2.settings.enable_fsync_gitdir(True)
        self._per_thread = threading.local()
        self._per_thread.lib = lib = _open(folder)
        if lib.is_bare or not lib.workdir:
            message = "This is a bare repository, with no files to work on. Run RoleMux in a checkout of it."
            raise RoleMuxError("NOT_A_REPOSITORY", message)
        self.root = Path(lib.workdir).resolve()
        self.git_dir = Path(lib.path).resolve()
        # In a linked worktree `git_dir` is the worktree's own folder, while refs and objects are shared.
        link = self.git_dir / "commondir"
        self.common_dir = (
            (self.git_dir / link.read_text().strip()).resolve() if link.exists() else self.git_dir
        )
        self.local_dir = self.common_dir / "rolemux"
        self.mark = mark_of(self.root)
        self.task_id = self.mark.name if self.mark else None
        """The task whose worktree this is."""
        # git may name a worktree differently each time that it is built.
        own_name = self.git_dir.relative_to(self.common_dir).as_posix()
        self.checkout_name = in_worktree_of(self.task_id) if self.task_id else own_name
        self.last_parsed: dict[str, tuple[str, object]] = {}
        """For a ref, the commit that was last read and what it holds, which never changes."""
        never_make(self.root, self.git_dir, self.common_dir)

    @property
    def is_present(self) -> bool:
        return os.path.isdir(self.root) and os.path.isdir(self.git_dir)

    def require_present(self) -> None:
        require_folder(self.root)
        require_folder(self.git_dir)

    @contextmanager
    def only_looking(self) -> Iterator[None]:
        """Objects that this thread makes meanwhile are thrown away, so the repository may be read-only."""
        if self._scratch:
            yield
            return
        with tempfile.TemporaryDirectory(prefix="rolemux-") as scratch:
            usual, self._per_thread.lib, self._per_thread.scratch = self.lib, _open(self.root), scratch
            self._per_thread.seen = {}
            try:
                self.lib.set_odb(self.objects())
                yield
            finally:
                self._per_thread.lib, self._per_thread.scratch = usual, None

    def seen_once(self, what: Hashable, look: Callable[[], T]) -> T:
        """While only looking, the first look stands, so that many tasks of one scope cost one."""
        seen: dict[Hashable, T] = self._per_thread.seen if self._scratch else {}
        if what not in seen:
            seen[what] = look()
        return seen[what]

    @property
    def _scratch(self) -> str | None:
        return getattr(self._per_thread, "scratch", None)

    def objects(self) -> pygit2.Odb:
        odb = pygit2.Odb(self._scratch or str(self.common_dir / "objects"))
        if self._scratch:
            odb.add_disk_alternate(str(self.common_dir / "objects"))
        return odb

    def object_variables(self) -> dict[str, str]:
        """Has git keep objects where `objects` does."""
        if not self._scratch:
            return {}
        # In quotes, since a colon would split the path.
        real = str(self.common_dir / "objects").replace("\\", "\\\\").replace('"', '\\"')
        return {"GIT_OBJECT_DIRECTORY": self._scratch, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{real}"'}

    @property
    def lib(self) -> pygit2.Repository:
        """libgit2's handle, one for each thread."""
        if not hasattr(self._per_thread, "lib"):
            self.require_present()
            self._per_thread.lib = _open(self.root)
        lib: pygit2.Repository = self._per_thread.lib
        return lib

    @property
    def ignores_case(self) -> bool:
        key = "core.ignorecase"
        return self.seen_once(key, lambda: key in self.lib.config and self.lib.config.get_bool(key))

    @property
    def user_name(self) -> str:
        configured = run_git(self.root, "config", "user.name").stdout.strip()
        return (os.environb.get(b"GIT_AUTHOR_NAME") or configured).decode(errors="replace")

    def commit_id(self, revision: str) -> str | None:
        try:
            return str(self.lib.revparse_single(revision).peel(pygit2.Commit).id)
        except (KeyError, ValueError, pygit2.GitError):
            return None

    def merge_base(self, first: str, second: str) -> str | None:
        base = self.lib.merge_base(first, second)
        return str(base) if base else None

    @looking_again
    def tree_id(self, commit_id: str) -> str:
        return str(self.lib[commit_id].peel(pygit2.Tree).id)


def in_worktree_of(task_id: str) -> str:
    """The `checkout_name` of that task's worktree."""
    return f"task/{task_id}"


def main_checkout(repo: Repository) -> Path | None:
    workdir = _open(repo.common_dir).workdir
    return Path(workdir) if workdir else None


def _open(folder: Path) -> pygit2.Repository:
    try:
        if found := pygit2.discover_repository(str(folder), True):
            return _Handle(found)
    except (pygit2.GitError, ValueError) as error:
        remedy = next(
            (way for sign, way in _WAYS_OUT.items() if sign in str(error)), f"libgit2 says: {error}"
        )
        root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
        message = f"RoleMux cannot open this repository. {remedy.replace('{folder}', str(root))}"
        raise RoleMuxError("UNSUPPORTED_REPOSITORY", message) from None
    raise RoleMuxError(
        "NOT_A_REPOSITORY", f"{folder} is not in a git checkout. Go into one, or run `git init`."
    )
