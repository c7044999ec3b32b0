"""What only the disk can say of a scope's entries."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from rolemux.outcome import Advisory
from rolemux.tasks.scope import has_a_file_suffix, overlap, root_of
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
