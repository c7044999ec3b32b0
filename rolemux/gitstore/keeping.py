"""Keeps objects from `git gc`: a task's private ones without a ref, and a person's files under one."""

from collections.abc import Collection, Sequence
from pathlib import Path

from rolemux.gitstore import refs
from rolemux.gitstore.git import git
from rolemux.gitstore.line_ends import as_on_disk
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import Files, edit_tree, tree_of, write_tree

SAVED = "refs/rolemux-saved/"


def keep_private(repo: Repository, task_id: str, wanted: Collection[str], kept: Collection[str]) -> None:
    """Packs what the commits and trees in `wanted` hold beyond those in `kept`, with a `.keep` file.

    They may hold a person's untracked files, which `git push --mirror` would send if any ref reached them.
    """
    revisions = [*wanted, *(f"^{each}" for each in kept if each in repo.lib)]
    packs = repo.common_dir / "objects" / "pack"
    packs.mkdir(exist_ok=True)
    packing = ("pack-objects", "--revs", "--quiet", "--non-empty", "--window=0", "--missing=allow-any")
    name = git(repo.root, *packing, str(packs / "pack"), stdin="\n".join([*revisions, ""]).encode())
    for digest in name.decode().split():
        # Two tasks can make the very same pack, so the file has a line for each.
        with refs.writing(repo), (packs / f"pack-{digest}.keep").open("a") as file:
            file.write(_claim(task_id))


def release_private(repo: Repository, task_id: str) -> None:
    """Leaves the task's packs to `git gc`. They stay until then, since a ref may have come to need them."""
    with refs.writing(repo):
        for file in (repo.common_dir / "objects" / "pack").glob("*.keep"):
            claims = file.read_bytes().splitlines(keepends=True)
            others = [line for line in claims if line != _claim(task_id).encode()]
            if claims and not others:
                file.unlink()
            elif others != claims:
                file.write_bytes(b"".join(others))


def _claim(task_id: str) -> str:
    return f"rolemux {task_id}\n"


def save_files(repo: Repository, task_id: str, files: Files, subject: str, folder: Path) -> str:
    """Saves files that are about to be overwritten or removed, and returns the ref. `prune` leaves it.

    A file that `folder` holds is saved with the line ends that it has there.
    """
    files = {path: as_on_disk(repo, folder / path, entry) for path, entry in files.items()}
    return _save(repo, task_id, files, [], subject)


def save_commits(repo: Repository, task_id: str, commits: Sequence[str], subject: str) -> str:
    """The same for commits, which become part of the ref's history."""
    return _save(repo, task_id, {}, commits, subject)


def _save(repo: Repository, task_id: str, files: Files, commits: Sequence[str], subject: str) -> str:
    """The ref's tree has the last saved version of every file, and its history the earlier ones."""
    name = SAVED + task_id
    with refs.writing(repo):
        tip = refs.target(repo, name)
        tree = edit_tree(repo, tree_of(repo, tip), files) if tip else write_tree(repo, files).id
        if commits or tip is None or tree != repo.tree_id(tip):
            parents = [tip, *commits] if tip else commits
            refs.swap(repo, name, tip, refs.write_commit(repo, tree, subject, parents))
    return name
