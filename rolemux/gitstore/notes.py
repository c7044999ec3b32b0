"""refs/notes/rolemux: on a commit, one JSON record a line. Writers take the lock, or they lose notes."""

import re
from collections.abc import Callable, Iterable, Mapping

import pygit2

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.changes import fetch_missing
from rolemux.gitstore.inspection import RECORD_BYTES, TASK_BYTES, Unfit, blob_size, bounded_files
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.shared_refs import move, take_in
from rolemux.gitstore.trees import FILE, Entry, TreeReader, read_blob, read_tree, write_blob, write_tree

NOTES = "refs/notes/rolemux"


def read_notes(repo: Repository) -> dict[str, list[bytes]]:
    """The lines of every note, by commit."""
    notes = _entries(repo, refs.target(repo, NOTES))
    fetch_missing(repo, list(notes.values()))
    return {commit: _lines(repo, entry) for commit, entry in notes.items()}


def note_reader(repo: Repository) -> Callable[[str], list[bytes]]:
    """Gives the lines of one commit's note, without reading the others."""
    tip, reader = refs.target(repo, NOTES), TreeReader(repo)

    def lines_on(commit: str) -> list[bytes]:
        # git spreads notes over more levels of folders as their number grows.
        paths = (re.sub("(..)", r"\1/", commit[:cut]) + commit[cut:] for cut in (2, 0, 4))
        found = [entry for path in paths if tip and (entry := reader.file(tip, path)) and entry.mode == FILE]
        fetch_missing(repo, found)
        return [line for entry in found for line in _lines(repo, entry)]

    return lines_on


def has_notes(repo: Repository) -> bool:
    return refs.target(repo, NOTES) is not None


def add_notes(repo: Repository, lines: Mapping[str, Iterable[bytes]]) -> None:
    with refs.writing(repo):
        tip = refs.target(repo, NOTES)
        notes = _entries(repo, tip)
        added = {commit: _joined(repo, notes.get(commit), new) for commit, new in lines.items()}
        if notes | added != notes:
            move(repo, NOTES, tip, _commit(repo, notes | added, "Record an approval", [tip] if tip else []))


def merge_notes(repo: Repository, theirs: str) -> bool:
    """Takes in another clone's notes, line by line. Returns whether there was anything new."""
    return take_in(repo, NOTES, theirs, _inspect, _merged)


def _merged(repo: Repository, ours: str, theirs: str, base: str | None) -> str:
    shared, mine, other = (_entries(repo, tip) for tip in (base, ours, theirs))
    # A note that one side removed, and the other left alone, stays removed.
    merged = {
        commit: entry for commit, entry in mine.items() if commit in other or shared.get(commit) != entry
    }
    for commit, entry in other.items():
        if entry not in (shared.get(commit), mine.get(commit)):
            merged[commit] = _joined(repo, mine.get(commit), _lines(repo, entry))
    return _commit(repo, merged, "Merge notes", [ours, theirs])


def _inspect(repo: Repository, tip: str) -> None:
    try:
        if repo.commit_id(tip) != tip:
            raise Unfit("their ref names no commit")
        files = bounded_files(repo, tip)
        if not all(re.fullmatch("[0-9a-f]{40}", path.replace("/", "")) for path in files):
            raise Unfit("they hold files that are not notes")
        sizes = [blob_size(repo, entry.id) for entry in files.values()]
        if max(sizes, default=0) > RECORD_BYTES or sum(sizes) > TASK_BYTES:
            raise Unfit(
                f"they are over the limit of {RECORD_BYTES >> 20} MiB each, {TASK_BYTES >> 30} GiB in all"
            )
    except (Unfit, KeyError, ValueError, pygit2.GitError) as error:
        raise RoleMuxError("BAD_NOTES", f"The remote's notes were left out: {error}.") from None


def _entries(repo: Repository, tip: str | None) -> dict[str, Entry]:
    files = read_tree(repo, tip) if tip else {}
    return {path.replace("/", ""): entry for path, entry in files.items() if entry.mode == FILE}


def _lines(repo: Repository, entry: Entry | None) -> list[bytes]:
    return [line for line in read_blob(repo, entry.id).splitlines() if line.strip()] if entry else []


def _joined(repo: Repository, entry: Entry | None, lines: Iterable[bytes]) -> Entry:
    return write_blob(repo, b"".join(line + b"\n" for line in dict.fromkeys([*_lines(repo, entry), *lines])))


def _commit(repo: Repository, notes: Mapping[str, Entry], subject: str, parents: list[str]) -> str:
    tree = write_tree(repo, {f"{commit[:2]}/{commit[2:]}": entry for commit, entry in notes.items()})
    return refs.write_commit(repo, tree.id, subject, parents)
