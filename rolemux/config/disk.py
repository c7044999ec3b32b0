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

# The file through which `replace_bytes` writes another.
DRAFT_NAME = re.compile(r"(^|/)\.[^/]+\.[0-9a-f]{8}\.tmp$")


def home_folder() -> Path:
    return Path.home() / ".rolemux"


def checkout_root(folder: Path) -> Path | None:
    """The checkout around `folder`, found without loading git."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def project_root(folder: Path) -> Path:
    if (root := checkout_root(folder)) is None:
        raise RoleMuxError(
            "NOT_A_REPOSITORY", "--project needs a git checkout. Go into one, or use --global."
        )
    return root


def require_inside(file: Path, root: Path) -> None:
    """A cloned repository's symlink must not choose which of the user's files gets written."""
    real, top = Path(os.path.realpath(file)), root.resolve()
    if not real.is_relative_to(top) or ".git" in map(str.lower, real.relative_to(top).parts):
        message = f"A link leads {file} out of the working tree. Remove the link, or use --global."
        raise RoleMuxError("BAD_CONFIG", message)


def shortened(path: Path) -> str:
    """As a person would type it from here."""
    if Path.cwd() != Path.home() and checkout_root(Path.cwd()) and path.is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def read_text(path: Path, code: str = "BAD_CONFIG") -> str:
    try:
        with path.open("rb") as file:
            return re.sub("\r\n?", "\n", read_bounded(file, str(path)))
    except UnicodeDecodeError:
        raise RoleMuxError(code, f"{path} is not UTF-8 text. Save it as UTF-8 and try again.") from None
    except OSError as error:
        raise RoleMuxError(code, f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_bounded(stream: BinaryIO, name: str) -> str:
    """A device or a pipe may never end."""
    data = stream.read(INPUT_BYTES + 1)
    if len(data) > INPUT_BYTES:
        raise RoleMuxError(
            "TOO_LARGE", f"{name} is over the limit of {INPUT_BYTES >> 20} MiB. Give less text."
        )
    return data.decode("utf-8-sig")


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
    """Keeps two processes from losing each other's edit to one of the user's files."""
    with FileLock(home_folder() / "locks" / name):
        yield
