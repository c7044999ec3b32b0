"""Reads the text for which a pointer of Git LFS stands, a piece at a time."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rolemux.gitstore.repository import Repository

PIECE = 1 << 20
"""In characters."""
_MARGIN = 1 << 14
_POINTER = re.compile(rb"version https://\S+/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")


class Piece(NamedTuple):
    """A stretch of a text, with enough on either side that no key which starts in it is cut."""

    text: str
    stretch: range
    first_line: int


def local_content(repo: Repository, blob: bytes) -> Path | None:
    """The file that holds the content, if `blob` is a pointer and this clone has it."""
    if not (pointer := _POINTER.match(blob)):
        return None
    name, config = pointer[1].decode(), repo.lib.config
    storage = config["lfs.storage"] if "lfs.storage" in config else ""  # noqa: SIM401
    file = repo.common_dir / (storage or "lfs") / "objects" / name[:2] / name[2:4] / name
    return file if file.is_file() else None


def pieces_of(file: Path) -> Iterator[Piece]:
    """None for a binary file, which is told as git tells one."""
    with file.open("rb") as stream:
        start = stream.read(8000)
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if b"\0" in start and not is_wide:
        return
    with file.open(encoding="utf-16" if is_wide else "utf-8", errors="replace", newline="") as text:
        before, middle, line = "", text.read(PIECE), 1
        while middle:
            after = text.read(PIECE)
            stretch = range(len(before), len(before) + len(middle))
            yield Piece(before + middle + after[:_MARGIN], stretch, line - before.count("\n"))
            before, middle, line = middle[-_MARGIN:], after, line + middle.count("\n")
