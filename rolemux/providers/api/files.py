"""The file tools that a model is given. Their docstrings are what it reads."""

import codecs
import os
from collections.abc import Callable
from pathlib import Path

from rolemux.config.disk import replace_bytes
from rolemux.process.folders import make_folder
from rolemux.providers.api import edits
from rolemux.text import marked

READ_BYTES = 100_000
_MOST_ENTRIES = 1000

Veto = Callable[[Path], str | None]
"""Given a real path inside the root, the reason to refuse it, if any."""


class ToolError(Exception):
    """A call that was refused or failed. The model is told why, and goes on."""


def cut(text: str, limit: int, hint: str = "") -> str:
    """At most `limit` bytes of `text`, and a note if there was more."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    kept = data[:limit].decode(errors="ignore")
    return f"{kept}\n[cut: only the first {limit // 1000} KB are shown, the rest is truncated{hint}]"


class Files:
    """Confined to `root` by real path, and never inside a `.git`."""

    def __init__(self, root: Path, *, veto_write: Veto, veto_read: Veto = lambda _: None) -> None:
        self.root = root.resolve()
        self.written: list[str] = []
        """Relative paths, for whoever reports them to take away."""
        self._veto_read, self._veto_write = veto_read, veto_write

    def locate(self, path: str, *, writing: bool = False, follow: bool = True) -> Path:
        """Without `follow`, a symbolic link stands for itself and not for its target."""
        given = self.root / (os.path.expanduser(path) if path.startswith("~/") else path)
        real = Path(os.path.realpath(given))
        if not follow and given.is_symlink():
            real = Path(os.path.realpath(given.parent)) / given.name
        if not real.is_relative_to(self.root):
            reason: str | None = "is outside the working folder"
        elif any(part.lower() == ".git" for part in real.relative_to(self.root).parts):
            reason = "is in git's own folder"
        else:
            reason = self._veto_read(real) or (self._veto_write(real) if writing else None)
        if reason:
            raise ToolError(f"Refused: {path} {reason}.")
        return real

    def relative(self, real: Path) -> str:
        return real.relative_to(self.root).as_posix()

    def existing(self, path: str, *, writing: bool = False, follow: bool = True) -> Path:
        real = self.locate(path, writing=writing, follow=follow)
        # Opening a pipe or a device could hang.
        if not (real.is_file() or real.is_symlink()):
            raise ToolError(f"{path} is not a file." if real.exists() else f"{path} does not exist.")
        return real

    def read_file(self, path: str, start_line: int = 1) -> str:
        """Read a text file, 100 KB at most. `start_line` reads on in a longer one.

        A byte that is not UTF-8 shows as a mark such as ⟦E9⟧. Copy it as it is when you edit.
        """
        with self.existing(path).open("rb") as file:
            for _ in range(start_line - 1):
                if not file.readline():
                    raise ToolError(f"{path} has fewer than {start_line} lines.")
            data = file.read(READ_BYTES + len(codecs.BOM_UTF8) + 1)
        if b"\0" in data:
            raise ToolError(f"{path} is binary or UTF-16, and not UTF-8 text.")
        text = marked(data.removeprefix(codecs.BOM_UTF8))
        next_line = max(start_line, 1) + max(text.encode().count(b"\n", 0, READ_BYTES), 1)
        return cut(text, READ_BYTES, f"; go on with start_line={next_line}")

    def list_directory(self, path: str = ".") -> str:
        """List a folder. The names of folders end in a slash."""
        names = []
        for entry in sorted(self.locate(path).iterdir()):
            if entry.name != ".git" and not self._veto_read(entry):
                names.append(entry.name + ("/" if entry.is_dir() else ""))
        more = len(names) - _MOST_ENTRIES
        note = [f"[cut: {more} more entries]"] if more > 0 else []
        return "\n".join(names[:_MOST_ENTRIES] + note) or "The folder is empty."

    def write_file(self, path: str, content: str) -> str:
        """Create or overwrite a file. Missing folders are created, and a file keeps its line ends."""
        real = self.locate(path, writing=True)
        if real.exists() and not real.is_file():
            raise ToolError(f"{path} is not a file.")
        old = real.read_bytes() if real.exists() else b""
        new = edits.rewritten(old, content)
        if old and new == old:
            return f"{path} is unchanged. To change its line ends or its encoding, delete it first."
        return self._store(real, new)

    def edit_file(self, path: str, old_text: str, new_text: str, replace_all: bool = False) -> str:
        """Replace `old_text` in a file. It must match exactly, and only once unless `replace_all`."""
        real = self.existing(path, writing=True)
        data = real.read_bytes()
        places = edits.occurrences(data, old_text)
        if not places:
            raise ToolError(f"old_text is not in {path}. Read the file and copy the text exactly.")
        if len(places) > 1 and not replace_all:
            raise ToolError(
                f"old_text is in {path} {len(places)} times. Give more of it, or set replace_all."
            )
        return self._store(real, edits.replaced(data, places, new_text))

    def _store(self, real: Path, data: bytes) -> str:
        replace_bytes(real, data)
        self.written.append(self.relative(real))
        return f"Wrote {self.relative(real)}."

    def move_file(self, source: str, destination: str) -> str:
        """Move or rename one file. The destination must not exist."""
        old = self.existing(source, writing=True, follow=False)
        new = self.locate(destination, writing=True, follow=False)
        changes_case = str(old).lower() == str(new).lower() and new.name not in os.listdir(old.parent)
        if os.path.lexists(new) and not changes_case:
            raise ToolError(f"{destination} exists. Delete it first.")
        make_folder(new.parent)
        old.rename(new)
        self.written += [self.relative(old), self.relative(new)]
        return f"Moved {self.relative(old)} to {self.relative(new)}."

    def delete_file(self, path: str) -> str:
        """Delete one file."""
        real = self.existing(path, writing=True, follow=False)
        real.unlink()
        self.written.append(self.relative(real))
        return f"Deleted {self.relative(real)}."
