"""A change carried onto another base with git's conflict markers, and the markers that a file still has."""

import re
import tempfile
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path

from rolemux.gitstore.changes import Change
from rolemux.gitstore.git import run_git
from rolemux.gitstore.patches import Versions, patched
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import EXECUTABLE, FILE, Entry, read_blob, read_tree, write_blob

_MARKER = re.compile(rb"^(?:[<|>]{7}(?: .*)?|={7})\r?$", re.MULTILINE)


def carried(repo: Repository, change: Change, onto: Versions) -> tuple[Change, dict[str, int]]:
    """The change against `onto`, and for each conflict how many of its own lines look like markers."""
    files, conflicts = patched(repo, change, onto)
    alike = {path: markers_in(repo, onto[path]) + markers_in(repo, change[path][1]) for path in conflicts}
    files |= {path: _marked(repo, change[path][0], onto[path], change[path][1]) for path in conflicts}
    return {path: (onto[path], new) for path, new in files.items() if onto[path] != new}, alike


def file_or_folder(repo: Repository, change: Change, commit: str) -> list[str]:
    """The paths that would have to be both, were the change made on `commit`."""
    new = {path for path, (_, after) in change.items() if after}
    files = (read_tree(repo, repo.tree_id(commit)).keys() - change.keys()) | new
    folders = {folder for path in files for folder in accumulate(path.split("/")[:-1], "{}/{}".format)}
    return sorted(files & folders)


def unresolved(repo: Repository, change: Change, conflicts: Mapping[str, int]) -> list[str]:
    """Also in a file that the markers were moved or copied to."""

    def has_markers(path: str, before: Entry | None, after: Entry | None) -> bool:
        if path in conflicts and markers_in(repo, after) > conflicts[path]:
            return True
        old, new = _text(repo, before), _text(repo, after)
        return any(new.count(marker) > old.count(marker) for marker in (b"<<<<<<< base", b">>>>>>> task"))

    return [path for path, sides in change.items() if has_markers(path, *sides)] if conflicts else []


def markers_in(repo: Repository, entry: Entry | None) -> int:
    return len(_MARKER.findall(_text(repo, entry)))


def _marked(repo: Repository, original: Entry | None, base: Entry | None, task: Entry | None) -> Entry | None:
    """The task's own version, where there are no two texts to merge."""
    if not (base and task and {base.mode, task.mode} <= {FILE, EXECUTABLE}):
        return task
    with tempfile.TemporaryDirectory(prefix="rolemux-") as folder:
        sides = {"base": base, "original": original, "task": task}
        for name, entry in sides.items():
            Path(folder, name).write_bytes(_text(repo, entry))
        labels = [word for name in sides for word in ("-L", name)]
        files = [f"{folder}/{name}" for name in sides]
        done = run_git(repo.root, "merge-file", "--stdout", "--diff3", *labels, *files)
    mode = base.mode if original and original.mode == task.mode else task.mode
    return Entry(mode, write_blob(repo, done.stdout).id) if done.stdout else task


def _text(repo: Repository, entry: Entry | None) -> bytes:
    return read_blob(repo, entry.id) if entry and entry.mode in (FILE, EXECUTABLE) else b""
