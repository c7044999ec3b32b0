"""What only the disk can say of a scope's entries."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory
from rolemux.tasks.scope import clean_scope, has_a_file_suffix, overlap, root_of
from rolemux.workspace.workspace import Workspace


def names_a_file(workspace: Workspace, entry: str) -> bool:
    """For a path that does not exist yet, its suffix decides."""
    path = workspace.repo.root / entry
    if os.path.lexists(path):
        return "." in path.name and not os.path.isdir(path)
    return has_a_file_suffix(entry)


def shared_files(workspace: Workspace, first: Iterable[str], second: Iterable[str]) -> tuple[str, str] | None:
    """Two entries that can name one file, with the checkout as it is now."""

    def is_file(entry: str) -> bool:
        return os.path.isfile(workspace.repo.root / entry) or names_a_file(workspace, entry)

    return overlap(first, second, is_file)


def meant_from_here(workspace: Workspace, entries: Iterable[str]) -> Iterator[Advisory]:
    """Scopes start at the root, while a person in a subfolder is used to paths that start there."""
    root, here = workspace.repo.root, Path.cwd()
    if not here.is_relative_to(root):
        return
    for entry in entries:
        if _existing_depth(here, entry) > _existing_depth(root, entry):
            message = (
                f"A scope starts at the repository's root, which has no {root_of(entry)}. "
                f"If you meant {here.relative_to(root) / entry}, give that as the scope."
            )
            yield Advisory("SCOPE_FROM_ROOT", message)


def _existing_depth(folder: Path, entry: str) -> int:
    """How many of the entry's leading names exist in `folder`."""
    names = Path(root_of(entry)).parts
    return sum(os.path.lexists(folder.joinpath(*names[: depth + 1])) for depth in range(len(names)))


def checked_scope(workspace: Workspace, entries: Iterable[str]) -> tuple[str, ...]:
    """Also refuses a way through a symlink, where a write would land in a place that no review shows."""
    root = workspace.repo.root
    scope = clean_scope(entries, lambda path: os.path.lexists(root / path))
    for entry in scope:
        plain = root / root_of(entry)
        real = Path(os.path.realpath(plain))
        inside = real.is_relative_to(root) and ".git" not in real.relative_to(root).parts
        is_a_linked_file = os.path.realpath(plain.parent) == str(plain.parent) and not os.path.isdir(real)
        if real != plain and not (inside and is_a_linked_file):
            instead = (
                f"Name {real.relative_to(root)} instead" if inside else "Name paths inside the repository"
            )
            raise RoleMuxError("BAD_SCOPE", f"The scope entry {entry!r} leads through a symlink. {instead}.")
    return scope
