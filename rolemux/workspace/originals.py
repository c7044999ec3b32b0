"""Words and commands as they were typed, where a key or a path was struck from what is stored."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from rolemux.config.disk import replace_text
from rolemux.process.folders import make_folder
from rolemux.tasks.digests import digest


class Originals:
    """One file for each stored text, in a folder that only the user can open and that never travels."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __iter__(self) -> Iterator[str]:
        for file in self._files():
            with suppress(FileNotFoundError):
                yield file.read_bytes().decode()

    def find(self, stored: str) -> str | None:
        try:
            return self._file(stored).read_bytes().decode()
        except FileNotFoundError:
            return None

    def keep(self, stored: str, typed: str) -> None:
        make_folder(self._folder)
        self._folder.chmod(0o700)
        replace_text(self._file(stored), typed)

    def keep_only(self, stored: Iterable[str]) -> None:
        if files := self._files():
            for file in files.difference(map(self._file, stored)):
                file.unlink(missing_ok=True)

    def _files(self) -> set[Path]:
        return set(self._folder.glob("[!.]*"))

    def _file(self, stored: str) -> Path:
        return self._folder / digest(stored)
