"""Makes folders, but never a checkout that somebody has removed or renamed."""

import os
from pathlib import Path

from rolemux.errors import EXIT_FAILED, RoleMuxError

_checkouts: set[Path] = set()


def never_make(*folders: Path) -> None:
    """Names the folders of a checkout, which `make_folder` must not bring back once they are gone."""
    _checkouts.update(folders)


def make_folder(folder: Path) -> None:
    if folder.is_dir():
        return
    if folder in _checkouts:
        require_folder(folder)
    make_folder(folder.parent)
    folder.mkdir(exist_ok=True)


def require_folder(folder: Path) -> None:
    if not os.path.isdir(folder):
        message = (
            f"{folder} is gone: the checkout was removed or renamed while RoleMux worked in it. If it was "
            "renamed, go there, and `rolemux list` shows where each task stands."
        )
        raise RoleMuxError("CHECKOUT_GONE", message, exit_code=EXIT_FAILED)
