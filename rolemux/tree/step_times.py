"""When a task's steps ran, which tells a file that a step made from one that the person put there.

A file's `ctime` says when it last changed, and no program can set it. Whatever is in doubt is the person's.
"""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rolemux.config.disk import replace_text
from rolemux.gitstore.listing import ignored_paths
from rolemux.process.folders import make_folder
from rolemux.process.worktree_mark import borrowed, borrowed_dependencies
from rolemux.tasks.family import Family
from rolemux.tree.copying import copied_files, entries_of, version_of
from rolemux.workspace.workspace import Workspace


def note_step_start(workspace: Workspace, task_id: str) -> None:
    _note_time(workspace, task_id, "\n")


def note_step_progress(workspace: Workspace, task_id: str) -> None:
    """The step that started last has run until now. After a kill, nothing later is known of it."""
    _note_time(workspace, task_id, " ")


def _note_time(workspace: Workspace, task_id: str, separator: str) -> None:
    """By the disk's clock, which lags a little behind the system's."""
    make_folder(workspace.folder(task_id))
    with _times_file(workspace, task_id).open("a") as file:
        os.utime(file.fileno())
        file.write(f"{separator}{os.fstat(file.fileno()).st_ctime_ns}")


def _times_file(workspace: Workspace, task_id: str) -> Path:
    """Has a line of times for each step."""
    return workspace.folder(task_id) / "step-times"


class BetweenSteps:
    """Finds the files of a worktree that appeared or changed while no step ran."""

    def __init__(self, workspace: Workspace, family: Family, root: Path) -> None:
        self._root = root
        self._remembered = workspace.folder(family.root.id) / "persons-files.json"
        self._steps: list[tuple[int, int]] = []
        for task in family.members:
            with suppress(FileNotFoundError):
                rows = map(str.split, _times_file(workspace, task.id).read_text().splitlines())
                self._steps += [(int(times[0]), int(times[-1])) for times in rows if times]

    def remember_ignored_files(self) -> None:
        """Before a step, whose commands may touch one of them. No role can write in borrowed dependencies."""
        found: set[str] = set()
        ignored = set(ignored_paths(self._root))
        skipped = set(borrowed_dependencies(self._root))
        for path in ignored:
            if os.path.dirname(path) not in ignored and path not in skipped:
                with suppress(FileNotFoundError):
                    found.update(self._news(path, os.lstat(self._root / path)))
        if found := self._without_borrowed(found):
            replace_text(self._remembered, json.dumps(sorted(found | self._from_earlier())))

    def files(self) -> set[str]:
        """Of every kind, and inside other repositories too."""
        found: set[str] = set()
        for name, status in entries_of(self._root):
            if name != ".git":
                found.update(self._news(name, status))
        return self._without_borrowed(found) | self._from_earlier()

    def files_in(self, folder: Path) -> list[str]:
        """The same for a folder outside the worktree."""
        return list(self._news(str(folder), folder.lstat()))

    def _news(self, path: str, status: os.stat_result, *, was_moved: bool = False) -> Iterator[str]:
        is_news = was_moved or not any(start < status.st_ctime_ns < end for start, end in self._steps)
        if stat.S_ISDIR(status.st_mode):
            # Moving a folder here changes nothing inside it.
            was_moved = was_moved or (is_news and not _was_written_last(status))
            for name, inner in entries_of(self._root / path):
                # pnpm and uv link files from a store, and each further link changes their ctime.
                is_from_a_store = stat.S_ISREG(inner.st_mode) and inner.st_nlink > 1 and not is_news
                if _was_written_last(inner) or not is_from_a_store:
                    yield from self._news(f"{path}/{name}", inner, was_moved=was_moved)
        elif is_news and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            yield path

    def _without_borrowed(self, paths: set[str]) -> set[str]:
        """Borrowing also happens between steps, as for `rebase`."""
        copies = set()
        for top in borrowed(self._root) if paths else ():
            for inner, (_, version) in copied_files(self._root, top).items():
                path = f"{top}/{inner}" if inner else top
                if path in paths and version_of(os.lstat(self._root / path)) == version:
                    copies.add(path)
        return paths - copies

    def _from_earlier(self) -> set[str]:
        if not self._remembered.exists():
            return set()
        paths = json.loads(self._remembered.read_bytes())
        return {path for path in paths if os.path.lexists(self._root / path)}

    def forget(self) -> None:
        """For when the worktree has gone."""
        self._remembered.unlink(missing_ok=True)


def _was_written_last(status: os.stat_result) -> bool:
    """Whether the last change was to its contents, and no move, link or change of mode."""
    return status.st_ctime_ns == status.st_mtime_ns
