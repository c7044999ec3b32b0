"""Makes a repository of one commit out of another's tree, and reads the history that it is to lack."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from rolemux.gitstore.commits import AS_STORED
from rolemux.gitstore.git import config_options, git
from rolemux.gitstore.repository import Repository

_QUIET = config_options(["core.hooksPath=/dev/null", "core.fsmonitor=false"])
_IDENTITY = config_options(["user.name=rolemux", "user.email=rolemux@localhost"])


def create_repository(folder: Path, git_dir: Path, source: Repository, tree: str) -> None:
    """Checks out one commit of `tree` in `folder`. No other object of `source` is copied, or linked to."""
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--template=", "--initial-branch=main", f"--separate-git-dir={git_dir}")
    copy_objects(source, git_dir, [tree])
    commit = git(folder, *_IDENTITY, "commit-tree", "--no-gpg-sign", "-m", "Start", tree).decode().strip()
    git(folder, *_QUIET, "reset", "--quiet", "--hard", "--no-recurse-submodules", commit)


def copy_objects(source: Repository, git_dir: Path, ids: Iterable[str]) -> None:
    """Copies trees, with all that they hold, into another repository. `^TREE` leaves that out."""
    wanted = "".join(f"{each}\n" for each in ids).encode()
    env = AS_STORED | source.object_variables()
    pack = git(source.root, "pack-objects", "--revs", "--quiet", "--stdout", stdin=wanted, env=env)
    git(git_dir, f"--git-dir={git_dir}", "index-pack", "--stdin", stdin=pack)


def finish_repository(folder: Path, git_dir: Path, ignored: Iterable[str]) -> None:
    """Has git ignore these paths, and moves the git directory to its usual place."""
    patterns = ["/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in ignored]
    (git_dir / "info").mkdir(exist_ok=True)
    (git_dir / "info" / "exclude").write_bytes(os.fsencode("\n".join([*patterns, ""])))
    (folder / ".git").unlink()
    git_dir.rename(folder / ".git")


def past_commits(repo: Repository, most: int) -> list[str]:
    """HEAD and its ancestors, the newest first, without merges."""
    return git(repo.root, "rev-list", "--no-merges", f"--max-count={most}", "HEAD", "--").decode().split()


def message_of(repo: Repository, commit: str) -> str:
    return repo.lib[commit].read_raw().partition(b"\n\n")[2].decode(errors="replace").strip()


def other_copies(repo: Repository) -> list[Path]:
    """The folders on this machine that hold the repository's history, as far as git knows of them."""
    places = [repo.root, repo.common_dir]
    listing = git(repo.root, "worktree", "list", "--porcelain", "-z").decode(errors="surrogateescape")
    for line in listing.split("\0"):
        if line.startswith("worktree "):
            places.append(Path(line.removeprefix("worktree ")))
    for remote in repo.lib.remotes:
        if remote.url:
            places.append(repo.root / remote.url.removeprefix("file://"))
    alternates = repo.common_dir / "objects" / "info" / "alternates"
    if alternates.is_file():
        for line in filter(None, alternates.read_text(errors="surrogateescape").splitlines()):
            objects = repo.common_dir / "objects" / line
            places.append(objects.parent.parent if objects.parent.name == ".git" else objects)
    return [place.resolve() for place in places if place.exists()]
