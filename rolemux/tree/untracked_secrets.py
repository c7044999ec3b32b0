"""Finds the secret files among a person's untracked ones, which no change may take in unasked."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rolemux.key_forms import is_private_key, keys_by_form
from rolemux.sandbox.keys import is_secret_file_name
from rolemux.text import decode_leniently

_BYTES_READ = 64 * 1024


def is_secret(path: str, content: bytes) -> bool:
    start = decode_leniently(content[:_BYTES_READ])
    return is_secret_file_name(os.path.basename(path)) or is_private_key(start)


def secrets_among(folder: Path, paths: Iterable[str]) -> set[str]:
    """The secret files, and those that hold a key among other things, which are code once they are added."""
    starts = ((path, _start_of(folder / path)) for path in paths)
    return {path for path, start in starts if is_secret(path, start) or _holds_key(start)}


def secret_files_among(folder: Path, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if is_secret(path, _start_of(folder / path))]


def code_with_keys(folder: Path, paths: Iterable[str]) -> set[str]:
    """Those that are no secret file, but hold a key."""
    starts = ((path, _start_of(folder / path)) for path in paths)
    return {path for path, start in starts if _holds_key(start) and not is_secret(path, start)}


def _holds_key(content: bytes) -> bool:
    return any(keys_by_form(decode_leniently(content)))


def _start_of(file: Path) -> bytes:
    with suppress(OSError):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as stream:
                return stream.read(_BYTES_READ)
    return b""
