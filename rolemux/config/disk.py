"""Where RoleMux's own files lie, and how they are read and replaced."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rolemux.errors import RoleMuxError
from rolemux.process.folders import make_folder
from rolemux.process.locks import FileLock
from rolemux.tasks.limits import INPUT_BYTES
from rolemux.text import decode_text

# The file through which `replace_bytes` writes another.
DRAFT_NAME = re.compile(r"(^|/)\.[^/]+\.[0-9a-f]{8}\.tmp$")


def home_folder() -> Path:
    return Path.home() / ".rolemux"


def checkout_root(folder: Path) -> Path | None:
    """The checkout around `folder`, found without loading git."""
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate
    return None


def project_root(folder: Path) -> Path:
    if (root := checkout_root(folder)) is None:
        raise RoleMuxError(
            "NOT_A_REPOSITORY", "--project needs a git checkout. Go into one, or use --global."
        )
    return root


def require_inside(file: Path, root: Path) -> None:
    """Refuses a path that a symlink leads out of `root`, or a clone could choose which file is written."""
    real, top = Path(os.path.realpath(file)), root.resolve()
    if not real.is_relative_to(top) or ".git" in map(str.lower, real.relative_to(top).parts):
        message = f"A link leads {file} out of the working tree. Remove the link, or use --global."
        raise RoleMuxError("BAD_CONFIG", message)


def shortened(path: Path) -> str:
    """`path` as a person would type it in the current folder."""
    here, home = Path.cwd(), Path.home()
    if here != home and checkout_root(here) and path.is_relative_to(here):
        return str(path.relative_to(here))
    if path.is_relative_to(home):
        return f"~/{path.relative_to(home)}"
    return str(path)


def read_text(path: Path, code: str = "BAD_CONFIG") -> str:
    """The text of a file that a person wrote. Every failure is an error with `code` that names the file."""
    try:
        with path.open("rb") as file:
            return read_bounded(file, str(path), code)
    except OSError as error:
        raise RoleMuxError(code, f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_bounded(stream: BinaryIO, name: str, code: str = "USAGE") -> str:
    """The text of a stream, up to a limit, since a device or a pipe may never end."""
    data = stream.read(INPUT_BYTES + 1)
    if len(data) > INPUT_BYTES:
        raise RoleMuxError(
            "TOO_LARGE", f"{name} is over the limit of {INPUT_BYTES >> 20} MiB. Give less text."
        )
    return decode_text(data, name, code)


def replace_text(path: Path, text: str, *, durable: bool = True) -> None:
    replace_bytes(path, text.encode(errors="backslashreplace"), durable=durable)


def replace_bytes(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Writes all of `data` or nothing, through a symlink, keeping the file's permissions."""
    target = Path(os.path.realpath(path))
    make_folder(target.parent)
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("wb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def editing(name: str) -> Iterator[None]:
    """Locks one of the user's files, so that two processes do not lose each other's edits."""
    with FileLock(home_folder() / "locks" / name):
        yield
