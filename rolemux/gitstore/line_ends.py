"""The line ends that a file has on the disk, and that git drops when it stores the file."""

import os
import re
from pathlib import Path

import pygit2

from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import Entry, write_blob
from rolemux.tasks import limits

# git may take a file with any of these for binary, and would then store its line ends.
_NOT_TEXT = re.compile(rb"[\x00-\x07\x0b\r\x0e-\x1a\x1c-\x1f\x7f]")


def as_on_disk(repo: Repository, file: Path, entry: Entry) -> Entry:
    """`entry` with the file's own line ends. Never what a filter, which may encrypt, has kept out of git."""
    data = _bytes_if_stored_as(file, entry)
    return Entry(entry.mode, write_blob(repo, data).id) if data and b"\r\n" in data else entry


def keep_line_ends(file: Path, old: Entry, draft: Path, new: Entry) -> None:
    """Gives `draft` the line ends of the file that it replaces, where git sees no difference between them."""
    was, made = _bytes_if_stored_as(file, old), _bytes_if_stored_as(draft, new)
    if not (was and made) or b"\n" not in was or (b"\r\n" in was) == (b"\r\n" in made):
        return
    if b"\r\n" in made:
        draft.write_bytes(made.replace(b"\r\n", b"\n"))
    elif 2 * was.count(b"\r\n") > was.count(b"\n") and not _NOT_TEXT.search(made):
        draft.write_bytes(made.replace(b"\n", b"\r\n"))


def _bytes_if_stored_as(file: Path, entry: Entry) -> bytes | None:
    """The file's bytes, if they are the entry's but for carriage returns that git has dropped."""
    if os.path.realpath(file) != str(file) or not os.path.isfile(file):
        return None
    try:
        data = file.read_bytes() if file.stat().st_size <= limits.DIFFED_FILE_BYTES else None
    except OSError:
        return None
    return data if data and str(pygit2.hash(data.replace(b"\r\n", b"\n"))) == entry.id else None
