"""A folder that commands can write, as RoleMux may safely work in it.

A command may put a link in place of any folder there, also while RoleMux works, to send a write or a read to
the person's own files. So each step goes from an open folder to one name in it, and follows no link.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath

_AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Folder:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @staticmethod
    @contextmanager
    def at(top: Path | str, below: PurePath | str = "", *, make: bool = True) -> Iterator["Folder"]:
        """Opens `top / below`. No command may be able to replace `top` itself."""
        with ExitStack() as stack:
            descriptor = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            folder = Folder(descriptor)
            for name in PurePath(below).parts:
                folder = stack.enter_context(folder.enter(name, make=make))
            yield folder

    @contextmanager
    def enter(self, name: str, *, make: bool = True) -> Iterator["Folder"]:
        """With `make`, a folder takes the place of whatever else has that name."""
        if make and not self.is_folder(name):
            self.remove(name)
            with suppress(FileExistsError):
                os.mkdir(name, dir_fd=self._descriptor)
        descriptor = os.open(name, _AS_FOLDER, dir_fd=self._descriptor)
        try:
            yield Folder(descriptor)
        finally:
            os.close(descriptor)

    def entries(self) -> list[os.DirEntry[str]]:
        return list(os.scandir(self._descriptor))

    def is_folder(self, name: str) -> bool:
        return stat.S_ISDIR(self._mode(name))

    def is_file(self, name: str) -> bool:
        return stat.S_ISREG(self._mode(name))

    def _mode(self, name: str) -> int:
        with suppress(FileNotFoundError):
            return os.lstat(name, dir_fd=self._descriptor).st_mode
        return 0

    def remove(self, name: str) -> None:
        if self.is_folder(name):
            shutil.rmtree(name, dir_fd=self._descriptor, ignore_errors=True)
        else:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=self._descriptor)

    def link(self, name: str, target: Path | str) -> None:
        """Makes `name` lead to `target`, whatever was in its place."""
        with suppress(OSError):
            if os.readlink(name, dir_fd=self._descriptor) == str(target):
                return
        self.remove(name)
        with suppress(FileExistsError):
            os.symlink(target, name, dir_fd=self._descriptor)

    def read(self, name: str) -> bytes:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(name, flags, dir_fd=self._descriptor), "rb") as file:
            return file.read() or b""

    def write(self, name: str, data: bytes) -> None:
        """Gives `name` these contents, whatever was in its place."""
        if self.is_file(name) and self.read(name) == data:
            return
        self.remove(name)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(name, flags, 0o644, dir_fd=self._descriptor), "wb") as file:
            file.write(data)
