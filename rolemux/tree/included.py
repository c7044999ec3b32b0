"""Copies the ignored files that a worktree needs, so that none of them leads back to the checkout."""

import fcntl
import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_FICLONE = 0x40049409
# Where a virtual environment spells out its own path, or that of an editable install.
_NAMES_ITS_PATH = re.compile(
    r"bin/[^/]+|lib\w*/[^/]+/site-packages/[^/]*(\.pth|\.egg-link|editable[^/]*\.py)"
)


def copy_included(checkout: Path, worktree: Path, paths: Sequence[str]) -> None:
    """A file that is there already stays, as does whatever a link of the worktree's commit points to."""
    environments = tuple(path.removesuffix("pyvenv.cfg") for path in paths if path.endswith("/pyvenv.cfg"))
    for path in paths:
        source, target = checkout / path, worktree / path
        if os.path.lexists(target) or os.path.realpath(target.parent) != str(target.parent):
            continue
        with suppress(FileNotFoundError, NotADirectoryError, FileExistsError):
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink():
                target.symlink_to(_link_target(checkout, worktree, source))
            elif source.is_dir():  # A repository of its own, which git lists as one entry.
                shutil.copytree(source, target, symlinks=True, copy_function=_copy)
            elif source.is_file():
                inside = (path.removeprefix(each) for each in environments if path.startswith(each))
                names_its_path = any(map(_NAMES_ITS_PATH.fullmatch, inside))
                _copy_whole(source, target, (checkout, worktree) if names_its_path else None)


def _link_target(checkout: Path, worktree: Path, link: Path) -> Path:
    written = link.readlink()
    meant = Path(os.path.normpath(link.parent / written))
    if not meant.is_relative_to(checkout):
        return meant
    return worktree / meant.relative_to(checkout) if written.is_absolute() else written


def _copy_whole(source: Path, target: Path, moved: tuple[Path, Path] | None) -> None:
    """A kill leaves no half of a file under its name."""
    draft = target.with_name(f".{target.name[:200]}.rolemux")
    draft.unlink(missing_ok=True)
    _copy(source, draft)
    if moved:
        rename_in(draft, *moved)
    draft.replace(target)


def rename_in(file: Path, old: Path, new: Path) -> None:
    """Wherever a text file names the folder `old`."""
    if b"\0" in (text := file.read_bytes()):
        return
    mode = file.stat().st_mode
    file.chmod(0o600)
    file.write_bytes(re.sub(re.escape(os.fsencode(old)) + rb"(?![\w.-])", lambda _: os.fsencode(new), text))
    file.chmod(mode)


def _copy(source: str | Path, target: str | Path) -> None:
    if not _cloned(source, target):
        shutil.copyfile(source, target)
    shutil.copystat(source, target)


def _cloned(source: str | Path, target: str | Path) -> bool:
    """By reflink, which shares the blocks until one side changes, on a disk that has them."""
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    with open(source, "rb") as old, open(target, "wb") as new:
        try:
            fcntl.ioctl(new, _FICLONE, old.fileno())
        except OSError:
            return False
    return True
