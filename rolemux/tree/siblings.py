"""Makes a dependency beside the checkout, such as `../money`, resolve from a worktree."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.listing import committed_lines
from rolemux.tree.borrowable import MANIFESTS, header_of, manifests_in

_ARCHIVES = (".tgz", ".gz", ".whl")
_LEADS_UP = re.compile(r"""\.\./[^"'\n]+(?=["'])|\.\./[^\s"'(),;\[\]]+""")
_MANIFEST_BYTES = 256 * 1024


def find_siblings(checkout: Path, head: str, dependencies: Iterable[str]) -> set[Path]:
    """The packages beside the checkout that its manifests name or that are installed in it, and theirs.

    Commands may read what this finds. So the manifests are the committed ones, which no model has edited.
    """
    pending: list[Path] = []
    for path in dependencies:
        pending += _installed_from(checkout / path)
    if head:
        for path, line in committed_lines(checkout, head, "../", MANIFESTS):
            pending += _named_in(line, (checkout / path).parent)
    found: set[Path] = set()
    while pending:
        place = pending.pop()
        if place in found or not _is_beside(place, checkout):
            continue
        manifests = manifests_in(place)
        if manifests or (place.suffix in _ARCHIVES and os.path.isfile(place)):
            found.add(place)
            pending += place.parents  # It may be a member of a workspace.
        for manifest in manifests:
            pending += _named_in(header_of(manifest, _MANIFEST_BYTES), place)
    return found


def link_beside(checkout: Path, tree: Path, sibling: Path) -> Path:
    """Gives the tree the checkout's neighbour that holds `sibling`, and returns the link."""
    name = sibling.relative_to(checkout.parent).parts[0]
    link, neighbour = tree.parent / name, checkout.parent / name
    if link.is_symlink() and link.readlink() != neighbour:
        link.unlink(missing_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(neighbour)
    if link.resolve() != neighbour.resolve():
        message = (
            f"The project depends on ../{name}, but seen from the task's worktree that is {link}. If that is "
            "the worktree of a task, finish or abandon that task, and give none the same id again."
        )
        raise RoleMuxError("SIBLING_IN_THE_WAY", message, exit_code=EXIT_FAILED, retryable=True)
    return link


def _named_in(text: str, folder: Path) -> list[Path]:
    return [Path(os.path.normpath(folder / path)) for path in _LEADS_UP.findall(text) if "\0" not in path]


def _installed_from(folder: Path) -> Iterator[Path]:
    """Where linked Node packages and editable Python packages lie."""
    if folder.name == "node_modules":
        for link in filter(Path.is_symlink, (*folder.glob("*"), *folder.glob("@*/*"))):
            yield Path(os.path.normpath(link.parent / link.readlink()))
    for record in folder.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        if place := installed_project(record):
            yield place


def installed_project(direct_url: Path) -> Path | None:
    """The local folder that a Python package's `direct_url.json` says it was installed from."""
    found = re.search(r'"file://(/[^"]*)"', header_of(direct_url))
    return Path(os.path.normpath(unquote(found[1]))) if found else None


def _is_beside(place: Path, checkout: Path) -> bool:
    if place == checkout.parent or not place.is_relative_to(checkout.parent):
        return False
    name = place.relative_to(checkout.parent).parts[0]
    return name != checkout.name and not name.startswith(".")
