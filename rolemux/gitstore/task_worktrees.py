"""Makes, moves and removes the linked worktrees that tasks work in."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from rolemux.config.disk import replace_text
from rolemux.errors import RoleMuxError
from rolemux.gitstore.git import NO_HOOKS, config_options, git, nul_split, run_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import one_way_filters
from rolemux.gitstore.trees import SUBMODULE
from rolemux.process.locks import FileLock
from rolemux.process.worktree_mark import Mark, linked_git_dir, mark_file

_COMMIT_HOOKS = (
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
    *("post-index-change", "reference-transaction"),
)
_SETTINGS = (
    NO_HOOKS,  # A hook may be a file of the commit, which may be a stranger's.
    "core.fsmonitor=false",
    "worktree.useRelativePaths=false",  # It would add an extension to the repository's own configuration.
)


def add(checkout: Repository, folder: Path, commit: str, name: str) -> None:
    """Makes a worktree that is detached at `commit`. git gives it the sparse patterns of `checkout`."""
    adding = ("worktree", "add", "--quiet", "--no-checkout", "--detach", str(folder), commit)
    with _registry(checkout):
        try:
            _git(checkout.root, *adding)
        except RoleMuxError as error:
            if error.code != "GIT_FAILED":
                raise
            _git(checkout.root, *adding)  # `git gc` removes the list's folder if it finds that empty.
    _mark(checkout, folder, name)
    git_dir = linked_git_dir(folder)
    assert git_dir
    # git-crypt looks for its keys in each worktree's own git directory.
    if (checkout.git_dir / "git-crypt").is_dir():
        (git_dir / "git-crypt").symlink_to(checkout.git_dir / "git-crypt")
    settings = config_options(one_way_filters(checkout))
    _git(folder, *settings, "reset", "--quiet", "--hard", "--no-recurse-submodules")


def move_head(folder: Path, commit: str) -> None:
    """Puts the worktree's HEAD and index at `commit`, and leaves its files as they are."""
    git_dir = linked_git_dir(folder)
    assert git_dir
    for name in ("index.lock", "HEAD.lock"):  # Of a move that was killed.
        (git_dir / name).unlink(missing_ok=True)
    _git(folder, "update-ref", "--no-deref", "HEAD", commit)
    _git(folder, "reset", "--quiet", "--no-recurse-submodules")


def remove(repo: Repository, folder: Path) -> None:
    """Removes a worktree, also one that is half made or half removed, which `git worktree remove` refuses."""
    # No link, an empty one, or one to this repository: a copy of the repository has the same records.
    git_dir = linked_git_dir(folder)
    is_ours = git_dir is None or git_dir == folder or repo.common_dir in git_dir.parents
    # Renamed first, so that a kill leaves the person either the whole folder or none of it.
    gone = folder.with_name(f".{folder.name}.gone")
    _remove_folder(gone)
    if is_ours and folder.is_dir() and not folder.is_symlink() and not (folder / ".git").is_dir():
        _remove_folder(folder.rename(gone))
    with _registry(repo):
        for entry in git_dirs_of(repo, folder):
            _remove_folder(entry)


def is_locked(folder: Path) -> bool:
    """Whether `git worktree lock` has locked the worktree."""
    git_dir = linked_git_dir(folder)
    return git_dir is not None and (git_dir / "locked").exists()


def folders_named(repo: Repository, name: str) -> list[Path]:
    folders = map(_folder_of, (repo.common_dir / "worktrees").glob(f"{name}*"))
    return [folder for folder in folders if folder and folder.name == name]


def repair(checkout: Repository, folder: Path, name: str) -> None:
    """Links a worktree again whose repository was moved. That of a copied repository stays the original's."""
    git_dir = linked_git_dir(folder)
    if git_dir and not git_dir.exists() and git_dirs_of(checkout, folder):
        _git(checkout.root, "worktree", "repair", str(folder))
        _mark(checkout, folder, name)


def submodules(folder: Path) -> dict[str, str]:
    """The commit that is staged for each."""
    if not (folder / ".gitmodules").is_file():
        return {}
    commits = {}
    for line in nul_split(_git(folder, "ls-files", "--stage", "-z")):
        about, _, path = line.partition("\t")
        mode, commit, _ = about.split()
        if int(mode, 8) == SUBMODULE:
            commits[path] = commit
    return commits


def fill_submodules(source: Path, folder: Path, *, may_fetch: bool) -> None:
    """Clones the submodules that `source` has checked out from there, so that no network is needed."""
    for path, commit in submodules(folder).items():
        inner = folder / path
        if not (source / path / ".git").exists() or not inner.is_dir():
            continue
        if head := (inner / ".git").exists() and _head(inner):
            if head != commit:
                _move_submodule(source / path, inner, commit, may_fetch=may_fetch)
            continue
        if any(entry.name != ".git" for entry in inner.iterdir()) and not (inner / ".git").exists():
            continue  # The files of somebody's.
        _remove_folder(inner)
        inner.mkdir()
        if run_git(source / path, "cat-file", "-e", commit).returncode == 0:
            _git(folder, "clone", "--quiet", "--no-checkout", "--", str(source / path), str(inner))
            _git(inner, "checkout", "--quiet", "--detach", commit)
            fill_submodules(source / path, inner, may_fetch=may_fetch)
        elif may_fetch:
            _git(folder, "--literal-pathspecs", "submodule", "update", "--quiet", "--recursive", "--", path)


def _move_submodule(source: Path, inner: Path, commit: str, *, may_fetch: bool) -> None:
    """Moves a submodule to another commit.

    In place, since the person may have branches, stashes or edits there. git overwrites none of them.
    """
    if run_git(source, "cat-file", "-e", commit).returncode == 0:
        _git(inner, "fetch", "--quiet", "--no-recurse-submodules", "--", str(source), commit)
    elif may_fetch:
        _git(inner.parent, "--literal-pathspecs", "submodule", "update", "--quiet", "--", inner.name)
    else:
        return
    _git(inner, "checkout", "--quiet", "--detach", "--no-overwrite-ignore", commit)
    fill_submodules(source, inner, may_fetch=may_fetch)


def hooks_folder(repo: Repository) -> Path:
    return repo.root / os.fsdecode(git(repo.root, "rev-parse", "--git-path", "hooks")).rstrip("\n")


def has_commit_hooks(repo: Repository) -> bool:
    folder = hooks_folder(repo)
    return any(os.access(folder / name, os.X_OK) for name in _COMMIT_HOOKS)


def _head(folder: Path) -> str:
    """Empty until a clone's files are checked out."""
    is_filled = (folder / ".git").is_file() or (folder / ".git" / "index").exists()
    return run_git(folder, "rev-parse", "HEAD").stdout.decode().strip() if is_filled else ""


def _mark(checkout: Repository, folder: Path, name: str) -> None:
    git_dir = linked_git_dir(folder)
    assert git_dir
    replace_text(mark_file(git_dir), json.dumps(msgspec.to_builtins(Mark(name, str(checkout.root)))))


def git_dirs_of(repo: Repository, folder: Path) -> list[Path]:
    """git's own entries for `folder`. `git worktree prune` would also drop those of the user's worktrees."""
    entries = (repo.common_dir / "worktrees").glob(f"{folder.name}*")
    return [git_dir for git_dir in entries if _folder_of(git_dir) in (folder, None)]


def _folder_of(git_dir: Path) -> Path | None:
    link = git_dir / "gitdir"
    target = os.fsdecode(link.read_bytes()).rstrip("\n") if link.exists() else ""
    return (git_dir / target).resolve().parent if target else None


def _remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    # Some tools, such as Go's, make their folders read-only.
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            if not inner.is_symlink():
                with suppress(OSError):
                    inner.chmod(0o700)
    shutil.rmtree(folder)


def _registry(repo: Repository) -> FileLock:
    """The lock on git's list of worktrees.

    git fails on meeting the half-written entry of another worktree.
    """
    return FileLock(repo.local_dir / "worktrees.lock")


def _git(folder: Path, *arguments: str) -> bytes:
    return git(folder, *config_options(_SETTINGS), *arguments)
