"""One checkout of a git repository."""

import os
import threading
from pathlib import Path

import pygit2

from rolemux.errors import RoleMuxError

_WAYS_OUT = {
    "refstorage": "It stores refs in a reftable. Convert it with `git refs migrate --ref-format=files`.",
    "sha256": "It uses SHA-256 object ids, which cannot be converted in place. Work in a SHA-1 repository.",
    "not owned": "It belongs to another user. If you trust it, run "
    "`git config --global --add safe.directory {folder}`.",
}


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
        self.checkout_name = self.git_dir.relative_to(self.common_dir).as_posix()

    @property
    def lib(self) -> pygit2.Repository:
        """libgit2's handle, one for each thread."""
        if not hasattr(self._per_thread, "lib"):
            self._per_thread.lib = _open(self.root)
        lib: pygit2.Repository = self._per_thread.lib
        return lib

    @property
    def ignores_case(self) -> bool:
        return "core.ignorecase" in self.lib.config and self.lib.config.get_bool("core.ignorecase")

    @property
    def user_name(self) -> str:
        configured = self.lib.config["user.name"] if "user.name" in self.lib.config else ""  # noqa: SIM401
        return os.environ.get("GIT_AUTHOR_NAME") or configured or ""

    def commit_id(self, revision: str) -> str | None:
        try:
            return str(self.lib.revparse_single(revision).peel(pygit2.Commit).id)
        except (KeyError, ValueError, pygit2.GitError):
            return None

    def merge_base(self, first: str, second: str) -> str | None:
        base = self.lib.merge_base(first, second)
        return str(base) if base else None

    def tree_id(self, commit_id: str) -> str:
        return str(self.lib[commit_id].peel(pygit2.Tree).id)


def _open(folder: Path) -> pygit2.Repository:
    try:
        if found := pygit2.discover_repository(str(folder), True):
            return pygit2.Repository(found)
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
