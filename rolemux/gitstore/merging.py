"""Three-way merges of trees, by libgit2, which follows renames."""

import os
from pathlib import PurePosixPath
from typing import NamedTuple

import pygit2

from rolemux.gitstore.changes import Change, afters, befores, diff, fetch_missing
from rolemux.gitstore.commits import Renames
from rolemux.gitstore.lines import count_markers, join_neighbours, with_markers
from rolemux.gitstore.repository import Repository, looking_again
from rolemux.gitstore.trees import Entry, Versions, edit_tree, versions_in, write_tree

_MOST_PATHS_TRACED = 50


class Merged(NamedTuple):
    tree: str
    """It has conflict markers where two texts conflict, and their version in any other conflict."""
    conflicts: dict[str, int]
    """Each path in conflict, with the number of its own lines that look like markers."""
    displaced: list[str]
    """Those of the conflicts that are a file on one side and a folder on the other."""


def merge(repo: Repository, base: str, ours: str, theirs: str, *, adjoining: bool = False) -> Merged:
    """Makes their changes since `base` to our tree. With `adjoining`, edits on neighbouring lines merge."""
    if ours in (base, theirs):
        return Merged(theirs, {}, [])
    if theirs == base:
        return Merged(ours, {}, [])
    our_change, their_change = diff(repo, base, ours), diff(repo, base, theirs)
    files = afters(their_change)
    conflicts: dict[str, int] = {}
    if paths := _contested(our_change, their_change):
        original, our_files, their_files = (versions_in(repo, each, paths) for each in (base, ours, theirs))
        merged, unmerged = _merge_files(repo, original, our_files, their_files)
        files.update(merged)
        for path in unmerged:
            was, mine, other = original[path], our_files[path], their_files[path]
            if adjoining and was and mine and other and (joined := join_neighbours(repo, was, mine, other)):
                files[path] = joined
                continue
            conflicts[path] = count_markers(repo, mine) + count_markers(repo, other)
            files[path] = mine if other == was else with_markers(repo, was, mine, other)
    tree = edit_tree(repo, ours, files)
    lost = [path for path in diff(repo, ours, tree) if path not in files]
    displaced = sorted({_shortest(path, files) for path in lost})
    return Merged(tree, conflicts | dict.fromkeys(displaced, 0), displaced)


def carry(
    repo: Repository, change: Change, onto: str, *, history: str | None = None, adjoining: bool = False
) -> Merged:
    """Makes `change` to the tree `onto`. The commit `history` tells where a renamed file has gone."""
    there = versions_in(repo, onto, change)
    lost = [path for path, (before, after) in change.items() if before and after and not there[path]]
    base = onto
    if lost and history:
        renames = Renames(repo, history)
        base = edit_tree(repo, onto, dict.fromkeys(map(renames.name_now, lost[:_MOST_PATHS_TRACED])))
    base = edit_tree(repo, base, befores(change))
    return merge(repo, base, onto, edit_tree(repo, base, afters(change)), adjoining=adjoining)


def _shortest(path: str, files: Versions) -> str:
    """The folder above `path` that has become one of `files`, or else `path` itself."""
    folders = (str(folder) for folder in PurePosixPath(path).parents)
    return next((folder for folder in folders if files.get(folder)), path)


def _contested(ours: Change, theirs: Change) -> list[str]:
    """The paths that the sides changed differently, and the new files that one of them may have moved to."""
    paths = {path for path in theirs if path in ours and ours[path] != theirs[path]}
    new_names: set[str] = set()
    for side in (ours, theirs):
        if any(side[path][1] is None for path in paths):
            new_names.update(path for path, (before, _) in side.items() if before is None)
    return sorted(paths | new_names)


@looking_again
def _merge_files(
    repo: Repository, base: Versions, ours: Versions, theirs: Versions
) -> tuple[dict[str, Entry | None], list[str]]:
    """What libgit2 makes of these files, and the paths that it could not merge.

    Its time grows with the whole tree, so it gets only these files. They are named in hexadecimal, since
    pygit2 cannot give back a name that is not UTF-8.
    """
    fetch_missing(repo, [*base.values(), *ours.values(), *theirs.values()])
    # A handle with objects only reads no index, which may be sparse or split, and no merge attributes.
    objects = pygit2.Repository()
    objects.set_odb(repo.objects())
    trees = []
    for side in (base, ours, theirs):
        files = {os.fsencode(path).hex(): entry for path, entry in side.items() if entry}
        trees.append(objects[write_tree(repo, files).id].peel(pygit2.Tree))
    index = objects.merge_trees(trees[0], trees[1], trees[2])
    unmerged: set[str] = set()
    for sides in index.conflicts or ():
        unmerged.update(_path(side.path) for side in sides if side)
    merged: dict[str, Entry | None] = dict.fromkeys(base)
    for found in index:
        merged[_path(str(found.path))] = Entry(int(found.mode), str(found.id))
    return merged, sorted(unmerged)


def _path(hexadecimal: str) -> str:
    return os.fsdecode(bytes.fromhex(hexadecimal))
