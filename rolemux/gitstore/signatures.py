"""refs/rolemux/signatures: its history holds every signature, and its tree says under which keys.

An entry is named `AB/CDEF…-COMMIT`, after a key's digest and a signature. It is only a pointer: anybody may
write one, and nothing is believed for being listed.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.shared_refs import move, take_in
from rolemux.gitstore.trees import (
    EMPTY_TREE,
    FOLDER,
    Entry,
    children,
    write_blob,
    write_tree,
)

SIGNATURES = "refs/rolemux/signatures"
_FOLDER_NAME = re.compile("[0-9a-f]{2}")
_ENTRY_NAME = re.compile("[0-9a-f]{22}-[0-9a-f]{40}")


class SignatureIndex:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._folders = _folders(repo, refs.target(repo, SIGNATURES))
        self._filed: dict[str, list[str]] = defaultdict(list)

    def under(self, key: str) -> list[str]:
        """Reads only the one folder that the key falls in."""
        folder, name = _place(key)
        if unread := self._folders.pop(folder, None):
            for entry in _names(self._repo, unread):
                digest, _, commit = entry.partition("-")
                self._filed[folder + digest].append(commit)
        return self._filed.get(folder + name, [])


def add_signature(repo: Repository, commit: str, keys: Iterable[str]) -> None:
    added = defaultdict(list)
    for folder, name in map(_place, keys):
        added[folder].append(f"{name}-{commit}")
    with refs.writing(repo):
        tip = refs.target(repo, SIGNATURES)
        move(repo, SIGNATURES, tip, _extended(repo, tip, added, "Add a signature", commit))


def merge_signatures(repo: Repository, theirs: str) -> bool:
    """Takes in another clone's signatures. Returns whether there was anything new."""
    return take_in(repo, SIGNATURES, theirs, _inspect, _merged)


def _inspect(repo: Repository, tip: str) -> None:
    if repo.commit_id(tip) != tip:
        message = f"The remote's signatures were left out, since its {SIGNATURES} names no commit."
        raise RoleMuxError("BAD_SIGNATURES", message)


def _merged(repo: Repository, ours: str, theirs: str, base: str | None) -> str:
    mine, other = _folders(repo, ours), _folders(repo, theirs)
    added = {name: _names(repo, entry) for name, entry in other.items() if mine.get(name) != entry}
    return _extended(repo, ours, added, "Merge signatures", theirs)


def _extended(
    repo: Repository, tip: str | None, added: Mapping[str, list[str]], subject: str, parent: str
) -> str:
    folders, pointer = _folders(repo, tip), write_blob(repo, b"")
    for folder, names in added.items():
        earlier = _names(repo, folders[folder]) if folder in folders else []
        if names:
            folders[folder] = write_tree(repo, dict.fromkeys((*earlier, *names), pointer))
    parents = [tip, parent] if tip else [parent]
    return refs.write_commit(repo, write_tree(repo, folders).id, subject, parents)


def _place(key: str) -> tuple[str, str]:
    digest = hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()
    return digest[:2], digest[2:24]


def _folders(repo: Repository, tip: str | None) -> dict[str, Entry]:
    found = children(repo, tip if tip and repo.commit_id(tip) else EMPTY_TREE)
    return {
        name: each for name, each in found.items() if each.mode == FOLDER and _FOLDER_NAME.fullmatch(name)
    }


def _names(repo: Repository, folder: Entry) -> list[str]:
    return [name for name in children(repo, folder.id) if _ENTRY_NAME.fullmatch(name)]
