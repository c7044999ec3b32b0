"""Which files a repository calls generated."""

from collections.abc import Collection
from pathlib import PurePosixPath

from rolemux.gitstore.git import git, nul_joined, nul_split
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import private_index
from rolemux.gitstore.trees import TreeReader


def marked_generated(repo: Repository, tree_id: str, paths: Collection[str]) -> set[str]:
    """By the .gitattributes files of that tree, so that nothing written since can hide a file."""
    reader = TreeReader(repo)
    names = {str(folder / ".gitattributes") for path in paths for folder in PurePosixPath(path).parents}
    files = {name: entry for name in names if (entry := reader.file(tree_id, name))}
    if not files:
        return set()
    asking = ("check-attr", "--cached", "-z", "--stdin", "linguist-generated")
    with private_index(repo, files) as env:
        fields = nul_split(git(repo.root, *asking, stdin=nul_joined(paths), env=env))
    return {path for path, value in zip(fields[::3], fields[2::3], strict=True) if value in ("set", "true")}
